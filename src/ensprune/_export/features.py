"""The numbers that splits compare, or that a network weighs. Each is read from one input."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ensprune._utils.arrays import Array, Floats


@dataclass(frozen=True)
class Codes:
    """How an input names one of `count` categories: by its place among `keys`, or as its code."""

    count: int
    keys: tuple[float, ...] | None = None  # ascending
    truncates: bool = False  # whether a number between -1 and 0 is code 0

    def of(self, values: Array) -> Array:
        """Return each value's code, `count` for any other value, and `count + 1` for NaN."""
        if self.keys is None:
            known = (values > -1 if self.truncates else values >= 0) & (values < self.count)
        else:
            known = np.isin(values, self.keys)
        codes = values if self.keys is None else np.searchsorted(self.keys, values)
        return np.where(known, codes, self.count + np.isnan(values)).astype(np.intp)


class MissingRange(NamedTuple):
    """A range of inputs that mean "missing", and the number that is read in their place."""

    low: float
    high: float
    stand_in: str = "nan"  # spelt out, because NaN does not equal itself


class Line(NamedTuple):
    """How a network reads a number: as `(value - centre) * scale`, clipped to ±`limit`."""

    centre: float
    scale: float
    limit: float
    missing: float | None  # the result for NaN, unless the model refuses that

    def of(self, values: Array) -> Array:
        """Work in the precision of the values."""
        centre, scale, limit, missing = np.array([*self[:3], self.missing or 0], values.dtype)
        with np.errstate(over="ignore"):
            scaled = ((values - centre) * scale).clip(-limit, limit)
        return np.asarray(np.where(np.isnan(values), missing, scaled))


@dataclass(frozen=True)
class Feature:
    """An input as it is or along a line, or something that is looked up by its category."""

    input: int
    gaps: tuple[MissingRange, ...] = ()  # These are filled first.
    # With codes alone, the feature is the code, or NaN if the category is not known.
    codes: Codes | None = None
    right: bytes | None = None  # or else a 0 or 1 for each result of `Codes.of`,
    values: bytes | None = None  # or a double for each
    line: Line | None = None  # for a network's number, in place of codes

    @property
    def is_plain(self) -> bool:
        return not self.gaps and self.codes is None

    @property
    def largest(self) -> float:
        """Bound the size of a network's feature."""
        if self.line is not None:
            return max(self.line.limit, abs(self.line.missing or 0))
        return 1.0 if self.values is None else float(np.abs(np.frombuffer(self.values)).max())

    def order(self) -> tuple[bool, bool, int]:
        return self.codes is not None, bool(self.gaps), self.input

    def lookup(self, codes: Codes) -> Array:
        """Return the feature for each result of `codes.of`."""
        if self.right is not None:
            return np.frombuffer(self.right, bool)
        if self.values is not None:
            return np.frombuffer(self.values, float)
        return np.append(np.arange(codes.count), [np.nan, np.nan])

    def read(self, values: Array, precision: Any = np.float64) -> Array:
        """Turn an input into the feature. `precision` is that of a line's arithmetic."""
        for low, high, stand_in in self.gaps:
            values = np.where((values >= low) & (values <= high), float(stand_in), values)
        if self.line is not None:
            return self.line.of(values.astype(precision))
        return values if self.codes is None else self.lookup(self.codes)[self.codes.of(values)]


def read_features(features: list[Feature], rows: Array, precision: Any = None) -> Array:
    """Turn (rows, inputs) into (rows, features), by default in the same precision."""
    table = np.empty((len(rows), len(features)), precision or rows.dtype)
    for j, feature in enumerate(features):
        table[:, j] = feature.read(rows[:, feature.input])
    return table


def gap_layers(features: list[Feature]) -> list[Floats]:
    """Return the features' first gaps as (3, features) lows, highs and stand-ins, and so on."""
    layers = zip_longest(*(feature.gaps for feature in features), fillvalue=MissingRange(1, 0))
    return [np.array([[low, high, float(by)] for low, high, by in layer]).T for layer in layers]
