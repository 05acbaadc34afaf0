"""The constants of code that has only integers to work with: templates/soft_*.c."""

import math
from typing import Any

import numpy as np

from ensprune._export.c.sums import LARGEST_SUM
from ensprune._export.program import Program, largest_score
from ensprune._network import Network
from ensprune._utils.arrays import Array

_MOST_GAP = 24  # between two scores. Beyond it, the lesser one's share is under a part in 2**34.
_HEADROOM = 100  # times the sample's largest answer, where the model sets no nearer bound


def soft_constants(program: Program, unit: float) -> dict[str, Any]:
    """Name what the link needs to work on sums that count `unit`s."""
    link = program.link
    if program.task.regression or link == "sigmoid":
        fraction, exponent = math.frexp(unit)
        return {"UNIT_EXPONENT": exponent - 1} if fraction == 0.5 else {}
    if link == "vote":
        shift = min(max(math.ceil(-math.log2(unit)) - 29, 0), 31)
        return {"SHARE_SHIFT": shift, "WHOLE_VOTE": min(round(1 / unit / 2**shift), 2**29)}
    constants = {"SHARE_SHIFT": program.task.n_classes.bit_length()}
    if link == "mean":
        return constants
    factor = unit * 2**20  # `decay` takes 2**20 times a gap between scores.
    shift = min(max(math.floor(math.log2(factor)) + 3, 0), 31)
    return constants | {
        "MOST_GAP": min(int(_MOST_GAP / unit), 2 * LARGEST_SUM),
        "GAP_SHIFT": shift,
        "GAP_FACTOR": min(round(factor * 2 ** (32 - shift)), LARGEST_SUM),
    }


def integer_scale(program: Program, rows: Array) -> float:
    """Choose the power of ten by which a regressor's answers fill a 32-bit integer."""
    largest = _HEADROOM * float(np.abs(program.predict(rows)).max()) or math.inf
    if not isinstance(program.body, Network):
        most = largest_score(program.trees, program.trees.base)
        with np.errstate(over="ignore"):
            bound = float(np.abs(program.answers(np.array([[-most], [0], [most]]))).max())
        is_linear = program.link == "identity" and program.ending.curve is None
        largest = bound if is_linear else min(bound, largest)
    if not 0 < largest < math.inf:
        largest = _HEADROOM
    return 10.0 ** math.floor(math.log10(LARGEST_SUM / largest))
