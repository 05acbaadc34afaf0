"""scikit-learn's GradientBoosting and HistGradientBoosting models as flat trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.utils.validation import _check_monotonic_cst, validate_data

from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._adapters.sklearn import cart, native_categories
from ensprune._table import Table
from ensprune._task import Link, Task, apply_link
from ensprune._trees import FlatTrees, Rows
from ensprune._trees.assemble import (
    assemble,
    children,
    from_bitsets,
    in_rounds,
    statistics,
    to_bitsets,
    with_base_in_first_round,
    with_inner_values,
)
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError

# For each loss: the link, the factor from the model's scores to that link's, and `fits_mean`.
_LOSSES: dict[str, tuple[Link, float, bool]] = {
    "HalfSquaredError": ("identity", 1, True),
    "AbsoluteError": ("identity", 1, False),
    "HuberLoss": ("identity", 1, False),
    "PinballLoss": ("identity", 1, False),
    "HalfPoissonLoss": ("exp", 1, True),
    "HalfGammaLoss": ("exp", 1, True),
    "HalfTweedieLoss": ("exp", 1, True),
    "HalfBinomialLoss": ("logistic", 1, True),
    "ExponentialLoss": ("logistic", 2, True),
    "HalfMultinomialLoss": ("softmax", 1, True),
}
_HISTOGRAM_FIELDS = {
    "value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right",
    "gain", "depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx",
}  # fmt: skip


class _Boosted(TreeReader):
    def __init__(self, model: Any) -> None:
        self.model = model
        loss = model._loss
        name = type(loss).__name__
        if name not in _LOSSES or not type(loss).__module__.startswith("sklearn."):
            raise UnsupportedError(
                f"This {type(model).__name__} has the loss {name}, whose link is unknown. "
                "Fit it with one of the losses that scikit-learn names."
            )
        link, self.factor, fits_mean = _LOSSES[name]
        self.task = Task(getattr(model, "classes_", None), link)
        own_loss = {
            "AbsoluteError": Loss("mae"),
            "PinballLoss": Loss("pinball", getattr(loss.closs, "quantile", None)),
            "HalfPoissonLoss": Loss("poisson"),
            "HalfGammaLoss": Loss("gamma"),
            "HalfTweedieLoss": Loss("tweedie", getattr(loss.closs, "power", None)),
        }.get(name)
        self.promises = Promises(
            monotone=np.zeros(model.n_features_in_, np.int8),
            loss=own_loss,
            fits_mean=fits_mean and not getattr(model, "class_weight", None),
        )


class GradientTrees(_Boosted):
    """A constant, plus the learning rate times a sum of regression trees."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not _is_constant(model.init_):
            raise UnsupportedError(
                f"This {type(model).__name__} starts from init={type(model.init_).__name__}, "
                "which is not a constant. Fit it with the default init."
            )
        members = list(model.estimators_.ravel())
        value = np.concatenate([member.tree_.value[:, 0] for member in members])
        trees = cart.read_trees(
            members,
            value=value * (model.learning_rate * self.factor),
            column=np.arange(len(members)) % model.estimators_.shape[1],
            base=_start(model) * self.factor,
            link=self.task.link,
        )
        self.trees = with_inner_values(trees)
        self.n_categories = np.zeros(model.n_features_in_, np.intp)

    def encode(self, table: Table) -> Rows:
        checked = validate_data(
            self.model, table.data, reset=False, accept_sparse="csr", dtype=np.float32
        )
        return cart.as_rows(checked)

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float32)

    def builder(self) -> TreeBuilder:
        return GradientBuilder(self)


