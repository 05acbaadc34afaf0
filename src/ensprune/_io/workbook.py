"""Read one sheet of an xlsx workbook into a grid."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from ensprune._io.delimited import Row, to_grid
from ensprune._io.source import Grid, ReadOptions, check_shape, check_size
from ensprune._utils.errors import InputError, listing, require, warn

# Excel's own limit. openpyxl makes up every empty row before one that claims a later number.
_MAX_ROWS = 2**20
_PEEK = 50
_TWO_WAYS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*")


def read_workbook(data: bytes, path: Path, options: ReadOptions) -> Grid:
    """Spell the values of a sheet as text, and find the table among them."""
    with _reading(path):
        _check_archive(data, path)
        openpyxl = require("openpyxl", "formats", f"Reading {path}")

        def load(*, results: bool) -> Any:
            stream = io.BytesIO(data)
            return openpyxl.load_workbook(stream, True, data_only=results, keep_links=False)

        sheet = _choose_sheet(load(results=False), path, options.sheet)
        rows, lines, formulas = _spell_sheet(sheet, path, options.decimal)
        # openpyxl gives either formulas or their results, so only a sheet with some is read twice.
        if formulas:
            sheet = load(results=True)[sheet.title]
            _check_results(sheet, formulas, path)
            rows, lines, _ = _spell_sheet(sheet, path, options.decimal)
    if not rows:
        raise InputError(f"{path}: sheet {sheet.title!r} is empty. It needs a row for each case.")
    grid = to_grid(_trim(rows), lines, path, options.header)
    return replace(grid, decimal=options.decimal or ".")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # These concern styles and extensions that saving would lose, and nothing is saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged part can make openpyxl raise nearly anything.
        raise InputError(
            f"{path} is a damaged workbook or zip archive ({error}). Copy it again, or save the "
            "table as CSV."
        ) from error


def _check_archive(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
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
        if len(found := named or placed) != 1:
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
    count = width = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > _MAX_ROWS:
            raise InputError(f"{path} has rows past Excel's last, {_MAX_ROWS:,}. Save it as CSV.")
        if row:
            count, width = count + 1, max(width, len(row))
            check_shape(path, count, width)
            yield line, row


def _spell_sheet(
    sheet: Any, path: Path, decimal: str | None
) -> tuple[list[list[str]], list[int], dict[int, list[str]]]:
    """Return the rows that are not blank, their numbers, and the cells with formulas by row."""
    rows, lines = [], []
    formulas: dict[int, list[str]] = {}
    for line, row in _rows(sheet, path):
        for cell in row:
            if cell.data_type == "f":
                formulas.setdefault(line, []).append(cell.coordinate)
            elif (
                decimal is None and isinstance(cell.value, str) and _TWO_WAYS.fullmatch(cell.value)
            ):
                raise InputError(
                    f"{path}, cell {cell.coordinate}: the text {cell.value!r} could be either of "
                    "two numbers. Pass --decimal . or --decimal , to say which."
                )
        texts = [_spell(cell.value, decimal or ".") for cell in row]
        while texts and not texts[-1].strip():
            texts.pop()
        if texts:
            rows.append(texts)
            lines.append(line)
    return rows, lines, formulas


def _check_results(sheet: Any, formulas: dict[int, list[str]], path: Path) -> None:
    """Programs that write formulas seldom work them out: they store no result, or 0."""
    advice = "Open the workbook in a spreadsheet program, recalculate it and save it."
    results = set()
    for line, row in _rows(sheet, path):
        places = set(formulas.get(line, ()))
        for cell in row if places else ():
            if getattr(cell, "coordinate", None) not in places:
                continue
            # A formula whose result is empty text has no value either, but has a type.
            if cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{path}, cell {cell.coordinate}: the formula has no stored result. {advice}"
                )
            results.add(cell.value)
    if results == {0}:
        warn(f"{path}: every formula gives 0, so perhaps none was worked out. {advice}")


def _spell(value: Any, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _trim(rows: list[list[str]]) -> list[Row]:
    """Pad the rows to one length, and drop the empty columns to the left of the table."""
    width = max(map(len, rows))
    left = min(next(i for i, text in enumerate(row) if text.strip()) for row in rows)
    return [(*row[left:], *[""] * (width - len(row))) for row in rows]
