"""Models whose trees cannot be read, or that have none, are learned from their answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optional import optional
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ensprune as ep
from ensprune._adapters.wrappers import unwrap
from ensprune._cli import main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 3))
SIGNAL = X[:, 0] + np.abs(X[:, 1])
Y = np.array(["low", "mid", "high"])[np.digitize(SIGNAL, [0.3, 1.3])]
TRAIN = slice(300)
TEST = slice(300, None)
TABLE = pd.DataFrame({
    "id": [f"row {i}" for i in range(500)],
    "size": np.where(RNG.random(500) < 0.1, np.nan, X[:, 0]),
    "town": RNG.choice(np.array(["north", "south", "east", None]), 500),
    "rooms": RNG.integers(1, 30, 500),
    "new": X[:, 2] > 0,
    "grade": pd.Categorical(RNG.choice([10, 20, 30], 500)),
    "day": pd.date_range("2020-01-01", periods=500),
})  # fmt: skip
SOLD = (TABLE.town == "south") ^ (TABLE.rooms > 20)
WORDS = np.array(["good", "bad", "fine", "poor", "tea", "cup", "day", "red", "old", "big"])
TEXTS = [" ".join(words) for words in RNG.choice(WORDS, (500, 5))]
PRAISE = np.array(["good" in text for text in TEXTS])


def members():
    forest = en.RandomForestClassifier(10, random_state=0)
    return [("forest", forest), ("bayes", GaussianNB()), ("near", KNeighborsClassifier())]


def with_own_steps(model):
    columns = make_column_transformer(
        (OneHotEncoder(), ["town", "grade"]), (SimpleImputer(), ["size", "rooms", "new"])
    )
    return make_pipeline(columns, model)


class Rule:
    """Nothing of scikit-learn's."""

    classes_ = np.array(["b", "a"])

    def predict_proba(self, X):
        return np.column_stack([X[:, 0] > 0, X[:, 0] <= 0]).astype(float)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


MODELS = {
    "stack": lambda: en.StackingClassifier(members(), cv=2),
    "hard vote": lambda: en.VotingClassifier(members()),
    "adaboost": lambda: en.AdaBoostClassifier(n_estimators=40, random_state=0),
    "neighbours": lambda: en.BaggingClassifier(KNeighborsClassifier(), 2, random_state=0),
    "one against the rest": lambda: OneVsRestClassifier(members()[0][1]),
    "shared steps": lambda: make_pipeline(
        StandardScaler(), en.VotingClassifier(members(), voting="soft")
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_classifier_becomes_a_small_booster(name):
    parent = MODELS[name]().fit(X[TRAIN], Y[TRAIN])
    result = ep.compress(parent, X[TRAIN], Y[TRAIN], max_nodes=90, imitate=False)
    parts = unwrap(result.model)
    assert type(parts.final) is en.HistGradientBoostingClassifier
    assert len(parts.steps) == len(unwrap(parent).steps)
    assert result.n_nodes <= 90
    assert result.model.score(X[TEST], Y[TEST]) > parent.score(X[TEST], Y[TEST]) - 0.1


def test_fold_models_are_averaged():
    folds = [Ridge().fit(X, X[:, 0] + shift) for shift in (0, 2)]
    result = ep.compress(folds, X[TRAIN], tolerance=0.05, validation=X[TEST])
    assert result.tolerance_met
    assert result.model.score(X[TEST], X[TEST, 0] + 1) >= 0.95
    assert "Compressed" in str(result.report())


def test_a_list_of_bare_boosters_still_classifies():
    lightgbm = optional("lightgbm")
    high = (Y == "high").astype(int)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, high), 20)
    small = ep.compress([booster, booster], X, high, max_nodes=40).model
    assert np.mean(small.predict(X) == high) > 0.85


def test_any_object_with_probabilities_keeps_its_labels():
    small = ep.compress(Rule(), X, max_nodes=10).model
    assert np.mean(small.predict(X) == Rule().predict(X)) > 0.97


def test_a_rule_that_ignores_the_probabilities_is_kept():
    class Wary(Rule):
        def predict(self, X):
            return np.full(len(X), "a")

    assert set(ep.compress(Wary(), X, max_nodes=10).model.predict(X)) == {"a"}


@pytest.mark.parametrize("into", [None, "xgboost"])
def test_members_with_their_own_steps(into):
    optional(into or "sklearn")
    voters = [(name, with_own_steps(model)) for name, model in members()[:2]]
    sold = SOLD.astype(int)
    parent = en.VotingClassifier(voters, voting="soft", weights=[9, 1]).fit(
        TABLE[TRAIN], sold[TRAIN]
    )
    small = ep.compress(parent, TABLE[TRAIN], sold[TRAIN], max_nodes=40, into=into).model
    assert pickle.loads(pickle.dumps(small)).score(TABLE[TEST], sold[TEST]) > 0.95
    assert len(small.predict(TABLE[:2].assign(town="unseen"))) == 2


