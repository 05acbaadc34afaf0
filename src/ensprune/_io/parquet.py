"""Read Parquet into a grid, so that its columns are typed by the same rules as any table's."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ensprune._io import source
from ensprune._io.source import Grid, ReadOptions
from ensprune._utils.errors import InputError, require

_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(data: bytes, path: Path, options: ReadOptions) -> Grid:
    """Spell each value as text that reads back exactly."""
    parquet = require("pyarrow.parquet", "formats", f"Reading {path}")
    arrow = require("pyarrow", "formats", f"Reading {path}")
    try:
        facts = parquet.read_metadata(arrow.BufferReader(data))
        _check_limits(facts, path)
        # As dictionaries, so that a long text on many rows is held once.
        every = range(facts.num_columns)
        file = parquet.ParquetFile(arrow.BufferReader(data), read_dictionary=every)
        table = file.read(use_threads=False)
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    names = ["" if _INDEX.fullmatch(name) else name for name in table.column_names]
    # pandas stores its row index last, and a table has it first.
    order = sorted(range(len(names)), key=lambda position: bool(names[position]))
    cells = np.empty((table.num_rows, len(names)), object)
    for place, position in enumerate(order):
        column = table.column(position)
        if arrow.types.is_nested(column.type):
            raise InputError(
                f"{path}: column {names[position]!r} holds lists or records. Give each value a "
                "column of its own."
            )
        cells[:, place] = [text for chunk in column.chunks for text in _spell_all(chunk)]
    return Grid([names[i] for i in order], cells, list(range(1, len(cells) + 1)), decimal=".")


def _check_limits(facts: Any, path: Path) -> None:
    if not facts.num_rows * facts.num_columns:
        raise InputError(f"{path} is empty. It needs a row for each case.")
    source.check_shape(path, facts.num_rows, facts.num_columns)
    groups = map(facts.row_group, range(facts.num_row_groups))
    source.check_size(path, sum(group.total_byte_size for group in groups))


def _spell_all(chunk: Any) -> list[str]:
    if not hasattr(chunk, "dictionary"):
        return [_spell(value) for value in chunk.to_pylist()]
    texts = _spell_all(chunk.dictionary)
    return ["" if code is None else texts[code] for code in chunk.indices.to_pylist()]


def _spell(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or value != value else str(value)
