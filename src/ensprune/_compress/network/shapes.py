"""Choose a network's inputs, depth and width for a budget, and fit it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._compress.coverage import Coverage
from ensprune._compress.network.training import Examples, Schedule, new_network, rounded, train
from ensprune._compress.problem import NetworkProblem
from ensprune._compress.settings import Settings
from ensprune._network import Dense, Network
from ensprune._task import Bounds
from ensprune._utils.arrays import Array
from ensprune._utils.progress import track
from ensprune._utils.threads import Workers

_WIDEST = 128  # Wider layers take long to train, and gain little.


class Shape(NamedTuple):
    """A network on the most useful inputs, whose hidden layers are all as wide."""

    n_inputs: int
    depth: int  # hidden layers
    width: int

    def n_nodes(self, n_scores: int) -> int:
        sizes = [self.n_inputs, *[self.width] * self.depth, n_scores]
        return sum((n_inputs + 1) * units for n_inputs, units in pairwise(sizes))


@dataclass(frozen=True, eq=False)
class ShapeSearch:
    """Fits networks to one problem."""

    problem: NetworkProblem
    bounds: Bounds | None
    coverage: Coverage | None
    settings: Settings
    seed: int

    def smallest(self) -> FedNetwork:
        """Return a network of the least size, which is not fitted."""
        return self._unfitted(Shape(1, 0, 0))

    def filling(self, share: Callable[[FedNetwork], float]) -> list[Shape]:
        """List shapes that fill the limits. `share` gives the most that a network uses of any."""
        return list(self._filling(lambda shape: share(self._unfitted(shape))))

    def best_of(
        self, shapes: list[Shape], in_8_bits: bool, workers: Workers, progress: bool
    ) -> FedNetwork:
        """Train each shape briefly, and the best one in full."""
        settings = self.settings
        trial = Schedule(settings.trial_steps, settings.network_rate, settings.student_decay)
        tried = workers.imap(lambda shape: self._fit(shape, trial), shapes)
        networks = list(track(tried, "Trying networks", progress, len(shapes)))
        errors = [self.problem.error(self._finished(network)) for network in networks]
        best = int(
            np.argmin(
                [
                    error * settings.depth_bonus**shape.depth
                    for error, shape in zip(errors, shapes, strict=True)
                ]
            )
        )
        in_full = trial._replace(steps=settings.student_steps, rounded=in_8_bits)
        return self._finished(self._fit(shapes[best], in_full, start=networks[best]), self.coverage)

    @cached_property
    def _ranking(self) -> Array:
        """The inputs in order of how much a network under a strong decay makes of them."""
        examples = self.problem.examples
        rng = np.random.default_rng(self.seed)
        schedule = Schedule(self.settings.trial_steps, self.settings.network_rate, decay=0.3)
        first, second = train(new_network(examples, [24], rng), examples, schedule, rng).layers
        worth = np.linalg.norm(first.weights * np.linalg.norm(second.weights, axis=1), axis=1)
        return np.argsort(-worth * examples.inputs[:: len(examples.inputs) // 5000 + 1].std(axis=0))

    def _chosen(self, n_inputs: int) -> Array:
        everything = n_inputs == len(self.problem.inputs)
        return np.arange(n_inputs) if everything else np.sort(self._ranking[:n_inputs])

    def _filling(self, share: Callable[[Shape], float]) -> Iterator[Shape]:
        """Yield the widest shapes of each depth, on ever fewer inputs while they are narrow."""
        n_inputs = len(self.problem.inputs)
        n_found = 0
        while n_inputs and n_found < self.settings.max_shapes:
            if share(Shape(n_inputs, 0, 0)) <= 1:
                shapes = [self._widest(Shape(n_inputs, depth, 2), share) for depth in (1, 2)]
                found = [shape for shape in shapes if shape] or [Shape(n_inputs, 0, 0)]
                if shapes[1] and shapes[1].width >= self.settings.ample_width:
                    yield from filter(
                        None, [shapes[1], self._widest(shapes[1]._replace(depth=3), share)]
                    )
                    return
                yield from found
                n_found += len(found)
            n_inputs = int(0.6 * n_inputs)

    def _widest(self, shape: Shape, share: Callable[[Shape], float]) -> Shape | None:
        """Any size is close to a line in the count of nodes, so few shapes need measuring."""
        shapes = [shape._replace(width=width) for width in range(2, _WIDEST + 1)]
        if (least := share(shapes[0])) > 1:
            return None
        nodes = [one.n_nodes(self.problem.examples.n_scores) for one in shapes]
        slope = (share(shapes[30]) - least) / (nodes[30] - nodes[0])
        last = int(np.searchsorted(least + slope * (np.array(nodes) - nodes[0]), 1 + 1e-9)) - 1
        return next(one for one in shapes[last::-1] if share(one) <= 1)

    def _examples(self, shape: Shape, rows: slice = slice(None)) -> Examples:
        inputs, targets, weights = self.problem.examples
        chosen = np.ascontiguousarray(inputs[rows, self._chosen(shape.n_inputs)])
        return Examples(chosen, targets[rows], weights[rows])

    def _unfitted(self, shape: Shape) -> FedNetwork:
        rng = np.random.default_rng(0)
        network = new_network(self._examples(shape, slice(50)), [shape.width] * shape.depth, rng)
        layers = tuple(
            Dense(one.weights.astype("f4"), one.biases.astype("f4")) for one in network.layers
        )
        return self._finished(Network(tuple(map(rounded, layers)), network.link))

    def _fit(self, shape: Shape, schedule: Schedule, start: Network | None = None) -> Network:
        rng = np.random.default_rng([self.seed, *shape, schedule.steps])
        examples = self._examples(shape)
        start = start or new_network(examples, [shape.width] * shape.depth, rng)
        return train(start, examples, schedule, rng)

    def _finished(self, network: Network, coverage: Coverage | None = None) -> FedNetwork:
        """Put a regressor on the parent's scale, and within its bounds."""
        problem = self.problem
        inputs = [problem.inputs[j] for j in self._chosen(len(network.layers[0].weights))]
        if network.link != "identity":
            return FedNetwork(inputs, network)
        *hidden, (weights, biases) = network.layers
        last = Dense(
            weights.astype(float) * problem.spread,
            biases.astype(float) * problem.spread + problem.centre,
        )
        if problem.logs:
            # A fit to logarithms gives geometric means, whose total falls short of the parent's.
            own = FedNetwork(inputs, Network((*hidden, last), "exp")).predict(problem.unseen_rows)
            wanted, found = problem.unseen_weights @ np.column_stack([problem.unseen_answers, own])
            last = last._replace(biases=last.biases + np.log(wanted / found))
        if coverage is not None:
            bare = Network((*hidden, last), "exp" if problem.logs else "identity")
            values = FedNetwork(inputs, bare).predict(coverage.rows)
            last = last._replace(biases=last.biases + coverage.shift(values, problem.logs))
        if problem.logs:
            return FedNetwork(inputs, Network((*hidden, last), "exp"))
        return FedNetwork(inputs, Network((*hidden, *_clipping(last, self.bounds)), "identity"))


def _clipping(last: Dense, bounds: Bounds | None) -> list[Dense]:
    """A ReLU clips at one end, so a unit for each bound keeps the result a plain MLP."""

    def unit(weight: float, bias: float) -> Dense:
        return Dense(np.full((1, 1), weight), np.full(1, bias))

    low, high = bounds or (-np.inf, np.inf)
    if not np.isfinite(high):
        above_low = last._replace(biases=last.biases - low)
        return [above_low, unit(1.0, low)] if np.isfinite(low) else [last]
    below_high = Dense(-last.weights, high - last.biases)
    if not np.isfinite(low):
        return [below_high, unit(-1.0, high)]
    span = max(high - low - 1e-15 * (abs(high) + abs(low)), 0)  # so that rounding stays inside
    return [below_high, unit(-1.0, span), unit(1.0, low)]
