"""Read and write scikit-learn's decision trees, and what its ensembles' adapters share."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED, Tree

from ensprune._adapters.flat.adapter import TreeAdapter
from ensprune._trees.assemble import (
    assemble,
    children,
    depths,
    nodes_in_rounds,
    with_inner_values,
)
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array
from ensprune._utils.errors import warn
from ensprune._utils.limits import check_dense

# What describes the training run, or grows with its rows. Prediction reads none of it.
_STALE = (
    "oob_score_", "oob_scores_", "oob_improvement_", "oob_decision_function_", "oob_prediction_",
    "train_score_", "validation_score_", "_sample_weight", "_n_samples", "_n_samples_bootstrap",
    "_seeds", "_rng", "_feature_subsample_rng", "_scorer", "samplers_", "pipelines_",
    "_raw_predict",  # Early stopping by a scorer leaves this method behind, bound to the parent.
)  # fmt: skip


class SklearnTrees(TreeAdapter):
    """An ensemble with scikit-learn's own interface."""

    model: Any

    def count_nodes(self, trees: FlatTrees) -> int:
        return nodes_in_rounds(trees)

    def output(self, model: Any, X: Any) -> Array:
        return np.asarray(model.predict(X) if self.classes is None else model.predict_proba(X))


def read_trees(
    members: Sequence[Any], columns: Sequence[Array] | None = None, **rest: Any
) -> FlatTrees:
    """Assemble decision trees, each of which may read its own `columns` of X."""
    trees = [member.tree_ for member in members]
    features = [tree.feature for tree in trees]
    if columns is not None:
        features = [own.take(f, mode="clip") for own, f in zip(columns, features, strict=True)]
    return assemble(
        left=[tree.children_left for tree in trees],
        right=[tree.children_right for tree in trees],
        feature=np.concatenate(features).clip(0),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        missing_left=np.concatenate([tree.missing_go_to_left for tree in trees]),
        **rest,
    )


def write_trees(trees: FlatTrees, members: Sequence[Any], n_features: int) -> list[Any]:
    """Make a decision tree of each flat one, with the statistics of the `members` it came from."""
    sources = (member.tree_.__getstate__()["nodes"] for member in members)
    nodes, leaf = copied_nodes(trees, list(sources), NODE_DTYPE), trees.right < 0
    for name in ("n_node_samples", "weighted_n_node_samples"):
        nodes[name][trees.origin < 0] = 1
    nodes["feature"] = np.where(leaf, TREE_UNDEFINED, trees.feature)
    nodes["threshold"] = np.where(leaf, TREE_UNDEFINED, trees.threshold)
    values, depth = with_inner_values(trees, nodes["weighted_n_node_samples"]), depths(trees)
    template, written = _blank_tree(members[0], n_features, values.shape[1]), []
    for tree in range(trees.n_trees):
        part = trees.nodes(tree)
        own, member = nodes[part], copy.copy(template)
        own["left_child"], own["right_child"] = children(trees, tree)
        member.tree_ = Tree(n_features, np.array([values.shape[1]], np.intp), 1)
        state = {"max_depth": int(depth[part].max()), "node_count": len(own), "nodes": own}
        member.tree_.__setstate__({**state, "values": np.ascontiguousarray(values[part, None])})
        written.append(member)
    return written


def sources_of(trees: FlatTrees, sizes: Sequence[int]) -> tuple[Array, Array]:
    """Return the parent's tree that each tree was cut from, or -1, and where that one begins."""
    starts = np.append(0, np.cumsum(sizes))
    source = np.searchsorted(starts, trees.origin[trees.starts[:-1]], side="right") - 1
    return source, starts[source]


def copied_nodes(trees: FlatTrees, records: Sequence[Array], dtype: Any) -> Array:
    """Copy each node's record from the parent's trees. A node without an origin gets zeros."""
    nodes = np.zeros(trees.n_nodes, dtype)
    sources, starts = sources_of(trees, [len(own) for own in records])
    for tree in np.flatnonzero(sources >= 0).tolist():
        part = trees.nodes(tree)
        nodes[part] = records[sources[tree]][trees.origin[part] - starts[tree]]
    return nodes


def scaled(trees: FlatTrees, factor: Any, shift: Any = 0.0) -> FlatTrees:
    """Multiply and shift the node values, leaving `base` alone."""
    return replace(trees, value=trees.value * factor + shift)


def emptied(model: Any, members: str, **changes: Any) -> Any:
    """Copy a model without the attribute that holds its members, or anything stale."""
    small = copy.copy(model)
    state = vars(small)
    for name in (*_STALE, members):
        state.pop(name, None)
    for name in ("estimator", "estimator_"):  # A template may have been fitted before it was given.
        if state.get(name) is not None:
            state[name] = clone(state[name])
    resets = {"warm_start": False, "oob_score": False, "monotonic_cst": None}
    state.update({name: value for name, value in resets.items() if name in state}, **changes)
    return copy.deepcopy(small)


def warn_if_monotonic(models: Iterable[Any]) -> None:
    """Say that new leaf values are not bound by the constraints that held for the old ones."""
    for model in models:
        signs = getattr(model, "monotonic_cst", None)
        if np.any(list(signs.values()) if isinstance(signs, dict) else signs):
            warn(
                "The model was fitted with monotonic_cst, which refitted leaves need not obey. "
                "If the constraints must hold, train a smaller model with them."
            )
            return


def dense(rows: Any) -> Array:
    """Return checked rows as a C-ordered array."""
    if sparse.issparse(rows):
        check_dense(rows.shape[0], rows.shape[1], rows.dtype.itemsize)
        rows = rows.toarray()
    return np.ascontiguousarray(rows)


def _blank_tree(member: Any, n_features: int, width: int) -> Any:
    """Return a tree like `member`, but for its nodes, that knows every column and class."""
    blank = copy.copy(member)
    state = vars(blank)
    state.update(n_features_in_=n_features, random_state=None, monotonic_cst=None, tree_=None)
    blank = copy.deepcopy(blank)
    if is_classifier(member):
        blank.classes_, blank.n_classes_ = np.arange(width, dtype=member.classes_.dtype), width
    return blank
