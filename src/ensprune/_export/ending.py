"""From scores to answers: the link, and then a threshold, or bounds and a target's transform."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from ensprune._adapters.wrappers import Unwrapped
from ensprune._network import Network
from ensprune._task import Bounds, Task, apply_link
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError

_TIE = 2e-6  # A share of votes that equals the level must reach it after rounding too.
_UNBOUNDED = Bounds(-np.inf, np.inf)
_UNARY: dict[str, Any] = {"exp": np.exp, "sigmoid": expit, "square": np.square}
_BINARY: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "at least": np.maximum,
    "at most": np.minimum,
}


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


class Output(NamedTuple):
    """One of several: what turns its score into a value, or into its second class's probability."""

    operations: tuple[tuple[str, float], ...]  # as from `Ending.operations`
    classes: tuple[object, ...] = ()
    level: float = 0.5  # The second class is predicted above this.

    def answers(self, values: Floats) -> Floats:
        for name, operand in self.operations:
            values = _UNARY[name](values) if name in _UNARY else _BINARY[name](values, operand)
        return values


@dataclass(frozen=True)
class Ending:
    """What follows the body of a Program."""

    task: Task
    bounds: Bounds = _UNBOUNDED  # of a regressor's values, after the link
    curve: Curve | None = None
    # What the bounds come to after the curve, whose rounding could otherwise step over them.
    curved_bounds: Bounds = _UNBOUNDED
    # A model of several outputs has these in place of all the above, and answers (rows, outputs).
    outputs: tuple[Output, ...] = ()
    sorts: bool = False  # its answers, as quantiles that must not cross

    def operations(self) -> list[tuple[str, float]]:
        """List what turns a regressor's score into its value, for a target to spell one by one."""
        steps = [] if self.task.link == "identity" else [(str(self.task.link), 0.0)]
        steps += _clips(self.bounds)
        if curve := self.curve:
            shape = [] if curve.shape == "line" else [(str(curve.shape), 0.0)]
            steps += [("add", -curve.centre), ("multiply", curve.rate), *shape]
            steps += [("multiply", curve.scale), ("add", curve.shift), *_clips(self.curved_bounds)]
        return steps

    def answers(self, scores: Floats) -> Floats:
        """Turn (rows, scores) into (rows, classes) probabilities, or (rows,) values."""
        if self.outputs:
            values = np.column_stack([*map(Output.answers, self.outputs, scores.T)])
            return np.sort(values) if self.sorts else values
        if self.task.link == "mean":  # Rounded leaves need not add up to 1.
            shares = scores.clip(0)
            return np.asarray(shares / shares.sum(axis=1, keepdims=True).clip(1e-30))
        answers = self.task.answers(scores).clip(*self.bounds)
        return answers if self.curve is None else self.curve(answers).clip(*self.curved_bounds)


def _clips(bounds: Bounds) -> list[tuple[str, float]]:
    ends = [("at least", bounds.low), ("at most", bounds.high)]
    return [(name, end) for name, end in ends if np.isfinite(end)]


def ending_of(task: Task, wrappers: Unwrapped, body: FlatTrees | Network, rows: Rows) -> Ending:
    """Describe the ending of a body inside its wrappers. `rows` is a sample, encoded."""
    threshold = wrappers.threshold
    if threshold is not None and task.link == "mean":
        threshold = threshold._replace(level=threshold.level - _TIE)
    ending = Ending(replace(task, threshold=threshold), wrappers.bounds or _UNBOUNDED)
    if not wrappers.transformers:
        return ending
    curve = _target_curve(wrappers, body, rows)
    return replace(ending, curve=curve, curved_bounds=_curved_bounds(wrappers, curve))


def _curved_bounds(wrappers: Unwrapped, curve: Curve) -> Bounds:
    """Find the least and the most answer: at the bounds, or where a square turns."""
    if wrappers.bounds is None:
        return _UNBOUNDED
    points = np.array([*wrappers.bounds, curve.centre], float)
    finite = np.isfinite(points)
    with np.errstate(over="ignore"):
        answers = np.append(wrappers.answer(points[finite]), curve(points[~finite]))
    return Bounds(float(answers.min()), float(answers.max()))


def _target_curve(wrappers: Unwrapped, body: FlatTrees | Network, rows: Rows) -> Curve:
    """Recognise the transforms of the target by what they do, which covers users' functions too."""
    values = body.predict(np.asarray(rows)) if isinstance(body, Network) else body.predict(rows)
    centre = float(values.mean())
    step = float(values.std()) or 1e-3 * (abs(centre) or 1)
    # A transform that clips its answers shows it only at the ends of what the body can give.
    tried = apply_link(body.link, np.linspace(*_score_range(body, rows), 50)[:, None])
    tried = tried.clip(*wrappers.bounds or _UNBOUNDED)
    with np.errstate(all="ignore"), suppress(ValueError):
        unclipped = wrappers.with_bounds(_UNBOUNDED)
        low, middle, high = unclipped.answer(centre + step * np.array([-1.0, 0, 1]))
        expected = wrappers.answer(tried)
        for curve in _curves_through(centre, step, low, middle, high):
            if np.allclose(curve(tried), expected, 1e-6, 1e-6 * abs(high - low)):
                return curve
    names = ", ".join(type(one).__name__ for one in wrappers.transformers)
    raise UnsupportedError(
        f"The transform of the target ({names}) cannot be exported: only scalings, logarithms and "
        "square roots can. Export the model's `regressor_`, and undo the transform yourself."
    )


def _score_range(body: FlatTrees | Network, rows: Rows) -> tuple[float, float]:
    """Return a regressor's least and most score. A network has none, so go well past the rows'."""
    if isinstance(body, Network):
        scores = body.scores(np.asarray(rows))
        return scores.min() - np.ptp(scores), scores.max() + np.ptp(scores)
    leaves = np.where(body.is_leaf, body.value[:, 0], np.nan)
    least = np.fmin.reduceat(leaves, body.starts[:-1]).sum()
    most = np.fmax.reduceat(leaves, body.starts[:-1]).sum()
    return body.base[0] + least, body.base[0] + most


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
