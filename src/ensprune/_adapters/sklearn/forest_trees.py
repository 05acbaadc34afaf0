"""Forests and bagged trees as flat trees, and the Stacking form of their summed scores."""

import copy
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.sklearn import cart, native_categories
from ensprune._adapters.sklearn.bagging import TREES
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees, Rows
from ensprune._trees.assemble import in_rounds
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError

_ENOUGH_TREES = 100
_CRITERIA = {"absolute_error": Loss("mae"), "poisson": Loss("poisson")}


class ForestTrees(TreeReader):
    """The mean of decision trees that all read every column."""

    averaged = True

    def __init__(self, model: Any, listed: list[Any] | None = None) -> None:
        self.model = model
        self.task = Task.answering(getattr(model, "classes_", None))
        listed = listed or list(model.estimators_)
        _check_members(type(model).__name__, listed)
        # A pruned model lists a member once for each pick. It is read once, with that weight.
        places = list({id(member): place for place, member in enumerate(listed)}.values())
        self.members = [listed[place] for place in places]
        self.shares = np.array(list(Counter(map(id, listed)).values())) / len(listed)
        columns = self._columns(places)
        self.n_categories = _count_categories(model)
        # Medians, and the probabilities of classes that were reweighted, are not y's mean.
        reweighted = any(getattr(part, "class_weight", None) for part in (model, listed[0]))
        self.promises = Promises(
            monotone=self._shared_constraints(columns),
            bounds=cart.bounds_of(self.members) if self.task.regression else None,
            loss=_CRITERIA.get(listed[0].criterion),
            fits_mean=not reweighted and listed[0].criterion != "absolute_error",
        )
        value = self._values()
        self.trees = cart.read_trees(
            self.members,
            columns,
            int(self.n_categories.max()),
            value=value,
            column=np.zeros(len(places), np.intp),
            base=np.zeros(value.shape[1]),
            link=self.task.link,
        )

    def encode(self, table: Table) -> Rows:
        return cart.as_rows(self.model._validate_X_predict(table.data))

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float32, categories=native_categories(self.model))

    def builder(self) -> TreeBuilder:
        return ForestBuilder(self)

    def abridged(self) -> Self:
        if self.trees.n_trees <= _ENOUGH_TREES:
            return self
        first = self.trees.first(_ENOUGH_TREES)
        abridged = copy.copy(self)
        abridged.trees = replace(first, value=first.value / self.shares[:_ENOUGH_TREES].sum())
        return abridged

    def _values(self) -> Floats:
        """Return each node's share of the mean, with a column for each of the model's classes."""
        width = self.task.n_classes or 1
        value = np.zeros((sum(member.tree_.node_count for member in self.members), width))
        start = 0
        for member, share in zip(self.members, self.shares, strict=True):
            own = member.tree_.value[:, 0]
            known = slice(None) if own.shape[1] == width else member.classes_.astype(np.intp)
            value[start : start + len(own), known] = own * share
            start += len(own)
        return value

    def _shared_constraints(self, columns: list[Array] | None) -> Array:
        """A column is monotone if every tree that reads it is held to the same direction."""
        total = np.zeros(self.model.n_features_in_)
        n_readers = np.zeros(len(total))
        if self.members[0].monotonic_cst is not None:
            for k, member in enumerate(self.members):
                own = np.arange(len(total)) if columns is None else columns[k]
                np.add.at(total, own, member.monotonic_cst)
                np.add.at(n_readers, own, 1)
        return np.where(np.abs(total) == n_readers, np.sign(total), 0).astype(np.int8)

    def _columns(self, places: list[int]) -> list[Array] | None:
        return None


class BaggedTrees(ForestTrees):
    """The mean of decision trees that each read their own columns, and may miss a class."""

    def encode(self, table: Table) -> Rows:
        finite = "allow-nan" if self.members[0]._support_missing_values(np.empty(0)) else True
        checks = {"accept_sparse": "csr", "dtype": np.float32, "ensure_all_finite": finite}
        return cart.as_rows(validate_data(self.model, table.data, reset=False, **checks))

    def _columns(self, places: list[int]) -> list[Array]:
        return [self.model.estimators_features_[place] for place in places]

    def builder(self) -> TreeBuilder:
        return BaggingBuilder(self)


class StackedTrees(TreeReader):
    """One forest under a logistic regression: the form in which summed scores are written."""

    def __init__(self, model: Any) -> None:
        forest = adapter_for(model.estimators_[0]).trees(model.estimators_[0])
        assert isinstance(forest, ForestTrees)
        self.forest = forest
        self.model = model
        final = model.final_estimator_
        n_classes = len(model.classes_)
        self.task = Task(model.classes_, "logistic" if n_classes == 2 else "softmax")
        self.n_categories = forest.n_categories
        monotone = forest.promises.monotone * int(np.sign(final.coef_[0, 0]))
        self.promises = replace(forest.promises, monotone=monotone)
        # Each tree's even share goes to the base, which leaves the values small.
        even = np.repeat(forest.shares / n_classes, np.diff(forest.trees.starts))[:, None]
        uneven = (forest.trees.value - even)[:, -final.coef_.shape[1] :]
        self.trees = replace(
            forest.trees,
            value=uneven @ final.coef_.T,
            base=final.intercept_ + final.coef_.sum(axis=1) / n_classes,
            link=self.task.link,
        )

    def encode(self, table: Table) -> Rows:
        return self.forest.encode(table)

    def encoding(self, table: Table) -> Encoding:
        return self.forest.encoding(table)

    def builder(self) -> TreeBuilder:
        return StackBuilder(self)


