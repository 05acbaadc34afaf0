"""Choose between trees and a network, where the user has left that open, and say why."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ensprune._adapters.network import FedNetwork
from ensprune._compress.budget import Budget
from ensprune._compress.forms import Search
from ensprune._compress.job import Candidate, why_no_network
from ensprune._compress.limits import NoRoomError
from ensprune._compress.tolerance import Judge
from ensprune._trees import FlatTrees
from ensprune._utils.errors import EnspruneError
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import Workers

_NOISY = (
    "It is made of trees: the labels are mostly noise, and on held-out rows a large network does "
    "no better than large trees."
)


@dataclass(frozen=True, eq=False)
class FormChoice:
    """Searches each form that a job allows."""

    search: Search
    candidate: Callable[[FlatTrees | FedNetwork], Candidate]

    def best_within(self, budget: Budget, workers: Workers) -> tuple[list[Candidate], str | None]:
        """Return the path to the best student within the limits, and a remark on its form."""
        search = self.search
        if search.job.network_only:
            return [self.candidate(search.network(budget, workers, search.progress))], None
        if search.job.network_writer is None:
            return list(map(self.candidate, search.trees(budget, workers))), self._remark_on_trees()
        try:
            trees = search.trees(budget, workers)
        except NoRoomError:  # The code for trees is larger than that for a network.
            if isinstance(network := self._network_if_possible(budget, workers), str):
                raise
            return [self.candidate(network)], "It is a network, since no trees are so small."
        problem = search.problem()
        if problem.min_split_gain and problem.network_gain <= 0:
            # The trees stop short of the teachers' noise, and a network would win by copying it.
            return list(map(self.candidate, trees)), _NOISY
        fitting = workers.submit(lambda: self._network_if_possible(budget, workers))
        path = list(map(self.candidate, trees))
        if isinstance(network := fitting.result(), str):
            return path, f"It is made of trees, since no network is possible. {network}"
        wins, remark = self._compare(path[-1].student, network)
        return [self.candidate(network)] if wins else path, remark

    def smallest_within(
        self, budget: Budget, tolerance: float, judge: Judge, workers: Workers
    ) -> tuple[Candidate | None, list[Candidate], str | None]:
        """Return the smallest student that passes, if any, its path, and a remark on its form."""
        search = self.search

        def smallest_network(within: Budget) -> tuple[Candidate | None, list[Candidate]]:
            networks = map(self.candidate, search.networks(within, workers))
            return judge.smallest_within(networks, tolerance)

        if search.job.network_only:
            return *smallest_network(budget), None
        trees = map(self.candidate, search.trees(budget, workers))
        chosen, path = judge.smallest_within(trees, tolerance)
        if chosen is not None and chosen.student.n_nodes and chosen is not path[-1]:
            # A model on the way lacks the last rounds that one at a limit gets.
            *_, finished = search.trees(budget.with_amounts(max_nodes=chosen.n_nodes), workers)
            chosen = judge.better_of(chosen, self.candidate(finished))
        if search.job.network_writer is None:
            return chosen, path, self._remark_on_trees()
        smaller = budget.with_amounts(max_nodes=max(chosen.n_nodes - 1, 1)) if chosen else budget
        with suppress(EnspruneError):  # No network is so small.
            network, own_path = smallest_network(smaller)
            if network is not None:
                return network, own_path, "It is a network, since trees need more nodes to pass."
        return chosen, path, "It is made of trees, since no smaller network meets the tolerance."

    def _network_if_possible(self, budget: Budget, workers: Workers) -> FedNetwork | str:
        """Return a network, or the reason why there is none."""
        try:
            return self.search.verified(self.search.network(budget, workers, progress=False))
        except EnspruneError as error:
            return str(error)

    def _compare(self, trees: FlatTrees, network: FedNetwork) -> tuple[bool, str]:
        """Return whether the network wins, and why."""
        problem = self.search.problem()
        assert problem.for_network is not None
        of_trees = problem.for_network.error(trees, self.search.job.bounds)
        of_network = problem.for_network.error(network)
        wins = of_network < (1 - problem.settings.network_margin) * of_trees
        tie = " Trees win a near tie." if not wins and of_network < of_trees else ""
        return wins, (
            f"It is {'a network' if wins else 'made of trees'}: on rows that neither form was "
            f"fitted to, a network's squared distance from the teachers is {of_network:.3g}, and "
            f"that of trees {of_trees:.3g}.{tie}"
        )

    def _remark_on_trees(self) -> str | None:
        if self.search.job.no_network:
            return f"It is made of trees. {self.search.job.no_network}"
        refusal = why_no_network(self.search.job.parent)
        problem = self.search.problem()
        if refusal or problem.network_gain < problem.settings.clear_network_gain:
            return None
        return (
            "A network would probably do clearly better: on held-out rows, a large one has "
            f"{problem.network_gain:.0%} less squared error than large trees. Try "
            f"{parameter('into', 'any')}."
        )
