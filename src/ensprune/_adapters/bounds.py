"""The values that a model which replaces a regressor must stay within."""

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._adapters.wrappers import Unwrapped
from ensprune._table import Table
from ensprune._task import Bounds, Task
from ensprune._utils.arrays import Floats, spread_over

_SAMPLE_ROWS = 10_000
_ROUNDING = 1e-6
_REACH = 3  # times the range of the parent's values, by which a student's might overshoot it


def bounds_to_keep(parent: Parent, table: Table) -> Bounds | None:
    """Return what the parent promises, or else what its answers on the user's rows call for.

    The bounds are on the final estimator's values, inside any transform of the target.
    """
    bounds = _exact_bounds(parent, table)
    if bounds is None or not parent.wrappers.transformers:
        return bounds
    # Undoing a transform rounds, in single precision for XGBoost, and could take 0 just below 0.
    low, high = (
        end * (1 + inwards * np.sign(end) * _ROUNDING)
        for end, inwards in zip(bounds, (1, -1), strict=True)
    )
    return Bounds(float(low), float(high)) if low < high else bounds


def _exact_bounds(parent: Parent, table: Table) -> Bounds | None:
    wrappers = parent.wrappers
    if not parent.task.regression or parent.promises.bounds:
        return parent.promises.bounds
    if parent.trees is not None and not wrappers.transformers:
        return None  # A booster may take any value, and its replacement is of the same kind.
    values = parent.inner.predict(parent.encode(table.take(spread_over(len(table), _SAMPLE_ROWS))))
    seen = np.array([values.min(), values.max()])
    beyond = seen + _REACH * np.ptp(seen) * np.array([-1, 1])
    # A power transform has no inverse past some point, so stop where the parent was seen to.
    ends = np.where(np.isfinite(_answers(wrappers, beyond)), [-np.inf, np.inf], seen)
    if parent.trees is None:
        ends = _keeping_sign(wrappers, seen, beyond, ends)
    return Bounds(*ends.tolist()) if np.isfinite(ends).any() else None


def bounds_of_link(task: Task) -> Bounds | None:
    """Return what a regressor's link alone keeps its values within."""
    by_link = {"exp": Bounds(0, np.inf), "sigmoid": Bounds(0, 1)}
    return by_link.get(task.link) if task.regression else None


def _keeping_sign(wrappers: Unwrapped, seen: Floats, beyond: Floats, ends: Floats) -> Floats:
    """Where all the answers have one sign, end the (2,) range at which they would lose it."""
    answers = _answers(wrappers, seen)
    if answers.min() < 0 < answers.max():
        return ends
    sign = 1 if answers.max() > 0 else -1
    if not wrappers.transformers:
        return np.array([0, np.inf] if sign > 0 else [-np.inf, 0])
    steps = np.linspace(seen, beyond, 1000, axis=1)
    kept = np.logical_and.accumulate(
        sign * _answers(wrappers, steps.ravel()).reshape(2, -1) >= 0, 1
    )
    last = steps[[0, 1], kept.sum(axis=1) - 1]
    return np.where(kept.all(axis=1) | np.isfinite(ends), ends, last)


def _answers(wrappers: Unwrapped, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return wrappers.answer(values)
