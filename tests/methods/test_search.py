"""Clustering and search, against plain twins and exhaustive search on small pools."""

import sys
from itertools import combinations

import numpy as np
import plain
import pytest
from sklearn.metrics import cohen_kappa_score

import ensprune as ep
from ensprune._evaluate.metrics import get_metric
from ensprune.methods import CollectiveAgreement, Divp, Genetic, Sdp, _sdp, _subsets
from ensprune.methods._registry import build
from ensprune.methods._search import _colour, _likeness

seeds = pytest.mark.parametrize("seed", range(3))


def chosen(pool, method, **keywords):
    return ep.select(pool, method, **keywords).indices.tolist()


def subsets(count):
    return [list(s) for size in range(1, count + 1) for s in combinations(range(count), size)]


def double_faults(pool):
    wrong = ~plain.right_of(pool)
    return np.average(wrong[:, None] & wrong, axis=2, weights=pool.sample_weight)


def planted():
    """Three groups of three alike members. Each errs on its own rows, so one of each is perfect."""
    y, rows = np.arange(60) % 2, np.arange(60)
    return ep.Pool.from_labels([y ^ (rows // 20 == member // 3) for member in range(9)], y)


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("name", ["accuracy", "f1_macro", "brier"])
@pytest.mark.parametrize("path", [None, ("_MOST_COPIED", 0), ("_SPARSE_BELOW", 1)])
def test_subset_scores(monkeypatch, kind, name, path):
    if path:
        monkeypatch.setattr(_subsets, *path)
    pool = plain.random_pool(0, kind, n_members=5, weighted=True, member_weights=[0, 1, 2, 3, 1])
    metric, every = get_metric(name), subsets(5)
    expected = [-np.inf if s == [0] else metric.sign * pool.score(s, name) for s in every]
    found = _subsets.SubsetScores(pool, metric)(_subsets.as_masks(every * 2, 5))
    assert found == pytest.approx(expected * 2)


@seeds
def test_agglomerative(seed):
    pool = plain.random_pool(seed, sample_weight=np.random.default_rng(seed).random(70))
    far, clusters, levels = 1 - double_faults(pool), [[m] for m in range(7)], []

    def delegate(cluster):
        outside = [m for m in range(7) if m not in cluster] or range(7)
        return plain.first_best(cluster, lambda m: sum(far[m, o] for o in outside if o != m))

    while True:
        levels.insert(0, sorted(map(delegate, clusters)))
        assert chosen(pool, "agglomerative", size=len(clusters)) == levels[0]
        if len(clusters) == 1:
            break
        pair = min(combinations(clusters, 2), key=lambda pair: far[np.ix_(*pair)].max())
        clusters = [c for c in clusters if c not in pair] + [sorted(pair[0] + pair[1])]
    best = plain.first_best(levels, lambda level: plain.accuracy(pool, level))
    assert chosen(pool, "agglomerative") == best


@seeds
def test_collective_agreement_finds_the_highest_merit(seed):
    pool = plain.random_pool(seed, n_members=6, weighted=True)
    labels, weights = [*pool.labels, pool.y], pool.sample_weight
    kappa = np.array(
        [[cohen_kappa_score(a, b, sample_weight=weights) for a in labels] for b in labels]
    )

    def merit(members):
        n, between = len(members), [kappa[pair] for pair in combinations(members, 2)]
        return n * kappa[-1, members].mean() / np.sqrt(n + n * (n - 1) * np.mean(between or [0]))

    best, method = max(subsets(6), key=merit), CollectiveAgreement(patience=64)
    assert sorted(chosen(pool, method)) == best
    assert sorted(chosen(pool, method, size=6)[: len(best)]) == best


@pytest.mark.parametrize("kind", ["labels", "probabilities", "values"])
@pytest.mark.parametrize("size", [None, 3])
def test_genetic_matches_exhaustive_search(kind, size):
    pool = plain.random_pool(0, kind, weighted=True)
    best = max(pool.score(s) for s in subsets(7) if size in (None, len(s)))
    assert pool.score(chosen(pool, Genetic(mutation=0.2), size=size)) == pytest.approx(best)


@pytest.mark.parametrize("method", [Genetic, Divp])
def test_evolution_improves_on_its_first_generation(method):
    pools = [plain.random_pool(seed, "probabilities", n_members=25) for seed in range(4)]
    gains = [
        pool.score(chosen(pool, method(generations=0), metric="log_loss"), "log_loss")
        - pool.score(chosen(pool, method(), metric="log_loss"), "log_loss")
        for pool in pools
    ]
    assert min(gains) >= 0 < max(gains)


@pytest.mark.parametrize(
    ("name", "size"), [("divp", None), ("agglomerative", None), ("collective_agreement", 3)]
)
def test_one_member_of_each_planted_group_is_kept(name, size):
    assert sorted(member // 3 for member in chosen(planted(), name, size=size)) == [0, 1, 2]


def test_divps_five_measures_all_rise_with_likeness():
    alike = [[a // 3 == b // 3] * 5 for a, b in combinations(range(9), 2)]
    assert _likeness(planted()) == pytest.approx(np.array(alike, float))


def test_colouring_a_ring_of_five():
    ring = np.roll(np.eye(5, dtype=bool), 1, axis=0)
    assert _colour(ring | ring.T) == [[0, 2], [1, 3], [4]]


@seeds
def test_sdp_matches_exhaustive_search(seed):
    pytest.importorskip("cvxpy")
    pool = plain.random_pool(seed, n_members=12, weighted=True)
    both = double_faults(pool)
    costs = np.array(
        [
            [(g / both[i, i] + g / both[j, j]) / 2 for j, g in enumerate(row)]
            for i, row in enumerate(both)
        ]
    )
    np.fill_diagonal(costs, np.diag(both))
    assert _sdp.shared_errors(pool) == pytest.approx(costs)
    for size in (1, 3, 7):
        least = min(costs[np.ix_(s, s)].sum() for s in combinations(range(12), size))
        found = chosen(pool, "sdp", size=size)
        assert costs[np.ix_(found, found)].sum() == pytest.approx(least)
    # Swaps could hide a wrong relaxation: it must bound the minimum from below, and closely.
    assert 0.8 * least < (Sdp(precision=1e-5)._relax(costs, 7) * costs).sum() <= least + 1e-3


def test_sdp_without_cvxpy_is_refused_before_the_model_is_asked(monkeypatch):
    from sklearn.ensemble import BaggingClassifier

    model = BaggingClassifier(random_state=0).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ep.EnspruneError, match=r"needs cvxpy.*\[sdp\]"):
        ep.prune(model, [[0, 0], [1, 1]], [0, 1], "sdp", size=2)  # rows that it could not predict


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("margin_diversity", "alpha", 1.5),
        ("collective_agreement", "patience", 0),
        ("genetic", "population", 1),
        ("genetic", "generations", 2.5),
        ("divp", "mutation", float("nan")),
        ("sdp", "draws", True),
        ("sdp", "precision", 0),
    ],
)
def test_bad_parameters_are_refused(name, key, value):
    with pytest.raises(ep.EnspruneError, match=f"{key} must be"):
        build(name, **{key: value})
