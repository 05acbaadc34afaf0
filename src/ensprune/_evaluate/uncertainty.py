"""Standard errors and 95% intervals for any metric, by leaving out one block of rows at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensprune._evaluate.metrics import Metric, winners
from ensprune._utils.arrays import Array, Floats, ratio

# The folds share their training rows, and none chooses exactly the final members. So the variance
# of a cross-validated score is larger than its rows show, by a share of about a test fold's size
# over a training fold's. This is the factor by which its interval is widened.
_CV_WIDENING = (1 + 1 / 4) ** 0.5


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
        self._metric = metric
        self._y = y
        self._widen = widen
        self._weights = np.ones(len(y)) if weights is None else weights
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        # Blocks cost nothing where the metric adds up over rows; otherwise each is one more pass.
        additive = metric.from_counts or metric.by_row
        self._n_blocks = min(int(units.max()) + 1, 200 if additive else 20)
        self._blocks = units % self._n_blocks
        self._n_blocks_with_weight = np.count_nonzero(np.bincount(self._blocks, self._weights))
        # The effective number of rows, or of groups, which unequal weights make smaller.
        unit_weights = np.bincount(units, self._weights)
        self._n_units = max(float(ratio(unit_weights.sum() ** 2, unit_weights @ unit_weights)), 1.0)

    def replicates(self, output: Floats) -> Floats:
        """Return the score on all rows, then without each block."""
        metric = self._metric
        y = self._y
        weights = self._weights
        if metric.from_counts:
            labels = winners(output)
            n_classes = output.shape[1]
            hits = self._sums(weights * (labels == y), y, n_classes)
            predicted = self._sums(weights, labels, n_classes)
            support = self._sums(weights, y, n_classes)
            return metric.from_counts(hits, predicted, support)
        if metric.by_row:
            return ratio(self._sums(metric.by_row(y, output) * weights), self._sums(weights))[:, 0]
        scores = [metric(y, output, weights)]
        for block in range(self._n_blocks):
            rest = weights * (self._blocks != block)
            scores.append(metric(y, output, rest if rest.any() else weights))
        return np.array(scores)

    def _sums(self, values: Floats, columns: Array | int = 0, width: int = 1) -> Floats:
        """Add each value to its column, as (1 + blocks, width): all rows, then less each block."""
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
        half_width = self._quantile(n_comparisons) * float(self.error(replicates))
        return Interval(value, value - half_width, value + half_width)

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

        degrees_of_freedom = max(self._n_blocks_with_weight - 1, 1)
        return self._widen * float(stdtrit(degrees_of_freedom, 1 - 0.025 / n_comparisons))


def _wilson(value: float, trials: float, quantile: float) -> Interval:
    """Return the Wilson score interval of a proportion."""
    shrinkage = quantile**2 / trials
    centre = (value + shrinkage / 2) / (1 + shrinkage)
    variance = max(value * (1 - value), 0)
    half_width = float(np.sqrt(shrinkage * variance + shrinkage**2 / 4)) / (1 + shrinkage)
    low = max(centre - half_width, 0)
    high = min(centre + half_width, 1)
    return Interval(value, min(low, value), max(high, value))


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
    jackknife = Jackknife(metric, y, weights, groups, _CV_WIDENING if cross_validated else 1)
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
    jackknife = Jackknife(metric, y, weights, groups, _CV_WIDENING if cross_validated else 1)
    differences = jackknife.replicates(output) - jackknife.replicates(reference)
    return jackknife.difference(differences, n_comparisons)


@dataclass(frozen=True)
class ScoreBySize:
    """Scores by size between 95% bounds, beside the score of the whole model."""

    sizes: Array
    scores: Floats
    low: Floats
    high: Floats
    whole: float
