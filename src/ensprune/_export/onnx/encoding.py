"""Write what each library does to rows before its trees see them: `TreeAdapter.encode` in ONNX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ensprune._adapters.categories import xgboost_categories
from ensprune._export.onnx.graph import Column, Graph, columns_of

_LIGHTGBM_ZERO = float(np.float32(1e-35))


def add_encoding(
    graph: Graph, columns: list[Column], final: Any, adapter: Any, X: Any
) -> list[Column]:
    """Return the columns that the flat trees route. X is what `final` is given."""
    library = type(final).__module__.partition(".")[0]
    if library == "xgboost":
        return _xgboost(graph, columns, final, X)
    if library == "lightgbm":
        return _lightgbm(graph, columns, final, adapter, X)
    if hasattr(final, "_preprocessor"):
        return _histogram(graph, columns, final)
    return columns_of(graph.matrix(columns, np.float32), len(columns), np.float32)


def guesses_unseen(final: Any, X: Any) -> bool:
    """XGBoost refuses some unseen categories and reads others as known. The export refuses all."""
    return type(final).__module__.startswith("xgboost.") and bool(_categories(X))


def _histogram(graph: Graph, columns: list[Column], model: Any) -> list[Column]:
    if model._preprocessor is None:
        return columns_of(graph.matrix(columns), len(columns))
    known = model._preprocessor.named_transformers_["encoder"].categories_
    categorical = zip(np.flatnonzero(model.is_categorical_), known, strict=True)
    codes = [_codes(graph, columns[j], categories) for j, categories in categorical]
    return codes + [columns[j] for j in np.flatnonzero(~model.is_categorical_)]


def _lightgbm(
    graph: Graph, columns: list[Column], model: Any, adapter: Any, X: Any
) -> list[Column]:
    columns, given = list(columns), _categories(X)
    known = getattr(model, "booster_", model).pandas_categorical or given.values()
    for j, categories in zip(given, known, strict=bool(given)):
        columns[j] = _codes(graph, columns[j], list(categories))
    rows, every = graph.matrix(columns), np.arange(len(columns))
    # Tiny numbers count as zero, and so do codes that truncate to it.
    categorical = np.isin(every, list(adapter._file.categorical))
    reach = np.where(categorical, np.nextafter(1, 0), _LIGHTGBM_ZERO)
    zero = np.where(np.isin(every, list(adapter._file.zero_missing)) & ~categorical, np.nan, 0)
    small = graph.add("LessOrEqual", graph.add("Abs", rows), reach)
    return columns_of(graph.add("Where", small, zero, rows), len(columns))


def _xgboost(graph: Graph, columns: list[Column], model: Any, X: Any) -> list[Column]:
    columns, given = list(columns), _categories(X)
    known = xgboost_categories(model) if given else {}
    for j, categories in given.items():
        columns[j] = _codes(graph, columns[j], known.get(j, categories), strict=j in known)
    rows, missing = graph.matrix(columns, np.float32), getattr(model, "missing", np.nan)
    # A cell that a sparse matrix leaves out is missing too.
    marks = [*([] if pd.isna(missing) else [missing]), *([0] if sparse.issparse(X) else [])]
    for mark in marks:
        absent = graph.add("Equal", rows, np.float32(mark))
        rows = graph.add("Where", absent, np.float32(np.nan), rows)
    return columns_of(rows, len(columns), np.float32)


def _categories(X: Any) -> dict[int, list[Any]]:
    return {
        j: list(dtype.categories)
        for j, dtype in enumerate(X.dtypes if isinstance(X, pd.DataFrame) else ())
        if isinstance(dtype, pd.CategoricalDtype)
    }


def _codes(graph: Graph, column: Column, categories: Sequence[Any], strict: bool = False) -> Column:
    """Number the categories. Any other value is missing or, if `strict`, an error."""
    keys = [category for category in categories if not pd.isna(category)]
    table = np.append(np.arange(len(keys)), [np.nan] * (1 if strict else 2))
    return columns_of(graph.look_up(column, [*keys, np.nan], table), 1)[0]