def test_free_text_needs_a_shared_vectorizer():
    voters = [("bayes", MultinomialNB()), ("linear", LogisticRegression())]
    shared = make_pipeline(CountVectorizer(), en.VotingClassifier(voters, voting="soft"))
    calibrated = CalibratedClassifierCV(shared, cv=2, ensemble=False)
    for parent in (shared, calibrated):
        small = ep.compress(
            parent.fit(TEXTS, PRAISE), TEXTS, PRAISE, max_nodes=10, imitate=False
        ).model
        assert small.score(TEXTS, PRAISE) == 1
    own = [make_pipeline(CountVectorizer(), model).fit(TEXTS, PRAISE) for _, model in voters]
    with pytest.raises(ep.EnspruneError, match="one vectorizer as a step"):
        ep.compress(own, TEXTS, PRAISE, max_nodes=10)
    table = pd.DataFrame({"review": TEXTS})
    reader = make_pipeline(make_column_transformer((CountVectorizer(), "review")), MultinomialNB())
    with pytest.raises(ep.EnspruneError, match="column 'review', which holds free text"):
        ep.compress([reader.fit(table, PRAISE)], table, PRAISE, max_nodes=10)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_ranker_is_imitated_and_judged_by_rank_agreement(library):
    module = optional(library)
    grades = np.digitize(SIGNAL[TRAIN], [0, 1, 2])
    queries = np.arange(300) // 10
    if library == "lightgbm":
        parent = module.LGBMRanker(n_estimators=15, verbose=-1).fit(
            X[TRAIN], grades, group=[10] * 30
        )
    elif library == "xgboost":
        parent = module.XGBRanker(n_estimators=15, n_jobs=1).fit(X[TRAIN], grades, qid=queries)
    else:
        parent = module.CatBoostRanker(15, verbose=0, allow_writing_files=False, thread_count=1)
        parent.fit(X[TRAIN], grades, group_id=queries)
    result = ep.compress(parent, X[TRAIN], grades, max_nodes=80)
    assert type(result.model) is type(parent)
    scores = pd.DataFrame([one.predict(X[TEST]) for one in (parent, result.model)]).T
    agreement = scores.corr("spearman").iloc[0, 1]
    report = result.report(X[TEST]).to_dict()
    assert "rank_agreement" in str(report)
    assert 0.9 < agreement == pytest.approx(report["compressed"]["score"]["value"])


def test_what_cannot_be_asked_is_refused():
    with pytest.raises(ep.EnspruneError, match="not fitted"):
        ep.compress(MODELS["stack"](), X, Y, max_nodes=10)
    with pytest.raises(ep.EnspruneError, match="could not predict on X"):
        ep.compress(Ridge().fit(X, SIGNAL), np.eye(9), max_nodes=10)


def test_a_list_of_models_at_the_command_line(tmp_path):
    table = TABLE.drop(columns=["id", "day", "grade"]).fillna({"town": "west"})
    steps = make_column_transformer((OneHotEncoder(), ["town"]), (SimpleImputer(), ["rooms"]))
    folds = [make_pipeline(steps, members()[0][1]).fit(table, SOLD)] * 2
    files = [str(tmp_path / name) for name in ("folds.pkl", "train.csv", "small.joblib", "out.csv")]
    (tmp_path / "folds.pkl").write_bytes(pickle.dumps(folds))
    table.assign(sold=SOLD).to_csv(files[1], index=False)
    assert main(["compress", *files[:2], "--max-nodes", "30", "-o", files[2]]) == 0
    assert main(["predict", files[2], files[1], "-o", files[3]]) == 0
    assert np.mean(pd.read_csv(files[3]).iloc[:, 0] == SOLD) > 0.95


def test_prune_fits_a_stacks_final_estimator_again():
    parent = en.StackingClassifier(members(), cv=2, passthrough=True).fit(X[TRAIN], Y[TRAIN])
    result = ep.prune(parent, X[TEST], Y[TEST], "forward", size=2)
    small = result.model
    assert type(small) is type(parent)
    assert set(small.named_estimators_) == set(result.selection.names)
    columns = [parent.named_estimators_[name].predict_proba(X) for name in small.named_estimators_]
    features = np.hstack([*columns, X])
    expected = LogisticRegression().fit(features[TEST], Y[TEST]).predict_proba(features)
    assert_allclose(small.predict_proba(X), expected, atol=1e-6)
    assert "no scores without test rows" in str(result.report())
    everyone = ep.prune(parent, X[TEST], Y[TEST], "forward", size=3).model
    assert_allclose(everyone.predict_proba(X), parent.predict_proba(X))
    with pytest.raises(ep.EnspruneError, match="They lack 'low'"):
        ep.prune(parent, X[TEST][Y[TEST] != "low"], Y[TEST][Y[TEST] != "low"], size=1)
