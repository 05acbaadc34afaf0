"""Fold a step of any package, if each of its outputs depends on one column alone.

That column must be read as categories, or be a number that keeps its order, or be cut into bins.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ensprune._export.columns import FoldedColumn, FoldedColumns, Ramp
from ensprune._export.features import MissingRange
from ensprune._export.floats import next_float
from ensprune._export.sample import is_number
from ensprune._export.step_trials import FURTHEST, ColumnTrials, StepTrials, as_numbers, same
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError

_MIXES = "it makes an output from several columns"
_UNORDERED = "it does not keep the order of a column's numbers"
_CURVED = Ramp(slope=np.nan)  # A network cannot take it.
_NOISE = 1e-6  # of an output's size. It may fall by this much through rounding.

Outputs = Iterator[tuple[int, FoldedColumn]]  # each with its position among the step's
# Turns a column, its keys and their (keys, outputs) values into columns, as `FoldedSteps.encode`.
Encode = Callable[[FoldedColumn, list[Any], Array, bool], FoldedColumns]


def fold_unknown(
    columns: FoldedColumns, step: Any, before: Table, after: Table, encode: Encode
) -> FoldedColumns:
    """Return the columns that leave a step, which turns `before` into `after`."""
    trials = StepTrials(step, before)
    _refuse_plain_mixing(trials, len(columns))
    expected = after.to_numpy().reshape(len(after), -1)
    made: dict[int, FoldedColumn] = {}
    for position, column in enumerate(columns):
        for output, folded in _outputs_of(column, trials.of_column(position), encode):
            if made.setdefault(output, folded) is not folded:
                raise UnsupportedError(_MIXES)
    for output in set(range(expected.shape[1])) - made.keys():
        if not same(expected[:, output], expected[0, output]).all():
            raise UnsupportedError(f"{_MIXES}, or from several rows")
        made[output] = _constant(columns[0], expected[0, output])
    return [made[output] for output in sorted(made)]


def _refuse_plain_mixing(trials: StepTrials, n_columns: int) -> None:
    """Find quickly, and before any other fault of it, a step such as PCA."""
    changed: Any = False
    for one in map(trials.of_column, range(n_columns)):
        made = one.outputs(one.seen[:8]) if one.only_output is None and one.seen else None
        own = False if made is None else ~same(made, made[0]).all(axis=0)
        if np.any(changed & own):
            raise UnsupportedError(_MIXES)
        changed = changed | own


def _outputs_of(column: FoldedColumn, trials: ColumnTrials, encode: Encode) -> Outputs:
    if trials.only_output is not None and not column.looked_up:
        ((_, folded),) = _of_numbers(column, trials, always=True)
        return iter([(trials.only_output, folded)])
    if column.looked_up and not column.is_text:
        return _of_categories(column, trials, encode, _values_of(column), None)
    strangers = trials.strangers(column.is_text)
    made = trials.outputs(strangers)
    if column.is_text:
        return _of_text(column, trials, encode, strangers, made)
    if made is None:  # Perhaps only some lie outside its domain, as that of a logarithm.
        made = np.array(list(trials.accepted(strangers).values()))
    if len(made) and not same(made, made[0]).all():
        return _of_numbers(column, trials)
    keys = trials.candidates(False, only_related=not len(made))
    other = made[0] if len(made) else None
    if other is not None and not _are_categories(trials, _unlike(other, trials, keys), other):
        return _of_numbers(column, trials)
    return _of_categories(column, trials, encode, [*keys, np.nan], other)


def _unlike(
    other: Array, trials: ColumnTrials, keys: list[Any], outputs: Any = slice(None)
) -> list[Any]:
    """List the keys for which some outputs are not those of an unknown value."""
    found = trials.accepted([key for key in keys if not pd.isna(key)])
    return [key for key, made in found.items() if not same(made, other)[outputs].all()]


def _are_categories(trials: ColumnTrials, keys: list[Any], other: Array) -> bool:
    """Tell an encoder's numbers from those that happen to meet a rule, such as lying in a range."""
    beside = [key + side * 1e-5 * (abs(key) or 1) for key in keys for side in (-1, 1)]
    beside = list(set(beside).difference(keys))
    return bool(keys) and trials.holds(keys) and not _unlike(other, trials, beside)


def _values_of(column: FoldedColumn) -> list[Any]:
    """List all that a column can hold once an encoder has read it."""
    keys = list(column.keys)
    if any(not is_number(key) for key in keys if not pd.isna(key)):
        cells = np.array([*keys, max(map(str, keys), key=len) + "?", np.nan, None], object)
    else:
        cells = np.array([*keys, 2 * np.nanmax(np.abs([0, *keys])) + 1, np.nan], float)
    return list(np.unique(column.values(cells)).tolist())


