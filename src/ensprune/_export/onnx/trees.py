"""Write a body of trees as an ONNX node."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import numpy_helper

from ensprune._export.onnx.graph import Graph
from ensprune._export.program import Program
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array


def add_trees(graph: Graph, program: Program, features: str, positions: Array) -> str:
    """Return (rows, scores) doubles. `positions` are the features' columns in their tensor."""
    trees = replace(program.trees, feature=positions[program.trees.feature])
    trees = _centred(trees) if program.task.regression else trees
    sums = graph.add("TreeEnsembleRegressor", features, **_attributes(trees))
    return graph.add("Add", graph.cast(sums, np.float64), trees.base.astype(np.float64))


def _centred(trees: FlatTrees) -> FlatTrees:
    """Move the level of a regression into `base`, since the operator rounds its sum to float32."""
    value = trees.value.astype(float)
    base = trees.base.astype(float)
    for nodes, score in zip(map(trees.nodes, range(trees.n_trees)), trees.column, strict=True):
        level = np.median(value[nodes][trees.right[nodes] < 0])
        value[nodes] -= level
        base[score] += level
    return replace(trees, value=value, base=base)


def _attributes(trees: FlatTrees) -> dict[str, Any]:
    """Describe the trees in double precision, so that no threshold moves."""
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
