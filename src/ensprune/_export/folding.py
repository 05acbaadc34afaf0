"""Follow each input through a Pipeline's steps, and note what is done to it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.predictor import Encoding
from ensprune._adapters.sklearn.steps import ARITHMETIC, Scaling, Steps, StepVisitor
from ensprune._export.backend import Backend
from ensprune._export.columns import FoldedColumn, FoldedColumns, Ramp, filled, is_mark
from ensprune._export.sample import coded_columns
from ensprune._export.step_trials import as_numbers
from ensprune._export.unknown_steps import fold_unknown
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

_CHECKED_ROWS = 200


class FoldedSteps(StepVisitor[FoldedColumn]):
    """Notes what some steps, which `sample` is about to enter, do to each column."""

    def __init__(self, steps: Steps, sample: Table, backend: Backend[Any]) -> None:
        self.target = backend.title
        self.backend = backend
        self.sample = sample
        self.text = coded_columns(sample)
        self.refusals: FoldedColumns = []  # Each is 1 where an encoder would raise an error.
        inputs = [FoldedColumn(j, text, backend.precision) for j, text in enumerate(self.text)]
        self.columns = self.visit(inputs, steps, sample)

    def scale(self, columns: FoldedColumns, scaling: Scaling) -> FoldedColumns:
        if any(name in ("Mul", "Div") and (by < 0).any() for name, by in scaling.operations):
            raise UnsupportedError("it multiplies by a negative number")
        return [
            column.then(
                partial(_scale, scaling, j), scaled=True, ramp=column.ramp.scaled(scaling, j)
            )
            for j, column in enumerate(columns)
        ]

    def impute(
        self, column: FoldedColumn, mark: Any, fill: Any, dtype: np.dtype[Any]
    ) -> FoldedColumn:
        if not column.is_text:
            mark = float(dtype.type(mark if not pd.isna(mark) else np.nan))
            fill = dtype.type(fill)
        return column.marking(mark, partial(filled, mark, fill))

    def flag(self, column: FoldedColumn, mark: Any, dtype: np.dtype[Any]) -> FoldedColumn:
        flagged = column.marking(mark, partial(is_mark, mark))
        looked_up = column.looked_up or column.is_text
        return replace(
            flagged, ramp=Ramp(slope=0), is_flag=True, is_text=False, looked_up=looked_up
        )

    def encode(
        self, column: FoldedColumn, keys: list[Any], table: Array, one_hot: bool
    ) -> FoldedColumns:
        numbered = column.numbered(keys, self.backend.missing_text)
        if len(table) == len(keys):
            self.refusals.append(numbered.then(_is_unknown))
            # This row is for a backend that cannot raise the error.
            table = np.vstack([table, np.full(table.shape[1], 0 if one_hot else np.nan)])
        return [numbered.then(outputs.take) for outputs in table.T]

    def other(
        self, columns: FoldedColumns, step: Any, before: Table, after: Table
    ) -> FoldedColumns:
        folded = fold_unknown(columns, step, before, after, self.encode)
        # The trials change one cell of one row, and so may miss what two columns do together.
        some = slice(_CHECKED_ROWS)
        cells = [
            column.to_numpy(object) if is_text else column.to_numpy(float, na_value=np.nan)
            for column, is_text in zip(self.sample.take(some).columns(), self.text, strict=True)
        ]
        expected = as_numbers(after.take(some).to_numpy().reshape(len(cells[0]), -1))
        for column, own in zip(folded, expected.T, strict=True):
            got = own if column.is_text else column.values(cells[column.input])
            if not np.allclose(got, own, 1e-4, 1e-5, equal_nan=True):
                raise UnsupportedError("what it makes of a value depends on other columns or rows")
        return folded

    def with_categories(self, encoding: Encoding) -> tuple[FoldedColumns, FoldedColumns]:
        """Let the library code its own categories. Return the columns, and all the refusals."""
        columns = list(self.columns)
        refusals = list(self.refusals)
        for j, categories in encoding.categories.items():
            keys = [key for key in categories if key is None or not pd.isna(key)]
            nulls = [np.nan] if None in keys else [np.nan, None]
            numbered = columns[j].numbered([*keys, *nulls], self.backend.missing_text)
            codes = np.append(np.arange(len(keys)), np.full(len(nulls) + 1, np.nan))
            columns[j] = numbered.then(codes.take)
            if j in encoding.closed:
                refusals.append(numbered.then(_is_unknown))
        if any(column.is_text for column in columns):
            raise UnsupportedError("it is given text where it needs numbers")
        return columns, refusals if self.backend.refuses_unseen else []


def _scale(scaling: Scaling, j: int, values: Array) -> Array:
    values = values.astype(scaling.dtype)
    for name, operands in scaling.operations:
        exact = ARITHMETIC[name](values.astype(scaling.inner), operands[j].astype(scaling.inner))
        values = exact.astype(scaling.dtype)
    return values if scaling.clip is None else values.clip(*scaling.clip)


def _is_unknown(positions: Array) -> Array:
    return positions < 0
