"""The figures as sentences and tables, which the terminal and the page share."""

from ensprune._pool.diversity import MEASURES
from ensprune._pool.pool import Pool
from ensprune._report.tables import TextTable
from ensprune._utils.arrays import Indices
from ensprune._utils.text import counted

FiguresByHeading = dict[str, dict[str, float]]  # the figures of each set of members, by heading

_MEANINGS = {
    "member_error": "the average member",
    "good_diversity": "less outvoted errors",
    "bad_diversity": "plus outvoted hits",
    "ambiguity": "less their variance",
    "ensemble_error": "the members together",
}


def subject(pool: Pool) -> str:
    """Say what was measured."""
    return f"Diversity of {counted(pool.n_members, 'member')} on {counted(pool.n_rows, 'row')}"


def notes(pool: Pool, kept: Indices | None) -> list[str]:
    """Say what the figures do not mean."""
    if pool.classes is None:
        ensemble = (
            "The ensemble's error here is that of the members' plain mean. A model that weighs or "
            "stacks its members can have another error."
        )
    else:
        ensemble = (
            "The ensemble's error here is that of a vote in which each member counts once. A model "
            "that weighs its members, or averages their probabilities, can have another error."
        )
    if kept is None:
        return [ensemble]
    return [
        ensemble,
        "If these rows were used to choose the kept members, their figures are too good, and are "
        "no estimate for new rows.",
    ]


def figure(value: float) -> str:
    """Write a figure with four significant digits."""
    return f"{value:#.4g}".rstrip(".")


def tables(columns: FiguresByHeading) -> list[TextTable]:
    """Return the table of measures, if there are any, and that of the error's terms."""
    headings = list(columns) if len(columns) > 1 else ["Value"]
    measures = []
    terms = []
    for name in next(iter(columns.values())):
        cells = [figure(values[name]) for values in columns.values()]
        if name in MEASURES:
            measures.append([name, *cells, "higher" if MEASURES[name].sign > 0 else "lower"])
        else:
            terms.append([name, *cells, _MEANINGS[name]])
    made = [
        TextTable("Measures", ["Measure", *headings, "More diverse if"], measures),
        TextTable("Terms of the error", ["Term", *headings, "Meaning"], terms),
    ]
    return [table for table in made if table.rows]
