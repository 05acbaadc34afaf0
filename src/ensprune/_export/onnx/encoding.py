"""Write what a library does to rows before its trees see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.predictor import Encoding
from ensprune._export.onnx.graph import Column, Graph, columns_of


def add_encoding(graph: Graph, columns: list[Column], encoding: Encoding) -> list[Column]:
    """Return the columns that the flat trees route."""
    columns = list(columns)
    for j, categories in encoding.categories.items():
        columns[j] = _codes(graph, columns[j], categories, closed=j in encoding.closed)
    rows = graph.matrix(columns, encoding.dtype)
    if encoding.zero_within is not None:
        size = graph.cast(graph.add("Abs", rows), np.float64)
        small = graph.add("LessOrEqual", size, encoding.zero_within)
        rows = graph.add("Where", small, encoding.dtype(0), rows)
    for mark in encoding.missing_marks:
        marked = graph.add("Equal", rows, mark.astype(encoding.dtype))
        rows = graph.add("Where", marked, encoding.dtype(np.nan), rows)
    encoded = columns_of(rows, len(columns), encoding.dtype)
    return encoded if encoding.order is None else [encoded[j] for j in encoding.order]


def _codes(graph: Graph, column: Column, categories: Sequence[Any], closed: bool) -> Column:
    """Number the categories. Any other value is missing or, if the list is closed, an error."""
    keys = [category for category in categories if not pd.isna(category)]
    table = np.append(np.arange(len(keys)), [np.nan] * (1 if closed else 2))
    return columns_of(graph.look_up(column, [*keys, np.nan], table), 1)[0]
