"""Find out how a model treats its columns, by changing one cell of a row at a time.

Everything here takes encoded rows, and `ask`, which gives (rows,) or (rows, outputs) answers.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ensprune._trees import Rows, SparseRows, dense_columns
from ensprune._utils.arrays import Array, Floats, Indices

Ask = Callable[[Rows], Array]

_TRIES = (8, 128, 2048)  # for each column that has shown no effect yet
_MOST_ROWS = 30_000  # asked in each of those passes
_SWEPT_ROWS = (16, 256)
_SWEEP_STEPS = 16
_BACKGROUND_ROWS = 16  # on which each category is tried
_ROUNDING = 1e-6  # of the answers' spread: sums in single precision may depend on the batch


def columns_read(ask: Ask, rows: Rows, answers: Array, candidates: Indices) -> Array:
    """Mark, as (columns,), those of the candidates whose value changes some answer."""
    read = np.zeros(rows.shape[1], bool)
    for tries in _TRIES:
        if len(unseen := candidates[~read[candidates]]):
            tries = int(np.clip(_MOST_ROWS // len(unseen), _TRIES[0], tries))
            read[unseen] = effects(ask, rows, answers, unseen, tries).any(axis=1)
    return read


def effects(ask: Ask, rows: Rows, answers: Array, columns: Indices, tries: int) -> Array:
    """Mark, as (columns, outputs), which answers change with which columns."""
    rng = np.random.default_rng(tries)
    bases = []
    new_values = []
    for column in columns:
        values = dense_columns(rows, np.array([column]))[0]
        _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
        # Each distinct value is as likely as any other, or a rare flag would never be tried.
        base, donor = rng.choice(len(rows), (2, tries), p=1 / (counts[kinds] * len(counts)))
        bases.append(base)
        new_values.append(values[donor])
    base = np.concatenate(bases)
    changed = _with_cells(rows[base], np.repeat(columns, tries), np.concatenate(new_values))
    answers = answers.reshape(len(rows), -1)
    after = ask(changed).reshape(len(base), -1)
    same = np.isclose(after, answers[base], rtol=0, atol=_noise(answers), equal_nan=True)
    return np.asarray(~same.reshape(len(columns), tries, -1).all(axis=1))


def direction(ask: Ask, rows: Rows, column: int) -> int | None:
    """Return 1 if the last answer only rises with a column, -1 if it only falls, and 0 if both.

    None means that it does neither.
    """
    rng = np.random.default_rng(column)
    values = np.unique(dense_columns(rows, np.array([column])))
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return 0  # Only whether it is missing can matter.
    grid = np.unique(np.quantile(values, np.linspace(0, 1, _SWEEP_STEPS), method="nearest"))
    rises = falls = False
    for count in _SWEPT_ROWS:
        answers = _swept(ask, rows[rng.integers(len(rows), size=count)], column, grid)[..., -1]
        steps = np.diff(answers, axis=0)
        rises |= bool((steps > _noise(answers.ravel())).any())
        falls |= bool((steps < -_noise(answers.ravel())).any())
        if rises and falls:
            return 0
    return int(rises) - int(falls) or None


def group_categories(ask: Ask, rows: Rows, column: int, codes: Array, most: int) -> Indices:
    """Put categories to which a model answers alike in one group. Return each code's group."""
    count = int(np.clip(3 * _MOST_ROWS // len(codes), 2, _BACKGROUND_ROWS))
    background = rows[np.random.default_rng(column).integers(len(rows), size=count)]
    answers = _swept(ask, background, column, codes).reshape(len(codes), -1)
    groups = np.zeros(len(codes), np.intp)
    spreads = np.zeros(most)
    spreads[0] = _spread(answers)
    for new in range(1, most):
        widest = int(spreads.argmax())
        if spreads[widest] <= 0:
            break
        members = np.flatnonzero(groups == widest)
        moved = _one_side(answers[members])
        if moved.all() or not moved.any():  # They differ by rounding alone.
            break
        groups[members[moved]] = new
        spreads[[widest, new]] = [_spread(answers[members[side]]) for side in (~moved, moved)]
    return groups


def _spread(points: Floats) -> float:
    return float((points - points[0]).var(axis=0).sum() * len(points))


def _one_side(points: Floats) -> Array:
    """Cut points in two at their mean, across the line to the furthest of them."""
    centred = points - points.mean(axis=0)
    return np.asarray(centred @ centred[(centred**2).sum(axis=1).argmax()] > 0)


def _swept(ask: Ask, rows: Rows, column: int, values: Array) -> Floats:
    """Return (values, rows, outputs): the answers with each value in one column."""
    repeated = rows[np.tile(np.arange(len(rows)), len(values))]
    changed = _with_cells(repeated, np.full(len(repeated), column), np.repeat(values, len(rows)))
    return np.asarray(ask(changed), float).reshape(len(values), len(rows), -1)


def _noise(answers: Array) -> Array:
    finite = np.where(np.isfinite(answers), answers, 0)
    return np.asarray(_ROUNDING * np.ptp(finite, axis=0) + 1e-12 * np.abs(finite).max(axis=0))


def _with_cells(rows: Rows, columns: Indices, values: Array) -> Rows:
    """Set one cell of each row. Dense rows are changed in place."""
    if not isinstance(rows, SparseRows):
        rows[np.arange(len(rows)), columns] = values
        return rows
    cells = rows.matrix.tocoo()
    kept = cells.col != columns[cells.row]
    absent = rows.absent[columns]
    stored = np.flatnonzero((values != absent) & ~(np.isnan(values) & np.isnan(absent)))
    places = np.append(cells.row[kept], stored), np.append(cells.col[kept], columns[stored])
    data = np.append(cells.data[kept], values[stored]).astype(rows.dtype)
    return SparseRows(sparse.csr_matrix((data, places), shape=rows.shape), rows.absent)
