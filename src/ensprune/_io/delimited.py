"""Read CSV, TSV and their kin: find the delimiter, find the rows, and let pandas parse them.

pandas would pad a short row, accept a stray quotation mark and lose count of the lines, so it is
handed only rows that have been checked here.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensprune._io.cells import GAPS, decimal_mark, is_gap, is_number
from ensprune._io.grid import Cells, Grid
from ensprune._io.header import Heading, Row, find_heading, usual_width
from ensprune._io.options import ReadOptions
from ensprune._utils import source as limits
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing
from ensprune._utils.source import NAME_THE_ENCODING, Source, check_shape, lines_of
from ensprune._utils.text import counted

_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=([\t !#-~])"?[,;\t]*\n')
# How many rows decide the delimiter and the columns' types, and how many the header.
_FEW_ROWS = 200
_MANY_ROWS = 10_000
_SAMPLE_CHARACTERS = 2**20
_BLOCK_CHARACTERS = 2**19
# What a blank row may hold beside delimiters: also Markdown's fence, and DOS's end of file.
_BLANK = ' \t\n\u00a0"`\x1a'
# From version 3.1, pandas reads every float exactly, and has no such option.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {} if _PANDAS >= (3, 1) else {"float_precision": "round_trip"}

# Where a row lies in the text. 32 bits are enough for the largest file.
_SPAN = np.dtype([(field, np.int32) for field in ("line", "start", "end", "n_cells")])
Spans = Array  # (rows,) of _SPAN


@dataclass(frozen=True)
class Checked:
    """Delimited text in which each row has the heading's width, so that pandas may parse it."""

    content: Path | bytes  # UTF-8: the file, header and all, or only the rows of data
    delimiter: str
    has_spaces: bool
    heading: Heading
    lines: Array  # (rows,): where each row of data starts
    sample: list[Row]  # the first of them

    def read(self, decimal: str | None) -> Grid:
        """Parse the columns: floats for measurements, and text for the rest."""
        positions = range(self.heading.width)
        distinct = [{row[i].strip() for row in self.sample} for i in positions]
        point_is_usual = self.delimiter != ";"
        mark = decimal or decimal_mark(distinct, point_is_usual)
        numeric = {i for i in positions if mark and _are_measurements(distinct[i], mark)}
        columns = self._parse(numeric, mark)
        if any(columns[i].dtype.kind not in "iuf" for i in numeric):
            # A cell further down is no plain number. As text it can be understood, or named.
            numeric = set()
            columns = self._parse(numeric)
        cells = [
            Cells(np.asarray(values, float if i in numeric else object), partial(self._spell, i))
            for i, values in enumerate(columns)
        ]
        return Grid(
            self.heading.names,
            cells,
            self.lines,
            parsed_decimal=mark,
            point_is_usual=point_is_usual,
        )

    def _spell(self, position: int) -> Array:
        return self._parse(numeric=set(), only=[position])[0]

    def _parse(
        self, numeric: set[int], mark: str | None = None, only: list[int] | None = None
    ) -> list[Array]:
        """Return each column as (rows,): numbers if it is `numeric` and can be, or else text."""
        positions = range(self.heading.width)
        is_file = isinstance(self.content, Path)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content,
                compression=None,
                sep=self.delimiter,
                header=0 if is_file and self.heading.names is not None else None,
                names=positions,
                usecols=only,
                # pandas finds numbers faster by itself than when it is told to expect floats.
                dtype={i: object for i in positions if i not in numeric} or None,
                na_values=dict.fromkeys(numeric, GAPS),
                keep_default_na=False,
                decimal=mark or ".",
                skipinitialspace=self.has_spaces,  # Looking for them takes time.
                skip_blank_lines=False,
                **_EXACT_FLOATS,
            )
        return [column.to_numpy() for _, column in frame.items()]


