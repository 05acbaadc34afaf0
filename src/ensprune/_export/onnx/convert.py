"""From a fitted tree model to a verified ONNX model."""

from typing import Any

import onnx

from ensprune._adapters.tree_model import TreeModel
from ensprune._export.ending import target_curve
from ensprune._export.onnx.encoding import add_encoding
from ensprune._export.onnx.graph import Column, Graph
from ensprune._export.onnx.inputs import declare
from ensprune._export.onnx.steps import OnnxSteps
from ensprune._export.onnx.trees import add_trees
from ensprune._export.onnx.verify import verify
from ensprune._export.opening import open_for_export, real_answers
from ensprune._export.sample import as_sample
from ensprune._table import Table
from ensprune._utils.errors import UnsupportedError


def convert(model: Any, X: Any) -> onnx.ModelProto:
    """Build the graph, and compare it with the model on X."""
    opened, graph, rows = prepare(model, X)
    X = as_sample(X)
    add_trees(graph, rows, opened, target_curve(opened, X))
    exported = graph.model()

    unseen = opened.encoding(Table.of(X[:1])).checks_unseen
    verify(exported, real_answers(opened, model), opened, X, unseen)
    return exported


def prepare(model: Any, X: Any) -> tuple[TreeModel, Graph, list[Column]]:
    """Read the model, and build its graph as far as the rows that the trees route."""
    opened, X = open_for_export(model, X, "ONNX")
    wrappers = opened.wrappers
    title = type(wrappers.final).__name__
    graph, columns = declare(X)
    columns = OnnxSteps(graph).add_steps(columns, wrappers.steps, X)
    encoding = opened.encoding(Table.of(X))
    try:
        rows = add_encoding(graph, columns, encoding)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"This {title} cannot be exported to ONNX: {error}. Encode categories as numbers."
        ) from error
    return opened, graph, rows
