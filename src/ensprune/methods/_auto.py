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
from ensprune._pool.pool import Pool, own_weights
from ensprune._pool.selection import Selection, resolve
from ensprune._utils.arrays import Floats, Indices, best, ratio
from ensprune._utils.errors import unknown
from ensprune.methods._base import Ordering, SizePlan, default_tolerance, prefixes
from ensprune.methods._choice import Choice
from ensprune.methods._driver import greedy_forward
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

    def plans(self, pool: Pool, metric: Metric, seed: int, folds: Folds) -> list[SizePlan]:
        grams = _Grams(pool, folds)

        def equal(rows: Indices | None, sizes: Sequence[int]) -> list[Selection]:
            order = greedy_forward(SquaredError(grams.on(rows), own_weights(pool)), pool.n_members)
            return prefixes(pool, list(islice(order, sizes[-1])), sizes)

        def weighted(rows: Indices | None, sizes: Sequence[int]) -> list[Selection]:
            path = _weighted_path(grams.on(rows), sizes[-1])
            return [resolve(pool, path[min(size, len(path)) - 1]) for size in sizes]

        return [equal, weighted] if may_fit_weights(self, pool) and pool.n_members > 1 else [equal]


def may_fit_weights(method: Auto, pool: Pool) -> bool:
    """Whether the method allows weights, the model can hold them, and the rows are held out."""
    return method.weights != "never" and not pool._equal_weights and pool.bag_counts is None


class _Grams:
    """Gram matrices of a pool's folds. One pass over the predictions serves them all."""

    def __init__(self, pool: Pool, folds: Folds) -> None:
        self._pool = pool
        self._folds = folds
        self._uses_cells = False
        self._cell_sums = cache(lambda cell: gram_sums(pool.take(folds.cells == cell)))
        self._pool_sums = cache(lambda: gram_sums(pool))

    def on(self, rows: Indices | None) -> Floats:
        """Return the Gram matrix on some rows, or on all. `Folds.cells` explains the cells."""
        if rows is None and not self._uses_cells:
            return gram_from(self._pool_sums())
        cells = self._folds.cells
        cell_sizes = np.bincount(cells)
        taken = np.bincount(cells if rows is None else cells[rows])
        whole_cells = ((taken == 0) | (taken == cell_sizes[: len(taken)])).all()
        most_cells = min(64, _MOST_CACHED / self._pool.n_members**2)
        if not whole_cells or len(cell_sizes) > most_cells:
            return gram_from(gram_sums(self._pool if rows is None else self._pool.take(rows)))
        self._uses_cells = True
        totals = sum(self._cell_sums(int(cell)) for cell in np.flatnonzero(taken))
        return gram_from(np.asarray(totals))


def _weighted_path(gram: Floats, max_size: int) -> list[Selection]:
    """Return ever larger weighted blends, by forward selection with a refit of all the weights.

    Each step finds how far the squared error would fall if the best share of the weight moved from
    the blend to one more member. It adds the member with the largest fall, and stops if there is
    none. A refit may drop an earlier member, so entry k - 1 has at most k members.
    """
    gram = gram / (np.median(np.diag(gram)) or 1.0)
    members = [best(-np.diag(gram))]
    weights = np.ones(1)
    path = [Selection(members, weights)]
    while len(path) < max_size:
        with_blend = weights @ gram[members]  # each member's mean product with the blend's residual
        error = with_blend[members] @ weights
        # Moving a share t to a member gives error - 2 t slope + t² curvature, for t from 0 to 1.
        slope = np.maximum(error - with_blend, 0)
        curvature = error - 2 * with_blend + np.diag(gram)
        gains = ratio(slope**2, np.maximum(curvature, slope))
        gains[members] = 0
        if gains.max() <= 1e-6 * error + 1e-14:
            break
        members.append(best(gains))
        weights = simplex_weights(gram[np.ix_(members, members)])
        members = [member for member, weight in zip(members, weights, strict=True) if weight]
        weights = weights[weights > 0]
        path.append(Selection(members, weights))
    return path


def simplex_weights(gram: Floats) -> Floats:
    """Minimise w'Gw over weights that are not negative and sum to 1."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(gram / np.diag(gram).min().clip(1e-12))
    # Non-negative least squares on a square root of G, with one more row that pulls the sum of the
    # weights toward 1. Its solution is a multiple of the one wanted, so it is rescaled at the end.
    system = np.vstack([(vectors * np.sqrt(values.clip(0))).T, np.ones(len(gram))])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(gram))[0]
    weights[weights < 1e-9 * weights.max()] = 0
    return np.asarray(weights / weights.sum())
