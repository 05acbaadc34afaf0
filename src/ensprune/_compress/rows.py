"""Check the labelled rows that compression is given, and that their sets are apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._adapters.tree_model import TreeModel
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._pool import validation
from ensprune._pool.labels import encode_known
from ensprune._trees import as_dense
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError
from ensprune._utils.limits import check_classes, check_dense


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have any weight, as the trees route them. `y` holds codes, or values."""

    rows: Array
    y: Array
    weights: Floats
    positions: Array  # among the rows given
    hashes: RowHashes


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
    rows = as_dense(parent.encode(X))
    if role == "training":  # they are copied once more, to be joined with the mixed rows
        check_dense(len(rows), rows.shape[1], 2 * rows.itemsize)
    if len(rows) != len(truth):
        raise InputError(f"{prefix}X has {len(rows)} rows, but y has {len(truth)}. Give one a row.")
    weights = validation.weights(sample_weight, len(rows), "sample_weight", f"{role} rows")
    weights = np.ones(len(rows)) if weights is None else weights
    kept = np.flatnonzero(weights)
    hashes = RowHashes.of(role, X, truth, weights)
    rows = rows if len(kept) == len(rows) else rows[kept]
    return Labelled(rows, truth[kept], weights[kept], kept, hashes)


def read_test_rows(
    parent: TreeModel, used: list[RowHashes], X: Any, y: Any, sample_weight: Any
) -> Labelled:
    """Check and encode test rows, which must be none of those used."""
    test = read_rows(parent, "test", X, y, sample_weight)
    for hashes in used:
        check_apart(test.hashes, hashes)
    return test
