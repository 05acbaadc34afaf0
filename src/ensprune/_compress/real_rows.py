"""The user's training rows, with the parent's answers and, if they may be learned, the labels."""

from dataclasses import dataclass

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.problem import Form
from ensprune._compress.rows import GivenRows
from ensprune._compress.settings import Settings
from ensprune._trees import Rows, as_dense
from ensprune._utils.arrays import Array, Floats, chunks
from ensprune._utils.errors import warn
from ensprune._utils.threads import Workers


@dataclass(frozen=True, eq=False)
class RealRows:
    """Targets are (rows, classes) probabilities, or (rows, 1) standardised scores."""

    rows: Rows
    weights: Floats  # (rows,) with a mean of 1
    answers: Floats  # the parent's targets
    truth: Array | None  # those of y, or None if the parent is only imitated
    centre: float  # a regressor's score is `centre + scale * target`
    scale: float


def may_learn_from_y(parent: Parent) -> bool:
    """Class weights, resampling and quantiles depart from y's mean on purpose."""
    return parent.promises.fits_mean and parent.task.student_link not in ("exp", "sigmoid")


def label_real_rows(
    parent: Parent,
    form: Form,
    training: GivenRows,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
) -> RealRows:
    """Sample the training rows, ask the parent about them, and decide whether y plays a part."""
    y = training.y if may_learn_from_y(parent) else None
    y = None if y is None else parent.wrappers.target(y)
    rows, y, weights = _sample(training.rows, y, training.weights, settings.max_real_rows, rng)
    if rows.shape[1] <= settings.max_taught_columns:
        rows = as_dense(rows)
    answers = np.vstack(workers.map(lambda part: parent.targets(rows[part]), blocks(len(rows))))
    regression = form.loss == "squared"
    centre, scale = _standardisation(answers, weights) if regression else (0.0, 1.0)
    truth = None
    if y is not None and _estimates_the_mean(answers, y, weights):
        truth = (y[:, None] - centre) / scale if regression else _one_hot(y, answers.shape[1])
    return RealRows(rows, weights, (answers - centre) / scale, truth, centre, scale)


def blocks(n_rows: int) -> list[slice]:
    """Cut rows into the parts that threads label."""
    return list(chunks(n_rows, 1, 1 << 13))


def _sample(
    rows: Rows, y: Array | None, weights: Floats, most: int, rng: np.random.Generator
) -> tuple[Rows, Array | None, Floats]:
    """Keep a bounded sample, with all the rows of a rare class. Its weights average 1."""
    if len(rows) > most:
        odds: Array = np.ones(len(rows))
        if y is not None and y.dtype.kind == "i":
            odds = np.bincount(y)[y] ** -0.5
        chance = (odds * most / odds.sum()).clip(max=1)
        kept = np.flatnonzero(rng.random(len(rows)) < chance)
        rows = rows[kept]
        y = None if y is None else y[kept]
        weights = (weights / chance)[kept]
    return rows, y, weights / weights.mean()


def _estimates_the_mean(answers: Floats, y: Array, weights: Floats) -> bool:
    """On its training rows a model is right on average, unless it answers another question than y.

    A blend of the two would then answer neither.
    """
    regression = answers.shape[1] == 1
    errors = (y[:, None] if regression else _one_hot(y, answers.shape[1])) - answers
    shares = weights / weights.sum()
    level = shares @ answers
    gap = shares @ errors
    noise = 3 * np.linalg.norm(shares[:, None] * (errors - gap), axis=0) + 1e-5 * np.abs(level)
    if not regression:  # Sample weights in training may have favoured a class on purpose.
        return not (np.abs(gap) > np.maximum(noise + 2 / len(y), 0.2 * (level + gap))).any()
    if abs(gap[0]) <= max(noise[0], np.sqrt(shares @ (answers - level)[:, 0] ** 2) / 4):
        return True
    warn(
        f"The model predicts {level[0]:.6g} on average, but y averages {level[0] + gap[0]:.6g}, so "
        "the model is imitated and y plays no part. Was it trained with an offset or weights, or "
        "on a transformed y? Scores compare its predictions with y as given."
    )
    return False


def _standardisation(scores: Floats, weights: Floats) -> tuple[float, float]:
    centre = float(np.average(scores[:, 0], weights=weights))
    spread = float(np.sqrt(np.average((scores[:, 0] - centre) ** 2, weights=weights)))
    return centre, spread if spread > 1e-12 * abs(centre) else 1.0


def _one_hot(codes: Array, n_classes: int) -> Array:
    return np.asarray(codes[:, None] == np.arange(n_classes), np.float32)
