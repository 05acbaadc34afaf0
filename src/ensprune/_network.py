"""The one form of a small network, or of a linear model, which is a network of one layer."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ensprune._task import Link, apply_link
from ensprune._utils.arrays import Array, Floats


class Dense(NamedTuple):
    """One fully connected layer."""

    weights: Array  # (inputs, units)
    biases: Array  # (units,)


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with an activation between each two. The last one gives the scores."""

    layers: tuple[Dense, ...]
    link: Link
    activation: Literal["relu", "tanh"] = "relu"

    @property
    def n_scores(self) -> int:
        return len(self.layers[-1].biases)

    @property
    def n_nodes(self) -> int:
        """The number of weights and biases."""
        return sum(layer.weights.size + layer.biases.size for layer in self.layers)

    def scores(self, inputs: Array) -> Floats:
        """Turn (rows, inputs) into (rows, scores), before the link."""
        for layer in self.layers[:-1]:
            sums = inputs @ layer.weights + layer.biases
            inputs = np.maximum(sums, 0) if self.activation == "relu" else np.tanh(sums)
        return np.asarray(inputs @ self.layers[-1].weights + self.layers[-1].biases)

    def predict(self, inputs: Array) -> Floats:
        """Return (rows, classes) probabilities, or (rows,) values."""
        return apply_link(self.link, self.scores(inputs))
