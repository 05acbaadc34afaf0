"""Blending under a limit on cost: against exhaustive search, and against no limit.

Usage: python benchmarks/costs.py
"""

from functools import partial

import numpy as np
from common import best_times, show_machine
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import ensprune as ep


def library(n_members, n_rows, n_classes, seed):
    """Members in three families that share some errors. The better ones tend to cost more."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    noise = rng.uniform(0.7, 2, n_members)
    shared = rng.normal(0, 0.7, (3, n_rows, n_classes))[np.arange(n_members) % 3]
    own = rng.normal(size=(n_members, n_rows, n_classes)) * noise[:, None, None]
    proba = softmax(2 * np.eye(n_classes)[y] + shared + own, axis=2)
    return ep.Pool.from_probabilities(proba, y), rng.lognormal(0, 0.5, n_members) / noise**2


def best_subset(pool, costs, limit):
    """The best accuracy of any plain mean that fits."""
    masks = np.arange(1, 2**pool.n_members)[:, None] >> np.arange(pool.n_members) & 1
    masks = masks[masks @ costs <= limit].astype(float)
    sums = (np.tensordot(part, pool.predictions, 1) for part in np.array_split(masks, 100))
    return max((part.argmax(axis=2) == pool.y).mean(axis=1).max(initial=0) for part in sums)


def against_exhaustive_search():
    behind = []
    for seed in range(12):
        pool, costs = library(15, 2000, (2, 5)[seed % 2], seed)
        limit = costs.sum() * (0.15, 0.3, 0.5)[seed % 3]
        blend = ep.select(pool, costs=costs, max_cost=limit)
        behind.append(100 * (best_subset(pool, costs, limit) - pool.score(blend)))
    print(
        f"15 members: at worst {max(behind):+.2f} points behind, on average {np.mean(behind):+.2f}"
    )


def against_no_limit():
    pool, costs = library(200, 10_000, 2, 0)
    for method in ("auto", "forward", "caruana"):
        plain = partial(ep.select, pool, method, size=15, metric="log_loss")
        limited = partial(plain, costs=costs, max_cost=15 * np.median(costs))
        free, bound = best_times(plain, limited, repeats=3)
        print(f"200 members, {method}: {1e3 * bound:.0f} ms, {bound / free:.2f} times no limit")


if __name__ == "__main__":
    show_machine()
    with threadpool_limits(1):
        against_exhaustive_search()
        against_no_limit()
