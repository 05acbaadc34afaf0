"""Put the evidence of some rows into a report. Every kind of report gets its scores here."""

import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from ensprune._adapters.nesting import models_in
from ensprune._adapters.promises import Loss
from ensprune._adapters.wrappers import unwrap
from ensprune._evaluate.budgets import what_was_given_up
from ensprune._evaluate.metrics import Metric, get_metric, winners
from ensprune._evaluate.overlap import RowHashes
from ensprune._report import decisions
from ensprune._report.estimates import (
    Predicted,
    ScoringRows,
    paired_difference,
    recalls,
    score_contenders,
)
from ensprune._report.findings import About, Coverage, Findings
from ensprune._report.segments import compare_classes, compare_segments, with_shares_flagged
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError


def with_evidence(
    found: Findings,
    metric: Metric,
    rows: ScoringRows,
    predictions: list[Predicted],
    segments: dict[str, Array],
    threshold: float | None,
    also: Sequence[Metric] = (),
) -> Findings:
    """Add the scores. There is a prediction for each of the contenders, in their order."""
    whole, smaller, *rest = predictions
    evidence, scores = score_contenders(metric, rows, predictions, also)
    rivals = {"minus_baseline": found.baseline, "minus_best_single": found.best_single}
    keys = [key for key, rival in rivals.items() if rival]
    for key, rival in zip(keys, rest, strict=True):
        lead: dict[str, Any] = {key: paired_difference(metric, rows, smaller, rival)}
        scores[1] = replace(scores[1], **lead)
    # Every recall on a page follows one rule. The same object twice still stands for one model.
    by_identity = {id(one): decisions.at_threshold(one, threshold) for one in predictions}
    decided = [by_identity[id(one)] for one in predictions]
    scores = [
        replace(own, recall=recalls(rows, one)) for own, one in zip(scores, decided, strict=True)
    ]
    scored = [
        replace(contender, scores=own, calibration=decisions.calibration(rows, predicted))
        for contender, own, predicted in zip(found.contenders, scores, predictions, strict=True)
    ]
    parts = compare_segments(metric, rows, whole, smaller, segments)
    warnings = [*found.warnings, _given_up(rows, whole, smaller)]
    return replace(
        found.with_contenders(scored),
        evidence=evidence,
        segments=with_shares_flagged(parts, segments, rows, decided[:2]),
        coverage=_coverage([*also, metric], rows, whole, smaller),
        classes=compare_classes(rows, decided[0], decided[1]),
        decisions=decisions.decisions(rows, decided[0], decided[1], threshold),
        largest_gaps=decisions.largest_gaps(rows, whole, smaller),
        totals=decisions.totals(rows, whole, smaller),
        warnings=tuple(dict.fromkeys(warning for warning in warnings if warning)),
    )


def own_loss(loss: Loss | None, y: Array) -> list[Metric]:
    """Return the metric of a regressor's own objective, if it has one that is defined on y."""
    with suppress(InputError):
        return [get_metric(loss.metric, regression=True, y=y)] if loss else []
    return []


def _coverage(
    metrics: list[Metric], rows: ScoringRows, whole: Predicted, smaller: Predicted
) -> tuple[Coverage, ...]:
    """A model is of a quantile if its objective, or else the user's metric, is a pinball loss."""
    for family, _, level in (metric.name.partition(":") for metric in metrics):
        if family == "pinball":
            covered = (rows.y <= one.output for one in (whole, smaller))
            shares = [float(np.average(own, weights=rows.weights)) for own in covered]
            return (Coverage(float(level or 0.5), *shares),)
    return ()


def with_note_on_labels(found: Findings, metric: Metric, predictions: list[Predicted]) -> Findings:
    """Say so if the metric wants probabilities, and a model has none to give."""
    if metric.from_counts is not None or all(predicted.graded for predicted in predictions):
        return found
    note = "A model here gives labels alone, so it is scored as if certain of each."
    return replace(found, notes=(note,))


def _given_up(rows: ScoringRows, whole: Predicted, smaller: Predicted) -> str | None:
    both = (whole, smaller)
    outputs = [model.output for model in both]
    # A model with its own threshold may not predict the likeliest class, so go by its labels.
    if rows.classes is not None and any(map(_overrides_likeliest_class, both)):
        outputs = [np.eye(len(rows.classes))[model.codes()] for model in both]
    kept = rows.counted
    return what_was_given_up(rows.y[kept], rows.classes, outputs[0][kept], outputs[1][kept])


def _overrides_likeliest_class(predicted: Predicted) -> bool:
    return bool((predicted.codes() != winners(predicted.output)).any())


def about(
    models: Sequence[Any],
    rows: Sequence[RowHashes] = (),
    seed: int | None = None,
    **budget: float | None,
) -> About:
    """Name the whole model and the smaller one, if there are any, and say what made the report."""
    packages = {"ensprune"}
    for model in models:
        for member in models_in(model):
            packages.update(type(part).__module__.partition(".")[0] for part in _layers(member))
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    known = {name: str(version) for name, version in sorted(versions.items()) if version}
    return About(
        models=[model_name(model) for model in models],
        versions={"python": platform.python_version(), **known},
        date=date.today().isoformat(),
        budget={name: limit for name, limit in budget.items() if limit is not None},
        seed=seed,
        fingerprints=_fingerprints(models, rows),
    )


class _Hasher(NumpyHasher):  # type: ignore[misc]
    """joblib's own fails at a masked array, which every search object holds."""

    def save(self, obj: Any) -> None:
        super().save(obj.tolist() if isinstance(obj, np.ma.MaskedArray) else obj)


def _fingerprints(models: Sequence[Any], rows: Sequence[RowHashes]) -> dict[str, str]:
    """Hash what the models hold, and the rows' values and labels."""
    found = {}
    for role, model in zip(("whole", "smaller"), models, strict=False):
        with suppress(Exception):  # It holds a lambda or a pointer, say. Each has its own error.
            found[role] = _Hasher("sha1").hash(model)[:16]
    for one in rows:
        found[f"{one.role} rows"] = _Hasher("sha1").hash([one.features, one.labels])[:16]
    return found


def _layers(model: Any) -> list[Any]:
    parts = unwrap(model)
    return [parts.final, *(layer.wrapper for layer in reversed(parts.layers))]


def model_name(model: Any) -> str:
    members = models_in(model)
    if len(members) != 1 or members[0] is not model:
        return f"{type(model).__name__} of {len(members):,} models"
    return " in a ".join(type(part).__name__ for part in _layers(model))
