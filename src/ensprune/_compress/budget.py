"""Which models on a path keep within a tolerance."""

from collections.abc import Iterable

import numpy as np
from sklearn.isotonic import isotonic_regression

from ensprune._evaluate.metrics import Metric
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._utils.arrays import Array, Floats


def paired_losses(
    metric: Metric, y: Array, weights: Floats, parent: Floats, outputs: Iterable[Floats]
) -> tuple[Floats, Floats]:
    """Return how much of the metric each output loses to the parent's, and the standard errors."""
    jackknife = Jackknife(metric, y, weights)
    scores = np.array([jackknife.replicates(output) for output in outputs])
    losses = metric.sign * (jackknife.replicates(parent) - scores)
    return losses[:, 0], jackknife.error(losses)


def within_tolerance(losses: Floats, errors: Floats, tolerance: float) -> Array:
    """Mark the models, given largest first, whose loss is small enough.

    Among dozens of noisy scores some small model is lucky. So the loss must also pass once it is
    smoothed to never fall as the models shrink, and given a margin for noise.
    """
    smooth, known = np.full(len(losses), np.inf), np.isfinite(losses)
    if known.any():
        smooth[known] = isotonic_regression(losses[known])
    margin = np.fmin(errors, tolerance) / 2
    return np.asarray(np.maximum(smooth + margin, losses) <= tolerance + 1e-12)
