"""Describe each column that the trees see as a function of one input.

Scalers, imputers and encoders all treat columns one by one. So the C never repeats them: they are
folded into the splits, which then test the inputs themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ensprune._adapters.predictor import Encoding
from ensprune._export.c.floats import last_where
from ensprune._export.steps import ARITHMETIC, Scaling, StepWriter
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError, listing

Stage = Callable[[Array], Array]


@dataclass(frozen=True)
class Column:
    """What has been done to one input so far."""

    input: int
    is_text: bool
    stages: tuple[Stage, ...] = ()
    # The same without the replacement of missing values, so that the result never falls as the
    # input rises. That is what lets a threshold be carried back to the input.
    ordered_stages: tuple[Stage, ...] = ()
    scaled: bool = False
    gap: tuple[float, float] | None = None  # the lowest and highest input that means "missing"
    looked_up: bool = False  # whether an encoder has read the input as a category
    keys: tuple[Any, ...] = ()  # the input's values that are told apart

    def values(self, inputs: Array) -> Floats:
        """Return what the trees see for some values of the input."""
        return _through(self.stages, inputs)

    def last_input_up_to(self, limits: Floats) -> Array:
        """Return the highest float32 inputs whose values are at most the limits."""
        return last_where(partial(_through, self.ordered_stages), limits)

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
        if below == high:  # No float32 has that value.
            return marked
        gap = float(np.nextafter(below, np.float32(np.inf))), float(high)
        if self.gap not in (None, gap):
            raise UnsupportedError("it reads two different numbers in one column as missing")
        return replace(marked, gap=gap)

    def looking_up(self, keys: Sequence[Any], table: Array) -> Self:
        """Give each key its entry of `table`, and any other value the last entry."""
        known = [key for key in keys if not pd.isna(key)]
        if any(isinstance(key, str) != self.is_text for key in known):
            raise UnsupportedError(
                f"its categories {listing(keys, 4)} are not all "
                f"{'text' if self.is_text else 'numbers'}, as that column of X_sample is"
            )
        if self.scaled and not self.looked_up:
            raise UnsupportedError("it reads scaled numbers as categories")
        marks = self.gap[:1] if self.gap else ()
        told_apart = self.keys if self.looked_up else (*known, *self.keys, *marks)
        stage = partial(_look_up, keys, table)
        return self.then(stage, is_text=False, looked_up=True, keys=told_apart, gap=None)


class FoldedSteps(StepWriter[Column]):
    """Notes what each step does to each column."""

    target = "C"

    def scale(self, columns: list[Column], scaling: Scaling) -> list[Column]:
        if any(name in ("Mul", "Div") and (by < 0).any() for name, by in scaling.operations):
            raise UnsupportedError("it multiplies by a negative number")
        return [
            column.then(partial(_scale, scaling, j), scaled=True)
            for j, column in enumerate(columns)
        ]

    def impute(self, column: Column, mark: Any, fill: Any, dtype: np.dtype[Any]) -> Column:
        if not column.is_text:
            mark = float(dtype.type(mark if not pd.isna(mark) else np.nan))
            fill = dtype.type(fill)
        return column.marking(mark, partial(_fill, mark, fill))

    def flag(self, column: Column, mark: Any, dtype: np.dtype[Any]) -> Column:
        flagged = column.marking(mark, partial(_is_mark, mark))
        looked_up = column.looked_up or column.is_text
        return replace(flagged, ordered_stages=(np.zeros_like,), is_text=False, looked_up=looked_up)

    def encode(self, column: Column, keys: list[Any], table: Array, one_hot: bool) -> list[Column]:
        if len(table) == len(keys):  # The encoder would raise an error, which C cannot.
            table = np.vstack([table, np.full(table.shape[1], 0 if one_hot else np.nan)])
        return [column.looking_up(keys, outputs) for outputs in table.T]

    def other(self, columns: list[Column], step: Any, X: Any, after: Any) -> list[Column]:
        raise UnsupportedError("only scalers, SimpleImputer, encoders and feature selectors can")


def with_encoding(columns: list[Column], encoding: Encoding) -> list[Column]:
    """Add what the library itself does to rows, and return the columns that its trees route."""
    encoded = []
    for j, column in enumerate(columns):
        if j in encoding.categories:
            keys = [key for key in encoding.categories[j] if not pd.isna(key)]
            column = column.looking_up(keys, np.append(np.arange(len(keys)), np.nan))
        if column.is_text:
            raise UnsupportedError("it is given text where it needs numbers")
        column = column.then(partial(_round, encoding.dtype))
        if encoding.zero_within is not None:
            column = column.then(partial(_zero_within, encoding.zero_within[j]))
        for marks in encoding.missing_marks:
            mark = float(encoding.dtype(marks[j]))
            column = column.marking(mark, partial(_fill, mark, np.nan))
        encoded.append(column)
    return encoded if encoding.order is None else [encoded[j] for j in encoding.order]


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
    return np.asarray(pd.isna(values) if pd.isna(mark) else values == mark)


def _fill(mark: Any, fill: Any, values: Array) -> Array:
    return np.where(_is_mark(mark, values), fill, values)


def _look_up(keys: Sequence[Any], table: Array, values: Array) -> Array:
    places = {None if pd.isna(key) else key: place for place, key in enumerate(keys)}
    spelt = np.where(pd.isna(values), np.array(None), values)
    return np.asarray(table[[places.get(value, -1) for value in spelt]])


def _round(dtype: type, values: Array) -> Array:
    return values.astype(dtype).astype(float)


def _zero_within(size: float, values: Array) -> Array:
    return np.where(np.abs(values) <= size, 0, values)
