"""What the smaller model is fitted to: real and mixed rows, with the parent's answers."""

from dataclasses import dataclass, replace

import numpy as np

from ensprune._compress.mixing import mixed_rows
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array, Floats, chunks, ratio
from ensprune._utils.errors import warn
from ensprune._utils.progress import track

_FOREST_TREES = 100  # more made the result no better, only slower
# Real rows carry the labels' noise, and where they are many the mixed rows no longer dilute it.
_REAL_SHARE = 0.2  # a real row's weight, for each mixed row that it should have
_RIDGE = 20.0  # in rows of average curvature
_REGRESSION_RIDGE = 0.3
_MOST_CELLS = 10**8  # in the mixed rows


@dataclass(frozen=True, eq=False)
class Lesson:
    """Rows with targets, and the trees to start from.

    Regression targets are standardised: a score is `centre + scale * target`.
    """

    start: FlatTrees
    rows: Array
    targets: Array  # (rows, scores): probabilities, or standardised scores
    weights: Array  # (rows, 1); they sum to the number of real rows
    n_real: int  # the real rows come first
    ridge: float
    centre: float = 0.0
    scale: float = 1.0


def prepare(
    parent: FlatTrees,
    averaged: bool,
    rows: Array,
    y: Array | None,
    weights: Floats,
    seed: int,
    progress: bool = False,
) -> Lesson:
    """Label the rows. Where `y` is given, a real row's target is half y and half the parent's."""
    start, n_real = _starting_trees(parent, averaged), len(rows)
    wanted = min(20 * n_real, 150_000 + 2 * n_real)
    count = _affordable(wanted, start, rows.shape[1])
    mixed, sources = mixed_rows(parent, rows, count, np.random.default_rng(seed))
    rows, weights = (
        np.vstack([rows, mixed]),
        np.append(_REAL_SHARE * wanted / n_real * weights, weights[sources]),
    )
    regression = parent.link in ("identity", "exp")
    answer = parent.scores if regression else parent.predict
    parts = track(list(chunks(len(rows), 1, 1 << 15)), "Labelling rows", progress)
    targets, centre, scale = np.vstack([answer(rows[part]) for part in parts]), 0.0, 1.0
    if regression:
        if y is not None and parent.link == "identity":
            _blend_values(targets[:n_real, 0], weights[:n_real], y)
        centre, scale = float(targets.mean()), float(targets.std()) or 1.0
        targets = (targets - centre) / scale
    elif y is not None:
        _blend_labels(targets[:n_real], weights[:n_real], y)
    targets = targets[:, 1:] if start.link == "logistic" else targets
    weights = (weights * n_real / weights.sum())[:, None]
    curvature = max(float(np.mean(targets * (1 - targets))), 0.005)
    ridge = _REGRESSION_RIDGE if regression else _RIDGE * curvature
    return Lesson(
        start,
        rows,
        targets.astype(np.float32),
        weights.astype(np.float32),
        n_real,
        ridge,
        centre,
        scale,
    )


def _blend_values(targets: Floats, weights: Floats, y: Array) -> None:
    # On its own training rows a regressor is right on average. If it is far off, it answers some
    # other question than y does, and half of each would answer neither.
    shares = weights / weights.sum()
    level, gap = shares @ targets, shares @ (y - targets)
    noise = 3 * np.linalg.norm(shares * (y - targets - gap)) + 1e-5 * abs(level)
    if abs(gap) > max(noise, np.sqrt(shares @ (targets - level) ** 2) / 4):
        warn(
            f"The model predicts {level:.6g} on average, but y averages {level + gap:.6g}, so the "
            "model is imitated and y plays no part. Was it trained with an offset or weights, or "
            "on a transformed y? Scores compare its predictions with y as given."
        )
    else:
        targets[:] = (targets + y) / 2


def _blend_labels(targets: Floats, weights: Floats, y: Array) -> None:
    # A parent fitted with sample weights, or after resampling, favours some classes on purpose.
    # Weighing each label by how much it does so keeps that balance.
    favour = ratio(weights @ targets, np.bincount(y, weights, targets.shape[1]), 1)[y].clip(0, 50)
    targets[np.arange(len(y)), y] += favour
    targets /= 1 + favour[:, None]
    weights *= (1 + favour) / 2


def _starting_trees(parent: FlatTrees, averaged: bool) -> FlatTrees:
    """All of a booster's trees, or some of a forest's, with probabilities turned into scores."""
    if not averaged:
        return parent
    count = min(parent.n_trees, _FOREST_TREES)
    trees = parent.cut(parent.right >= 0, np.arange(parent.n_trees) < count)
    value = trees.value * parent.n_trees / count
    if parent.link != "mean":
        return replace(trees, value=value)
    # Any sharp function of the mean probability is a good start; the first refit sets the scale.
    if value.shape[1] == 2:
        return replace(trees, value=3 * np.diff(value), base=np.zeros(1), link="logistic")
    return replace(trees, value=7 * value, base=np.zeros(value.shape[1]), link="softmax")


def _affordable(wanted: int, start: FlatTrees, n_features: int) -> int:
    """Fewer mixed rows where each costs more than it does in a forest of two classes."""
    cost = max(start.n_trees * (4 + start.value.shape[1]) / 500, 1)
    return int(min(wanted / np.sqrt(cost), _MOST_CELLS / n_features))
