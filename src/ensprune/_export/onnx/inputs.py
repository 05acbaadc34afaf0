"""What the graph's inputs are, and how rows are fed to them."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from scipy import sparse

from ensprune._export.onnx.graph import MISSING_TEXT, TEXT, Column, Graph
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError

_OUTPUTS = ("label", "probabilities", "value")


def as_sample(X: Any) -> Any:
    """Return a DataFrame or a 2-D array with at least one row."""
    if sparse.issparse(X):
        raise InputError(
            "An ONNX model takes dense rows. Pass X_sample.toarray(). XGBoost reads the cells that "
            "a sparse matrix leaves out as missing, so for it they must be NaN and not 0, both "
            "here and whenever the export is run."
        )
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame | np.ndarray):
        X = pd.DataFrame(X).to_numpy() if isinstance(X, list | tuple) else np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X_sample has shape {X.shape}. Pass some rows, as (rows, columns).")
    return X.astype(object) if isinstance(X, np.ndarray) and X.dtype.kind == "U" else X


def holds_text(column: pd.Series) -> bool:
    """Tell a column of strings from one of numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.cat.categories)
    if column.dtype == object:
        return any(isinstance(value, str) for value in column) or bool(column.isna().all())
    return bool(pd.api.types.is_string_dtype(column))


def declare(X: Any) -> tuple[Graph, list[Column]]:
    """Start a graph with one input `X` or, if there is text, with an input for each column."""
    table = pd.DataFrame(X)
    text = [holds_text(column) for _, column in table.items()]
    for name, dtype in table.dtypes.items():
        if dtype.kind in "mMc":
            raise InputError(f"Column {name!r} holds {dtype}. ONNX takes numbers and text.")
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