def check_delimited(source: Source, text: str, options: ReadOptions) -> Checked:
    """Find the delimiter, the heading and the rows of data in a source's `text`."""
    path = source.path
    delimiter = _delimiter(text, path, options.delimiter)
    text = _tidied(text, delimiter)
    spans = _find_rows(text, delimiter, path)
    first = spans[: np.clip(np.searchsorted(spans["start"], _SAMPLE_CHARACTERS), 12, _MANY_ROWS)]
    rows = list(_reader(_texts(text, first), delimiter))
    heading = find_heading(rows, first["line"].tolist(), path, options.header)
    body = _data_rows(text, spans, heading, delimiter, path)

    # pandas uses every core only on a file, so one that needs no change is not copied.
    n_lines = len(body) + (heading.names is not None)
    all_kept = body["line"][-1] == n_lines and text.index("\n", body["start"][-1]) == len(text) - 1
    unchanged = all_kept and delimiter != " " and (spans["n_cells"] == heading.width).all()
    content = path.resolve() if source.is_utf8_on_disk and unchanged else _joined(text, body)
    has_spaces = text.find(" ", body["start"][0]) >= 0
    sample = heading.data(rows)[:_FEW_ROWS]
    return Checked(content, delimiter, has_spaces, heading, body["line"].copy(), sample)


def _are_measurements(texts: set[str], mark: str) -> bool:
    """Whether to parse a column as floats. A few whole numbers may be labels, and stay text."""
    plain = re.compile(rf"[+-]?[0-9]*[{mark}]?[0-9]+([eE][+-]?[0-9]+)?")
    numbers = texts - GAPS
    varied = len(numbers) > 20 or any(mark in text for text in numbers)
    return varied and all(map(plain.fullmatch, numbers))


def _find_rows(text: str, delimiter: str, path: Path) -> Spans:
    """Find the rows that are not blank. With quotes, a row may take up several lines."""
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{path}, line {line}: this is binary data. {NAME_THE_ENCODING}")
    if len(text) > limits.MAX_CELLS:
        check_shape(path, text.count("\n"), 1)
    blocks = zip(*_find_lines(text, delimiter), strict=True)
    lines, needs_reader, starts_blank = map(np.concatenate, blocks)
    lines["line"] = np.arange(1, len(lines) + 1)
    starts, ends, n_cells = lines["start"], lines["end"], lines["n_cells"]
    check_shape(path, 1, 1 if delimiter == " " else n_cells.max())
    is_row = np.ones(len(lines), bool)
    is_row[0] = not _EXCEL_HINT.match(text)
    for row in np.flatnonzero(needs_reader).tolist():
        if is_row[row]:
            n_cells[row], n_lines = _measure(text, starts[row], delimiter, path, line=row + 1)
            ends[row] = ends[row + n_lines - 1]
            is_row[row + 1 : row + n_lines] = False
    doubtful = np.flatnonzero(is_row & starts_blank)
    is_row[doubtful] = [not _is_blank(row, delimiter) for row in _texts(text, lines[doubtful])]
    return lines.compress(is_row)


def _find_lines(text: str, delimiter: str) -> Iterator[tuple[Spans, Array, Array]]:
    """Yield, for a block of lines: their spans, which may be miscounted, and which be blank."""
    is_blank = np.isin(np.arange(256), list(map(ord, _BLANK + delimiter)))
    offset = 0
    while block := text[offset : text.find("\n", offset + _BLOCK_CHARACTERS) + 1 or None]:
        # A byte for each character, so that the offsets are those of the text.
        codes = np.frombuffer(block.encode("latin-1", "replace"), np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        lines = np.empty(len(ends), _SPAN)
        lines["start"] = offset + starts
        lines["end"] = offset + ends
        lines["n_cells"] = np.add.reduceat(codes == ord(delimiter), starts, dtype=np.int32) + 1
        # That count allows neither for quotes nor for runs of spaces, and lets any cell be long.
        in_doubt = (ends - starts > csv.field_size_limit()) | (delimiter == " ")
        if '"' in block:
            in_doubt |= np.logical_or.reduceat(codes == ord('"'), starts)
        yield lines, in_doubt, is_blank[codes[starts]]
        offset += len(block)


def _measure(text: str, start: int, delimiter: str, path: Path, line: int) -> tuple[int, int]:
    """Count the cells and the lines of the row that begins at `start`."""
    reader = _reader(lines_of(text, start), delimiter)
    try:
        return len(next(reader)), reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced, or a cell is too "
            f"long ({error}). Mend the line, or pass --delimiter if it is not {delimiter!r}."
        ) from error


