"""Read CSV, TSV and their kin.

pandas parses the cells. It would pad a short row, accept a stray quotation mark and lose count of
the lines, so it is handed only rows that have been checked here.
"""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pandas as pd

from ensprune._io import source as limits
from ensprune._io.cells import GAPS, decimal_mark, is_gap, is_number
from ensprune._io.grid import Cells, Grid
from ensprune._io.header import Heading, Row, find_heading, usual_width
from ensprune._io.options import ReadOptions
from ensprune._io.source import Source
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing

_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*$')
# How many rows decide the delimiter and the columns' types, and how many the header.
_FEW_ROWS = 200
_MANY_ROWS = 10_000
_SAMPLE_CHARACTERS = 2**20
_BLOCK_ROWS = 512
_LARGE_BYTES = 2**20
_CHUNK_CELLS = 2**19
# What a blank row may hold beside delimiters: also Markdown's fence, and DOS's end of file.
_BLANK = ' \t\n\u00a0"`\x1a'
# From version 3.1, pandas reads every float exactly, and has no such option.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {} if _PANDAS >= (3, 1) else {"float_precision": "round_trip"}

# A row's first line, its text, and its number of cells.
Record = tuple[int, str, int]


class _MisplacedQuote(InputError):
    """A row cannot be split, which may only mean that the delimiter is another."""


class _NotNumeric(Exception):
    """A column that starts with numbers goes on with something else."""


def read_delimited(source: Source, options: ReadOptions) -> Grid:
    """Find the delimiter and the header in the first rows, then parse them all."""
    delimiter = _delimiter(source, options.delimiter)
    records = list(_first(_records(source, delimiter), _MANY_ROWS))
    rows = _split(records, delimiter)
    heading = find_heading(rows, [line for line, _, _ in records], source.path, options.header)
    if source.size > limits.MAX_CELLS:
        n_lines = sum(block.count(b"\n") or block.count(b"\r") for block in source.blocks())
        limits.check_shape(source.path, n_lines, heading.width)
    body = _Body(
        source, delimiter, heading, records[heading.n_titles], records[heading.first_row][0]
    )

    sample = [row for row in heading.data(rows)[:_FEW_ROWS] if len(row) >= heading.width]
    distinct = [{row[i].strip() for row in sample} for i in range(heading.width)]
    point_is_usual = delimiter != ";"
    mark = options.decimal or decimal_mark(distinct, point_is_usual)
    numeric = {i for i, texts in enumerate(distinct) if mark and _are_measurements(texts, mark)}
    try:
        parsed = body.parse_if_plain(numeric, mark)
        columns, lines = parsed or body.parse(range(heading.width), numeric, mark)
    except _NotNumeric:
        # A cell further down is no plain number. As text it can be understood, or named.
        columns, lines = body.parse(range(heading.width), set(), None)
    cells = [Cells(values, partial(body.spell, i)) for i, values in enumerate(columns)]
    return Grid(heading.names, cells, lines, parsed_decimal=mark, point_is_usual=point_is_usual)


def _are_measurements(texts: set[str], mark: str) -> bool:
    """Whether to parse a column as floats. A few whole numbers may be labels, and stay text."""
    plain = re.compile(rf"[+-]?[0-9]*[{mark}]?[0-9]+([eE][+-]?[0-9]+)?")
    numbers = texts - GAPS
    varied = len(numbers) > 20 or any(mark in text for text in numbers)
    return varied and all(map(plain.fullmatch, numbers))


