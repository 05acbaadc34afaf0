"""Spend a budget of flash: the bytes that the small layout of C takes on a microcontroller."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._adapters.sklearn.mlp import NetworkWriter
from ensprune._compress.limits import Limit, LimitContext, Meter, measuring_built
from ensprune._compress.path import Plan, pilot_of
from ensprune._compress.problem import Problem
from ensprune._compress.thresholds import with_fewer_thresholds, with_short_thresholds
from ensprune._compress.training_set import TrainingSet
from ensprune._export.c.devices import DEFAULT, Device
from ensprune._export.c.flash import FlashMeter, network_flash, small_code
from ensprune._export.c.quantise import MOST_EXACT_BITS, quantise
from ensprune._report.findings import Costs
from ensprune._table import Table
from ensprune._trees import FlatTrees, Rows, dense_columns
from ensprune._trees.assemble import statistics
from ensprune._utils.errors import muted_warnings
from ensprune._utils.parameters import check_number
from ensprune._utils.threads import LIBRARY_CALLS

_MOST_ROWS = 4000  # to weigh the leaves on


@dataclass(frozen=True)
class MaxFlash(Limit):
    """Measures trees in the small layout, and shapes them and their problem to suit it."""

    device: Device = DEFAULT

    keyword = "max_flash"
    unit = "bytes of code and tables"
    rounds_weights = True

    @classmethod
    def of(cls, amount: int, device: Device) -> Self:
        """Leave out whatever flash the device's code could not address."""
        check_number(cls.keyword, amount, 1)
        return cls(int(device.most_flash) if amount > device.most_flash else amount, device)

    def admits(self, model: Any) -> bool:
        return False  # Its leaves would have to be rounded already.

    def meter(self, context: LimitContext) -> Meter:
        with LIBRARY_CALLS, muted_warnings():
            meter = FlashMeter(context.writer.example(), context.sample.dense(), self.device)
        return measuring_built(context.writer, meter.bytes_of)

    def used_by_network(self, student: FedNetwork, writer: NetworkWriter, sample: Table) -> int:
        return network_flash(writer.build(student), sample.dense(), self.device)

    def shape(self, plan: Plan, context: LimitContext) -> Plan:
        rows = context.training.rows
        some = rows[:: -(-len(rows) // _MOST_ROWS)]
        problem = self._with_shared_thresholds(_with_one_value_a_leaf(plan.problem), some, context)
        problem = with_short_thresholds(problem, rows)
        rounded = partial(_rounded, problem, some)
        widened = partial(_widened, width=context.writer.leaf_width)
        return Plan(problem, finishers=(*plan.finishers, rounded, widened))

    def add_costs(self, costs: Costs, model: Any, sample: Table) -> Costs:
        """Add what the model takes in the small layout, and its time here if it can be built."""
        X = sample.dense().data
        with muted_warnings():  # They belong to the export that the user asks for.
            code = small_code(model, X, self.device.name)
        return replace(
            costs,
            flash_bytes=code.flash_bytes,
            comparisons=code.comparisons,
            compiled_seconds=code.load().seconds_a_row(X) if code.verified else None,
        )

    def _with_shared_thresholds(
        self, problem: Problem, rows: Rows, context: LimitContext
    ) -> Problem:
        """Allow so few thresholds that splits must share them. A pilot model shows which."""
        settings = problem.settings
        count = int(self.amount**settings.flash_thresholds_power)
        if (problem.binning.n_bins - 2).sum() <= count:
            return problem
        n_nodes = np.clip(self.amount / settings.flash_bytes_a_node, *settings.pilot_nodes)
        pilot = pilot_of(problem, n_nodes, context.rng, context.workers, context.rounds_of(problem))
        if not pilot.n_trees:
            return problem
        return with_fewer_thresholds(problem, pilot.with_cover(rows), count)


def _with_one_value_a_leaf(problem: Problem) -> Problem:
    """A value for each class costs too many bytes, so each tree serves one class."""
    data = problem.data
    if not problem.form.vector_leaves:
        return problem
    targets = data.ungrouped(data.targets)
    data = TrainingSet.of(data.features, data.loss, data.bins, targets, data.weights, False)
    return replace(problem, data=data, form=replace(problem.form, vector_leaves=False))


def _rounded(problem: Problem, rows: Rows, trees: FlatTrees) -> FlatTrees:
    """Round the leaves to a grid, and give the splits at one threshold one side for NaN."""
    if not trees.n_trees:
        return trees
    trees = trees.with_cover(rows)
    rounded = quantise(trees, _step(trees, problem.settings.leaf_step)).trees
    return _with_shared_sides(_centred(rounded), problem, rows)


def _with_shared_sides(trees: FlatTrees, problem: Problem, rows: Rows) -> FlatTrees:
    """In a column that had no missing values, one goes with most of all the rows."""
    binning = problem.binning
    missing_left = trees.missing_left.copy()
    numeric = trees.is_split & ~trees.categorical
    used = np.isin(binning.columns, trees.feature[numeric])
    for j in np.flatnonzero(used):
        if problem.data.bins[j].all():
            median = np.median(dense_columns(rows, binning.columns[j : j + 1]))
            own = numeric & (trees.feature == binning.columns[j])
            missing_left[own] = trees.threshold[own] >= median
    return replace(trees, missing_left=missing_left)


def _step(trees: FlatTrees, factor: float) -> float:
    """Choose the power of two at which one more bit a leaf gains as much as one spent on splits.

    Rounding to a step costs each row a twelfth of its square in each tree. The weaker splits show
    what bits earn elsewhere.
    """
    is_leaf = trees.is_leaf
    weak_gain = np.quantile(statistics(trees).gain[~is_leaf], 0.25)
    step = factor * np.sqrt(weak_gain / trees.cover[is_leaf].mean())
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
