"""Turn rows of any form into the points between which distances are measured."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError

_WIDEST_DENSE = 256  # Wider points that are mostly zeros are searched as sparse.
_WORD_OR_SIGN = r"\w+|[^\w\s]"
_NO_TEXT = "_missing_"
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_LARGEST = 1e15  # Sums of squares of this still fit in single precision.
_DAY = pd.Timedelta(days=1)


class FeatureSpace:
    """The coordinates that the validation rows define.

    A number is one coordinate, and a missing one takes the column's median. A column of text or
    categories becomes a TF-IDF vector of its words, which for single words is a one-hot code.
    """

    def __init__(self, X: Any, scale: bool) -> None:
        table = _as_table(X)
        self._width = table.shape[1]
        self._names = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._words = {
            j: TfidfVectorizer(token_pattern=_WORD_OR_SIGN, lowercase=False).fit(_texts(table, j))
            for j in _text_columns(table)
        }
        self._stays_sparse = sparse.issparse(table) and self._width > _WIDEST_DENSE
        numbers = self._numbers(table)
        if not self._stays_sparse:
            self._medians = pd.DataFrame(numbers).median().fillna(0).to_numpy()
        self._units = np.ones(numbers.shape[1])
        if scale and numbers.shape[1]:
            self._units = StandardScaler(with_mean=False).fit(numbers).scale_
            self._units[np.isnan(self._units)] = 1

    def points(self, X: Any) -> Any:
        """Return a dense array, or a sparse one if the points are wide and mostly zeros."""
        table = _as_table(self._in_order(X))
        if table.shape[1] != self._width:
            raise InputError(
                f"X has {table.shape[1]} columns, but the validation rows had {self._width}. "
                "Pass the same columns."
            )
        numbers = self._numbers(table)
        if self._stays_sparse:
            numbers.data = _limited(numbers.data / self._units[numbers.indices])
            return numbers
        # Centred values lose less in single precision.
        numbers -= self._medians
        numbers /= self._units
        numbers = _limited(numbers)
        if not self._words:
            return numbers
        words = [vectorizer.transform(_texts(table, j)) for j, vectorizer in self._words.items()]
        points = sparse.hstack([sparse.csr_array(numbers), *words], format="csr")
        return points if points.shape[1] > _WIDEST_DENSE else points.toarray()

    def _in_order(self, X: Any) -> Any:
        """Members that pick their columns by name accept any order, so go by name too."""
        if self._names is None or not isinstance(X, pd.DataFrame):
            return X
        given = list(X.columns)
        return X[self._names] if given != self._names and set(self._names) <= set(given) else X

    def _numbers(self, table: Any) -> Any:
        """Copy the numeric columns. What is not finite becomes NaN, or 0 in a sparse matrix."""
        if isinstance(table, pd.DataFrame):
            numeric = [j for j in range(self._width) if j not in self._words]
            numbers = np.empty((len(table), len(numeric)))
            for position, j in enumerate(numeric):
                numbers[:, position] = _as_numbers(table.iloc[:, j])
            table = numbers
        elif self._words:
            return self._numbers(pd.DataFrame(table))
        if self._stays_sparse:
            matrix = sparse.csr_array(table, dtype=float, copy=True)
            matrix.data[~np.isfinite(matrix.data)] = 0
            return matrix
        numbers = np.array(table.toarray() if sparse.issparse(table) else table, float, order="C")
        numbers[np.isinf(numbers)] = np.nan
        return numbers


def _limited(numbers: Floats) -> Floats:
    """Keep every distance finite, as the search requires."""
    numbers[np.isnan(numbers)] = 0
    return np.clip(numbers, -_LARGEST, _LARGEST, out=numbers)


def _as_table(X: Any) -> Any:
    """Return a sparse matrix, a matrix of numbers, or else a DataFrame."""
    if sparse.issparse(X):
        return X
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X)
    # Left to itself, NumPy would turn the numbers in a list into text if any cell is text.
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    array = array.reshape(len(array), -1)
    return array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()


def _text_columns(table: Any) -> list[int]:
    if not isinstance(table, pd.DataFrame):
        return []
    return [j for j in range(table.shape[1]) if _is_text(table.iloc[:, j])]


def _is_text(column: Any) -> bool:
    return column.dtype.kind not in "biufmM" and pd.api.types.infer_dtype(column) not in _NUMERIC


def _as_numbers(column: Any) -> Floats:
    """Read a numeric column. Dates and durations count in days."""
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column / _DAY
    # A column that was empty in the validation rows may hold text later, which counts as missing.
    numbers: Floats = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return numbers


def _texts(table: Any, j: int) -> list[str]:
    column = pd.DataFrame(table).iloc[:, j]
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [_NO_TEXT if missing else _text(cell) for cell, missing in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # One gap turns a column of whole-number categories into floats.
    return str(cell).strip() or _NO_TEXT
