"""Read Parquet, whose columns keep the types that the file declares."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ensprune._io.cells import are_distinct_numbers, is_zero_padded
from ensprune._io.grid import Cells, Grid
from ensprune._io.options import ReadOptions
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, require
from ensprune._utils.source import Source, check_shape, check_size

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(source: Source, options: ReadOptions) -> Grid:
    """Read the columns, and the index that pandas may have stored beside them."""
    path = source.path
    parquet = require("pyarrow.parquet", "formats", f"Reading {path}")
    arrow = require("pyarrow", "formats", f"Reading {path}")
    try:
        with source.open() as stream:
            metadata = parquet.read_metadata(stream)
            _check_limits(metadata, path)
            # As dictionaries, so that a long text on many rows is held once.
            file = parquet.ParquetFile(stream, read_dictionary=range(metadata.num_columns))
            table = file.read(use_threads=False)
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    index = []
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            index.append(level)
        elif level["name"] is not None:  # pandas stores consecutive numbers as a range
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == table.num_rows and str(level["name"]) not in table.column_names:
                index.append(str(level["name"]))
                table = table.append_column(index[-1], [np.asarray(numbers)])
    names = table.column_names
    index += filter(_UNNAMED_INDEX.fullmatch, names)
    columns = [_cells(arrow, *pair, path) for pair in zip(names, table.columns, strict=True)]
    lines = np.arange(1, table.num_rows + 1)
    return Grid(names, columns, lines, decimal=".", index=index)


def _check_limits(metadata: Any, path: Path) -> None:
    if not metadata.num_rows * metadata.num_columns:
        raise InputError(f"{path} is empty. It needs a row for each case.")
    check_shape(path, metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_size(path, sum(group.total_byte_size for group in groups))


def _cells(arrow: Any, name: str, column: Any, path: Path) -> Cells:
    if arrow.types.is_nested(column.type):
        raise InputError(
            f"{path}: column {name!r} holds lists or records. Give each value a column of its own."
        )
    if arrow.types.is_integer(column.type) or arrow.types.is_floating(column.type):
        return Cells(column.to_numpy(), partial(_spell_column, column))
    texts = _spell_column(column)
    distinct = set(texts) - {None}
    # Text counts as numbers only where that loses nothing.
    numeric = are_distinct_numbers(distinct) and not any(map(is_zero_padded, distinct))
    return Cells(texts, declared=not numeric)


def _spell_column(column: Any) -> Array:
    return np.array([text for chunk in column.chunks for text in _spell_chunk(chunk)], object)


def _spell_chunk(chunk: Any) -> list[str | None]:
    if not hasattr(chunk, "dictionary"):
        return [_spell(value) for value in chunk.to_pylist()]
    texts = _spell_chunk(chunk.dictionary)
    return [None if code is None else texts[code] for code in chunk.indices.to_pylist()]


def _spell(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None or value != value else str(value)
