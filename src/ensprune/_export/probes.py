"""The rows on which an export and its model are most likely to differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ensprune._export.floats import next_float, rounded
from ensprune._export.inputs import Cuts
from ensprune._export.original import Original
from ensprune._export.program import Program
from ensprune._export.sample import nulls_in
from ensprune._network import Network
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter

_COPIED_ROWS = 2000
_UNSEEN = "(an unseen value)"
_MOST_PROBED_SPLITS = 1500
_MOST_PROBED_CELLS = 2_000_000
_ROUGH = 1e-11  # of a threshold. Nearer to it, the rounding of a step's function decides.
_LARGEST_PROBE = 1e30  # Scalers and some libraries refuse what overflows.


def probes(original: Original, program: Program) -> Iterator[tuple[str, Table]]:
    """Yield the sample and tables made from it, in its own container, each with a description."""
    name = parameter("X_sample")
    sample = original.sample
    yield name, sample
    rng = np.random.default_rng(0)
    some = sample.take(slice(_COPIED_ROWS))
    is_text = np.array(some.holds_text())
    for what, text, columns in [
        ("missing", None, _can_be_missing(some) & ~_blanked_with_another_null(program, some)),
        ("unseen", _UNSEEN, is_text & original.encoding.checks_unseen),
    ]:
        columns = _accepted(original, some.take(slice(1)), columns, text)
        for share in (0.1, 0.5) if columns.any() else ():
            cells = (rng.random(some.shape) < share) & columns
            yield f"{name} with {what} values put in", some.blanked(cells, text)
    if program.unfolded:  # A threshold or a clip cannot be carried back through such steps.
        return
    if isinstance(program.body, Network):
        yield "rows beyond the scalers' clips", _beyond_clips(program, some)
    else:
        yield "rows at thresholds", _at_thresholds(program, _with_room_for_floats(program, sample))


def _beyond_clips(program: Program, sample: Table) -> Table:
    """Move some cells to either side of the range that their column is clipped to."""
    dtypes = sample.dtypes
    lines = {
        feature.input: feature.line
        for feature in program.features
        if feature.line and np.isfinite(feature.line.limit)
        if feature.input in program.numbers and dtypes[feature.input].kind == "f"
    }
    if not lines:
        return sample.take(slice(1))
    rng = np.random.default_rng(0)
    rows = program.inputs.rows(sample).astype(float)
    for j, line in lines.items():
        far = line.centre + rng.uniform(-2, 2, len(rows)) * line.limit / line.scale
        rows[:, j] = np.where(rng.random(len(rows)) < 0.2, far, rows[:, j])
    return sample.with_floats({j: rows[:, j] for j in lines})


def _blanked_with_another_null(program: Program, table: Table) -> Array:
    """Mark the columns whose missing text is None, where blanking a cell would put NaN."""
    marked = np.zeros(table.shape[1], bool)
    if table.is_pandas or table.names is None:
        marked[:] = [None in nulls_in(column) for column in table.columns()]
        if not program.unfolded:
            marked[[j for j, blank in program.inputs.blanks if blank is None]] = True
    return marked


def _with_room_for_floats(program: Program, sample: Table) -> Table:
    """Make floats of the integers whose thresholds lie where float32 skips whole numbers."""
    large = [
        cuts.input
        for cuts in program.inputs.cuts
        if ((np.abs(cuts.floats) >= 2**24) & (np.abs(cuts.floats) < _LARGEST_PROBE)).any()
    ]
    dtypes = sample.dtypes
    integers = [j for j in large if dtypes[j].kind in "iu"]
    if not integers:
        return sample
    rows = program.inputs.rows(sample)
    # An array has one type, and a library may round its integers otherwise than it does doubles.
    changed = range(sample.shape[1]) if sample.names is None else integers
    return sample.with_floats({j: rows[:, j] for j in changed})


def _can_be_missing(table: Table) -> Array:
    """Leave out short integers beside float32: as doubles, they would widen the whole table."""
    dtypes = table.dtypes
    if table.names is None and dtypes[0].kind in "iu" and np.abs(table.to_numpy()).max() > 2**24:
        return np.zeros(len(dtypes), bool)  # Blanking an array of these would round them.
    short = np.array([dtype.kind in "biu" and dtype.itemsize < 4 for dtype in dtypes])
    return np.asarray(~(short & any(dtype == np.float32 for dtype in dtypes)))


def _accepted(original: Original, row: Table, columns: Array, text: str | None) -> Array:
    """Find in which of the marked columns the model takes a missing value, or some text."""

    def takes(marked: Array) -> bool:
        changed = row.blanked(marked[None], text)
        try:
            original.predict(changed)
        except InputError:
            return False
        return True

    if not columns.any() or takes(columns):
        return columns
    every = np.arange(len(columns))
    return np.array([columns[j] and takes(every == j) for j in every])


def _at_thresholds(program: Program, sample: Table) -> Table:
    """Move sample rows to some splits, and put them just under, at and just over the threshold.

    Each column keeps its type, since that can change the precision in which the model works.
    """
    trees = program.trees
    rng = np.random.default_rng(0)
    numbers = program.numbers.keys() - sample.categories().keys()
    movable = np.array([f.codes is None and f.input in numbers for f in program.features])
    usable = trees.is_split & movable[trees.feature] & (np.abs(trees.threshold) < _LARGEST_PROBE)
    count = min(_MOST_PROBED_SPLITS, _MOST_PROBED_CELLS // (3 * sample.shape[1]) + 1)
    nodes = np.repeat(rng.permutation(np.flatnonzero(usable))[:count], 3)
    if not len(nodes):
        return sample.take(slice(1))
    inputs = np.array([feature.input for feature in program.features])[trees.feature]
    moved = np.unique(inputs[usable])
    values = np.zeros((3, trees.n_nodes))
    dtypes = sample.dtypes
    for dtype in {dtypes[j] for j in moved}:
        own = usable & np.isin(inputs, [j for j in moved if dtypes[j] == dtype])
        values[:, own] = _around(trees.threshold[own], dtype, program.inputs.precision)
    rough = np.isin(inputs, list(program.rough)) & (
        np.abs(values[2] - values[1]) < _ROUGH * np.abs(values[1])
    )
    values[:, rough] += np.array([[-2], [-1], [1]]) * _ROUGH * np.abs(values[1, rough])
    _, at, over = values
    picked = rng.integers(len(sample), size=len(nodes))
    rows = program.inputs.rows(sample)[picked].astype(float)
    for climbing, parents, right in _ancestors(trees, nodes):
        own = usable[parents]
        cells = climbing[own], inputs[parents[own]]
        raised = np.fmax(rows[cells], over[parents[own]])
        rows[cells] = np.where(right[own], raised, np.fmin(rows[cells], at[parents[own]]))
    every = np.arange(len(nodes))
    rows[every, inputs[nodes]] = values[every % 3, nodes]
    for cuts in program.inputs.cuts:
        rows[:, cuts.input] = _as_meant(rows[:, cuts.input], cuts)
    copied = np.setdiff1d(np.arange(sample.shape[1]), moved).tolist()
    return sample.mixed(rows[:, moved], dict.fromkeys(copied, picked))


def _as_meant(values: Floats, cuts: Cuts) -> Floats:
    """Put, in place of a float that holds a threshold, the double that it is taken for."""
    nearest = rounded(cuts.meant, np.float32)
    at = np.searchsorted(nearest, values).clip(max=len(nearest) - 1)
    return np.where(nearest[at] == values, cuts.meant[at], values)


def _around(thresholds: Floats, dtype: Any, precision: type) -> Array:
    """Return (3, thresholds): the two highest values of a type that go left, and the next."""
    steps = np.arange(-1, 2)[:, None]
    if dtype.kind == "b":
        return np.asarray((np.floor(thresholds) + steps).clip(0, 1))
    if dtype.kind in "iu":
        held = np.iinfo(f"{dtype.kind}{dtype.itemsize}")
        return np.asarray((np.floor(thresholds) + steps).clip(held.min, held.max))
    nearest = rounded(thresholds, np.float32 if dtype == np.float32 else precision)
    return next_float(nearest, steps - (nearest > thresholds))


def _ancestors(trees: FlatTrees, nodes: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Climb from some nodes. Yield which still can, their parents, and whether they were right."""
    splits = np.flatnonzero(trees.is_split)
    parent = np.full(trees.n_nodes, -1)
    parent[splits + 1] = splits
    parent[trees.right[splits]] = splits
    climbing = np.arange(len(nodes))
    while (inner := parent[nodes] >= 0).any():
        climbing = climbing[inner]
        children = nodes[inner]
        nodes = parent[children]
        yield climbing, nodes, trees.right[nodes] == children
