"""Bagging for classes or values, over any base learner."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from sklearn.utils.validation import has_fit_parameter, validate_data

from ensprune._adapters.family import Family, as_values, copy_with, pick_counts, picks
from ensprune._adapters.sklearn.leaves import aligned, harden, tree_predictions
from ensprune._adapters.sklearn.voters import fitted_vote
from ensprune._adapters.wrappers import unwrap
from ensprune._pool.selection import Selection
from ensprune._pool.storage import Coded
from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter

TREES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)


class Bagging(Family):
    """The mean of members that each read their own columns, and may not know every class."""

    equal_weights = True

    def __init__(self, model: Any, voting: str | None) -> None:
        super().__init__(model, voting)
        self.has_proba = all(hasattr(member, "predict_proba") for member in self.members)
        if voting == "soft" and not (self.has_proba or self.regression):
            raise InputError(
                f"{parameter('voting', 'soft')} needs probabilities, and "
                f"{type(self.members[0]).__name__} has no predict_proba. "
                f"Leave {parameter('voting')} out to count votes, as the model itself does."
            )
        if not (self.has_proba or self.regression):
            self.hard = self.own_rule = True

    def prepare(self, X: Any) -> Any:
        return validate_data(
            self.model, X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False,
            reset=False,
        )  # fmt: skip

    def predictions(self, rows: Any, n_jobs: int | None, progress: bool) -> Coded | NDArray[Any]:
        if self.of_trees:
            return tree_predictions(self, rows, n_jobs, progress)
        return super().predictions(rows, n_jobs, progress)

    def output(self, member: int, rows: Any) -> NDArray[Any]:
        learner = self.members[member]
        columns = self.columns(member, rows)
        if self.regression:
            return as_values(learner.predict(columns), self.title(member))
        proba = self._proba(learner, columns)
        if not np.isfinite(proba).all():
            raise InputError(f"Member {member} predicts NaN or infinity. Check its fit.")
        return proba.argmax(axis=1) if self.hard else proba

    def subset(self, selection: Selection) -> Any:
        if self.hard and self.has_proba and not self.of_trees:
            return self._hard_vote(selection)
        small = self._keep(picks(selection))
        if self.hard and self.of_trees:
            harden(unwrap(member).final for member in small.estimators_)
        return small

    @property
    def n_training_rows(self) -> int | None:
        # A warm start keeps the seeds of its last round alone.
        known = len(getattr(self.model, "_seeds", ())) == len(self.members)
        return self.model._n_samples if known else None

    def bags(self) -> Iterator[NDArray[Any]]:
        return (bag for _, bag in self.model._get_estimators_indices())

    @property
    def of_trees(self) -> bool:
        return all(type(m) in TREES for m in self.members)

    def leaves(self, member: int, rows: Any) -> NDArray[np.intp]:
        leaves: NDArray[np.intp] = self.members[member].apply(self.columns(member, rows))
        return leaves

    def matches_refit(self, rows: Any, y: NDArray[Any]) -> bool | None:
        """Say whether its bag of these rows trains the first member again; None if unknown."""
        bag = next(self.bags())
        own = self.response(rows)
        again = self.refitted_response(rows, y, bag)
        if again is None or again.shape != own.shape:
            return None if again is None else False
        if np.abs(again - own).mean() <= 1e-4 * own.std() + 1e-12 * np.abs(own).max():
            return True
        # A learner that does not repeat itself proves nothing either way.
        return False if np.array_equal(again, self.refitted_response(rows, y, bag)) else None  # type: ignore[arg-type]

    def response(self, rows: Any, learner: Any = None) -> NDArray[Any]:
        """Return the finest output of the first member, or of a learner in its place."""
        learner = self.members[0] if learner is None else learner
        ways = ("decision_function", "predict_proba", "predict")
        ask = next(getattr(learner, way) for way in ways if hasattr(learner, way))
        return np.asarray(ask(self.columns(0, rows)), dtype=float).reshape(rows.shape[0], -1)

    def refitted_response(self, rows: Any, y: NDArray[Any], bag: Any) -> NDArray[Any] | None:
        """Fit a clone of the first member on a bag and return its `response`, if that can be."""
        columns = self.columns(0, rows)
        try:
            twin = clone(self.members[0])
            if has_fit_parameter(twin, "sample_weight"):
                twin.fit(columns, y, sample_weight=np.bincount(bag, minlength=len(y)))
            else:
                twin.fit(columns[bag], y[bag])
            return self.response(rows, twin)
        except Exception:  # The learner may need fit parameters, which are not kept.
            return None

    def columns(self, member: int, rows: Any) -> Any:
        """Return the columns that a member reads."""
        return rows[:, self.model.estimators_features_[member]]

    def _proba(self, member: Any, columns: Any) -> NDArray[Any]:
        if self.has_proba:
            return aligned(member.predict_proba(columns), member.classes_, len(self.classes))
        votes: NDArray[Any] = np.eye(len(self.classes))[member.predict(columns)]
        return votes

    def _keep(self, kept: list[int], **changes: Any) -> Any:
        model = self.model
        if model.estimator is not None:  # The template may have been fitted before it was given.
            changes["estimator"] = changes["estimator_"] = clone(model.estimator)
            if model.estimator_ is not model.estimator:
                changes["estimator_"] = clone(model.estimator_)
        small = copy_with(
            model,
            [model.estimators_[member] for member in kept],
            estimators_features_=[model.estimators_features_[member] for member in kept],
            **changes,
        )
        if vars(small).pop("_seeds", None) is not None and self.n_training_rows:
            small._seeds = model._seeds[kept]
        return small

    def _hard_vote(self, selection: Selection) -> Any:
        """Build a VotingClassifier. Each voter is a bag of one, which checks and picks columns."""
        codes = np.arange(len(self.classes))
        voters = {f"member_{i}": self._keep([i], classes_=codes) for i in selection.indices}
        vote = fitted_vote(voters, pick_counts(selection), self.classes, "hard")
        if hasattr(self.model, "feature_names_in_"):
            vote.feature_names_in_ = self.model.feature_names_in_.copy()
        return vote
