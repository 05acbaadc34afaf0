"""What a tolerance can hide, in pruning and in compression alike."""

from typing import Any, TypeVar

import numpy as np

from ensprune._evaluate.metrics import Metric, get_metric, winners
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.spelling import parameter
from ensprune._utils.text import counted

T = TypeVar("T")

_RARE = 0.2  # a class is rare if it has less than this share of an average class's rows
_MIN_LOST_ROWS = 4  # a class must lose this many rows, or the loss could be chance
# These rest on the rows of the rarest class, however many rows there are in all.
_CLASS_SENSITIVE = ("average_precision", "roc_auc", "f1", "f1_macro", "balanced_accuracy")


def warn_of_percent(tolerance: float | None, metric: Metric) -> None:
    """Warn of a tolerance that looks like a percentage: 0.5 or more, for a score of at most 1."""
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


def lost_classes(
    y: Array, parent: Floats, small: Floats, rare_share_kept: float = 0.5
) -> list[int]:
    """List the classes that the parent finds, and the smaller model has largely given up.

    A class is given up if the smaller model labels fewer than half as many of its rows correctly.
    Where the class is rare, or the parent misses most of its rows, the labels say little. It then
    also counts as given up if its average precision above chance falls below half the parent's.
    For a rare class, `rare_share_kept` replaces the half in both tests.
    """
    if parent.ndim == 1:
        return []
    n_classes = parent.shape[1]
    support = np.bincount(y, minlength=n_classes)
    rare = support < _RARE * len(y) / n_classes
    needed = np.where(rare, rare_share_kept, 0.5)
    before = np.bincount(y[winners(parent) == y], minlength=n_classes)
    after = np.bincount(y[winners(small) == y], minlength=n_classes)
    lost = _fell_short(before, after, needed)
    mostly_missed = 2 * before < support
    for code in np.flatnonzero(~lost & (rare | mostly_missed) & (support > 0)).tolist():
        ranked_before = _rows_ranked(y, parent, code)
        ranked_after = _rows_ranked(y, small, code)
        lost[code] = _fell_short(ranked_before, ranked_after, needed[code])
    return [int(code) for code in np.flatnonzero(lost)]


def _fell_short(before: Any, after: Any, share: Any) -> Any:
    return (after < share * before) & (before - after >= _MIN_LOST_ROWS)


def _rows_ranked(y: Array, output: Floats, code: int) -> float:
    """Return a class's average precision beyond chance, times the number of its rows."""
    wanted = y == code
    against_rest = np.column_stack([1 - output[:, code], output[:, code]])
    precision = get_metric("average_precision")(wanted.astype(np.intp), against_rest)
    return float((precision - wanted.mean()) * wanted.sum())


def what_was_given_up(y: Array, classes: Array | None, parent: Floats, small: Floats) -> str | None:
    """Describe a loss that an average over all rows hides, if there is one."""
    constant = len(y) > 1 and not np.ptp(small, axis=0).any() and np.ptp(parent, axis=0).any()
    opening = "The smaller model gives the same answer for every row"
    if classes is None:
        return f"{opening}. Allow a larger size or a smaller loss." if constant else None
    lost = lost_classes(y, parent, small)
    if constant:
        lost = [code for code in np.unique(y) if code != winners(small[0])]
    if not lost:
        return None
    named = f"the {'class' if len(lost) == 1 else 'classes'} {listing(classes[lost])}"
    better = "average_precision" if len(classes) == 2 else "f1_macro"
    finding = f"{opening}, and has" if constant else "The smaller model has largely"
    return (
        f"{finding} given up {named}, which a score over all rows can hide. To keep every class, "
        f"allow a larger size, or set a tolerance with {parameter('metric', better)} or "
        f"{parameter('metric', 'balanced_accuracy')}."
    )


def warn_if_given_up(y: Array, classes: Array | None, parent: Floats, small: Floats) -> None:
    """Warn if a tolerance was met by dropping a class, or by a constant."""
    if finding := what_was_given_up(y, classes, parent, small):
        warn(finding)


def warn_if_too_noisy(
    tolerance: float, error: float, metric: Metric, y: Array, classes: Array | None
) -> None:
    """Warn if a class has too few rows to measure a loss as small as the tolerance.

    `error` is the standard error of the loss at the chosen size.
    """
    if classes is None or metric.name not in _CLASS_SENSITIVE or 2 * error <= tolerance:
        return
    codes, counts = np.unique(y, return_counts=True)
    rarest = counts.argmin()
    warn(
        f"The rows cannot show a loss as small as the tolerance of {tolerance:g}: with only "
        f"{counted(int(counts[rarest]), 'row')} of the class {listing([classes[codes[rarest]]])}, "
        f"the loss of {metric.name} is uncertain by {2 * error:.2g} either way. The loss on new "
        "rows may well exceed the tolerance. Give more rows of that class."
    )


def check_report(
    kept: T | None, X: Any, y: Any, sample_weight: Any, needs_labels: bool = True
) -> T:
    """Return what a result kept for its report, unless that is gone or the rows are half given."""
    if kept is None:
        raise InputError("A result that was pickled no longer has the parent to compare with.")
    lacks_rows = X is None and (y is not None or sample_weight is not None)
    if lacks_rows or (needs_labels and X is not None and y is None):
        raise InputError("report takes test rows as both X and y, or no arguments.")
    return kept