def _of_text(
    column: FoldedColumn,
    trials: ColumnTrials,
    encode: Encode,
    strangers: list[Any],
    made: Array | None,
) -> Outputs:
    keys = [*trials.candidates(True, only_related=made is None), np.nan, None]
    if made is None:
        return _of_categories(column, trials, encode, keys, None)
    passed_on = np.asarray(same(made, np.array(strangers, object)[:, None]).all(axis=0))
    is_lookup = (same(made, made[0]).all(axis=0) | passed_on).all()
    if not is_lookup or not trials.holds(_unlike(made[0], trials, keys, ~passed_on)):
        raise UnsupportedError("it reads the letters of a text, and not just its category")
    return _of_categories(column, trials, encode, keys, made[0], passed_on)


def _of_categories(
    column: FoldedColumn,
    trials: ColumnTrials,
    encode: Encode,
    candidates: list[Any],
    other: Array | None,
    passed_on: Array | None = None,
) -> Outputs:
    """Look each category up. `other` is what any unknown value gives, unless that is refused."""
    nulls = [key for key in candidates if pd.isna(key)]
    found = trials.accepted([key for key in candidates if not pd.isna(key)])
    for null in nulls:  # One at a time, since a container may turn one kind into the other.
        found |= trials.accepted([null]) if not column.is_text else _for_null(trials, null)
    if not found:
        raise UnsupportedError("it refuses the sample's own categories")
    keys = list(found)
    table = np.array([*found.values(), *([] if other is None else [other])], object)
    varies = ~same(table, table[0]).all(axis=0)
    outputs = np.flatnonzero(varies | (trials.only_output is not None))
    is_text = np.array([any(_is_text(one) for one in table[:, k]) for k in outputs], bool)
    for k in outputs[is_text].tolist():
        passes = passed_on is not None and passed_on[k]
        yield k, _renamed(column, keys, table[:, k], passes)
    if len(numeric := outputs[~is_text]):
        values = as_numbers(table[:, numeric])
        if other is not None:  # Most candidates are strangers to this column.
            known = ~np.asarray(same(values[:-1], values[-1]).all(axis=1))
            keys = [key for key, is_known in zip(keys, known, strict=True) if is_known]
            values = values[np.append(known, True)]
        places = numeric.tolist() if trials.only_output is None else [trials.only_output]
        yield from zip(places, encode(column, keys, values, False), strict=True)


def _for_null(trials: ColumnTrials, null: Any) -> dict[Any, Array]:
    """Try a missing text beside a real one, so that the column is still one of text."""
    made = trials.outputs([null, *trials.seen[:1]])
    return {} if made is None else {null: made[0]}


def _is_text(value: Any) -> bool:
    return not (is_number(value) or pd.isna(value))


def _renamed(column: FoldedColumn, keys: list[Any], names: Array, passes: bool) -> FoldedColumn:
    """Follow text that becomes other text, as rare categories that are put together do."""
    if not column.is_text:
        raise UnsupportedError("it turns numbers into text")
    other = names[-1] if len(names) > len(keys) else np.nan
    changes = {
        key: name
        for key, name in zip(keys, names, strict=False)
        if not same(np.array([name], object), np.array([key if passes else other], object))[0]
    }

    def renamed(values: Array) -> Array:
        spelt = (np.nan if value is not None and pd.isna(value) else value for value in values)
        return np.fromiter((changes.get(one, one if passes else other) for one in spelt), object)

    known = [key for key in changes if not pd.isna(key)]
    return replace(column, stages=(*column.stages, renamed), keys=(*column.keys, *known))


def _of_numbers(column: FoldedColumn, trials: ColumnTrials, always: bool = False) -> Outputs:
    """Describe each output that depends on a number. If `always`, that is all of them."""
    low, high = trials.domain()
    grid = trials.grid(low, high)
    raw = trials.outputs(grid)
    made = trials.numbers(grid) if raw is None else as_numbers(raw)
    for_nan = trials.outputs([np.nan])
    varies = ~same(made if raw is None else raw, (made if raw is None else raw)[0]).all(axis=0)
    flags = np.zeros_like(varies) if for_nan is None or raw is None else ~same(for_nan[0], raw[0])
    missing = np.full(made.shape[1], np.nan) if for_nan is None else as_numbers(for_nan)[0]
    outputs = np.flatnonzero(varies | flags | always).tolist()
    marks = {k: grid[np.isnan(made[:, k])] for k in outputs}
    for k in outputs:  # A number such as -999 may be turned into NaN, and the rest left alone.
        if (
            len(marks[k]) == 1
            and trials.holds(marks[k].tolist())
            and (np.isnan(made[:, k]) | (made[:, k] == grid)).all()
        ):
            made[:, k] = grid
    if np.isnan(made[:, outputs]).any():
        raise UnsupportedError("it turns some numbers into text, or into missing values")
    unordered = [k for k in outputs if not _keeps_order(made[:, k])]
    if any(len(np.unique(made[:, k])) > 2 for k in unordered):
        raise UnsupportedError(_UNORDERED)
    two_valued = [k for k in outputs if len(np.unique(made[:, k])) == 2] if unordered else []
    bins = _Bins(trials, grid, made, np.array(two_valued)) if unordered else None
    for k in outputs:
        if np.array_equal(made[:, k], grid) or _is_rounded(made[:, k], grid):
            folded = column if np.array_equal(made[:, k], grid) else column.then(_in_single)
            folded = folded if np.isnan(missing[k]) else folded.replacing(np.nan, missing[k])
            yield k, folded.replacing(marks[k][0], np.nan) if len(marks[k]) else folded
        elif bins is not None and k in two_valued:
            yield k, bins.column(column, k, missing[k])
        else:
            yield (
                k,
                _rising(column, trials, k, (low, high), missing[k], _straight(grid, made[:, k])),
            )


