"""How a pool holds its predictions. Each form hands out blocks, so none is ever expanded whole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensprune._utils.arrays import Array, Indices

Span = slice | Indices


def cut(array: Array, members: Span, rows: Span) -> Array:
    """Index the first two axes, without copying whole rows or columns on the way."""
    if isinstance(rows, slice):
        return array[members, rows]
    if isinstance(members, slice) and array.flags.c_contiguous:
        return array[members].take(rows, axis=1)
    members, rows = np.ix_(np.arange(len(array))[members], rows)
    n_rows = array.shape[1]
    if array.flags.c_contiguous and rows.size and rows.min() >= 0 and rows.max() < n_rows:
        # One index is several times as fast as two.
        cells: Array = array.reshape(-1, *array.shape[2:])
        return np.asarray(cells.take(members * n_rows + rows, axis=0))
    return array[members, rows]


@dataclass(frozen=True, eq=False)
class Coded:
    """Predictions as (members, rows) positions in a table: a tree's leaves, or the classes."""

    codes: Array
    table: Array | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape + (() if self.table is None else self.table.shape[1:])

    def block(self, members: Span, rows: Span) -> Array:
        codes = cut(self.codes, members, rows)
        return codes if self.table is None else self.table.take(codes, axis=0)

    def one_member_per_row(self, members: Indices) -> Array:
        """Return, for each row i, the prediction of `members[i]`."""
        codes = self.codes[members, np.arange(len(members))]
        return codes if self.table is None else self.table.take(codes, axis=0)

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes.take(rows, axis=1))

    def only(self, members: Indices) -> Self:
        return replace(self, codes=self.codes[members])


@dataclass(frozen=True, eq=False)
class Dense:
    """The user's own array, which may be memory-mapped, and so is read in place."""

    array: Array
    binary: bool = False  # the array holds one of two classes' probabilities
    columns: Indices | None = None  # puts the classes in sorted order
    rows: Indices | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        n_rows = self.array.shape[1] if self.rows is None else len(self.rows)
        return (len(self.array), n_rows, *((2,) if self.binary else self.array.shape[2:]))

    def block(self, members: Span, rows: Span) -> Array:
        stored_rows = rows if self.rows is None else self.rows[rows]
        return self._with_class_columns(cut(self.array, members, stored_rows))

    def one_member_per_row(self, members: Indices) -> Array:
        """Return, for each row i, the prediction of `members[i]`."""
        rows = np.arange(len(members)) if self.rows is None else self.rows
        return self._with_class_columns(self.array[members, rows])

    def _with_class_columns(self, block: Array) -> Array:
        if self.binary:
            block = np.stack([np.subtract(1, block, dtype=float), block], axis=-1)
        return block if self.columns is None else block[..., self.columns]

    def take(self, rows: Indices) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def only(self, members: Indices) -> Self:
        """The one operation that copies. It serves pools of models, which are never mapped."""
        return replace(self, array=self.array[members])


Storage = Coded | Dense
