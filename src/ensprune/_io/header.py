"""Tell a row of names from a row of data."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from ensprune._io.cells import TRUTH, is_gap, is_number

Row = Sequence[str]
_SAMPLE = 50


def is_header(first: Row, body: Sequence[Row]) -> bool | None:
    """Whether `first` names the columns of `body`, or None if the cells do not settle it."""
    names = [cell.strip() for cell in first]
    if names == ["0"] and body and not any(is_number(row[0].strip()) for row in body):
        return True  # what pandas calls a lone column of labels
    if len(first) > 1:
        # Files that were joined end to end repeat their header.
        body = [row for row in body if row != first] or body
    signs = Counter[str]()
    for column, name in enumerate(names):
        signs[_sign(name, body, column)] += 1
        if signs["word over numbers"]:
            # Beside fractions, the word may be a stray one in a row of data.
            return None if any(is_number(n) and not n.isdigit() for n in names) else True
    numbers = signs["number"] + signs["integer over fractions"]
    if not (numbers or signs["repeated word"]):
        return True
    if _counts_from_zero(names):
        # pandas names columns 0, 1, 2..., but a short row of class codes can look the same.
        return True if numbers > 4 or signs["integer over fractions"] > 1 else None
    if signs["repeated word"]:
        return False if numbers + signs["repeated word"] > signs["new word"] else None
    could_be_names = len(set(names)) == len(names) and all(
        name.isdigit() or not is_number(name) for name in names
    )
    odd = signs["word"] or signs["integer over fractions"] > numbers / 2
    return None if signs["new word"] or (could_be_names and odd and body) else False


def is_units(first: Row, body: Sequence[Row]) -> bool:
    """Whether the row under a header holds units or notes: no number, and nothing seen below."""
    cells = [cell.strip() for cell in first]
    if len(cells) < 2 or len(body) < 2 or any(map(is_number, cells)):
        return False
    signs = {_sign(cell, body, column) for column, cell in enumerate(cells)}
    numeric = [
        column
        for column in range(len(cells))
        if sum(is_number(row[column].strip()) for row in body[:_SAMPLE]) > len(body[:_SAMPLE]) / 2
    ]
    if not numeric or "repeated word" in signs:
        return False
    lone_dash = any(
        cells[column] == "-" and all(row[column].strip() != "-" for row in body)
        for column in numeric
    )
    return lone_dash or bool(signs & {"word over numbers", "new word"})


def _sign(name: str, body: Sequence[Row], column: int) -> str:
    """Describe how the top cell of a column relates to those below it."""
    if is_gap(name):
        return "gap"
    below = [cell for row in body[:_SAMPLE] if not is_gap(cell := row[column].strip())]
    if is_number(name):
        fractions = sum(is_number(cell) and not cell.lstrip("-").isdigit() for cell in below)
        return (
            "integer over fractions" if name.isdigit() and fractions > len(below) / 2 else "number"
        )
    if name.lower() in TRUTH or name in map(str.strip, map(itemgetter(column), body)):
        return "repeated word"
    if sum(map(is_number, below)) > 0.8 * len(below):
        return "word over numbers"
    return "new word" if below and len(set(below)) <= len(below) / 2 else "word"


def _counts_from_zero(names: Row) -> bool:
    numbers = [name for name in names if is_number(name)]
    return len(numbers) > 1 and numbers == [str(count) for count in range(len(numbers))]
