"""Gather the evidence on a compressed model, and hand it to a report."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensprune._compress.aim import Aim
from ensprune._compress.budget import Budget
from ensprune._compress.job import Job, Outcome
from ensprune._compress.kept import describe_promises
from ensprune._compress.limits import stored_nodes
from ensprune._compress.rows import GivenRows, read_test_rows
from ensprune._evaluate.metrics import Metric, get_metric
from ensprune._evaluate.overlap import RowHashes
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._report.costs import measure_costs
from ensprune._report.decisions import check_threshold
from ensprune._report.estimates import Predicted, ScoringRows
from ensprune._report.findings import Contender, Findings, Learning, SizeCurve, Tolerance
from ensprune._report.formats import metric_name
from ensprune._report.report import Report
from ensprune._report.review import about, with_evidence
from ensprune._report.segments import read_segments
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, recording_warnings
from ensprune._utils.spelling import parameter

_AGAINST_PARENT = {"accuracy": "agreement", "r2": "r2_against_whole"}


@dataclass(frozen=True, eq=False)
class RunRecord:
    """What a report needs of a run. The training rows and the mixed rows are not in it."""

    job: Job
    outcome: Outcome
    metric: Metric
    budget: Budget
    sample: Table  # rows to time the models on
    used: list[RowHashes]
    validation: GivenRows | None
    aim: Aim
    imitated: bool  # and so test rows need no labels
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def unchanged(self) -> bool:
        """Whether the result is a copy of the parent, or an exact conversion of it."""
        return self.outcome.chosen is None

    def metric_on(self, rows: GivenRows) -> Metric:
        """The metric, renamed if there are no labels and the parent's answers stand in for them."""
        if rows.y is not None:
            return self.metric
        return replace(self.metric, name=_AGAINST_PARENT.get(self.metric.name, self.metric.name))


def compression_report(
    record: RunRecord,
    table: Table | None,
    y: Any,
    sample_weight: Any,
    segments: Any,
    threshold: float | None,
) -> Report:
    """Compare the result with its parent: in size and speed, and on the rows of any table."""
    job = record.job
    check_threshold(threshold, job.parent.task.classes)
    if table is None and (segments is not None or threshold is not None):
        raise InputError(f"{parameter('segments')} and {parameter('threshold')} need test rows.")
    with recording_warnings() as raised:
        test = None if table is None else read_test_rows(job, record.used, table, y, sample_weight)
    costs = measure_costs([job.whole, record.outcome.model], record.sample.data)
    for limit in record.budget.limits:
        costs[1] = limit.add_costs(costs[1], record.outcome.model, record.sample)
    allowed = record.budget.tolerance
    curve = _curve(record, test or record.validation)
    found = Findings(
        whole=Contender("Whole", "the whole model", costs[0]),
        smaller=Contender("Compressed", "the compressed model", costs[1]),
        tolerance=None if allowed is None else Tolerance(allowed, record.outcome.tolerance_met),
        curve=curve,
        learning=None if record.unchanged else _learning(record),
        title="Compression report",
        process="compression",
        notes=_notes(record, test, curve),
        warnings=(*record.warnings, *raised),
        about=about([job.whole, record.outcome.model], **record.budget.amounts, tolerance=allowed),
    )
    if table is None or test is None:
        return Report(found)
    before = test.parent
    after = before
    if not record.unchanged:
        after = job.ask_result(record.outcome, table, test.positions)
    masks = read_segments(segments, table.data, len(test.hashes.features))
    masks = {name: mask[test.positions] for name, mask in masks.items()}
    return Report(_with_scores(found, record, test, [before, after], masks, threshold))


def _learning(record: RunRecord) -> Learning:
    aim = record.aim
    return Learning(
        aim.learns_from_y, aim.reason, describe_promises(record.job), record.outcome.remark
    )


def _with_scores(
    found: Findings,
    record: RunRecord,
    test: GivenRows,
    predictions: list[Predicted],
    segments: dict[str, Array],
    threshold: float | None,
) -> Findings:
    y = test.truth
    rows = ScoringRows(
        "test", y, record.job.parent.task.classes, test.weights, positions=test.positions
    )
    also = []
    if loss := record.job.parent.promises.loss:
        with suppress(InputError):  # a deviance is undefined on some targets
            also.append(get_metric(loss.metric, regression=True, y=y))
    metric, rows, predictions = _in_sorted_order(record.metric_on(test), rows, predictions)
    found = with_evidence(found, metric, rows, predictions, segments, threshold, also)
    if test.y is not None:
        return found
    # These would be taken for measures of the truth.
    return found.with_contenders([
        replace(one, scores=one.scores and replace(one.scores, other_metrics={}), calibration=None)
        for one in found.contenders
    ])  # fmt: skip


def _in_sorted_order(
    metric: Metric, rows: ScoringRows, predictions: list[Predicted]
) -> tuple[Metric, ScoringRows, list[Predicted]]:
    """Sort the classes, as every other report does, so that the same one counts as positive."""
    if rows.classes is None or (np.diff(order := np.argsort(rows.classes)) > 0).all():
        return metric, rows, predictions
    code = np.argsort(order)
    return (
        metric.reordered(code),
        replace(rows, y=code[rows.y], classes=rows.classes[order]),
        [Predicted(one.output[:, order], code[one.codes()], one.graded) for one in predictions],
    )


def _notes(record: RunRecord, test: GivenRows | None, curve: SizeCurve | None) -> tuple[str, ...]:
    notes = list(record.notes)
    if record.unchanged:
        why = "it was within the limit already"
        if record.budget.tolerance is not None:
            why = "no smaller model could be shown to be within the tolerance"
        what = "a copy" if record.job.into is None else "an exact conversion"
        notes.append(f"The result is {what} of the whole model: {why}.")
    if test is None:
        notes.append("There are no scores without test rows: the training rows cannot give any.")
    elif test.y is None:
        notes.append(
            "The test rows have no labels, so the whole model's answers stand in for them. The "
            "scores say how well it is imitated, not how often either model is right."
        )
    if test is None and curve and record.imitated:
        score = curve.scores[curve.sizes.index(curve.chosen)]
        caveat = " That is no estimate for new rows." if curve.may_have_chosen else ""
        notes.append(f"{curve.source}, the {metric_name(curve.metric)} is {score:.4f}.{caveat}")
    return tuple(notes)


def _curve(record: RunRecord, rows: GivenRows | None) -> SizeCurve | None:
    """Score every model on the path, and the one returned."""
    outcome = record.outcome
    if rows is None or not outcome.path:
        return None
    metric = record.metric_on(rows)
    jackknife = Jackknife(metric, rows.truth, rows.weights)
    chosen = stored_nodes(outcome.model)
    answers = {model.n_nodes: model.predict(rows.rows) for model in outcome.path}
    answers[chosen] = outcome.chosen.predict(rows.rows) if outcome.chosen else rows.parent
    sizes = sorted(answers)
    outputs = (answers[size].seen_by(metric) for size in sizes)
    points = [jackknife.score(jackknife.replicates(output)) for output in outputs]
    chose = rows is record.validation and record.budget.tolerance is not None
    return SizeCurve(
        metric=metric.name,
        sizes=sizes,
        scores=[point.value for point in points],
        low=[point.low for point in points],
        high=[point.high for point in points],
        whole=float(jackknife.replicates(rows.parent.seen_by(metric))[0]),
        chosen=chosen,
        unit="nodes",
        source=f"On the {rows.hashes.role} rows" + (", which chose the size" if chose else ""),
        log_scale=True,
        may_have_chosen=chose,
    )
