"""What an adapter for a model family provides, and what adapters share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from math import lcm
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ensprune._pool.selection import Selection
from ensprune._pool.storage import Coded
from ensprune._pool.validation import finite, numbers
from ensprune._table import Table
from ensprune._utils.errors import InputError
from ensprune._utils.limits import check_pool
from ensprune._utils.threads import spread

_MAX_PICKS = 1000
_OUT_OF_BAG_RESULTS = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class Family(ABC):
    """One fitted ensemble, without its wrappers, and the rule by which its members vote.

    `rows` is always what `prepare` returned, and `y` holds codes into `classes`, or values.
    """

    equal_weights: ClassVar[bool] = False  # a weight costs the model a repeated member
    blends: ClassVar[bool] = True  # a subset answers with the mean or the vote of its members

    def __init__(self, model: Any, voting: str | None) -> None:
        self.model = model
        self.members: list[Any] = model.estimators_
        self.regression = not hasattr(model, "classes_")
        self.classes: NDArray[Any] = np.empty(0) if self.regression else model.classes_
        self.names: list[str] | None = None
        self.weights: NDArray[np.float64] | None = None
        self.hard = voting == "hard"
        self.own_rule = not self.hard  # the model as given combines its members as the pool does

    @abstractmethod
    def prepare(self, X: Any) -> Any:
        """Check and convert X once, as the model does before its members see it."""

    def output(self, member: int, rows: Any) -> NDArray[Any]:
        """Return one member's values, its votes if `hard`, or else its probabilities."""
        raise NotImplementedError

    def predictions(self, rows: Any, n_jobs: int | None, progress: bool) -> Coded | NDArray[Any]:
        """Return every member's `output`."""
        shape = (len(self.members), count_rows(rows))
        n_classes = len(self.classes)
        check_pool(*shape, 1 if self.hard else 8 * max(n_classes, 1))
        out: NDArray[Any] = np.empty(
            shape if self.hard or self.regression else (*shape, n_classes),
            np.min_scalar_type(n_classes - 1) if self.hard else np.dtype(float),
        )
        answers = spread(
            lambda m: self.output(m, rows), range(shape[0]), n_jobs, "Predicting", progress
        )
        for member, answer in enumerate(answers):
            if answer.shape != out.shape[1:]:
                raise InputError(
                    f"{self.title(member)} predicts an array of shape {answer.shape}, where "
                    f"{out.shape[1:]} is needed. Multi-output models are not supported."
                )
            out[member] = answer
        return Coded(out) if self.hard else out

    def shares(self, model: Any, X: Any) -> NDArray[Any] | None:
        """Return the vote shares or mean probabilities of a built model, if it shows them."""
        return model.predict_proba(X) if hasattr(model, "predict_proba") else None

    def title(self, member: int) -> str:
        """Name a member for a message."""
        return f"Member {self.names[member]!r}" if self.names else f"Member {member}"

    def kept_weights(self, selection: Selection) -> list[float] | None:
        """Return the weights for a model that takes any; None if they are left equal."""
        if selection.weighted:
            try:  # Whole numbers add up exactly, so that a tied vote stays tied.
                return list(pick_counts(selection))
            except InputError:
                return list(selection.weights.tolist())
        if self.weights is None or not self.weights[selection.indices].any():
            return None
        return list(self.weights[selection.indices].tolist())

    @abstractmethod
    def subset(self, selection: Selection) -> Any:
        """Build a model of the selected members that shares nothing with the parent."""

    def refit(self, small: Any, rows: Any, y: Any, weights: Any) -> None:  # noqa: B027
        """Fit whatever combines the members of a subset, if it does not blend them."""

    @property
    def n_training_rows(self) -> int | None:
        """The length of the training set, if the members' bags can be drawn again."""
        return None

    def bags(self) -> Iterator[NDArray[Any]]:
        """Yield the training rows that each member drew, if `n_training_rows` is known."""
        raise NotImplementedError

    @property
    def of_trees(self) -> bool:
        """Whether every member is one of scikit-learn's own trees."""
        return False

    def leaves(self, member: int, rows: Any) -> NDArray[np.intp]:
        """Return the node at which each row ends in one member, if `of_trees`."""
        raise NotImplementedError


def count_rows(X: Any) -> int:
    """Count the rows of anything that a model may take, a list of texts included."""
    return len(Table.of(X))


def as_values(predicted: Any, owner: str) -> NDArray[Any]:
    """Return a regressor's predictions as finite numbers; a single column counts as a vector."""
    values = numbers(np.asarray(predicted), f"The predictions of {owner}")
    finite(values.ravel(), owner)
    return values[:, 0] if values.shape[1:] == (1,) else values


def pick_counts(selection: Selection) -> list[int]:
    """Return the smallest whole numbers in the ratio of a selection's weights."""
    if not selection.weighted:
        return [1] * len(selection.indices)
    weights = selection.weights
    limit = max(_MAX_PICKS, len(weights))
    total = lcm(*(Fraction(weight).limit_denominator(limit).denominator for weight in weights))
    if total > limit or not np.allclose(weights * total, np.rint(weights * total), 0, 1e-6):
        raise InputError(
            "This model averages its members equally, so a weight must be a whole number of "
            f"picks, at most {limit} in all; the method gave {np.round(weights[:6], 6).tolist()}. "
            "Use an unweighted method, or call select(make_pool(...)) and apply its weights."
        )
    return [round(weight * total) for weight in weights.tolist()]


def picks(selection: Selection) -> list[int]:
    """List the selected members, each once per pick."""
    return [int(member) for member in np.repeat(selection.indices, pick_counts(selection))]


def copy_with(model: Any, members: list[Any], **changes: Any) -> Any:
    """Copy a forest or a Bagging model with other members, less what the training set left.

    The dropped members are never copied, and one that is listed twice is stored once.
    """
    small = copy.copy(model)
    state = vars(small)
    state.update(estimators_=members, n_estimators=len(members), **changes)
    for name in _OUT_OF_BAG_RESULTS:
        state.pop(name, None)
    # Without these `estimators_samples_` is absent, which is better than wrong.
    if state.get("_sample_weight") is not None or model.warm_start:
        for name in ("_sample_weight", "_n_samples", "_seeds"):
            state.pop(name, None)
    return copy.deepcopy(small)
