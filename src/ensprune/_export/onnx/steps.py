"""Write the steps of a Pipeline as ONNX nodes.

skl2onnx converts a step unless it would lose something: it scales in float32, which moves rows
across thresholds, and it has no missing or unseen text. Those steps are written here.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ensprune._adapters.wrappers import shielded, without_warnings
from ensprune._export.onnx.graph import MISSING_TEXT, OPSETS, TEXT, Column, Graph, columns_of
from ensprune._export.onnx.inputs import feed, start
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

Columns = list[Column]

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


class _StepError(UnsupportedError):
    """Names the innermost step that cannot be converted."""


def add_steps(graph: Graph, columns: Columns, steps: Iterable[tuple[str, Any]], X: Any) -> Columns:
    """Convert named steps in turn. X holds real rows, which show names, widths and types."""
    for name, step in steps:
        if step is None or step == "passthrough" or hasattr(step, "fit_resample"):
            continue
        while isinstance(step, FrozenEstimator):
            step = step.estimator
        try:
            after = step.transform(shielded(X))
            convert = _select if isinstance(step, SelectorMixin) else _OWN.get(type(step), _borrow)
            columns = convert(graph, columns, step, X, after)
            X = after
        except (_StepError, MemoryError):
            raise
        except Exception as error:  # Converters and onnxruntime raise classes of their own.
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise _StepError(
                f"The step {name!r} ({type(step).__name__}) cannot be converted to ONNX: "
                f"{reason:.300}. Replace it, or apply it yourself and export what follows it."
            ) from error
    return columns


def _chain(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    return add_steps(graph, columns, step.steps, X)


def _select(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    return [columns[j] for j in step.get_support(indices=True)]


def _function(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    if step.func is not None:
        raise UnsupportedError("it runs Python code")
    return columns


def _by_column(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    result = []
    for name, part, _ in step.transformers_:
        positions = list(step._transformer_to_input_indices[name])
        if part == "drop" or not positions:
            continue
        if hasattr(X, "columns") and hasattr(step, "feature_names_in_"):
            positions = [X.columns.get_loc(step.feature_names_in_[j]) for j in positions]
        rows = X.iloc[:, positions] if hasattr(X, "iloc") else X[:, positions]
        made = add_steps(graph, [columns[j] for j in positions], [(name, part)], rows)
        if (weight := (step.transformer_weights or {}).get(name)) is not None:
            made = columns_of(graph.add("Mul", graph.matrix(made), float(weight)), len(made))
        result += made
    return result


def _scale(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    """Repeat a scaler's arithmetic, in its own order and precision."""
    sums: list[tuple[str, Any]]
    match step:
        case pre.StandardScaler():
            sums = [("Sub", step.mean_ if step.with_mean else None), ("Div", step.scale_)]
        case pre.RobustScaler():
            sums = [("Sub", step.center_), ("Div", step.scale_)]
        case pre.MinMaxScaler():
            sums = [("Mul", step.scale_), ("Add", step.min_)]
        case _:
            sums = [("Div", step.scale_)]
    dtype = _precision(after)
    sums = [(operator, operand) for operator, operand in sums if operand is not None]
    inner = np.dtype(np.float32 if dtype == np.float32 and _narrows(step, sums) else np.float64)
    tensor = graph.matrix(columns, dtype)
    for operator, operand in sums:
        exact = graph.add(operator, graph.cast(tensor, inner), operand.astype(inner))
        tensor = graph.cast(exact, dtype)
    if getattr(step, "clip", False):
        low, high = np.array(getattr(step, "feature_range", (-1, 1)), dtype)
        tensor = graph.add("Where", graph.add("Less", tensor, low), low, tensor)
        tensor = graph.add("Where", graph.add("Greater", tensor, high), high, tensor)
    return columns_of(tensor, len(columns), dtype)


def _narrows(step: Any, sums: list[tuple[str, Array]]) -> bool:
    """Tell whether a scaler rounds its constants to suit float32 rows, which varies by version."""
    rows = np.random.default_rng(0).normal(size=(64, step.n_features_in_)).astype(np.float32)
    unclipped = copy.copy(step)
    unclipped.clip = False
    vars(unclipped).pop("feature_names_in_", None)  # It would warn that these rows have none.
    real = _dense(unclipped.transform(rows.copy()))
    for operator, operand in sums:
        rows = _ARITHMETIC[operator](rows, operand.astype(np.float32))
    return np.array_equal(rows, real, equal_nan=True)


