"""The columns that a Program takes, and how a user's table becomes rows of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensprune._export.floats import rounded
from ensprune._export.sample import as_sample, is_number, null_of
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, listing

UNSEEN = -1  # the code of any text that the model does not know


class Cuts(NamedTuple):
    """The distinct thresholds on one input, in order."""

    input: int
    limits: Floats  # the highest doubles that go left
    floats: Array  # the highest float32 that do
    meant: Floats  # what the float32 nearest to each limit is taken to have been


@dataclass(frozen=True)
class Inputs:
    """Each column is a number, or the code of a text: its place in that column's categories."""

    count: int
    names: list[Any] | None
    categories: dict[int, list[Any]]  # by position
    precision: type = np.float32
    # Where the model tells None from NaN: each position, and the one that means "missing" there.
    # The other is a text like any other.
    blanks: tuple[tuple[int, Any], ...] = ()
    cuts: tuple[Cuts, ...] = ()  # if the precision is float32

    def title(self, position: int) -> str:
        """Name a column for a message."""
        return repr(int(position) if self.names is None else self.names[position])

    def named(self, positions: list[int]) -> tuple[Any, ...]:
        """Return the names of some columns, or their positions if they have none."""
        return tuple(j if self.names is None else self.names[j] for j in positions)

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
        categories = (null_of(one) if pd.isna(one) else one for one in self.categories[position])
        known = {value: code for code, value in enumerate(categories)}
        places, distinct = pd.factorize(cells)
        if known and any(is_number(value) for value in distinct):
            raise InputError(
                f"Column {self.title(position)} of X holds numbers, and the model takes text "
                "there. Pass the categories themselves: only the C code takes their codes."
            )
        codes = np.array([*(known.get(value, UNSEEN) for value in distinct), np.nan])[places]
        if position in (blanks := dict(self.blanks)):
            for row in np.flatnonzero(places < 0):
                if (null := null_of(cells[row])) is not null_of(blanks[position]):
                    codes[row] = known.get(null, UNSEEN)
        return np.asarray(codes)

    def _numbers(self, position: int, column: pd.Series) -> Array:
        try:
            return rounded(np.where(column.isna(), np.nan, column.to_numpy(object)), self.precision)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {self.title(position)} of X must hold numbers: {error}."
            ) from error
