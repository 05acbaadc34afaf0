"""Floats of either precision, taken as the ordered whole numbers that their bits spell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ensprune._utils.arrays import Array, Floats

_POINTS = 1024  # A call on this many values costs little more than a call on one.


def to_keys(values: Array) -> Array:
    """Map floats to integers in the same order, with no gaps. Both zeros become 0."""
    sizes = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
    return np.where(np.signbit(values), -sizes, sizes)


def from_keys(keys: Array, precision: Any) -> Array:
    sizes = np.abs(keys).astype(f"i{np.dtype(precision).itemsize}").view(precision)
    return np.asarray(np.where(keys < 0, -sizes, sizes))


def next_float(values: Any, steps: Any) -> Array:
    """Move floats up or down by some steps of their own precision."""
    return from_keys(to_keys(values) + steps, values.dtype)


def rounded(values: Any, precision: Any) -> Array:
    """Round to the nearest float of some precision, which may be infinite."""
    with np.errstate(over="ignore"):
        return np.asarray(values, float).astype(precision)


def shortened(value: float) -> float:
    """Round to the nearest float32 whose lower 16 bits are zero."""
    bits = int(rounded(value, np.float32).view(np.uint32))
    return float(np.array((bits + 0x8000) & 0xFFFF0000, np.uint32).view(np.float32))


def last_where(rising: Callable[[Floats], Floats], limits: Floats, precision: Any) -> Array:
    """For each limit, find the highest float x with rising(x) <= limit, or else -infinity."""
    limits, place = np.unique(limits, return_inverse=True)
    infinity = int(to_keys(np.array(np.inf, precision)))
    low = np.full(len(limits), -infinity)  # The answer is at least this, and less than `high`.
    high = np.full(len(limits), infinity + 1)
    guesses = _guesses(limits, precision)
    while len(unsettled := np.flatnonzero(high > low + 1)):
        least = low[unsettled]
        most = high[unsettled]
        points = guesses.pop(0)[:, unsettled] if guesses else _spread(least, most)
        points = np.minimum(np.maximum(points, least + 1), most - 1)
        values = rising(from_keys(points, precision).astype(float).ravel())
        passes = values.reshape(points.shape) <= limits[unsettled]
        low[unsettled] = np.where(passes, points, least).max(axis=0)
        high[unsettled] = np.where(passes, most, points).min(axis=0)
    return from_keys(low, precision)[place]


def _guesses(limits: Floats, precision: Any) -> list[Array]:
    """Return (3, limits) keys around each answer that is likely where there is no scaler.

    That is the limit itself or, if a library rounds to float32, the point half-way between two.
    """
    single = rounded(limits, np.float32)
    with np.errstate(invalid="ignore"):
        halfway = (single.astype(float) + next_float(single, np.where(single > limits, -1, 1))) / 2
    likely = [limits] if precision is np.float32 else [halfway, limits]
    return [to_keys(rounded(one, precision)) + np.arange(-1, 2)[:, None] for one in likely]


def _spread(low: Array, high: Array) -> Array:
    """Return (points, ranges) keys that divide some ranges evenly."""
    n_parts = _POINTS // len(low) + 2
    step = np.maximum(high // n_parts - low // n_parts, 1)  # high - low could overflow.
    return np.asarray(low + step * np.arange(1, n_parts)[:, None])
