"""DynamicClassifier over each kind of ensemble."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import ensprune as ep
from ensprune._dynamic import classifier
from ensprune._dynamic.rules import RULES, dynamic_predict

X, codes = make_classification(300, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
y = np.array(["ant", "bee", "cat"])[codes]
TRAIN = slice(0, 120)
VALIDATION = slice(120, 220)
TEST = slice(220, None)


def forest(n=7, **parameters):
    return RandomForestClassifier(n, random_state=0, **parameters)


def trained(model, rows=X):
    return model.fit(rows[TRAIN], y[TRAIN])


def dynamic(model, rows=X, **parameters):
    return ep.DynamicClassifier(model, **parameters).fit(rows[VALIDATION], y[VALIDATION])


def stump():
    return DecisionTreeClassifier(max_depth=2, random_state=0)


FOREST = trained(forest())
ENSEMBLES = {
    "forest": lambda: FOREST,
    "shallow": lambda: trained(forest(max_depth=3)),
    "subspaces": lambda: trained(
        BaggingClassifier(GaussianNB(), 4, max_features=3, random_state=0)
    ),
    "boosted": lambda: trained(AdaBoostClassifier(n_estimators=5, random_state=0)),
    "vote": lambda: trained(VotingClassifier([("a", stump()), ("b", GaussianNB())], voting="soft")),
    "labels only": lambda: {"a": trained(stump()), "b": trained(RidgeClassifier())},
    "pruned": lambda: ep.prune(FOREST, X[VALIDATION], y[VALIDATION], "top", size=3).model,
}


@pytest.mark.filterwarnings("ignore::ensprune.EnspruneWarning")  # The checks' data is tiny.
@parametrize_with_checks(
    [ep.DynamicClassifier(forest(3)), ep.DynamicClassifier(forest(3), "meta_des")]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ENSEMBLES)
def test_every_rule_over_every_kind_of_ensemble(name):
    model = ENSEMBLES[name]()
    old = ep.make_pool(model, X[VALIDATION], y[VALIDATION])
    new = ep.make_pool(model, X[TEST], y[TEST])
    for rule in RULES:
        fitted = dynamic(model, method=rule)
        proba = fitted.predict_proba(X[TEST])
        assert proba == pytest.approx(dynamic_predict(rule, old, X[VALIDATION], new, X[TEST]))
        assert (fitted.predict(X[TEST]) == fitted.classes_[proba.argmax(axis=1)]).all()
        assert fitted.member_names_ == old.names


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("rule", ["ola", "knora_u", "meta_des"])
def test_member_weights_explain_the_answer(rule, voting):
    model = ENSEMBLES["subspaces"]()
    fitted = dynamic(model, method=rule, voting=voting)
    pool = ep.make_pool(model, X[TEST], y[TEST])
    answers = pool.predictions if voting == "soft" else np.eye(3)[pool.labels]
    expected = np.einsum("rm,mrc->rc", fitted.member_weights(X[TEST]), answers)
    assert fitted.predict_proba(X[TEST]) == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["ola", "knora_u", "knop", "meta_des"])
def test_a_threshold_around_a_fitted_ensemble_is_kept(rule):
    is_bee = y == "bee"
    model = forest().set_params(max_depth=2).fit(X[TRAIN], is_bee[TRAIN])
    rows = (X[VALIDATION], is_bee[VALIDATION])
    expected = ep.DynamicClassifier(model, rule, voting="soft").fit(*rows).predict_proba(X[TEST])
    parent = FixedThresholdClassifier(model, threshold=0.1)
    around = ep.DynamicClassifier(parent, rule)
    share = parent.predict(X[TEST]).mean()
    for estimator in (around, clone(around)):
        assert (estimator.fit(*rows).predict_proba(X[TEST]) == expected).all()
        assert estimator.predict(X[TEST]).mean() == pytest.approx(share, abs=0.12)
    assert np.mean(expected[:, 1] > 0.5) < share - 0.2


@pytest.mark.parametrize("positive", [False, True])
def test_a_threshold_is_restated_for_members_that_vote(positive):
    is_bee = y == "bee"
    boosted = AdaBoostClassifier(n_estimators=20, random_state=0).fit(X[TRAIN], is_bee[TRAIN])
    level = np.quantile(boosted.predict_proba(X[TRAIN])[:, int(positive)], 0.15)
    parent = FixedThresholdClassifier(boosted, threshold=level, pos_label=positive)
    fitted = ep.DynamicClassifier(parent).fit(X[VALIDATION], is_bee[VALIDATION])
    flagged = [np.mean(model.predict(X[TEST]) == positive) for model in (parent, fitted)]
    assert flagged[1] == pytest.approx(flagged[0], abs=0.12)


def test_numbers_that_trees_get_as_text_are_still_numbers():
    texts = X.astype(str)
    expected = dynamic(FOREST).member_weights(X[TEST])
    assert (dynamic(FOREST, texts).member_weights(texts[TEST]) == expected).all()


def test_each_expert_answers_in_its_own_region():
    rows = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    left = rows[:, 0] < 0
    truth = left == (rows[:, 1] > 0)
    experts = [stump().fit(rows[side], truth[side]) for side in (left, ~left)]
    fitted = ep.DynamicClassifier(experts, "ola").fit(rows, truth)
    corners = [[-0.7, 0.7], [-0.7, -0.7], [0.7, 0.7], [0.7, -0.7]]
    assert fitted.member_weights(corners).tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    assert fitted.predict(corners).tolist() == [True, False, False, True]


def test_neighbours_are_found_after_the_steps_of_a_pipeline():
    stretched = X * [1000, 1, 1, 1, 1, 1]
    pipeline = trained(make_pipeline(StandardScaler(), forest()), stretched)
    scaled = pipeline[0].transform(stretched)
    expected = dynamic(pipeline[1], scaled).member_weights(scaled[TEST])
    assert (dynamic(pipeline, stretched).member_weights(stretched[TEST]) == expected).all()


def test_scale_makes_units_irrelevant():
    stretched = X * [1024, 1, 1, 1, 1, 1]
    model = trained(forest(), stretched)
    expected = dynamic(FOREST, scale=True).member_weights(X[TEST])
    assert (dynamic(model, stretched, scale=True).member_weights(stretched[TEST]) == expected).all()
    assert (dynamic(model, stretched).member_weights(stretched[TEST]) != expected).any()


def test_members_that_take_tables_with_text_and_gaps():
    table = pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", "blue")})
    table.loc[::9, "size"] = np.nan
    steps = make_column_transformer((SimpleImputer(), ["size"]), (OneHotEncoder(), ["colour"]))
    models = [trained(make_pipeline(clone(steps), last), table) for last in (stump(), GaussianNB())]
    fitted = dynamic(models, table)
    assert fitted.feature_names_in_.tolist() == ["size", "colour"]

    filled = table["size"].fillna(table["size"][VALIDATION].median())
    points = np.column_stack([filled, pd.get_dummies(table["colour"])]).astype(float)
    old, new = (ep.make_pool(models, table[part], y[part]) for part in (VALIDATION, TEST))
    expected = dynamic_predict("knora_u", old, points[VALIDATION], new, points[TEST])
    assert fitted.predict_proba(table[TEST][["colour", "size"]]) == pytest.approx(expected)


def test_members_that_read_documents():
    texts = [f"the {label} of row{row}" for row, label in enumerate(y)]
    sound = trained(make_pipeline(CountVectorizer(), MultinomialNB()), texts)
    confused = clone(sound).fit(texts[TRAIN], np.roll(y[TRAIN], 1))
    fitted = dynamic([confused, sound], texts, method="knora_e")
    assert fitted.score(texts[TEST], y[TEST]) == 1


def test_an_unfitted_ensemble_is_fitted_on_other_rows_than_judge_it():
    template = forest()
    groups = np.arange(300) // 150
    fitted = ep.DynamicClassifier(template).fit(X[:250], y[:250], groups=groups[:250])
    assert not hasattr(template, "estimators_")
    sizes = (len(fitted.estimator_.estimators_samples_[0]), len(fitted._selector._record.y))
    assert sorted(sizes) == [100, 150]


def test_a_class_that_only_the_held_out_groups_have_is_named():
    with pytest.raises(ep.EnspruneError, match="hold every row of the class"):
        ep.DynamicClassifier(forest()).fit(X, y, groups=codes)


def test_a_missing_label_is_named():
    with pytest.raises(ep.EnspruneError, match="no label in row 2"):
        ep.DynamicClassifier(FOREST).fit(X[:3], ["ant", "bee", None])


@pytest.mark.parametrize("model", [FOREST, forest()], ids=["fitted", "unfitted"])
@pytest.mark.parametrize(
    ("rows", "labels"), [(X[:0], y[:0]), (pd.DataFrame(X[:0]), y[:0]), ([], []), (None, y)]
)
def test_fitting_on_no_rows_is_refused(model, rows, labels):
    with pytest.raises(ep.EnspruneError, match="X has no rows"):
        ep.DynamicClassifier(model).fit(rows, labels)


def test_a_clone_keeps_its_request_for_groups():
    with config_context(enable_metadata_routing=True):
        twin = clone(ep.DynamicClassifier(FOREST).set_fit_request(groups=True))
        assert twin.get_metadata_routing().fit.requests == {"groups": True}


def test_a_search_leaves_a_fitted_ensemble_as_it_is():
    search = GridSearchCV(ep.DynamicClassifier(FOREST), {"k": [3, 9]}, cv=2)
    search.fit(X[VALIDATION], y[VALIDATION])
    expected = dynamic(FOREST, **search.best_params_).predict_proba(X[TEST])
    assert (search.predict_proba(X[TEST]) == expected).all()
    with pytest.raises(ValueError, match="frozen"):
        clone(ep.DynamicClassifier(FOREST)).set_params(estimator__max_depth=1)


def test_batches_threads_and_pickling_change_nothing(monkeypatch):
    fitted = dynamic(FOREST, method="meta_des")
    expected = fitted.member_weights(X[TEST])
    monkeypatch.setattr(classifier, "_PREDICTIONS_AT_ONCE", 700)
    loaded = pickle.loads(pickle.dumps(fitted)).set_params(n_jobs=2)
    assert (loaded.member_weights(X[TEST]) == expected).all()


def test_an_ensemble_that_was_fitted_again_is_refused():
    model = trained(forest(2))
    fitted = dynamic(model)
    trained(model)
    with pytest.raises(ep.EnspruneError, match="members have changed"):
        fitted.predict(X[TEST])


def test_training_rows_and_too_few_rows_are_warned_of():
    with pytest.warns(ep.EnspruneWarning, match="training rows"):
        ep.DynamicClassifier(FOREST).fit(X[TRAIN], y[TRAIN])
    with pytest.warns(ep.EnspruneWarning, match="holds only 100"):
        dynamic(FOREST, k=300)


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        (FOREST, {"method": "knorau"}, "Did you mean 'knora_u'"),
        (FOREST, {"k": 0}, "k must be"),
        (FOREST, {"scale": "no"}, "scale must be"),
        (FOREST, {"voting": "mean"}, "Unknown voting"),
        (forest(), {"validation_fraction": 1}, "validation_fraction"),
        (GaussianNB(), {}, "same ensembles as prune"),
        ([GaussianNB()], {}, "not fitted"),
        ([trained(RidgeClassifier())], {"voting": "soft"}, "needs probabilities"),
        (RandomForestRegressor(2).fit(X, codes), {}, "for classifiers"),
    ],
)
def test_mistakes_are_named(model, parameters, message):
    with pytest.raises(ep.EnspruneError, match=message):
        dynamic(model, **parameters)


def test_compare_refuses_the_validation_rows_in_any_order():
    model = dynamic(FOREST)
    with pytest.raises(ep.EnspruneError, match="test rows are validation rows"):
        ep.compare(FOREST, model, X[VALIDATION][::-1], y[VALIDATION][::-1])
    with pytest.warns(ep.EnspruneWarning, match="are also validation rows"):
        ep.compare(FOREST, model, X[170:], y[170:])
    report = ep.compare(FOREST, model, X[TEST], y[TEST]).to_dict()
    assert report["small"]["score"]["value"] == pytest.approx(model.score(X[TEST], y[TEST]))


def test_compare_refuses_the_rows_that_fitted_a_pipeline_around_it():
    model = trained(make_pipeline(StandardScaler(), ep.DynamicClassifier(forest())))
    with pytest.raises(ep.EnspruneError, match="test rows are training rows"):
        ep.compare(model, trained(stump()), X[TRAIN], y[TRAIN])


def test_compare_warns_of_the_training_rows_of_the_ensemble_inside():
    model = dynamic(trained(forest(30)))
    with pytest.warns(ep.EnspruneWarning, match="look like the model's training rows"):
        ep.compare(trained(stump()), model, X[TRAIN], y[TRAIN])
