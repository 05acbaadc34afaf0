"""Leaves are added as 32-bit integers, so that the order of the trees cannot change a sum."""

from typing import Any

import numpy as np
from scipy.special import logit

from ensprune._export.c.tables import CArray, Definitions
from ensprune._export.floats import next_float, rounded
from ensprune._export.program import Program, largest_score
from ensprune._task import Bounds
from ensprune._utils.arrays import Floats

LARGEST_SUM = 2**30 - 1  # so that the difference of two sums fits too
_MOST_ERROR = 4e-6  # of a score; for the identity link, of a typical leaf of each tree


def leaf_unit(program: Program) -> tuple[float, bool]:
    """Return the finest power of two that the sums can count in, and whether it is fine enough.

    It is not if a few leaves dwarf the rest, as in regression on a target with wild outliers.
    """
    trees = program.trees
    largest = largest_score(trees, None if program.task.regression else trees.base)
    if program.link == "mean":  # A probability of 1 must fit, even if no sum reaches it.
        largest = max(largest, 1)
    room = LARGEST_SUM - trees.n_trees  # Each value may be rounded up.
    unit = float(2 ** np.ceil(np.log2((largest or 1) / room)))
    n_added = np.bincount(trees.column).max()
    scale = 1.0
    if program.link == "identity" and largest:
        sizes = np.abs(trees.value[trees.is_leaf])
        scale = n_added * float(np.quantile(sizes[sizes > 0], 0.1))
    return unit, bool(unit * np.sqrt(n_added / 12) <= _MOST_ERROR * scale)


def sum_constants(program: Program, base: Floats, unit: float, dtype: np.dtype[Any]) -> Definitions:
    """Say where the sums start, and what they count. A regression adds its base afterwards."""
    real = np.float32 if dtype == np.int32 else np.float64
    constants = {"N_SCORES": len(base), "UNIT": real(unit)}
    constants |= ending_constants(program, unit, dtype.type)
    if program.ending.outputs:
        return Definitions(constants | {f"OFFSET_{k}": real(one) for k, one in enumerate(base)})
    if program.task.regression:
        return Definitions(constants | {"OFFSET": real(base[0])})
    start = np.rint(base / unit).astype(dtype)
    return Definitions(constants, [CArray("base", start, "The sums before any tree is added.")])


def ending_constants(program: Program, unit: float, kind: type) -> dict[str, Any]:
    """Name the numbers of whatever follows the link, for sums of some type that count `unit`s."""
    constants = {}
    if program.ending.curve is not None:
        for name in ("rate", "centre", "scale", "shift"):
            constants[f"TARGET_{name.upper()}"] = np.float32(getattr(program.ending.curve, name))
    constants |= _inward(program.ending.bounds, "LEAST", "MOST")
    constants |= _inward(program.ending.curved_bounds, "TARGET_LEAST", "TARGET_MOST")
    if program.task.threshold is not None:
        constants["CUTOFF"] = _cutoff(program.link, program.task.threshold.level, unit, kind)
    return constants


def _cutoff(link: str, level: float, unit: float, kind: type) -> Any:
    """Carry a decision threshold back through the link, to the least sum that reaches it."""
    if level <= 0 or level > 1:
        score = np.inf if level > 1 else -np.inf
    else:
        score = 2 * level - 1 if link == "vote" else logit(min(level, 1 - 1e-16))
    if kind is np.int32:
        return int(np.clip(np.ceil(score / unit), -2 * LARGEST_SUM - 1, 2 * LARGEST_SUM + 1))
    return kind(np.clip(score / unit, -1e38, 1e38))


def _inward(bounds: Bounds, *names: str) -> dict[str, Any]:
    """Name the finite bounds, as the outermost floats that lie within them, if any do."""
    low, high = nearest = rounded(bounds, np.float32)
    inner = next_float(
        nearest, np.array([float(low) < bounds.low, float(high) > bounds.high]) * [1, -1]
    )
    ends = inner if inner[0] <= inner[1] else nearest
    return {name: end for name, end in zip(names, ends, strict=True) if np.isfinite(end)}
