"""Join real and mixed rows in one training set: what each aims at, and how much it counts."""

from typing import NamedTuple

import numpy as np

from ensprune._compress.binning import Binning
from ensprune._compress.problem import Form, Problem
from ensprune._compress.real_rows import RealRows
from ensprune._compress.scale import Odds
from ensprune._compress.settings import Settings
from ensprune._compress.training_set import Features, TrainingSet
from ensprune._utils.arrays import Array, Floats


class Taught(NamedTuple):
    """Rows with the blended answers of the parent and our teachers."""

    bins: Array  # (features, rows)
    answers: Array  # (rows, classes) or (rows, 1)
    weights: Floats  # (rows,)
    inputs: Array  # (rows, inputs) of a network, which has no columns unless one is wanted


class Weighed(NamedTuple):
    """All the rows, in the shapes of `Taught`."""

    bins: Array
    inputs: Array
    answers: Array
    targets: Array  # the answers, with the labels blended into those of the real rows
    weights: Floats


def weigh(
    real: RealRows, taught: Taught, mixed: Taught, trust: float, form: Form, settings: Settings
) -> Weighed:
    """Put the real rows before the mixed ones. `trust` scales what their labels count for.

    The weights add up to the number of real rows, so that a penalty counts in those.
    """
    n_real = len(real.rows)
    targets = taught.answers
    weights = taught.weights
    if real.truth is not None:
        share = trust * settings.label_share
        targets = share * real.truth + (1 - share) * targets
        weights = max(trust * settings.real_weight * len(mixed.weights) / n_real, 1) * weights
    weights = np.append(weights, mixed.weights)
    answers = np.vstack([taught.answers, mixed.answers])
    if form.loss != "squared":
        emphasis = _emphasis(real.answers.mean(axis=0), n_real, settings)
        weights *= answers @ emphasis
    weights = (weights * n_real / weights.sum()).clip(1e-12)
    return Weighed(
        bins=np.hstack([taught.bins, mixed.bins]),
        inputs=np.vstack([taught.inputs, mixed.inputs]),
        answers=answers,
        targets=np.vstack([targets, mixed.answers], dtype=np.float32),
        weights=weights,
    )


def as_problem(
    real: RealRows,
    weighed: Weighed,
    features: Features,
    binning: Binning,
    form: Form,
    settings: Settings,
) -> Problem:
    """Put the targets on the scale of the student's link."""
    targets, weights = weighed.targets, weighed.weights
    loss = form.loss
    ridge = _ridge(targets, form, settings)
    centre, spread = real.scale.centre, real.scale.spread
    values = real.scale.values(targets[:, 0])
    if form.link == "exp" and not real.scale.logs:
        smooth = real.scale.values(weighed.answers[:, 0])
        odds = Odds.of(values, smooth, weights)
        ridge *= odds.weights @ odds.targets.prod(axis=1) / weights.sum()
        loss, targets, weights = "logistic", odds.targets, odds.weights
        centre, spread = np.log(odds.unit), 1.0
    return Problem(
        data=TrainingSet.of(features, loss, weighed.bins, targets, weights, form.vector_leaves),
        ridge=ridge,
        binning=binning,
        form=form,
        centre=centre,
        scale=spread,
        total=float(real.weights @ values[: len(real.rows)]),
        real_weights=real.weights,
        settings=settings,
    )


def _emphasis(shares: Floats, n_rows: int, settings: Settings) -> Floats:
    """Return how much a row counts if the teachers give it wholly to each class.

    The regions of a rare class count for more, or they would never earn a split. A weight that
    depends on the place, and not on the label, leaves the best probabilities as they were.
    """
    enough = min(max(0.1 / len(shares), 30 / n_rows), 0.5 / len(shares))
    return np.asarray((enough / shares.clip(0.5 / n_rows)).clip(1, settings.max_emphasis))


def _ridge(targets: Array, form: Form, settings: Settings) -> float:
    if form.loss == "squared":
        return settings.regression_ridge
    return settings.ridge * max(float(np.mean(targets * (1 - targets))), 0.005)
