"""Decide whether a student may learn from y, or must imitate its parent.

Learning from y is what lets a small model match a large one. But if y says something that the
parent left out on purpose, the student would answer another question than the parent does.
"""

from typing import NamedTuple

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.rows import Answered
from ensprune._compress.scale import tame_range
from ensprune._compress.settings import Settings
from ensprune._trees import Rows, dense_columns
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.errors import InputError, warn
from ensprune._utils.spelling import parameter

_MOST_COLUMNS = 64  # that the stumps try
_N_CUTS = 15  # in each of those
_N_STUMPS = 40
# Added to a parent's squared error, as a share of y's variance. A forest shrinks a smooth target
# towards its mean, which leaves a plain pattern, but a slight one.
_SLIGHT = 0.1
_MOST_CLASS_GAP = 0.03  # between a class's share of y and its mean probability


class Aim(NamedTuple):
    """What the student learns from."""

    learns_from_y: bool
    reason: str  # follows "since"
    # Whether scores against y show what a student has lost. An offset would put y on another scale.
    y_can_judge: bool = True


def check_imitate(imitate: object, has_labels: bool) -> None:
    """Refuse a request that makes no sense."""
    if imitate is not None and not isinstance(imitate, bool | np.bool_):
        raise InputError(f"{parameter('imitate')} must be True, False or None, not {imitate!r}.")
    if imitate is not None and not imitate and not has_labels:
        raise InputError(
            f"{parameter('imitate', False)} needs labels, and a model whose answers estimate them, "
            "as a ranker's do not."
        )


def choose_aim(
    parent: Parent, sample: Answered | None, imitate: bool | None, settings: Settings
) -> Aim:
    """Follow the user's wish, or what the parent says of itself, or else what its errors show."""
    if sample is None:
        ranks = parent.promises.ranks
        return Aim(False, "a ranker's scores estimate no label" if ranks else "no y was given")
    if not parent.promises.columns.any():
        return Aim(False, "the parent reads no column")
    if imitate is not None and not imitate:
        return Aim(True, "that was asked for")
    if imitate:
        return Aim(False, "that was asked for", _is_on_scale(parent, sample, settings))
    if not parent.promises.fits_mean:
        reason = "the parent was built to give something other than the mean of y"
        return Aim(False, reason, _is_on_scale(parent, sample, settings))
    if parent.task.student_link in ("exp", "sigmoid"):
        reason = "a parent with such a link often has an offset"
        return Aim(False, reason, _is_on_scale(parent, sample, settings))
    evidence = _sign_of_another_question(parent, sample, settings)
    if evidence is None:
        return Aim(True, "the parent was fitted to this y")
    warn(
        f"The model is imitated and does not learn from y, since {evidence}. Was it trained with "
        "an offset or weights, or on a transformed y? Were the labels recoded, or are the rows "
        f"grouped? Pass any weights as {parameter('sample_weight')}. If the model is just weak, "
        f"give {parameter('imitate', False)}."
    )
    return Aim(False, evidence, y_can_judge=False)


def _is_on_scale(parent: Parent, sample: Answered, settings: Settings) -> bool:
    """Whether a regressor's values can be held against y. A class's label always can."""
    if not parent.task.regression:
        return True
    if parent.promises.fits_mean:
        return _sign_of_another_question(parent, sample, settings) is None
    loss = parent.promises.loss
    quantile = (loss and loss.name == "pinball" and loss.parameter) or 0.5
    y = parent.wrappers.target(sample.y)
    # Near ties count either way, since many values of y may be the same.
    near = 0.1 * np.std(sample.answers)
    below, reached = (
        np.average(y <= sample.answers + shift, weights=sample.weights) for shift in (-near, near)
    )
    return bool(below - 0.25 <= quantile <= reached + 0.25)


def _sign_of_another_question(parent: Parent, sample: Answered, settings: Settings) -> str | None:
    """A model that was fitted to this y is right on average, and has left no plain signal in it."""
    if parent.task.regression:
        y = parent.wrappers.target(sample.y)
        truth, answers = (one.clip(*tame_range(y))[:, None] for one in (y, sample.answers))
    else:
        truth = np.asarray(sample.y[:, None] == np.arange(parent.task.n_classes), float)
        answers = sample.answers / sample.answers.sum(axis=1, keepdims=True)
    shares = sample.weights / sample.weights.sum()
    if _is_off_on_average(answers, truth, shares):
        return "on its training rows it is off on average"
    columns = np.flatnonzero(parent.promises.columns)
    outline = parent.inner.outline
    importance = np.bincount(outline.feature, outline.cover * outline.is_split, columns[-1] + 1)
    columns = columns[np.argsort(-importance[columns], kind="stable")[:_MOST_COLUMNS]]
    tests = [_tests(parent, sample.rows, column) for column in columns.tolist()]
    signs = np.repeat(parent.promises.monotone[columns], list(map(len, tests)))
    share = plain_signal(np.vstack(tests, dtype=np.float32), signs, truth, answers, shares)
    if share > settings.max_plain_signal:
        return f"a few stumps remove {share:.0%} of its squared error on its training rows"
    if _is_worse_than_constant(answers, truth, shares):
        return "on its training rows it does worse than a constant"
    return None


