"""Flat trees from scikit-learn's decision trees and back, and what its ensembles share."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED, Tree

from ensprune._table import Table
from ensprune._task import Bounds
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._trees.assemble import assemble, children, from_bitsets, statistics, to_bitsets
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError, listing

MAX_CATEGORIES = 256  # the bits of a split's set
_LARGEST = 1e30  # scikit-learn's trees add values up in float32 to check that they are finite

_NODE_FIELDS = {
    "left_child", "right_child", "feature", "threshold", "impurity", "n_node_samples",
    "weighted_n_node_samples", "missing_go_to_left",
}  # fmt: skip
_CATEGORY_FIELDS = {"left_cat_bitset", "split_kind"}  # from scikit-learn 1.10 on
# The values of `split_kind`. Extra trees draw a set by hashing each code with a seed.
_LEAF = -1
_THRESHOLD = 0
_BITSET = 1
_HASH = 2

# What describes the training run, or grows with its rows. Prediction reads none of it.
_STALE = (
    "oob_score_", "oob_scores_", "oob_improvement_", "oob_decision_function_", "oob_prediction_",
    "train_score_", "validation_score_", "_sample_weight", "_n_samples", "_n_samples_bootstrap",
    "_seeds", "_rng", "_feature_subsample_rng", "_scorer", "samplers_", "pipelines_",
    "_raw_predict",  # Early stopping by a scorer leaves this method behind, bound to the parent.
)  # fmt: skip


def check_layout(found: Any, *known: set[Any]) -> None:
    """Refuse nodes with fields or kinds that are not known here, which could route otherwise."""
    if set(found) not in known:
        raise UnsupportedError(
            f"scikit-learn {sklearn.__version__} stores its trees in a layout that this ensprune "
            f"does not know (it differs in {listing(sorted(set(found) ^ known[-1]))}). Upgrade "
            "ensprune, or train the model with scikit-learn 1.10 or earlier."
        )


def read_trees(
    members: Sequence[Any], columns: Sequence[Array] | None = None, n_codes: int = 0, **rest: Any
) -> FlatTrees:
    """Assemble decision trees, each of which may read its own `columns` of X.

    `n_codes` is the most categories in a column, if the ensemble encodes any for its trees.
    """
    check_layout(NODE_DTYPE.names, _NODE_FIELDS, _NODE_FIELDS | _CATEGORY_FIELDS)
    if not n_codes and any(getattr(m, "is_categorical_", None) is not None for m in members):
        raise UnsupportedError(
            "Its trees each number their own categories, so they share no reading of the rows. "
            "Use a RandomForest or ExtraTrees model with categorical_features, alone."
        )
    trees = [member.tree_ for member in members]

    def gather(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    features = [tree.feature for tree in trees]
    if columns is not None:
        features = [own.take(f, mode="clip") for own, f in zip(columns, features, strict=True)]
    missing_left = gather("missing_go_to_left")
    if "split_kind" in NODE_DTYPE.names:
        kind = gather("split_kind")
        kinds = {_LEAF, _THRESHOLD, _BITSET, _HASH}
        check_layout(kinds.union(np.unique(kind).tolist()), kinds)
        if (by_set := kind > _THRESHOLD).any():
            bitsets = np.concatenate([t._left_cat_bitset[t.split_kind > _THRESHOLD] for t in trees])
            left_codes = _left_codes(kind[by_set], bitsets, n_codes)
            rest["goes_left"] = np.column_stack([left_codes, missing_left[by_set]])
            rest["category_set"] = np.where(by_set, np.cumsum(by_set) - 1, -1)
    return assemble(
        sizes=[tree.node_count for tree in trees],
        left=gather("children_left"),
        right=gather("children_right"),
        feature=np.concatenate(features).clip(0),
        threshold=gather("threshold"),
        missing_left=missing_left,
        cover=gather("weighted_n_node_samples"),
        **rest,
    )


def _left_codes(kind: Array, bitsets: Array, n_codes: int) -> Array:
    """Return (splits, codes). The hash is Wellons' lowbias32, with its seed in the first word."""
    mixed = bitsets[:, :1] ^ np.arange(n_codes, dtype=np.uint32)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> np.uint32(shift))) * np.uint32(factor)
    return np.where(kind[:, None] == _HASH, mixed % 2 == 1, from_bitsets(bitsets)[:, :n_codes])


def bounds_of(members: Sequence[Any]) -> Bounds:
    """Return the least and the most that any of some regression trees answers."""
    values = np.concatenate([member.tree_.value.ravel() for member in members])
    return Bounds(float(values.min()), float(values.max()))


