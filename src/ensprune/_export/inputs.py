"""The columns that a Program takes, and how a user's table becomes rows of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensprune._export.floats import rounded
from ensprune._export.sample import as_sample
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing

UNSEEN = -1  # the code of any text that the model does not know


@dataclass(frozen=True)
class Inputs:
    """Each column is a number, or the code of a text: its place in that column's categories."""

    count: int
    names: list[Any] | None
    categories: dict[int, list[str]]  # by position
    precision: type = np.float32

    def title(self, position: int) -> str:
        """Name a column for a message."""
        return repr(int(position) if self.names is None else self.names[position])

    def rows(self, X: Any) -> Array:
        """Return X, in any container, as (rows, inputs) floats of this precision."""
        table = as_sample(X, "X", allow_empty=True)
        if table.shape[1] != self.count:
            raise InputError(f"X has {table.shape[1]} columns, and the model takes {self.count}.")
        table = self._in_order(table)
        if not self.categories and all(dtype.kind in "biuf" for dtype in set(table.dtypes)):
            cells = table.data
            if table.names is not None:
                cells = table.to_pandas().to_numpy(float, na_value=np.nan)
            return np.ascontiguousarray(rounded(cells, self.precision))
        rows: Array = np.empty(table.shape, self.precision)
        for j, column in enumerate(table.columns()):
            rows[:, j] = (
                self._codes(j, column) if j in self.categories else self._numbers(j, column)
            )
        return rows

    def _in_order(self, table: Table) -> Table:
        given = table.names
        if self.names is None or given is None or given in (self.names, list(range(self.count))):
            return table
        if absent := [name for name in self.names if name not in given]:
            raise InputError(f"X lacks the columns {listing(absent)}, which the model takes.")
        return table.select([given.index(name) for name in self.names])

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
            return rounded(np.where(column.isna(), np.nan, column.to_numpy(object)), self.precision)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {self.title(position)} of X must hold numbers: {error}."
            ) from error
