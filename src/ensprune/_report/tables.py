"""Lay findings out as tables of text, which the terminal and the page share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ensprune._report.findings import Estimate, Evidence, Findings, Part, Scores
from ensprune._report.formats import capital, duration, metric_name, number, size
from ensprune._utils.text import counted


@dataclass(frozen=True)
class TextTable:
    """Rows of cells, the first of each a label. A label that starts with a space is a detail."""

    title: str
    header: list[str]
    rows: list[list[str]]
    marked: int | None = None  # the column to stress
    of_names: bool = False  # the labels are the user's own text


def tables(found: Findings) -> list[TextTable]:
    """Return the tables that have something to show."""
    labels = [contender.label for contender in found.contenders]
    scores = [contender.scores for contender in found.contenders if contender.scores]
    made = [TextTable("Size and speed", ["", *labels], _costs(found), 2)]
    if evidence := found.evidence:
        made.insert(0, TextTable("Scores", ["", *labels], _scores(found, evidence, scores), 2))
        columns = ["Rows", *labels[:2], "Change"]
        title = f"{capital(metric_name(evidence.metric))} by segment"
        segments = _parts(found.segments, found.scale, evidence.greater_is_better)
        classes = _parts(found.classes or _recalls(evidence, scores), 1.0, True)
        made += [
            TextTable(
                # Each quantile may be scored at its own level.
                f"{capital(metric_name(evidence.metric)).partition(' (')[0]} by output",
                ["Output", *columns],
                _parts(found.outputs, found.scale, evidence.greater_is_better),
                4,
                of_names=True,
            ),
            *_decisions(found, labels[:2]),
            *_gaps(found, labels[:2]),
            TextTable(title, ["Segment", *columns], segments, 4, of_names=True),
            TextTable(
                f"Share flagged{_at(found)}",
                ["Segment", *labels[:2]],
                _flagged(found),
                2,
                of_names=True,
            ),
            TextTable(
                f"Recall by class{_at(found)}", ["Class", *columns], classes, 4, of_names=True
            ),
        ]
    made += _sizes(found)
    kept = [[member.name, f"{member.weight:.4f}"] for member in found.kept]
    made.append(TextTable("Kept members", ["Member", "Weight"], kept, of_names=True))
    return [table for table in made if table.rows]


def _row(label: str, values: Sequence[Any], write: Callable[[Any], str]) -> list[list[str]]:
    """One row, or none if it would be empty."""
    cells = ["" if value is None else write(value) for value in values]
    return [[label, *cells]] if any(cells) else []


def _scores(found: Findings, evidence: Evidence, scores: list[Scores]) -> list[list[str]]:
    scale = found.scale
    whole = found.whole.label.lower()

    def estimates(label: str, values: Sequence[Estimate | None], signed: bool) -> list[list[str]]:
        def write(*ends: float) -> str:
            return " to ".join(number(end, scale, signed=signed) for end in ends)

        bounded = [value if value and value.low is not None else None for value in values]
        return [
            *_row(label, values, lambda estimate: write(estimate.value)),
            *_row("  95% interval", bounded, lambda estimate: write(estimate.low, estimate.high)),
        ]

    def on_its_own_scale(value: float) -> str:
        return number(value, value)

    label = capital(metric_name(evidence.metric))
    blanks = [""] * (len(scores) - 2)
    rows = [
        [f"Coverage at {one.quantile:g}", number(one.whole), number(one.smaller), *blanks]
        for one in found.coverage
    ]
    rows += estimates(label, [one.score for one in scores], signed=False)
    rows += estimates(f"Change from {whole}", [one.minus_whole for one in scores], signed=True)
    if found.baseline:
        label = f"Change from {found.baseline.label.lower()}"
        rows += estimates(label, [one.minus_baseline for one in scores], signed=True)
    label = "Change from best single"
    rows += estimates(label, [one.minus_best_single for one in scores], signed=True)
    for name in dict.fromkeys(name for one in scores for name in one.other_metrics):
        values = [one.other_metrics.get(name) for one in scores]
        rows += _row(capital(metric_name(name)), values, on_its_own_scale)
    rows += _row(f"Agrees with {whole}", [one.agreement for one in scores], "{:.2%}".format)
    rows += _row(f"Mean gap to {whole}", [one.distance for one in scores], on_its_own_scale)
    return rows


def _costs(found: Findings) -> list[list[str]]:
    costs = [contender.costs for contender in found.contenders]
    batch = f"Predict {counted(costs[0].batch_rows or 0, 'row')}"
    return [
        *_row("Members", [cost.members for cost in costs], "{:,}".format),
        *_row("Cost", [cost.cost for cost in costs], "{:,.6g}".format),
        *_row("Nodes", [cost.nodes for cost in costs], "{:,}".format),
        *_row("Columns read", [cost.inputs for cost in costs], lambda names: f"{len(names):,}"),
        *_row("Pickled size", [cost.bytes for cost in costs], size),
        *_row(batch, [cost.batch_seconds for cost in costs], duration),
        *_row("Predict one row", [cost.row_seconds for cost in costs], duration),
        *_row("Flash bytes, as C", [cost.flash_bytes for cost in costs], "{:,}".format),
        *_row("Most comparisons a row", [cost.comparisons for cost in costs], "{:,}".format),
        *_row("One row, compiled here", [cost.compiled_seconds for cost in costs], duration),
    ]


def _flagged(found: Findings) -> list[list[str]]:
    return [
        [part.name, f"{part.whole_flagged:.2%}", f"{part.smaller_flagged:.2%}"]
        for part in found.segments
        if part.whole_flagged is not None
    ]


def _sizes(found: Findings) -> list[TextTable]:
    """List a few of the sizes that compression built, around the one that it returned."""
    curve = found.curve
    if found.process != "compression" or curve is None or curve.chosen not in curve.sizes:
        return []
    chosen = curve.sizes.index(curve.chosen)
    places = [at for at in range(chosen - 8, chosen + 3, 2) if 0 <= at < len(curve.sizes)]
    rows = [
        [
            f"{curve.sizes[at]:,.0f}" + " (chosen)" * (at == chosen),
            number(curve.scores[at], curve.whole),
        ]
        for at in places
    ]
    source = "validation rows, which chose" if curve.may_have_chosen else "test rows"
    header = [capital(curve.unit), capital(metric_name(curve.metric))]
    return [TextTable(f"{header[0]}, scored on the {source}", header, rows, 1, of_names=True)]


def _recalls(evidence: Evidence, scores: list[Scores]) -> list[Part]:
    """A report from an old pickle has each class's recall, but no interval for its change."""
    return [
        Part(name, count, scores[0].recall[name], scores[1].recall[name])
        for name, count in evidence.class_rows.items()
        if count
    ]


