"""Describe each column that the final estimator sees as a function of one input.

Scalers, imputers, encoders and many other steps treat columns one by one. So an export need not
repeat them: they are folded into the splits, which then test the inputs themselves, or into a
network's features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ensprune._adapters.predictor import Encoding
from ensprune._adapters.sklearn.steps import ARITHMETIC, Scaling
from ensprune._export.features import MissingRange
from ensprune._export.floats import last_where, next_float
from ensprune._export.sample import check_categories, null_of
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

    def along(self, slope: float, offset: float) -> "Ramp":
        """Follow it with a line that does not fall."""
        levels = slope * np.array(self[1:]) + offset if slope else np.full(3, offset)
        return Ramp(self.slope * slope, *levels.tolist())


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
    # If they do not begin at the input: from their first values to the highest inputs within those.
    carried_back: Stage | None = None
    is_flag: bool = False  # It has one value for every number outside its gaps.
    seems_constant: bool = False  # No trial changed it, so what it depends on is not known.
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
        limits = last_where(partial(_through, self.ordered_stages), limits, np.float64)
        return limits if self.carried_back is None else self.carried_back(limits)

    def through_costly(self, stage: Stage, ordered: Stage, **changes: Any) -> Self:
        """Add a stage that is slow to run, and remember each limit that is carried back through it.

        `ordered` is the same, but never falls and never gives NaN.
        """
        found: dict[float, float] = {}

        def carried_back(limits: Floats) -> Floats:
            new = np.array([limit for limit in np.unique(limits) if limit not in found])
            if len(new):
                before = self.last_input_up_to(last_where(ordered, new, np.float64))
                found.update(zip(new.tolist(), before.tolist(), strict=True))
            return np.array([found[limit] for limit in limits.tolist()])

        stages = (*self.stages, stage)
        costly = replace(self, stages=stages, ordered_stages=(), carried_back=carried_back)
        return replace(costly, scaled=True, **changes)

    def replacing(self, mark: float, fill: float) -> Self:
        """Put one number in place of another. Either may be NaN."""
        return self.marking(mark, partial(filled, mark, fill))

    def then(self, stage: Stage, **changes: Any) -> Self:
        """Add a stage that keeps the order of the values."""
        ordered = (*self.ordered_stages, stage)
        return replace(self, stages=(*self.stages, stage), ordered_stages=ordered, **changes)

    def marking(self, mark: Any, stage: Stage) -> Self:
        """Add a stage that treats one value, which may be NaN, as missing."""
        marked = replace(self, stages=(*self.stages, stage))
        if pd.isna(mark) or self.looked_up or self.is_flag:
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


def as_read(column: FoldedColumn, encoding: Encoding, position: int) -> FoldedColumn:
    """Add what the library does to the numbers in one of its columns before its trees see them."""
    column = column.then(partial(_round, encoding.dtype))
    if encoding.zero_within is not None:
        column = column.then(partial(_zero_within, encoding.zero_within[position]))
    for marks in encoding.missing_marks:
        mark = float(encoding.dtype(marks[position]))
        column = column.marking(mark, partial(filled, mark, np.nan))
    return column


def _through(stages: tuple[Stage, ...], values: Array) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        for stage in stages:
            values = stage(values)
    return np.asarray(values, float)


def is_mark(mark: Any, values: Array) -> Array:
    if not pd.isna(mark):
        return np.asarray(values == mark)
    if values.dtype != object or mark is pd.NA:
        return np.asarray(pd.isna(values))
    return np.array([pd.isna(value) and null_of(value) is null_of(mark) for value in values])


def filled(mark: Any, fill: Any, values: Array) -> Array:
    return np.where(is_mark(mark, values), fill, values)


def _spelt(is_text: bool, value: Any) -> Any:
    """Make a null fit to be a key. Among text, scikit-learn tells None from NaN."""
    if not pd.isna(value):
        return value
    return null_of(value) if is_text else np.nan


def _position(spell: Callable[[Any], Any], places: dict[Any, int], values: Array) -> Array:
    return np.array([places.get(spell(value), -1) for value in values])


def _round(dtype: type, values: Array) -> Array:
    return values.astype(dtype).astype(float)


def _zero_within(size: float, values: Array) -> Array:
    return np.where(np.abs(values) <= size, 0, values)
