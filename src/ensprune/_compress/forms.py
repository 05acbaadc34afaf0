"""The forms that a student can take: trees, or a network. Each finds its best within limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import inf
from weakref import WeakKeyDictionary

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._compress.budget import Budget
from ensprune._compress.job import Candidate, Job
from ensprune._compress.limits import Limit, LimitContext, MaxNodes, Meter
from ensprune._compress.network.shapes import ShapeSearch
from ensprune._compress.path import Plan, Round, SizePath
from ensprune._compress.problem import Problem
from ensprune._compress.rows import GivenRows
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._utils.errors import muted_warnings
from ensprune._utils.progress import track
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_FIRST_NETWORK = 40  # nodes, on the way to a tolerance
_NETWORK_GROWTH = 2.5


@dataclass(frozen=True, eq=False)
class Search:
    """What either form needs of a run."""

    job: Job
    problem: Callable[[], Problem]  # It is made only once the limits are known to be possible.
    table: Table
    sample: Table
    training: GivenRows
    seed: int
    progress: bool
    rounds: list[Round] = field(default_factory=list)  # of the paths on the problem as it is
    sizes: dict[Limit, WeakKeyDictionary[FlatTrees, int]] = field(default_factory=dict)

    def trees(self, budget: Budget, workers: Workers) -> Iterator[FlatTrees]:
        """Yield ever larger trees, all within the limits."""
        writer = self.job.writer
        max_nodes = budget.amounts.get(MaxNodes.keyword)
        if max_nodes is not None:
            MaxNodes(max_nodes).check_room(writer.fewest_nodes)
        rng = np.random.default_rng([self.seed, 1])
        context = LimitContext(writer, self.sample, self.training, rng, workers, self.rounds_of)
        meters = {limit: self._meter(limit, context) for limit in budget.limits}
        problem = self.problem()
        plan = Plan(problem, (problem.coverage.levelled,) if problem.coverage else ())
        for limit in budget.limits:
            plan = limit.shape(plan, context)
        shares = [partial(_share, *one) for one in meters.items()]
        path = SizePath(plan, shares, rng, workers, self.rounds_of(plan.problem))
        for limit, meter in meters.items():
            limit.check_room(meter(path.constant))
        return iter(track(path.models(), "Growing trees", self.progress, path.n_steps(max_nodes)))

    def rounds_of(self, problem: Problem) -> list[Round] | None:
        """Return the rounds that are done, unless a limit has changed the problem."""
        return self.rounds if problem is self.problem() else None

    def network(self, budget: Budget, workers: Workers, progress: bool) -> FedNetwork:
        """Return the best network that is found within the limits."""

        def share(student: FedNetwork) -> float:
            return max(self._used(limit, student) / limit.amount for limit in budget.limits)

        shapes = self._shapes.filling(share)
        if not shapes:
            for limit in budget.limits:
                limit.check_room(self._used(limit, self._shapes.smallest()), network=True)
        rounded = any(limit.rounds_weights for limit in budget.limits)
        return self._shapes.best_of(shapes, rounded, workers, progress)

    def used(self, limit: Limit, models: list[Candidate]) -> list[int]:
        """Measure how much of a limit each of some models uses."""
        with Workers(None) as workers:
            rng = np.random.default_rng(self.seed)
            context = LimitContext(
                self.job.writer, self.sample, self.training, rng, workers, self.rounds_of
            )
            meter = self._meter(limit, context)
        return [
            self._used(limit, one.student) if one.is_network else meter(one.student)
            for one in models
        ]

    def verified(self, student: FedNetwork) -> FedNetwork:
        """Return a network, unless scikit-learn's steps would read the rows otherwise than it."""
        writer = self.job.network_writer
        assert writer is not None
        with LIBRARY_CALLS:
            writer.verify(writer.build(student), student, self.table)
        return student

    def networks(self, budget: Budget, workers: Workers) -> Iterator[FedNetwork]:
        """Yield ever larger networks, all within the limits."""
        most = budget.amounts.get(MaxNodes.keyword, inf)
        size = max(_FIRST_NETWORK, 4 * self._shapes.smallest().n_nodes)
        last = 0
        while True:
            student = self.network(
                budget.with_amounts(max_nodes=int(min(size, most))), workers, self.progress
            )
            if student.n_nodes > last:
                yield student
            if size >= most or student.n_nodes <= max(last, size / _NETWORK_GROWTH):
                return
            last, size = student.n_nodes, int(size * _NETWORK_GROWTH)

    def _meter(self, limit: Limit, context: LimitContext) -> Meter:
        """Remember the sizes of a path's models, which its curve and its report ask for again."""
        measure = limit.meter(context)
        known = self.sizes.setdefault(replace(limit, amount=1), WeakKeyDictionary())

        def meter(trees: FlatTrees) -> int:
            if trees not in known:
                known[trees] = measure(trees)
            return known[trees]

        return meter

    @cached_property
    def _shapes(self) -> ShapeSearch:
        problem = self.problem()
        assert problem.for_network is not None
        return ShapeSearch(
            problem.for_network, self.job.bounds, problem.coverage, problem.settings, self.seed
        )

    def _used(self, limit: Limit, student: FedNetwork) -> int:
        assert self.job.network_writer is not None
        with LIBRARY_CALLS, muted_warnings():
            return limit.used_by_network(student, self.job.network_writer, self.sample)


def _share(limit: Limit, meter: Meter, trees: FlatTrees) -> float:
    return meter(trees) / limit.amount
