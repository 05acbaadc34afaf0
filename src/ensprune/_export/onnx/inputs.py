"""What the graph's inputs are, and how rows are fed to them."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from ensprune._export.onnx.graph import MISSING_TEXT, TEXT, Column, Graph
from ensprune._export.sample import holds_text
from ensprune._utils.arrays import Array

_OUTPUTS = ("label", "probabilities", "value")


def declare(X: Any) -> tuple[Graph, list[Column]]:
    """Start a graph with one input `X` or, if there is text, with an input for each column."""
    table = pd.DataFrame(X)
    text = [holds_text(column) for _, column in table.items()]
    if not any(text):
        graph = Graph()
        single = all(dtype == np.float32 for dtype in table.dtypes)
        return graph, graph.input("X", len(text), np.float32 if single else np.float64)
    names = [name if isinstance(name, str) else f"x{name}" for name in table.columns]
    # A graph has one namespace, for inputs, outputs and all between.
    graph = Graph("_" * (1 + max(map(_underscores, names))))
    columns = []
    taken = {"", *_OUTPUTS}
    for name, is_text in zip(names, text, strict=True):
        while name in taken:
            name += "_input"
        taken.add(name)
        columns += graph.input(name, 1, TEXT if is_text else np.float64)
    return graph, columns


def start(model: onnx.ModelProto) -> Any:
    """Load a model in onnxruntime."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its failures reach us as exceptions.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def feed(session: Any, X: Any) -> dict[str, Array]:
    """Split rows over the inputs that `declare` made."""
    table = pd.DataFrame(X)
    inputs = session.get_inputs()
    parts = [table] if len(inputs) == 1 else [table.iloc[:, [j]] for j in range(len(inputs))]
    return {given.name: _cells(part, given.type) for given, part in zip(inputs, parts, strict=True)}


def _cells(table: pd.DataFrame, kind: str) -> Array:
    cells = table.to_numpy(object)
    missing = table.isna().to_numpy()
    if kind == "tensor(string)":
        return np.where(missing, MISSING_TEXT, cells)
    return np.where(missing, np.nan, cells).astype("f4" if kind == "tensor(float)" else "f8")


def _underscores(name: str) -> int:
    return len(name) - len(name.lstrip("_"))
