"""Find the members of a pool that a saved selection, or a pruned model, has kept."""

from pathlib import Path

import numpy as np

from ensprune._pool.members import member_indices
from ensprune._pool.pool import Pool
from ensprune._pool.saved import read_selection
from ensprune._utils.arrays import Array, Indices
from ensprune._utils.errors import InputError


def kept_by_selection(pool: Pool, path: Path) -> Indices:
    """Look the members of a saved selection up by name."""
    saved = read_selection(path)
    if saved.n_members not in (None, pool.n_members):
        raise InputError(
            f"{path} was chosen from {saved.n_members} members, but the model has "
            f"{pool.n_members}. Give a selection of this model's members."
        )
    return member_indices(saved.names, pool.names)


def kept_by_model(pool: Pool, pruned: Pool, path: Path) -> Indices:
    """Recognise the members by their predictions, as a pruned model does not record their places.

    Members that predict the same on every row have the same figures, so either may stand for both.
    """
    places: dict[bytes, list[int]] = {}
    for member in range(pool.n_members):
        places.setdefault(_predictions(pool, member).tobytes(), []).append(member)
    kept = []
    for member, name in enumerate(pruned.names):
        alike = places.get(_predictions(pruned, member).tobytes())
        if alike is None:
            raise InputError(
                f"Member {name!r} of {path} predicts like none of the model's members. Give a "
                "model that prune made from this one; compress builds new trees."
            )
        if alike:  # Otherwise this is a further copy of a member that is already marked.
            kept.append(alike.pop(0))
    return np.array(kept, np.intp)


def _predictions(pool: Pool, member: int) -> Array:
    if pool.classes is None:
        return pool.block(slice(member, member + 1))
    return np.asarray(pool.labels[member])
