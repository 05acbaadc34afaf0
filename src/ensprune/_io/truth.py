"""The file of true labels or values that goes with a folder of predictions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ensprune._io.cells import is_gap, is_number
from ensprune._io.members import Layout, Member, is_array_file, read_array, table_member
from ensprune._io.source import Grid
from ensprune._io.tables import Table, read_table
from ensprune._utils.errors import InputError, listing


@dataclass(frozen=True)
class Truth:
    """A table, its target column, and the rows against which members are lined up."""

    table: Table
    target: str
    rows: Member

    @property
    def is_numeric(self) -> bool:
        """Whether the target could be a quantity: most of its distinct cells are numbers."""
        cells = [text for text in set(self.rows.values[:, 0]) if not is_gap(text)]
        return sum(map(is_number, cells)) > 0.8 * len(cells)


def read_truth(path: Path, layout: Layout, target: str | None, others: Iterable[str] = ()) -> Truth:
    """Read a table or a .npy file. `others` names columns that have another use."""
    is_array = is_array_file(path, layout)
    table = _array_table(path) if is_array else read_table(path, layout.reading)
    used = {table.find(name) for name in (*others, layout.id) if name is not None}
    spare = [name for name in table.columns if name not in used]
    target = table.declared_target() if target is None else target
    if not spare:
        raise InputError(
            f"{path} has no column of labels or values, only {listing(table.columns)}."
        )
    if target is None and len(spare) > 1:
        raise InputError(
            f"Which column of {path} is the truth? Name it with --target, and a column of row IDs "
            f"with --id. It has {listing(table.columns)}."
        )
    column = spare[0] if target is None else table.find(target)
    if column in used:
        raise InputError(f"{path}: column {column!r} is the target, and cannot have another use.")
    rows = table_member(table, layout, column, table.texts(column)[:, None])
    return Truth(table, column, replace(rows, doubtful=False) if is_array else rows)


def _array_table(path: Path) -> Table:
    array = read_array(path)
    cells = np.array([["" if v != v else str(v) for v in row] for row in array.tolist()], object)
    return Table(path, Grid(None, cells, list(range(1, len(cells) + 1)), decimal="."))
