"""Bootstrap samples of the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensprune._utils.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Bags:
    """The training rows, how often each member drew each, and a seed for each member."""

    X: Floats
    y: Indices
    n_classes: int
    counts: Array
    seeds: list[int]

    @classmethod
    def draw(cls, X: Floats, y: Indices, n_classes: int, members: int, seed: int) -> Self:
        """Draw the samples. A member is the same however many follow it."""
        order, counts, seeds = _draw(len(y), members, seed)
        return cls(X[order], y[order], n_classes, counts, seeds)


def bag_counts(rows: int, members: int, seed: int) -> Array:
    """Return the counts that `Bags.draw` gives, for the rows in their original order."""
    order, counts, _ = _draw(rows, members, seed)
    return counts[:, np.argsort(order)]


def _draw(rows: int, members: int, seed: int) -> tuple[Indices, Array, list[int]]:
    rng = np.random.default_rng(seed)
    order = rng.permutation(rows)  # or a file sorted by class would decide tied neighbours
    counts = np.empty((members, rows), np.int32)
    seeds = []
    for member in counts:
        member[:] = np.bincount(rng.integers(rows, size=rows), minlength=rows)
        seeds.append(int(rng.integers(2**32)))
    return order, counts, seeds
