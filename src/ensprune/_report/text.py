"""Write a report as plain text, 80 columns wide."""

import textwrap

from ensprune._report.findings import Findings
from ensprune._report.tables import TextTable, tables
from ensprune._report.verdict import notes, verdict
from ensprune._utils.tables import aligned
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


def table_text(table: TextTable) -> str:
    """Align a table's first rows."""
    text = aligned([[table.title, *table.header[1:]], *table.rows[:MAX_ROWS]], WIDTH)
    more = len(table.rows) - MAX_ROWS
    if more > 0:
        text += f"\n... and {more:,} more, which the page and the dictionary list"
    return text


def _paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet)
    )
