"""Write a report as plain text, 80 columns wide."""

import textwrap

from rich.cells import cell_len, chop_cells

from ensprune._report.findings import Findings
from ensprune._report.tables import Table, tables
from ensprune._report.verdict import notes, verdict
from ensprune._utils.text import printable

WIDTH = 80
MAX_ROWS = 40


def as_text(found: Findings) -> str:
    """Return the verdict, the tables and the notes."""
    headline, *details = verdict(found)
    blocks = [
        _paragraph(headline),
        "\n".join(_paragraph(detail, "- ") for detail in details),
        *map(table_text, tables(found)),
        "\n".join(map(_paragraph, notes(found))),
    ]
    return "\n\n".join(block for block in blocks if block)


def table_text(table: Table) -> str:
    """Align a table. Cells that are too long carry on below."""
    rows = [
        [printable(cell) for cell in row]
        for row in [[table.title, *table.header[1:]], *table.rows[:MAX_ROWS]]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    while sum(widths) + 2 * (len(widths) - 1) > WIDTH:
        widths[widths.index(max(widths))] -= 1
    head, *body = (_lines(row, widths) for row in rows)
    if (more := len(table.rows) - MAX_ROWS) > 0:
        body.append(f"... and {more:,} more, which the page and the dictionary list")
    return "\n".join([head, "-" * (sum(widths) + 2 * (len(widths) - 1)), *body])


def _lines(row: list[str], widths: list[int]) -> str:
    columns = [_fold(cell, width) for cell, width in zip(row, widths, strict=True)]
    lines = []
    for depth in range(max(1, *map(len, columns))):
        label, *cells = (column[depth] if depth < len(column) else "" for column in columns)
        padded = [label + " " * (widths[0] - cell_len(label))]
        padded += [" " * (w - cell_len(c)) + c for c, w in zip(cells, widths[1:], strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _fold(cell: str, width: int) -> list[str]:
    if cell_len(cell) <= width:
        return [cell]
    return [part for line in textwrap.wrap(cell, width) for part in chop_cells(line, width)]


def _paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet)
    )