def _impute(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    filled = []
    flags = []
    for column, fill in zip(columns, step.statistics_, strict=True):
        dtype = TEXT if column.is_text else _precision(after)
        cells = graph.matrix([column], dtype)
        mark = step.missing_values
        if pd.isna(mark) and not column.is_text:
            missing = graph.add("IsNaN", cells)
        else:
            mark = MISSING_TEXT if pd.isna(mark) else mark
            missing = graph.add("Equal", cells, np.array([mark], dtype))
        flags += columns_of(missing, 1, bool)
        if not pd.isna(fill) or step.keep_empty_features:
            whole = graph.add("Where", missing, np.array([fill], dtype), cells)
            filled += columns_of(whole, 1, dtype)
    return filled + ([flags[j] for j in step.indicator_.features_] if step.add_indicator else [])


def _encode(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
    """Ask an encoder what each category becomes, which covers its rare and dropped ones too."""
    one_hot = isinstance(step, pre.OneHotEncoder)
    widths = step._n_features_outs if one_hot else [after.shape[1] // len(columns)] * len(columns)
    ends = np.cumsum(widths)
    quiet = without_warnings(step)
    result = []
    for j, (column, width) in enumerate(zip(columns, widths, strict=True)):
        if width == 0:
            continue
        keys = list(step.categories_[j])
        unseen = [] if getattr(step, "handle_unknown", None) == "error" else [_unseen(keys, column)]
        table = _answers(quiet, j, keys + unseen, slice(ends[j] - width, ends[j]))
        if one_hot:
            hot = graph.look_up(column, keys, np.where(table.any(axis=1), table.argmax(axis=1), -1))
            result += columns_of(graph.add("Equal", hot, np.arange(width)), width, bool)
        else:
            result += columns_of(graph.add("Flatten", graph.look_up(column, keys, table)), width)
    return result


def _unseen(keys: list[Any], column: Column) -> Any:
    known = [key for key in keys if not pd.isna(key)]
    if column.is_text or any(isinstance(key, str) for key in known):
        return max(map(str, known), key=len, default="") + "?"
    return 2 * abs(max(known, default=0)) + 1


def _answers(step: Any, j: int, values: list[Any], outputs: slice) -> Array:
    """Encode `values` in column j, beside the first category of each other column."""
    cells = np.empty((len(values), len(step.categories_)), object)
    cells[:] = [categories[0] for categories in step.categories_]
    cells[:, j] = values
    probe = pd.DataFrame(cells, columns=getattr(step, "feature_names_in_", None), dtype=object)
    numeric = zip(probe.columns, step.categories_, strict=True)
    probe = probe.astype({name: float for name, known in numeric if known.dtype.kind in "biuf"})
    answers = step.transform(probe)
    part = answers.iloc[:, outputs] if hasattr(answers, "iloc") else answers[:, outputs]
    return _dense(part)


def _borrow(graph: Graph, columns: Columns, step: Any, X: Any, after: Any) -> Columns:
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
    session = start(model)
    expected = _dense(after)
    got = session.run(None, feed(session, _dense(X)))[0]
    if got.shape != expected.shape or not np.allclose(got, expected, 1e-4, 1e-5, equal_nan=True):
        raise UnsupportedError("skl2onnx's version of it gives other values")
    dtype = _precision(after)
    return columns_of(graph.cast(graph.join(model, tensor), dtype), got.shape[1], dtype)


def _dense(X: Any) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def _precision(X: Any) -> np.dtype[Any]:
    dtypes = X.dtypes if hasattr(X, "dtypes") else [X.dtype]
    return np.dtype(np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64)


_OWN: dict[type, Callable[[Graph, Columns, Any, Any, Any], Columns]] = {
    Pipeline: _chain,
    ColumnTransformer: _by_column,
    SimpleImputer: _impute,
    pre.FunctionTransformer: _function,
    **dict.fromkeys((pre.OrdinalEncoder, pre.OneHotEncoder, pre.TargetEncoder), _encode),
    **dict.fromkeys(
        (pre.StandardScaler, pre.RobustScaler, pre.MinMaxScaler, pre.MaxAbsScaler), _scale
    ),
}
