"""Read one sheet of an xlsx workbook."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ensprune._io.cells import is_zero_padded
from ensprune._io.grid import Cells, Grid
from ensprune._io.header import find_heading
from ensprune._io.options import ReadOptions
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing, require, warn
from ensprune._utils.source import Source, check_shape, check_size

# Excel's own limit. openpyxl makes up every empty row before one that claims a later number.
_MAX_ROWS = 2**20
_PEEK = 50
_HEADING_ROWS = 2000
_TWO_WAYS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*")


def read_workbook(source: Source, options: ReadOptions) -> Grid:
    """Read a sheet's values, and find the table among them."""
    path = source.path
    try:
        with source.open() as stream:
            by_line = _read_sheet(stream, path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged part can make openpyxl raise nearly anything.
        raise InputError(
            f"{path} is a damaged workbook or zip archive ({error}). Copy it again, or save the "
            "table as CSV."
        ) from error
    mark = options.decimal or "."
    values = _rectangle(list(by_line.values()))
    lines = np.array(list(by_line))
    first_rows = [_spell_all(row, mark).tolist() for row in values[:_HEADING_ROWS]]
    heading = find_heading(first_rows, list(by_line), path, options.header)
    is_data = np.arange(len(values)) >= heading.first_row
    if heading.may_repeat:
        is_data &= (values != values[heading.n_titles]).any(axis=1)
    columns = [_cells(column, mark) for column in values[is_data].T]
    return Grid(heading.names, columns, lines[is_data], decimal=mark)


def _read_sheet(stream: BinaryIO, path: Path, options: ReadOptions) -> dict[int, list[Any]]:
    """Return the values of each row that is not blank, by its number."""
    _check_archive(stream, path)
    openpyxl = require("openpyxl", "formats", f"Reading {path}")
    book = openpyxl.load_workbook(stream, read_only=True, keep_links=False)
    sheet = _choose_sheet(book, path, options.sheet)
    rows, formulas = _values(sheet, path, options.decimal)
    # openpyxl gives either formulas or their results, so only a sheet with some is read twice.
    if formulas:
        book = openpyxl.load_workbook(stream, read_only=True, keep_links=False, data_only=True)
        _check_results(book[sheet.title], formulas, path)
        rows, _ = _values(book[sheet.title], path, options.decimal)
    if not rows:
        raise InputError(f"{path}: sheet {sheet.title!r} is empty. It needs a row for each case.")
    return rows


def _check_archive(stream: BinaryIO, path: Path) -> None:
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
    # zipfile stops at the size that a part declares, so understating it gains nothing.
    check_size(path, sum(part.file_size for part in parts))
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", part.filename) for part in parts):
        raise InputError(
            f"{path} is a zip archive, but not an xlsx workbook. Unpack it, or save the table as "
            "xlsx or CSV."
        )


def _choose_sheet(book: Any, path: Path, wanted: str | None) -> Any:
    sheets = book.worksheets
    if wanted is not None:
        named = [s for s in sheets if s.title.strip().casefold() == wanted.strip().casefold()]
        placed = [s for position, s in enumerate(sheets, 1) if str(position) == wanted.strip()]
        found = named or placed
        if len(found) != 1:
            raise InputError(
                f"{path} has no single sheet {wanted!r}. Give --sheet a position from 1, or one "
                f"of {listing(s.title for s in sheets)}."
            )
        return found[0]
    widths = {s: _first_widths(s, path) for s in sheets if s.sheet_state == "visible"}
    filled = [sheet for sheet in widths if widths[sheet]]
    if len(filled) < 2:
        return (filled or list(widths) or sheets)[0]
    tables = [sheet for sheet in filled if sum(width > 1 for width in widths[sheet]) > 1]
    names = listing(sheet.title for sheet in filled)
    if len(tables) != 1:
        raise InputError(
            f"{path} has several sheets: {names}. Choose one with --sheet or, in a study, with "
            "the data set's `sheet`."
        )
    warn(f"{path}: of the sheets {names}, {tables[0].title!r} is read. --sheet chooses another.")
    return tables[0]


def _first_widths(sheet: Any, path: Path) -> list[int]:
    """Count the values in each of the first rows that have any."""
    counts = (sum(cell.value is not None for cell in row) for _, row in _rows(sheet, path))
    return list(islice(filter(None, counts), _PEEK))


def _rows(sheet: Any, path: Path) -> Iterator[tuple[int, Any]]:
    # The size that a sheet declares is often wrong, and rows beyond it would be lost.
    sheet.reset_dimensions()
    count = 0
    width = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > _MAX_ROWS:
            raise InputError(f"{path} has rows past Excel's last, {_MAX_ROWS:,}. Save it as CSV.")
        if row:
            count += 1
            width = max(width, len(row))
            check_shape(path, count, width)
            yield line, row


def _values(sheet: Any, path: Path, decimal: str | None) -> tuple[dict[int, list[Any]], set[str]]:
    """Return the values of the rows that are not blank, and the places of the formulas."""
    rows = {}
    formulas = set()
    for line, row in _rows(sheet, path):
        for cell in row:
            if cell.data_type == "f":
                formulas.add(cell.coordinate)
            elif not decimal and isinstance(cell.value, str) and _TWO_WAYS.fullmatch(cell.value):
                raise InputError(
                    f"{path}, cell {cell.coordinate}: the text {cell.value!r} could be either of "
                    "two numbers. Pass --decimal . or --decimal , to say which."
                )
        values = [None if _is_blank(cell.value) else cell.value for cell in row]
        while values and values[-1] is None:
            values.pop()
        if values:
            rows[line] = values
    return rows, formulas


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def _check_results(sheet: Any, formulas: set[str], path: Path) -> None:
    """Programs that write formulas seldom work them out: they store no result, or 0."""
    advice = "Open the workbook in a spreadsheet program, recalculate it and save it."
    results = set()
    for cell in (cell for _, row in _rows(sheet, path) for cell in row):
        if getattr(cell, "coordinate", None) not in formulas:
            continue
        # A formula whose result is empty text has no value either, but has a type.
        if cell.value is None and cell.data_type == "n":
            raise InputError(
                f"{path}, cell {cell.coordinate}: the formula has no stored result. {advice}"
            )
        results.add(cell.value)
    if results == {0}:
        warn(f"{path}: every formula gives 0, so perhaps none was worked out. {advice}")


def _rectangle(rows: list[list[Any]]) -> Array:
    """Pad the rows to one length, and drop the empty columns to the left of the table."""
    values = np.full((len(rows), max(map(len, rows))), None, object)
    for position, row in enumerate(rows):
        values[position, : len(row)] = row
    left = min(next(i for i, value in enumerate(row) if value is not None) for row in rows)
    return values[:, left:]


def _cells(values: Array, mark: str) -> Cells:
    """Keep a column of numbers as it is, and spell out any other."""
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        return Cells(values.astype(float), lambda: _spell_all(values, mark))
    # A spreadsheet keeps the zeros of 007 only in a cell that someone has declared to be text.
    if types == {str} and any(is_zero_padded(v) and v.isdigit() for v in values if v):
        return Cells(values, declared=True)
    return Cells(_spell_all(values, mark))


def _spell_all(values: Sequence[Any] | Array, mark: str) -> Array:
    return np.array([_spell(value, mark) for value in values], object)


def _spell(value: Any, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
