"""Recognise the row of totals with which a spreadsheet may end."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from ensprune._io.cells import is_gap, is_number
from ensprune._io.column import Column

_TOTAL = re.compile(
    r"(?i)(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|average|mean|all):?"
)


def ends_in_totals(columns: Sequence[Column]) -> bool:
    """Whether the last row sums up the others. One sign is not enough to lose a row for."""
    n_rows = len(columns[0].lines)
    if n_rows < 4:
        return False
    signs = Counter(_sign(column) for column in columns)
    if signs["word in numbers"] or signs["word"]:
        summaries = signs["sum"] + signs["mean"]
        return bool(signs["word in numbers"] or summaries or signs["blank"] > signs["number"])
    enough = signs["sum"] > 1 or (signs["sum"] == 1 and n_rows > 20 and signs["blank"] > 0)
    return enough and n_rows > 5 and signs["sum"] >= signs["number"]


def _sign(column: Column) -> str:
    """Describe the last cell of a column, beside those above it."""
    if column.raw.is_text:
        code = column.codes[-1]
        text = column.texts[code]
        if is_gap(text):
            return "blank"
        if not is_number(text):
            if not _TOTAL.fullmatch(text) or code in column.codes[:-1]:
                return "text"
            others = [cell for cell in column.texts if cell != text and not is_gap(cell)]
            return "word in numbers" if others and all(map(is_number, others)) else "word"
    values = column.rough_numbers()
    last = float(values[-1])
    if math.isnan(last):
        return "blank"
    above = values[:-1]
    if not -1e300 < above.min() <= above.max() < 1e300:  # gaps, or a sum that would overflow
        above = above[abs(above) < 1e300]
    total = float(above.sum())
    if not total and not last:
        return "zeros"
    # A total may have been rounded. One within the range of its column may be a coincidence.
    if math.isclose(last, total, rel_tol=1e-3) and abs(last) > abs(above).max():
        return "sum"
    is_mean = math.isclose(last * len(above), total, rel_tol=1e-3) and (above != last).any()
    return "mean" if is_mean else "number"
