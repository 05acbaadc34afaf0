"""The user's rows, in whatever container they came: pandas, polars, Arrow, NumPy, sparse or a list.

A model may read the same values otherwise from another container, or tell None from NaN. So every
table that is made from one keeps its container, its types and its nulls.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing
from ensprune._utils.limits import check_dense


class Table:
    """Rows, with `data` as a model should be given them. No method changes the user's own.

    This class holds arrays and lists. A list's items may be documents, for a Pipeline to vectorise.
    """

    is_sparse = False
    is_pandas = False

    def __init__(self, data: Any) -> None:
        self.data = data

    @staticmethod
    def of(X: Any) -> "Table":
        """Take in rows of any kind."""
        if isinstance(X, Table):
            return X
        if sparse.issparse(X):
            return _SparseTable(X)
        if isinstance(X, pd.DataFrame):
            return _PandasTable(X)
        if nw.dependencies.is_into_dataframe(X):
            return _ColumnarTable(X)
        return Table(X)

    def __len__(self) -> int:
        return int(self.data.shape[0]) if hasattr(self.data, "shape") else len(self.data)

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns), or just (rows,) for documents."""
        return tuple(self.data.shape if hasattr(self.data, "shape") else self.to_numpy().shape)

    @property
    def names(self) -> list[Any] | None:
        """The names of the columns, if the container has any."""
        return None

    @property
    def dtypes(self) -> list[Any]:
        """The type of each column, as NumPy or pandas names it."""
        if isinstance(self.data, np.ndarray) or self.is_sparse:
            return [self.data.dtype] * self.shape[1]
        return list(self.to_pandas().dtypes)

    def title(self, column: int) -> str:
        """Name a column for a message."""
        return repr(int(column) if self.names is None else self.names[column])

    def check_same_order(self, other: "Table") -> None:
        """Refuse a table that has these columns in another order."""
        names, given = self.names, other.names
        if names and given and names != given and set(names) == set(given):
            raise InputError(
                "These rows have their columns in another order than the training rows. Put them "
                f"in this order: {listing(names)}."
            )

    def take(self, rows: slice | Array) -> "Table":
        """Pick rows by their positions."""
        return Table.of(_safe_indexing(self.data, rows))

    def select(self, columns: Sequence[int]) -> "Table":
        """Pick columns by their positions."""
        return Table(self.to_numpy()[:, list(columns)])

    def dense(self) -> "Table":
        """Fill in the zeros of sparse rows, or refuse if they would not fit in memory."""
        return self

    def to_numpy(self) -> Array:
        """Return the values, to be read. Beside any text, numbers stay numbers."""
        if not isinstance(self.data, list | tuple):
            return np.asarray(self.data)
        cells = np.array(self.data, object)
        return pd.DataFrame(cells).infer_objects().to_numpy() if cells.ndim == 2 else cells

    def to_pandas(self) -> pd.DataFrame:
        """Return the values, to be read. A model is never given these in place of `data`."""
        cells = self.to_numpy()
        cells = cells.astype(object) if cells.dtype.kind == "U" else cells
        return pd.DataFrame(cells, dtype=cells.dtype, copy=False)

    def columns(self) -> Iterator[pd.Series]:
        """Yield the values of each column, to be read."""
        return (column for _, column in self.to_pandas().items())

    def categories(self) -> dict[int, list[Any]]:
        """Map the positions of pandas category columns to their categories."""
        return {}

    def holds_text(self) -> list[bool]:
        """Tell each column of strings from those of numbers."""
        return [_holds_text(column) for column in self.columns()]

    def mixed(self, numbers: Any, sources: Mapping[int, Array]) -> "Table":
        """Make new rows of the same types.

        `sources` gives, for some columns, the (rows,) positions of the rows whose cells they copy.
        The (rows, other columns) `numbers` fill the rest, rounded where a column holds integers.
        """
        cells = self.to_numpy()
        numbers = _rounded_for(cells.dtype, numbers)
        if not sources:
            return Table(numbers.astype(cells.dtype))
        made = np.empty((len(numbers), cells.shape[1]), cells.dtype)
        made[:, self._other_than(sources)] = numbers
        for column, rows in sources.items():
            made[:, column] = cells[rows, column]
        return Table(made)

    def with_floats(self, floats: Mapping[int, Array]) -> "Table":
        """Replace some columns with (rows,) floats, kept in single precision where they were."""
        cells = self.to_numpy()
        made = cells.astype(cells.dtype if cells.dtype in (np.float32, object) else float)
        for column, values in floats.items():
            made[:, column] = values.astype(float)
        return Table(made)

    def with_column(self, position: int, values: Array) -> "Table":
        """Replace one column with floats, or with objects such as text."""
        if values.dtype != object:
            return self.with_floats({position: values})
        made = self.to_numpy().astype(object)
        made[:, position] = values
        return Table(made)

    def blanked(self, cells: Array, text: str | None = None) -> "Table":
        """Make the marked (rows, columns) cells missing, or put some text in them."""
        made = self.to_numpy()
        if made.dtype.kind in "iu":
            # NaN makes them doubles, which a library may round otherwise than it does integers.
            made = made.astype(np.float32).astype(float)
        value: Any = np.nan if text is None else text
        if made.dtype.kind in "OU":
            made, value = made.astype(object), np.array(value, object)
        return Table(np.where(cells, value, made))

    def _other_than(self, columns: Mapping[int, Any]) -> list[int]:
        return [column for column in range(self.shape[1]) if column not in columns]


