"""Compare any backend's export with the model."""

import numpy as np

from ensprune._export.backend import Approximation, Replies, Runner
from ensprune._export.original import Original
from ensprune._export.probes import probes
from ensprune._export.program import Program, largest_score
from ensprune._network import Network
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError

# XGBoost adds its trees in float32, so the real model itself is no more exact than this.
_TOLERANCE = 2e-5
# A network multiplies the rounding of its inputs to float32, and its sums may cancel.
_NETWORK_TOLERANCE = 5e-4
_ROWS_FOR_A_SPREAD = 30


def verify(
    original: Original, program: Program, approximation: Approximation | None, run: Runner | None
) -> None:
    """Raise unless an export answers as the model does on every probe.

    If the export computes an approximation, it is held to that, and `program` to the model. If it
    cannot be run, only `program` is checked.
    """
    titles, tables = zip(*probes(original, program), strict=True)
    replied = run(tables) if run else [()] * len(tables)
    for title, table, all_replies in zip(titles, tables, replied, strict=True):
        expected = original.predict(table)
        if run is None or approximation is not None:
            rows = program.inputs.rows(table)
            _compare(
                original, program, Replies(slice(None), program.predict(rows)), expected, title
            )
            expected = expected if approximation is None else approximation.predict(rows)
        for replies in all_replies:
            _compare(original, program, replies, expected[replies.rows], title)


def _compare(
    original: Original, program: Program, got: Replies, expected: Floats, title: str
) -> None:
    answers = got.answers.reshape(expected.shape)
    close = np.abs(answers - expected) <= _allowed_error(program, expected)
    agrees = np.asarray(close.reshape(len(close), -1).all(axis=1))
    classes = program.task.classes
    if agrees.all() and got.labels is not None and classes is not None:
        named = got.labels.astype(object)[:, None] == classes.astype(object)
        # A network's answers may lie further from the model's than two classes in a tie do.
        deciding = answers if isinstance(program.body, Network) else expected
        agrees = (named & program.task.right_choices(deciding)).any(axis=1)
        answers, expected = got.labels, classes[program.task.decide(expected)]
    if len(wrong := np.flatnonzero(~agrees)):
        raise UnsupportedError(
            f"The {original.target} export differs from the real model on {len(wrong):,} of "
            f"{len(agrees):,} rows of {title}, so it was not exported. Row {wrong[0]} gives "
            f"{answers[wrong[0]]} in place of {expected[wrong[0]]}. {_advice(program)}"
        )


def _advice(program: Program) -> str:
    if isinstance(program.body, Network) and program.inputs.precision is np.float32:
        return (
            "float32 may have too few digits for a column of large numbers, such as timestamps. "
            "Subtract an offset from it before training, or export to ONNX, which takes doubles."
        )
    return (
        "If the model is a Pipeline, try its last step alone; otherwise keep the model in its own "
        "format."
    )


def _allowed_error(program: Program, expected: Floats) -> Floats | float:
    largest = float(np.abs(expected).max())
    if program.ending.outputs:
        return np.asarray(5 * _TOLERANCE * np.abs(expected).max(axis=0))
    if isinstance(program.body, Network):
        if not program.task.regression:
            return _NETWORK_TOLERANCE
        # A few rows show no spread, and their values may be near 0 by chance.
        spread = expected.std() if len(expected) >= _ROWS_FOR_A_SPREAD else largest
        return 5 * _TOLERANCE * largest + _NETWORK_TOLERANCE * float(spread)
    if program.ending.curve is not None:
        return 5 * _TOLERANCE * largest
    if program.link == "identity":
        # Where leaves cancel, the error follows their size and not that of their sum.
        return _TOLERANCE * largest + 3e-7 * largest_score(program.trees, program.trees.base)
    return 5 * _TOLERANCE * np.abs(expected) + 1e-37 if program.link == "exp" else _TOLERANCE
