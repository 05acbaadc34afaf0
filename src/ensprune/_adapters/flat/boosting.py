"""scikit-learn's GradientBoosting and HistGradientBoosting models."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.utils.validation import validate_data

from ensprune._adapters.flat import cart
from ensprune._trees.assemble import assemble, children, depths, in_rounds, with_inner_values
from ensprune._trees.flat import FlatTrees, Link, apply_link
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


class GradientTrees(cart.SklearnTrees):
    """A constant, plus the learning rate times a sum of regression trees."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes = model, getattr(model, "classes_", None)
        link, self.factor, self.fits_mean = _read_loss(model)
        if not _is_constant(model.init_):
            raise UnsupportedError(
                f"This {type(model).__name__} starts from init={type(model.init_).__name__}, "
                "which is not a constant. Fit it with the default init."
            )
        self.members = list(model.estimators_.ravel())
        value = np.concatenate([member.tree_.value[:, 0] for member in self.members])
        self.trees = cart.read_trees(
            self.members,
            value=value * (model.learning_rate * self.factor),
            column=np.arange(len(self.members)) % model.estimators_.shape[1],
            base=self._start(model),
            link=link,
        )

    def encode(self, X: Any) -> Array:
        checks = {"accept_sparse": "csr", "dtype": np.float32}
        return cart.dense(validate_data(self.model, X, reset=False, **checks))

    def build(self, trees: FlatTrees) -> Any:
        trees, width = in_rounds(trees), len(trees.base)
        rounds, rate = trees.n_trees // width, self.model.learning_rate or 1.0
        small = cart.emptied(
            self.model, "estimators_", n_estimators=rounds, n_estimators_=rounds,
            learning_rate=rate, init=None, init_=self._constant(trees),
        )  # fmt: skip
        # A prior cannot hold every base exactly, so the first round carries what is left over.
        small.estimators_ = self.model.estimators_
        value, rest = trees.value.astype(float), trees.base - self._start(small)
        for tree in range(width):
            value[trees.nodes(tree)] += rest[tree]
        trees = replace(trees, value=value / (rate * self.factor))
        small.estimators_ = np.empty((rounds, width), object)
        small.estimators_.flat = cart.write_trees(trees, self.members, small.n_features_in_)
        return small

    def _start(self, model: Any) -> Floats:
        row = np.zeros((1, model.n_features_in_), np.float32)
        return np.asarray(model._raw_predict_init(row)[0] * self.factor)

    def _constant(self, trees: FlatTrees) -> Any:
        if self.classes is None:
            return DummyRegressor().fit([[0]], trees.base)
        prior = apply_link(trees.link, trees.base[None])[0].clip(1e-9, 1 - 1e-9)
        codes = np.arange(len(prior))
        return DummyClassifier().fit(codes[:, None], codes, sample_weight=prior)


class HistogramTrees(cart.SklearnTrees):
    """A baseline plus a sum of trees, which may split on sets of categories."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes = model, getattr(model, "classes_", None)
        link, self.factor, fits_mean = _read_loss(model)
        self.fits_mean = fits_mean and not getattr(model, "class_weight", None)
        self.members = [member for members in model._predictors for member in members]
        nodes = np.concatenate([member.nodes for member in self.members])
        by_category = (nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0)
        self.trees = assemble(
            left=[_child(member.nodes, "left") for member in self.members],
            right=[_child(member.nodes, "right") for member in self.members],
            feature=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"],
            value=nodes["value"] * self.factor,
            column=np.arange(len(self.members)) % model.n_trees_per_iteration_,
            base=model._baseline_prediction * self.factor,
            link=link,
            category_set=np.where(by_category, np.cumsum(by_category) - 1, -1),
            goes_left=self._goes_left(nodes[by_category]) if by_category.any() else None,
        )

    def encode(self, X: Any) -> Array:
        # Categorical columns come first here, and an unknown category is NaN.
        return np.ascontiguousarray(self.model._preprocess_X(X, reset=False), float)

    def build(self, trees: FlatTrees) -> Any:
        cart.warn_if_monotonic([self.model])
        trees, width = in_rounds(trees), len(trees.base)
        small = cart.emptied(
            self.model, "_predictors", max_iter=trees.n_trees // width,
            _baseline_prediction=trees.base[None] / self.factor,
        )  # fmt: skip
        written = self._write(trees)
        small._predictors = [written[at : at + width] for at in range(0, len(written), width)]
        # Prediction reads the known categories, but not the bin edges: 2 kB a numeric column.
        bins, no_edges = small._bin_mapper, np.empty(0)
        pairs = zip(bins.bin_thresholds_, bins.is_categorical_, strict=True)
        bins.bin_thresholds_ = [known if categorical else no_edges for known, categorical in pairs]
        return small

    def _goes_left(self, splits: Array) -> Array:
        """Unpack the bitsets of the categorical splits. Any other code counts as missing."""
        words = np.concatenate([m.raw_left_cat_bitsets[_bitsets(m.nodes)] for m in self.members])
        known = self.model._bin_mapper.bin_thresholds_
        codes = np.arange(max(len(known[f]) for f in np.unique(splits["feature_idx"])))
        return np.column_stack(
            [words[:, codes // 32] >> codes % 32 & 1, splits["missing_go_to_left"]]
        )

    def _write(self, trees: FlatTrees) -> list[Any]:
        records = [member.nodes for member in self.members]
        nodes, leaf = cart.copied_nodes(trees, records, records[0].dtype), trees.right < 0
        nodes["count"][trees.origin < 0] = 1
        nodes["value"] = with_inner_values(trees, nodes["count"])[:, 0] / self.factor
        nodes["is_leaf"], nodes["depth"], nodes["gain"][leaf] = leaf, depths(trees), -1
        for name in ("feature_idx", "num_threshold", "is_categorical", "bitset_idx"):
            nodes[name][leaf] = 0
        sources, _ = cart.sources_of(trees, [len(own) for own in records])
        written, no_sets = [], self.members[0].raw_left_cat_bitsets[:0].copy()
        for tree, source in enumerate(sources):
            own, member = nodes[trees.nodes(tree)].copy(), self.members[source]
            own["left"], own["right"] = (side.clip(0) for side in children(trees, tree))
            kept = _bitsets(own)
            own["bitset_idx"][own["is_categorical"] == 1] = np.arange(len(kept))
            sets = (member.binned_left_cat_bitsets, member.raw_left_cat_bitsets)
            written.append(TreePredictor(own, *(s[kept] if len(kept) else no_sets for s in sets)))
        return written


def _read_loss(model: Any) -> tuple[Link, float, bool]:
    loss = type(model._loss)
    if loss.__name__ not in _LOSSES or not loss.__module__.startswith("sklearn."):
        raise UnsupportedError(
            f"This {type(model).__name__} has the loss {loss.__name__}, whose link is unknown. "
            "Fit it with one of the losses that scikit-learn names."
        )
    return _LOSSES[loss.__name__]


def _is_constant(init: Any) -> bool:
    if type(init) in (DummyClassifier, DummyRegressor):
        return bool(init.strategy != "stratified")
    return isinstance(init, str)


def _child(nodes: Array, side: str) -> Array:
    return np.where(nodes["is_leaf"], -1, nodes[side].astype(np.intp))


def _bitsets(nodes: Array) -> Array:
    """List the bitset of each categorical split in one tree."""
    return np.asarray(nodes["bitset_idx"][(nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0)])
