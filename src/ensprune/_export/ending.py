"""What wrappers do after the link: undo a transform of the target, or apply a threshold."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from ensprune._adapters.tree_model import TreeModel
from ensprune._table import Table
from ensprune._task import Threshold, apply_link
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError

_TIE = 2e-6  # A share of votes that equals the level must reach it after rounding too.


class Curve(NamedTuple):
    """The inverse of a target's transform, as `shift + scale * shape(rate * (value - centre))`."""

    shape: Literal["line", "exp", "square"]
    rate: float
    centre: float
    scale: float
    shift: float

    def __call__(self, values: Floats) -> Floats:
        function = {"line": np.positive, "exp": np.exp, "square": np.square}[self.shape]
        return np.asarray(self.shift + self.scale * function(self.rate * (values - self.centre)))


def target_curve(opened: TreeModel, X: object) -> Curve | None:
    """Recognise the transforms of the target by what they do, which covers users' functions too."""
    if not opened.wrappers.transformers:
        return None
    values = opened.trees.predict(opened.encode(Table.of(X)))
    centre = float(values.mean())
    step = float(values.std()) or 1e-3 * (abs(centre) or 1)
    # A transform that clips its answers shows it only at the ends of what the trees can give.
    trees = opened.trees
    leaves = np.where(trees.is_leaf, trees.value[:, 0], np.nan)
    least = np.fmin.reduceat(leaves, trees.starts[:-1]).sum()
    most = np.fmax.reduceat(leaves, trees.starts[:-1]).sum()
    tried = apply_link(trees.link, trees.base + np.linspace(least, most, 50)[:, None])
    with np.errstate(all="ignore"), suppress(ValueError):
        low, middle, high = opened.wrappers.answer(centre + step * np.array([-1.0, 0, 1]))
        expected = opened.wrappers.answer(tried)
        for curve in _curves_through(centre, step, low, middle, high):
            if np.allclose(curve(tried), expected, 1e-6, 1e-6 * abs(high - low)):
                return curve
    names = ", ".join(type(one).__name__ for one in opened.wrappers.transformers)
    raise UnsupportedError(
        f"The transform of the target ({names}) cannot be exported: only scalings, logarithms and "
        "square roots can. Export the model's `regressor_`, and undo the transform yourself."
    )


def _curves_through(
    centre: float, step: float, low: float, middle: float, high: float
) -> list[Curve]:
    """Return a curve of each shape through three answers, which lie a step apart."""
    slope = (high - low) / 2
    bend = (high + low) / 2 - middle
    growth = (high - middle) / (middle - low)
    size = (high - middle) / (growth - 1)
    vertex = centre - step * slope / (2 * bend)
    return [
        Curve("line", 1 / step, centre, slope, middle),
        Curve("exp", np.log(growth) / step, centre, size, middle - size),
        Curve("square", 1 / step, vertex, bend, middle - slope**2 / (4 * bend)),
    ]


def exported_threshold(opened: TreeModel) -> Threshold | None:
    """Return the threshold as an export must apply it."""
    threshold = opened.wrappers.threshold
    if threshold is None or opened.trees.link != "mean":
        return threshold
    return threshold._replace(level=threshold.level - _TIE)
