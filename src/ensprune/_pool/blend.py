"""Apply a selection to other predictions, without the pool that chose it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ensprune._evaluate.metrics import winners
from ensprune._pool.labels import as_labels
from ensprune._pool.members import Members
from ensprune._pool.pool import Pool
from ensprune._pool.saved import SavedSelection
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing


def blend(selection: Members, predictions: Any, stored: SavedSelection | None) -> Array:
    """See `Selection.apply`. `stored` describes the pool that chose the members, if it is known."""
    members = _kept_members(selection, predictions, stored)
    first = np.asarray(next(iter(members.values())))
    if not first.ndim or not len(first):
        raise InputError("Each member's predictions must hold at least one row.")
    kind, classes = _kind_and_classes(first, stored)
    kept = Members(np.arange(len(members)), selection.weights, tuple(members), weighted=True)
    # A pool checks the predictions, and lines up named columns. It needs a y, so one is made up.
    if kind == "values":
        return Pool.from_values(members, np.zeros(len(first))).combine(kept)
    if kind == "labels":
        pool = Pool.from_labels(members, _made_up_labels(first, classes))
        assert pool.classes is not None
        return np.asarray(pool.classes[winners(pool.combine(kept))])
    assert classes is not None
    pool = Pool.from_probabilities(members, np.repeat(classes[:1], len(first)), classes=classes)
    blend = pool.combine(kept)
    return blend[:, 1] if first.ndim == 1 else blend


def _made_up_labels(member: Array, classes: Array | None) -> Array:
    """Return a y that holds every class, so that a pool can tell if the members predict others.

    Too few rows cannot hold them all, and the pool would warn of a class that was left out. One
    member's labels then serve instead, provided that they are among the classes.
    """
    if classes is None:
        return member
    if len(member) < len(classes) and set(member.ravel().tolist()) <= set(classes.tolist()):
        return member
    return np.resize(classes, len(member))


def _kind_and_classes(member: Array, stored: SavedSelection | None) -> tuple[str, Array | None]:
    """Take them from the selection's origin or, if it has none, from one member's predictions."""
    if stored is not None:
        return stored.kind, None if stored.classes is None else as_labels(stored.classes)
    if member.dtype.kind != "f":
        return "labels", None
    if member.ndim == 2:
        return "probabilities", np.arange(member.shape[1])
    return "values", None


def _kept_members(
    selection: Members, predictions: Any, stored: SavedSelection | None
) -> dict[str, Any]:
    if isinstance(predictions, Mapping) or hasattr(predictions, "columns"):
        by_name = {str(name): member for name, member in predictions.items()}
        if missing := [name for name in selection.names if name not in by_name]:
            raise InputError(
                f"There are no predictions for {listing(missing)}. The names given are "
                f"{listing(by_name)}."
            )
        return {name: by_name[name] for name in selection.names}
    if stored is not None and not stored.n_members:
        raise InputError(
            "This selection knows its members only by name. Give a dict with the predictions of "
            f"{listing(selection.names)}."
        )
    # A selection built by hand does not know its pool's size, so any long enough array will do.
    n_members = stored.n_members if stored else max(len(predictions), selection.indices.max() + 1)
    if len(predictions) != n_members:
        raise InputError(
            f"An array must hold every member of the pool on its first axis, but this one has "
            f"{len(predictions):,} there. Give (members, rows), or a dict by name."
        )
    return {
        name: predictions[index]
        for name, index in zip(selection.names, selection.indices, strict=True)
    }
