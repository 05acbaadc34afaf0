"""The search for a training share and hidden units in section 5.1 of Ahmed et al. (2018)."""

from typing import Any

import numpy as np

from ensprune._pool.pool import Pool
from ensprune._study import learners
from ensprune._study.splits import split
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError

# The paper gives only ranges. These are the values in its Table 3, less one network of 8 units.
_TRAIN_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
_HIDDEN_UNITS = (3, 7, 12, 20)


def search(
    kind: str, X: Array, y: Array, *, n_classes: int, members: int, seed: int, **parameters: Any
) -> dict[str, Any]:
    """Return the `train_share`, and a network's `hidden_units`, at which pruning matters most.

    That is where the better half of a bag beats the worse half by most. Each point of the grid
    trains one bag, and a tie goes to the cheaper point. `hidden_units`, if given, is kept.
    """
    learners.check(kind, parameters)
    if members < 2:
        raise InputError(
            f"The search compares halves of a bag: use 2 members or more, not {members}."
        )
    shapes: list[dict[str, Any]] = [{}]
    if kind == "mlp":
        given = parameters.pop("hidden_units", None)
        shapes = [{"hidden_units": units} for units in ([given] if given else _HIDDEN_UNITS)]
    common = {"n_classes": n_classes, "members": members, "seed": seed, **parameters}
    gaps = []
    points = []
    for share in _TRAIN_SHARES:
        try:
            train, validation, test = split(y, share, share / 3, seed)
        except InputError:  # too few rows for this share
            continue
        other = np.concatenate([validation, test])
        for shape in shapes:
            labels = learners.predict(kind, X[train], y[train], X[other], **common, **shape)
            gaps.append(halves_gap(labels, y[other], len(validation)))
            points.append({"train_share": share, **shape})
    if not points:
        raise InputError(f"{len(y)} rows are too few to split at any training share. Use more.")
    return points[int(np.argmax(gaps))]


def halves_gap(labels: Array, y: Array, ranking_rows: int) -> float:
    """Rank members on the first rows; return the better half's lead in accuracy on the rest."""
    errors = (labels[:, :ranking_rows] != y[:ranking_rows]).sum(axis=1)
    ranked = np.argsort(errors, kind="stable")
    half = len(labels) // 2
    classes = np.union1d(labels, y)
    pool = Pool.from_labels(labels[:, ranking_rows:], y[ranking_rows:], classes=classes)
    return pool.score(ranked[:half]) - pool.score(ranked[-half:])
