"""A sum of small trees that is being fitted to a training set.

The objective is the loss, plus a ridge on each node's increment over its parent, plus a penalty for
each split. It is minimised one tree at a time, which settles redundancy: once one tree gives up a
split, its twin in another tree is worth more, and stays.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from ensprune._compress.kernels import losses, refit, routing
from ensprune._compress.settings import Settings
from ensprune._compress.training_set import TrainingSet, exponential
from ensprune._compress.tree import Tree
from ensprune._compress.visit import Visit, VisitRules
from ensprune._utils.arrays import Array, Floats, chunks
from ensprune._utils.threads import Workers


class PlannedVisit(NamedTuple):
    """A tree to visit, which is new if it is a single leaf, and the rows to use if not all."""

    tree: Tree
    rules: VisitRules
    rows: Array | None = None


class Student:
    """Holds the trees and, for the rows in use, each one's leaves and their summed scores."""

    def __init__(
        self,
        data: TrainingSet,
        ridge: float,
        settings: Settings,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        self.base = data.best_constant()
        self._leaves: dict[Tree, Array] = {}
        self._ridge = float(ridge)
        self._settings = settings
        self._rng = rng
        self._workers = workers
        self.use(data)

    @property
    def trees(self) -> list[Tree]:
        return list(self._leaves)

    @property
    def n_nodes(self) -> int:
        return sum(map(len, self._leaves))

    def use(self, data: TrainingSet, scores: Array | None = None) -> None:
        """Work on these rows from now on. `scores` are the trees' on them, if already known."""
        self.data = data
        self._root = np.zeros(len(data), np.uint16)
        trees = self.trees
        routed = self._workers.map(lambda t: t.leaves(data.bins, data.features.categorical), trees)
        self._leaves = dict(zip(trees, routed, strict=True))
        self.scores = self.scores_on(data.bins) if scores is None else scores
        self._refresh()

    def restore(self, trees: Sequence[Tree], base: Array) -> None:
        """Take copies of some trees. Only `scores_on` works until `use` has been called."""
        self._leaves = {tree.resized(len(tree)): self._root for tree in trees}
        self.base = base.copy()

    def scores_on(self, bins: Array) -> Array:
        """Return the (groups, rows, width) scores of any binned rows."""
        scores = np.repeat(self.base[:, None], bins.shape[1], axis=1)

        def add_up(rows: slice) -> None:
            block = np.ascontiguousarray(bins[:, rows])
            for tree in self._leaves:
                leaves = tree.leaves(block, self.data.features.categorical)
                routing.add_values(self.data.wide, tree.value, leaves, scores[tree.group, rows])

        self._workers.map(add_up, chunks(bins.shape[1], 1, 1 << 15))
        return scores

    def visit(self, planned: Iterable[PlannedVisit], lag: int) -> None:
        """Move and grow some trees.

        Each visit starts before the `lag - 1` before it are counted, so that threads can share
        them. That holds on one thread too, which keeps the result the same.
        """
        waiting: deque[tuple[Tree, Future[tuple[Tree, Array]]]] = deque()
        everyone = np.arange(len(self.data), dtype=np.uint32)
        for tree, rules, rows in planned:
            if len(waiting) == lag:
                old, visit = waiting.popleft()
                self._replace(old, *visit.result())
            columns = self.data.features.draw(tree, rules.n_features, self._rng)
            rows = everyone if rows is None else rows
            work = Visit(self.data, tree, self._without(tree), columns, rules, rows)
            waiting.append((tree, self._workers.submit(work.run)))
        for old, visit in waiting:
            self._replace(old, *visit.result())
        self._refresh()

    def drop(self, trees: Sequence[Tree]) -> None:
        """Take trees out altogether."""
        for tree in trees:
            self._replace(tree, Tree.leaf(self.data.width, tree.group), self._root)
        self._refresh()

    def refit(self, sweeps: int, penalty: float = 0.0) -> None:
        """Refit every tree's values, and drop the splits that do not earn the penalty."""
        earning: dict[Tree, Array] = {}
        for _ in range(sweeps):
            trees = self.trees
            by_group: list[list[Tree]] = [[] for _ in self.base]
            for place in self._rng.permutation(len(trees)):
                by_group[trees[place].group].append(trees[place])
            groups = enumerate(by_group)
            for found in self._workers.map(lambda own: self._sweep(*own, penalty), groups):
                earning.update(found)
            self._refresh()
        if penalty:
            self._cut(earning, rescore=False)

    def penalty_for(self, n_nodes: float) -> float:
        """Find the penalty at which, by the latest gains, at most `n_nodes` would remain."""
        return self._worth_keeping(n_nodes)[0]

    def cut_to(self, n_nodes: float) -> None:
        """Drop the weakest subtrees at once, leaving at most `n_nodes`."""
        if self.n_nodes > n_nodes:
            self._cut(self._worth_keeping(n_nodes)[1], rescore=True)
            self._refresh()

    def _sweep(self, group: int, trees: list[Tree], penalty: float) -> dict[Tree, Array]:
        """Solve each tree of a group in turn against what the others leave, and then the base."""
        data = self.data
        stats = self._quadratic(group)
        gradients = stats[:, 0].copy()
        earning = {}
        changed = self._root
        change = np.zeros((1, data.width), np.float32)
        for tree in trees:
            sums = np.zeros((len(tree), 2, data.width), np.float32)
            refit.shift_and_sum(data.wide, changed, change, self._leaves[tree], stats, sums)
            before = tree.value.copy()
            earning[tree] = self._solve(tree, sums, penalty)
            changed = self._leaves[tree]
            change = tree.value - before
        sums = np.zeros((1, 2, data.width), np.float32)
        refit.shift_and_sum(data.wide, changed, change, self._root, stats, sums)
        step = sums[0, 0] / sums[0, 1]
        self.base[group] += step
        gradients -= stats[:, 0]
        gradients /= stats[:, 1]
        self.scores[group] += gradients + step
        return earning

    def _solve(self, tree: Tree, sums: Array, penalty: float) -> Array:
        """Give a tree its best values, and mark the splits that earn the penalty."""
        tallies = np.zeros((len(tree), refit.N_TALLIES))
        refit.solve_tree(
            tree.left,
            tree.value,
            sums,
            self.data.features.monotone[tree.feature],
            self._ridge,
            self._settings.lasso * penalty**0.5,
            penalty,
            np.zeros((len(tree), 4, self.data.width)),
            tallies,
            tree.gains,
        )
        return np.asarray(tallies[:, refit.SPLITS_KEPT] > 0)

    def _quadratic(self, group: int) -> Array:
        """Return each row's negative gradient and hessian."""
        data = self.data
        nothing = Tree.leaf(data.width, group)
        rows = np.arange(len(data), dtype=np.uint32)
        places = np.zeros(1, np.intp), rows, np.array([[0, len(data)]], np.uint32)
        given = self._without(nothing), data.targets[group], data.weights, self._effect(nothing)
        stats = np.empty((len(data), 2, data.width), np.float32)
        losses.gradients(data.wide, data.squared, *places, *given, stats)
        if data.loss == "softmax":
            stats[:, 1] *= self._settings.softmax_damping
        return stats

    def _worth_keeping(self, n_nodes: float) -> tuple[float, dict[Tree, Array]]:
        """Return the lowest penalty that leaves at most `n_nodes`, and the splits that pay it."""
        trees = self.trees
        sizes = [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left = np.concatenate([tree.left for tree in trees])
        left = np.where(left < 0, -1, left + np.repeat(roots, sizes))
        gains = np.concatenate([tree.gains for tree in trees])
        surplus: Floats = np.empty(len(left))
        low = 1e-12
        high = gains.sum() + 1e-11
        for _ in range(24):
            middle = (low * high) ** 0.5
            refit.worth_keeping(left, gains, middle, surplus)
            if 2 * np.count_nonzero(surplus) + np.count_nonzero(surplus[roots]) > n_nodes:
                low = middle
            else:
                high = middle
        refit.worth_keeping(left, gains, high, surplus)
        return float(high), dict(zip(trees, np.split(surplus > 0, roots[1:]), strict=True))

    def _cut(self, kept: dict[Tree, Array], rescore: bool) -> None:
        """Drop all other splits. Their rows' scores change unless they had been levelled."""
        for tree, splits in kept.items():
            if 2 * np.count_nonzero(splits) + 1 < len(tree):
                smaller, position = tree.cut(splits)
                self._replace(tree, smaller, position.take(self._leaves[tree]), rescore)

    def _replace(self, old: Tree, new: Tree, leaves: Array, rescore: bool = True) -> None:
        """Put one tree in another's place. One without splits is a constant, and joins the base."""
        data = self.data
        old_leaves = self._leaves.pop(old, self._root)
        if rescore:
            before, after = (np.stack([t.value, exponential(t.value)], axis=1) for t in (old, new))
            state = self.scores[new.group], self._predicted[new.group], self._totals
            losses.replace_tree(data.wide, data.squared, before, old_leaves, after, leaves, *state)
        if len(new) > 1:
            self._leaves[new] = leaves
        else:
            self.base[new.group] += new.value[0]

    def _without(self, tree: Tree) -> Array:
        """Return what the other trees predict."""
        data = self.data
        others = np.empty((len(data), data.width), np.float32)
        state = self._predicted[tree.group], self._totals
        leaves = self._leaves.get(tree, self._root)
        losses.leave_out(data.wide, data.squared, *state, self._effect(tree), leaves, others)
        return others

    def _effect(self, tree: Tree) -> Array:
        return tree.value if self.data.squared else exponential(tree.value)

    def _refresh(self) -> None:
        """Work the predictions out from the scores again, so that rounding does not build up."""
        data = self.data
        self._predicted = self.scores.copy() if data.squared else exponential(self.scores)
        self._totals = self._predicted[:, :, 0].sum(axis=0, dtype=float) + (data.loss == "logistic")
