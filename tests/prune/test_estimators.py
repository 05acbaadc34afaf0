"""PrunedClassifier and PrunedRegressor."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ensprune as ep
from ensprune._adapters.fitting import held_out_rows
from ensprune._adapters.wrappers import unwrap
from ensprune._prune.estimators import PrunedClassifier, PrunedRegressor

X, y = make_classification(400, 6, flip_y=0.2, random_state=0)


def forest(n=12, **params):
    return RandomForestClassifier(n, random_state=0, **params)


def failed_by_the_forest_too(_):
    why = "a bootstrap draws weighted rows otherwise than repeated ones"
    return {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::ensprune.EnspruneWarning")  # The checks' data is tiny.
@parametrize_with_checks(
    [
        PrunedClassifier(forest(5), size=3),
        PrunedRegressor(RandomForestRegressor(5, random_state=0), size=3),
    ],
    expected_failed_checks=failed_by_the_forest_too,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "params", "groups", "fitted_on"),
    [
        (forest(), {}, None, 400),
        (make_pipeline(StandardScaler(copy=False), forest()), {}, None, 400),
        (make_pipeline(SelectKBest(k=3), forest()), {}, None, 300),
        (forest(), {"method": "forward"}, None, 300),
        (forest(), {}, np.arange(400) % 40, 300),
        (forest(), {"cv": TimeSeriesSplit(3)}, None, 300),
        (ExtraTreesClassifier(12, random_state=0), {"validation_fraction": 0.5}, None, 200),
    ],
)
def test_rows_are_held_out_only_where_they_must_be(model, params, groups, fitted_on):
    rows = X.copy()
    pruned = PrunedClassifier(model, size=4, **params).fit(rows, y, groups=groups)
    trees = unwrap(pruned.estimator_).final.estimators_
    assert len(trees) == len(pruned.selection_) == 4
    assert trees[0].tree_.weighted_n_node_samples[0] == pytest.approx(fitted_on, abs=1)
    assert np.array_equal(rows, X)
    assert not hasattr(unwrap(model).final, "estimators_")


def test_the_held_out_rows_respect_time_groups_and_rare_classes():
    assert held_out_rows(8, 0.25, None, None, TimeSeriesSplit(), 0).nonzero()[0].tolist() == [6, 7]
    groups = np.arange(80) % 8
    held = held_out_rows(80, 0.25, None, groups, None, 0)
    assert held.sum() == 20
    assert not set(groups[held]) & set(groups[~held])
    labels = np.array([0] * 8 + [1])
    assert labels[held_out_rows(9, 0.5, labels, None, None, 0)].tolist() == [0] * 4


def test_weights_reach_the_ensemble_in_a_pipeline():
    model = make_pipeline(StandardScaler(), ExtraTreesRegressor(6, random_state=0))
    values, weights = np.where(y, 1000, X[:, 0]), 1 - y
    assert PrunedRegressor(model, size=2).fit(X, values, weights).predict(X).max() < 10


def test_grid_search_on_a_table():
    table = pd.DataFrame(X, columns=list("abcdef"))
    grid = {"size": [1, 7], "estimator__max_depth": [4]}
    search = GridSearchCV(PrunedClassifier(forest()), grid, cv=2, scoring="neg_brier_score")
    best = search.fit(table, y).best_estimator_
    assert (len(best.estimator_.estimators_), best.estimator_.max_depth) == (7, 4)
    assert list(best.feature_names_in_) == list("abcdef")


def test_a_frozen_ensemble_selects_on_all_rows_and_stays_out_of_the_pickle():
    parent = forest(60).fit(X[:200], y[:200])
    unfitted = pickle.loads(pickle.dumps(PrunedClassifier(FrozenEstimator(parent), size=3)))
    pruned = unfitted.fit(X[200:], y[200:])
    assert pruned.selection_ == ep.prune(parent, X[200:], y[200:], size=3).selection
    saved = pickle.dumps(pruned)
    assert len(saved) < len(pickle.dumps(parent)) / 10
    assert clone(pruned).fit(X[200:], y[200:]).selection_ == pruned.selection_
    assert pickle.loads(saved).score(X, y) == pruned.score(X, y)
    with pytest.raises(ep.EnspruneError, match="set_params"):
        pickle.loads(saved).fit(X, y)


def test_budgets_reach_prune():
    with pytest.warns(ep.EnspruneWarning, match="tolerance of 0 was missed"):
        pruned = PrunedClassifier(forest(40), tolerance=0.0, max_bytes=30_000).fit(X, y)
    assert len(pickle.dumps(pruned.estimator_)) <= 30_000


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PrunedRegressor(forest()), "Use PrunedClassifier"),
        (PrunedClassifier([forest()]), "use prune"),
        (PrunedClassifier(forest(), validation_fraction=1), "validation_fraction"),
        (PrunedClassifier(ExtraTreesClassifier(), cv=[([0], [1])]), "count or a splitter"),
    ],
)
def test_mistakes(model, message):
    with pytest.raises(ep.EnspruneError, match=message):
        model.fit(X, y)


def test_a_fitted_estimator_stands_for_its_pruned_model():
    model = ep.PrunedClassifier(RandomForestClassifier(9, random_state=0), size=5)
    model.fit(X[::2], y[::2])
    again = ep.prune(model, X[1::2], y[1::2], size=5).model
    assert type(again) is RandomForestClassifier
    assert np.allclose(again.predict_proba(X), model.predict_proba(X))
    assert ep.compress(model, X[::2], y[::2], max_nodes=20).n_nodes <= 20
