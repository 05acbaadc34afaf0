"""Random forests, extra trees and bagged trees, and the Stacking form of their summed scores."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from ensprune._adapters.bagging import TREES
from ensprune._adapters.flat import cart
from ensprune._trees.assemble import in_rounds
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError


class ForestTrees(cart.SklearnTrees):
    """The mean of decision trees that all read every column."""

    averaged = True

    def __init__(self, model: Any) -> None:
        self.model, self.classes = model, getattr(model, "classes_", None)
        name, listed = type(model).__name__, self._listed()
        if other := next((type(m).__name__ for m in listed if type(m) not in TREES), None):
            raise UnsupportedError(
                f"This {name} holds {other} members, and only decision trees can be cut or "
                "exported. Use prune to drop whole members."
            )
        if listed[0].n_outputs_ != 1:
            raise UnsupportedError(f"This {name} is multi-output. Fit one model for each output.")
        # A pruned model lists a member once for each pick. It is read once, with that weight.
        places = {id(member): place for place, member in enumerate(listed)}
        self.members = [listed[place] for place in places.values()]
        self.picks = np.array(list(Counter(map(id, listed)).values()))
        self.fits_mean = _fits_mean(model, listed[0])
        value = self._values()
        self.trees = cart.read_trees(
            self.members,
            self._columns(list(places.values())),
            value=value,
            column=np.zeros(len(places), np.intp),
            base=np.zeros(value.shape[1]),
            link="identity" if self.classes is None else "mean",
        )

    def encode(self, X: Any) -> Array:
        return cart.dense(self.model._validate_X_predict(X))

    def build(self, trees: FlatTrees) -> Any:
        cart.warn_if_monotonic(self.members[:1])
        trees = in_rounds(trees)
        picks = np.ones(trees.n_trees, np.intp)
        if trees.link == "mean":  # Repeated as in the parent, so that leaves stay probabilities.
            sources, _ = cart.sources_of(trees, [m.tree_.node_count for m in self.members])
            picks = np.where(sources < 0, 1, self.picks[sources])
        factor = np.repeat(picks.sum() / picks, np.diff(trees.starts))[:, None]
        if trees.link in ("identity", "mean"):
            return self._averaging(cart.scaled(trees, factor, trees.base), picks)
        shares, gain = _as_shares(cart.scaled(trees, factor))
        forest = self._averaging(replace(trees, value=shares), picks)
        return _stacked(forest, gain, trees.base)

    def _values(self) -> Floats:
        """Return each node's share of the mean, with a column for each of the model's classes."""
        width = 1 if self.classes is None else len(self.classes)
        value, start = np.zeros((sum(m.tree_.node_count for m in self.members), width)), 0
        for member, weight in zip(self.members, self.picks / self.picks.sum(), strict=True):
            own = member.tree_.value[:, 0]
            part, start = value[start : start + len(own)], start + len(own)
            if own.shape[1] == width:
                np.multiply(own, weight, out=part)
            else:
                part[:, member.classes_.astype(np.intp)] = own * weight
        return value

    def _listed(self) -> list[Any]:
        return list(self.model.estimators_)

    def _columns(self, places: list[int]) -> list[Array] | None:
        return None

    def _averaging(self, trees: FlatTrees, picks: Array) -> Any:
        """Return a model of the parent's class that predicts the mean of these trees."""
        written = cart.write_trees(trees, self.members, self.model.n_features_in_)
        small = self._emptied(int(picks.sum()))
        small.estimators_ = [written[tree] for tree in np.repeat(range(len(written)), picks)]
        return small

    def _emptied(self, size: int) -> Any:
        return cart.emptied(self.model, "estimators_", n_estimators=size)


class BaggedTrees(ForestTrees):
    """The mean of decision trees that each read their own columns, and may miss a class."""

    def encode(self, X: Any) -> Array:
        finite = "allow-nan" if self.members[0]._support_missing_values(np.empty(0)) else True
        checks = {"accept_sparse": "csr", "dtype": np.float32, "ensure_all_finite": finite}
        return cart.dense(validate_data(self.model, X, reset=False, **checks))

    def _columns(self, places: list[int]) -> list[Array]:
        return [self.model.estimators_features_[place] for place in places]

    def _emptied(self, size: int) -> Any:
        # The written trees number the columns as X does, so one list serves them all.
        columns = [np.arange(self.model.n_features_in_)] * size
        return cart.emptied(
            self.model, "estimators_", n_estimators=size, estimators_features_=columns
        )


