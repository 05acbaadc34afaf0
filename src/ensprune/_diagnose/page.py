"""The diversity report, as one web page."""

from pathlib import Path

from ensprune._diagnose.plots import charts
from ensprune._diagnose.tables import FiguresByHeading, figure, notes, subject, tables
from ensprune._pool.pool import Pool
from ensprune._report.page import render
from ensprune._utils.arrays import Indices
from ensprune._utils.atomic import write_text


def save_page(
    path: Path, pool: Pool, kept: Indices | None, columns: FiguresByHeading, warnings: list[str]
) -> None:
    """Draw the figures of all members, and of any kept ones."""
    regression = pool.classes is None
    error = "a mean squared error" if regression else "an error rate"
    joint = "Averaged" if regression else "Voting together"
    sentences = [
        f"{heading}: the average member has {error} of {figure(values['member_error'])}. "
        f"{joint}, they have {figure(values['ensemble_error'])}."
        for heading, values in columns.items()
    ]
    page = render(
        "diversity.html",
        subject(pool),
        sentences=sentences,
        warnings=warnings,
        charts=charts(pool, kept, columns),
        tables=tables(columns),
        notes=notes(pool, kept),
    )
    write_text(page, path)
