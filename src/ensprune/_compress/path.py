"""Grow a model from nothing, through ever larger sizes.

Each round moves the splits, grows past its size and is cut back to it, so that every split has to
win its place again.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil, log, sqrt

import numpy as np

from ensprune._compress.problem import Problem
from ensprune._compress.sampling import use_telling_rows
from ensprune._compress.student import Student, Task
from ensprune._compress.tree import MOST_NODES, Tree
from ensprune._compress.visit import Rules
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import ratio
from ensprune._utils.threads import Workers

_FIRST_SIZE = 3
_GROWTH = 1.4  # of the size, each round
_LAST_ROUNDS = (2500, 10_000)  # one more round at the final size, for each that it is under
_PATIENCE = 6  # rounds that fall far short of their size, before the path ends
_FINAL_SWEEPS = 3

# These two are multiplied by the square root of the size.
_TREES = 1.4
_ROWS = 400
_FEWEST_ROWS = 5000
_MOST_ROWS = 50_000
_NEW_TREES = 0.2  # in a round, as a share of those wanted
_NEW_DEPTH = 6
_FEATURES = 12  # tried in a visit
_NEW_TREE_FEATURES = 20

# Shares of a split's price.
_SPLIT_GAIN = 0.5
_MOVE_GAIN = 0.3

# Visits that overlap may all mend the same error, so each takes only half a step.
_MOST_OVERLAP = 3
_SHRINKAGE = 0.5


class Path:
    """One student, taken from size to size."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        workers: Workers,
        finished: Callable[[FlatTrees], FlatTrees],
        shares: Callable[[FlatTrees], list[float]],
    ) -> None:
        """`finished` turns trees into what will ship, and `shares` sets that against each limit."""
        self._problem = problem
        self._rng = rng
        self._finished = finished
        self._shares = shares
        self._student = Student(problem.data, problem.ridge, rng, workers)
        self._price = 1e-3 * problem.n_real  # of a split, at the last cut
        self.constant = self._snapshot()
        self._fixed = np.array(shares(self.constant))

    def n_steps(self, n_nodes: int | None) -> int | None:
        """Estimate how many models lie on the way to a size."""
        return None if n_nodes is None else 2 + int(log(max(n_nodes / _FIRST_SIZE, 1), _GROWTH))

    def models(self) -> Iterator[FlatTrees]:
        """Yield the model without trees, then ever larger ones, up to the largest in the limits.

        The path also ends where more nodes would gain nothing.
        """
        student = self._student
        largest = self.constant
        yield largest
        goal = float(_FIRST_SIZE * student.data.n_groups)
        n_stalled = 0
        while n_stalled < _PATIENCE and goal < len(self._problem.data):
            self._round(goal)
            trees = self._snapshot()
            room = self._room(trees)
            if largest.n_nodes < trees.n_nodes <= room:
                largest = trees
                yield largest
            if room < max(1.05 * goal, student.n_nodes):
                goal = min(room, 1.05 * goal)
                break
            n_stalled = n_stalled + 1 if student.n_nodes < goal / 2 else 0
            goal = min(max(goal * _GROWTH, goal + 2), room)
        for _ in range(sum(goal < size for size in _LAST_ROUNDS)):
            self._round(goal)
            goal = min(self._room(self._snapshot()), 1.1 * goal)
        yield self._finish(goal)

    def _snapshot(self) -> FlatTrees:
        return self._finished(self._problem.flatten(self._student))

    def _room(self, trees: FlatTrees) -> float:
        """Estimate how many nodes like these the limits have room for."""
        shares = np.array(self._shares(trees))
        used = (shares - self._fixed).clip(0)
        room = ratio(trees.n_nodes * (1 - self._fixed), used, np.inf).min() + 1e-6
        return float(min(room, trees.n_nodes - 1) if shares.max() > 1 else max(room, trees.n_nodes))

    def _round(self, goal: float) -> None:
        student = self._student
        use_telling_rows(student, self._problem.data, _n_rows(goal), self._rng)
        self._visit([*self._old_trees(new_levels=1), *self._new_trees(goal)])
        student.refit(1)
        if student.n_nodes <= goal:
            self._price *= 0.4
            return
        self._price = student.price_for(goal)
        student.refit(2, self._price)
        student.cut_to(goal)
        student.refit(1)

    def _finish(self, goal: float) -> FlatTrees:
        """Move the splits once more, fill any room that is left, and refit on all the rows."""
        student = self._student
        use_telling_rows(student, self._problem.data, 2 * _n_rows(goal), self._rng)
        self._visit(self._old_trees(new_levels=int(student.n_nodes < 0.99 * goal)))
        student.use(self._problem.data)
        student.refit(1)
        sweeps = _FINAL_SWEEPS
        while student.n_nodes:
            trees = self._snapshot()
            room = self._room(trees)
            if room < student.n_nodes:
                student.cut_to(max(room, 0.9 * student.n_nodes - 2))
                student.refit(1)
            elif sweeps:  # Where numbers are stored as text, new values can take more bytes.
                student.refit(sweeps)
                sweeps = 0
            else:
                return trees
        return self.constant

    def _visit(self, tasks: list[Task]) -> None:
        overlap = int(np.clip(len(tasks) // 8, 1, _MOST_OVERLAP))
        self._student.visit([tasks[place] for place in self._rng.permutation(len(tasks))], overlap)

    def _old_trees(self, new_levels: int) -> list[Task]:
        rules = self._rules(_FEATURES, new_levels)
        return [Task(tree, replace(rules, new_nodes=2 * len(tree))) for tree in self._student.trees]

    def _new_trees(self, goal: float) -> list[Task]:
        """Start trees until each group of scores has as many as suit the size."""
        data = self._student.data
        each = goal / data.n_groups
        wanted = max(_TREES * sqrt(each), 3 * each / MOST_NODES)
        rules = self._rules(_NEW_TREE_FEATURES, _NEW_DEPTH)
        rules = replace(rules, new_nodes=max(6, int(2 * each / wanted)))
        groups = [tree.group for tree in self._student.trees]
        tasks = []
        for group, count in enumerate(np.bincount(groups, minlength=data.n_groups)):
            n_new = max(min(ceil(wanted - count), ceil(_NEW_TREES * wanted)), data.n_groups == 1)
            tasks += [Task(Tree.leaf(data.width, group), rules) for _ in range(n_new)]
        return tasks

    def _rules(self, n_features: int, new_levels: int) -> Rules:
        """A wide table gets more features a visit, or most would never be tried."""
        return Rules(
            n_features=int(np.clip(len(self._problem.data.bins) // 8, n_features, 8 * n_features)),
            ridge=self._problem.ridge,
            least_move_gain=_MOVE_GAIN * self._price,
            least_split_gain=_SPLIT_GAIN * self._price,
            new_levels=new_levels,
            shrinkage=_SHRINKAGE,
        )


def _n_rows(goal: float) -> int:
    return int(np.clip(_ROWS * sqrt(goal), _FEWEST_ROWS, _MOST_ROWS))
