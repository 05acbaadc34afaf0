"""Score contenders on the same rows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ensprune._evaluate.metrics import Metric, class_counts, get_metric, winners
from ensprune._evaluate.uncertainty import Interval, difference_interval, score_interval
from ensprune._report.findings import Estimate, Evidence, Scores, ScoreSource
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError

_RARE = 0.15  # With a smaller share of positives, accuracy and ROC AUC hide a loss.


@dataclass(frozen=True)
class ScoringRows:
    """Labelled rows. `y` holds codes into `classes`, or values if there are none."""

    source: ScoreSource
    y: Array
    classes: Array | None
    weights: Floats | None = None
    groups: Array | None = None
    positions: Array | None = None  # among the rows that the user gave, if some were left out

    @property
    def all_weights(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Array) -> "ScoringRows":
        """Return some of the rows."""
        groups = None if self.groups is None else self.groups[rows]
        return ScoringRows(self.source, self.y[rows], self.classes, self.all_weights[rows], groups)

    @property
    def counted(self) -> Array:
        """The positions of the rows that have any weight."""
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def n_units(self) -> int:
        """The number of groups, or else of rows."""
        return len(self.counted if self.groups is None else np.unique(self.groups[self.counted]))


@dataclass(frozen=True)
class Predicted:
    """A joint output and, if the model breaks ties its own way, the labels that it gave."""

    output: Floats
    labels: Array | None = None
    graded: bool = True  # False if the model gives labels alone, so that `output` is 0 or 1

    def take(self, rows: Array) -> "Predicted":
        """Return the predictions for some of the rows."""
        labels = None if self.labels is None else self.labels[rows]
        return Predicted(self.output[rows], labels, self.graded)

    def codes(self) -> Array:
        """The predicted classes."""
        return winners(self.output) if self.labels is None else self.labels

    def seen_by(self, metric: Metric) -> Floats:
        """The output to score. A metric of labels gets the model's own labels, one-hot encoded."""
        if self.labels is None or not (metric.from_counts or metric.of_labels):
            return self.output
        return np.asarray(self.labels[:, None] == np.arange(self.output.shape[1]), float)


def paired_difference(
    metric: Metric, rows: ScoringRows, one: Predicted, other: Predicted, n_comparisons: int = 1
) -> Estimate | None:
    """Score one prediction minus another, with an interval that allows for so many comparisons.

    The same object, given twice, stands for one model: its difference is exactly 0 on any rows.
    """
    if one is other:
        return Estimate(0.0, 0.0, 0.0)
    interval = difference_interval(
        metric,
        rows.y,
        one.seen_by(metric),
        other.seen_by(metric),
        rows.weights,
        rows.groups,
        cross_validated=rows.source != "test",
        n_comparisons=n_comparisons,
    )
    return _estimate(interval, rows)


def score_contenders(
    metric: Metric, rows: ScoringRows, predictions: list[Predicted], also: Sequence[Metric] = ()
) -> tuple[Evidence, list[Scores]]:
    """Score the whole model, which comes first, and each other one against it.

    The metrics in `also` are shown beside the usual ones.
    """
    if not is_defined(metric.name, rows):
        raise InputError(
            f"{metric.name} is undefined on rows that all have the same target. Give other rows."
        )
    whole, *rest = predictions
    others = _other_metrics(metric, rows)
    others.update({other.name: other for other in also if other.name != metric.name})
    scores = [_own_scores(metric, others, rows, whole)]
    for predicted in rest:
        own = _own_scores(metric, others, rows, predicted)
        own = replace(own, minus_whole=paired_difference(metric, rows, predicted, whole))
        if rows.classes is None:
            gap = np.abs(predicted.output - whole.output)
            own = replace(own, distance=float(np.average(gap, weights=rows.weights)))
        else:
            same = predicted.codes() == whole.codes()
            own = replace(own, agreement=float(np.average(same, weights=rows.weights)))
        scores.append(own)
    return _evidence(metric, rows), scores


def is_defined(name: str, rows: ScoringRows) -> bool:
    """Whether a metric has a value here. Some have none if all rows have the same target."""
    return name not in ("roc_auc", "average_precision", "r2") or np.ptp(rows.y[rows.counted]) > 0


def _evidence(metric: Metric, rows: ScoringRows) -> Evidence:
    y = rows.y[rows.counted]
    class_rows = {}
    if rows.classes is not None:
        counts = np.bincount(y, minlength=len(rows.classes)).tolist()
        class_rows = dict(zip(map(str, rows.classes), counts, strict=True))
    groups = rows.n_units if rows.n_units < len(y) else None
    pessimistic = rows.source == "out_of_bag"
    return Evidence(
        metric.name, metric.greater_is_better, rows.source, len(y), groups, pessimistic, class_rows
    )


def _other_metrics(metric: Metric, rows: ScoringRows) -> dict[str, Metric]:
    regression = rows.classes is None
    found = {}
    names = ["r2", "rmse", "mae"] if regression else ["accuracy", "roc_auc", "log_loss"]
    if rows.classes is not None and len(rows.classes) == 2:
        names += ["average_precision"] * bool(np.average(rows.y, weights=rows.weights) < _RARE)
    for name in names:
        if name != metric.name and is_defined(name, rows):
            with suppress(InputError):  # undefined for these rows
                found[name] = get_metric(name, regression, rows.classes, rows.y)
    return found


def _own_scores(
    metric: Metric, others: dict[str, Metric], rows: ScoringRows, predicted: Predicted
) -> Scores:
    output = predicted.seen_by(metric)
    interval = score_interval(
        metric, rows.y, output, rows.weights, rows.groups, cross_validated=rows.source != "test"
    )
    score = _estimate(interval, rows)
    if score is None:
        raise InputError(f"{metric.name} is undefined on these rows. Give more, or other, rows.")
    values = {}
    for name, other in others.items():
        if not (predicted.graded or other.from_counts):
            continue
        with suppress(InputError):
            if math.isfinite(value := other(rows.y, predicted.seen_by(other), rows.weights)):
                values[name] = value
    return Scores(score, other_metrics=values)


def recalls(rows: ScoringRows, predicted: Predicted) -> dict[str, float]:
    """Return the recall of each class that the rows hold."""
    if rows.classes is None:
        return {}
    weights = rows.all_weights
    hits, _, support = class_counts(rows.y, predicted.codes(), weights, len(rows.classes))
    present = np.flatnonzero(support)
    return {str(rows.classes[code]): float(hits[code] / support[code]) for code in present}


def _estimate(interval: Interval, rows: ScoringRows) -> Estimate | None:
    value = float(interval.value)
    low = float(interval.low)
    high = float(interval.high)
    if not math.isfinite(value):
        return None
    bounded = math.isfinite(high - low) and rows.n_units > 1
    return Estimate(value, low, high) if bounded else Estimate(value)
