"""Models of any kind, side by side: in a VotingClassifier, a VotingRegressor, a list or a dict."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Bunch

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.columns import check_column_order, feature_names
from ensprune._adapters.family import Family, as_values
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.sklearn.voters import fitted_vote, predicting_codes, with_all_classes
from ensprune._adapters.wrappers import unwrap
from ensprune._pool import validation
from ensprune._pool.labels import as_labels, distinct, encode_known
from ensprune._pool.selection import Selection
from ensprune._table import Table
from ensprune._task import Threshold
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.spelling import parameter


class Mixture(Family):
    """Named members that each take X as the user gave it."""

    names: list[str]
    labels: list[NDArray[Any]]  # for each member, what it calls the classes

    def prepare(self, X: Any) -> Any:
        for member, model in enumerate(self.members):
            # Steps may pick columns by name, and an ensemble checks them itself.
            if not (unwrap(model).steps or hasattr(model, "estimators_")):
                check_column_order(unwrap(model).final, Table.of(X), self.title(member))
        return X

    def output(self, member: int, rows: Any) -> NDArray[Any]:
        model = self.members[member]
        title = self.title(member)
        with reading_rows(title):
            ask = model.predict if self.hard or self.regression else model.predict_proba
            answer = np.asarray(ask(shielded(rows)))
        if self.regression:
            return as_values(answer, title)
        if self.hard:
            answer = answer[:, 0] if _predicts_column(model) else answer
            codes: NDArray[Any] = encode_known(answer.reshape(1, -1), self.labels[member], [title])
            return codes.reshape(answer.shape)
        columns = self._columns(member)
        if answer.shape[1:] != columns.shape:
            raise InputError(
                f"{title} gives probabilities of shape {answer.shape}, but needs a column for "
                f"each of its {len(columns)} classes. Check its predict_proba and its classes_."
            )
        proba = np.zeros((len(answer), len(self.classes)))
        proba[:, columns] = answer
        return proba

    def _voter(self, member: int) -> Any:
        """Return a member in the form that scikit-learn's vote needs."""
        model = self.members[member]
        codes = np.arange(len(self.classes))
        if self.regression:
            return model
        if self.hard and _predicts_column(model):  # Its label is its most probable class.
            return with_all_classes(model, self._columns(member), codes)
        if self.hard:
            labels = self.labels[member]
            own = np.asarray(getattr(model, "classes_", [""]))
            coded = own.dtype.kind in "iu" and np.array_equal(labels, codes)
            return model if coded else predicting_codes(model, labels)
        columns = self._columns(member)
        complete = np.array_equal(columns, codes)
        return model if complete else with_all_classes(model, columns, self.classes)

    def _columns(self, member: int) -> NDArray[Any]:
        """Return the class of each column of a member's probabilities, as a code."""
        labels = self.labels[member]
        own = as_labels(getattr(self.members[member], "classes_", labels))
        codes: NDArray[Any] = encode_known(own[None], labels, [self.title(member)])[0]
        return codes

    def _lacking_probabilities(self, voting: str | None) -> bool:
        lacking = [i for i, model in enumerate(self.members) if not hasattr(model, "predict_proba")]
        if lacking and voting == "soft":
            raise InputError(
                f"{parameter('voting', 'soft')} needs probabilities, and "
                f"{self.title(lacking[0])} has no predict_proba. "
                f"Leave {parameter('voting')} out to count votes."
            )
        return bool(lacking)


class Voting(Mixture):
    """VotingClassifier and VotingRegressor."""

    def __init__(self, model: Any, voting: str | None) -> None:
        super().__init__(model, voting)
        active = [i for i, (_, template) in enumerate(model.estimators) if template != "drop"]
        self.names = [model.estimators[i][0] for i in active]
        if self.names != [name for name, m in model.named_estimators_.items() if m != "drop"]:
            raise InputError(
                f"The estimators of this {type(model).__name__} were changed after it was fitted. "
                "Fit it again."
            )
        if model.weights is not None:
            given = validation.weights(
                model.weights, len(model.estimators), "weights", "estimators"
            )
            self.weights = np.asarray(given)[active]
        if not self.regression:
            self._lacking_probabilities(voting)
            self.hard = (voting or model.voting) == "hard"
            self.own_rule = voting in (None, model.voting)
            self.labels = member_labels(self.members, self.classes)

    def subset(self, selection: Selection) -> Any:
        voters = {self.names[member]: self._voter(member) for member in selection.indices}
        small = copy.copy(self.model)
        templates = dict(self.model.estimators)
        small.estimators = [(name, template_of(templates[name], voters[name])) for name in voters]
        small.estimators_ = list(voters.values())
        small.named_estimators_ = Bunch(**voters)
        small.weights = self.kept_weights(selection)
        if not self.regression:
            small.voting = "hard" if self.hard else "soft"
        return copy.deepcopy(small)