@dataclass(frozen=True)
class _Body:
    """The rows of data in a file."""

    source: Source
    delimiter: str
    heading: Heading
    top: Record  # the header or, without one, the first row
    first_line: int  # that of the first row of data

    def parse_if_plain(
        self, numeric: set[int], mark: str | None
    ) -> tuple[list[Array], Array] | None:
        """Let pandas open a large file itself, and so use every core, if each line is a row."""
        if self.source.size < _LARGE_BYTES or not numeric:
            return None
        # A repeat of the header must fail to parse as numbers.
        titles = [name.strip() for name in self.heading.names or ()]
        if titles and all(is_gap(titles[i]) or is_number(titles[i]) for i in numeric):
            return None
        n_lines = self._count_plain_lines()
        if n_lines is None:
            return None
        try:
            frame = pd.read_csv(
                self.source.path.resolve(),
                compression=None,
                skiprows=self.first_line - 1,
                dtype={i: float if i in numeric else object for i in range(self.heading.width)},
                **self._settings(numeric, mark),
            )
        except ValueError:
            return None
        columns = [column.to_numpy() for _, column in frame.items()]
        lines = np.arange(self.first_line, n_lines + 1)
        maybe_blank = np.logical_and.reduce([np.isnan(columns[i]) for i in numeric])
        return (columns, lines) if len(lines) == len(frame) and not maybe_blank.any() else None

    def _count_plain_lines(self) -> int | None:
        """Count the lines if all have as many cells as the header, and none has a quote."""
        if not self.source.is_utf8_on_disk or self.delimiter == " ":
            return None
        blocks = self.source.blocks(_LARGE_BYTES)
        structure = b"".join(block.translate(None, self._content_bytes) for block in blocks)
        n_lines = structure.count(b"\n")
        row = (self.delimiter * (self.heading.width - 1)).encode()
        plain = any(structure == (row + end) * n_lines for end in (b"\n", b"\r\n"))
        return n_lines if plain else None

    def _settings(self, numeric: set[int], mark: str | None) -> dict[str, Any]:
        return {
            "sep": self.delimiter,
            "names": range(self.heading.width),
            "na_values": dict.fromkeys(numeric, GAPS),
            "keep_default_na": False,
            "decimal": mark or ".",
            "skipinitialspace": True,
            **_EXACT_FLOATS,
        }

    def parse(
        self, positions: Sequence[int], numeric: set[int], mark: str | None
    ) -> tuple[list[Array], Array]:
        """Return some columns, as floats if they are in `numeric`, and each row's line."""
        lines = array("q")
        pieces: list[list[Array]] = [[] for _ in positions]
        reader = pd.read_csv(
            _Stream(self._checked_rows(lines)),
            usecols=positions,
            # pandas finds numbers faster by itself than when it is told to expect floats.
            dtype={position: object for position in positions if position not in numeric},
            skip_blank_lines=False,
            chunksize=max(_BLOCK_ROWS, _CHUNK_CELLS // self.heading.width),
            low_memory=False,
            **self._settings(numeric, mark),
        )
        for chunk in reader:
            for piece, (position, column) in zip(pieces, chunk.items(), strict=True):
                if position in numeric and column.dtype.kind not in "iuf":
                    raise _NotNumeric
                piece.append(column.to_numpy(float if position in numeric else object))
        # Each column's pieces are let go as it is joined, so the table is never held twice.
        columns = [np.concatenate(pieces.pop()) for _ in positions]
        return columns[::-1], np.asarray(lines)

    def spell(self, position: int) -> Array:
        """Read one column again, as text."""
        columns, _ = self.parse([position], set(), None)
        return columns[0]

    def _checked_rows(self, lines: "array[int]") -> Iterator[str]:
        """Yield the text of each row of data, and append its line to `lines`."""
        width = self.heading.width
        repeated_header = self.top[1] if self.heading.may_repeat else None
        line = self.first_line
        with self.source.open_text() as stream:
            rest = islice(stream, line - 1, None)
            while (block := list(islice(rest, _BLOCK_ROWS))) and self._is_plain(block):
                lines.extend(range(line, line + len(block)))
                line += len(block)
                yield from block
            numbered = enumerate(chain(block, rest), line)
            for line, text, n_cells in _group(self.source, numbered, self.delimiter):
                if text != repeated_header:
                    lines.append(line)
                    yield (text if n_cells == width else self._trimmed(line, text, n_cells)) + "\n"
        limits.check_shape(self.source.path, len(lines), width)

    def _is_plain(self, block: list[str]) -> bool:
        """Whether each line is a row of data as it stands, which spares a look at each."""
        structure = "".join(block).encode().translate(None, self._content_bytes)
        plain_row = (self.delimiter * (self.heading.width - 1) + "\n").encode()
        return (
            structure == plain_row * len(block)
            and self.delimiter != " "
            and not (self.heading.may_repeat and self.top[1] + "\n" in block)
            and max(map(len, block)) <= csv.field_size_limit()
            and all(map(str.strip, block, repeat(_BLANK + self.delimiter)))
        )

    @cached_property
    def _content_bytes(self) -> bytes:
        """Every byte that has no bearing on how the text is split."""
        return bytes(set(range(256)) - set(f'{self.delimiter}\r\n"\0'.encode()))

    def _trimmed(self, line: int, text: str, n_cells: int) -> str:
        """Drop the empty cells that end a row. Any other difference in length is an error."""
        width = self.heading.width
        # If only this row is longer, it may hold an unquoted delimiter and end in a missing value.
        if n_cells > width and n_cells in self.heading.usual_lengths:
            kept, *extra = text.rsplit(self.delimiter, n_cells - width)
            if all(cell.strip() in ("", '""') for cell in extra):
                return kept
        raise InputError(
            f"{self.source.path}, line {line}: {n_cells} cell{'s' * (n_cells > 1)}, but line "
            f"{self.top[0]} has {width}. Mend or remove the line, put quotes around cells that "
            f"hold {self.delimiter!r}, or pass another --delimiter."
        )


class _Stream(io.TextIOBase):
    """Presents rows of text as a file."""

    def __init__(self, rows: Iterator[str]) -> None:
        self._rows = rows

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._rows, _BLOCK_ROWS))