class _SparseTable(Table):
    is_sparse = True

    def take(self, rows: slice | Array) -> Table:
        return _SparseTable(self.data.tocsr()[rows])

    def select(self, columns: Sequence[int]) -> Table:
        return _SparseTable(self.data.tocsr()[:, list(columns)])

    def dense(self) -> Table:
        return Table(self.to_numpy())

    def to_numpy(self) -> Array:
        check_dense(len(self), self.shape[1], self.data.dtype.itemsize)
        return np.asarray(self.data.toarray())

    def mixed(self, numbers: Any, sources: Mapping[int, Array]) -> Table:
        kind = sparse.csr_array if isinstance(self.data, sparse.sparray) else sparse.csr_matrix
        return _SparseTable(kind(numbers, dtype=self.data.dtype))


class _PandasTable(Table):
    is_pandas = True

    @property
    def names(self) -> list[Any]:
        return list(self.data.columns)

    def take(self, rows: slice | Array) -> Table:
        return _PandasTable(self.data.iloc[rows])

    def select(self, columns: Sequence[int]) -> Table:
        return _PandasTable(self.data.iloc[:, list(columns)])

    def to_pandas(self) -> pd.DataFrame:
        return self.data

    def categories(self) -> dict[int, list[Any]]:
        return {
            column: list(dtype.categories)
            for column, dtype in enumerate(self.data.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }

    def mixed(self, numbers: Any, sources: Mapping[int, Array]) -> Table:
        dtypes = list(self.data.dtypes)
        made = {j: self.data.iloc[rows, j].reset_index(drop=True) for j, rows in sources.items()}
        for j, values in zip(self._other_than(sources), numbers.T, strict=True):
            made[j] = pd.Series(_rounded_for(dtypes[j], values)).astype(dtypes[j])
        frame = pd.concat([made[j] for j in sorted(made)], axis=1)
        return _PandasTable(frame.set_axis(self.data.columns, axis=1))

    def with_floats(self, floats: Mapping[int, Array]) -> Table:
        made = self.data.copy()
        for j, values in floats.items():
            made.isetitem(j, values.astype("f4" if made.dtypes.iloc[j] == "f4" else "f8"))
        return _PandasTable(made)

    def with_column(self, position: int, values: Array) -> Table:
        made = self.data.reset_index(drop=True)  # A step may join its outputs by the index.
        if values.dtype != object:
            return _PandasTable(made).with_floats({position: values})
        made.isetitem(position, pd.Series(values, dtype=object))
        return _PandasTable(made)

    def blanked(self, cells: Array, text: str | None = None) -> Table:
        made = self.data.copy()
        for j in np.flatnonzero(cells.any(axis=0)):
            column = made.iloc[:, j]
            if isinstance(column.dtype, pd.CategoricalDtype) and text is not None:
                column = column.cat.add_categories([text])
            elif column.dtype.kind in "biuf" and column.dtype != "f4":
                column = column.astype(float)
            made.isetitem(j, column.mask(cells[:, j], np.nan if text is None else text))
        return _PandasTable(made)


class _ColumnarTable(Table):
    """polars and Arrow, through narwhals. A missing cell is null, unless its column uses NaN."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._frame = nw.from_native(data, eager_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._frame.shape)

    @property
    def names(self) -> list[Any]:
        return list(self._frame.columns)

    def take(self, rows: slice | Array) -> Table:
        return _ColumnarTable(self._frame[np.arange(len(self))[rows]].to_native())

    def select(self, columns: Sequence[int]) -> Table:
        return _ColumnarTable(self._frame[:, list(columns)].to_native())

    def to_numpy(self) -> Array:
        return np.asarray(self.to_pandas())

    def to_pandas(self) -> pd.DataFrame:
        arrays = {one.name: one.to_numpy() for one in self._frame.iter_columns()}
        # Left to infer a type, pandas would turn the None among text into NaN.
        kinds = {name: object if own.dtype.kind in "OU" else None for name, own in arrays.items()}
        return pd.DataFrame({name: pd.Series(arrays[name], dtype=kinds[name]) for name in arrays})

    def mixed(self, numbers: Any, sources: Mapping[int, Array]) -> Table:
        made = {j: self._frame[:, j][rows] for j, rows in sources.items()}
        for j, values in zip(self._other_than(sources), numbers.T, strict=True):
            dtype = self._frame[:, j].dtype
            made[j] = self._floats(j, values if dtype.is_float() else values.round()).cast(dtype)
        columns = {name: made[j] for j, name in enumerate(self.names)}
        return _ColumnarTable(nw.from_dict(columns).to_native())

    def with_floats(self, floats: Mapping[int, Array]) -> Table:
        made = [self._floats(j, values) for j, values in floats.items()]
        return _ColumnarTable(self._frame.with_columns(made).to_native())

    def with_column(self, position: int, values: Array) -> Table:
        if values.dtype != object:
            return self.with_floats({position: values})
        texts = [None if pd.isna(value) else value for value in values]
        backend = self._frame.implementation
        column = nw.new_series(self.names[position], texts, nw.String(), backend=backend)
        return _ColumnarTable(self._frame.with_columns(column).to_native())

    def blanked(self, cells: Array, text: str | None = None) -> Table:
        made: list[Any] = []
        for j in np.flatnonzero(cells.any(axis=0)).tolist():
            column = self._frame[:, j]
            kept = nw.new_series("kept", ~cells[:, j], backend=self._frame.implementation)
            if text is None:
                made.append(nw.when(kept).then(column))
            else:
                made.append(nw.when(kept).then(column.cast(nw.String)).otherwise(nw.lit(text)))
        return _ColumnarTable(self._frame.with_columns(made).to_native())

    def _floats(self, position: int, values: Array) -> Any:
        old = self._frame[:, position]
        values = values.astype("f4" if old.dtype == nw.Float32 else "f8")
        new = nw.new_series(old.name, values, backend=self._frame.implementation)
        return new if old.dtype.is_float() and old.is_nan().any() else new.fill_nan(None)


def _rounded_for(dtype: Any, numbers: Array) -> Array:
    return numbers.round() if dtype.kind in "biu" else numbers


def _holds_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.cat.categories)
    if column.dtype == object:
        return any(isinstance(value, str) for value in column) or bool(column.isna().all())
    return bool(pd.api.types.is_string_dtype(column))
