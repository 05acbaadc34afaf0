"""Gather the evidence on a compressed model, and hand it to a report."""

from dataclasses import dataclass, replace
from typing import Any

from ensprune._adapters.tree_model import TreeModel
from ensprune._compress.rows import Labelled, read_test_rows
from ensprune._compress.run import Outcome, stored_nodes
from ensprune._evaluate.metrics import Metric
from ensprune._evaluate.overlap import RowHashes
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._report.costs import measure_costs
from ensprune._report.estimates import Predicted, Rows, compare
from ensprune._report.findings import Contender, Findings, SizeCurve, Tolerance
from ensprune._report.report import Report
from ensprune._utils.errors import recording_warnings


@dataclass(frozen=True, eq=False)
class Record:
    """What a report needs of a run. The training rows and the mixed rows are not in it."""

    parent: TreeModel
    outcome: Outcome
    metric: Metric
    tolerance: float | None
    sample: Any  # rows to time the models on
    used: list[RowHashes]
    validation: Labelled | None

    @property
    def unchanged(self) -> bool:
        """Whether the result is a copy of the parent."""
        return self.outcome.trees is self.parent.trees


def compression_report(record: Record, X: Any, y: Any, sample_weight: Any) -> Report:
    """Compare the result with its parent: in size and speed and, if X is given, on those rows."""
    parent, outcome = record.parent, record.outcome
    with recording_warnings() as raised:
        test = None if X is None else read_test_rows(parent, record.used, X, y, sample_weight)
    models = [parent.wrappers.wrap(parent.wrappers.final), outcome.model]
    costs, allowed = measure_costs(models, record.sample), record.tolerance
    found = Findings(
        whole=Contender("Whole", "the whole model", costs[0]),
        smaller=Contender("Compressed", "the compressed model", costs[1]),
        tolerance=None if allowed is None else Tolerance(allowed, outcome.tolerance_met),
        title="Compression report",
        process="compression",
        notes=_notes(record, tested=test is not None),
        warnings=tuple(raised),
    )
    if test is None:
        return Report(replace(found, curve=_curve(record, record.validation)))
    whole, smaller = (Predicted(parent.output(model, X)[test.positions]) for model in models)
    rows = Rows("test", test.y, parent.classes, test.weights)
    evidence, scores = compare(record.metric, rows, [whole, whole if record.unchanged else smaller])
    return Report(
        replace(
            found,
            whole=replace(found.whole, scores=scores[0]),
            smaller=replace(found.smaller, scores=scores[1]),
            evidence=evidence,
            curve=_curve(record, test),
        )
    )


def _notes(record: Record, tested: bool) -> tuple[str, ...]:
    notes = []
    if record.unchanged:
        why = "it was within the limit already"
        if record.tolerance is not None:
            why = "no smaller model could be shown to be within the tolerance"
        notes.append(f"The result is a copy of the whole model: {why}.")
    if not tested:
        notes.append("There are no scores without test rows: the training rows cannot give any.")
    return tuple(notes)


def _curve(record: Record, rows: Labelled | None) -> SizeCurve | None:
    """Score every model on the path, and the one returned."""
    parent, outcome = record.parent, record.outcome
    if rows is None or not outcome.path:
        return None
    chosen, jackknife = stored_nodes(outcome.model), Jackknife(record.metric, rows.y, rows.weights)
    by_size = {parent.count_nodes(trees): trees for trees in outcome.path} | {chosen: outcome.trees}
    sizes = sorted(by_size)
    points = [jackknife.score(jackknife.replicates(by_size[s].predict(rows.rows))) for s in sizes]
    scores, low, high = map(list, zip(*points, strict=True))
    whole = record.metric(rows.y, parent.trees.predict(rows.rows), rows.weights)
    chose = rows is record.validation and record.tolerance is not None
    source = f"On the {rows.hashes.role} rows" + (", which chose the size" if chose else "")
    return SizeCurve(
        record.metric.name, sizes, scores, low, high, whole, chosen, "nodes", source, True, chose
    )
