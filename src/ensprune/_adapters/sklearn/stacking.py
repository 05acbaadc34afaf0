"""StackingClassifier and StackingRegressor: members are chosen as a blend, then combined anew."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch
from sklearn.utils.validation import has_fit_parameter

from ensprune._adapters.calling import shielded
from ensprune._adapters.sklearn.voting import Mixture, member_labels, template_of
from ensprune._pool.labels import as_labels, encode_known
from ensprune._pool.selection import Selection
from ensprune._utils.errors import InputError, UnsupportedError, listing


class Stacking(Mixture):
    """A subset has no final estimator that suits it until `refit` has seen held-out rows."""

    blends = False

    def __init__(self, model: Any, voting: str | None) -> None:
        super().__init__(model, voting)
        if len(self.members) == 1:
            raise UnsupportedError(
                f"Cannot prune this {type(model).__name__}: it has one member. Use compress."
            )
        if isinstance(model.final_estimator_, FrozenEstimator) or isinstance(self.classes, list):
            raise UnsupportedError(
                f"Cannot prune this {type(model).__name__}: it is multi-output, or its final "
                "estimator is frozen and so cannot be fitted to fewer members."
            )
        self.names = [name for name, member in model.named_estimators_.items() if member != "drop"]
        self.own_rule = True
        if not self.regression:
            self.hard = self._lacking_probabilities(voting) or self.hard
            self.labels = member_labels(self.members, self.classes)

    def subset(self, selection: Selection) -> Any:
        kept = sorted(selection.indices.tolist())
        members = {self.names[member]: self.members[member] for member in kept}
        templates = dict(self.model.estimators)
        small = copy.copy(self.model)
        small.estimators = [(name, template_of(templates[name], members[name])) for name in members]
        small.estimators_ = list(members.values())
        small.named_estimators_ = Bunch(**members)
        small.stack_method_ = [self.model.stack_method_[member] for member in kept]
        return copy.deepcopy(small)

    def refit(self, small: Any, rows: Any, y: Any, weights: Any) -> None:
        if len(small.estimators_) == len(self.members):
            return
        if not self.regression:
            y = encode_known(as_labels(y).reshape(1, -1), self.classes, ["y"])[0].astype(np.intp)
            if len(absent := np.setdiff1d(np.arange(len(self.classes)), y)):
                raise InputError(
                    "The final estimator of a stack is fitted again on these rows, so they must "
                    f"hold every class. They lack {listing(self.classes[absent])}."
                )
        final = clone(small.final_estimator_)
        if weights is not None and not has_fit_parameter(final, "sample_weight"):
            raise InputError(f"The final estimator, {type(final).__name__}, takes no weights.")
        options = {} if weights is None else {"sample_weight": weights}
        small.final_estimator_ = final.fit(small._transform(shielded(rows)), y, **options)
