"""Write the steps that a Program leaves unfolded, such as a PCA and all before it, as ONNX nodes.

skl2onnx converts a step unless it would lose something: it scales in float32, which moves rows
across thresholds, and it has no missing or unseen text. Those steps are written here.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.sklearn.steps import Scaling, StepVisitor, precision
from ensprune._export.onnx.graph import (
    MISSING_TEXT,
    OPSETS,
    TEXT,
    Graph,
    GraphColumn,
    GraphColumns,
    columns_of,
)
from ensprune._export.onnx.runtime import start
from ensprune._export.sample import check_categories
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError


class OnnxSteps(StepVisitor[GraphColumn]):
    """Adds each step's nodes to a graph."""

    target = "ONNX"

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def scale(self, columns: GraphColumns, scaling: Scaling) -> GraphColumns:
        graph = self._graph
        inner = scaling.inner
        tensor = graph.matrix(columns, scaling.dtype)
        for operator, operand in scaling.operations:
            exact = graph.add(operator, graph.cast(tensor, inner), operand.astype(inner))
            tensor = graph.cast(exact, scaling.dtype)
        if scaling.clip is not None:
            low, high = scaling.clip
            tensor = graph.add("Where", graph.add("Less", tensor, low), low, tensor)
            tensor = graph.add("Where", graph.add("Greater", tensor, high), high, tensor)
        return columns_of(tensor, len(columns), scaling.dtype)

    def impute(
        self, column: GraphColumn, mark: Any, fill: Any, dtype: np.dtype[Any]
    ) -> GraphColumn:
        if _is_other_null(mark, column):
            return column
        dtype = TEXT if column.is_text else dtype
        cells = self._graph.matrix([column], dtype)
        missing = self._is_mark(cells, mark, dtype)
        whole = self._graph.add("Where", missing, np.array([fill], dtype), cells)
        return replace(column, tensor=whole, position=0, width=1, dtype=dtype)

    def flag(self, column: GraphColumn, mark: Any, dtype: np.dtype[Any]) -> GraphColumn:
        dtype = TEXT if column.is_text else dtype
        cells = self._graph.matrix([column], dtype)
        marked = self._is_mark(cells, mark, dtype)
        if _is_other_null(mark, column):
            marked = self._graph.add("And", marked, False)
        return columns_of(marked, 1, bool)[0]

    def encode(
        self, column: GraphColumn, keys: list[Any], table: Array, one_hot: bool
    ) -> GraphColumns:
        graph = self._graph
        check_categories(keys, column.is_text, MISSING_TEXT)
        blank = MISSING_TEXT if column.is_text else np.nan
        # Of None and NaN, the one that the sample holds comes last, and so takes the blank.
        ordered = sorted(enumerate(keys), key=lambda pair: not _is_other_null(pair[1], column))
        places = {blank if pd.isna(key) else key: place for place, key in ordered}
        place = graph.numbered(column, places, default=len(keys))  # out of range without that row
        width = table.shape[1]
        entries = np.where(table.any(axis=1), table.argmax(axis=1), -1) if one_hot else table
        found = graph.add("Gather", entries, place, title="known_categories")
        if not one_hot:
            return columns_of(graph.add("Flatten", found), width)
        return columns_of(graph.add("Equal", found, np.arange(width)), width, bool)

    def other(self, columns: GraphColumns, step: Any, before: Table, after: Table) -> GraphColumns:
        if getattr(step, "func", None) is not None:
            raise UnsupportedError("it runs Python code")
        return _borrow(self._graph, columns, step, before, after)

    def _is_mark(self, cells: str, mark: Any, dtype: np.dtype[Any]) -> str:
        if pd.isna(mark) and dtype != TEXT:
            return self._graph.add("IsNaN", cells)
        spelt = MISSING_TEXT if pd.isna(mark) else mark
        return self._graph.add("Equal", cells, np.array([spelt], dtype))


def _is_other_null(value: Any, column: GraphColumn) -> bool:
    """Whether this is None where missing text is NaN, or the reverse. pandas' NA matches both."""
    is_null = column.is_text and value is not pd.NA and pd.isna(value)
    return bool(is_null and (value is None) != column.missing_is_none)


def _borrow(
    graph: Graph, columns: GraphColumns, step: Any, before: Table, after: Table
) -> GraphColumns:
    """Convert a numeric step with skl2onnx, and try the result alone so that it can be named."""
    try:
        from skl2onnx import convert_sklearn
    except Exception as error:  # A release of it may not work with a newer scikit-learn.
        reason = f"it needs skl2onnx, which cannot be imported here ({error!s:.150})"
        raise UnsupportedError(reason) from error
    from skl2onnx.common.data_types import DoubleTensorType
    from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

    tensor = graph.matrix(columns)
    types = [("X", DoubleTensorType([None, len(columns)]))]
    try:
        model = convert_sklearn(step, initial_types=types, target_opset=OPSETS)
    except (MissingConverter, MissingShapeCalculator) as error:
        raise UnsupportedError("skl2onnx has no converter for it") from error
    expected = after.to_numpy().astype(float)
    got = start(model.SerializeToString()).run(None, {"X": before.to_numpy().astype(float)})[0]
    if got.shape != expected.shape or not np.allclose(got, expected, 1e-4, 1e-5, equal_nan=True):
        raise UnsupportedError("skl2onnx's version of it gives other values")
    dtype = precision(after)
    return columns_of(graph.cast(graph.join(model, tensor), dtype), got.shape[1], dtype)
