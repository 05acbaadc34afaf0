"""Compare an exported model, run in onnxruntime, with the real one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import pandas as pd

from ensprune._export.onnx.inputs import feed, holds_text, start
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError

# XGBoost adds its trees in float32, so the real model itself is no more exact than this.
_TOLERANCE = 2e-5
_BATCH = 2000
_UNSEEN = "(an unseen value)"

Predict = Callable[[Any], Array]


def verify(
    exported: onnx.ModelProto, predict: Predict, classes: Array | None, X: Any, unseen: bool
) -> None:
    """Raise unless both agree on X, and on copies of it with missing values and `unseen` text."""
    try:
        session = start(exported)
    except Exception as error:
        raise UnsupportedError(
            f"onnxruntime cannot load the export: {error}. If it is over ONNX's limit of 2 GB, "
            "prune or compress the model first."
        ) from error
    for title, rows in _trials(predict, X, unseen):
        expected = predict(rows)
        try:
            batches = (feed(session, rows[i : i + _BATCH]) for i in range(0, len(rows), _BATCH))
            answers = zip(*(session.run(None, batch) for batch in batches), strict=True)
            got = [np.concatenate(parts) for parts in answers]
        except Exception as error:  # onnxruntime's classes share no base.
            raise UnsupportedError(
                f"The ONNX model fails on {title}, so it was not exported: {error}"
            ) from error
        if (wrong := np.flatnonzero(~_agree(got, expected, classes))).size:
            raise UnsupportedError(
                f"The ONNX model differs from the real one on {len(wrong):,} of {len(rows):,} rows "
                f"of {title}, so it was not exported. Row {wrong[0]} gives {got[-1][wrong[0]]} in "
                f"place of {expected[wrong[0]]}. If the model is a Pipeline, try its last step "
                "alone; otherwise keep the model in its own format."
            )


def _agree(got: list[Array], expected: Array, classes: Array | None) -> Array:
    if classes is None:
        return np.asarray(np.abs(got[0] - expected) <= _TOLERANCE * np.abs(expected).max() + 1e-12)
    labels, proba = got
    # Rounding may decide between classes that tie, so either is right.
    best = expected >= expected.max(axis=1, keepdims=True) - _TOLERANCE
    named = labels.astype(object)[:, None] == classes.astype(object)
    return np.asarray((best & named).any(axis=1) & (np.abs(proba - expected) <= _TOLERANCE).all(1))


def _trials(predict: Predict, X: Any, unseen: bool) -> Iterator[tuple[str, Any]]:
    yield "X_sample", X
    rng = np.random.default_rng(0)
    some = X[:_BATCH]
    text = np.array([holds_text(column) for _, column in pd.DataFrame(some).items()])
    for what, value, columns in [
        ("missing", np.nan, text | True),
        ("unseen", _UNSEEN, text & unseen),
    ]:
        columns = _accepted(predict, some[:1], columns, value)
        for share in (0.1, 0.5) if columns.any() else ():
            cells = (rng.random(some.shape) < share) & columns
            yield f"X_sample with {what} values put in", _with(some, cells, value)


def _accepted(predict: Predict, row: Any, columns: Array, value: Any) -> Array:
    """Find in which of the marked columns the real model takes a value."""

    def takes(marked: Array) -> bool:
        changed = _with(row, marked[None], value)
        try:
            predict(changed)
        except InputError:
            return False
        return True

    if not columns.any() or takes(columns):
        return columns
    every = np.arange(len(columns))
    return np.array([columns[j] and takes(every == j) for j in every])


def _with(X: Any, cells: Array, value: Any) -> Any:
    """Copy X, with `value` in the marked cells."""
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "iu":
            # NaN makes them doubles, which a library may round otherwise than it does integers.
            X = X.astype(np.float32).astype(float)
        return np.where(cells, np.array(value, object) if X.dtype == object else value, X)
    X = X.copy()
    for j in np.flatnonzero(cells.any(axis=0)):
        column = X.iloc[:, j]
        if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(value, str):
            column = column.cat.add_categories([value])
        elif column.dtype.kind in "biu" or (column.dtype.kind == "f" and column.dtype != "f4"):
            column = column.astype(float)
        X.isetitem(j, column.mask(cells[:, j], value))
    return X