class Collection(Mixture):
    """A dict of fitted models, or a list of them or of (name, model) pairs."""

    def __init__(self, model: Any, voting: str | None) -> None:
        self.model = model
        self.weights = None
        self.own_rule = False
        self.names, self.members = _named(model)
        tasks = [_task(member, self.title(i)) for i, member in enumerate(self.members)]
        if "classes" in tasks and "values" in tasks:
            raise InputError(
                f"{self.title(tasks.index('classes'))} is a classifier, but "
                f"{self.title(tasks.index('values'))} is a regressor. Pass models of one task."
            )
        self.regression = "classes" not in tasks
        self.task_known = any(tasks)
        self.classes = np.empty(0) if self.regression else _all_classes(self.members)
        self.labels = [self.classes] * len(self.members)
        # A mean of probabilities would pass over the members' own thresholds.
        decide = voting is None and any(unwrap(member).threshold for member in self.members)
        self.hard = not self.regression and (
            self._lacking_probabilities(voting) or voting == "hard" or decide
        )

    def mean_threshold(self) -> Threshold | None:
        """Average the levels for the second class, if any is set and all give probabilities."""
        thresholds = [unwrap(member).threshold for member in self.members]
        if not any(thresholds) or len(self.classes) != 2 or self._lacking_probabilities(None):
            return None
        levels = np.full(len(thresholds), 0.5)
        for member, own in enumerate(thresholds):
            if own is not None:
                for_second = self._columns(member)[own.positive] == 1
                levels[member] = own.level if for_second else 1 - own.level
        return Threshold(1, float(levels.mean()))

    def output(self, member: int, rows: Any) -> NDArray[Any]:
        if self.task_known:
            return super().output(member, rows)
        with reading_rows(self.title(member)):
            answer = np.asarray(self.members[member].predict(shielded(rows)))
        if answer.dtype.kind != "f":
            raise InputError(
                f"{self.title(member)} predicts {answer.dtype} and does not say whether those are "
                "labels. Give a classifier a classes_ attribute; let a regressor predict floats."
            )
        return as_values(answer, self.title(member))

    def subset(self, selection: Selection) -> Any:
        voters = {self.names[member]: self._voter(member) for member in selection.indices}
        voting = None if self.regression else "hard" if self.hard else "soft"
        vote = fitted_vote(voters, self.kept_weights(selection), self.classes, voting)
        if (names := feature_names(self.members)) is not None:
            vote.feature_names_in_ = np.array(names, object)
        return copy.deepcopy(vote)


def member_labels(members: list[Any], classes: NDArray[Any]) -> list[NDArray[Any]]:
    """Members are fitted on codes, but a frozen one keeps its labels."""
    codes = np.arange(len(classes))
    known = (np.sort(getattr(member, "classes_", codes)) for member in members)
    return [codes if np.array_equal(own, codes) else classes for own in known]


def _predicts_column(model: Any) -> bool:
    parts = unwrap(model)
    return parts.threshold is None and adapter_for(parts.final).predicts_column(parts.final)


def _named(models: Any) -> tuple[list[str], list[Any]]:
    if not models:
        raise InputError(f"The {type(models).__name__} of models is empty. Pass at least one.")
    if isinstance(models, Mapping):
        pairs = list(models.items())
    elif all(isinstance(item, tuple) and len(item) == 2 for item in models):
        pairs = list(models)
    else:
        pairs = list(enumerate(models))
    return [str(name) for name, _ in pairs], [model for _, model in pairs]


def _task(model: Any, title: str) -> str | None:
    """Check a member, and say whether it predicts "classes" or "values", if it tells."""
    final = unwrap(model).final
    if not hasattr(model, "predict"):
        raise UnsupportedError(
            f"{title}, of type {type(model).__name__}, has no predict method. Pass fitted models; "
            "for predictions, use select on a Pool."
        )
    if adapter_for(final).is_regressor(final):
        return "values"
    labelled = adapter_for(model).classes(model) is not None
    if isinstance(final, BaseEstimator) and is_classifier(final) and not labelled:
        raise InputError(f"{title} has no classes_, so it seems not fitted. Call fit first.")
    return "classes" if labelled or hasattr(model, "predict_proba") else None


def _all_classes(members: list[Any]) -> NDArray[Any]:
    recorded = (adapter_for(model).classes(model) for model in members)
    known = [classes for classes in recorded if classes is not None]
    if not known:
        raise InputError(
            "No member has a classes_ attribute. Set it to the label of each column of "
            "predict_proba, in order."
        )
    if any(np.ndim(label) for classes in known for label in classes):
        raise UnsupportedError(
            "A member is multi-output. Pass models that predict one label a row."
        )
    labels = [label for classes in known for label in as_labels(classes).tolist()]
    return distinct(np.array(labels, dtype=object), "The members' classes_")


def template_of(template: Any, voter: Any) -> Any:
    """Return what stands in `estimators`, which must not be a second fitted copy of the member."""
    return voter if template is voter else clone(template)
