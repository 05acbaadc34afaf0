"""The members that a method keeps."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from ensprune._pool import validation
from ensprune._pool.blend import blend
from ensprune._pool.members import Members, checked_positions
from ensprune._pool.pool import Pool, weighted_members
from ensprune._pool.saved import NO_REPORT, SavedSelection, read_selection
from ensprune._utils.arrays import Array, read_only
from ensprune._utils.errors import InputError


class KnownOrigin(Protocol):
    """How a selection came to be. Whoever made it knows how to report on it."""

    def saved(self) -> SavedSelection: ...

    def report(self) -> Any: ...


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Selection(Members):
    """Distinct members in the order chosen, with their weights.

    Parameters
    ----------
    indices : array_like of int
        Positions in the pool.
    weights : array_like, optional
        Rescaled to sum to 1. Without them, `ensprune.select` fills in the ensemble's own.
    names : sequence of str, optional
        The members' names. `ensprune.select` fills these in from the pool.
    weighted : bool, optional
        Whether the method chose the weights, rather than leaving the ensemble's own. By default,
        True if `weights` is given.

    Examples
    --------
    >>> Selection.from_picks([4, 4, 1, 4])
    Selection(indices=[4, 1], weights=[0.75, 0.25], names=['4', '1'])
    """

    _origin: KnownOrigin | None = None

    def __init__(
        self,
        indices: ArrayLike,
        weights: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        *,
        weighted: bool | None = None,
    ) -> None:
        positions = checked_positions(indices)
        shares = validation.weights(weights, len(positions), "weights", "members")
        if shares is None:
            shares = np.ones(len(positions))
        if names is not None and len(names) != len(positions):
            raise InputError(f"There are {len(names)} names for {len(positions)} members.")
        vars(self).update(
            indices=read_only(positions),
            weights=read_only(shares / shares.sum()),
            names=tuple(str(name) for name in (positions if names is None else names)),
            weighted=weights is not None if weighted is None else weighted,
        )

    @classmethod
    def from_picks(cls, picks: Iterable[int]) -> Self:
        """Build a selection from picks with repeats; a member's weight is its share of them."""
        counts = Counter(picks)
        return cls(list(counts), list(counts.values()))

    def apply(self, predictions: Any) -> Array:
        """Blend the kept members' predictions for other rows.

        Parameters
        ----------
        predictions : dict, DataFrame or array
            Each member's predictions by name, or those of the whole pool with the members on the
            first axis. They are of the kind that chose the members.

        Returns
        -------
        ndarray
            Shaped like one member's predictions: mean probabilities or values, or voted labels.

        Examples
        --------
        >>> Selection([0, 1], [3, 1], ["a", "b"]).apply({"b": [0.0, 8.0], "a": [4.0, 4.0]})
        array([3., 5.])
        """
        return blend(self, predictions, self._origin.saved() if self._origin else None)

    def save(self, path: str | Path) -> None:
        """Write the JSON that `load` and `ensprune select --apply` read."""
        if self._origin is None:
            raise InputError(
                "A selection that was built by hand does not know its pool's kind or classes, so "
                "it cannot be saved. Save one that select returned."
            )
        self._origin.saved().write(path)

    @staticmethod
    def load(path: str | Path) -> "Selection":
        """Read what `save` or `ensprune select -o` wrote."""
        stored = read_selection(Path(path))
        indices = stored.indices or list(range(len(stored.names)))
        return Selection(indices, stored.weights, stored.names)._from(stored)

    def report(self) -> Any:
        """Estimate the blend's score, by repeating the whole choice inside cross-validation.

        It needs the pool, so it does not work on a selection that was loaded or unpickled.

        Returns
        -------
        Report
            The estimate, beside those of the whole pool and of simpler choices.
        """
        if self._origin is None:
            raise InputError(NO_REPORT)
        return self._origin.report()

    def _from(self, origin: KnownOrigin) -> Self:
        duplicate = copy(self)
        vars(duplicate)["_origin"] = origin
        return duplicate

    def __len__(self) -> int:
        return len(self.indices)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Selection):
            return NotImplemented
        same = np.array_equal(self.indices, other.indices) and self.names == other.names
        return same and np.allclose(self.weights, other.weights, rtol=1e-12, atol=0)

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        return (
            f"Selection(indices={self.indices.tolist()}, "
            f"weights={self.weights.round(4).tolist()}, names={list(self.names)})"
        )


def resolve(pool: Pool, members: Any) -> Selection:
    """Turn a Selection, positions, names or None (all members) into a Selection of this pool."""
    found = weighted_members(pool, members)
    selection = object.__new__(Selection)  # The members are checked, and the weights sum to 1.
    vars(selection).update(vars(found))
    return selection
