"""The columns of a row in C, and how a user's table becomes such rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensprune._export.c.floats import as_single
from ensprune._export.sample import as_sample
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing

UNSEEN = -1  # the code of any text that the model does not know


@dataclass(frozen=True)
class Inputs:
    """Each column is a number, or the code of a text: its place in that column's categories."""

    count: int
    names: list[Any] | None
    categories: dict[int, list[str]]  # by position

    def title(self, position: int) -> str:
        """Name a column for a message."""
        return repr(int(position) if self.names is None else self.names[position])

    def rows(self, X: Any) -> Array:
        """Return X as the float32 rows that the C code takes."""
        X = as_sample(X, "X", allow_empty=True)
        if X.shape[1] != self.count:
            raise InputError(f"X has {X.shape[1]} columns, and the model takes {self.count}.")
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not self.categories:
            return np.ascontiguousarray(as_single(X))
        table = self._in_order(X) if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        if not self.categories and all(dtype.kind in "biuf" for dtype in table.dtypes):
            return np.ascontiguousarray(as_single(table.to_numpy(float, na_value=np.nan)))
        rows = np.empty(table.shape, np.float32)
        for j, (_, column) in enumerate(table.items()):
            rows[:, j] = (
                self._codes(j, column) if j in self.categories else self._numbers(j, column)
            )
        return rows

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        given = list(table.columns)
        if self.names is None or given == self.names or isinstance(table.columns, pd.RangeIndex):
            return table
        if absent := [name for name in self.names if name not in given]:
            raise InputError(f"X lacks the columns {listing(absent)}, which the model takes.")
        return table[self.names]

    def _codes(self, position: int, column: pd.Series) -> Array:
        cells = column.to_numpy(object)
        missing = pd.isna(cells)
        codes = pd.Index(self.categories[position], dtype=object).get_indexer(cells)
        unseen = cells[(codes == UNSEEN) & ~missing]
        if self.categories[position] and not all(isinstance(cell, str) for cell in unseen):
            raise InputError(
                f"Column {self.title(position)} of X holds numbers, and the model takes text "
                "there. Pass the categories themselves: only the C code takes their codes."
            )
        return np.where(missing, np.nan, codes)

    def _numbers(self, position: int, column: pd.Series) -> Array:
        try:
            return as_single(np.where(column.isna(), np.nan, column.to_numpy(object)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {self.title(position)} of X must hold numbers: {error}."
            ) from error
