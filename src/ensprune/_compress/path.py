"""Grow a model from nothing, through ever larger sizes.

Each round moves the splits, grows past its size and is cut back to it, so that every split has to
win its place again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from ensprune._compress.problem import Problem
from ensprune._compress.sampling import sample_by_gradient
from ensprune._compress.student import PlannedVisit, Student
from ensprune._compress.tree import MOST_NODES, Tree
from ensprune._compress.visit import VisitRules
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.threads import Workers

_FIRST_SIZE = 3
_MOST_OVERLAP = 3  # visits under way at once


@dataclass(frozen=True, eq=False)
class Plan:
    """A problem, and what is done to trees that were fitted to it before they ship."""

    problem: Problem
    finishers: tuple[Callable[[FlatTrees], FlatTrees], ...] = ()


class Round(NamedTuple):
    """Where a student stood after growing to one size."""

    goal: float
    trees: list[Tree]
    base: Array
    split_penalty: float  # what its weakest split gained
    was_cut: bool
    rng_state: Mapping[str, Any]


class SizePath:
    """One student, taken from size to size."""

    def __init__(
        self,
        plan: Plan,
        shares: Sequence[Callable[[FlatTrees], float]],
        rng: np.random.Generator,
        workers: Workers,
        rounds: list[Round] | None = None,
    ) -> None:
        """Each of `shares` gives the share of one limit that finished trees use.

        `rounds` are those of earlier paths with this problem and seed. They are not worked out
        again, and new ones are added.
        """
        self._rounds = [] if rounds is None else rounds
        self._problem = problem = plan.problem
        self._settings = problem.settings
        self._finishers = plan.finishers
        self._shares = shares
        self._rng = rng
        self._student = Student(problem.data, problem.ridge, problem.settings, rng, workers)
        self._split_penalty = 1e-3 * problem.n_real  # as of the last cut
        self.constant = self._snapshot()
        self._fixed = self._shares_of(self.constant)

    def n_steps(self, n_nodes: int | None) -> int | None:
        """Estimate how many models lie on the way to a size."""
        if n_nodes is None:
            return None
        return 2 + int(log(max(n_nodes / _FIRST_SIZE, 1), self._settings.growth))

    def models(self) -> Iterator[FlatTrees]:
        """Yield the model without trees, then ever larger ones, up to the largest in the limits.

        The path also ends where more nodes would gain nothing, or would only learn noise.
        """
        student = self._student
        largest = self.constant
        yield largest
        goal = float(_FIRST_SIZE * student.data.n_groups)
        n_stalled = 0
        n_rounds = 0
        usual_goal = goal  # as it would be without limits
        while n_stalled < self._settings.patience and goal < len(self._problem.data):
            was_cut = self._usual_round(n_rounds, goal) if goal == usual_goal else self._round(goal)
            n_rounds += 1
            usual_goal = max(usual_goal * self._settings.growth, usual_goal + 2)
            trees = self._snapshot()
            room = self._room(trees)
            if largest.n_nodes < trees.n_nodes <= room:
                largest = trees
                yield largest
            if room < max(1.05 * goal, student.n_nodes):
                goal = min(room, 1.05 * goal)
                break
            if was_cut and self._split_penalty < self._problem.min_split_gain:
                break
            n_stalled = n_stalled + 1 if student.n_nodes < goal / 2 else 0
            goal = min(max(goal * self._settings.growth, goal + 2), room)
        for _ in range(sum(goal < size for size in self._settings.extra_rounds_under)):
            self._round(goal)
            goal = min(self._room(self._snapshot()), 1.1 * goal)
        yield self._finish(goal)

    def _snapshot(self) -> FlatTrees:
        trees = self._problem.flatten(self._student)
        for finish in self._finishers:
            trees = finish(trees)
        return trees

    def _shares_of(self, trees: FlatTrees) -> Floats:
        return np.array([share(trees) for share in self._shares])

    def _room(self, trees: FlatTrees) -> float:
        """Estimate how many nodes like these the limits have room for."""
        shares = self._shares_of(trees)
        used = (shares - self._fixed).clip(0)
        room = ratio(trees.n_nodes * (1 - self._fixed), used, np.inf).min() + 1e-6
        return float(min(room, trees.n_nodes - 1) if shares.max() > 1 else max(room, trees.n_nodes))

    def _usual_round(self, number: int, goal: float) -> bool:
        """Take a round that does not depend on the limits, from memory if possible."""
        student = self._student
        if number < len(self._rounds):
            done = self._rounds[number]
            student.restore(done.trees, done.base)
            self._split_penalty = done.split_penalty
            self._rng.bit_generator.state = done.rng_state
            return done.was_cut
        was_cut = self._round(goal)
        trees = [tree.resized(len(tree)) for tree in student.trees]
        state = self._rng.bit_generator.state
        self._rounds.append(
            Round(goal, trees, student.base.copy(), self._split_penalty, was_cut, state)
        )
        return was_cut

    def _round(self, goal: float) -> bool:
        """Return whether the student outgrew the goal, and was cut back."""
        student = self._student
        self._sample_rows(goal)
        self._visit([*self._old_trees(new_levels=1), *self._new_trees(goal)])
        student.refit(1)
        if student.n_nodes <= goal:
            self._split_penalty *= 0.4
            return False
        self._split_penalty = student.penalty_for(goal)
        student.refit(2, self._split_penalty)
        student.cut_to(goal)
        student.refit(1)
        return True

    def _finish(self, goal: float) -> FlatTrees:
        """Move the splits once more, fill any room that is left, and refit on all the rows."""
        student = self._student
        self._sample_rows(goal, times=2)
        self._visit(self._old_trees(new_levels=int(student.n_nodes < 0.99 * goal)))
        student.use(self._problem.data)
        student.refit(2)
        while student.n_nodes:
            trees = self._snapshot()
            room = self._room(trees)
            if room >= student.n_nodes:
                return trees
            student.cut_to(max(room, 0.9 * student.n_nodes - 2))
            student.refit(1)
        return self.constant

    def _visit(self, visits: list[PlannedVisit]) -> None:
        overlap = int(np.clip(len(visits) // 8, 1, _MOST_OVERLAP))
        self._student.visit(
            [visits[place] for place in self._rng.permutation(len(visits))], overlap
        )

    def _old_trees(self, new_levels: int) -> list[PlannedVisit]:
        rules = self._rules(self._settings.columns_a_visit, new_levels)
        return [
            PlannedVisit(tree, replace(rules, new_nodes=2 * len(tree)))
            for tree in self._student.trees
        ]

    def _new_trees(self, goal: float) -> list[PlannedVisit]:
        """Start trees until each group of scores has as many as suit the size."""
        data = self._student.data
        settings = self._settings
        each = goal / data.n_groups
        wanted = max(settings.trees_per_root * sqrt(each), 3 * each / MOST_NODES)
        rules = self._rules(settings.columns_a_new_tree, settings.new_tree_depth)
        rules = replace(rules, new_nodes=max(6, int(2 * each / wanted)))
        groups = [tree.group for tree in self._student.trees]
        visits = []
        for group, count in enumerate(np.bincount(groups, minlength=data.n_groups)):
            n_new = min(ceil(wanted - count), ceil(settings.new_tree_share * wanted))
            n_new = max(n_new, data.n_groups == 1)
            visits += [PlannedVisit(Tree.leaf(data.width, group), rules) for _ in range(n_new)]
        return visits

    def _rules(self, n_features: int, new_levels: int) -> VisitRules:
        """A wide table gets more features a visit, or most would never be tried."""
        return VisitRules(
            n_features=int(np.clip(len(self._problem.data.bins) // 8, n_features, 8 * n_features)),
            ridge=self._problem.ridge,
            min_gain_to_move=self._settings.min_gain_to_move * self._split_penalty,
            min_gain_to_split=self._settings.min_gain_to_split * self._split_penalty,
            new_levels=new_levels,
            shrinkage=self._settings.shrinkage,
        )

    def _sample_rows(self, goal: float, times: int = 1) -> None:
        settings = self._settings
        count = times * int(np.clip(settings.rows_per_root * sqrt(goal), *settings.rows_a_round))
        sample_by_gradient(self._student, self._problem.data, count, settings, self._rng)


def pilot_of(
    problem: Problem,
    n_nodes: float,
    rng: np.random.Generator,
    workers: Workers,
    rounds: list[Round] | None = None,
) -> FlatTrees:
    """Fit trees that only guide the fit of others."""
    shares = [lambda trees: trees.n_nodes / n_nodes]
    *_, pilot = SizePath(Plan(problem), shares, rng, workers, rounds).models()
    return pilot