def write_trees(trees: FlatTrees, like: Any, n_categories: Array, monotone: Array) -> list[Any]:
    """Make a decision tree of each flat one, with the parameters of the tree `like`."""
    derived = statistics(trees)
    leaf = trees.is_leaf
    nodes = np.zeros(trees.n_nodes, NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = children(trees)
    nodes["feature"] = np.where(leaf, TREE_UNDEFINED, trees.feature)
    nodes["threshold"] = np.where(leaf | trees.categorical, TREE_UNDEFINED, trees.threshold)
    nodes["missing_go_to_left"] = trees.missing_left & ~leaf
    nodes["impurity"] = derived.impurity
    nodes["n_node_samples"] = derived.count
    nodes["weighted_n_node_samples"] = derived.cover
    width = trees.value.shape[1]
    shape = [len(n_categories), np.array([width], np.intp), 1]
    if "split_kind" in NODE_DTYPE.names:
        by_set = np.flatnonzero(trees.categorical)
        nodes["split_kind"] = np.where(leaf, _LEAF, _THRESHOLD)
        nodes["split_kind"][by_set] = _BITSET
        nodes["left_cat_bitset"][by_set] = to_bitsets(trees.left_codes(by_set, MAX_CATEGORIES))
        shape.append(np.where(n_categories > 0, n_categories, -1).astype(np.intp))
    blank = _blank_tree(like, width, monotone)
    written = []
    for own in map(trees.nodes, range(trees.n_trees)):
        member = copy.copy(blank)
        member.tree_ = Tree(*shape)
        member.tree_.__setstate__(
            {
                "max_depth": int(derived.depth[own].max()),
                "node_count": len(nodes[own]),
                "nodes": nodes[own],
                "values": np.ascontiguousarray(derived.value[own, None]),
            }
        )
        written.append(member)
    return written


def _blank_tree(member: Any, width: int, monotone: Array) -> Any:
    """Return a tree like `member`, but for its nodes, that knows every column and class."""
    blank = copy.copy(member)
    vars(blank).update(
        n_features_in_=len(monotone),
        random_state=None,
        monotonic_cst=monotone.tolist() if monotone.any() else None,
        tree_=None,
    )
    if is_classifier(member):
        blank.classes_ = np.arange(width, dtype=member.classes_.dtype)
        blank.n_classes_ = width
    return copy.deepcopy(blank)


def is_compressed(model: Any) -> bool:
    """Whether this is a forest or Bagging of written trees, alone or as a stack's one member.

    Training gives every tree a seed, and leaves the number of its rows behind.
    """
    state = getattr(model, "__dict__", {})
    members = state.get("estimators_", ())
    if "final_estimator_" in state:
        return len(members) == 1 and is_compressed(members[0])
    if "bootstrap" not in state or "_n_samples" in state or not len(members):
        return False
    return all(hasattr(tree, "tree_") and tree.random_state is None for tree in members)


def emptied(model: Any, members: str, **changes: Any) -> Any:
    """Copy a model without the attribute that holds its members, or anything stale."""
    small = copy.copy(model)
    state = vars(small)
    for name in (*_STALE, members):
        state.pop(name, None)
    for name in ("estimator", "estimator_"):  # A template may have been fitted before it was given.
        if state.get(name) is not None:
            state[name] = clone(state[name])
    state.update({name: False for name in ("warm_start", "oob_score") if name in state}, **changes)
    return copy.deepcopy(small)


def fit_surrogate(rows: Rows, answers: Array) -> FlatTrees:
    """Fit a quick forest to a model's (rows,) values or (rows, classes) probabilities."""
    X = rows.matrix if isinstance(rows, SparseRows) else rows.clip(-_LARGEST, _LARGEST)
    forest = RandomForestRegressor(12, max_features=0.3, max_leaf_nodes=256, random_state=0)
    members = forest.fit(X, answers).estimators_
    value = np.concatenate([member.tree_.value[:, :, 0] for member in members]) / len(members)
    return read_trees(
        members,
        value=value,
        column=np.zeros(len(members), np.intp),
        base=np.zeros(value.shape[1]),
        link="identity" if answers.ndim == 1 else "mean",
    )


def as_rows(checked: Any) -> Rows:
    """Return rows that scikit-learn has checked, in which an absent cell is 0."""
    if Table.of(checked).is_sparse:
        return SparseRows(sparse.csr_matrix(checked), np.zeros(checked.shape[1]))
    return np.ascontiguousarray(checked)
