"""Run an ONNX model in onnxruntime, whose errors share no base class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from ensprune._export.backend import Replies
from ensprune._export.onnx.graph import MISSING_TEXT
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

_BATCH = 2000
_SPELLINGS: dict[str, tuple[Any, type]] = {  # For each type of input: a missing value, and a dtype.
    "tensor(string)": (MISSING_TEXT, object),
    "tensor(float)": (np.nan, np.float32),
    "tensor(double)": (np.nan, np.float64),
}


def start(model: bytes) -> Any:
    """Load a model."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its failures reach us as exceptions.
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise UnsupportedError(f"onnxruntime cannot load the export: {error}") from error


def replies(session: Any, table: Table) -> Iterator[Replies]:
    """Feed a table to an export's one input, or to its input for each column."""
    inputs = session.get_inputs()
    parts = [table.to_pandas()] if len(inputs) == 1 else table.columns()
    cells = {one.name: _cells(part, one.type) for one, part in zip(inputs, parts, strict=True)}
    for first in range(0, len(table), _BATCH):
        rows = slice(first, first + _BATCH)
        try:
            *labels, answers = session.run(None, {name: own[rows] for name, own in cells.items()})
        except Exception as error:
            raise UnsupportedError(
                f"The ONNX model fails on rows that the real one takes, so it was not exported: "
                f"{error}"
            ) from error
        yield Replies(rows, answers, *labels)


def _cells(part: pd.DataFrame | pd.Series, kind: str) -> Array:
    blank, dtype = _SPELLINGS[kind]
    values = part.astype(object).map(str) if dtype is object else part
    cells: Array = np.where(part.isna(), blank, values.to_numpy())
    return cells.astype(dtype).reshape(len(part), -1)
