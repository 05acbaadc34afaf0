"""What changes in practice: decisions at a threshold, calibration, and a regressor's gaps."""

from dataclasses import replace

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._report.estimates import Predicted, ScoringRows, paired_difference
from ensprune._report.findings import Calibration, Decisions, Gap, OperatingPoint, Totals
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.errors import InputError, listing
from ensprune._utils.parameters import check_number
from ensprune._utils.spelling import parameter

_MOST_BINS = 10
_ROWS_PER_BIN = 20
_LARGEST_GAPS = 5


def check_threshold(threshold: float | None, classes: Array | None) -> None:
    """Refuse a threshold that has no probability of a positive class to apply to."""
    if threshold is None:
        return
    check_number("threshold", threshold, 0, 1)
    if classes is None or len(classes) != 2:
        task = "is a regressor" if classes is None else f"has the classes {listing(classes)}"
        raise InputError(
            f"{parameter('threshold')} needs two classes, but the model {task}. Leave it out."
        )


def at_threshold(predicted: Predicted, threshold: float | None) -> Predicted:
    """Let any threshold on the second class decide the labels, in place of `predict`."""
    if threshold is None:
        return predicted
    if not predicted.graded:
        raise InputError(
            f"{parameter('threshold')} needs probabilities, and a model here gives labels alone."
        )
    return replace(predicted, labels=(predicted.output[:, 1] >= threshold).astype(np.intp))


def decisions(
    rows: ScoringRows, whole: Predicted, smaller: Predicted, threshold: float | None
) -> Decisions | None:
    """Compare who is flagged as the second of two classes, by labels from `at_threshold`."""
    if rows.classes is None or len(rows.classes) != 2:
        return None
    before, after = (one.codes() == 1 for one in (whole, smaller))
    return Decisions(
        positive=str(rows.classes[1]),
        threshold=threshold,
        whole=_operating_point(rows, before),
        smaller=_operating_point(rows, after),
        flips_to_positive=int((after & ~before)[rows.counted].sum()),
        flips_to_negative=int((before & ~after)[rows.counted].sum()),
    )


def _operating_point(rows: ScoringRows, flagged: Array) -> OperatingPoint:
    weights = rows.all_weights
    positive = rows.y == 1

    def share(part: Array, of: Array) -> float | None:
        total = weights @ of
        return float(weights @ (part & of) / total) if total else None

    return OperatingPoint(
        precision=share(positive, flagged),
        recall=share(flagged, positive),
        false_positive_rate=share(flagged, ~positive),
        flagged=float(np.average(flagged, weights=weights)),
    )


def calibration(rows: ScoringRows, predicted: Predicted) -> Calibration | None:
    """Bin rows by the probability of the second of two classes, or else of the likeliest class."""
    kept = rows.counted
    n_bins = min(len(kept) // _ROWS_PER_BIN, _MOST_BINS)
    if rows.classes is None or not predicted.graded or n_bins < 2:
        return None
    output = predicted.output[kept]
    scored_class = np.ones(len(kept), np.intp) if len(rows.classes) == 2 else output.argmax(axis=1)
    probability = output[np.arange(len(kept)), scored_class]
    # Even steps show the rare high probabilities, which quantiles would lump together.
    bins = (probability / (probability.max() or 1) * n_bins).astype(np.intp).clip(0, n_bins - 1)
    weights = rows.all_weights[kept]
    counts = np.bincount(bins)
    shown = counts >= min(5, counts.max())

    def mean(values: Array) -> list[float]:
        means = ratio(np.bincount(bins, weights * values), np.bincount(bins, weights))
        return [float(value) for value in means[shown]]

    came_true = rows.y[kept] == scored_class
    return Calibration(mean(probability), mean(came_true), counts[shown].tolist())


def largest_gaps(rows: ScoringRows, whole: Predicted, smaller: Predicted) -> tuple[Gap, ...]:
    """List the test rows on which two regressors differ most."""
    if rows.classes is not None or rows.source != "test":
        return ()
    kept = rows.counted
    gaps = np.abs(smaller.output - whole.output)[kept]
    order = np.argsort(-gaps, kind="stable")[: min(_LARGEST_GAPS, int(np.count_nonzero(gaps)))]
    given = np.arange(len(rows.y)) if rows.positions is None else rows.positions
    return tuple(
        Gap(int(given[row]), float(whole.output[row]), float(smaller.output[row]))
        for row in kept[order]
    )


def totals(rows: ScoringRows, whole: Predicted, smaller: Predicted) -> Totals | None:
    """Add up two regressors' predictions, as a premium or a forecast would be."""
    if rows.classes is not None:
        return None
    weights = rows.all_weights

    def total(y: Array, output: Floats, kept: Floats) -> float:
        """Estimate the total of all rows from those that the jackknife has kept."""
        return float(output @ kept / kept.sum() * weights.sum())

    shift = paired_difference(Metric("total", total, regression=True), rows, smaller, whole)
    total_of_whole = float(whole.output @ weights)
    # A few small negative values do not count.
    mixed_signs = bool(abs(total_of_whole) < 0.9 * np.abs(whole.output) @ weights)
    return Totals(total_of_whole, float(smaller.output @ weights), shift, mixed_signs)
