"""Write flat trees, and the link after them, as ONNX nodes."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import numpy_helper

from ensprune._adapters.tree_model import TreeModel
from ensprune._export.ending import Curve, exported_threshold
from ensprune._export.onnx.graph import TEXT, Column, Graph, columns_of
from ensprune._task import Link
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError, listing


def add_trees(graph: Graph, rows: list[Column], opened: TreeModel, curve: Curve | None) -> None:
    """End the graph with the model's prediction on encoded rows."""
    classes = opened.task.classes
    rows, trees = _without_categories(graph, rows, opened.trees)
    trees = _centred(trees) if classes is None else trees
    sums = graph.add("TreeEnsembleRegressor", graph.matrix(rows), **_attributes(trees))
    scores = graph.add("Add", graph.cast(sums, np.float64), trees.base.astype(np.float64))
    if trees.link == "logistic":
        scores = graph.add("Mul", scores, [0.0, 1.0])
    answers = _linked(graph, scores, trees.link)
    if classes is None:
        values = answers if curve is None else _curved(graph, answers, curve)
        graph.output("value", graph.add("Squeeze", values, [np.int64(1)]), np.float64)
        return
    labels = _labels(classes)
    winner = graph.add("ArgMax", scores, axis=1, keepdims=0)  # the first, in a tie
    if (threshold := exported_threshold(opened)) is not None:
        chance = graph.add("Gather", answers, np.int64(threshold.positive), axis=1)
        flagged = graph.add("GreaterOrEqual", chance, threshold.level)
        winner = graph.add(
            "Where", flagged, np.int64(threshold.positive), np.int64(1 - threshold.positive)
        )
    graph.output("label", graph.add("Gather", labels, winner), labels.dtype)
    graph.output("probabilities", answers, np.float64, len(labels))


def _linked(graph: Graph, scores: str, link: Link) -> str:
    if link in ("logistic", "softmax"):
        return graph.add("Softmax", scores, axis=1)
    if link in ("exp", "sigmoid"):
        return graph.add(link.title(), scores)
    return scores


def _curved(graph: Graph, values: str, curve: Curve) -> str:
    shaped = graph.add("Mul", graph.add("Sub", values, curve.centre), curve.rate)
    if curve.shape != "line":
        shaped = (
            graph.add("Exp", shaped) if curve.shape == "exp" else graph.add("Mul", shaped, shaped)
        )
    return graph.add("Add", graph.add("Mul", shaped, curve.scale), curve.shift)


def _labels(classes: Array) -> Array:
    labels = np.array(classes.tolist())
    if classes.dtype.kind in "mM" or labels.dtype.kind not in "biufU":
        raise UnsupportedError(
            f"ONNX has no type for the labels {listing(classes, 3)}. Train on numbers or strings."
        )
    return labels.astype(TEXT) if labels.dtype.kind == "U" else labels


def _centred(trees: FlatTrees) -> FlatTrees:
    """Move the level of a regression into `base`, since the operator rounds its sum to float32."""
    value = trees.value.astype(float)
    base = trees.base.astype(float)
    for nodes in map(trees.nodes, range(trees.n_trees)):
        level = np.median(value[nodes][trees.right[nodes] < 0])
        value[nodes] -= level
        base += level
    return replace(trees, value=value, base=base)


def _without_categories(
    graph: Graph, rows: list[Column], trees: FlatTrees
) -> tuple[list[Column], FlatTrees]:
    """Give each distinct categorical split a column of its own, which is 1 to go right."""
    categorical = (trees.category_set >= 0) & trees.is_split
    rows = list(rows)
    feature = trees.feature.copy()
    other = trees.goes_left.shape[1] - 1
    for column in np.unique(trees.feature[categorical]):
        nodes = np.flatnonzero(categorical & (trees.feature == column))
        left = np.c_[trees.goes_left[trees.category_set[nodes]], trees.missing_left[nodes]]
        left, which = np.unique(left, axis=0, return_inverse=True)
        code = graph.matrix([rows[column]])
        known = graph.add(
            "And", graph.add("GreaterOrEqual", code, 0.0), graph.add("Less", code, float(other))
        )
        # The columns of `left` are the known codes, any other value, and NaN.
        place = graph.add("Where", known, code, float(other))
        place = graph.add("Where", graph.add("IsNaN", code), other + 1.0, place)
        sides = graph.add("Gather", ~left.T, graph.cast(place, np.int64))
        feature[nodes] = len(rows) + which.ravel()
        rows += columns_of(graph.add("Flatten", sides), len(left), bool)
    threshold = np.where(categorical, 0.5, trees.threshold)
    return rows, replace(trees, feature=feature, threshold=threshold)


def _attributes(trees: FlatTrees) -> dict[str, Any]:
    """Describe the trees in double precision, so that no threshold moves."""
    if trees.n_trees == 0:  # The operator needs one.
        zero = np.zeros(1, int)
        leaf = {"right": np.array([-1]), "value": np.zeros((1, 1))}
        fields = dict.fromkeys(("feature", "threshold", "missing_left", "column"), zero)
        trees = replace(trees, starts=np.arange(2), **leaf, **fields)  # type: ignore[arg-type]
    tree = np.repeat(np.arange(trees.n_trees), np.diff(trees.starts))
    root = trees.starts[tree]
    split = trees.is_split
    node = np.arange(trees.n_nodes) - root
    stored = (trees.value != 0) & ~split[:, None]
    stored[~split & ~stored.any(axis=1), 0] = True  # Zeros are left out, but no leaf is.
    leaves, score = np.nonzero(stored)
    return {
        "n_targets": len(trees.base),
        "nodes_treeids": tree.tolist(),
        "nodes_nodeids": node.tolist(),
        "nodes_modes": np.where(split, b"BRANCH_LEQ", b"LEAF").tolist(),
        "nodes_featureids": np.where(split, trees.feature, 0).tolist(),
        "nodes_values_as_tensor": _doubles(np.where(split, trees.threshold, 0)),
        "nodes_truenodeids": np.where(split, node + 1, 0).tolist(),
        "nodes_falsenodeids": np.where(split, trees.right - root, 0).tolist(),
        "nodes_missing_value_tracks_true": np.where(
            split, trees.missing_left.astype(int), 0
        ).tolist(),
        "target_treeids": tree[leaves].tolist(),
        "target_nodeids": node[leaves].tolist(),
        "target_ids": (trees.column[tree[leaves]] + score).tolist(),
        "target_weights_as_tensor": _doubles(trees.value[leaves, score]),
    }


def _doubles(values: Array) -> Any:
    return numpy_helper.from_array(values.astype(np.float64))
