"""The diversity report, as one web page."""

from pathlib import Path

from ensprune._diagnose.plots import charts
from ensprune._diagnose.tables import Columns, figure, subject, tables
from ensprune._io.output import write_text
from ensprune._pool.pool import Pool
from ensprune._report.page import render
from ensprune._utils.arrays import Indices


def save_page(
    path: Path, pool: Pool, kept: Indices | None, columns: Columns, warnings: list[str]
) -> None:
    """Draw the figures of all members, and of any kept ones."""
    regression = pool.classes is None
    error = "mean squared error" if regression else "error rate"
    joint = "mean" if regression else "vote"
    sentences = [
        f"{heading}: a member's {error} is {figure(values['member_error'])} on average, and that "
        f"of their {joint} is {figure(values['ensemble_error'])}."
        for heading, values in columns.items()
    ]
    notes = [
        f"The ensemble here is the plain {joint} of the members, each counted once. A model that "
        "combines them in another way has another error."
    ]
    if kept is not None:
        notes.append(
            "If these rows chose the kept members, their figures are too good, and are no estimate."
        )
    page = render(
        "diversity.html",
        subject(pool),
        sentences=sentences,
        warnings=warnings,
        charts=charts(pool, kept, columns),
        tables=tables(columns),
        notes=notes,
    )
    write_text(page, path)