def _records(source: Source, delimiter: str) -> Iterator[Record]:
    with source.open_text() as stream:
        yield from _group(source, enumerate(stream, 1), delimiter)


def _group(source: Source, lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Group numbered lines into rows, and skip blank ones."""
    for line, text in lines:
        if line == 1 and _EXCEL_HINT.match(text):
            continue
        if "\0" in text:
            raise InputError(
                f"{source.path}, line {line}: this is binary data. Save the table as CSV or, "
                "if it is text, give its --encoding."
            )
        if delimiter == " ":
            text = text.strip().replace("\t", " ") + "\n"
        n_cells = len(text.split()) if delimiter == " " else text.count(delimiter) + 1
        if n_cells > limits.MAX_COLUMNS:
            limits.check_shape(source.path, 1, n_cells)
        if '"' in text or len(text) > csv.field_size_limit():
            text, n_cells = _quoted_row(source, line, text, lines, delimiter)
        text = text.removesuffix("\n")
        # In a file of one column, "" is how a missing value is told from a blank line.
        if text.strip(_BLANK + delimiter) or text == '""':
            yield line, text, n_cells


def _quoted_row(
    source: Source, line: int, text: str, lines: Iterator[tuple[int, str]], delimiter: str
) -> tuple[str, int]:
    """Return the text and the number of cells of a row that may go on over the next lines."""
    parts = [text]

    def continuation() -> Iterator[str]:
        for _, more in lines:
            parts.append(more)
            yield more

    try:
        cells = next(_reader(chain([text], continuation()), delimiter))
    except csv.Error as error:
        raise _MisplacedQuote(
            f"{source.path}, line {line}: a quotation mark is unclosed or misplaced, or a cell is "
            f"too long ({error}). Mend the line, or pass --delimiter if it is not {delimiter!r}."
        ) from error
    return "".join(parts), len(cells)


def _reader(texts: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)


def _split(records: Sequence[Record], delimiter: str) -> list[Row]:
    return list(_reader((text for _, text, _ in records), delimiter))


def _first(records: Iterator[Record], count: int) -> Iterator[Record]:
    """Yield the first `count` records, or fewer if they are very long."""
    characters = 0
    for position, record in enumerate(islice(records, count)):
        yield record
        characters += len(record[1])
        if characters > _SAMPLE_CHARACTERS and position >= 10:
            return


def _delimiter(source: Source, named: str | None) -> str:
    if named is None:
        with source.open_text() as stream:
            hint = _EXCEL_HINT.match(stream.readline(100))
        return hint[1] if hint else _sniff(source)
    delimiter = _NAMED.get(named, named)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(
            f"--delimiter must be one ASCII character, 'tab' or 'space', not {named!r}."
        )
    return delimiter


def _sample(source: Source, delimiter: str) -> list[Row]:
    records: list[Record] = []
    # A wrong delimiter trips over quotes, and then scores only for the rows before them.
    with suppress(_MisplacedQuote):
        records.extend(_first(_records(source, delimiter), _FEW_ROWS))
    return _split(records, delimiter)


def _sniff(source: Source) -> str:
    """Choose the delimiter that splits the most rows into the same number of cells."""
    samples = {mark: _sample(source, mark) for mark in "\t;|,"}
    widths = {mark: usual_width(rows) for mark, rows in samples.items()}
    scores = {
        mark: sum(len(row) == widths[mark] for row in rows)
        for mark, rows in samples.items()
        if widths[mark] > 1
    }
    # Some UCI files have spaces between their numbers, and a tab before a name.
    mixed = list(scores) == ["\t"] and _is_several_numbers(samples["\t"][-1][0])
    if (mixed or not scores) and _is_spaced(source):
        return " "
    if not scores:
        # One column, or broken quotes: read on as far as any delimiter can.
        return max(",;\t|", key=lambda mark: len(samples[mark]))
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    last_row = samples[best[0]][-1]
    decimal_commas = best[1:] == [","] and all(is_number(c.strip()) for c in last_row if "," in c)
    if len(best) > 1 and best[0] != "\t" and not decimal_commas:
        raise InputError(
            f"{source.path} could be split at any of {listing(best)}. Pass --delimiter."
        )
    return best[0]


def _is_spaced(source: Source) -> bool:
    """Whether spaces part the cells. Words alone may be a phrase, except in a UCI file."""
    rows = _sample(source, " ")
    width = usual_width(rows)
    if width < 2 or sum(len(row) == width for row in rows) < 0.8 * len(rows):
        return False
    is_uci = source.path.name.lower().removesuffix(".gz").endswith((".data", ".dat"))
    return is_uci or (width > 2 and sum(map(is_number, rows[-1])) >= width / 2)


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    numbers = all(is_number(word) or is_gap(word) for word in words)
    return len(words) > 2 and numbers and not is_number(cell.strip())
