"""Checks on the numbers that a user passes as parameters."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter


def check_count(name: str, value: object, low: int, high: float = math.inf) -> int:
    """Return a parameter as an int, unless it is not a whole number within bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        below = "up" if high == math.inf else f"to {high}"
        raise InputError(
            f"{parameter(name)} must be a whole number from {low} {below}, not {value!r}."
        )
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse a parameter that is not a finite number within bounds."""
    number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (number and low <= value <= high):
        above = "" if low == -math.inf else f" from {low:g}"
        below = (" up" if above else "") if high == math.inf else f" to {high:g}"
        raise InputError(f"{parameter(name)} must be a finite number{above}{below}, not {value!r}.")


def as_seed(random_state: Any) -> int:
    """Return an int seed. None is seed 0: nothing here is ever left to chance."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None:
        return 0
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise InputError(
            f"{parameter('random_state')} must be a whole number from 0 to 2**32 - 1, not "
            f"{random_state!r}."
        )
    return int(random_state)
