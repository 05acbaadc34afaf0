"""From a fitted tree model to a verified ONNX model."""

from typing import Any

import onnx
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from ensprune._adapters.tree_model import TreeModel, open_trees
from ensprune._adapters.wrappers import reading_rows, shielded, unwrap, without_warnings
from ensprune._export.onnx.encoding import add_encoding
from ensprune._export.onnx.graph import Column, Graph
from ensprune._export.onnx.inputs import as_sample, declare
from ensprune._export.onnx.steps import add_steps
from ensprune._export.onnx.trees import add_trees
from ensprune._export.onnx.verify import verify
from ensprune._utils.errors import UnsupportedError


def convert(model: Any, X: Any) -> onnx.ModelProto:
    """Build the graph, and compare it with the model on X."""
    opened, graph, rows = prepare(model, X)
    X = as_sample(X)
    add_trees(graph, rows, opened.trees, opened.classes)
    exported = graph.model()

    quiet = without_warnings(model)

    def predict(rows: Any) -> Any:
        with reading_rows():
            return opened.output(quiet, shielded(rows))

    unseen = opened.adapter.encoding(opened.wrappers.transform(X[:1])).checks_unseen
    verify(exported, predict, opened.classes, X, unseen)
    return exported


def prepare(model: Any, X: Any) -> tuple[TreeModel, Graph, list[Column]]:
    """Read the model, and build its graph as far as the rows that the trees route."""
    wrappers = unwrap(model)
    _check_first_step(wrappers.steps)
    X = as_sample(X)
    title = type(wrappers.final).__name__
    try:
        opened = open_trees(model, for_export=True)
    except UnsupportedError as error:
        raise UnsupportedError(f"This {title} cannot be exported to ONNX. {error}") from error
    opened.encode(X)  # Rows that the model refuses are not a step's fault.
    graph, columns = declare(X)
    columns = add_steps(graph, columns, wrappers.steps, X)
    try:
        rows = add_encoding(graph, columns, opened.adapter.encoding(wrappers.transform(X)))
    except UnsupportedError as error:
        raise UnsupportedError(
            f"This {title} cannot be exported to ONNX: {error}. Encode categories as numbers."
        ) from error
    return opened, graph, rows


def _check_first_step(steps: list[tuple[str, Any]]) -> None:
    """Name a step that takes documents or dicts, before X is blamed for not being a table."""
    for name, step in steps[:1]:
        if isinstance(step, BaseEstimator) and not get_tags(step).input_tags.two_d_array:
            raise UnsupportedError(
                f"The step {name!r} ({type(step).__name__}) cannot be converted to ONNX: it does "
                "not take a table. Apply it yourself and export what follows it."
            )
