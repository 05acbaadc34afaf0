"""The rows that an export is shaped by, and the copies of them that it is checked on."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError

_COPIED_ROWS = 2000
_UNSEEN = "(an unseen value)"

Predict = Callable[[Any], Array]


def as_sample(X: Any, name: str = "X_sample", allow_empty: bool = False) -> Any:
    """Return a DataFrame or a 2-D array of numbers and text."""
    if sparse.issparse(X):
        raise InputError(
            f"An export takes dense rows. Pass {name}.toarray(). XGBoost reads the cells that "
            "a sparse matrix leaves out as missing, so for it they must be NaN and not 0, both "
            "here and whenever the export is run."
        )
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame | np.ndarray):
        X = pd.DataFrame(X).to_numpy() if isinstance(X, list | tuple) else np.asarray(X)
    if X.ndim != 2 or (0 in X.shape and not allow_empty):
        raise InputError(f"{name} has shape {X.shape}. Pass some rows, as (rows, columns).")
    for column, dtype in X.dtypes.items() if isinstance(X, pd.DataFrame) else [(0, X.dtype)]:
        if dtype.kind in "mMc":
            raise InputError(f"Column {column!r} holds {dtype}. An export takes numbers and text.")
    return X.astype(object) if isinstance(X, np.ndarray) and X.dtype.kind == "U" else X


def holds_text(column: pd.Series) -> bool:
    """Tell a column of strings from one of numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.cat.categories)
    if column.dtype == object:
        return any(isinstance(value, str) for value in column) or bool(column.isna().all())
    return bool(pd.api.types.is_string_dtype(column))


def trials(predict: Predict, X: Any, unseen: bool) -> Iterator[tuple[str, Any]]:
    """Yield X, and copies with missing values and `unseen` text, each with its description."""
    yield "X_sample", X
    rng = np.random.default_rng(0)
    some = X[:_COPIED_ROWS]
    text = np.array([holds_text(column) for _, column in pd.DataFrame(some).items()])
    for what, value, columns in [
        ("missing", np.nan, text | True),
        ("unseen", _UNSEEN, text & unseen),
    ]:
        columns = _accepted(predict, some[:1], columns, value)
        for share in (0.1, 0.5) if columns.any() else ():
            cells = (rng.random(some.shape) < share) & columns
            yield f"X_sample with {what} values put in", _with(some, cells, value)


def _accepted(predict: Predict, row: Any, columns: Array, value: Any) -> Array:
    """Find in which of the marked columns the real model takes a value."""

    def takes(marked: Array) -> bool:
        changed = _with(row, marked[None], value)
        try:
            predict(changed)
        except InputError:
            return False
        return True

    if not columns.any() or takes(columns):
        return columns
    every = np.arange(len(columns))
    return np.array([columns[j] and takes(every == j) for j in every])


def _with(X: Any, cells: Array, value: Any) -> Any:
    """Copy X, with `value` in the marked cells."""
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "iu":
            # NaN makes them doubles, which a library may round otherwise than it does integers.
            X = X.astype(np.float32).astype(float)
        return np.where(cells, np.array(value, object) if X.dtype == object else value, X)
    X = X.copy()
    for j in np.flatnonzero(cells.any(axis=0)):
        column = X.iloc[:, j]
        if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(value, str):
            column = column.cat.add_categories([value])
        elif column.dtype.kind in "biu" or (column.dtype.kind == "f" and column.dtype != "f4"):
            column = column.astype(float)
        X.isetitem(j, column.mask(cells[:, j], value))
    return X
