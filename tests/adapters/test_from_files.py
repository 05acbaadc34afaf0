"""A model in a file, given rows in a file, predicts what it does on the DataFrame."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from cli.conftest import cli  # noqa: F401
from numpy.testing import assert_allclose
from optional import optional
from sklearn import ensemble
from sklearn.pipeline import make_pipeline

import ensprune as ep

lgb = optional("lightgbm")
xgb = optional("xgboost")
LGB = {"n_estimators": 5, "verbose": -1, "n_jobs": 1, "min_child_samples": 3}
XGB = {"n_estimators": 5, "n_jobs": 1, "enable_categorical": True}
records_categories = pytest.mark.skipif(
    not hasattr(xgb.Booster, "get_categories"), reason="XGBoost records categories from 3.1 on"
)

rng = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {"net income": rng.normal(size=240), "owner": rng.random(240) < 0.5, "age": rng.random(240)}
)
TOWN = rng.choice(["Aš", "Bath", "Cork", "Derry"], 240)
Y = (PLAIN.owner ^ (PLAIN["net income"] > 0.5) ^ (TOWN == "Cork")).to_numpy(int)


@pytest.fixture
def predict(cli, tmp_path):  # noqa: F811
    def run(model, X, *flags):
        path = tmp_path / ("model.txt" if isinstance(model, str) else "model.pkl")
        path.write_bytes(model.encode() if isinstance(model, str) else pickle.dumps(model))
        X[X.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
        return cli("predict", path, tmp_path / "rows.csv", "--json", *flags)

    return run


def assert_probabilities(outcome, expected):
    assert_allclose(outcome.json()["probabilities"], expected, atol=1e-6)


def mean_of(models, X):
    return np.mean([model.predict_proba(X) for model in models], axis=0)


@pytest.mark.parametrize("order", [1, -1])
def test_booleans_and_spaces_in_a_list_and_a_vote_of_both_libraries(predict, order):
    members = [("light", lgb.LGBMClassifier(**LGB)), ("x", xgb.XGBClassifier(**XGB))][::order]
    vote = ensemble.VotingClassifier(members, voting="soft").fit(PLAIN, Y)
    for model in (vote, vote.estimators_, dict(vote.named_estimators_)):
        assert_probabilities(predict(model, PLAIN, "--proba"), vote.predict_proba(PLAIN))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_categories_inside_a_vote(predict, wrap):
    X = PLAIN.assign(town=pd.Categorical(TOWN))
    members = [
        ("light", wrap(lgb.LGBMClassifier(**LGB))),
        ("histogram", ensemble.HistGradientBoostingClassifier(max_iter=3)),
    ]
    vote = ensemble.VotingClassifier(members, voting="soft").fit(X, Y)
    assert_probabilities(predict(vote, X, "--proba"), vote.predict_proba(X))


def test_members_that_saw_different_categories(predict):
    models = []
    for absent in ("Cork", "Bath"):
        seen = absent != TOWN
        X = PLAIN[seen].assign(town=pd.Categorical(TOWN[seen]))
        models.append(lgb.LGBMClassifier(**LGB, min_data_per_group=3).fit(X, Y[seen]))
    X = PLAIN.assign(town=pd.Categorical(TOWN))
    outcome = predict(models, X, "--proba")
    assert_probabilities(outcome, mean_of(models, X))
    assert "town" not in outcome.err


@records_categories
def test_xgboost_is_not_told_of_a_category_that_only_another_member_saw(predict):
    seen = TOWN != "Aš"
    X = PLAIN[seen].assign(town=pd.Categorical(TOWN[seen]))
    models = [
        lgb.LGBMClassifier(**LGB).fit(PLAIN.assign(town=pd.Categorical(TOWN)), Y),
        xgb.XGBClassifier(**XGB).fit(X, Y[seen]),
    ]
    assert_probabilities(predict(models, X, "--proba"), mean_of(models, X))


def shops_and_floors():
    """Plain codes that are declared categorical, beside a category that is stored as a number."""
    shop, floor = np.arange(240) % 4, np.arange(240) // 4 % 4 + 1
    X = pd.DataFrame({"shop": shop, "floor": pd.Categorical(floor, ordered=True)})
    model = lgb.LGBMClassifier(**LGB).fit(X, (shop == 1) ^ (floor > 2), categorical_feature=[0])
    return model, X


def test_the_values_tell_which_column_holds_the_categories(predict):
    model, X = shops_and_floors()
    assert_probabilities(predict(model, X, "--proba"), model.predict_proba(X))


def test_where_they_cannot_tell_the_columns_are_named(predict):
    model, X = shops_and_floors()
    either = X[(X.shop > 0) & (X.floor < 4)]
    assert "any of 'shop', 'floor'" in predict(model, either).mistake()


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_pruned_list_keeps_its_names(predict, voting):
    y = np.array(["no", "yes"])[Y]
    models = [lgb.LGBMClassifier(**LGB, num_leaves=n).fit(PLAIN[:160], y[:160]) for n in (2, 4, 8)]
    small = ep.prune(models, PLAIN[160:], y[160:], size=2, voting=voting).model
    assert list(small.feature_names_in_) == ["net_income", "owner", "age"]
    assert predict(small, PLAIN).json()["predictions"] == small.predict(PLAIN).tolist()


def train(objective="binary", **options):
    settings = {"objective": objective, "verbose": -1, "num_threads": 1, **options}
    return lgb.train(settings, lgb.Dataset(PLAIN, Y), 4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: train("cross_entropy"),
        lambda: train("regression", linear_tree=True),
        lambda: train("regression", reg_sqrt=True),
    ],
)
def test_a_booster_that_cannot_be_compressed_still_predicts(predict, make):
    booster = make()
    outcome = predict(booster.model_to_string(), PLAIN)
    assert_allclose(outcome.json()["predictions"], booster.predict(PLAIN))


@pytest.mark.parametrize(
    "settings", [{"booster": "gblinear"}, {"objective": "reg:logistic"}, {"objective": "rank:ndcg"}]
)
def test_so_does_one_of_xgboost(predict, settings):
    rows = xgb.DMatrix(PLAIN, Y)
    booster = xgb.train({"nthread": 1, **settings}, rows, 3)
    assert_allclose(predict(booster, PLAIN).json()["predictions"], booster.predict(rows), atol=1e-6)


def test_the_boosters_of_a_cross_validation_predict_their_mean(predict):
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    folds = lgb.cv(settings, lgb.Dataset(PLAIN, Y), 3, nfold=2, return_cvbooster=True)["cvbooster"]
    mean = np.mean(folds.predict(PLAIN), axis=0)
    assert_probabilities(predict(folds, PLAIN, "--proba"), np.c_[1 - mean, mean])
    with pytest.raises(ep.EnspruneError, match="Use compress"):
        ep.prune(folds, PLAIN, Y, max_bytes=5000)
    with pytest.warns(ep.EnspruneWarning, match="within the limits already"):
        imitation = ep.compress(folds, PLAIN, max_nodes=200).model
    assert np.abs(imitation.predict_proba(PLAIN)[:, 1] - mean).mean() < 0.03
    assert ep.compress(folds.boosters[0], PLAIN, Y, max_nodes=9).n_nodes <= 9


def with_a_retired_parameter(text):
    return text.replace("[boosting: gbdt]\n", "[boosting: gbdt]\n[sparse_threshold: 0.8]\n")


def as_version_2(text):
    """Early releases wrote no weights, no end of the trees and no parameters."""
    body = re.sub(r"(?m)^(tree_sizes|leaf_weight|internal_weight|is_linear)=.*\n", "", text)
    body = re.sub(r"version=v\d", "version=v2", body).partition("end of trees")[0]
    return f"{body}\nfeature importances:\nowner=3\n\npandas_categorical:[]\n"


@pytest.mark.parametrize("age", [with_a_retired_parameter, as_version_2])
def test_files_of_older_releases(predict, cli, tmp_path, age):  # noqa: F811
    booster = train()
    outcome = predict(age(booster.model_to_string()), PLAIN, "--proba")
    assert_allclose(np.array(outcome.json()["probabilities"])[:, 1], booster.predict(PLAIN))
    PLAIN.assign(y=Y).to_csv(tmp_path / "train.csv", index=False)
    files = tmp_path / "model.txt", tmp_path / "train.csv"
    assert cli("compress", *files, "--max-nodes", 9, "--json").json()["nodes"] <= 9


def test_a_talkative_model_says_nothing_on_stdout(predict, cli, tmp_path):  # noqa: F811
    model = lgb.LGBMClassifier(n_estimators=4, min_data_in_leaf=5, verbose=1).fit(PLAIN, Y)
    outcome = predict(model, PLAIN)
    assert json.loads(outcome.out)["rows"] == 240
    assert "min_data_in_leaf" in outcome.err
    PLAIN.assign(y=Y).to_csv(tmp_path / "train.csv", index=False)
    files = tmp_path / "model.pkl", tmp_path / "train.csv"
    assert cli("compress", *files, "--max-nodes", 9, "--json").json()["nodes"] <= 9


def catboosts(kind, X, y, **options):
    make = getattr(optional("catboost"), kind)
    options |= {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return [make(depth=depth, **options).fit(X[:160], y[:160]) for depth in (1, 2, 3)]


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], ["c", "a", "b"]], ids=str)
def test_catboost_classifiers_as_members(predict, voting, labels):
    X = PLAIN.assign(town=TOWN)
    y = np.array(labels)[(Y + (PLAIN.age > 0.7).to_numpy()) % len(labels)]
    models = catboosts("CatBoostClassifier", X, y, cat_features=["town"])
    small = ep.prune(models, X[160:], y[160:], "first", size=3, voting=voting).model
    if voting == "soft":
        assert_allclose(small.predict_proba(X), mean_of(models, X))
    else:
        votes = pd.DataFrame(np.column_stack([model.predict(X) for model in models]))
        assert small.predict(X).tolist() == votes.mode(axis=1)[0].tolist()
    assert predict(small, X).json()["predictions"] == small.predict(X).tolist()
    assert predict(models[2], X).json()["predictions"] == models[2].predict(X).ravel().tolist()


def test_catboost_regressors_as_members(predict):
    y = Y + PLAIN.age.to_numpy()
    models = pickle.loads(pickle.dumps(catboosts("CatBoostRegressor", PLAIN, y)))
    mean = np.mean([model.predict(PLAIN) for model in models], axis=0)
    small = ep.prune([*models[:2], make_pipeline(models[2])], PLAIN[160:], y[160:], "first", size=3)
    assert_allclose(small.model.predict(PLAIN), mean)
    for model in (models, small.model):
        assert_allclose(predict(model, PLAIN).json()["predictions"], mean)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_catboost_inside_a_fitted_vote(task):
    y = Y + (PLAIN.age > 0.7).to_numpy()
    members = list(zip("abc", catboosts(f"CatBoost{task}", PLAIN, y), strict=True))
    options = {"voting": "soft"} if task == "Classifier" else {}
    vote = getattr(ensemble, f"Voting{task}")(members, **options).fit(PLAIN[:160], y[:160])
    small = ep.prune(vote, PLAIN[160:], y[160:], "first", size=3).model
    assert_allclose(small.predict(PLAIN), vote.predict(PLAIN))
