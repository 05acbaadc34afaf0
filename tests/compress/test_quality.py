"""What a compressed model achieves, and which of its parent's promises it keeps."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from adapters.opened import Opened
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import (
    average_precision_score,
    log_loss,
    mean_pinball_loss,
    mean_squared_error,
    recall_score,
)

import ensprune as ep
from ensprune._adapters.measure import n_nodes
from ensprune._compress.visit import Visit

LGB = {"n_estimators": 30, "verbose": -1, "n_jobs": 1}


def classes(n_classes):
    X, y = make_classification(4500, 8, n_informative=5, n_classes=n_classes, random_state=0)
    return X[:500], y[:500], X[500:], y[500:]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_twentieth_of_a_forest_beats_whole_trees_and_stays_calibrated(n_classes):
    X, y, X_test, y_test = classes(n_classes)
    forest = RandomForestClassifier(60, random_state=0).fit(X, y)
    small = ep.compress(forest, X, y, max_nodes=n_nodes(forest) // 20).model
    whole_trees = ep.prune(forest, X, y, training_rows=True, size=3).model
    assert small.score(X_test, y_test) > forest.score(X_test, y_test) - 0.02
    assert small.score(X_test, y_test) > whole_trees.score(X_test, y_test)
    ours, theirs = (log_loss(y_test, model.predict_proba(X_test)) for model in (small, forest))
    assert ours < 1.1 * theirs


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0), (1e6, 0), (1, 1e5)])
def test_regression_does_not_depend_on_the_targets_units(scale, shift):
    X, y = make_friedman1(2400, random_state=0)
    y = y * scale + shift
    forest = RandomForestRegressor(30, random_state=0).fit(X[:400], y[:400])
    small = ep.compress(forest, X[:400], y[:400], max_nodes=n_nodes(forest) // 20).model
    assert small.score(X[400:], y[400:]) > forest.score(X[400:], y[400:]) - 0.02


def test_labels_teach_what_a_weak_parent_never_learned():
    X, y = make_friedman1(3000, random_state=0)
    stumps = GradientBoostingRegressor(n_estimators=30, max_depth=1).fit(X[:1000], y[:1000])
    taught = ep.compress(stumps, X[:1000], y[:1000], max_nodes=85, imitate=False).model
    copied = ep.compress(stumps, X[:1000], max_nodes=85).model
    assert taught.score(X[1000:], y[1000:]) > stumps.score(X[1000:], y[1000:]) + 0.15
    assert copied.score(X[1000:], stumps.predict(X[1000:])) > 0.99


def test_a_sample_of_the_training_rows_leaves_the_teaching_to_the_parent():
    X, y = make_friedman1(8000, noise=2, random_state=0)
    parent = lgb.LGBMRegressor(**LGB | {"n_estimators": 80}).fit(X[:6000], y[:6000])
    small = ep.compress(parent, X[:200], y[:200], max_nodes=400).model
    assert small.score(X[6000:], y[6000:]) > parent.score(X[6000:], y[6000:]) - 0.06


def test_categories_and_missing_values_get_splits_of_their_own():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": pd.Categorical(rng.integers(12, size=1500)), "x": rng.random(1500)})
    X.loc[::5, "x"] = np.nan
    y = 3.0 * X.town.isin([1, 4, 5, 10]) + (X.x.isna() | (X.x > 0.7))
    for parent in (lgb.LGBMRegressor(**LGB), HistGradientBoostingRegressor(max_iter=30)):
        small = ep.compress(parent.fit(X, y), X, y, max_nodes=7).model
        assert small.score(X, y) > 0.99


@pytest.mark.parametrize("regression", [False, True])
def test_a_tolerance_without_labels_bounds_disagreement(regression):
    X, y, X_new, _ = classes(2)
    kind = RandomForestRegressor if regression else RandomForestClassifier
    parent = kind(20, min_samples_leaf=5, random_state=0).fit(X, y)
    result = ep.compress(parent, X, tolerance=0.06, validation=X_new[:2000])
    agreement = result.model.score(X_new[2000:], parent.predict(X_new[2000:]))
    assert result.tolerance_met
    assert 0.925 < agreement < 0.97
    report = result.report(X_new[2000:]).to_dict()
    assert report["compressed"]["score"]["value"] == pytest.approx(agreement)
    assert report["evidence"]["metric"] == ("r2_against_whole" if regression else "agreement")
    assert "which chose the size" in result.report().to_dict()["notes"][-1]


@pytest.mark.parametrize(
    "parent",
    [
        lgb.LGBMRegressor(**LGB, monotone_constraints=[1, -1, 0]),
        lgb.LGBMClassifier(**LGB, monotone_constraints=[1, -1, 0]),
        xgb.XGBRegressor(n_estimators=20, n_jobs=1, monotone_constraints=(1, -1, 0)),
        HistGradientBoostingRegressor(max_iter=30, monotonic_cst=[1, -1, 0]),
        RandomForestClassifier(20, monotonic_cst=[1, -1, 0], random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_monotone_constraints_hold_exactly(parent):
    X = np.random.default_rng(0).normal(size=(800, 3))
    y = X[:, 0] + 2 * np.sin(3 * X[:, 0]) - X[:, 1] * (1 + X[:, 2])
    y = y > 0 if hasattr(parent, "predict_proba") else y
    small = ep.compress(parent.fit(X, y), X, y, max_nodes=150).model
    answer = getattr(small, "predict_proba", small.predict)
    for column, direction in enumerate([1, -1]):
        swept = np.repeat(X[:60], 50, axis=0)
        swept[:, column] = np.tile(np.linspace(-3, 3, 50), 60)
        steps = direction * np.diff(answer(swept).reshape(60, 50, -1)[..., -1])
        assert steps.min() >= 0
        assert steps.sum(axis=1).mean() > 0.2
    assert_array_equal(Opened(small).promises.monotone, [1, -1, 0])


@pytest.mark.parametrize(
    "parent",
    [
        lgb.LGBMRegressor(**LGB, interaction_constraints=[[0, 1], [2, 3]]),
        xgb.XGBRegressor(n_estimators=20, n_jobs=1, interaction_constraints="[[0, 1], [2, 3]]"),
        HistGradientBoostingRegressor(max_iter=30, interaction_cst=[[0, 1]]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_interaction_constraints_hold(parent):
    X = np.random.default_rng(0).normal(size=(800, 4))
    y = X[:, 0] * X[:, 2] + X[:, 0] * (X[:, 1] > 0) + X[:, 3]
    trees = Opened(ep.compress(parent.fit(X, y), X, y, max_nodes=120).model).trees
    parts = map(trees.nodes, range(trees.n_trees))
    used = [set(trees.feature[part][trees.right[part] >= 0]) for part in parts]
    assert all(one <= {0, 1} or one <= {2, 3} for one in used)
    assert {0, 1} in used


def rare_positives(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, np.where((X[:, 1] < -2.2) & (rng.random(n_rows) < 0.55), "fraud", "fine")


def test_a_tolerance_keeps_a_rare_class():
    X, y = rare_positives(12_000)
    parent = RandomForestClassifier(10, min_samples_leaf=8, random_state=0).fit(X[:4000], y[:4000])
    validation = X[4000:], y[4000:]
    small = ep.compress(parent, X[:4000], y[:4000], tolerance=0.01, validation=validation).model
    assert average_precision_score(y == "fraud", small.predict_proba(X)[:, 1]) > 0.4


def test_a_class_of_a_few_rows_survives():
    X, y, *_ = classes(3)
    X = np.vstack([X, X[:6] + 20 * np.eye(8)[0]])
    y = np.append(y, [3] * 6)
    parent = RandomForestClassifier(20, random_state=0).fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=100).model
    assert recall_score(y, small.predict(X), labels=[3], average="macro") > 0.8


def test_a_limit_that_erases_a_class_is_named_in_the_report():
    X, y = rare_positives(6000)
    parent = RandomForestClassifier(5, random_state=0).fit(X[:3000], y[:3000])
    report = ep.compress(parent, X[:3000], y[:3000], max_nodes=1).report(X[3000:], y[3000:])
    assert "same answer for every row, and has given up the class 'fraud'" in report.verdict


def test_few_positives_cannot_show_a_small_loss():
    X, y = rare_positives(8000)
    parent = RandomForestClassifier(10, random_state=0).fit(X[:4000], y[:4000])
    settings = {"validation": (X[4000:], y[4000:]), "metric": "average_precision"}
    with pytest.warns(ep.EnspruneWarning, match="cannot show a loss as small"):
        result = ep.compress(parent, X[:4000], y[:4000], tolerance=0.02, **settings)
    assert "cannot show" in result.report().verdict


def test_weights_that_favour_a_class_keep_doing_so():
    X, y, X_test, _ = classes(2)
    parent = lgb.LGBMClassifier(**LGB, num_leaves=4).fit(X, y, sample_weight=1 + 9 * y)
    with pytest.warns(ep.EnspruneWarning, match="off on average"):
        small = ep.compress(parent, X, y, max_nodes=60).model
    assert small.predict(X_test).mean() == pytest.approx(parent.predict(X_test).mean(), abs=0.04)


def test_a_quantile_model_is_judged_by_its_own_loss():
    X, y = make_friedman1(2400, noise=3, random_state=0)
    parent = lgb.LGBMRegressor(**LGB, objective="quantile", alpha=0.9).fit(X[:800], y[:800])
    given = {"X": X[:800], "y": y[:800], "validation": (X[800:1600], y[800:1600])}
    with pytest.warns(ep.EnspruneWarning, match="metric='pinball'"):
        ep.compress(parent, **given, tolerance=0.05)
    result = ep.compress(parent, **given, max_nodes=100)
    loss = mean_pinball_loss(y[1600:], result.model.predict(X[1600:]), alpha=0.9)
    shown = result.report(X[1600:], y[1600:]).to_dict()["compressed"]["other_metrics"]
    assert shown["pinball:0.9"] == pytest.approx(loss)
    assert np.mean(result.model.predict(X[1600:]) > y[1600:]) > 0.8


def test_a_parent_no_better_than_a_constant_is_warned_of():
    X, y, *_ = classes(2)
    parent = RandomForestClassifier(5, random_state=0).fit(X, y)
    with pytest.warns(ep.EnspruneWarning, match="no better than a constant.*y belongs"):
        ep.compress(parent, X, np.roll(y, 1), max_nodes=10**6, imitate=True)


def test_wide_sparse_rows_are_never_made_dense(monkeypatch):
    X = sparse.random(1500, 40_000, 5e-4, "lil", random_state=np.random.default_rng(0))
    y = np.arange(1500) % 2
    X[y == 1, 31_000] = 1
    parent = RandomForestClassifier(3, max_features=0.5, random_state=0).fit(X.tocsr(), y)
    monkeypatch.setattr("ensprune._utils.limits.memory", lambda: 1e8)
    assert ep.compress(parent, X.tocsr(), y, max_nodes=5).model.score(X.tocsr(), y) == 1


@pytest.mark.parametrize("kind", [RandomForestClassifier, lgb.LGBMClassifier])
def test_threads_share_the_work_and_change_nothing(kind, monkeypatch):
    X, y, X_test, _ = classes(3)
    parent = (kind(**LGB) if kind is lgb.LGBMClassifier else kind(10, random_state=0)).fit(X, y)
    alone = ep.compress(parent, X, y, max_nodes=200).model
    threads = set()
    run = Visit.run
    monkeypatch.setattr(Visit, "run", lambda self: threads.add(threading.get_ident()) or run(self))
    shared = ep.compress(parent, X, y, max_nodes=200, n_jobs=3).model
    assert_array_equal(shared.predict_proba(X_test), alone.predict_proba(X_test))
    assert len(threads) > 1


def test_calls_from_two_threads_leave_the_warning_filters_alone():
    X, y, *_ = classes(2)
    parent = RandomForestClassifier(10, random_state=0).fit(X, y)
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: ep.compress(parent, X, y, max_bytes=6000), range(2)))
    assert warnings.filters == before


def test_a_loss_of_ones_own_is_still_a_loss_without_labels():
    X, y = make_friedman1(1200, random_state=0)
    parent = RandomForestRegressor(10, max_depth=5, random_state=0).fit(X[:400], y[:400])
    settings = {"validation": X[400:], "metric": mean_squared_error}
    small = ep.compress(parent, X[:400], tolerance=1.5, **settings).model
    assert mean_squared_error(parent.predict(X[400:]), small.predict(X[400:])) <= 1.5
