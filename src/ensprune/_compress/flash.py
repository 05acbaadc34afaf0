"""Spend a budget of flash: the bytes that the small layout of C takes on a microcontroller."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ensprune._adapters.tree_model import TreeModel, open_trees
from ensprune._compress.binning import dense_columns
from ensprune._compress.path import Path
from ensprune._compress.problem import Problem
from ensprune._compress.thresholds import with_fewer_thresholds, with_short_thresholds
from ensprune._compress.training_set import TrainingSet
from ensprune._export.c.program import Folder
from ensprune._export.c.quantise import MOST_EXACT_BITS, narrowest, quantise
from ensprune._export.c.source import small_layout
from ensprune._export.sample import as_sample
from ensprune._export.to_c import to_c
from ensprune._report.findings import Costs
from ensprune._trees import FlatTrees, Rows
from ensprune._trees.assemble import statistics
from ensprune._utils.errors import InputError, muted_warnings
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_MOST_ROWS = 4000  # to weigh the leaves on
_CHECKED_ROWS = 50
_THRESHOLDS_POWER = 0.7  # of the budget: 200 thresholds for 2 kB, and 1,400 for 32 kB
_BYTES_A_NODE = 2.5  # roughly, before thresholds are shared
_PILOT_NODES = (100, 3000)
_STEP = 0.7  # Scores on the development splits hardly moved between half and twice this.


class Flash:
    """Measures trees in the small layout, and shapes them and their problem to suit it."""

    def __init__(self, writer: TreeModel, sample: Any, rows: Rows, budget: int) -> None:
        """`sample` holds some rows as the model takes them, and `rows` all of them, encoded."""
        sample = as_sample(sample.toarray() if sparse.issparse(sample) else sample)
        self._budget = budget
        self._writer = writer
        self._folder = Folder(writer, sample)
        self._checked = self._folder.inputs.rows(sample[:_CHECKED_ROWS])
        self._all_rows = rows
        self._rows = rows[:: -(-len(rows) // _MOST_ROWS)]

    def bytes_of(self, trees: FlatTrees) -> int:
        """Measure trees as the export will find them, once their library has stored them."""
        with LIBRARY_CALLS, muted_warnings():
            stored = open_trees(self._writer.build(trees), for_export=True).trees
        program = self._folder.fold(stored)
        return small_layout(program, narrowest(program, self._checked)[0]).flash_bytes

    def path(
        self,
        problem: Problem,
        rng: np.random.Generator,
        workers: Workers,
        finished: Callable[[FlatTrees], FlatTrees],
        shares: Callable[[FlatTrees], list[float]],
    ) -> Path:
        """Make the `Path` that these arguments would, with flash as one more limit."""
        problem = self._narrowed(problem, rng, workers)
        path = Path(
            problem,
            rng,
            workers,
            lambda trees: finished(self._rounded(problem, trees)),
            lambda trees: [*shares(trees), self.bytes_of(trees) / self._budget],
        )
        if self._budget < (needed := self.bytes_of(path.constant)):
            raise InputError(
                f"max_flash is {self._budget:,}, but the smallest model possible, which has no "
                f"splits, takes {needed} bytes of code and tables. Raise max_flash."
            )
        return path

    def _narrowed(self, problem: Problem, rng: np.random.Generator, workers: Workers) -> Problem:
        """Allow so few thresholds that splits must share them. A pilot model shows which."""
        problem = _with_one_value_a_leaf(problem)
        count = int(self._budget**_THRESHOLDS_POWER)
        if sum(map(len, problem.binning.edges)) > count:
            n_nodes = np.clip(self._budget / _BYTES_A_NODE, *_PILOT_NODES)
            path = Path(problem, rng, workers, lambda t: t, lambda t: [t.n_nodes / n_nodes])
            *_, pilot = path.models()
            if pilot.n_trees:
                problem = with_fewer_thresholds(problem, pilot.with_cover(self._rows), count)
        return with_short_thresholds(problem, self._all_rows)

    def _rounded(self, problem: Problem, trees: FlatTrees) -> FlatTrees:
        """Round the leaves to a grid, and give the splits at one threshold one side for NaN."""
        if trees.n_trees:
            trees = trees.with_cover(self._rows)
            rounded = quantise(trees, _step(trees)).trees
            trees = self._with_shared_sides(_centred(rounded), problem)
        return _widened(trees, self._writer.trees.value.shape[1])

    def _with_shared_sides(self, trees: FlatTrees, problem: Problem) -> FlatTrees:
        """In a column that had no missing values, one goes with most of all the rows."""
        binning = problem.binning
        missing_left = trees.missing_left.copy()
        numeric = trees.is_split & ~trees.categorical
        used = np.isin(binning.columns, trees.feature[numeric])
        for j in np.flatnonzero(used):
            if problem.data.bins[j].all():
                median = np.median(dense_columns(self._rows, binning.columns[j : j + 1]))
                own = numeric & (trees.feature == binning.columns[j])
                missing_left[own] = trees.threshold[own] >= median
        return replace(trees, missing_left=missing_left)


def _with_one_value_a_leaf(problem: Problem) -> Problem:
    """A value for each class costs too many bytes, so each tree serves one class."""
    data = problem.data
    if not problem.form.vector_leaves:
        return problem
    targets = data.ungrouped(data.targets)
    data = TrainingSet.of(data.features, data.loss, data.bins, targets, data.weights, False)
    return replace(problem, data=data, form=replace(problem.form, vector_leaves=False))


def _step(trees: FlatTrees) -> float:
    """Choose the power of two at which one more bit a leaf gains as much as one spent on splits.

    Rounding to a step costs each row a twelfth of its square in each tree. The weaker splits show
    what bits earn elsewhere.
    """
    is_leaf = trees.is_leaf
    weak_gain = np.quantile(statistics(trees).gain[~is_leaf], 0.25)
    step = _STEP * np.sqrt(weak_gain / trees.cover[is_leaf].mean())
    finest = np.abs(trees.value[is_leaf]).max() / 2 ** (MOST_EXACT_BITS - 4)
    return float(2 ** np.rint(np.log2(max(step, finest) or 1)))


def _centred(trees: FlatTrees) -> FlatTrees:
    """Move each tree's mean into the base, since a library may add leaves in single precision."""
    means = statistics(trees).value[trees.starts[:-1]]
    base = trees.base.copy()
    np.add.at(base, trees.column[:, None] + np.arange(means.shape[1]), means)
    value = trees.value - np.repeat(means, np.diff(trees.starts), axis=0)
    return replace(trees, value=value, base=base)


def _widened(trees: FlatTrees, width: int) -> FlatTrees:
    """Give a forest the value for each class that it must store. The export drops the zeros."""
    if trees.link != "softmax" or trees.value.shape[1] == width:
        return trees
    value = np.zeros((trees.n_nodes, width))
    own = np.repeat(trees.column, np.diff(trees.starts))
    value[np.arange(trees.n_nodes), own] = trees.value[:, 0]
    return replace(trees, value=value, column=np.zeros_like(trees.column))


def with_compiled_costs(costs: Costs, model: Any, sample: Any) -> Costs:
    """Add what the model takes as C in the small layout, and its time here if it can be built."""
    sample = sample.toarray() if sparse.issparse(sample) else sample
    with muted_warnings():  # They belong to the export that the user asks for.
        code = to_c(model, sample, layout="small")
    seconds = code.load().seconds_a_row(sample) if code.verified else None
    return replace(
        costs, flash_bytes=code.flash_bytes, comparisons=code.comparisons, compiled_seconds=seconds
    )
