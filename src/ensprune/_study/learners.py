"""The base learners of a study, each trained on bootstrap samples."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ensprune._study import networks, trees
from ensprune._study.bags import Bags
from ensprune._study.kernels.neighbours import bag_neighbours
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, unknown


@dataclass(frozen=True)
class Learner:
    """A function that yields each member's probabilities, and its parameters' defaults."""

    train: Callable[..., Iterator[Array]]
    defaults: Mapping[str, Any]


def _neighbours(bags: Bags, other: Floats, neighbors: int, scale: bool) -> Iterator[Array]:
    if neighbors > len(bags.y):
        raise InputError(
            f"neighbors is {neighbors}, but there are only {len(bags.y)} training rows. Lower it."
        )
    train = bags.X
    if scale:
        train, other = networks.rescale(train, other)
    columns = np.ascontiguousarray(train.T)
    counts = np.ascontiguousarray(bags.counts.T)
    votes = np.eye(bags.n_classes, dtype=np.float32)[bags.y]
    for rows in bag_neighbours(columns, counts, other, neighbors, 2 * neighbors + 8):
        yield votes.take(rows.T, axis=0).mean(axis=0)


LEARNERS = {
    "tree": Learner(trees.grow, {}),
    "chi2_tree": Learner(trees.grow, {"threshold": 1.0}),
    "forest": Learner(trees.grow, {"max_features": "sqrt"}),
    "knn": Learner(_neighbours, {"neighbors": 1, "scale": False}),
    "mlp": Learner(
        networks.train,
        {
            "hidden_units": 10,
            "learning_rate": 0.05,
            "momentum": 0.9,
            "max_epochs": 1000,
            "tol": 1e-4,
            # Every epoch runs, as in Ahmed et al. (2018). scikit-learn's 10 takes momentum's first
            # overshoot for convergence, and stops some networks before they have learnt anything.
            "n_iter_no_change": 1000,
        },
    ),
}


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _count(value: Any) -> bool:
    return _number(value) and value >= 1 and isinstance(value, Integral)


_Requirement = tuple[Callable[[Any], bool], str]
_COUNT: _Requirement = (_count, "a whole number, 1 or more")
_NOT_NEGATIVE: _Requirement = (lambda v: _number(v) and v >= 0, "a number, 0 or more")
_RULES: dict[str, _Requirement] = {
    "threshold": _NOT_NEGATIVE,
    "max_features": (
        lambda v: v in ("sqrt", "log2") or _count(v) or (_number(v) and 0 < v <= 1),
        "'sqrt', 'log2', a count of features, or a share of them",
    ),
    "neighbors": _COUNT,
    "scale": (lambda v: isinstance(v, bool), "true or false"),
    "hidden_units": _COUNT,
    "learning_rate": (lambda v: _number(v) and v > 0, "a number above 0"),
    "momentum": (lambda v: _number(v) and 0 <= v < 1, "a number from 0 to below 1"),
    "max_epochs": _COUNT,
    "tol": _NOT_NEGATIVE,
    "n_iter_no_change": _COUNT,
}


def check(kind: str, parameters: Mapping[str, Any]) -> None:
    """Refuse an unknown learner, a parameter that it lacks, or a value out of range."""
    if not isinstance(kind, str) or kind not in LEARNERS:
        raise unknown("learner", kind, LEARNERS)
    defaults = LEARNERS[kind].defaults
    for name, value in parameters.items():
        if not defaults:
            raise InputError(f"The learner {kind!r} takes no parameters. Remove {name!r}.")
        if name not in defaults:
            raise unknown(f"{kind} parameter", name, defaults)
        valid, expected = _RULES[name]
        if not valid(value):
            raise InputError(f"{name} of the learner {kind!r} must be {expected}; got {value!r}.")


def predict(
    kind: str,
    X_train: Array,
    y_train: Array,
    X_other: Array,
    *,
    n_classes: int,
    members: int,
    seed: int,
    probabilities: bool = False,
    **parameters: Any,
) -> Array:
    """Train a bag, and return what each member predicts for the rows of `X_other`.

    That is class codes of shape (members, rows), or probabilities of (members, rows, classes).
    """
    check(kind, parameters)
    train = np.asarray(X_train, float)
    other = np.asarray(X_other, float)
    y = np.asarray(y_train)
    _check_rows(train, y, other, n_classes)
    train, other = impute(train, other)
    bags = Bags.draw(train, y, n_classes, members, seed)
    learner = LEARNERS[kind]
    answers = learner.train(bags, other, **{**learner.defaults, **parameters})
    if probabilities:
        return np.stack(list(answers))
    return np.array([shares.argmax(axis=1) for shares in answers], np.min_scalar_type(n_classes))


def _check_rows(train: Floats, y: Array, other: Floats, n_classes: int) -> None:
    """The kernels and the trees trust their input."""
    tables = train.ndim == other.ndim == 2 and train.size and train.shape[1] == other.shape[1]
    if not tables or y.shape != train.shape[:1]:
        raise InputError(
            "A learner needs training rows with a label each, and other rows with the same "
            f"features; got shapes {train.shape}, {y.shape} and {other.shape}."
        )
    if y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= n_classes:
        raise InputError(f"The labels must be codes from 0 to {n_classes - 1}.")
    for rows in (train, other):
        huge = (np.abs(rows) > np.finfo(np.float32).max).any(axis=0)
        if huge.any():
            raise InputError(
                f"Feature {huge.argmax() + 1} holds a value that is infinite or too large for "
                "single precision. Rescale the feature, or leave the cell empty."
            )


def impute(train: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Fill empty cells with the training rows' median, or with 0 where they have none."""
    medians = np.nanmedian(np.where(np.isnan(train).all(axis=0), 0, train), axis=0)
    first, second = (np.where(np.isnan(rows), medians, rows) for rows in (train, other))
    return first, np.ascontiguousarray(second)
