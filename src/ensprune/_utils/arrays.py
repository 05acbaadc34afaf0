"""Array types, and the few array habits that the whole package shares."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
A = TypeVar("A", bound=Array)

# Scores this close, relative to their size, are tied: rounding never decides between members.
_TIE = 1e-10
_TIE_AT_ZERO = 1e-14

EXACT_IN_FLOAT = 2**53  # From here on, neighbouring integers may be the same float.


def read_only(array: A) -> A:
    """Return a view that cannot be written through, leaving the caller's array as it is."""
    view = array.view()
    view.flags.writeable = False
    return view


def chunks(count: int, width: int, cells: int = 1 << 20) -> Iterator[slice]:
    """Cut `count` items, each of `width` cells, into slices of about `cells` cells."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def spread_over(count: int, most: int) -> Indices:
    """Choose positions from all over, in order. Even steps could fall in with a period."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def ratio(top: Any, bottom: Any, undefined: float = 0.0) -> Floats:
    """Divide, giving `undefined` where the divisor is 0."""
    top, bottom = np.broadcast_arrays(top, bottom)
    quotient: Floats = np.divide(
        top, bottom, out=np.full(top.shape, float(undefined)), where=bottom != 0
    )
    return quotient


def tie_margin(score: float) -> float:
    """How far below `score` another score still counts as equal."""
    return _TIE * abs(score) + _TIE_AT_ZERO if np.isfinite(score) else 0.0


def best(scores: Array) -> int:
    """Return the position of the highest score; of tied scores, the first."""
    top = scores.max()
    return int((scores >= top - tie_margin(top)).argmax())


def ranking(scores: Array) -> list[int]:
    """Return all positions from the highest score down, tied ones in rising order."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order].astype(float)
    drops = [a - tie_margin(a) > b for a, b in pairwise(ranked)]
    levels = np.cumsum([0, *drops])
    return [int(i) for i in order[np.lexsort((order, levels))]]
