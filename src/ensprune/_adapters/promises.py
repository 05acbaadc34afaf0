"""What a model was built to do, beyond scoring well. A model that replaces it must do the same."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from ensprune._task import Bounds
from ensprune._utils.arrays import Array


class Loss(NamedTuple):
    """An objective's own loss. The parameter is a quantile, or Tweedie's power."""

    name: Literal["pinball", "mae", "poisson", "gamma", "tweedie"]
    parameter: float | None = None

    @property
    def metric(self) -> str:
        """The name of the metric that measures it."""
        name = self.name if self.name in ("pinball", "mae") else f"{self.name}_deviance"
        return name if self.parameter is None else f"{name}:{self.parameter:g}"


@dataclass(frozen=True, eq=False)
class Promises:
    """Columns are those of the encoded rows."""

    monotone: Array  # (columns,) -1, 0 or 1: how the score, or the second class's, must move
    # (columns,) bool: the answers depend on it. `Parent` fills this in from any trees.
    columns: Array = field(default_factory=lambda: np.zeros(0, bool))
    bounds: Bounds | None = None  # that a regressor's values cannot leave, whatever the rows
    # The columns on a path from a root to a leaf must all lie in one of these sets.
    interactions: list[set[int]] | None = None
    loss: Loss | None = None  # None for squared error, log loss, and those unnamed
    # The answers estimate the target's mean, or class probabilities, so y itself can teach them.
    # A quantile, or a model with class weights, can only be imitated.
    fits_mean: bool = True
    ranks: bool = False  # Only the order of the answers means anything.

    @classmethod
    def unconstrained(cls, n_columns: int) -> Self:
        """Promise nothing of how the answers depend on the columns."""
        return cls(np.zeros(n_columns, np.int8))