def _data_rows(text: str, spans: Spans, heading: Heading, delimiter: str, path: Path) -> Spans:
    """Leave out the heading, its repeats and empty cells past the width. Refuse other lengths."""
    width = heading.width
    top = spans[heading.n_titles]
    spans = spans[heading.first_row :]
    if heading.may_repeat:
        alike = np.flatnonzero(spans["end"] - spans["start"] == top["end"] - top["start"])
        repeats = [row == text[top["start"] : top["end"]] for row in _texts(text, spans[alike])]
        spans = np.delete(spans, alike[repeats])
    check_shape(path, len(spans), width)
    ends = spans["end"]
    uneven = np.flatnonzero(spans["n_cells"] != width)
    for row, (line, start, end, n_cells) in zip(uneven, spans[uneven].tolist(), strict=True):
        kept, *extra = text[start:end].rsplit(delimiter, max(n_cells - width, 0))
        # If only this row is longer, it may hold an unquoted delimiter and end in a missing value.
        is_padded = n_cells > width and n_cells in heading.usual_lengths
        if not is_padded or any(cell.strip() not in ("", '""') for cell in extra):
            raise InputError(
                f"{path}, line {line}: {counted(n_cells, 'cell')}, but line {top['line']} has "
                f"{width}. Mend or remove the line, put quotes around cells that hold "
                f"{delimiter!r}, or pass another --delimiter."
            )
        ends[row] = start + len(kept)
    return spans


def _texts(text: str, spans: Spans) -> Iterator[str]:
    return map(text.__getitem__, map(slice, spans["start"].tolist(), spans["end"].tolist()))


def _joined(text: str, spans: Spans) -> bytes:
    content = io.BytesIO()
    content.writelines(f"{row}\n".encode() for row in _texts(text, spans))
    return content.getvalue()


def _is_blank(row: str, delimiter: str) -> bool:
    # In a file of one column, "" is how a missing value is told from a blank line.
    return not row.strip(_BLANK + delimiter) and row != '""'


def _tidied(text: str, delimiter: str) -> str:
    """Where spaces part the cells, so do tabs, and those around a line mean nothing."""
    if delimiter != " ":
        return text
    return "".join(line.strip().replace("\t", " ") + "\n" for line in lines_of(text))


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _delimiter(text: str, path: Path, named: str | None) -> str:
    if named is None:
        hint = _EXCEL_HINT.match(text)
        end = text.find("\n", 4 * _SAMPLE_CHARACTERS) + 1 or None
        return hint[1] if hint else _sniff(text[:end], path)
    delimiter = _NAMED.get(named, named)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(
            f"--delimiter must be one ASCII character, 'tab' or 'space', not {named!r}."
        )
    return delimiter


def _sample(text: str, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    reader = _reader((_tidied(line, delimiter) for line in lines_of(text)), delimiter)
    filled = (row for row in reader if not _is_blank("".join(row), delimiter))
    # A wrong delimiter trips over quotes, and then scores only for the rows before them.
    with suppress(csv.Error):
        rows.extend(islice(filled, _FEW_ROWS))
    return rows


def _sniff(text: str, path: Path) -> str:
    """Choose the delimiter that splits the most rows into the same number of cells."""
    samples = {mark: _sample(text, mark) for mark in "\t;|,"}
    widths = {mark: usual_width(rows) for mark, rows in samples.items()}
    scores = {
        mark: sum(len(row) == widths[mark] for row in rows)
        for mark, rows in samples.items()
        if widths[mark] > 1
    }
    # Some UCI files have spaces between their numbers, and a tab before a name.
    mixed = list(scores) == ["\t"] and _is_several_numbers(samples["\t"][-1][0])
    if (mixed or not scores) and _is_spaced(text, path):
        return " "
    if not scores:
        # One column, or broken quotes: read on as far as any delimiter can.
        return max(",;\t|", key=lambda mark: len(samples[mark]))
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    last_row = samples[best[0]][-1]
    decimal_commas = best[1:] == [","] and all(is_number(c.strip()) for c in last_row if "," in c)
    if len(best) > 1 and best[0] != "\t" and not decimal_commas:
        raise InputError(f"{path} could be split at any of {listing(best)}. Pass --delimiter.")
    return best[0]


def _is_spaced(text: str, path: Path) -> bool:
    """Whether spaces part the cells. Words alone may be a phrase, except in a UCI file."""
    rows = _sample(text, " ")
    width = usual_width(rows)
    if width < 2 or sum(len(row) == width for row in rows) < 0.8 * len(rows):
        return False
    is_uci = path.name.lower().removesuffix(".gz").endswith((".data", ".dat"))
    return is_uci or (width > 2 and sum(map(is_number, rows[-1])) >= width / 2)


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    numbers = all(is_number(word) or is_gap(word) for word in words)
    return len(words) > 2 and numbers and not is_number(cell.strip())
