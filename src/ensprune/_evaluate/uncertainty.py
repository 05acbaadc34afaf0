"""Standard errors and 95% intervals for any metric, by leaving out one block of rows at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensprune._evaluate.metrics import Metric, winners
from ensprune._utils.arrays import Array, Floats, ratio

# Folds share the rows that choose, and none chooses exactly the final members, so a cross-validated
# score varies more than its rows show: by about a test fold's size over a training fold's.
_SHARED_FOLDS = (1 + 1 / 4) ** 0.5


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Jackknife:
    """Scores predictions of fixed rows. Rows of one group are left out together.

    `replicates` are linear in the score, so the error of a paired difference is the `error` of the
    difference of two replicates.
    """

    def __init__(
        self,
        metric: Metric,
        y: Array,
        weights: Floats | None = None,
        groups: Array | None = None,
        widen: float = 1.0,
    ) -> None:
        self._metric, self._y, self._widen = metric, y, widen
        self._weights = np.ones(len(y)) if weights is None else weights
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        # Blocks cost nothing where the metric adds up over rows; otherwise each is one more pass.
        additive = metric.from_counts or metric.by_row
        self._n_blocks = min(int(units.max()) + 1, 200 if additive else 20)
        self._blocks = units % self._n_blocks
        self._n_weighed = np.count_nonzero(np.bincount(self._blocks, self._weights))
        mass = np.bincount(units, self._weights)
        self._n_units = max(float(ratio(mass.sum() ** 2, mass @ mass)), 1.0)

    def replicates(self, output: Floats) -> Floats:
        """Return the score on all rows, then without each block."""
        metric, y, weights = self._metric, self._y, self._weights
        if metric.from_counts:
            labels, n_classes = winners(output), output.shape[1]
            counts = ((y, weights * (labels == y)), (labels, weights), (y, weights))
            return metric.from_counts(*(self._sums(w, c, n_classes) for c, w in counts))
        if metric.by_row:
            return ratio(self._sums(metric.by_row(y, output) * weights), self._sums(weights))[:, 0]
        masks = (self._blocks != block for block in range(-1, self._n_blocks))
        kept = (weights * mask if (weights * mask).any() else weights for mask in masks)
        return np.array([metric(y, output, rest) for rest in kept])

    def _sums(self, values: Floats, columns: Array | int = 0, width: int = 1) -> Floats:
        cells = np.bincount(self._blocks * width + columns, values, self._n_blocks * width)
        blocks = cells.reshape(-1, width)
        return np.vstack([blocks.sum(axis=0), blocks.sum(axis=0) - blocks])

    def error(self, replicates: Floats) -> Floats:
        """Return the standard error along the last axis."""
        variance = (self._n_blocks - 1) * replicates[..., 1:].var(axis=-1)
        # Seeing no row differ does not prove that none does: allow for one.
        floor = 1 / self._n_units**2 if self._metric.from_counts else 0
        return np.asarray(np.sqrt(variance + floor))

    def difference(self, replicates: Floats, n_comparisons: int = 1) -> Interval:
        """Return the symmetric interval, which suits a paired difference.

        With `n_comparisons`, that many such intervals all hold with 95% confidence (Bonferroni).
        """
        value = float(replicates[0])
        reach = self._quantile(n_comparisons) * float(self.error(replicates))
        return Interval(value, value - reach, value + reach)

    def score(self, replicates: Floats) -> Interval:
        """Return the interval of a score, within the range that the metric can take."""
        value, low, high = self.difference(replicates)
        if self._metric.proportion:
            variance = (self._n_blocks - 1) * replicates[1:].var()
            spread = value * (1 - value)
            trials = spread / variance if min(spread, variance) > 1e-15 else self._n_units
            return _wilson(value, trials, self._quantile())
        if self._metric.name == "r2":
            return Interval(value, low, min(high, 1.0))
        is_loss = not self._metric.greater_is_better and replicates.min() >= 0
        return Interval(value, max(low, 0.0) if is_loss else low, high)

    def _quantile(self, n_comparisons: int = 1) -> float:
        from scipy.special import stdtrit

        return self._widen * float(stdtrit(max(self._n_weighed - 1, 1), 1 - 0.025 / n_comparisons))


def _wilson(value: float, trials: float, quantile: float) -> Interval:
    pull = quantile**2 / trials
    centre = (value + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * max(value * (1 - value), 0) + pull**2 / 4)) / (1 + pull)
    return Interval(value, min(max(centre - reach, 0), value), max(min(centre + reach, 1), value))


def score_interval(
    metric: Metric,
    y: Array,
    output: Floats,
    weights: Floats | None = None,
    groups: Array | None = None,
    *,
    cross_validated: bool = False,
) -> Interval:
    """Score a prediction."""
    jackknife = Jackknife(metric, y, weights, groups, _SHARED_FOLDS if cross_validated else 1)
    return jackknife.score(jackknife.replicates(output))


def difference_interval(
    metric: Metric,
    y: Array,
    output: Floats,
    reference: Floats,
    weights: Floats | None = None,
    groups: Array | None = None,
    *,
    cross_validated: bool = False,
    n_comparisons: int = 1,
) -> Interval:
    """Score `output` minus `reference`, paired on the same rows."""
    jackknife = Jackknife(metric, y, weights, groups, _SHARED_FOLDS if cross_validated else 1)
    differences = jackknife.replicates(output) - jackknife.replicates(reference)
    return jackknife.difference(differences, n_comparisons)


@dataclass(frozen=True)
class Curve:
    """Scores by size between 95% bounds, beside the score of the whole model."""

    sizes: Array
    scores: Floats
    low: Floats
    high: Floats
    whole: float
