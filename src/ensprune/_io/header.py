"""Find where a table starts among its first rows, and tell a row of names from a row of data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from ensprune._io.cells import TRUTH, is_gap, is_number
from ensprune._utils.errors import InputError, listing

Row = Sequence[str]
_SAMPLE = 50
_MAX_TITLES = 200


@dataclass(frozen=True)
class Heading:
    """What stands above the data, counted in rows that are not blank."""

    n_titles: int
    names: Row | None
    width: int
    # The lengths that a row may have if it ends in empty cells.
    usual_lengths: set[int]
    # Whether a row that equals the header is a repeat of it, as in files joined end to end.
    may_repeat: bool

    @property
    def first_row(self) -> int:
        return self.n_titles + (self.names is not None)

    def data(self, rows: Sequence[Row]) -> list[Row]:
        """Leave out the titles and the header, with its repeats."""
        repeat = rows[self.n_titles] if self.may_repeat else None
        return [row for row in rows[self.first_row :] if row != repeat]


def find_heading(
    rows: Sequence[Row], lines: Sequence[int], path: Path, has_header: bool | None
) -> Heading:
    """Examine a table's first rows. `has_header` is the user's word, if they gave it."""
    if not rows:
        raise InputError(f"{path} is empty. It needs a line for each row of data.")
    n_titles = _count_titles(rows, has_header)
    top, *below = rows[n_titles:]
    lengths = {len(top), usual_width(below)}
    if _has_row_names(top, below):
        top = ["", *top]
    usual = usual_width(rows[n_titles:])
    while len(top) > usual and not top[-1].strip():
        top = top[:-1]
    body = [row[: len(top)] for row in below if len(row) >= len(top)]

    if has_header is None:
        has_header = is_header(top, body)
    if has_header is None:
        raise InputError(
            f"{path}, line {lines[n_titles]}: cannot tell whether {listing(top, 6)} are column "
            "names or data. Pass --header or --no-header."
        )
    if not has_header:
        return Heading(n_titles, None, len(top), lengths, may_repeat=False)
    may_repeat = len(top) > 1 and bool(is_header(top, body[:_MAX_TITLES]))
    heading = Heading(n_titles, top, len(top), lengths, may_repeat)
    if not heading.data(rows):
        raise InputError(
            f"{path} has a header but no rows. If that line is data, pass --no-header."
        )
    body = [row for row in body if row != top]
    if body and _is_units(body[0], body[1:]):
        raise InputError(
            f"{path}, line {lines[n_titles + 1]}: {listing(body[0], 6)} looks like a row of units "
            "or notes. Remove the line or, if it is data, move it further down."
        )
    return heading


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest length of the first rows."""
    counts = Counter(map(len, rows[:_MAX_TITLES]))
    # With no majority, trust the earliest row that has several cells.
    return max(counts, key=lambda width: (counts[width], width > 1), default=0)


def _count_titles(rows: Sequence[Row], has_header: bool | None) -> int:
    """Count the titles and comments above the table."""
    width = usual_width(rows)
    comments = 0
    titles = 0
    for row in rows[: min(_MAX_TITLES, len(rows) - 1)]:
        filled = sum(bool(cell.strip()) for cell in row)
        remark = row[0].startswith("#") and (len(row) != width or width == 1 < row[0].count(" "))
        sparse = filled <= width / 2 and (bool(row[0].strip()) or filled < width - 1)
        if not (remark or sparse or len(row) < width):
            break
        titles += 1
        comments = titles if remark else comments
    else:  # Every row is sparse, as in one column with a delimiter after each cell.
        return comments
    if not titles or has_header is False:
        return comments
    # Only a header proves that what stands above it is not damaged data.
    body = [row for row in rows[titles + 1 :] if len(row) == len(rows[titles])]
    if is_header(rows[titles], body):
        return titles
    if all(len(row) == 1 for row in rows[comments:titles]):
        return titles if has_header else comments
    # The last of them may be a header that lacks a cell.
    return titles - 1 if len(rows[titles - 1]) == width - 1 else comments


def _has_row_names(top: Row, below: Sequence[Row]) -> bool:
    """Whether rows are numbered 1, 2, 3... in a column that the header skips, as R writes."""
    return len(below) > 2 and all(
        len(row) == len(top) + 1 and row[0] == str(count) and row[-1].strip()
        for count, row in enumerate(below, 1)
    )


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


def _is_units(first: Row, body: Sequence[Row]) -> bool:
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
