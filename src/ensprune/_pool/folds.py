"""How a pool's rows are split for cross-validation, and split again inside each fold."""

from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ensprune._pool.labels import as_labels, distinct, encode_vector
from ensprune._pool.pool import Pool
from ensprune._utils.arrays import Array, Indices
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.spelling import parameter

_FEWEST_ROWS = 6  # or groups; with fewer, a fold cannot be split again


class Fold(NamedTuple):
    """Rows that choose the members, and rows that score the choice."""

    train: Indices
    test: Indices


class Folds:
    """The splits of one pool.

    A number of folds is turned into splits on first use. The user's own splitter is run at once,
    so that a mistake in it is reported early.
    """

    def __init__(self, pool: Pool, cv: Any, groups: Any, seed: int) -> None:
        self._pool = pool
        self._seed = seed
        self._cv: Any = 5 if cv is None else cv
        self.groups = None if groups is None else _group_codes(groups, pool.n_rows)
        is_count = isinstance(self._cv, Integral)
        if is_count and self._cv < 2:
            raise InputError(
                f"{parameter('cv')} must be at least 2 folds, or a scikit-learn splitter, "
                f"not {cv!r}."
            )
        if not is_count:
            self.splits = self._users_splits()

    @cached_property
    def splits(self) -> list[Fold]:
        """The outer splits; none if the rows are too few."""
        units = self._pool.n_rows if self.groups is None else int(self.groups.max()) + 1
        if self._pool.n_rows < _FEWEST_ROWS or units < 2:
            return []
        return self._deal(np.arange(self._pool.n_rows), int(self._cv))

    def inside(self, rows: Indices) -> list[Fold]:
        """Split one fold's training rows again.

        The inner splits are the outer ones, restricted to those rows. Whatever the splitter, that
        keeps groups apart and the past before the future. It also lets the inner and the outer
        splits share the same `cells`.
        """
        among = np.zeros(self._pool.n_rows, bool)
        among[rows] = True
        cut = [Fold(train[among[train]], test[among[test]]) for train, test in self.splits]
        return [split for split in cut if all(map(len, split))] or self._halves(rows)

    @cached_property
    def cells(self) -> Indices:
        """Give each row a cell number. Rows share a cell if the same splits train on them.

        Each split's training rows are then a union of whole cells, so a sum over rows can be
        computed once for each cell, and reused by every split.
        """
        cells = np.zeros(self._pool.n_rows, np.intp)
        for split in self.splits:
            cells *= 2
            cells[split.train] += 1
            cells = np.unique(cells, return_inverse=True)[1]
        return cells

    def _halves(self, rows: Indices) -> list[Fold]:
        if self.groups is not None or isinstance(self._cv, Integral):
            return self._deal(rows, 2)
        # The user's splitter may be for time-ordered rows, so the earlier half chooses.
        return [Fold(*np.array_split(np.sort(rows), 2))] if len(rows) > 1 else []

    def _deal(self, rows: Indices, n_folds: int) -> list[Fold]:
        """Deal rows, or whole groups, to folds. StratifiedKFold would refuse a rare class."""
        rng = np.random.default_rng(self._seed)
        if self.groups is None:
            order = rng.permutation(len(rows))
            order = order[np.argsort(self._pool.y[rows[order]], kind="stable")]
            fold = np.argsort(order) % n_folds
        else:
            _, group, sizes = np.unique(self.groups[rows], return_inverse=True, return_counts=True)
            largest_first = np.lexsort((rng.random(len(sizes)), -sizes))
            fold = (np.argsort(largest_first) % n_folds)[group]
        splits = [Fold(rows[fold != k], rows[fold == k]) for k in np.unique(fold)]
        return splits if len(splits) > 1 else []

    def _users_splits(self) -> list[Fold]:
        cv = self._cv
        rows = np.arange(self._pool.n_rows)
        if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            raise UnsupportedError(
                f"{parameter('cv')} must be a count or a scikit-learn splitter, not {cv!r}."
            )
        try:
            pairs = (
                cv.split(rows[:, None], self._pool.y, self.groups) if hasattr(cv, "split") else cv
            )
            splits = [Fold(np.unique(rows[train]), rows[test]) for train, test in pairs]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"{parameter('cv')} could not split the {len(rows)} rows: {error}"
            ) from error
        if not splits or not all(len(train) and len(test) for train, test in splits):
            raise InputError(
                f"{parameter('cv')} must give at least one split, with rows on both sides."
            )
        units = rows if self.groups is None else self.groups
        if any(np.isin(units[test], units[train]).any() for train, test in splits):
            raise InputError(
                f"{parameter('cv')} puts a row, or a group, on both sides of a split. With "
                f"{parameter('groups')}, give a count "
                "of folds or a splitter such as GroupKFold."
            )
        return splits


def _group_codes(groups: Any, n_rows: int) -> Array:
    array = as_labels(groups)
    if array.shape != (n_rows,):
        raise InputError(
            f"{parameter('groups')} has shape {array.shape}, but there are {n_rows} rows."
        )
    return encode_vector(array, distinct(array, "groups"), "groups")
