"""Read CSV, TSV and their kin into a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ensprune._io import source
from ensprune._io.cells import is_gap, is_number
from ensprune._io.header import is_header, is_units
from ensprune._io.source import Grid, ReadOptions
from ensprune._utils.errors import InputError, listing

Row = tuple[str, ...]
_SAMPLE = 200
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])')


def read_delimited(text: str, path: Path, options: ReadOptions) -> Grid:
    """Split delimited text into a header and rows of equal length."""
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1] if delimiter is None else delimiter, text[hint.end() :]
    delimiter = _sniff(text, path) if delimiter is None else _NAMED.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    rows, lines = _split(text, delimiter, path)
    grid = to_grid(rows, lines, path, options.header, delimiter)
    return replace(grid, point_is_usual=delimiter != ";")


def to_grid(
    rows: list[Row], lines: list[int], path: Path, has_header: bool | None, delimiter: str = ","
) -> Grid:
    """Find the header and the data among rows that may start with titles."""
    start = _count_titles(rows, has_header)
    rows, lines = _square(rows[start:], lines[start:], delimiter, path), lines[start:]

    named = is_header(rows[0], rows[1:]) if has_header is None else has_header
    if named is None:
        raise InputError(
            f"{path}, line {lines[0]}: cannot tell whether {listing(rows[0], 6)} are column names "
            "or data. Pass --header or --no-header."
        )
    header = rows[0] if named else None
    if header:
        repeats = len(header) > 1 and is_header(header, rows[1:_SAMPLE])
        kept = [i for i in range(1, len(rows)) if not (repeats and rows[i] == header)]
        rows, lines = [rows[i] for i in kept], [lines[i] for i in kept]
    if not rows:
        raise InputError(
            f"{path} has a header but no rows. If that line is data, pass --no-header."
        )
    if header and is_units(rows[0], rows[1:]):
        raise InputError(
            f"{path}, line {lines[0]}: {listing(rows[0], 6)} looks like a row of units or notes. "
            "Remove the line or, if it is data, move it further down."
        )
    cells = np.array(rows, dtype=object)
    return Grid(list(header) if header else None, cells, lines)


def _records(
    text: str, delimiter: str, path: Path, *, keep_empty: bool = False
) -> Iterator[tuple[int, Row]]:
    """Yield each row that is not blank, with the line on which it starts."""
    stream = io.StringIO(text, newline=None)
    tidy = (_spaced(line) for line in stream) if delimiter == " " else stream
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)) or (keep_empty and row == [""]):
                yield line, tuple(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced, or a cell is too "
            f"long ({error}). Mend the line, or pass --delimiter if it is not {delimiter!r}."
        ) from error


def _spaced(line: str) -> str:
    return line.strip().replace("\t", " ") + "\n"


def _split(text: str, delimiter: str, path: Path) -> tuple[list[Row], list[int]]:
    # Counted before parsing, which takes many times the memory of the text.
    source.check_shape(path, text.count(delimiter) + max(map(text.count, "\r\n")), 1)
    sample = _sample(text, delimiter, path)
    source.check_shape(path, 1, max(map(len, sample), default=0))
    # In a file of one column, "" is how a missing value is told from a blank line.
    keep_empty = '""' in text and _usual_width(sample) == 1
    rows, lines = [], []
    for line, row in _records(text, delimiter, path, keep_empty=keep_empty):
        source.check_shape(path, 1, len(row))
        rows.append(row)
        lines.append(line)
    if not rows:
        raise InputError(f"{path} is empty. It needs a line for each row of data.")
    return rows, lines


def _sample(text: str, delimiter: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    # A wrong delimiter trips over quotes, and then scores only for the rows before them.
    with suppress(InputError):
        for _, row in islice(_records(text[: 2**22], delimiter, path), _SAMPLE):
            rows.append(row)
    return rows


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(map(len, rows[:_SAMPLE]))
    # With no majority, trust the earliest row that has several cells.
    return max(counts, key=lambda width: (counts[width], width > 1), default=0)


def _sniff(text: str, path: Path) -> str:
    """Choose the delimiter that splits the most rows into the same number of cells."""
    samples = {mark: _sample(text, mark, path) for mark in "\t;|,"}
    scores = {
        mark: sum(len(row) == width for row in rows)
        for mark, rows in samples.items()
        if (width := _usual_width(rows)) > 1
    }
    # Some UCI files have spaces between their numbers, and a tab before a name.
    mixed = list(scores) == ["\t"] and _is_several_numbers(samples["\t"][-1][0])
    if (mixed or not scores) and _is_spaced(text, path):
        return " "
    if not scores:
        # One column, or broken quotes: read on as far as any delimiter can.
        return max(",;\t|", key=lambda mark: len(samples[mark]))
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    last = samples[best[0]][-1]
    decimal_commas = best[1:] == [","] and all(is_number(c.strip()) for c in last if "," in c)
    if len(best) > 1 and best[0] != "\t" and not decimal_commas:
        raise InputError(f"{path} could be split at any of {listing(best)}. Pass --delimiter.")
    return best[0]


def _is_spaced(text: str, path: Path) -> bool:
    """Whether spaces part the cells. Words alone may be a phrase, except in a UCI file."""
    rows = _sample(text, " ", path)
    width = _usual_width(rows)
    if width < 2 or sum(len(row) == width for row in rows) < 0.8 * len(rows):
        return False
    uci = path.name.lower().removesuffix(".gz").endswith((".data", ".dat"))
    return uci or (width > 2 and sum(map(is_number, rows[-1])) >= width / 2)


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    numbers = all(is_number(word) or is_gap(word) for word in words)
    return len(words) > 2 and numbers and not is_number(cell.strip())


def _count_titles(rows: list[Row], header: bool | None) -> int:
    """Count the titles and comments above the table."""
    width = _usual_width(rows)
    comments = titles = 0
    for row in rows[: min(_SAMPLE, len(rows) - 1)]:
        filled = sum(bool(cell.strip()) for cell in row)
        remark = row[0].startswith("#") and (len(row) != width or width == 1 < row[0].count(" "))
        sparse = filled <= width / 2 and (bool(row[0].strip()) or filled < width - 1)
        if not (remark or sparse or len(row) < width):
            break
        titles += 1
        comments = titles if remark else comments
    else:  # Every row is sparse, as in one column with a delimiter after each cell.
        return comments
    if not titles or header is False:
        return comments
    # Only a header proves that what stands above it is not damaged data.
    body = [row for row in rows[titles + 1 :] if len(row) == len(rows[titles])]
    if is_header(rows[titles], body):
        return titles
    lone = all(len(row) == 1 for row in rows[comments:titles])
    if lone:
        return titles if header else comments
    # The last of them may be a header that lacks a cell.
    return titles - 1 if len(rows[titles - 1]) == width - 1 else comments


def _square(rows: list[Row], lines: list[int], delimiter: str, path: Path) -> list[Row]:
    """Give all rows the first one's length, dropping only empty cells at their ends."""
    width = len(rows[0])
    if _has_row_names(rows):
        return [("", *rows[0]), *rows[1:]]
    if all(len(row) == width for row in rows):
        return rows
    while not rows[0][width - 1].strip() and _usual_width(rows) < width:
        width -= 1
    # One row with an extra cell may have an unquoted delimiter, even if its last cell is empty.
    allowed = {width, len(rows[0]), _usual_width(rows[1:])}
    for line, row in zip(lines, rows, strict=True):
        if len(row) < width or len(row) not in allowed or any(map(str.strip, row[width:])):
            raise InputError(
                f"{path}, line {line}: {len(row)} cell{'s' * (len(row) > 1)}, but line {lines[0]} "
                f"has {width}. Mend or remove the line, put quotes around cells that hold "
                f"{delimiter!r}, or pass another --delimiter."
            )
    return [row[:width] for row in rows]


def _has_row_names(rows: list[Row]) -> bool:
    """Whether rows are numbered 1, 2, 3... in a column that the header skips, as R writes."""
    width = len(rows[0]) + 1
    return len(rows) > 3 and all(
        len(row) == width and row[0] == str(count) and row[-1].strip()
        for count, row in enumerate(rows[1:], 1)
    )
