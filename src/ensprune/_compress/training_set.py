"""What a small model is fitted to, and what it must obey."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ensprune._compress.kernels.lanes import LANES
from ensprune._compress.kernels.splits import AT_ONCE
from ensprune._compress.tree import Tree
from ensprune._utils.arrays import Array, Floats

# "logistic" has one score, for the second of two classes, and "softmax" one for each class.
FitLoss = Literal["squared", "logistic", "softmax"]


@dataclass(frozen=True, eq=False)
class Features:
    """What is known of each binned feature."""

    n_bins: Array
    categorical: Array
    monotone: Array  # int8: the direction in which the scores must move, or 0
    draw_weight: Floats  # how often it is worth trying, relative to the others
    interactions: Array | None  # (sets, features) bool: each tree keeps to one of the sets

    def draw(self, tree: Tree, count: int, rng: np.random.Generator) -> Array:
        """Draw about `count` features that a tree may split on. Some repeat, to fill a pass."""
        allowed = np.arange(len(self.n_bins))
        if self.interactions is not None:
            used = tree.feature[tree.left >= 0]
            sets = self.interactions[self.interactions[:, used].all(axis=1)]
            odds = sets @ self.draw_weight
            allowed = allowed[sets[rng.choice(len(sets), p=odds / odds.sum())]]
        waits = rng.exponential(size=len(allowed)) / self.draw_weight[allowed]
        count = min(count, len(allowed))
        return np.resize(allowed[np.argsort(waits)], count + -count % AT_ONCE)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Binned rows with their targets.

    A tree adds to one group of scores: all of them where a leaf holds a value for each class, and
    otherwise a single one. A group's width is 1, or the classes padded to whole lanes.
    """

    features: Features
    loss: FitLoss
    n_scores: int
    bins: Array  # (features, rows) uint8
    targets: Array  # (groups, rows, width) float32: probabilities, or standardised values
    weights: Array  # (rows,) float32

    @classmethod
    def of(
        cls,
        features: Features,
        loss: FitLoss,
        bins: Array,
        targets: Array,
        weights: Floats,
        vector_leaves: bool,
    ) -> Self:
        """Group (rows, classes) probabilities, or (rows, 1) values."""
        targets = targets[:, 1:] if loss == "logistic" else targets
        n_rows, n_scores = targets.shape
        if vector_leaves and n_scores > 1:
            grouped = np.zeros((1, n_rows, n_scores + -n_scores % LANES), np.float32)
            grouped[0, :, :n_scores] = targets
        else:
            grouped = np.ascontiguousarray(targets.T[:, :, None], np.float32)
        return cls(features, loss, n_scores, bins, grouped, weights.astype(np.float32))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_groups(self) -> int:
        return len(self.targets)

    @property
    def width(self) -> int:
        return int(self.targets.shape[2])

    @property
    def wide(self) -> int | None:
        """The width, as the kernels take it."""
        return None if self.width == 1 else self.width

    @property
    def squared(self) -> bool:
        return self.loss == "squared"

    def take(self, rows: Array, weights: Array) -> Self:
        """Return some of the rows, with new weights."""
        return replace(
            self,
            bins=self.bins.take(rows, axis=1),
            targets=self.targets.take(rows, axis=1),
            weights=weights.astype(np.float32),
        )

    def best_constant(self) -> Array:
        """Return the (groups, width) scores that predict the mean target."""
        mean = np.average(self.targets, axis=1, weights=self.weights.astype(float))
        if self.squared:
            return np.asarray(mean, np.float32)
        shares = mean.clip(1e-7, 1 - 1e-7)
        scores = np.log(shares / (1 - shares) if self.loss == "logistic" else shares)
        scores[:, self.n_scores :] = -30  # Lanes beyond the classes never matter.
        return np.asarray(scores, np.float32)

    def answers(self, scores: Array) -> Array:
        """Turn (groups, rows, width) scores into predictions of the targets."""
        if self.squared:
            return scores
        odds = exponential(scores)
        totals = np.einsum("grw->r", odds) + (self.loss == "logistic")
        return np.asarray(odds / totals[:, None])

    def ungrouped(self, answers: Array) -> Array:
        """Undo the grouping of `of`."""
        table = np.hstack(list(answers))[:, : self.n_scores]
        return np.hstack([1 - table, table]) if self.loss == "logistic" else table


def exponential(scores: Array) -> Array:
    """Return exponentials that can be multiplied in pairs within single precision."""
    return np.asarray(np.exp(scores.clip(-35, 35)))
