"""AdaBoostClassifier."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ensprune._adapters.family import Family
from ensprune._pool.labels import encode_known
from ensprune._pool.selection import Selection
from ensprune._utils.errors import InputError


class AdaBoost(Family):
    """A weighted vote of members that predict the original labels."""

    def __init__(self, model: Any, voting: str | None) -> None:
        if voting == "soft":
            raise InputError(
                "AdaBoostClassifier counts weighted votes, and cannot average probabilities. "
                "Leave voting out, or pass the list model.estimators_ to average its members."
            )
        super().__init__(model, voting)
        self.hard = self.own_rule = True
        self.weights = model.estimator_weights_[: len(self.members)]  # An early stop pads them.

    def prepare(self, X: Any) -> Any:
        return self.model._check_X(X)

    def output(self, member: int, rows: Any) -> NDArray[Any]:
        labels = np.asarray(self.members[member].predict(rows))
        codes: NDArray[Any] = encode_known(labels[None], self.classes, [self.title(member)])[0]
        return codes

    def subset(self, selection: Selection) -> Any:
        model = self.model
        kept = selection.indices
        small = copy.copy(self.model)
        small.estimators_ = [self.members[member] for member in kept]
        small.estimator_weights_ = np.array(self.kept_weights(selection) or [1] * len(kept), float)
        small.estimator_errors_ = model.estimator_errors_[kept]
        small.n_estimators = len(kept)
        if model.estimator is not None:  # The template may have been fitted before it was given.
            small.estimator = small.estimator_ = clone(model.estimator)
        return copy.deepcopy(small)

    def shares(self, model: Any, X: Any) -> NDArray[Any] | None:
        """Undo the decision function, in which a vote counts 1 for and -1 / (K - 1) against."""
        n_classes = len(self.classes)
        if n_classes == 1:
            return None
        decision: NDArray[Any] = model.decision_function(X)
        if n_classes == 2:
            decision = np.outer(decision, [-0.5, 0.5])
        return np.asarray((decision * (n_classes - 1) + 1) / n_classes)
