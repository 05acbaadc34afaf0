"""Trace a model's encoded columns back to the user's own, through any steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pandas.api.types import is_numeric_dtype

from ensprune._table import Table
from ensprune._trees import Rows, dense_columns
from ensprune._utils.arrays import Array, Indices, spread_over

_SCANNED_ROWS = 50_000
_RANDOM_PAIRS = 32
_CELLS_A_CALL = 2_000_000
MOST_TRACED_COLUMNS = 2000

Encode = Callable[[Table], Rows]


class _Trial(NamedTuple):
    """Rows that take some cells from others, and the encoded columns that may then change."""

    swapped: Indices
    columns: Indices
    base: Indices
    donor: Indices


def origins(encode: Encode, table: Table, rows: Rows, wanted: Indices) -> dict[int, set[int]]:
    """Map some encoded columns to the table's columns that they are made from.

    `rows` is the table, encoded. Pairs of rows that differ in those columns, or in the table's own,
    swap cells, half of the table's columns at a time.
    """
    found: dict[int, set[int]] = {column: set() for column in wanted.tolist()}
    pairs = _differing_pairs(rows, wanted)
    random = np.random.default_rng(0).integers(len(table), size=(_RANDOM_PAIRS, 2))
    extremes = _extreme_rows(table)

    def trial(swapped: Indices, columns: Indices) -> _Trial:
        unusual = extremes[swapped].ravel()
        rare = np.column_stack([np.resize(random[:, 0], len(unusual)), unusual])
        own = (pairs[column] for column in columns.tolist())
        return _Trial(swapped, columns, *np.vstack([random, rare, rare[:, ::-1], *own]).T)

    waiting = [trial(np.arange(table.shape[1]), wanted)] if len(wanted) else []
    while waiting:
        # A call of the steps costs more than its rows do, so several trials share one.
        ends = np.cumsum([len(one.base) for one in waiting])
        count = max(int(np.searchsorted(ends * table.shape[1], _CELLS_A_CALL)), 1)
        trials, waiting = waiting[:count], waiting[count:]
        encoded = encode(_with_swapped_cells(table, trials))
        for (swapped, columns, base, _), end in zip(trials, ends[:count], strict=True):
            before = dense_columns(rows[base], columns)
            after = dense_columns(encoded[end - len(base) : end], columns)
            changed = columns[~np.isclose(before, after, 1e-6, 0, equal_nan=True).all(axis=1)]
            if len(swapped) == 1:
                for column in changed.tolist():
                    found[column].add(int(swapped[0]))
            elif len(changed):
                waiting += [trial(half, changed) for half in np.array_split(swapped, 2)]
    return found


def _extreme_rows(table: Table) -> Array:
    """Find each column's lowest and highest row or, for text, its rarest and commonest."""
    if table.is_sparse:
        return np.column_stack([np.ravel(table.data.argmin(0)), np.ravel(table.data.argmax(0))])
    found = []
    for column in table.columns():
        if is_numeric_dtype(column):
            ranks = column.to_numpy(float, na_value=0)
        else:
            codes = column.astype(str).factorize(use_na_sentinel=False)[0]
            ranks = np.bincount(codes)[codes]
        found.append([ranks.argmin(), ranks.argmax()])
    return np.array(found)


def _differing_pairs(rows: Rows, wanted: Indices) -> dict[int, Array]:
    """For each column, pair its highest row with its lowest, and with any that is missing."""
    some = np.arange(len(rows))[spread_over(len(rows), _SCANNED_ROWS)]
    pairs = {}
    for column in wanted.tolist():
        values = dense_columns(rows, np.array([column]))[0]
        if not np.ptp(np.nan_to_num(values[some], nan=np.pi)):  # Only a few rows differ in it.
            some = np.arange(len(rows))
        filled = np.nan_to_num(values[some])
        low, high, missing = some[
            [filled.argmin(), filled.argmax(), np.isnan(values[some]).argmax()]
        ]
        pairs[column] = np.array([[low, high], [high, low], [high, missing]])
    return pairs


def _with_swapped_cells(table: Table, trials: list[_Trial]) -> Table:
    """Stack the rows of some trials."""
    base = np.concatenate([one.base for one in trials])
    donor = np.concatenate([one.donor for one in trials])
    marks = [np.isin(np.arange(table.shape[1]), one.swapped) for one in trials]
    is_swapped = np.repeat(marks, [len(one.base) for one in trials], axis=0)
    if table.is_sparse:
        cells, given = (table.take(rows).to_numpy() for rows in (base, donor))
        return table.mixed(np.where(is_swapped, given, cells), {})
    sources = {j: np.where(own, donor, base) for j, own in enumerate(is_swapped.T)}
    return table.mixed(np.empty((len(base), 0)), sources)