@dataclass
class ForestBuilder(TreeBuilder):
    """Writes summed scores as a mean of trees: for classes, under a logistic regression."""

    like: ForestTrees

    def build(self, trees: FlatTrees) -> Any:
        trees = in_rounds(trees)
        trees = replace(trees, value=trees.value * trees.n_trees)  # The model takes their mean.
        if trees.link in ("identity", "mean"):
            return self._averaging(replace(trees, value=trees.value + trees.base))
        shares, gain = _as_shares(trees)
        return _stacked(self._averaging(replace(trees, value=shares)), gain, trees.base)

    def _averaging(self, trees: FlatTrees) -> Any:
        """Return a model of the parent's class that predicts the mean of these trees."""
        like = self.like
        small = cart.emptied(like.model, "estimators_", n_estimators=trees.n_trees)
        small.estimators_ = cart.write_trees(
            trees, like.members[0], like.n_categories, like.promises.monotone
        )
        return small


class BaggingBuilder(ForestBuilder):
    def _averaging(self, trees: FlatTrees) -> Any:
        small = super()._averaging(trees)
        # The written trees number the columns as X does, so one list serves them all.
        small.estimators_features_ = [np.arange(small.n_features_in_)] * trees.n_trees
        return small


@dataclass
class StackBuilder(TreeBuilder):
    """Writes a new forest under the stack's own labels."""

    like: StackedTrees

    def build(self, trees: FlatTrees) -> Any:
        stack = self.like.forest.builder().build(trees)
        stack.classes_ = stack._label_encoder.classes_ = np.copy(self.like.model.classes_)
        return stack


def _check_members(name: str, members: list[Any]) -> None:
    if members[0].n_outputs_ != 1:
        raise UnsupportedError(
            f"This {name} is multi-output. Fit one model for each output, as "
            "MultiOutputRegressor and MultiOutputClassifier do."
        )


def _count_categories(model: Any) -> Array:
    counts = np.zeros(model.n_features_in_, np.intp)
    for column, categories in native_categories(model).items():
        counts[column] = max(pd.notna(categories).sum(), 1)
    if counts.max() > cart.MAX_CATEGORIES:
        raise UnsupportedError(
            f"Column {counts.argmax()} of this {type(model).__name__} has {counts.max():,} "
            f"categories, and a split can list {cart.MAX_CATEGORIES}. Merge the rare ones and fit "
            "it again, or use prune to drop whole trees."
        )
    return counts


def holds_only_trees(model: Any) -> bool:
    """Whether a fitted Bagging is of trees, or a stack is a softmax of one forest. Others are."""
    if hasattr(model, "estimators_features_"):
        first = model.estimators_[0]
        # imbalanced-learn puts a sampler before each tree.
        sampled = len(getattr(first, "steps", ())) == 2 and hasattr(first[0], "fit_resample")
        return type(first[-1] if sampled else first) in TREES
    if not hasattr(model, "final_estimator_"):
        return True
    final = model.final_estimator_
    first = model.estimators_[0]
    return bool(
        model.stack_method_ == ["predict_proba"]
        and not model.passthrough
        and type(final) is LogisticRegression
        and final.solver != "liblinear"
        and getattr(final, "multi_class", "auto") in ("auto", "deprecated")
        and hasattr(first, "bootstrap")
        and isinstance(adapter_for(first).trees(first), ForestTrees)
    )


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
    n_classes = len(forest.classes_)
    final = LogisticRegression()
    vars(final).update(
        classes_=np.arange(n_classes),
        n_features_in_=len(base),
        coef_=gain * np.eye(len(base)),
        intercept_=base - gain / n_classes,
    )
    stack = StackingClassifier([("forest", forest)], LogisticRegression(), cv="prefit")
    vars(stack).update(
        estimators_=[forest],
        named_estimators_=Bunch(forest=forest),
        final_estimator_=final,
        stack_method_=["predict_proba"],
        _label_encoder=LabelEncoder(),
        _n_feature_outs=[len(base)],
    )
    stack.classes_ = stack._label_encoder.classes_ = forest.classes_
    if hasattr(forest, "feature_names_in_"):
        stack.feature_names_in_ = forest.feature_names_in_
    if get_config()["transform_output"] != "default":  # Named shares would make `final` warn.
        stack.set_output(transform="default")
    return stack
