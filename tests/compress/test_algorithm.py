from itertools import pairwise, product

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import log_loss

import ensprune as ep
from ensprune._adapters.measure import n_nodes
from ensprune._adapters.tree_model import open_trees
from ensprune._compress.kernels import refit
from ensprune._compress.lesson import prepare
from ensprune._compress.mixing import mixed_rows
from ensprune._compress.path import descend
from ensprune._compress.student import Student
from ensprune._trees import routing

# Nodes 0, 1, 3 and 6 split.
RIGHT = np.array([6, 3, -1, 5, -1, -1, 8, -1, -1], np.int32)
PARENT = [None, 0, 1, 1, 3, 3, 0, 6, 6]


def ancestors(node):
    return [] if node is None else [node, *ancestors(PARENT[node])]


def ridge_solution(leaves, targets, curvature, ridges):
    """Each node's value, by solving the normal equations for the increments."""
    paths = np.array([[node in ancestors(end) for node in range(9)] for end in range(9)], float)
    design, penalty = paths[leaves], np.diag([0, *ridges[PARENT[1:]]])
    normal = design.T @ (design * curvature[:, None]) + penalty
    return paths @ np.linalg.solve(normal, design.T @ (curvature * targets))


def one_sweep(leaves, targets, curvature, ridges, price, value):
    residuals = ((targets - value[leaves]) * curvature)[None]
    layout = np.array([0]), np.array([0, 9]), RIGHT, np.array([0]), leaves[None]
    splits, _ = refit.sweep(*layout, residuals, curvature[None], ridges, price, value)
    return splits, residuals[0]


@pytest.mark.parametrize("width", [1, 3, 8, 11])
@pytest.mark.parametrize("seed", range(4))
def test_one_tree_is_solved_exactly(seed, width):
    rng = np.random.default_rng(seed)
    leaves = rng.choice(np.flatnonzero(RIGHT < 0)[seed % 2 :], 40).astype(np.uint8)
    targets, curvature = rng.normal(size=(40, width)), rng.uniform(0.1, 1, (40, width))
    ridges, value = rng.uniform(0.2, 3, 9), rng.normal(size=(9, width)).astype("f4")
    targets, curvature = targets.astype("f4"), curvature.astype("f4")
    _, residuals = one_sweep(leaves, targets, curvature, ridges, 0.0, value)
    for k in range(width):
        expected = ridge_solution(leaves, targets[:, k], curvature[:, k], ridges)
        assert value[:, k] == pytest.approx(expected, abs=1e-4)
    assert residuals == pytest.approx((targets - value[leaves]) * curvature, abs=1e-4)


def test_a_price_cuts_just_the_splits_that_explain_nothing():
    leaves = np.repeat([2, 4, 5, 7, 8], 20).astype(np.uint8)
    targets = np.repeat([0, 0, 0, 3, 5], 20).astype("f4")[:, None]
    value = np.zeros((9, 1), "f4")
    splits, _ = one_sweep(leaves, targets, np.ones_like(targets), np.full(9, 0.01), 1.0, value)
    assert np.flatnonzero(splits).tolist() == [0, 6]
    assert value[leaves] == pytest.approx(targets, abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_the_splits_worth_keeping_beat_every_other_subtree(seed):
    gains, root = np.random.default_rng(seed).exponential(size=9), np.array([0])

    def surplus(splits):
        return (gains - 1)[routing.reachable(root, RIGHT, splits) & splits & (RIGHT >= 0)].sum()

    most = max(surplus(np.array(splits)) for splits in product([False, True], repeat=9))
    assert surplus(refit.worth_keeping(RIGHT, gains, 1.0)) == pytest.approx(most)


def classes(n_classes):
    X, y = make_classification(4500, 8, n_informative=5, n_classes=n_classes, random_state=0)
    return X[:500], y[:500], X[500:], y[500:]


def lesson_for(model, X, y):
    opened = open_trees(model.fit(X, y))
    return prepare(opened.trees, opened.adapter.averaged, opened.encode(X), y, np.ones(len(y)), 0)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(8, random_state=0),
        GradientBoostingClassifier(n_estimators=8, random_state=0),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_running_scores_match_the_trees_as_they_are_cut(model, n_classes):
    lesson = lesson_for(model, *classes(n_classes)[:2])
    student = Student(lesson.start, lesson, 0)
    student.refit(1)
    for _ in range(8):
        student.refit(2, student.price_for(0.6 * student.n_nodes))
        running = student._scores.swapaxes(0, 1).reshape(len(lesson.rows), -1)
        np.testing.assert_allclose(running, student.snapshot().scores(lesson.rows), atol=2e-3)


def test_the_path_shrinks_to_nothing_and_uses_only_the_parents_splits():
    lesson = lesson_for(RandomForestClassifier(8, random_state=0), *classes(3)[:2])
    path = list(descend(lesson, 0))
    assert path[-1].n_nodes == 0
    assert all(a.n_nodes > b.n_nodes for a, b in pairwise(path))
    splits = [
        set(zip(t.feature[t.right >= 0], t.threshold[t.right >= 0], strict=True)) for t in path
    ]
    assert all(smaller <= larger for larger, smaller in pairwise(splits))
    # With no trees left, the best answer is each class's share.
    assert path[-1].predict(lesson.rows[:1])[0] == pytest.approx([1 / 3] * 3, abs=0.05)


def test_mixed_rows_keep_discrete_columns_and_missing_cells_as_they_are():
    X, y, *_ = classes(2)
    X[:, 0], X[::7, 1] = np.arange(500) % 3, np.nan
    opened = open_trees(RandomForestClassifier(5, random_state=0).fit(X, y))
    mixed, sources = mixed_rows(opened.trees, opened.encode(X), 5000, np.random.default_rng(0))
    assert set(mixed[:, 0]) == {0, 1, 2}
    assert np.isnan(mixed).mean(axis=0) == pytest.approx([0, 1 / 7, 0, 0, 0, 0, 0, 0], abs=0.04)
    assert np.bincount(sources).tolist() == [10] * 500
    near, far = (np.nanmean((mixed - X[rows]) ** 2) for rows in (sources, sources[::-1]))
    assert near < far / 2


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
