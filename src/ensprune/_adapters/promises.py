"""What a model was built to do, beyond scoring well. A model that replaces it must do the same."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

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

    def moved(self, old: Array, new: list[int]) -> Self:
        """Restate the constraints for other columns. Both give each column's input position."""
        same = np.equal.outer(new, old)
        groups = [same[:, list(group)].any(axis=1) for group in self.interactions or ()]
        return replace(
            self,
            monotone=(same @ self.monotone).astype(np.int8),
            interactions=[set(np.flatnonzero(group).tolist()) for group in groups] or None,
        )

    def with_shared_constraints(self, members: list[Self]) -> Self:
        """Take on the constraints that all the members of a mean obey."""
        signs = np.array([member.monotone for member in members])
        groups = members[0].interactions
        return replace(
            self,
            monotone=signs[0] * (signs == signs[0]).all(axis=0),
            interactions=groups if all(one.interactions == groups for one in members) else None,
        )
