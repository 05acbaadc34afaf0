"""Lay findings out as tables of text, which the terminal and the page share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ensprune._report.findings import Estimate, Evidence, Findings, Scores
from ensprune._report.formats import capital, duration, metric_name, number, size
from ensprune._utils.text import counted


@dataclass(frozen=True)
class Table:
    """Rows of cells, the first of each a label. A label that starts with a space is a detail."""

    title: str
    header: list[str]
    rows: list[list[str]]
    marked: int | None = None  # the column to stress
    of_names: bool = False  # the labels are the user's own text


def tables(found: Findings) -> list[Table]:
    """Return the tables that have something to show."""
    labels = [contender.label for contender in found.contenders]
    scores = [contender.scores for contender in found.contenders if contender.scores]
    made = [Table("Size and speed", ["", *labels], _costs(found), 2)]
    if evidence := found.evidence:
        made.insert(0, Table("Scores", ["", *labels], _scores(found, evidence, scores), 2))
        header, recall = ["Class", "Rows", *labels], _recall(evidence, scores)
        made.append(Table("Recall by class", header, recall, 3, of_names=True))
    kept = [[member.name, f"{member.weight:.4f}"] for member in found.kept]
    made.append(Table("Kept members", ["Member", "Weight"], kept, of_names=True))
    return [table for table in made if table.rows]


def _row(label: str, values: Sequence[Any], write: Callable[[Any], str]) -> list[list[str]]:
    """One row, or none if it would be empty."""
    cells = ["" if value is None else write(value) for value in values]
    return [[label, *cells]] if any(cells) else []


def _scores(found: Findings, evidence: Evidence, scores: list[Scores]) -> list[list[str]]:
    scale, whole = found.scale, found.whole.label.lower()

    def estimates(label: str, values: Sequence[Estimate | None], signed: bool) -> list[list[str]]:
        def write(*ends: float) -> str:
            return " to ".join(number(end, scale, signed=signed) for end in ends)

        bounded = [value if value and value.low is not None else None for value in values]
        return [
            *_row(label, values, lambda estimate: write(estimate.value)),
            *_row("  95% interval", bounded, lambda estimate: write(estimate.low, estimate.high)),
        ]

    rows = estimates(capital(metric_name(evidence.metric)), [s.score for s in scores], False)
    rows += estimates(f"Change from {whole}", [s.minus_whole for s in scores], True)
    if found.baseline:
        label = f"Change from {found.baseline.label.lower()}"
        rows += estimates(label, [s.minus_baseline for s in scores], True)
    for name in dict.fromkeys(name for s in scores for name in s.other_metrics):
        values = [s.other_metrics.get(name) for s in scores]
        rows += _row(capital(metric_name(name)), values, lambda value: number(value, value))
    rows += _row(f"Agrees with {whole}", [s.agreement for s in scores], "{:.2%}".format)
    return rows + _row(f"Mean gap to {whole}", [s.distance for s in scores], lambda v: number(v, v))


def _costs(found: Findings) -> list[list[str]]:
    costs = [contender.costs for contender in found.contenders]
    batch = f"Predict {counted(costs[0].batch_rows or 0, 'row')}"
    return [
        *_row("Members", [c.members for c in costs], "{:,}".format),
        *_row("Nodes", [c.nodes for c in costs], "{:,}".format),
        *_row("Pickled size", [c.bytes for c in costs], size),
        *_row(batch, [c.batch_seconds for c in costs], duration),
        *_row("Predict one row", [c.row_seconds for c in costs], duration),
    ]


def _recall(evidence: Evidence, scores: list[Scores]) -> list[list[str]]:
    return [
        [name, f"{count:,}", *(f"{s.recall[name]:.3f}" for s in scores)]
        for name, count in evidence.class_rows.items()
        if count
    ]