def _parts(parts: Sequence[Part], scale: float, greater_is_better: bool) -> list[list[str]]:
    """List segments or classes, those that lose most first."""

    def gain(part: Part) -> float:
        change = math.inf if part.difference is None else part.difference.value
        return change if greater_is_better or part.difference is None else -change

    rows = []
    for part in sorted(parts, key=gain):
        scores = ["" if one is None else number(one, scale) for one in (part.whole, part.smaller)]
        rows.append([part.name, f"{part.rows:,}", *scores, _change(part.difference, scale)])
    return rows


def _change(change: Estimate | None, scale: float) -> str:
    """Write a difference, and the half-width of its 95% interval."""
    if change is None:
        return ""
    margin = "" if change.high is None else f" ±{number(change.high - change.value, scale)}"
    return number(change.value, scale, signed=True) + margin


def _decisions(found: Findings, labels: list[str]) -> list[TextTable]:
    flags = found.decisions
    if flags is None:
        return []
    points = flags.whole, flags.smaller
    rows = [
        *_row("Precision", [point.precision for point in points], "{:.4f}".format),
        *_row("Recall", [point.recall for point in points], "{:.4f}".format),
        *_row(
            "False-positive rate", [point.false_positive_rate for point in points], "{:.4f}".format
        ),
        *_row("Share flagged", [point.flagged for point in points], "{:.2%}".format),
        ["Flips to flagged", "", f"{flags.flips_to_positive:,}"],
        ["Flips to not flagged", "", f"{flags.flips_to_negative:,}"],
    ]
    return [TextTable(f"Flagging {flags.positive!r}{_at(found)}", ["", *labels], rows, 2)]


def _at(found: Findings) -> str:
    threshold = found.decisions and found.decisions.threshold
    return "" if threshold is None else f" at {threshold:g}"


def _gaps(found: Findings, labels: list[str]) -> list[TextTable]:
    totals = found.totals
    if totals is None:
        return []
    scale = max(abs(totals.whole), abs(totals.smaller))
    sums = [number(total, scale) for total in (totals.whole, totals.smaller)]
    summed = [["All rows", *sums, _change(totals.shift, scale)]]
    gaps = []
    for gap in found.largest_gaps:
        scale = max(abs(gap.whole), abs(gap.smaller))
        change = number(gap.smaller - gap.whole, scale, signed=True)
        gaps.append([f"X[{gap.row}]", number(gap.whole, scale), number(gap.smaller, scale), change])
    return [
        TextTable("Total predicted", ["", *labels, "Change"], summed, 3, of_names=True),
        TextTable("Largest gaps", ["Row", *labels, "Change"], gaps, 3, of_names=True),
    ]