def _is_rounded(values: Floats, grid: Floats) -> bool:
    return np.array_equal(values, _in_single(grid))


def _in_single(values: Array) -> Array:
    return values.astype(np.float32).astype(float)


def _straight(grid: Floats, values: Floats) -> tuple[float, float] | None:
    """Return the slope and the offset of an output that is a line, which a network can take."""
    if not np.isfinite(values).all():
        return None
    slope = (values[-1] - values[0]) / (grid[-1] - grid[0])
    nearest = np.abs(grid).argmin()
    offset = values[nearest] - slope * grid[nearest]
    allowed = _NOISE * (np.abs(slope * grid) + abs(offset))
    return (slope, offset) if (np.abs(slope * grid + offset - values) <= allowed).all() else None


def _keeps_order(values: Floats) -> bool:
    with np.errstate(invalid="ignore"):
        return not (np.diff(values) < -_NOISE * np.maximum(np.abs(values[1:]), 1e-6)).any()


def _rising(
    column: FoldedColumn,
    trials: ColumnTrials,
    output: int,
    domain: tuple[float, float],
    missing: float,
    line: tuple[float, float] | None,
) -> FoldedColumn:
    """Follow a number through the step itself. Outside its domain it is refused, or is NaN."""
    low, high = domain

    def ordered(values: Array) -> Floats:
        return trials.numbers(np.nan_to_num(values.astype(float), nan=low).clip(low, high))[
            :, output
        ]

    is_nan = [_gives_nan(trials, output, end, sign) for end, sign in ((low, -1), (high, 1))]

    def real(values: Array) -> Floats:
        lost = (is_nan[0] & (values < low)) | (is_nan[1] & (values > high))
        return np.where(np.isnan(values), missing, np.where(lost, np.nan, ordered(values)))

    below, above = column.last_input_up_to(np.array([next_float(np.array(low), -1), high]))
    ends = [MissingRange(-np.inf, float(below)), MissingRange(float(next_float(above, 1)), np.inf)]
    gaps = (*column.gaps, *(gap for gap, lost in zip(ends, is_nan, strict=True) if lost))
    ramp = _CURVED if line is None else column.ramp.along(*line)
    return column.through_costly(real, ordered, ramp=ramp, gaps=gaps)


def _gives_nan(trials: ColumnTrials, output: int, end: float, sign: int) -> bool:
    made = None if abs(end) == FURTHEST else trials.outputs([sign * FURTHEST])
    return made is not None and bool(pd.isna(made[0, output]))


class _Bins:
    """The ranges of a number in which some of a step's outputs stay the same."""

    def __init__(self, trials: ColumnTrials, grid: Floats, made: Floats, outputs: Array) -> None:
        self._edges = trials.edges(grid, made, outputs)
        self._levels = trials.numbers(np.append(self._edges, grid[-1]))

    def column(self, column: FoldedColumn, output: int, missing: float) -> FoldedColumn:
        """Describe an output that rises with the bins, or one that marks a run of them."""
        levels = self._levels[:, output]
        ordered = partial(_level_of, self._edges, levels)

        def real(values: Array) -> Floats:
            return np.where(np.isnan(values), missing, ordered(values))

        stages = (*column.stages, real)
        binned = replace(column.then(ordered), stages=stages, scaled=True, ramp=_CURVED)
        if (np.diff(levels) >= 0).all():
            return binned
        other = levels[-1]
        marked = np.flatnonzero(levels != other)
        if np.ptp(levels[marked]) or np.ptp(marked) >= len(marked):
            raise UnsupportedError(_UNORDERED)
        below, high = column.last_input_up_to(
            np.append(-np.inf, self._edges)[[marked[0], marked[-1] + 1]]
        )
        gap = MissingRange(float(next_float(below, 1)) if marked[0] else -np.inf, float(high))
        return replace(binned, is_flag=True, gaps=(*column.gaps, gap))


def _level_of(edges: Floats, levels: Floats, values: Array) -> Floats:
    return np.asarray(levels[np.searchsorted(edges, values)])


def _constant(column: FoldedColumn, value: Any) -> FoldedColumn:
    """Describe an output that nothing changes, as if it read some input."""
    if _is_text(value):
        raise UnsupportedError("it adds a column of text")
    stage = (lambda values: np.full(len(values), value, float),)
    looked_up = column.looked_up or column.is_text
    own = FoldedColumn(column.input, False, column.precision, stage, stage, ramp=Ramp(slope=0))
    return replace(own, looked_up=looked_up, seems_constant=True)
