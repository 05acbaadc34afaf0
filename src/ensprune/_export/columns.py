"""Describe each column that the final estimator sees as a function of one input.

Scalers, imputers and encoders all treat columns one by one. So an export need not repeat them: they
are folded into the splits, which then test the inputs themselves, or into a network's features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ensprune._adapters.predictor import Encoding
from ensprune._adapters.sklearn.steps import ARITHMETIC, Scaling, Steps, StepVisitor
from ensprune._export.backend import Backend
from ensprune._export.features import MissingRange
from ensprune._export.floats import last_where, next_float
from ensprune._export.sample import check_categories, coded_columns, null_of
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError

Stage = Callable[[Array], Array]


class Ramp(NamedTuple):
    """What scalers make of a number, rounding aside: `slope * value + offset`, and then a clip."""

    slope: float = 1
    offset: float = 0
    low: float = -np.inf
    high: float = np.inf

    def scaled(self, scaling: Scaling, j: int) -> "Ramp":
        """Follow it with what a scaler does to its column j."""
        slope = self.slope
        levels = np.array(self[1:], float)
        for name, operands in scaling.operations:
            with np.errstate(invalid="ignore"):  # A weight of 0 leaves a slope of 0, and no clip.
                levels = ARITHMETIC[name](levels, float(operands[j]))
            slope = ARITHMETIC[name](slope, float(operands[j])) if name in ("Mul", "Div") else slope
        if scaling.clip is not None:
            levels[1:] = levels[1:].clip(*scaling.clip)
        return Ramp(float(slope), *levels.tolist())


_UNSCALED = Ramp()


@dataclass(frozen=True)
class FoldedColumn:
    """What has been done to one input so far."""

    input: int
    is_text: bool
    precision: type  # of the input
    stages: tuple[Stage, ...] = ()
    # The same without the replacement of missing values, so that the result never falls as the
    # input rises. That is what lets a threshold be carried back to the input.
    ordered_stages: tuple[Stage, ...] = ()
    scaled: bool = False
    ramp: Ramp = _UNSCALED  # unless it is looked up
    gaps: tuple[MissingRange, ...] = ()
    looked_up: bool = False  # whether an encoder has read the input as a category
    keys: tuple[Any, ...] = ()  # the input's values that are told apart

    def values(self, inputs: Array) -> Floats:
        """Return what the trees see for some values of the input."""
        return _through(self.stages, inputs)

    def last_input_up_to(self, limits: Floats) -> Array:
        """Return the highest doubles whose values are at most the limits."""
        return last_where(partial(_through, self.ordered_stages), limits, np.float64)

    def then(self, stage: Stage, **changes: Any) -> Self:
        """Add a stage that keeps the order of the values."""
        ordered = (*self.ordered_stages, stage)
        return replace(self, stages=(*self.stages, stage), ordered_stages=ordered, **changes)

    def marking(self, mark: Any, stage: Stage) -> Self:
        """Add a stage that treats one value, which may be NaN, as missing."""
        marked = replace(self, stages=(*self.stages, stage))
        if pd.isna(mark) or self.looked_up:
            return marked
        if self.is_text:
            return replace(marked, keys=(*self.keys, mark))
        # The double next to 0 is subnormal, and some libraries make a process read those as 0.
        under = min(np.nextafter(mark, -np.inf), mark - 1e-300)
        below, high = self.last_input_up_to(np.array([under, mark]))
        gap = MissingRange(float(next_float(below, 1)), float(high))
        if below == high or gap in self.gaps:  # No input has that value, or it is marked already.
            return marked
        return replace(marked, gaps=(*self.gaps, gap))

    def numbered(self, keys: Sequence[Any], missing_text: str | None) -> Self:
        """Give each key its position, and any other value -1."""
        check_categories(keys, self.is_text, missing_text)
        if self.scaled and not self.looked_up:
            raise UnsupportedError("it reads scaled numbers as categories")
        known = [key for key in keys if not pd.isna(key)]
        marks = [gap.high for gap in self.gaps]
        told_apart = self.keys if self.looked_up else (*known, *self.keys, *marks)
        spell = partial(_spelt, self.is_text)
        stage = partial(_position, spell, {spell(key): place for place, key in enumerate(keys)})
        return self.then(stage, is_text=False, looked_up=True, keys=told_apart, gaps=())


FoldedColumns = list[FoldedColumn]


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
        return column.marking(mark, partial(_fill, mark, fill))

    def flag(self, column: FoldedColumn, mark: Any, dtype: np.dtype[Any]) -> FoldedColumn:
        flagged = column.marking(mark, partial(_is_mark, mark))
        looked_up = column.looked_up or column.is_text
        flagged = replace(flagged, ramp=Ramp(slope=0))
        return replace(flagged, ordered_stages=(np.zeros_like,), is_text=False, looked_up=looked_up)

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
        raise UnsupportedError("only scalers, SimpleImputer, encoders and feature selectors can")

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


def as_read(column: FoldedColumn, encoding: Encoding, position: int) -> FoldedColumn:
    """Add what the library does to the numbers in one of its columns before its trees see them."""
    column = column.then(partial(_round, encoding.dtype))
    if encoding.zero_within is not None:
        column = column.then(partial(_zero_within, encoding.zero_within[position]))
    for marks in encoding.missing_marks:
        mark = float(encoding.dtype(marks[position]))
        column = column.marking(mark, partial(_fill, mark, np.nan))
    return column


def _through(stages: tuple[Stage, ...], values: Array) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        for stage in stages:
            values = stage(values)
    return np.asarray(values, float)


def _scale(scaling: Scaling, j: int, values: Array) -> Array:
    values = values.astype(scaling.dtype)
    for name, operands in scaling.operations:
        exact = ARITHMETIC[name](values.astype(scaling.inner), operands[j].astype(scaling.inner))
        values = exact.astype(scaling.dtype)
    return values if scaling.clip is None else values.clip(*scaling.clip)


def _is_mark(mark: Any, values: Array) -> Array:
    if not pd.isna(mark):
        return np.asarray(values == mark)
    if values.dtype != object or mark is pd.NA:
        return np.asarray(pd.isna(values))
    return np.array([pd.isna(value) and null_of(value) is null_of(mark) for value in values])


def _fill(mark: Any, fill: Any, values: Array) -> Array:
    return np.where(_is_mark(mark, values), fill, values)


def _spelt(is_text: bool, value: Any) -> Any:
    """Make a null fit to be a key. Among text, scikit-learn tells None from NaN."""
    if not pd.isna(value):
        return value
    return null_of(value) if is_text else np.nan


def _position(spell: Callable[[Any], Any], places: dict[Any, int], values: Array) -> Array:
    return np.array([places.get(spell(value), -1) for value in values])


def _is_unknown(positions: Array) -> Array:
    return positions < 0


def _round(dtype: type, values: Array) -> Array:
    return values.astype(dtype).astype(float)


def _zero_within(size: float, values: Array) -> Array:
    return np.where(np.abs(values) <= size, 0, values)
