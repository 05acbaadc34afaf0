"""Single-precision floats, taken as the ordered whole numbers that their bits spell."""

from collections.abc import Callable

import numpy as np

from ensprune._utils.arrays import Array, Floats

_MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000


def to_keys(values: Array) -> Array:
    """Map float32 values to integers in the same order. Both zeros become 0."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def from_keys(keys: Array) -> Array:
    """Undo `to_keys`."""
    sizes = np.abs(keys).astype(np.int32).view(np.float32)
    return np.where(keys < 0, -sizes, sizes)


def as_single(values: Array) -> Array:
    """Round to the nearest float32, which may be infinite."""
    with np.errstate(over="ignore"):
        return np.asarray(values, float).astype(np.float32)


def last_where(rising: Callable[[Floats], Floats], limits: Floats) -> Array:
    """For each limit, find the highest float32 x with rising(x) <= limit, or else -infinity."""

    def within(keys: Array, bounds: Floats) -> Array:
        return rising(from_keys(keys.clip(-_INFINITY, _INFINITY)).astype(float)) <= bounds

    # Without a scaler the answer is the limit, rounded down, and there is nothing to search for.
    nearest = as_single(limits)
    low = to_keys(nearest) - (nearest > limits)
    found = within(low, limits) & ~within(low + 1, limits)
    high = np.where(found, low + 1, _INFINITY + 1)
    low = np.where(found, low, -_INFINITY)
    while len(unsettled := np.flatnonzero(high - low > 1)):
        middle = (low[unsettled] + high[unsettled]) // 2
        passes = within(middle, limits[unsettled])
        low[unsettled[passes]] = middle[passes]
        high[unsettled[~passes]] = middle[~passes]
    return from_keys(low)
