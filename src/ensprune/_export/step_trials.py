"""Find out what a step of any package does to each column, by running it on made-up values."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.sklearn.steps import for_one_column, transformed
from ensprune._export.floats import from_keys, last_where, next_float, to_keys
from ensprune._export.held_values import held_values
from ensprune._export.sample import is_number
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError
from ensprune._utils.threads import LIBRARY_CALLS

FURTHEST = 1e18  # No number beyond this is tried, since a step may cast it to a 64-bit integer.
_MOST_BINS = 1000
_GRID_POINTS = 200
_VARIED_TEXTS = 100  # of those that the step holds, one of which it may look for inside a text
_STRANGE_TEXTS = ["(an unseen value)", "?", "ZZ 9 plural Z alpha, but unseen"]


class StepTrials:
    """A fitted step, and some rows that it takes."""

    def __init__(self, step: Any, rows: Table) -> None:
        self.step = step
        self.rows = rows

    @cached_property
    def held(self) -> list[list[Any]]:
        return held_values(self.step)

    def of_column(self, position: int) -> "ColumnTrials":
        if alone := for_one_column(self.step, position):
            column = self.rows.select([position]).to_numpy()
            return ColumnTrials(StepTrials(alone, Table(column)), 0, only_output=position)
        return ColumnTrials(self, position)


@dataclass(frozen=True)
class ColumnTrials:
    """Changes one column of a row, and leaves the others."""

    trials: StepTrials
    position: int
    only_output: int | None = None  # if the step was cut down to this column

    @cached_property
    def seen(self) -> list[Any]:
        """The column's distinct values in the sample."""
        column = next(self.trials.rows.select([self.position]).columns())
        return list(column.dropna().unique().tolist())

    def outputs(self, values: Sequence[Any] | Array) -> Array | None:
        """Return (values, outputs), or None if the step refuses any of the values."""
        rows = self.trials.rows.take(np.zeros(len(values), np.intp))
        rows = rows.with_column(self.position, np.asarray(values, _kind(values)))
        with LIBRARY_CALLS, warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                made = transformed([("", self.trials.step)], rows).to_numpy()
            except MemoryError:
                raise
            except Exception:  # Each package, and each user's function, raises what it likes.
                return None
        if len(made) != len(values):
            raise UnsupportedError("it drops or adds rows")
        return made.reshape(len(values), -1)

    def accepted(self, values: list[Any]) -> dict[Any, Array]:
        """Map each of some values that the step takes to its outputs."""
        made = self.outputs(values) if values else None
        if made is not None:
            return dict(zip(values, made, strict=True))
        half = len(values) // 2
        return self.accepted(values[:half]) | self.accepted(values[half:]) if half else {}

    def candidates(self, is_text: bool, only_related: bool) -> list[Any]:
        """List the values that may be categories. Related ones lie beside one of the sample's."""
        seen = set(self.seen)
        groups = [own for own in self.trials.held if not only_related or seen.intersection(own)]
        held = (value for group in groups for value in group if is_number(value) != is_text)
        return list(dict.fromkeys([*self.seen, *held]))

    def holds(self, values: list[Any]) -> bool:
        """Whether the step holds all of some values, as an encoder does its categories."""
        return {value for group in self.trials.held for value in group}.issuperset(values)

    def strangers(self, is_text: bool) -> list[Any]:
        """Make up values, near the sample's, that no step could know as categories."""
        if is_text:
            known = dict.fromkeys(self.candidates(is_text, only_related=False))
            some = [
                text
                for text in [*self.seen[:5], *list(known)[-_VARIED_TEXTS:]]
                if isinstance(text, str)
            ]
            near = [f(text) for text in some for f in (str.swapcase, "{} ".format, "~{}".format)]
            return [text for text in [*_STRANGE_TEXTS, *near] if text not in known]
        numbers = np.array(self.seen or [1.0], float)
        low, high = numbers.min(), numbers.max()
        within = np.quantile(numbers, np.linspace(0, 1, 9))
        beyond = np.abs(numbers).max() * np.array([-1e6, -10, 0.01, 10, 1e6])
        shift = (high - low or abs(high) or 1) * np.pi * 1e-4
        return list(np.concatenate([within + shift, within - shift, beyond + shift]).tolist())

    def domain(self) -> tuple[float, float]:
        """Find the range around the sample in which the step gives numbers."""
        inside = float(np.median(np.array(self.seen or [1.0], float)))
        base = self.outputs([inside])
        known = np.ones(1, bool) if base is None else ~pd.isna(base[0])

        def fails(value: float) -> bool:
            made = self.outputs([value])
            return made is None or bool(pd.isna(made[0])[known].any())

        def end(sign: int) -> float:
            if not fails(sign * FURTHEST):
                return sign * FURTHEST
            return sign * _last_before(lambda value: fails(sign * value), sign * inside)

        return end(-1), end(1)

    def grid(self, low: float, high: float) -> Floats:
        """Return ascending numbers all over a range, and most closely where the sample lies."""
        seen = np.array(self.seen or [1.0], float)
        held = [] if self.only_output is not None else self.candidates(False, only_related=False)
        sizes = np.geomspace(1e-12, FURTHEST, _GRID_POINTS)
        near = np.linspace(seen.min(), seen.max(), _GRID_POINTS)
        around = np.concatenate([sizes, -sizes, seen.min() - sizes, seen.max() + sizes, near])
        points = np.concatenate([seen, np.array(held, float), around, [low, 0, high]])
        return np.unique(points[(points >= low) & (points <= high)])

    def edges(self, grid: Floats, made: Floats, outputs: Array) -> Floats:
        """Find the highest number before each change in some outputs, `made` on a grid."""
        changes = np.flatnonzero(~same(made[1:, outputs], made[:-1, outputs]).all(axis=1))
        # The grid has the step's own numbers, so a change mostly comes right at one of its points.
        likely = next_float(grid[changes + 1], -1)
        is_edge = same(self.numbers(likely)[:, outputs], made[changes][:, outputs]).all(axis=1)
        edges = likely[is_edge].tolist()
        for at in changes[~is_edge]:
            start, stop = grid[at : at + 2]
            level, last = made[at : at + 2, outputs]
            while not same(level, last).all():  # Several changes may lie between two points.
                edges.append(self._last_at(level, outputs, start, stop))
                start = float(next_float(np.array(edges[-1]), 1))
                level = self.numbers(np.array([start]))[0, outputs]
                if len(edges) > _MOST_BINS:
                    raise UnsupportedError(f"it cuts a column into over {_MOST_BINS} bins")
        return np.sort(edges)

    def numbers(self, values: Floats) -> Floats:
        """Return the outputs for numbers within the domain. Any text among them is NaN."""
        made = self.outputs(values)
        if made is None:
            raise UnsupportedError("it refuses some numbers between others that it takes")
        return as_numbers(made)

    def _last_at(self, level: Floats, outputs: Array, start: float, stop: float) -> float:
        def has_changed(values: Floats) -> Floats:
            made = self.numbers(values.clip(start, stop))[:, outputs]
            return np.asarray(~same(made, level).all(axis=1), float)

        return float(last_where(has_changed, np.zeros(1), np.float64)[0])


def as_numbers(made: Array) -> Floats:
    if made.dtype.kind in "biuf":
        return made.astype(float)
    return np.array([[one if is_number(one) else np.nan for one in row] for row in made], float)


def same(first: Array, second: Array) -> Array:
    """Compare outputs, which may be text or missing, one by one."""
    first, second = np.broadcast_arrays(first, second)
    missing = pd.isna(first), pd.isna(second)
    equal = np.asarray(missing[0] & missing[1])
    both = ~(missing[0] | missing[1])
    equal[both] = first[both] == second[both]
    return equal


def _kind(values: Sequence[Any] | Array) -> type:
    is_floats = isinstance(values, np.ndarray) and values.dtype != object
    return float if is_floats or all(map(is_number, values)) else object


def _last_before(fails: Callable[[float], bool], inside: float) -> float:
    """Bisect the doubles from one that passes up to the furthest. One value is tried at a time."""
    low, high = (int(key) for key in to_keys(np.array([inside, FURTHEST])))
    while high - low > 1:
        middle = (low + high) // 2
        if fails(float(from_keys(np.array(middle), np.float64))):
            high = middle
        else:
            low = middle
    return float(from_keys(np.array(low), np.float64))
