"""Each fast path of the fit, against a plain version of it."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from ensprune._compress.binning import Binning
from ensprune._compress.kernels import refit
from ensprune._compress.mixing import Mixer
from ensprune._compress.settings import Settings
from ensprune._compress.student import PlannedVisit, Student
from ensprune._compress.training_set import Features, TrainingSet
from ensprune._compress.tree import Tree
from ensprune._compress.visit import VisitRules
from ensprune._trees import SparseRows, as_dense
from ensprune._utils.threads import Workers

# Two numbers of five values and a category of five, each of which may be missing.
BINNING = Binning(
    np.arange(3),
    np.array([False, False, True]),
    [np.arange(4) + 0.5] * 2 + [np.arange(5.0)],
    {2: np.arange(5)},
    5,
)
FEATURES = Features(BINNING.n_bins, BINNING.categorical, np.zeros(3, np.int8), np.ones(3), None)
FORMS = [
    ("squared", 1, False),
    ("logistic", 2, False),
    ("softmax", 3, False),
    ("softmax", 11, True),
]


def grown(form, seed):
    """Return a student with a few trees, and its rows before they were binned."""
    loss, n_outputs, vector_leaves = form
    rng = np.random.default_rng(seed)
    rows = rng.choice([0, 1, 2, 3, 4, np.nan], (300, 3))
    targets = (
        rng.normal(size=(300, 1)) if loss == "squared" else rng.dirichlet([0.3] * n_outputs, 300)
    )
    weights = rng.uniform(0.5, 2, 300)
    data = TrainingSet.of(FEATURES, loss, BINNING.bins(rows), targets, weights, vector_leaves)
    student = Student(data, 1.0, Settings(), rng, Workers(1))
    rules = VisitRules(3, 1.0, np.inf, 0.0, new_levels=3)
    student.visit(
        [PlannedVisit(Tree.leaf(data.width, k % data.n_groups), rules) for k in range(4)], 1
    )
    return student, rows


def walk(tree, bins):
    node = 0
    while tree.left[node] >= 0:
        node = tree.left[node] + tree.goes_right[node, bins[tree.feature[node]]]
    return node


def plain_loss(student):
    data = student.data
    scores = np.repeat(student.base[:, None].astype(float), len(data), axis=1)
    for tree in student.trees:
        scores[tree.group] += tree.value[[walk(tree, bins) for bins in data.bins.T]]
    np.testing.assert_allclose(student.scores, scores, atol=2e-3)
    return loss_of(data, scores)


def loss_of(data, scores):
    scores = np.hstack(list(scores))[:, : data.n_scores]
    targets = np.hstack(list(data.targets))[:, : data.n_scores]
    if data.squared:
        return data.weights @ (scores - targets)[:, 0] ** 2 / 2
    normaliser = (
        np.logaddexp(0, scores[:, 0]) if data.loss == "logistic" else logsumexp(scores, axis=1)
    )
    return data.weights @ (normaliser - (targets * scores).sum(axis=1))


def every_split():
    """Yield each feature with each way to divide its six bins."""
    for feature, last, missing in product((0, 1), range(1, 6), (0, 1)):
        yield feature, np.append(missing, np.arange(1, 6) > last)
    for sides in product((0, 1), repeat=6):
        yield 2, np.array(sides)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_a_move_finds_the_best_split_of_all(form, seed):
    student, _ = grown(form, seed)
    data = student.data
    tree = student.trees[0]
    below = [tree.resized(len(tree)) for _ in range(2)]
    for side, one in enumerate(below):
        one.goes_right[0] = side
    values = [tree.value[[walk(one, bins) for bins in data.bins.T]] for one in below]
    rest = student.scores.astype(float)
    rest[tree.group] -= tree.value[[walk(tree, bins) for bins in data.bins.T]]

    def loss_with(feature, sides):
        scores = rest.copy()
        scores[tree.group] += np.where(sides[data.bins[feature], None], values[1], values[0])
        return loss_of(data, scores)

    before = plain_loss(student)
    student.visit([PlannedVisit(tree, VisitRules(3, 1.0, min_gain_to_move=0.0))], 1)
    moved = student.trees[-1]
    best = min(loss_with(*split) for split in every_split())
    assert loss_with(moved.feature[0], moved.goes_right[0]) == pytest.approx(best, abs=5e-3)
    assert plain_loss(student) <= min(before, best) + 5e-3


@pytest.mark.parametrize("seed", range(5))
def test_a_new_split_is_the_best_of_all(seed):
    student, _ = grown(FORMS[0], seed)
    data = student.data
    residuals = data.weights * (data.targets - student.scores)[0, :, 0]

    def gain(feature, sides):
        right = sides[data.bins[feature]].astype(bool)
        return sum(
            residuals[s].sum() ** 2 / (data.weights[s].sum() + 1e-6) for s in (right, ~right)
        )

    student.visit(
        [PlannedVisit(Tree.leaf(1, 0), VisitRules(3, 1e-6, np.inf, 0.0, new_levels=1))], 1
    )
    stump = student.trees[-1]
    best = max(gain(*split) for split in every_split())
    assert gain(stump.feature[0], stump.goes_right[0]) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_scores_and_flat_trees_follow_the_trees_as_they_are_cut(form):
    student, rows = grown(form, 0)
    before = plain_loss(student)
    student.refit(2)
    assert plain_loss(student) < before + 0.5  # The ridge may cost a little.
    for size in (40, 20):
        student.refit(1, student.penalty_for(size))
        student.cut_to(size - 6)
        assert 0 < student.n_nodes <= size - 6
        plain_loss(student)
        base = student.base.ravel()[: student.data.n_scores]
        flat = BINNING.flatten(student.trees, base, "identity").scores(rows)
        np.testing.assert_allclose(flat, np.hstack(list(student.scores))[:, : len(base)], atol=2e-3)


LEFT = np.array([1, 3, 5, -1, 7, -1, -1, -1, -1])
PARENT = [None, 0, 0, 1, 1, 2, 2, 4, 4]


def ancestors(node):
    return [] if node is None else [node, *ancestors(PARENT[node])]


def solved(leaves, targets, hessians, ridge, price):
    width = targets.shape[1]
    sums = np.zeros((9, 2, width), np.float32)
    np.add.at(sums, leaves, np.stack([targets * hessians, hessians], axis=1))
    value = np.zeros((9, width), np.float32)
    tallies = np.zeros((9, refit.N_TALLIES))
    space = np.zeros((9, 4, width)), tallies, np.zeros(9)
    refit.solve_tree(LEFT, value, sums, np.zeros(9, np.int8), ridge, 0.0, price, *space)
    return value, np.flatnonzero(tallies[:, refit.SPLITS_KEPT]).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_one_tree_is_solved_as_the_normal_equations_are(seed):
    rng = np.random.default_rng(seed)
    leaves = rng.choice(np.flatnonzero(LEFT < 0)[seed % 2 :], 40)
    targets = rng.normal(size=(40, 3))
    hessians = rng.uniform(0.1, 1, (40, 3))
    value, _ = solved(leaves, targets, hessians, 0.7, 0.0)
    paths = np.array([[node in ancestors(end) for node in range(9)] for end in range(9)], float)
    for k in range(3):
        weighted = paths[leaves].T * hessians[:, k]
        normal = weighted @ paths[leaves] + np.diag([0] + [0.7] * 8)
        expected = paths @ np.linalg.solve(normal, weighted @ targets[:, k])
        assert value[:, k] == pytest.approx(expected, abs=1e-4)


def test_a_price_cuts_just_the_splits_that_explain_nothing():
    leaves = np.repeat([3, 7, 8, 5, 6], 20)
    targets = np.repeat([0.0, 0, 0, 3, 5], 20)[:, None]
    value, kept = solved(leaves, targets, np.ones_like(targets), 0.01, 1.0)
    assert kept == [0, 2]
    assert value[leaves] == pytest.approx(targets, abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_the_splits_worth_keeping_beat_every_other_subtree(seed):
    gains = np.random.default_rng(seed).exponential(size=9)
    subtrees = [[], [0], [0, 1], [0, 2], [0, 1, 2], [0, 1, 4], [0, 1, 2, 4]]
    surplus = np.empty(9)
    refit.worth_keeping(LEFT, gains, 1.0, surplus)
    assert np.flatnonzero(surplus).tolist() == max(subtrees, key=lambda s: (gains[s] - 1).sum())


def test_mixed_rows_keep_discrete_columns_and_missing_cells_as_they_are():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(3, size=500), rng.integers(40, size=500), rng.random(500)])
    rows[::5, 2] = np.nan
    mixed = Mixer(rows, np.arange(3), Settings()).mix(*rng.integers(500, size=(2, 4000)), rng)
    assert set(mixed[:, 0]) == {0, 1, 2}
    assert set(mixed[:, 1]) == set(range(40))
    assert np.isnan(mixed).mean(axis=0) == pytest.approx([0, 0, 0.2], abs=0.03)
    assert not np.isin(mixed[:, 2], rows[:, 2]).mean() > 0.3


def test_each_sparse_cell_comes_from_one_of_the_two_rows():
    rng = np.random.default_rng(0)
    dense = rng.random((40, 30)) * (rng.random((40, 30)) < 0.4)
    first, second = rng.integers(40, size=(2, 200))
    mixer = Mixer(SparseRows(sparse.csr_matrix(dense), np.zeros(30)), np.arange(30), Settings())
    mixed = as_dense(mixer.mix(first, second, rng))
    assert ((mixed == dense[first]) | (mixed == dense[second])).all()
    assert (mixed == dense[first])[dense[first] != dense[second]].mean() == pytest.approx(
        0.5, abs=0.05
    )
