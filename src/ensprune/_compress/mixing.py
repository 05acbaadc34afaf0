"""Extra rows near the real ones, for the teachers to label.

A forest fits its training rows whatever it does between them, so those rows alone say little of
where the classes meet. Mixtures of near neighbours say more (Bucilă, Caruana and Niculescu-Mizil,
2006, who call this MUNGE).
"""

import numpy as np
import pandas as pd
from scipy import sparse

from ensprune._compress.guide import Guide
from ensprune._compress.settings import Settings
from ensprune._trees import Rows, SparseRows, dense_columns
from ensprune._utils.arrays import Array, Floats, Indices
from ensprune._utils.threads import Workers

_BLOCK = 1024  # neighbours are sought among this many rows, which keeps the time linear
_MOST_FEATURES = 64  # in the distance


class RowMixer:
    """Draws pairs of neighbours among real rows. `answers` are the parent's, as (rows, outputs)."""

    def __init__(
        self,
        rows: Rows,
        answers: Floats,
        weights: Floats,
        guide: Guide,
        quantities: Array,
        settings: Settings,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        labels = answers.argmax(axis=1)
        self._odds = np.bincount(labels)[labels] ** -settings.oversampling
        self._weights = weights
        self._nearest = neighbours(guide, rows, settings, rng, workers)
        self.mix = Mixer(rows, quantities, settings).mix
        self.rng = rng
        self.workers = workers

    def pairs(self, count: int) -> tuple[Indices, Indices, Floats]:
        """Return the two rows that each new one is made from, and its weight.

        A rare class gets more than its share of the rows, and each of those counts for less.
        """
        odds = self._odds
        order = self.rng.permutation(len(odds))
        running = np.cumsum(odds[order])
        first = order[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])]
        second = self._nearest[first, self.rng.integers(self._nearest.shape[1], size=count)]
        return first, second, (self._weights / odds * odds.mean())[first]


def neighbours(
    guide: Guide,
    rows: Rows,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
) -> Indices:
    """Return (rows, neighbours) positions. The guide says what near means."""
    trees = guide.trees
    points = _coordinates(rows, guide.importance, settings)
    # In a small set, so many neighbours would reach across the whole of it.
    count = int(np.clip(len(rows) // 20, 1, settings.n_neighbours))

    def search(block: Indices) -> Indices:
        near = points[block]
        distances = (near**2).sum(axis=1) - 2 * near @ near.T
        np.fill_diagonal(distances, np.inf)
        return block[np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)]

    # Rows that a few trees keep together stand together.
    some = rng.integers(min(trees.n_trees, 30), size=3)
    order = np.lexsort([trees.leaves(tree, rows) for tree in some])
    nearest = np.empty((len(rows), count), np.intp)
    nearest[order] = np.vstack(workers.map(search, np.array_split(order, -(-len(rows) // _BLOCK))))
    return nearest


def _coordinates(rows: Rows, importance: Floats, settings: Settings) -> Array:
    """Place rows by their ranks, stretching the features that matter."""
    used = np.argsort(-importance, kind="stable")[:_MOST_FEATURES]
    ranks = pd.DataFrame(dense_columns(rows, used).T).rank().to_numpy() / len(rows)
    stretch = (importance[used] / (importance.max() or 1)) ** settings.distance_power
    return np.ascontiguousarray(np.nan_to_num(ranks, nan=-1) * stretch, np.float32)


class Mixer:
    """Makes a row from two: each cell comes from one of them, and a quantity is then jittered."""

    def __init__(self, rows: Rows, quantities: Array, settings: Settings) -> None:
        """Only the columns in `quantities` are jittered, and none of sparse rows."""
        self._rows = rows
        self._jitter = np.zeros(rows.shape[1], np.float32)
        self._grids = {}
        if isinstance(rows, SparseRows):
            return
        for column in quantities:
            values = np.unique(rows[:, column])
            values = values[np.isfinite(values)]
            self._jitter[column] = settings.jitter * (len(values) > settings.discrete_values)
            if settings.discrete_values < len(values) <= settings.grid_values:
                self._grids[column] = values

    def mix(self, first: Indices, second: Indices, rng: np.random.Generator) -> Rows:
        """Return a new row for each pair of real ones."""
        if isinstance(self._rows, SparseRows):
            return _mix_sparse(self._rows, first, second, rng)
        one = self._rows[first]
        other = self._rows[second]
        mixed = np.where(rng.random(one.shape, np.float32) < 0.5, one, other)
        with np.errstate(invalid="ignore", over="ignore"):
            noise = (one - other) * self._jitter * rng.standard_normal(one.shape, np.float32)
            noise[~np.isfinite(noise)] = 0
            mixed += noise
        # Libraries put a threshold at different places between two whole numbers.
        for column, values in self._grids.items():
            nearest = values[np.searchsorted(values[:-1] / 2 + values[1:] / 2, mixed[:, column])]
            np.copyto(mixed[:, column], nearest, where=np.isfinite(mixed[:, column]))
        return mixed


def _mix_sparse(
    rows: SparseRows, first: Indices, second: Indices, rng: np.random.Generator
) -> SparseRows:
    salt = rng.integers(2**62)
    parts = []
    for side, chosen in enumerate((first, second)):
        cells = rows.matrix[chosen].tocoo()
        # A hash of the cell's place tosses the same coin for both rows.
        places = cells.row.astype(np.int64) * rows.shape[1] + cells.col + salt
        kept = pd.util.hash_array(places) % 2 == side
        parts.append((cells.data[kept], cells.row[kept], cells.col[kept]))
    data, row, column = map(np.concatenate, zip(*parts, strict=True))
    matrix = sparse.csr_matrix((data, (row, column)), shape=(len(first), rows.shape[1]))
    return SparseRows(matrix, rows.absent)
