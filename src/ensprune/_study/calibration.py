"""The search for a training share and hidden units in section 5.1 of Ahmed et al. (2018)."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ensprune._pool.pool import Pool
from ensprune._study import learners
from ensprune._study.splits import split
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError


@dataclass(frozen=True)
class SearchGrid:
    """The training shares to try, and how many bags to average at each."""

    train_shares: tuple[float, ...]
    bags: int


# The paper gives only the ranges: 1% to 70% of the rows, and 3 to 20 hidden units.
GRID = SearchGrid((0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7), bags=5)
# That of a folder whose study.json names none, as ensprune 0.1 wrote it.
UNRECORDED_GRID = SearchGrid((0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7), bags=1)
_HIDDEN_UNITS = (3, 7, 12, 20)  # those in its Table 3, less one network of 8 units


def search(
    kind: str,
    X: Array,
    y: Array,
    *,
    n_classes: int,
    members: int,
    seed: int,
    grid: SearchGrid = GRID,
    **parameters: Any,
) -> dict[str, Any]:
    """Return the `train_share`, and a network's `hidden_units`, at which pruning matters most.

    That is where the better half of a bag beats the worse half by most, and a tie goes to the
    cheaper setting. `hidden_units`, if given, is kept. `curves` lists every setting that was tried,
    with the mean accuracy of its `best` and `worst` half.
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
    fewest_rows = parameters.get("neighbors", 1)
    shares = [share for share in grid.train_shares if _is_usable(y, share, fewest_rows)]
    if not shares:
        raise InputError(f"{len(y)} rows are too few to split at any training share. Use more.")

    def one_bag(share: float, shape: dict[str, Any], bag_seed: int) -> tuple[float, float]:
        train, validation, test = split(y, share, share / 3, bag_seed)
        other = np.concatenate([validation, test])
        settings = {"n_classes": n_classes, "members": members, **parameters, **shape}
        labels = learners.predict(kind, X[train], y[train], X[other], seed=bag_seed, **settings)
        return halves(labels, y[other], len(validation))

    settings = []
    curves = []
    for share, shape in product(shares, shapes):
        scores = [one_bag(share, shape, seed + bag) for bag in range(grid.bags)]
        best, worst = np.mean(scores, axis=0).tolist()
        settings.append({"train_share": share, **shape})
        curves.append({**settings[-1], "best": best, "worst": worst})
    widest = np.argmax([point["best"] - point["worst"] for point in curves])
    return {**settings[widest], "curves": curves}


def _is_usable(y: Array, share: float, fewest_rows: int) -> bool:
    """Whether the share leaves rows in all three parts, and enough of them to train on."""
    try:
        train, _, _ = split(y, share, share / 3, seed=0)
    except InputError:
        return False
    return len(train) >= fewest_rows


def halves(labels: Array, y: Array, ranking_rows: int) -> tuple[float, float]:
    """Rank members on the first rows; score the better and the worse half's vote on the rest."""
    errors = (labels[:, :ranking_rows] != y[:ranking_rows]).sum(axis=1)
    ranked = np.argsort(errors, kind="stable")
    half = len(labels) // 2
    classes = np.union1d(labels, y)
    pool = Pool.from_labels(labels[:, ranking_rows:], y[ranking_rows:], classes=classes)
    return pool.score(ranked[:half]), pool.score(ranked[-half:])
