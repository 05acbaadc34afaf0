"""Check labelled test rows, and let real models predict them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.measure import joint_output
from ensprune._pool import validation
from ensprune._pool.labels import encode_vector
from ensprune._report.estimates import Predicted, ScoringRows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter


def labelled_rows(
    X: Any, y: ArrayLike, classes: Array | None, weights: ArrayLike | None
) -> ScoringRows:
    """Encode the labels, and check the weights."""
    if X is None or y is None:
        raise InputError(f"Give both {parameter('X_test')} and {parameter('y_test')}, or neither.")
    truth = validation.target(y)
    if classes is None:
        truth = validation.numbers(truth, "y_test").astype(float)
        validation.finite(truth, "y_test")
    else:
        truth = encode_vector(truth, classes, "y_test")
    checked = validation.weights(weights, len(truth), "sample_weight", "test rows")
    return ScoringRows("test", truth, classes, checked)


def predict(model: Any, X: Any, classes: Array | None, n_rows: int) -> Predicted:
    """Collect a model's output and, since it may break ties or set a threshold, its own labels."""
    output = joint_output(model, X, classes)
    if len(output) != n_rows:
        raise InputError(
            f"{parameter('X_test')} has {len(output)} rows, but {parameter('y_test')} has "
            f"{n_rows}. Give one a row."
        )
    if not np.isfinite(output).all():
        row = np.argwhere(~np.isfinite(output))[0, 0]
        raise InputError(f"A model predicts NaN or infinity for row {row}, so it cannot be scored.")
    if classes is None:
        return Predicted(output)
    with reading_rows():
        labels = encode_vector(validation.target(model.predict(shielded(X))), classes, "The model")
    return Predicted(output, labels, graded=hasattr(model, "predict_proba"))
