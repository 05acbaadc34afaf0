"""What a model predicts, and how its scores become answers and decisions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from ensprune._utils.arrays import Array, Floats

# How summed scores become a prediction. With "mean" they are class probabilities already, and
# "logistic" has one score, for the second of two classes. "sigmoid" turns each score into a number
# between 0 and 1 by itself: a regressor's one value, or each class's chance against the rest.
Link = Literal["identity", "exp", "sigmoid", "mean", "logistic", "softmax"]

_UNDECIDED = 2e-5  # Rounding may decide a class within this of a tie, so either is right.


class Bounds(NamedTuple):
    """The least and the most that a regressor answers. Either may be infinite."""

    low: float
    high: float


class Threshold(NamedTuple):
    """One of two classes is predicted where its probability is at least `level`."""

    positive: int  # its column among the probabilities
    level: float

    def codes(self, proba: Floats) -> Array:
        """Return the column of the class that each row is given."""
        return np.where(proba[..., self.positive] >= self.level, self.positive, 1 - self.positive)

    def flagging(self, share: float, proba: Floats, weights: Floats) -> "Threshold":
        """Move the level no further than it takes to flag a share of some rows, or near it."""
        values, group = np.unique(proba[:, self.positive], return_inverse=True)
        flagged = 1 - np.append(0, np.cumsum(np.bincount(group, weights))) / weights.sum()
        first = int(np.abs(flagged - share).argmin())
        if np.searchsorted(values, self.level) == first:
            return self
        edges = np.concatenate([[0], values, [1]])
        return self._replace(level=float(edges[first] + edges[first + 1]) / 2)


@dataclass(frozen=True, eq=False)
class Task:
    """The question that a model answers.

    Its answers are (rows, outputs) values, or (rows, outputs, classes) probabilities. As in
    scikit-learn, a single output has no axis of its own.
    """

    classes: Array | None  # in the order of the probabilities; None for regression
    link: Link
    n_outputs: int = 1
    threshold: Threshold | None = None  # None: the most probable class is predicted

    @classmethod
    def answering(cls, classes: Array | None) -> "Task":
        """Describe a model that is known only by its probabilities or values."""
        return cls(classes, "identity" if classes is None else "mean")

    @property
    def regression(self) -> bool:
        return self.classes is None

    @property
    def n_classes(self) -> int:
        """The number of classes, which is 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def student_link(self) -> Link:
        """The link of a new model for this task, whose scores are fitted freely."""
        if self.regression:
            return self.link
        return "logistic" if self.n_classes == 2 else "softmax"

    def shape(self, n_rows: int) -> tuple[int, ...]:
        """Return the shape of the answers on some rows."""
        outputs = () if self.n_outputs == 1 else (self.n_outputs,)
        return (n_rows, *outputs) if self.regression else (n_rows, *outputs, self.n_classes)

    def answers(self, scores: Array) -> Floats:
        """Apply the link to (rows, scores), which lists all of one output's before the next's."""
        by_output = scores.reshape(len(scores) * self.n_outputs, scores.shape[1] // self.n_outputs)
        return apply_link(self.link, by_output).reshape(self.shape(len(scores)))

    def decide(self, proba: Floats) -> Array:
        """Return the position among the classes of each decision."""
        return proba.argmax(axis=-1) if self.threshold is None else self.threshold.codes(proba)

    def right_choices(self, proba: Floats) -> Array:
        """Mark, in the shape of `proba`, the classes that may be decided on within rounding."""
        threshold = self.threshold
        if threshold is None:
            return np.asarray(proba >= proba.max(axis=-1, keepdims=True) - _UNDECIDED)
        undecided = np.abs(proba[..., [threshold.positive]] - threshold.level) <= _UNDECIDED
        return np.asarray(undecided | (threshold.codes(proba)[..., None] == np.arange(2)))


def apply_link(link: Link, scores: Array) -> Floats:
    """Turn one output's (rows, scores) into (rows, classes) probabilities, or (rows,) values."""
    if link in ("identity", "exp"):
        return np.asarray(scores[:, 0] if link == "identity" else np.exp(scores[:, 0]))
    if link == "sigmoid":
        return np.asarray(expit(scores[:, 0] if scores.shape[1] == 1 else scores), float)
    if link == "mean":
        return scores
    if link == "logistic":
        scores = np.hstack([np.zeros_like(scores), scores])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
