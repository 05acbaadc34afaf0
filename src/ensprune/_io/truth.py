"""The true labels or values that go with predictions, and how rows are lined up with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune._io.cells import is_gap, is_number, matcher
from ensprune._io.conventions import ROW_NUMBERS
from ensprune._io.grid import Cells, Grid
from ensprune._io.members import MemberOutput, MemberReader, read_array
from ensprune._io.options import ReadOptions
from ensprune._io.tables import FileTable
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing


@dataclass(frozen=True)
class Truth:
    """A table, its target column, and the rows against which members are lined up."""

    table: FileTable
    target: str
    rows: MemberOutput

    @property
    def is_numeric(self) -> bool:
        """Whether the target could be a quantity: most of its distinct cells are numbers."""
        column = self.table.column(self.target)
        cells = [text for text in column.texts if not is_gap(text)]
        return not column.raw.declared and sum(map(is_number, cells)) > 0.8 * len(cells)


def read_truth(
    path: Path, reader: MemberReader, target: str | None, others: Iterable[str]
) -> Truth:
    """Read a table or a .npy file. `others` names columns that have another use."""
    is_array = reader.is_array_file(path)
    table = _array_table(path) if is_array else reader.table(path)
    used = {table.find(name) for name in (*others, reader.id) if name is not None}
    spare = [name for name in table.columns if name not in (*used, *ROW_NUMBERS)]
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
    rows = reader.member(table, table.texts(column)[:, None])
    return Truth(table, column, replace(rows, doubtful=False) if is_array else rows)


def _array_table(path: Path) -> FileTable:
    array = read_array(path)
    if array.dtype.kind in "bU":
        array = array.astype(str).astype(object)
    grid = Grid(None, list(map(Cells, array.T)), np.arange(1, len(array) + 1), decimal=".")
    return FileTable(path, grid, ReadOptions())


def line_up(
    members: Mapping[str, MemberOutput], reference: MemberOutput, *, by_id: bool
) -> dict[str, MemberOutput]:
    """Put the members' rows in the order of the reference."""
    if all(member.doubtful for member in (*members.values(), reference)):
        raise InputError(
            f"{reference.where} starts with a 0, as do the other files. That may be data, or what "
            "pandas calls an unnamed column. Pass --header or --no-header."
        )
    lined = {name: _aligned(member, reference, by_id) for name, member in members.items()}
    indexed = [member for member in lined.values() if member.keys is not None]
    for member in indexed[1:]:  # the reference may have no index to check them against
        _aligned(member, indexed[0], by_id)
    return lined


def _aligned(member: MemberOutput, reference: MemberOutput, by_id: bool) -> MemberOutput:
    ours = member.keys
    theirs = reference.keys
    if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
        if by_id:
            rows = _rows_by_id(ours, theirs, member.where, reference.where)
            return replace(member, values=member.values[rows], keys=theirs)
        if set(ours) == set(theirs):
            raise InputError(
                f"{member.where} has the row index of {reference.where} in another order. If every "
                f"file has it, the truth too, match the rows by it: --id {member.key_column!r}. If "
                "they already match by position, save the files without the index."
            )
    if len(member.values) != len(reference.values):
        raise InputError(
            f"{member.where} has {len(member.values):,} rows, but {reference.where} has "
            f"{len(reference.values):,}. Give every file the same rows, check --header, and move "
            "out files that are not predictions."
        )
    return member


def _rows_by_id(ours: Array, theirs: Array, where: str, other: str) -> Array:
    rows = np.array(pd.Index(ours).get_indexer(theirs))
    lost = np.flatnonzero(rows < 0)
    if len(lost):  # 7 may have been saved as 7.0
        found = map(matcher(ours), theirs[lost])
        rows[lost] = [-1 if row is None else row for row in found]
    missing = theirs[(rows < 0) | pd.Index(rows).duplicated()]
    if len(missing):
        raise InputError(f"{where} lacks the IDs {listing(missing, 5)} of {other}. Add those rows.")
    extra = np.delete(ours, rows)
    if len(extra):
        raise InputError(
            f"{other} lacks the IDs {listing(extra, 5)} of {where}. Give both the same rows."
        )
    return rows
