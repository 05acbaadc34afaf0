import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from ensprune._study import learners, networks
from ensprune._study.bags import Bags
from ensprune._study.kernels.neighbours import bag_neighbours
from ensprune._utils.errors import InputError

COMMON = {"n_classes": 3, "members": 4, "seed": 5}


def problem(rows=150, features=5, classes=3):
    X, y = make_classification(
        rows + 60, features, n_informative=4, n_redundant=0, n_classes=classes, random_state=0
    )
    return X[:rows], y[:rows], X[rows:]


def samples(X, y):
    """Yield each member's bootstrap sample, with its repeated rows written out, and its seed."""
    bags = Bags.draw(X, y, **COMMON)
    for counts, seed in zip(bags.counts, bags.seeds, strict=True):
        yield bags.X.repeat(counts, axis=0), bags.y.repeat(counts), seed


@pytest.mark.parametrize(("kind", "features"), [("tree", None), ("forest", "sqrt")])
def test_trees_equal_scikit_learns_on_each_bag(kind, features):
    X, y, other = problem()
    plain = [
        DecisionTreeClassifier(max_features=features, random_state=seed).fit(*bag).predict(other)
        for *bag, seed in samples(X, y)
    ]
    np.testing.assert_array_equal(learners.predict(kind, X, y, other, **COMMON), plain)


def stop_early(tree, X, y, row, threshold):
    node = 0
    while tree.children_left[node] >= 0:
        left = X[:, tree.feature[node]] <= tree.threshold[node]
        table = [[np.sum(y[side] == c) for c in np.unique(y)] for side in (left, ~left)]
        if chi2_contingency(table, correction=False).statistic < threshold - 1e-9:
            break
        goes_left = row[tree.feature[node]] <= tree.threshold[node]
        X, y = X[left == goes_left], y[left == goes_left]
        node = (tree.children_left if goes_left else tree.children_right)[node]
    return np.bincount(y, minlength=3) / len(y)


@pytest.mark.parametrize("threshold", [4, 12, 1e6])
def test_a_cut_tree_equals_one_that_stops_early(threshold):
    X, y, other = problem()
    found = learners.predict(
        "chi2_tree", X, y, other, **COMMON, probabilities=True, threshold=threshold
    )
    *bag, seed = next(samples(X, y))
    tree = DecisionTreeClassifier(random_state=seed).fit(*bag).tree_
    plain = [stop_early(tree, *bag, row, threshold) for row in other]
    np.testing.assert_allclose(found[0], plain, atol=1e-6)
    assert (found.max(axis=2) < 1).any()


@pytest.mark.parametrize("k", [1, 4])
def test_neighbours_equal_scikit_learns_on_each_bag(k):
    X, y, other = problem()
    found = learners.predict("knn", X, y, other, **COMMON, probabilities=True, neighbors=k)
    plain = [KNeighborsClassifier(k).fit(*bag).predict_proba(other) for *bag, _ in samples(X, y)]
    np.testing.assert_allclose(found, plain)


def test_a_shallow_ranking_is_deepened_and_ties_go_to_the_earlier_row():
    rng = np.random.default_rng(0)
    columns, queries = rng.integers(3, size=(2, 40)) * 1.0, rng.integers(3, size=(9, 2)) * 1.0
    counts = rng.multinomial(4, np.full(40, 1 / 40), size=6).astype(np.int32)
    found = bag_neighbours(columns, counts.T.copy(), queries, 3, 1)
    for query, point in enumerate(queries):
        order = np.argsort(((columns.T - point) ** 2).sum(axis=1), kind="stable")
        np.testing.assert_array_equal(found[:, query], [order.repeat(c[order])[:3] for c in counts])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("rows", "features", "units", "classes", "tol"), [(40, 4, 3, 3, 1e-4), (600, 9, 6, 5, 2e-3)]
)
def test_a_network_follows_scikit_learns_descent(rows, features, units, classes, tol):
    X, y, _ = problem(rows, features, classes)
    counts = np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows))
    start = networks.initial_layers((features, units, classes), 0)

    class SameStart(MLPClassifier):
        def _init_coef(self, *_):
            layer = start[len(self.coefs_)]
            return layer[:, :-1].T.copy(), layer[:, -1].copy()

    shared = {"momentum": 0.9, "tol": tol, "n_iter_no_change": 10}
    plain = SameStart(
        (units,),
        activation="tanh",
        solver="sgd",
        alpha=0,
        batch_size=rows,
        learning_rate_init=0.05,
        nesterovs_momentum=False,
        max_iter=200,
        **shared,
    ).fit(X.repeat(counts, axis=0), y.repeat(counts))
    layers, losses = networks.fit(start, X, y, counts, learning_rate=0.05, max_epochs=200, **shared)
    assert (len(losses) < 200) == (tol > 1e-4)
    np.testing.assert_allclose(losses, plain.loss_curve_, atol=1e-5)
    for layer, weights, bias in zip(layers, plain.coefs_, plain.intercepts_, strict=True):
        np.testing.assert_allclose(layer, np.column_stack([weights.T, bias]), atol=1e-4)


@pytest.mark.parametrize("kind", learners.LEARNERS)
def test_each_learns_despite_empty_cells_and_a_class_never_seen(kind):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2 * 2
    X = np.column_stack([1000 * rng.normal(y, 0.1), np.full(120, np.nan), np.ones(120)])
    X[0, 0] = X[-1, 0] = np.nan
    labels = learners.predict(kind, X[:80], y[:80], X[80:], **COMMON)
    assert labels.shape == (4, 40)
    assert (labels == y[80:]).mean() > 0.9
    # A row's answer depends neither on the other rows nor on the later members.
    fewer = {**COMMON, "members": 2, "probabilities": True}
    shares = learners.predict(kind, X[:80], y[:80], X[-3:], **fewer)
    np.testing.assert_array_equal(shares.argmax(axis=2), labels[:2, -3:])
    np.testing.assert_allclose(shares.sum(axis=2), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("tre", {}, "Did you mean 'tree'"),
        ("tree", {"depth": 3}, "takes no parameters"),
        ("mlp", {"hidden_unit": 3}, "Did you mean 'hidden_units'"),
        ("mlp", {"hidden_units": 2.5}, "whole number"),
        ("mlp", {"learning_rate": 1e300}, "diverged"),
        ("chi2_tree", {"threshold": np.nan}, "0 or more"),
        ("forest", {"max_features": "all"}, "'sqrt'"),
        ("knn", {"neighbors": 151}, "only 150 training rows"),
    ],
)
def test_bad_parameters_are_refused(kind, parameters, message):
    with pytest.raises(InputError, match=message):
        learners.predict(kind, *problem(), **COMMON, **parameters)


def test_bad_rows_are_refused():
    X, y, other = problem()
    with pytest.raises(InputError, match="same features"):
        learners.predict("knn", X, y, other[:, :2], **COMMON)
    with pytest.raises(InputError, match="codes from 0 to 2"):
        learners.predict("knn", X, y - 1, other, **COMMON)
    other[3, 1] = np.inf
    with pytest.raises(InputError, match="Feature 2"):
        learners.predict("tree", X, y, other, **COMMON)
