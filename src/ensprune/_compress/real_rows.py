"""The user's training rows, with the parent's answers and, if they may be learned, the labels."""

from dataclasses import dataclass

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.problem import Form
from ensprune._compress.rows import GivenRows
from ensprune._compress.scale import Scale, tame_range
from ensprune._compress.settings import Settings
from ensprune._trees import Rows, as_dense
from ensprune._utils.arrays import Array, Floats, chunks
from ensprune._utils.errors import warn
from ensprune._utils.progress import waiting
from ensprune._utils.threads import Workers

_REGION_SHARE = 0.6  # of the furthest value, which a forest's echo of a lone one stays under


@dataclass(frozen=True, eq=False)
class RealRows:
    """Targets are (rows, classes) probabilities, or (rows, 1) values on the `scale`."""

    rows: Rows
    weights: Floats  # (rows,) with a mean of 1
    answers: Floats  # the parent's targets
    truth: Array | None  # those of y, or None if the parent is only imitated
    scale: Scale


def label_real_rows(
    parent: Parent,
    form: Form,
    training: GivenRows,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
    progress: bool,
) -> RealRows:
    """Sample the training rows, and ask the parent about them. Any y is to be learned from."""
    y = None if training.y is None else parent.wrappers.target(training.y)
    rows, y, weights = _sample(training.rows, y, training.weights, settings.max_real_rows, rng)
    if rows.shape[1] <= settings.max_taught_columns:
        rows = as_dense(rows)
    with waiting("Asking the model", progress):
        parts = blocks(len(rows))
        answers = np.vstack(workers.map(lambda part: parent.targets(rows[part]), parts))
    if form.loss != "squared":
        return RealRows(rows, weights, answers, _as_shares(y, answers.shape[1]), Scale())
    scale = _choose_scale(parent, form, rows, answers[:, 0], y, weights)
    truth = None if y is None else scale.targets(y[:, None])
    return RealRows(rows, weights, scale.targets(answers), truth, scale)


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


def _choose_scale(
    parent: Parent, form: Form, rows: Rows, answers: Floats, y: Floats | None, weights: Floats
) -> Scale:
    """Under a log link, fit logarithms if the parent does, or if they are nearly a line."""
    values = answers if y is None else y
    if y is None and parent.task.link == "exp":
        return Scale.fit(answers, weights, Scale().bounds, logs=True)
    bounds = tame_range(values)
    if np.isfinite(bounds).all() and _is_region(parent, rows, values):
        bounds = Scale().bounds
    if n_wild := np.count_nonzero(values != values.clip(*bounds)):
        wildest = values[np.abs(values - values.clip(*bounds)).argmax()]
        warn(
            f"{n_wild:,} of the {'predictions' if y is None else 'values of y'}, such as "
            f"{wildest:.6g}, would outweigh all the other rows, so they count as the nearest value "
            f"from {bounds.low:.6g} to {bounds.high:.6g}. Check them, and train the model again "
            "if they are mistakes."
        )
    narrow = min(values.min(), answers.min()) > np.abs(values).max() / 2
    return Scale.fit(answers, weights, bounds, logs=form.link == "exp" and bool(narrow))


def _is_region(parent: Parent, rows: Rows, values: Floats) -> bool:
    """Whether the parent gives the furthest value to two rows, and to the space between them.

    That is something it has learned. Mistakes in y stand alone, and so do its echoes of them.
    """
    centre = np.median(values)
    furthest = np.argsort(-np.abs(values - centre), kind="stable")[:2]
    pair = as_dense(rows[furthest])
    between = np.where(parent.inner.n_categories > 0, pair[0], pair[0] / 2 + pair[1] / 2)
    answers = parent.targets(np.vstack([pair, between]))[:, 0]
    reached = (np.append(answers, values[furthest]) - centre) / (values[furthest[0]] - centre)
    return bool(reached.min() >= _REGION_SHARE)


def _as_shares(y: Array | None, n_classes: int) -> Array | None:
    """Turn codes into rows of 0 and 1. A regressor with a sigmoid has two classes too."""
    if y is None:
        return None
    if y.dtype.kind == "f":
        return np.column_stack([1 - y, y]).clip(0, 1)
    return np.asarray(y[:, None] == np.arange(n_classes), np.float32)
