"""The figures as sentences and tables, which the terminal and the page share."""

from ensprune._pool.diversity import MEASURES
from ensprune._pool.pool import Pool
from ensprune._report.tables import Table
from ensprune._utils.text import counted

Columns = dict[str, dict[str, float]]  # the figures of each set of members, by heading

# How each term enters the ensemble's error.
_ROLES = {
    "member_error": "start",
    "good_diversity": "subtract",
    "bad_diversity": "add",
    "ambiguity": "subtract",
    "ensemble_error": "result",
}


def subject(pool: Pool) -> str:
    """Say what was measured."""
    return f"Diversity of {counted(pool.n_members, 'member')} on {counted(pool.n_rows, 'row')}"


def figure(value: float) -> str:
    """Write a figure with four significant digits."""
    return f"{value:#.4g}".rstrip(".")


def tables(columns: Columns) -> list[Table]:
    """Return the table of measures, if there are any, and that of the error's terms."""
    headings = list(columns) if len(columns) > 1 else ["Value"]
    measures = []
    terms = []
    for name in next(iter(columns.values())):
        cells = [figure(values[name]) for values in columns.values()]
        if name in MEASURES:
            measures.append([name, *cells, "higher" if MEASURES[name].sign > 0 else "lower"])
        else:
            terms.append([name, *cells, _ROLES[name]])
    made = [
        Table("Measures", ["Measure", *headings, "More diverse if"], measures),
        Table("Terms of the error", ["Term", *headings, "Role"], terms),
    ]
    return [table for table in made if table.rows]
