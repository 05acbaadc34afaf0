"""The default method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._pool.folds import Folds
from ensprune._pool.gram import gram_from, gram_sums
from ensprune._pool.pool import Pool, own_weights, resolve
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Floats, Indices, best, ratio
from ensprune._utils.errors import unknown
from ensprune.methods._base import Ordering, Plan, default_tolerance, prefixes
from ensprune.methods._choice import Choice
from ensprune.methods._driver import grow
from ensprune.methods._objectives import SquaredError

_MOST_CACHED = 2**25  # floats, over all cells' totals


@dataclass(frozen=True)
class Auto(Ordering):
    """Forward selection on the Brier score, which is smoother than accuracy and overfits less.

    For regression the score is the squared error. With no budget, the tolerance is 0.005.

    Parameters
    ----------
    weights : {"auto", "never"}, default="auto"
        "auto" fits weights too where cross-validation shows that they pay, and may then keep fewer
        than `size` members. Forests and Bagging are never weighted.
    """

    weights: Literal["auto", "never"] = "auto"

    name = "auto"
    out_of_bag = regression = has_rule = True
    tolerance = 0.005

    def __post_init__(self) -> None:
        if self.weights not in ("auto", "never"):
            raise unknown("weights", self.weights, ["auto", "never"])

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> Selection:
        tolerance = default_tolerance(self, metric) if size is None else None
        folds = Folds(pool, None, None, seed)
        return Choice(pool, self, metric, folds, seed, size, tolerance).selection

    def plans(self, pool: Pool, metric: Metric, seed: int, folds: Folds) -> list[Plan]:
        grams = _Grams(pool, folds)

        def equal(rows: Indices | None, sizes: Sequence[int]) -> list[Selection]:
            order = grow(SquaredError(grams.on(rows), own_weights(pool)), pool.n_members)
            return prefixes(pool, list(islice(order, sizes[-1])), sizes)

        def weighted(rows: Indices | None, sizes: Sequence[int]) -> list[Selection]:
            path = _weighted_path(grams.on(rows), sizes[-1])
            return [resolve(pool, path[min(size, len(path)) - 1]) for size in sizes]

        fixed = self.weights == "never" or pool._equal_weights or pool.bag_counts is not None
        return [equal] if fixed or pool.n_members == 1 else [equal, weighted]


class _Grams:
    """Gram matrices of a pool's folds. One pass over the predictions serves them all."""

    def __init__(self, pool: Pool, folds: Folds) -> None:
        self._pool, self._folds, self._split = pool, folds, False
        self._cell = cache(lambda cell: gram_sums(pool.take(folds.cells == cell)))
        self._everything = cache(lambda: gram_sums(pool))

    def on(self, rows: Indices | None) -> Floats:
        if rows is None and not self._split:
            return gram_from(self._everything())
        cells = self._folds.cells
        sizes, held = np.bincount(cells), np.bincount(cells if rows is None else cells[rows])
        whole_cells = ((held == 0) | (held == sizes[: len(held)])).all()
        if not whole_cells or len(sizes) > min(64, _MOST_CACHED / self._pool.n_members**2):
            return gram_from(gram_sums(self._pool if rows is None else self._pool.take(rows)))
        self._split = True
        return gram_from(np.asarray(sum(self._cell(int(cell)) for cell in np.flatnonzero(held))))


def _weighted_path(gram: Floats, most: int) -> list[Selection]:
    """Add the member that a step toward helps most, then refit all weights; stop when none helps.

    A refit may drop an earlier member, so entry k - 1 has at most k members.
    """
    gram = gram / (np.median(np.diag(gram)) or 1.0)
    members, weights = [best(-np.diag(gram))], np.ones(1)
    path = [Selection(members, weights)]
    while len(path) < most:
        towards = weights @ gram[members]
        error = towards[members] @ weights
        slope = np.maximum(error - towards, 0)
        gains = ratio(slope**2, np.maximum(error - 2 * towards + np.diag(gram), slope))
        gains[members] = 0
        if gains.max() <= 1e-6 * error + 1e-14:
            break
        members.append(best(gains))
        weights = simplex_weights(gram[np.ix_(members, members)])
        members, weights = (
            [m for m, w in zip(members, weights, strict=True) if w],
            weights[weights > 0],
        )
        path.append(Selection(members, weights))
    return path


def simplex_weights(gram: Floats) -> Floats:
    """Minimise w'Gw over weights that are not negative and sum to 1."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(gram / np.diag(gram).min().clip(1e-12))
    # The last row pulls the sum toward 1; the direction of the solution is then the one wanted.
    system = np.vstack([(vectors * np.sqrt(values.clip(0))).T, np.ones(len(gram))])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(gram))[0]
    weights[weights < 1e-9 * weights.max()] = 0
    return np.asarray(weights / weights.sum())
