"""Check test rows, and let the contenders predict them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.ensemble import Ensemble
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._pool.labels import encode_known
from ensprune._pool.members import member_indices
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._report.estimates import Predicted, ScoringRows
from ensprune._report.predictions import labelled_rows, predict
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError, listing

_HASHED_MEMBERS = 32


def pool_predictions(
    pool: Pool, subsets: Sequence[Selection], test: Pool
) -> tuple[ScoringRows, list[Predicted]]:
    """Combine each subset of `pool` on a pool of test rows. Members are matched by name."""
    if not isinstance(test, Pool):
        raise UnsupportedError(f"The test rows must be a Pool, not {type(test).__name__}.")
    if test.kind != pool.kind:
        raise InputError(f"The test pool holds {test.kind}, but must hold {pool.kind}.")
    if test.bag_counts is not None:
        raise InputError("The test pool holds training rows. Give rows that no member has seen.")
    if missing := sorted(set(pool.names) - set(test.names)):
        raise InputError(f"The test pool lacks the members {listing(missing)}. Add them.")
    position = member_indices(pool.names, test.names)
    y = test.y
    outputs = [test.combine(Selection(position[kept.indices], kept.weights)) for kept in subsets]
    if pool.classes is not None and test.classes is not None:
        # A class may be absent from the test rows, and from every label predicted for them.
        codes = encode_known(test.classes[None], pool.classes, ["The test pool"])[0]
        to_pool_classes = codes[:, None] == np.arange(len(pool.classes))
        y = codes[y].astype(np.intp)
        outputs = [output @ to_pool_classes for output in outputs]
    sampled = np.unique(np.linspace(0, pool.n_members - 1, _HASHED_MEMBERS).astype(np.intp))
    used = RowHashes.of("selection", _answers(pool, sampled), pool.y, pool.sample_weight)
    new = RowHashes.of("test", _answers(test, position[sampled]), y, test.sample_weight)
    check_apart(new, used)
    return ScoringRows("test", y, pool.classes, test.sample_weight), list(map(Predicted, outputs))


def model_predictions(
    ensemble: Ensemble,
    models: Sequence[Any],
    pool: Pool,
    X: Any,
    test: tuple[Any, Any],
    sample_weight: ArrayLike | None,
) -> tuple[ScoringRows, list[Predicted]]:
    """Let real models predict test rows, which must not be X, the rows of `pool`."""
    X_test, y_test = test
    rows = labelled_rows(X_test, y_test, pool.classes, sample_weight)
    predictions = [predict(model, X_test, pool.classes, len(rows.y)) for model in models]
    role = "selection" if pool.bag_counts is None else "training"
    used = RowHashes.of(role, X, pool.y, pool.sample_weight)
    check_apart(RowHashes.of("test", X_test, ensemble.target(rows.y), rows.weights), used)
    ensemble.warn_if_trained_on(X_test, y_test)
    return rows, predictions


def _answers(pool: Pool, members: Array) -> Array:
    """Return a table of what some members predict, which stands in for the rows themselves."""
    blocks = [pool.block(slice(member, member + 1))[0] for member in members]
    return np.column_stack([block if block.ndim == 1 else block.max(axis=1) for block in blocks])
