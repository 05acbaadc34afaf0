"""The warnings and refusals that pruning and compression share."""

from typing import Any, TypeVar

from ensprune._evaluate.metrics import Metric
from ensprune._utils.errors import InputError, warn

T = TypeVar("T")


def warn_of_percent(tolerance: float | None, metric: Metric) -> None:
    """Nobody means to give up half of a score that runs up to 1."""
    if tolerance is not None and tolerance >= 0.5 and (metric.proportion or metric.name == "r2"):
        warn(
            f"The tolerance of {tolerance:g} allows almost any loss of {metric.name}, whose best "
            f"is 1. For {tolerance:g}%, give {tolerance / 100:g}."
        )


def warn_if_missed(met: bool | None, tolerance: float | None, metric: Metric) -> None:
    """Say so if a limit on size won over the tolerance."""
    if met is False:
        warn(
            f"The tolerance of {tolerance:g} was missed: within the limit on size, the loss of "
            f"{metric.name} could not be shown to be that small. Raise the limit or the tolerance."
        )


def check_report(kept: T | None, X: Any, y: Any, sample_weight: Any) -> T:
    """Return what a result kept for its report, unless that is gone or the rows are half given."""
    if kept is None:
        raise InputError("A result that was pickled no longer has the parent to compare with.")
    if (X is None) != (y is None) or (X is None and sample_weight is not None):
        raise InputError("report takes test rows as both X and y, or no arguments.")
    return kept
