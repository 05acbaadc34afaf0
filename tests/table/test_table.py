"""A table gives rows back in the container, and with the types and nulls, that it was given."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ensprune._table import Table

CELLS = {
    "count": [1, 2, 3, 4],
    "size": [0.5, None, 2.5, 3.5],
    "town": ["a", None, "b", "a"],
}


def made(container):
    if container == "pandas":
        return pd.DataFrame(CELLS | {"town": pd.Series(CELLS["town"], dtype=object)})
    if container == "polars":
        return pytest.importorskip("polars").DataFrame(CELLS)
    if container == "arrow":
        return pytest.importorskip("pyarrow").table(CELLS)
    rows = [list(row) for row in zip(*CELLS.values(), strict=True)]
    return np.array(rows, object) if container == "objects" else rows


def cells(table):
    return [[None if pd.isna(cell) else cell for cell in column] for column in table.columns()]


def types(X):
    return list(X.dtypes) if hasattr(X, "dtypes") else getattr(X, "schema", None)


FRAMES = ["pandas", "polars", "arrow"]
every_container = pytest.mark.parametrize("container", [*FRAMES, "objects", "lists"])


@every_container
def test_rows_and_columns_are_picked_by_position(container):
    X = made(container)
    table = Table.of(X)
    assert (len(table), table.shape) == (4, (4, 3))
    assert table.names == (list(CELLS) if container in FRAMES else None)
    assert table.holds_text() == [False, False, True]
    picked = table.take(np.array([2, 1, 1]))
    assert type(picked.data) is type(X)
    assert cells(picked) == [[3, 2, 2], [2.5, None, None], ["b", None, None]]
    assert cells(table.take(slice(None, None, 2)).select([2, 0])) == [["a", "b"], [1, 3]]


@pytest.mark.parametrize("container", FRAMES)
def test_mixed_rows_keep_the_types(container):
    X = made(container)
    mixed = Table.of(X).mixed(np.array([[1.6, np.nan], [2.2, 0.25]]), {2: np.array([1, 2])})
    assert type(mixed.data) is type(X)
    assert types(mixed.data) == types(X)
    assert cells(mixed) == [[2, 2], [None, 0.25], [None, "b"]]


def test_none_stays_none_and_null_stays_null():
    numbers = np.array([[1.0, np.nan]])
    sources = {2: np.array([1])}
    assert Table.of(made("pandas")).mixed(numbers, sources).data["town"][0] is None
    assert Table.of(made("objects")).mixed(numbers, sources).data[0, 2] is None
    assert Table.of(made("polars")).mixed(numbers, sources).data.row(0) == (1, None, None)


@every_container
def test_cells_are_blanked_or_replaced_in_a_copy(container):
    table = Table.of(made(container))
    marked = np.eye(4, 3, dtype=bool)
    assert cells(table.blanked(marked)) == [[None, 2, 3, 4], CELLS["size"], ["a", None, None, "a"]]
    assert cells(table.blanked(marked & [False, False, True], "new"))[2] == ["a", None, "new", "a"]
    assert cells(table.with_floats({0: np.arange(4) / 2}))[0] == [0, 0.5, 1, 1.5]
    assert cells(table) == list(CELLS.values())


@pytest.mark.parametrize("kind", [sparse.coo_matrix, sparse.csc_array, np.asarray])
def test_numbers_keep_their_type(kind):
    values = np.array([[0, 2], [3, 0]], np.int16)
    table = Table.of(kind(values))
    mixed = table.mixed(values[::-1].astype(float), {})
    assert mixed.is_sparse == table.is_sparse == (kind is not np.asarray)
    assert mixed.data.dtype == np.int16
    np.testing.assert_array_equal(mixed.dense().data, table.take(np.array([1, 0])).to_numpy())


def test_documents_are_rows_too():
    table = Table.of(["one text", "another", "a third"])
    assert table.shape == (3,)
    assert table.take(slice(2)).data == ["one text", "another"]
