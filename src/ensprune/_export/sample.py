"""The rows that an export is shaped by."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError, listing
from ensprune._utils.spelling import parameter


def as_sample(X: Any, name: str, allow_empty: bool = False) -> Table:
    """Take in dense rows of numbers and text. A list becomes an array."""
    table = Table.of(X)
    if table.is_sparse:
        raise InputError(
            f"An export takes dense rows. Pass {name}.toarray(). XGBoost reads the cells that "
            "a sparse matrix leaves out as missing, so for it they must be NaN and not 0, both "
            "here and whenever the export is run."
        )
    if table.names is None:
        cells = table.to_numpy()
        table = Table(cells.astype(object) if cells.dtype.kind == "U" else cells)
    if len(table.shape) != 2 or (0 in table.shape and not allow_empty):
        raise InputError(f"{name} has shape {table.shape}. Pass some rows, as (rows, columns).")
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind in "mMc":
            raise InputError(
                f"Column {table.title(j)} holds {dtype}. An export takes numbers and text. If the "
                "model drops that column, leave it out of the sample."
            )
    return table


def is_number(value: Any) -> bool:
    return isinstance(value, Number | np.bool_)


def null_of(value: Any) -> Any:
    """Reduce a null to None or NaN, which are the two that a model can tell apart."""
    return None if value is None else np.nan


def coded_columns(table: Table) -> list[bool]:
    """Mark the columns that an export takes as text: any categories but numbers, as intervals."""

    def holds_others(column: pd.Series) -> bool:
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = pd.Series(column.cat.categories)
        return column.dtype.kind not in "biuf" and not all(map(is_number, column.dropna()))

    pairs = zip(table.holds_text(), table.columns(), strict=True)
    return [is_text or holds_others(column) for is_text, column in pairs]


def nulls_in(column: pd.Series) -> list[Any]:
    """List which of None and NaN a column holds, NaN first."""
    found = [null_of(value) for value in column[column.isna()].to_numpy(object)]
    return [null for null in (np.nan, None) if null in found]


def check_categories(keys: Sequence[Any], is_text: bool, missing_text: str | None) -> None:
    """Refuse categories that the sample's column could not hold."""
    known = [key for key in keys if not pd.isna(key)]
    if any(is_number(key) == is_text for key in known):
        raise UnsupportedError(
            f"its categories {listing(keys, 4)} are not all {'text' if is_text else 'numbers'}, "
            f"as that column of {parameter('X_sample')} is"
        )
    if is_text and missing_text in known:
        raise UnsupportedError(f"it has {missing_text!r} as a category, which means 'missing'")
