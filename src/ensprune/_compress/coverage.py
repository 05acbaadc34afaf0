"""Shift a student of a quantile so that it covers as many rows as its parent does.

A student is fitted to the middle of its parent's answers. Its errors blur the quantile, so a small
one would cover 80% of the rows where its parent covers 90%.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.rows import GivenRows
from ensprune._compress.settings import Settings
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats, Indices

_MOST_ROWS = 20_000
_COMMON_SHARE = 0.1  # of the rows
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Coverage:
    """Labelled rows, with the parent's answers. Values are on the scale of its final estimator."""

    rows: Rows
    y: Floats
    weights: Floats
    parents: Floats
    share: float  # of the rows, that a student is to cover

    @classmethod
    def of(cls, parent: Parent, given: GivenRows) -> Self:
        """Measure what the parent covers of some rows."""
        some = given.sampled(_MOST_ROWS)
        assert some.y is not None
        y = parent.wrappers.target(some.y)
        parents = parent.inner.predict(some.rows)
        share = float(np.average(y <= parents, weights=some.weights))
        return cls(some.rows, y, some.weights, parents, share)

    def on_new_rows(
        self, pilot: FlatTrees, nearest: Indices, n_training_rows: int, settings: Settings
    ) -> Self:
        """Allow for what the parent has memorised of these rows, which it was trained on.

        Each row is answered without its own label: by a large student, and by that one's errors on
        the row's neighbours. This also loses some of the parent's true detail, so its coverage of
        new rows lies between the two measures, and nearer its own the more rows it had.
        """
        smooth = pilot.predict(self.rows)
        unseen = smooth + (self.parents - smooth)[nearest].mean(axis=1)
        # Where y is a common value, such as 0, the least error would decide what is covered.
        _, value, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        is_common = counts[value] > max(_COMMON_SHARE * len(self.y), 1)
        unseen = np.where(is_common, self.parents, unseen)
        gap = float(np.average(self.y <= unseen, weights=self.weights)) - self.share
        memorised = min(settings.memorised_rows / n_training_rows, 1) ** 0.25
        return replace(self, share=self.share + memorised * gap)

    def levelled(self, trees: FlatTrees) -> FlatTrees:
        """Move the base of some trees."""
        shift = self.shift(trees.predict(self.rows), logs=trees.link == "exp")
        return replace(trees, base=trees.base + shift)

    def shift(self, values: Floats, logs: bool) -> float:
        """Return what to add to a student's values on the rows, or to their logarithms."""
        y, parents = self.y, self.parents
        if logs:
            least = max(values.min() / 2, _TINY)
            y, parents, values = (np.log(one.clip(least)) for one in (y, parents, values))
        residuals = y - values
        order = np.argsort(residuals, kind="stable")
        covered = np.cumsum(self.weights[order]) / self.weights.sum()
        shift = np.interp(self.share, covered, residuals[order])
        # Only its errors can have moved its coverage. More would be an effect of ties in y.
        most = 2 * np.average(np.abs(parents - values), weights=self.weights)
        return float(np.clip(shift, -most, most))
