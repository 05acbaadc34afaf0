"""Some of a pool's members, by position or by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._utils.arrays import Floats, Indices
from ensprune._utils.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Members:
    """The part of a `Selection` that a pool reads."""

    indices: Indices
    weights: Floats
    names: tuple[str, ...]
    weighted: bool


def checked_positions(indices: Any) -> Indices:
    positions = np.array(indices)
    if positions.ndim != 1 or not len(positions):
        raise InputError("A selection needs a flat list of at least one member.")
    if positions.dtype.kind not in "iu" or positions.min() < 0:
        raise InputError(f"Members must be whole numbers from 0 up, not {listing(positions)}.")
    if len(np.unique(positions)) < len(positions):
        raise InputError(
            f"The members {listing(positions)} are not distinct. To turn repeats into weights, "
            "use Selection.from_picks."
        )
    return positions.astype(np.intp)


def member_indices(members: Any, names: Sequence[str]) -> Indices:
    """Turn a Selection, positions, names or None (everyone) into checked positions."""
    if members is None:
        return np.arange(len(names))
    listed = _names_or_positions(members, names) if isinstance(members, Members) else members
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise InputError(f"members must be a list of positions or names, not {members!r}.")
    listed = list(listed)
    position = {name: i for i, name in enumerate(names)}
    if unknown := [name for name in listed if isinstance(name, str) and name not in position]:
        raise InputError(f"No member is named {listing(unknown)}. The pool has {listing(names)}.")
    indices = checked_positions(
        [position[name] if isinstance(name, str) else name for name in listed]
    )
    if indices.max() >= len(names):
        raise InputError(f"There is no member {indices.max()} in a pool of {len(names)}.")
    return indices


def _names_or_positions(selection: Members, names: Sequence[str]) -> Any:
    """Return a selection's names if the pool uses them too, and otherwise its positions.

    Names are safer, since another pool may list the same members in another order.
    """
    numbered = selection.names == tuple(map(str, selection.indices))
    if numbered or set(selection.names).isdisjoint(names):
        return selection.indices
    unnamed = all(name == str(position) for position, name in enumerate(names))
    return selection.indices if unnamed else selection.names