def _is_off_on_average(answers: Floats, truth: Floats, shares: Floats) -> bool:
    errors = truth - answers
    level = shares @ answers
    gap = shares @ errors
    noise = 3 * np.linalg.norm(shares[:, None] * (errors - gap), axis=0) + 1e-5 * np.abs(level)
    if answers.shape[1] == 1:
        spread = np.sqrt(shares @ (answers - level) ** 2)
        # A quantile is off by little against the spread of y, but by much against its own errors.
        allowed = np.clip(0.4 * np.sqrt(shares @ errors**2), spread / 25, spread / 4)
        return bool((np.abs(gap) > np.maximum(noise, allowed)).any())
    # Sample weights may have favoured a class that is too rare to show in the squared error.
    allowed = np.minimum(0.2 * (level + gap), _MOST_CLASS_GAP)
    return bool((np.abs(gap) > np.maximum(noise + 2 / len(truth), allowed)).any())


def _is_worse_than_constant(answers: Floats, truth: Floats, shares: Floats) -> bool:
    """Stumps miss a recoding that depends on two columns together, but it shows here."""
    own, constant = (((truth - one) ** 2).sum(axis=1) for one in (answers, shares @ truth))
    excess = own - constant
    noise = 3 * np.linalg.norm(shares * (excess - shares @ excess))
    return bool(np.ptp(truth) and shares @ excess > noise + 0.01 * shares @ constant)


def _tests(parent: Parent, rows: Rows, column: int) -> Array:
    """Return (stumps, rows): whether each row is on the upper side of each stump on a column."""
    values = dense_columns(rows, np.array([column]))[0]
    known = values[~np.isnan(values)]
    missing = np.isnan(values)[None]
    if not len(known):
        return np.asarray(missing)
    if parent.inner.n_categories[column]:
        codes, counts = np.unique(known, return_counts=True)
        return np.vstack([missing, values == codes[np.argsort(-counts)[:_N_CUTS], None]])
    cuts = np.unique(np.quantile(known, np.linspace(0, 1, _N_CUTS + 2)[1:-1], method="lower"))
    return np.vstack([missing, values > cuts[:, None]])


def plain_signal(
    tests: Array, signs: Array, truth: Floats, answers: Floats, weights: Floats
) -> float:
    """Fit stumps to a model's errors on half of the rows, and see what they remove on the rest.

    `tests` is (stumps, rows) of 0 and 1, and `truth` and `answers` are (rows, outputs). A stump
    obeys its column's monotone constraint in `signs`, as the student will. Returns a share of the
    squared error.
    """
    errors = truth - answers
    fitted = np.random.default_rng(0).permutation(len(errors)) < len(errors) // 2
    if not fitted.any():
        return 0.0
    shares = weights[fitted] / weights[fitted].sum()
    sizes = tests[:, fitted] @ shares
    # Each row of `sides` has a weighted mean of 0, so stumps leave the intercept as it is.
    sides = ((tests[:, fitted] - sizes[:, None]) * np.sqrt(shares)).astype(np.float32)
    left = errors - shares @ errors[fitted]
    # A parent that is surer than y allows shows it here, even where no one column does. The other
    # slope is only the shrinkage of any forest or booster.
    own = answers - shares @ answers[fitted]
    slope = ratio(*(shares @ (own[fitted] * one[fitted]).sum(axis=1) for one in (left, own)))
    left -= min(slope, 0) * own
    sums = sides @ (left[fitted] * np.sqrt(shares)[:, None]).astype(np.float32)
    curvature = sizes * (1 - sizes) + 5 / len(shares)  # A side of a few rows moves little.
    for _ in range(_N_STUMPS):
        gains = (sums**2).sum(axis=1) / curvature * (signs * sums[:, -1] >= 0)
        best = gains.argmax()
        step = 0.5 * sums[best] / curvature[best]
        sums -= np.outer(sides @ sides[best], step)
        left -= np.outer(tests[best] - sizes[best], step)
    centred = truth - np.average(truth, axis=0, weights=weights)
    before, after, total = (
        weights[~fitted] * (one[~fitted] ** 2).sum(axis=1) for one in (errors, left, centred)
    )
    removed = before - after
    if removed.sum() <= 2.5 * removed.std() * np.sqrt(len(removed)):  # It may be chance.
        return 0.0
    return float(removed.sum() / (before.sum() + _SLIGHT * total.sum()))
