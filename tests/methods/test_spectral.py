import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

import ensprune as ep
from ensprune.methods import Spectral

VARIANTS = [
    Spectral(similarity=similarity, embedding=embedding)
    for similarity in ("linear", "geometric")
    for embedding in ("adjacency", "laplacian")
]


def pool_of(right, **keywords):
    y = np.arange(right.shape[1]) % 2
    return ep.Pool.from_labels(np.where(right, y, 1 - y), y, classes=[0, 1], **keywords)


def planted(seed, correlation, n_good):
    """Forty members in random order, some 85% accurate and the rest 60%, sharing hard rows."""
    rng = np.random.default_rng(seed)
    good = rng.permutation(40) < n_good
    shared, own = rng.normal(size=600), rng.normal(size=(40, 600))
    difficulty = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return pool_of(difficulty < np.where(good, 1.04, 0.25)[:, None]), set(np.flatnonzero(good))


@pytest.mark.parametrize("n_good", [8, 20, 32])
@pytest.mark.parametrize("correlation", [0.05, 0.8])
@pytest.mark.parametrize("seed", range(3))
def test_the_accurate_group_is_kept(seed, correlation, n_good):
    pool, good = planted(seed, correlation, n_good)
    assert set(ep.select(pool, "spectral").indices) == good
    assert set(ep.select(pool, "spectral", size=5).indices) < good
    assert set(ep.select(pool, "spectral", size=n_good + 3).indices) > good


def test_similarities_use_the_real_bags():
    right = np.array([[1, 1, 0, 0], [1, 0, 1, 0]], bool)
    pool = pool_of(right, bag_counts=[[2, 1, 0, 1], [0, 0, 3, 1]])
    # Accuracies on the two bags are (3/4, 0) and (1/2, 3/4), and Q is 0.
    expected = 0.9 * np.sqrt(3 / 4 * 1 / 2 / 2) + 0.1 * 0.5
    assert Spectral()._similarities(pool, 0)[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_q_on_the_two_members_own_samples(seed):
    rng = np.random.default_rng(seed)
    right = rng.random((6, 24)) < 0.65
    bags = rng.poisson(1, right.shape)
    found = Spectral(accuracy_weight=0, q_rows="bags")._similarities(
        pool_of(right, bag_counts=bags), 0
    )

    def diversity(i, j, bag):
        d, c, b, a = np.bincount(2 * right[i] + right[j], bag, 4)
        q = (a * d - b * c) / (a * d + b * c) if a * b * c * d else 1
        return (1 - q) / 2

    expected = [diversity(i, j, bags[i]) * diversity(i, j, bags[j]) for i, j in np.ndindex(6, 6)]
    assert any(expected)
    assert found.ravel() == pytest.approx(np.sqrt(expected))


def test_the_thesis_keeps_every_tree_that_fits_its_own_sample():
    X, y = load_breast_cancer(return_X_y=True)
    forest = RandomForestClassifier(8, random_state=0).fit(X, y)
    pool = ep.make_pool(forest, X, y, training_rows=True)
    thesis = Spectral(similarity="geometric", embedding="laplacian", q_rows="bags")
    assert len(ep.select(pool, thesis)) == 8


@pytest.mark.parametrize("method", VARIANTS)
def test_fully_grown_trees_on_their_training_rows(method):
    X, y = load_breast_cancer(return_X_y=True)
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    pool = ep.make_pool(forest, X, y, training_rows=True)
    assert 1 <= len(ep.select(pool, method)) < 20


@pytest.mark.parametrize("method", VARIANTS)
def test_a_disconnected_graph(method):
    # A member that is always wrong has no edge at all.
    right = np.random.default_rng(0).random((9, 300)) < 0.8
    right[[0, 4, 5]] = False
    assert not {0, 4, 5} & set(ep.select(pool_of(right), method, size=2).indices)


def test_a_lone_good_member_beats_a_crowd_of_poor_ones():
    right = np.random.default_rng(0).random((12, 500)) < 0.4
    right[7] = np.arange(500) > 10
    assert ep.select(pool_of(right), "spectral").indices.tolist() == [7]


def test_the_better_of_a_pair_comes_first():
    right = np.array([np.arange(50) < 1, np.arange(50) >= 0, np.arange(50) < 0])
    assert ep.select(pool_of(right), "spectral", size=1).indices.tolist() == [1]
