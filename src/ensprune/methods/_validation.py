"""Cross-validation of the selection itself: choose on some rows, score on the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._pool.folds import Fold, Folds
from ensprune._pool.growing import joint_predictions
from ensprune._pool.pool import Pool
from ensprune._pool.selection import resolve
from ensprune._utils.arrays import Floats
from ensprune.methods._base import SizePlan

Spread = Callable[[Callable[[Fold], Any], Sequence[Fold]], Iterable[Any]]
_SAMPLED_MEMBERS = 24


class Validation:
    """The test rows of some splits, joined end to end, and out-of-fold predictions for them."""

    def __init__(self, pool: Pool, folds: Folds, splits: Sequence[Fold], spread: Spread) -> None:
        if pool.bag_counts is not None:  # a row that every member saw can score none of them
            usable = (pool.bag_counts == 0).any(axis=0)
            splits = [Fold(train, test[usable[test]]) for train, test in splits]
        self.splits = [split for split in splits if len(split.test)]
        self.rows = np.concatenate([np.empty(0, np.intp), *(split.test for split in self.splits)])
        # A row that several splits test appears several times, and its copies form one group.
        self.groups = self.rows if folds.groups is None else folds.groups[self.rows]
        self._pool = pool
        self._spread = spread

    def jackknife(self, metric: Metric) -> Jackknife:
        """A scorer for these rows."""
        weights = self._pool.sample_weight
        kept = None if weights is None else weights[self.rows]
        return Jackknife(metric, self._pool.y[self.rows], kept, self.groups)

    def outputs(self, plan: SizePlan, sizes: Sequence[int]) -> Iterator[Floats]:
        """Yield, for each size, the prediction of members that were chosen on the other rows."""

        def predict(split: Fold) -> Iterator[Floats]:
            test = self._pool.take(split.test)
            if test.bag_counts is None:
                return joint_predictions(test, plan(split.train, sizes))
            *path, everyone = plan(split.train, [*sizes, test.n_members])
            return joint_predictions(test, path, everyone.indices)

        return map(np.concatenate, zip(*self._spread(predict, self.splits), strict=True))

    def single_members(self) -> Iterator[Floats]:
        """Yield the predictions of a sample of the members, each alone."""
        pool = self._pool.take(self.rows)
        order = np.arange(self._pool.n_members)
        for start in np.unique(np.linspace(0, len(order) - 1, _SAMPLED_MEMBERS).astype(int)):
            rolled = np.roll(order, -start)
            yield next(joint_predictions(pool, [resolve(pool, rolled[:1])], rolled))
