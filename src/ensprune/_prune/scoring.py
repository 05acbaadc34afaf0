"""Check test rows, and let the contenders predict them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.ensemble import Ensemble
from ensprune._adapters.measure import joint_output
from ensprune._adapters.wrappers import reading_rows, shielded
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._pool import validation
from ensprune._pool.labels import encode_known
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection, member_indices
from ensprune._report.estimates import Predicted, Rows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError, listing

_HASHED_MEMBERS = 32


def pool_predictions(
    pool: Pool, subsets: Sequence[Selection], test: Pool
) -> tuple[Rows, list[Predicted]]:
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
    y, outputs = test.y, [test.combine(Selection(position[s.indices], s.weights)) for s in subsets]
    if pool.classes is not None and test.classes is not None:
        # A class may be absent from the test rows, and from every label predicted for them.
        codes = encode_known(test.classes[None], pool.classes, ["The test pool"])[0]
        spread = codes[:, None] == np.arange(len(pool.classes))
        y, outputs = codes[y].astype(np.intp), [output @ spread for output in outputs]
    sampled = np.unique(np.linspace(0, pool.n_members - 1, _HASHED_MEMBERS).astype(np.intp))
    used = RowHashes.of("selection", _answers(pool, sampled), pool.y, pool.sample_weight)
    check_apart(
        RowHashes.of("test", _answers(test, position[sampled]), y, test.sample_weight), used
    )
    return Rows("test", y, pool.classes, test.sample_weight), list(map(Predicted, outputs))


def model_predictions(
    ensemble: Ensemble,
    models: Sequence[Any],
    pool: Pool,
    X: Any,
    test: tuple[Any, Any],
    sample_weight: ArrayLike | None,
) -> tuple[Rows, list[Predicted]]:
    """Let real models predict test rows, which must not be X, the rows of `pool`."""
    X_test, y_test = test
    rows, predictions = _predict_rows(models, X_test, y_test, pool.classes, sample_weight)
    role = "selection" if pool.bag_counts is None else "training"
    used = RowHashes.of(role, X, pool.y, pool.sample_weight)
    check_apart(RowHashes.of("test", X_test, rows.y, rows.weights), used)
    ensemble.warn_if_trained_on(X_test, y_test)
    return rows, predictions


def _predict_rows(
    models: Sequence[Any], X: Any, y: ArrayLike, classes: Array | None, weights: ArrayLike | None
) -> tuple[Rows, list[Predicted]]:
    """Check labelled test rows, and collect what each model predicts for them."""
    if X is None or y is None:
        raise InputError("Give both X_test and y_test, or neither.")
    truth = validation.target(y)
    if classes is None:
        truth = validation.numbers(truth, "y_test").astype(float)
        validation.finite(truth, "y_test")
    else:
        truth = _codes(truth, classes, "y_test")
    predictions = [_predict(model, X, classes) for model in models]
    if (n_rows := len(predictions[0].output)) != len(truth):
        raise InputError(f"X_test has {n_rows} rows, but y_test has {len(truth)}. Give one a row.")
    checked = validation.weights(weights, n_rows, "sample_weight", "test rows")
    return Rows("test", truth, classes, checked), predictions


def _predict(model: Any, X: Any, classes: Array | None) -> Predicted:
    output = joint_output(model, X, classes)
    if classes is None:
        return Predicted(output)
    with reading_rows():
        labels = _codes(validation.target(model.predict(shielded(X))), classes, "The model")
    return Predicted(output, labels, graded=hasattr(model, "predict_proba"))


def _codes(labels: Array, classes: Array, owner: str) -> Array:
    return encode_known(labels[None], classes, [owner]).ravel().astype(np.intp)


def _answers(pool: Pool, members: Array) -> Array:
    """Return a table of what some members predict, which stands in for the rows themselves."""
    blocks = [pool.block(slice(member, member + 1))[0] for member in members]
    return np.column_stack([block if block.ndim == 1 else block.max(axis=1) for block in blocks])
