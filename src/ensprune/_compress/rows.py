"""Check the labelled rows that compression is given, and that their sets are apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.flat.registry import TreeModel
from ensprune._pool import validation
from ensprune._pool.labels import encode_known
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, warn
from ensprune._utils.limits import check_classes, check_dense

_SUSPECT = 0.25  # the share of rows by which an overlap must exceed chance


@dataclass(frozen=True, eq=False)
class Marks:
    """A hash of each labelled row: enough to know the rows again, without keeping them."""

    role: str
    given: Array  # sorted, as is `counted`
    counted: Array  # the rows that have any weight


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have any weight, as the trees route them. `y` holds codes, or values."""

    rows: Array
    y: Array
    weights: Floats
    positions: Array  # among the rows given
    marks: Marks


def read_rows(parent: TreeModel, role: str, X: Any, y: Any, sample_weight: Any = None) -> Labelled:
    """Check and encode the "training", "validation" or "test" rows."""
    prefix = "" if role == "training" else f"The {role} "
    truth = validation.target(y)
    if parent.classes is None:
        truth = validation.numbers(truth, f"{prefix}y").astype(float)
        validation.finite(truth, f"{prefix}y")
    else:
        check_classes(len(parent.classes))
        truth = encode_known(truth[None], parent.classes, [f"{prefix}y"])[0].astype(np.intp)
    rows = parent.encode(X)
    if role == "training":  # they are copied once more, to be joined with the mixed rows
        check_dense(len(rows), rows.shape[1], 2 * rows.itemsize)
    if len(rows) != len(truth):
        raise InputError(f"{prefix}X has {len(rows)} rows, but y has {len(truth)}. Give one a row.")
    weights = validation.weights(sample_weight, len(rows), "sample_weight", f"{role} rows")
    weights = np.ones(len(rows)) if weights is None else weights
    table = pd.DataFrame(rows, dtype=np.float32).assign(y=truth)
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    kept = np.flatnonzero(weights)
    marks = Marks(role, np.sort(hashes), np.sort(hashes[kept]))
    rows = rows if len(kept) == len(rows) else rows[kept]
    return Labelled(rows, truth[kept], weights[kept], kept, marks)


def read_test_rows(
    parent: TreeModel, used: list[Marks], X: Any, y: Any, sample_weight: Any
) -> Labelled:
    """Check and encode test rows, which must be none of those used."""
    test = read_rows(parent, "test", X, y, sample_weight)
    for marks in used:
        check_apart(test.marks, marks)
    return test


def check_apart(new: Marks, used: Marks) -> None:
    """Refuse rows that were used already, in any order, and warn if many of them were.

    Rows with few distinct values recur by chance: about as often as the used rows repeat each
    other (Good, 1953).
    """
    counts = np.unique(used.counted, return_counts=True)[1]
    chance = 1 - np.sum(counts == 1) / len(used.counted)
    shared = np.isin(new.counted, used.counted).mean()
    beyond_chance = shared == 1 and chance < 0.5 and chance ** len(new.counted) < 1e-6
    if beyond_chance or np.array_equal(new.given, used.given):
        raise InputError(
            f"The {new.role} rows are {used.role} rows, so a score on them would flatter the "
            "result. Give rows that played no part in fitting or sizing the model."
        )
    if shared > chance + _SUSPECT:
        warn(
            f"{shared:.0%} of the {new.role} rows are also {used.role} rows. Unless they repeat "
            "by chance, a score on them flatters the result."
        )
