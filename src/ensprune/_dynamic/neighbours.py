"""Find a row's nearest validation rows: among the features, or among the members' outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ensprune._dynamic import kernels
from ensprune._pool.pool import Pool, n_outputs
from ensprune._utils.arrays import Array, Indices, chunks
from ensprune._utils.limits import check_pool

_DISTANCES_AT_ONCE = 1 << 15
_FEWEST_QUERIES_AT_ONCE = 8


class FeatureNeighbours:
    """Exact search by Euclidean distance, among dense or sparse points."""

    def __init__(self, points: Any) -> None:
        self._count = points.shape[0]
        if sparse.issparse(points):
            self._columns = points.T.tocsr()
            self._squares = _squares(points)
        else:
            self._columns = np.ascontiguousarray(_padded(points).T)

    def nearest(self, points: Any, k: int) -> Indices:
        """Return (rows, k) positions of validation rows, nearest first."""
        if sparse.issparse(points):
            return _search(self._sparse_distances, points, self._count, k)
        return _search(self._dense_distances, _padded(points), self._count, k)

    def _dense_distances(self, queries: Array) -> Array:
        distances = np.zeros((len(queries), self._count), np.float32)
        kernels.add_squared_distances(self._columns, queries, distances)
        return distances

    def _sparse_distances(self, queries: Any) -> Array:
        products = (queries @ self._columns).toarray(order="C")
        distances = _squares(queries)[:, None] + self._squares - 2 * products
        return np.asarray(np.abs(distances))  # Rounding may take one just below 0.


class OutputNeighbours:
    """Exact search by Euclidean distance between all the members' probabilities for two rows.

    Where every member is certain, that order is the order of the number of differing votes, which
    is far quicker to count. It also serves members that give no probabilities.
    """

    def __init__(self, pool: Pool) -> None:
        self._votes = pool.labels.copy() if pool._certain_rows().all() else None
        self._profiles = None
        if pool.kind == "probabilities":
            check_pool(pool.n_members, pool.n_rows, 20 * n_outputs(pool))
            self._profiles = FeatureNeighbours(_profiles(pool))

    def nearest(self, pool: Pool, k: int) -> Indices:
        """Return (rows, k) positions of validation rows, nearest first."""
        if self._votes is not None and pool._certain_rows().all():
            queries = pool.labels.T.copy()
            return _search(self._mismatches, queries, self._votes.shape[1], k)
        assert self._profiles is not None
        return self._profiles.nearest(_profiles(pool), k)

    def _mismatches(self, queries: Array) -> Array:
        assert self._votes is not None
        n_members, n_rows = self._votes.shape
        counts = np.zeros((len(queries), n_rows), np.min_scalar_type(n_members + 1))
        kernels.add_mismatches(self._votes, queries, counts)
        return counts


def without_self(nearest: Indices) -> Indices:
    """Drop each validation row from its own k + 1 neighbours, or else the furthest of them."""
    others = nearest != np.arange(len(nearest))[:, None]
    others[others.all(axis=1), -1] = False  # Earlier copies of the row crowded it out.
    return np.asarray(nearest[others]).reshape(len(nearest), -1)


def _search(distances: Callable[[Any], Array], queries: Any, n_references: int, k: int) -> Indices:
    nearest = np.empty((queries.shape[0], k), np.intp)
    cells = max(_DISTANCES_AT_ONCE, _FEWEST_QUERIES_AT_ONCE * n_references)
    for part in chunks(len(nearest), n_references, cells):
        found = distances(queries[part])
        if found.dtype.kind == "f":  # Floats from 0 up have the order of their bits.
            found = found.view(f"i{found.itemsize}")
        minima = np.empty(-(-n_references // kernels.BLOCK), found.dtype)
        kernels.find_nearest(found, nearest[part], minima, np.iinfo(found.dtype).max)
    return nearest


def _squares(points: Any) -> Array:
    return np.asarray(points.multiply(points).sum(axis=1)).ravel()


def _padded(points: Array) -> Array:
    n_rows, width = points.shape
    padded = np.zeros((n_rows, width + -width % kernels.COLUMNS_A_PASS), np.float32)
    padded[:, :width] = points
    return padded


def _profiles(pool: Pool) -> Array:
    """Lay all members' probabilities side by side. Of two classes, one says everything."""
    proba = pool.block()
    if n_outputs(pool) == 2:
        proba = proba[..., :1]
    return proba.transpose(1, 0, 2).reshape(pool.n_rows, -1)