class HistogramTrees(_Boosted):
    """A baseline plus a sum of trees. Categorical columns come first in the encoded rows."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        bins = model._bin_mapper
        self.n_categories = np.where(bins.is_categorical_, list(map(len, bins.bin_thresholds_)), 0)
        numeric = ~np.isin(np.arange(model.n_features_in_), list(native_categories(model)))
        self._order = np.argsort(numeric, kind="stable")
        self.promises = replace(
            self.promises,
            monotone=_check_monotonic_cst(model, model.monotonic_cst)[self._order],
            # scikit-learn applies these positions to the reordered columns, as its trees do.
            interactions=model._check_interaction_cst(model.n_features_in_),
        )

        members = [member for members in model._predictors for member in members]
        nodes = np.concatenate([member.nodes for member in members])
        cart.check_layout(nodes.dtype.names, _HISTOGRAM_FIELDS)
        by_set = _by_set(nodes)
        bitsets = [m.raw_left_cat_bitsets[m.nodes["bitset_idx"][_by_set(m.nodes)]] for m in members]
        left_codes = from_bitsets(np.concatenate(bitsets))[:, : self.n_categories.max()]
        trees = assemble(
            sizes=[len(member.nodes) for member in members],
            left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
            right=nodes["right"].astype(np.intp),
            feature=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"],
            cover=nodes["count"],
            value=nodes["value"] * self.factor,
            column=np.arange(len(members)) % model.n_trees_per_iteration_,
            base=model._baseline_prediction * self.factor,
            link=self.task.link,
            category_set=np.where(by_set, np.cumsum(by_set) - 1, -1),
            goes_left=np.column_stack([left_codes, nodes["missing_go_to_left"][by_set]]),
        )
        self.trees = with_inner_values(trees)

    @property
    def positions(self) -> Array:
        return self._order

    def encode(self, table: Table) -> Rows:
        return np.ascontiguousarray(self.model._preprocess_X(table.data, reset=False), float)

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float64, categories=native_categories(self.model), order=self._order)

    def builder(self) -> TreeBuilder:
        return HistogramBuilder(self)


@dataclass
class GradientBuilder(TreeBuilder):
    """Writes each tree as a regression tree, and the base as a prior."""

    like: GradientTrees

    def build(self, trees: FlatTrees) -> Any:
        trees = in_rounds(trees)
        n_rounds = trees.n_trees // len(trees.base)
        rate = self.like.model.learning_rate or 1.0
        small = cart.emptied(
            self.like.model,
            "estimators_",
            n_estimators=n_rounds,
            n_estimators_=n_rounds,
            learning_rate=rate,
            init=None,
            init_=self._constant(trees),
        )
        small.estimators_ = (
            self.like.model.estimators_
        )  # `_start` has the first of them check its row.
        # A prior cannot hold every base exactly, so the first round carries what is left over.
        trees = with_base_in_first_round(trees, _start(small) * self.like.factor)
        trees = replace(trees, value=trees.value / (rate * self.like.factor))
        member = self.like.model.estimators_[0, 0]
        small.estimators_ = np.empty((n_rounds, len(trees.base)), object)
        small.estimators_.flat = cart.write_trees(
            trees, member, self.like.n_categories, self.like.promises.monotone
        )
        return small

    def _constant(self, trees: FlatTrees) -> Any:
        if self.like.task.regression:
            return DummyRegressor().fit([[0]], trees.base)
        prior = apply_link(trees.link, trees.base[None])[0].clip(1e-9, 1 - 1e-9)
        codes = np.arange(len(prior))
        return DummyClassifier().fit(codes[:, None], codes, sample_weight=prior)


@dataclass
class HistogramBuilder(TreeBuilder):
    """Writes each tree as an array of nodes."""

    like: HistogramTrees

    def build(self, trees: FlatTrees) -> Any:
        trees = in_rounds(trees)
        width = len(trees.base)
        small = cart.emptied(
            self.like.model,
            "_predictors",
            max_iter=trees.n_trees // width,
            _baseline_prediction=trees.base[None] / self.like.factor,
        )
        written = self._write(trees)
        small._predictors = [written[at : at + width] for at in range(0, len(written), width)]
        # Prediction reads the known categories, but not the bin edges: 2 kB a numeric column.
        no_edges = np.empty(0)
        for column in np.flatnonzero(self.like.n_categories == 0):
            small._bin_mapper.bin_thresholds_[column] = no_edges
        return small

    def _write(self, trees: FlatTrees) -> list[Any]:
        derived = statistics(trees)
        split = trees.is_split
        nodes = np.zeros(trees.n_nodes, self.like.model._predictors[0][0].nodes.dtype)
        nodes["left"], nodes["right"] = (side.clip(0) for side in children(trees))
        nodes["is_leaf"] = ~split
        nodes["feature_idx"] = np.where(split, trees.feature, 0)
        nodes["num_threshold"] = np.where(split & ~trees.categorical, trees.threshold, 0)
        nodes["missing_go_to_left"] = split & trees.missing_left
        nodes["is_categorical"] = trees.categorical
        nodes["value"] = derived.value[:, 0] / self.like.factor
        nodes["count"] = derived.count
        nodes["gain"] = np.where(split, derived.gain, -1)
        nodes["depth"] = derived.depth
        no_sets = to_bitsets(np.zeros((0, cart.MAX_CATEGORIES), bool))  # shared, so pickled once
        written = []
        for part in map(trees.nodes, range(trees.n_trees)):
            own = nodes[part].copy()
            by_set = np.flatnonzero(own["is_categorical"])
            own["bitset_idx"][by_set] = np.arange(len(by_set))
            marked = trees.left_codes(part.start + by_set, cart.MAX_CATEGORIES)
            bitsets = to_bitsets(marked) if len(by_set) else no_sets
            written.append(TreePredictor(own, bitsets, bitsets))  # A code is its own bin.
        return written


def _start(model: Any) -> Floats:
    """Return a GradientBoosting model's scores before its first tree."""
    row = np.zeros((1, model.n_features_in_), np.float32)
    return np.asarray(model._raw_predict_init(row)[0])


def _is_constant(init: Any) -> bool:
    if type(init) in (DummyClassifier, DummyRegressor):
        return bool(init.strategy != "stratified")
    return isinstance(init, str)


def _by_set(nodes: Array) -> Array:
    return np.asarray((nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0))
