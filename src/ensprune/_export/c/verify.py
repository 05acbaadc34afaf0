"""Compare an export with the real model, on the rows where the two are most likely to differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.tree_model import TreeModel
from ensprune._export.c.compiled import CompiledClassifier, CompiledRegressor
from ensprune._export.c.floats import from_keys, to_keys
from ensprune._export.c.program import Folder, Program
from ensprune._export.c.sums import largest_score
from ensprune._export.sample import Predict, trials
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees, as_dense
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError, warn
from ensprune._utils.text import counted

# XGBoost adds its trees in float32, so the real model itself is no more exact than this.
_TOLERANCE = 2e-5
_MOST_PROBED_SPLITS = 1500
_MOST_PROBED_CELLS = 2_000_000
_MOST_SINGLE_ROWS = 1000
_LARGEST_PROBE = 1e30  # Scalers and some libraries refuse what overflows.


def verify(
    folder: Folder,
    program: Program,
    written: Program,
    compiled: CompiledRegressor | None,
    predict: Predict,
    X: Any,
    unseen: bool,
) -> None:
    """Raise unless `program` answers as the model does, and `compiled` as `written` does.

    The two programs differ if the leaves were rounded.
    """
    rounded = _as_float32(folder, X)
    probes = ("rows at thresholds", _at_thresholds(folder, program, rounded))
    for title, table in (*trials(predict, rounded, unseen), probes):
        rows = program.inputs.rows(table)
        expected = predict(table)
        _compare(program, program.predict(rows), expected, title)
        if compiled is not None:
            expected = expected if written is program else written.predict(rows)
            _compare_compiled(program, compiled, rows, expected, title)


def _compare_compiled(
    program: Program, compiled: CompiledRegressor, rows: Array, expected: Floats, title: str
) -> None:
    """Batches and single rows take different paths through the code, so both are tried."""
    _compare(program, compiled.outputs(rows), expected, title)
    some = np.arange(len(rows))[:: -(-len(rows) // _MOST_SINGLE_ROWS)]
    singly = np.vstack([compiled.outputs(rows[i : i + 1]) for i in some])
    _compare(program, singly, expected[some], title)
    if isinstance(compiled, CompiledClassifier):
        allowed = Task(program.classes, "mean", threshold=program.threshold).right_choices(expected)
        is_right = allowed[np.arange(len(rows)), compiled.indices(rows)].astype(float)
        _compare(program, is_right, np.ones(len(rows)), f"{title}, in its choice of class")


def _compare(program: Program, got: Array, expected: Floats, title: str) -> None:
    got = got.reshape(expected.shape)
    allowed: Any = _TOLERANCE
    if program.curve is not None:
        allowed = 5 * _TOLERANCE * np.abs(expected).max()
    elif program.link == "identity":
        # Where leaves cancel, the error follows their size and not that of their sum.
        summed = largest_score(program.trees, program.trees.base)
        allowed = _TOLERANCE * np.abs(expected).max() + 3e-7 * summed
    elif program.link == "exp":
        allowed = 5 * _TOLERANCE * np.abs(expected) + 1e-37
    close = (np.abs(got - expected) <= allowed).reshape(len(got), -1).all(axis=1)
    if len(wrong := np.flatnonzero(~close)):
        raise UnsupportedError(
            f"The C code differs from the real model on {len(wrong):,} of {len(got):,} rows of "
            f"{title}, so it was not exported. Row {wrong[0]} gives {got[wrong[0]]} in place of "
            f"{expected[wrong[0]]}. If the model is a Pipeline, try its last step alone; otherwise "
            "keep the model in its own format."
        )


def warn_of_rounding(folder: Folder, opened: TreeModel, X: Any) -> None:
    """Name each column in which rounding to float32 sends rows to other leaves."""
    exact = as_dense(opened.encode(Table.of(X)))
    rounded = as_dense(opened.encode(Table.of(_as_float32(folder, X))))
    differs = (exact != rounded) & ~(np.isnan(exact) & np.isnan(rounded))
    affected = np.flatnonzero(_rerouted(opened.trees, exact, rounded, differs.any(axis=1)))
    if not len(affected):
        return
    origins = np.array([column.input for column in folder.columns])
    exact = exact[affected]
    for j in np.unique(origins[differs[affected].any(axis=0)]):
        one_rounded = np.where(origins == j, rounded[affected], exact)
        count = _rerouted(opened.trees, exact, one_rounded, np.ones(len(exact), bool)).sum()
        if count:
            warn(
                f"C takes float32, and column {folder.inputs.title(j)} needs more digits: once it "
                f"is rounded, the model predicts something else for {counted(count, 'row')} of "
                f"the {len(X):,} in the sample. Round the column to float32 before training, after "
                "subtracting an offset if it holds large numbers such as timestamps."
            )


def _rerouted(trees: FlatTrees, before: Array, after: Array, candidates: Array) -> Array:
    changed = np.zeros(len(before), bool)
    if candidates.any():
        differences = trees.scores(before[candidates]) != trees.scores(after[candidates])
        changed[candidates] = differences.any(axis=1)
    return changed


def _numbers(folder: Folder) -> list[int]:
    """List the inputs that are read as numbers, and not as categories."""
    looked_up = {column.input for column in folder.columns if column.looked_up}
    return sorted({column.input for column in folder.columns} - looked_up)


def _as_float32(folder: Folder, X: Any) -> Any:
    """Round the numbers of X as C will, but keep them in a type that the model treats alike."""
    return _with_numbers(X, folder.inputs.rows(X), _numbers(folder))


def _with_numbers(X: Any, rows: Array, columns: list[int]) -> Any:
    if isinstance(X, np.ndarray):
        X = X.astype(X.dtype if X.dtype in (np.float32, object) else float)
        X[:, columns] = rows[:, columns].astype(float)
        return X
    X = X.copy()
    for j in columns:
        if not isinstance(X.dtypes.iloc[j], pd.CategoricalDtype):
            X.isetitem(j, rows[:, j].astype("f4" if X.dtypes.iloc[j] == "f4" else "f8"))
    return X


def _at_thresholds(folder: Folder, program: Program, X: Any) -> Any:
    """Move sample rows to some splits, and put them just under, at and just over the threshold."""
    trees = program.trees
    rng = np.random.default_rng(0)
    numbers = _numbers(folder)
    movable = [f.codes is None and f.input in numbers for f in program.features]
    usable = trees.is_split & np.array(movable)[trees.feature]
    usable &= np.abs(trees.threshold) < _LARGEST_PROBE
    count = min(_MOST_PROBED_SPLITS, _MOST_PROBED_CELLS // (3 * X.shape[1]) + 1)
    nodes = np.repeat(rng.permutation(np.flatnonzero(usable))[:count], 3)
    if not len(nodes):
        return X[:1]
    picked = rng.integers(len(X), size=len(nodes))
    table = X[picked] if isinstance(X, np.ndarray) else X.iloc[picked].reset_index(drop=True)
    rows = program.inputs.rows(table)
    inputs = np.array([feature.input for feature in program.features])[trees.feature]
    limits = to_keys(trees.threshold.astype(np.float32))
    for probes, parents, from_right in _ancestors(trees, nodes):
        cells = probes[usable[parents]], inputs[parents[usable[parents]]]
        right = from_right[usable[parents]]
        bound = from_keys(limits[parents[usable[parents]]] + right)
        rows[cells] = np.where(right, np.fmax(rows[cells], bound), np.fmin(rows[cells], bound))
    offsets = np.resize([-1, 0, 1], len(nodes))
    rows[np.arange(len(nodes)), inputs[nodes]] = from_keys(limits[nodes] + offsets)
    return _with_numbers(table, rows, numbers)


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
