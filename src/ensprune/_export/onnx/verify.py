"""Compare an exported model, run in onnxruntime, with the real one."""

from typing import Any

import numpy as np
import onnx

from ensprune._adapters.tree_model import TreeModel
from ensprune._export.onnx.inputs import feed, start
from ensprune._export.sample import Predict, trials
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

# XGBoost adds its trees in float32, so the real model itself is no more exact than this.
_TOLERANCE = 2e-5
_BATCH = 2000


def verify(
    exported: onnx.ModelProto, predict: Predict, opened: TreeModel, X: Any, unseen: bool
) -> None:
    """Raise unless both agree on X, and on copies of it with missing values and `unseen` text."""
    try:
        session = start(exported)
    except Exception as error:
        raise UnsupportedError(
            f"onnxruntime cannot load the export: {error}. If it is over ONNX's limit of 2 GB, "
            "prune or compress the model first."
        ) from error
    for title, rows in trials(predict, X, unseen):
        expected = predict(rows)
        try:
            batches = (feed(session, rows[i : i + _BATCH]) for i in range(0, len(rows), _BATCH))
            answers = zip(*(session.run(None, batch) for batch in batches), strict=True)
            got = [np.concatenate(parts) for parts in answers]
        except Exception as error:  # onnxruntime's classes share no base.
            raise UnsupportedError(
                f"The ONNX model fails on {title}, so it was not exported: {error}"
            ) from error
        if (wrong := np.flatnonzero(~_agree(got, expected, opened))).size:
            raise UnsupportedError(
                f"The ONNX model differs from the real one on {len(wrong):,} of {len(rows):,} rows "
                f"of {title}, so it was not exported. Row {wrong[0]} gives {got[-1][wrong[0]]} in "
                f"place of {expected[wrong[0]]}. If the model is a Pipeline, try its last step "
                "alone; otherwise keep the model in its own format."
            )


def _agree(got: list[Array], expected: Array, opened: TreeModel) -> Array:
    classes = opened.task.classes
    if classes is None:
        return np.asarray(np.abs(got[0] - expected) <= _TOLERANCE * np.abs(expected).max() + 1e-12)
    labels, proba = got
    best = opened.task.right_choices(expected)
    named = labels.astype(object)[:, None] == classes.astype(object)
    return np.asarray((best & named).any(axis=1) & (np.abs(proba - expected) <= _TOLERANCE).all(1))
