"""The one rule for rows that are offered as new, but were already used."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ensprune._table import Table
from ensprune._utils.arrays import Array, chunks
from ensprune._utils.errors import InputError, warn

_NOTABLE_SHARE = 0.05  # of the rows, beyond those that chance explains
_MANY_KINDS = 10  # so many different rows do not recur in the same numbers by chance


@dataclass(frozen=True, eq=False)
class RowHashes:
    """A hash of each row and of its label: enough to know the rows again without keeping them."""

    role: str  # "training", "selection", "validation" or "test"
    features: Array
    labels: Array | None
    counted: Array  # marks the rows that have any weight
    # A model may take a DataFrame's columns in any order. So these are the columns' names, and the
    # rows' hashes with the columns sorted by name.
    names: frozenset[str] = frozenset()
    by_name: Array | None = None

    @classmethod
    def of(cls, role: str, X: Any, y: Any = None, weights: Array | None = None) -> Self:
        """Hash rows alike, whether they come as an array, a DataFrame or a sparse matrix."""
        table = Table.of(X)
        features = _hash_sparse(table.data) if table.is_sparse else _hash_table(table)
        labels = None if y is None else _hash_column(pd.Series(np.ravel(y)), -1)
        counted = np.ones(len(features), bool) if weights is None else np.asarray(weights) > 0
        if table.names is None:
            return cls(role, features, labels, counted)
        names = [str(name) for name in table.names]
        by_name = _hash_table(table.select(np.argsort(names).tolist()))
        return cls(role, features, labels, counted, frozenset(names), by_name)


def check_apart(new: RowHashes, used: RowHashes) -> None:
    """Refuse new rows that were all used already, in any order, and warn if many of them were."""
    ours = new.features
    theirs = used.features
    if new.by_name is not None and used.by_name is not None and new.names == used.names:
        ours = new.by_name
        theirs = used.by_name
    if new.labels is not None and used.labels is not None:
        ours = ours + new.labels
        theirs = theirs + used.labels
    if _are_the_same(ours, theirs) or _are_among(ours[new.counted], theirs[used.counted]):
        raise InputError(
            f"The {new.role} rows are {used.role} rows, so a score on them would flatter the "
            "result. Give rows that played no part in fitting, choosing or sizing the model."
        )
    ours = ours[new.counted]
    theirs = theirs[used.counted]
    if _overlap_exceeds_chance(ours, theirs) or _overlap_exceeds_chance(theirs, ours):
        shared = np.isin(ours, theirs)
        warn(
            f"{shared.mean():.0%} of the {new.role} rows ({shared.sum():,} of {len(ours):,}) are "
            f"also {used.role} rows. Unless they repeat by chance, a score on them flatters the "
            "result."
        )


def _are_the_same(ours: Array, theirs: Array) -> bool:
    if np.array_equal(ours, theirs):
        return True
    return np.array_equal(np.sort(ours), np.sort(theirs)) and len(np.unique(ours)) >= _MANY_KINDS


def _are_among(ours: Array, theirs: Array) -> bool:
    """Whether all of `ours` are among `theirs`, and that is too unlikely to be chance."""
    chance = _chance_of_repeat(theirs)
    return bool(chance < 0.5 and chance ** len(ours) < 1e-6 and np.isin(ours, theirs).all())


def _overlap_exceeds_chance(ours: Array, theirs: Array) -> bool:
    chance = _chance_of_repeat(theirs)
    variance = chance * (1 - chance) * (1 / len(ours) + 2 / len(theirs))
    noise = 4 * np.sqrt(variance) + 2 / min(len(ours), len(theirs))
    return bool(np.isin(ours, theirs).mean() > chance + noise + _NOTABLE_SHARE)


def _chance_of_repeat(hashes: Array) -> float:
    """A fresh row matches one of these about as often as they match each other (Good, 1953)."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(1 - np.sum(counts == 1) / len(hashes))


def _hash_table(table: Table) -> Array:
    if table.names is None:
        cells = table.to_numpy().reshape(len(table), -1)
        if cells.dtype.kind in "biuf":
            columns = np.arange(cells.shape[1])
            parts = chunks(len(cells), len(columns))
            sums = [_hash_numbers(cells[part], columns).sum(axis=1) for part in parts]
            return np.concatenate(sums)
        table = Table(cells)
    hashes = np.zeros(len(table), np.uint64)
    for position, column in enumerate(table.columns()):
        hashes += _hash_column(column, position)
    return hashes


def _hash_sparse(X: Any) -> Array:
    matrix = X.tocsr()
    running = np.zeros(matrix.nnz + 1, np.uint64)
    np.cumsum(_hash_numbers(matrix.data, matrix.indices), out=running[1:])
    return np.asarray(np.diff(running[matrix.indptr]))


def _hash_column(column: pd.Series, position: int) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return _hash_numbers(column.to_numpy(float, na_value=np.nan), np.array([position]))
    text = column.astype(str).where(column.notna(), "").to_numpy(object)
    return _scramble(pd.util.hash_array(text), np.array([position]))


def _hash_numbers(values: Array, columns: Array) -> Array:
    """Hash cells in single precision. A zero adds nothing, as if it were absent."""
    with np.errstate(over="ignore"):
        single = np.where(np.isnan(values), np.nan, values).astype(np.float32, order="C")
    hashes = _scramble(single.view(np.uint32).astype(np.uint64), columns)
    hashes[single == 0] = 0
    return hashes


def _scramble(bits: Array, columns: Array) -> Array:
    salted = bits + pd.util.hash_array(columns.astype(np.int64))
    return np.asarray(pd.util.hash_array(salted.ravel()).reshape(salted.shape))