class BalancedBaggedTrees(BaggedTrees):
    """Each tree stands behind a sampler, which acts in fit alone and is not written back."""

    def _listed(self) -> list[Any]:
        return [m[-1] if hasattr(m, "steps") else m for m in self.model.estimators_]


class StackedTrees(cart.SklearnTrees):
    """One forest under a logistic regression: the form in which summed scores are written."""

    def __init__(self, model: Any, forest: ForestTrees) -> None:
        self.model, self.forest, self.classes = model, forest, model.classes_
        self.fits_mean = forest.fits_mean
        final, trees, n_classes = model.final_estimator_, forest.trees, len(model.classes_)
        # Each tree's even share goes to the base, which leaves the values small.
        weight = np.repeat(forest.picks / forest.picks.sum(), np.diff(trees.starts))[:, None]
        uneven = (trees.value - weight / n_classes)[:, -final.coef_.shape[1] :]
        self.trees = replace(
            trees,
            value=uneven @ final.coef_.T,
            base=final.intercept_ + final.coef_.sum(axis=1) / n_classes,
            link="logistic" if n_classes == 2 else "softmax",
        )

    @staticmethod
    def fits(model: Any) -> bool:
        """Whether a fitted StackingClassifier is a softmax of one member's probabilities."""
        final = model.final_estimator_
        return bool(
            model.stack_method_ == ["predict_proba"]
            and not model.passthrough
            and type(final) is LogisticRegression
            and final.solver != "liblinear"
            and getattr(final, "multi_class", "auto") in ("auto", "deprecated")
        )

    def encode(self, X: Any) -> Array:
        return self.forest.encode(X)

    def build(self, trees: FlatTrees) -> Any:
        stack = self.forest.build(trees)
        stack.classes_ = stack._label_encoder.classes_ = self.model.classes_.copy()
        return stack


def _fits_mean(model: Any, member: Any) -> bool:
    """Medians, and probabilities of classes that were reweighted or resampled, are not y's mean."""
    reweighted = any(getattr(part, "class_weight", None) for part in (model, member))
    resampled = hasattr(model, "sampling_strategy")
    return not (reweighted or resampled or member.criterion == "absolute_error")


def _as_shares(trees: FlatTrees) -> tuple[Floats, float]:
    """Store scores z as probabilities 1/K + z/gain, which every reader of forests accepts."""
    scores = np.where(trees.right[:, None] < 0, trees.value, 0)
    if trees.link == "logistic":
        scores = np.hstack([-scores, scores])
    else:
        scores = scores - scores.mean(axis=1, keepdims=True)
    n_classes = scores.shape[1]
    # A power of two divides exactly.
    gain = float(2 ** np.ceil(np.log2(max(n_classes * np.abs(scores).max(), 1))))
    return 1 / n_classes + scores / gain, gain


def _stacked(forest: Any, gain: float, base: Floats) -> Any:
    """Put a logistic regression on the forest that turns its shares back into scores."""
    n_classes, final = len(forest.classes_), LogisticRegression()
    final.classes_, final.n_features_in_ = np.arange(n_classes), len(base)
    final.coef_, final.intercept_ = gain * np.eye(len(base)), base - gain / n_classes
    stack = StackingClassifier([("forest", forest)], LogisticRegression(), cv="prefit")
    stack.estimators_, stack.named_estimators_ = [forest], Bunch(forest=forest)
    stack.final_estimator_, stack.stack_method_ = final, ["predict_proba"]
    stack._label_encoder, stack._n_feature_outs = LabelEncoder(), [len(base)]
    stack.classes_ = stack._label_encoder.classes_ = forest.classes_
    if hasattr(forest, "feature_names_in_"):
        stack.feature_names_in_ = forest.feature_names_in_
    if get_config()["transform_output"] != "default":  # Named shares would make `final` warn.
        stack.set_output(transform="default")
    return stack
