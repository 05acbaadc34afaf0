"""Encoded rows that stay sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.limits import check_dense


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A CSR matrix, and what the cells that it leaves out stand for."""

    matrix: Any  # a stored 0 is 0, whatever `absent` says
    absent: Array  # (columns,) 0, or NaN where the library reads an absent cell as missing

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.absent)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.matrix.dtype  # type: ignore[no-any-return]

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        return SparseRows(self.matrix[rows], self.absent)

    def columns(self, columns: Array) -> Array:
        """Return some columns as a dense, C-ordered array."""
        check_dense(len(self), len(columns), self.dtype.itemsize)
        dense = np.empty((len(self), len(columns)), self.dtype)
        dense[:] = self.absent[columns]
        stored = self.matrix[:, columns].tocoo()
        dense[stored.row, stored.col] = stored.data
        return dense


Rows = Array | SparseRows


def as_dense(rows: Rows) -> Array:
    """Fill in every absent cell, or refuse if the result would not fit in memory."""
    return rows.columns(np.arange(rows.shape[1])) if isinstance(rows, SparseRows) else rows


def dense_columns(rows: Rows, columns: Array) -> Array:
    """Return (columns, rows) values."""
    values = rows.columns(columns) if isinstance(rows, SparseRows) else rows[:, columns]
    return np.ascontiguousarray(values.T)
