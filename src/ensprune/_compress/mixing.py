"""Extra rows near the real ones, for the parent to label.

A forest fits its training rows whatever it does between them, so those rows alone cannot tell
which of its splits matter. Mixtures of near neighbours can (Bucilă, Caruana and Niculescu-Mizil,
2006, who call this MUNGE).
"""

import numpy as np

from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array, Floats, Indices, chunks

_NEIGHBOURS = 30
_BLOCK = 1024  # neighbours are sought among this many rows, which keeps the time linear
_ORDERINGS = 3
_MOST_FEATURES = 64  # in the distance
_FEW_VALUES = 12  # a column with no more than this is taken as discrete
_JITTER = 0.5  # of the gap between the two rows


def mixed_rows(
    trees: FlatTrees, rows: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Indices]:
    """Return `count` new rows, and the real row that each was made from."""
    points = _coordinates(trees, rows)
    shares = np.array_split(np.resize(rng.permutation(len(rows)), count), _ORDERINGS)
    pairs = [_pairs(points, _by_leaves(trees, rows, rng), share, rng) for share in shares]
    first, second = np.concatenate(pairs, axis=1)
    mixed, smooth = np.empty((count, rows.shape[1]), rows.dtype), _continuous(trees, rows)
    for part in chunks(count, rows.shape[1]):
        a, b = rows[first[part]], rows[second[part]]
        with np.errstate(invalid="ignore", over="ignore"):
            noise = (a - b) * (_JITTER * smooth) * rng.standard_normal(a.shape, np.float32)
            mixed[part] = np.where(rng.random(a.shape, np.float32) < 0.5, a, b)
            mixed[part] += np.nan_to_num(noise, nan=0, posinf=0, neginf=0)
    return mixed, first


def _coordinates(trees: FlatTrees, rows: Array) -> Floats:
    """Place rows by their ranks, stretching the features that the trees split on high up."""
    from scipy.stats import rankdata

    inner = np.flatnonzero(trees.right >= 0)
    use = np.bincount(trees.feature[inner], trees.right[inner] - inner, rows.shape[1])
    used = np.argsort(-use, kind="stable")[:_MOST_FEATURES]
    ranks = rankdata(rows[:, used], axis=0, nan_policy="omit") / len(rows)
    return np.asarray(np.nan_to_num(ranks, nan=-1) * np.sqrt(use[used] / max(use.max(), 1)))


def _continuous(trees: FlatTrees, rows: Array) -> Array:
    sample = rows[:: max(1, len(rows) // 5000)]
    smooth = np.array([len(np.unique(column)) > _FEW_VALUES for column in sample.T])
    smooth[trees.feature[(trees.right >= 0) & (trees.category_set >= 0)]] = False
    return smooth.astype(np.float32)


def _by_leaves(trees: FlatTrees, rows: Array, rng: np.random.Generator) -> Indices:
    """Order the rows so that those which a few trees keep together stand together."""
    some = rng.integers(min(trees.n_trees, 30), size=3)
    return np.lexsort([trees.leaves(tree, rows) for tree in some])


def _pairs(points: Floats, order: Indices, wanted: Indices, rng: np.random.Generator) -> Indices:
    """Give each of the `wanted` rows a near neighbour from its block of `order`."""
    copies, pairs = np.bincount(wanted, minlength=len(order)), []
    for block in np.array_split(order, -(-len(order) // _BLOCK)):
        near = points[block]
        distances = (near**2).sum(axis=1) - 2 * near @ near.T
        np.fill_diagonal(distances, np.inf)
        # In a small set, thirty neighbours would reach across the whole of it.
        k = int(np.clip(len(order) // 20, 1, _NEIGHBOURS))
        nearest = np.sort(np.argpartition(distances, k - 1, axis=1)[:, :k], axis=1)
        first = np.repeat(np.arange(len(block)), copies[block])
        pairs.append(block[[first, nearest[first, rng.integers(k, size=len(first))]]])
    return np.concatenate(pairs, axis=1)
