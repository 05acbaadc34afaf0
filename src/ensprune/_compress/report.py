"""Gather the evidence on a compressed model, and hand it to a report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensprune._adapters.measure import pickled_size
from ensprune._compress.budget import Budget
from ensprune._compress.job import Candidate, Outcome
from ensprune._compress.kept import describe_promises
from ensprune._compress.limits import stored_nodes
from ensprune._compress.rows import GivenRows
from ensprune._compress.run import Run
from ensprune._compress.sizes import candidates_of, size_table
from ensprune._evaluate.metrics import Metric
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._report.costs import measure_costs
from ensprune._report.decisions import check_threshold
from ensprune._report.estimates import Predicted, ScoringRows
from ensprune._report.findings import Contender, Findings, Learning, SizeCurve, Tolerance
from ensprune._report.formats import metric_name
from ensprune._report.review import about, own_loss, with_evidence
from ensprune._report.segments import read_groups, read_segments
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, recording_warnings
from ensprune._utils.spelling import parameter

_AGAINST_PARENT = {"accuracy": "agreement", "r2": "r2_against_whole"}
_UNITS = {"max_flash": "bytes of flash", "max_bytes": "bytes"}


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One budget that a run has served."""

    run: Run
    budget: Budget
    outcome: Outcome
    warnings: tuple[str, ...] = ()

    @property
    def model(self) -> Any:
        return self.outcome.model

    @property
    def tolerance_met(self) -> bool | None:
        return self.outcome.tolerance_met

    @property
    def imitated(self) -> bool:
        """If so, test rows need no labels."""
        return self.run.training.y is None or not self.run.aim.learns_from_y

    @property
    def inputs(self) -> list[Any]:
        return self.run.inputs_of(self.outcome)

    @property
    def unchanged(self) -> bool:
        """Whether the result is a copy of the parent, or an exact conversion of it."""
        return self.outcome.chosen is None

    def metric_on(self, rows: GivenRows) -> Metric:
        """The metric, renamed if there are no labels and the parent's answers stand in for them."""
        metric = self.run.metric
        if rows.y is not None:
            return metric
        return replace(metric, name=_AGAINST_PARENT.get(metric.name, metric.name))

    def curve(self) -> pd.DataFrame:
        return size_table(self.run, self.budget, self.outcome)

    def findings(
        self, review: "Review", values: Floats | None = None, given: Any = None
    ) -> Findings:
        """Compare the result with its parent: in size and speed, and on any test rows.

        For one of several outputs, any `values` replace its own, and `given` is the user's X.
        """
        return _findings(self, review, values, given)


class Review(NamedTuple):
    """What a report is asked to look at."""

    X: Any = None
    y: Any = None
    sample_weight: Any = None
    segments: Any = None
    threshold: float | None = None
    groups: Any = None


def _findings(record: RunRecord, review: Review, values: Floats | None, given: Any) -> Findings:
    run = record.run
    job = run.job
    X, y, sample_weight, segments, threshold, groups = review
    table = None if X is None else Table.of(X)
    check_threshold(threshold, job.parent.task.classes)
    if table is None and any(one is not None for one in (segments, threshold, groups)):
        names = ", ".join(map(parameter, ("segments", "threshold")))
        raise InputError(f"{names} and {parameter('groups')} need test rows.")
    used = [rows.hashes for rows in (run.training, run.validation) if rows]
    with recording_warnings() as raised:
        test = None if table is None else run.read_test_rows(table.data, y, sample_weight)
    models = [job.whole, record.outcome.model]
    costs = measure_costs(models, run.sample.data)
    costs[1] = replace(costs[1], inputs=tuple(map(str, record.inputs)))
    for limit in record.budget.limits:
        costs[1] = limit.add_costs(costs[1], record.outcome.model, run.sample)
    allowed = record.budget.tolerance
    curve = _curve(record, run.validation or test)
    hashes = used if test is None else [*used, test.hashes]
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
        about=about(models, hashes, run.seed, **record.budget.amounts, tolerance=allowed),
    )
    if table is None or test is None:
        return found
    before = test.parent
    after = before
    if values is not None:
        after = Predicted(values[test.positions])
    elif not record.unchanged:
        after = job.ask_result(record.outcome, table, test.positions)
    masks = read_segments(segments, X if given is None else given, len(test.hashes.features))
    masks = {name: mask[test.positions] for name, mask in masks.items()}
    codes = read_groups(groups, table.data, len(test.hashes.features))
    codes = None if codes is None else codes[test.positions]
    rows = ScoringRows(
        "test", test.truth, job.parent.task.classes, test.weights, codes, test.positions
    )
    return _with_scores(found, record, test, rows, [before, after], masks, threshold)


def _learning(record: RunRecord) -> Learning:
    aim = record.run.aim
    return Learning(
        aim.learns_from_y, aim.reason, describe_promises(record.run.job), record.outcome.remark
    )


def _with_scores(
    found: Findings,
    record: RunRecord,
    test: GivenRows,
    rows: ScoringRows,
    predictions: list[Predicted],
    segments: dict[str, Array],
    threshold: float | None,
) -> Findings:
    also = own_loss(record.run.parent.promises.loss, test.truth)
    metric, rows, predictions = _in_sorted_order(record.metric_on(test), rows, predictions)
    found = with_evidence(found, metric, rows, predictions, segments, threshold, also)
    if test.y is not None:
        return found
    # These would be taken for measures of the truth.
    return replace(found, coverage=()).with_contenders([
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
    notes = []
    if record.unchanged:
        why = "it was within the limit already"
        if record.budget.tolerance is not None:
            why = "no smaller model could be shown to be within the tolerance"
        what = "a copy" if record.run.job.into is None else "an exact conversion"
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


def _unit_of(record: RunRecord) -> tuple[str, Callable[[list[Candidate]], list[int]]]:
    """Size models as the budget does."""
    for limit in record.budget.limits:
        if unit := _UNITS.get(limit.keyword):
            return unit, partial(record.run.used, limit)
    return "nodes", lambda models: [model.n_nodes for model in models]


def _curve(record: RunRecord, rows: GivenRows | None) -> SizeCurve | None:
    """Score every model on the path, and the one returned."""
    outcome = record.outcome
    if rows is None or not outcome.path:
        return None
    metric = record.metric_on(rows)
    jackknife = Jackknife(metric, rows.truth, rows.weights)
    unit, measure = _unit_of(record)
    models = candidates_of(outcome)
    answers = {
        size: one.predict(rows.rows) for size, one in zip(measure(models), models, strict=True)
    }
    if outcome.chosen:
        (chosen,) = measure([outcome.chosen])
    else:
        chosen = pickled_size(outcome.model) if unit == "bytes" else stored_nodes(outcome.model)
    answers[chosen] = outcome.chosen.predict(rows.rows) if outcome.chosen else rows.parent
    sizes = sorted(answers)
    outputs = (answers[size].seen_by(metric) for size in sizes)
    points = [jackknife.score(jackknife.replicates(output)) for output in outputs]
    chose = rows is record.run.validation
    return SizeCurve(
        metric=metric.name,
        sizes=sizes,
        scores=[point.value for point in points],
        low=[point.low for point in points],
        high=[point.high for point in points],
        whole=float(jackknife.replicates(rows.parent.seen_by(metric))[0]),
        chosen=chosen,
        unit=unit,
        source=f"On the {rows.hashes.role} rows" + (", which chose the size" if chose else ""),
        log_scale=True,
        may_have_chosen=chose,
    )
