"""An ONNX model as an estimator, run by onnxruntime."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError, listing, require

COLUMNS_KEY = "columns"  # in the metadata of an export: the names of the columns of its one input
_FLOATS = ("tensor(float)", "tensor(double)")
_TYPES = {
    "float": np.float32,
    "double": np.float64,
    "int64": np.int64,
    "int32": np.int32,
    "bool": bool,
}


def from_onnx(model: Any) -> Any:
    """Open a file's path, a ModelProto or an InferenceSession."""
    onnx = require("onnx", "onnx", "Reading an ONNX model")
    require("onnxruntime", "onnx", "Reading an ONNX model")
    source = getattr(model, "_model_bytes", None) or getattr(model, "_model_path", None) or model
    try:
        if isinstance(source, str | Path):
            source = onnx.load(str(source))
        data = source if isinstance(source, bytes) else source.SerializeToString()
        session = _session(data)
        graph = onnx.load_from_string(data).graph
        if _has_several_labels(session):
            return OnnxLabeller(data, session, _classes_of_each(onnx, graph, session))
        classes = _classes(onnx, graph, session)
        if classes is None:
            return OnnxRegressor(data, session)
        return OnnxClassifier(data, session, classes)
    except Exception as error:  # protobuf and onnxruntime each have classes of their own.
        name = model if isinstance(model, str | Path) else "The model"
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is damaged, or no ONNX model that can run here: {reason:.200}"
        ) from error


def _session(data: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its failures reach us as exceptions.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def _has_several_labels(session: Any) -> bool:
    """Whether labels and probabilities both have a column for each of several outputs."""
    outputs = session.get_outputs()
    if len(outputs) < 2 or outputs[0].type in _FLOATS or len(outputs[0].shape) != 2:
        return False
    width = outputs[0].shape[1]
    return isinstance(width, int) and width > 1 and outputs[1].shape[1:] == [width]


def _classes_of_each(onnx: Any, graph: Any, session: Any) -> list[Array]:
    """An export picks each output's label from a pair. Other graphs give 0 or 1."""
    constants = {one.name: one for one in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    output = session.get_outputs()[0]
    node = makers[output.name]
    while node.op_type in ("Identity", "Cast") and node.input[0] in makers:
        node = makers[node.input[0]]
    pairs = [constants.get(makers[name].input[0]) for name in node.input if name in makers]
    if len(pairs) != output.shape[1] or None in pairs:
        return [np.arange(2)] * int(output.shape[1])
    return [np.asarray(onnx.numpy_helper.to_array(pair)) for pair in pairs]


def _classes(onnx: Any, graph: Any, session: Any) -> Array | None:
    """Find the labels, if there are outputs for both a label and its probabilities."""
    outputs = session.get_outputs()
    if len(outputs) < 2 or outputs[0].type in _FLOATS:
        return None
    constants = {one.name: one for one in graph.initializer}
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels") and (
                labels := attribute.strings or attribute.ints
            ):
                return np.array([one.decode() if isinstance(one, bytes) else one for one in labels])
        if node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[0] in constants:
            labels = onnx.numpy_helper.to_array(constants[node.input[0]])
            if labels.ndim == 1 and len(labels) == outputs[1].shape[-1]:
                return np.asarray(labels)
    raise UnsupportedError("its graph does not list the classes")


class OnnxRegressor:
    """A graph whose first output holds its answers."""

    def __init__(self, data: bytes, session: Any) -> None:
        self._data = data
        self.session = session
        inputs = self.session.get_inputs()
        names = self.session.get_modelmeta().custom_metadata_map.get(COLUMNS_KEY)
        is_table = len(inputs) == 1
        if not is_table or names:
            names = json.loads(names) if names else [one.name for one in inputs]
            self.feature_names_in_ = np.array(names, object)
        width = inputs[0].shape[-1] if is_table else len(inputs)
        self.n_features_in_ = width if isinstance(width, int) else None
        texts = [one.type == "tensor(string)" for one in inputs] * (
            self.n_features_in_ or 0 if is_table else 1
        )
        self.column_kinds_: dict[int, Any] = {
            j: [] if text else None for j, text in enumerate(texts)
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, session=_session(state["_data"]))

    def predict(self, X: Any) -> Array:
        answers = np.asarray(self._run(X, 0))
        return answers.reshape(-1) if answers.size == len(answers) else answers

    def _run(self, X: Any, output: int) -> Any:
        inputs = self.session.get_inputs()
        frame = self._in_order(Table.of(X).dense())
        parts = [frame] if len(inputs) == 1 else [frame.iloc[:, [j]] for j in range(len(inputs))]
        cells = {one.name: _cells(part, one) for one, part in zip(inputs, parts, strict=True)}
        batch = 1 if inputs[0].shape[:1] == [1] else 2000  # Some graphs take one row at a time.
        wanted = [self.session.get_outputs()[output].name]
        try:
            batches = [
                self.session.run(
                    wanted, {name: own[at : at + batch] for name, own in cells.items()}
                )
                for at in range(0, len(frame), batch)
            ]
        except Exception as error:
            raise InputError(f"The ONNX model cannot predict these rows: {error!s:.300}") from error
        return [row for (answers,) in batches for row in answers]

    def _in_order(self, table: Table) -> pd.DataFrame:
        frame = table.to_pandas()
        names = list(getattr(self, "feature_names_in_", ()))
        if set(names) & set(table.names or ()):
            if missing := [name for name in names if name not in frame]:
                raise InputError(f"X lacks columns that the ONNX model takes: {listing(missing)}.")
            return frame[names]
        if self.n_features_in_ not in (None, frame.shape[1]):
            wanted = f": {listing(names)}" if names else ""
            raise InputError(
                f"X has {frame.shape[1]} columns, but the ONNX model takes "
                f"{self.n_features_in_}{wanted}."
            )
        return frame


class OnnxClassifier(OnnxRegressor):
    """A graph that gives a label, and then probabilities as a table or as a map for each row."""

    def __init__(self, data: bytes, session: Any, classes: Array) -> None:
        super().__init__(data, session)
        self.classes_ = classes

    def predict_proba(self, X: Any) -> Array:
        rows = self._run(X, 1)
        if rows and isinstance(rows[0], dict):
            rows = [[row[label] for label in self.classes_.tolist()] for row in rows]
        chances = np.asarray(rows, float)
        if chances.min() < -1e-3 or not np.allclose(chances.sum(axis=1), 1, atol=1e-3):
            raise UnsupportedError(
                "The ONNX model gives scores that are no probabilities. Pass a function that "
                "returns its labels."
            )
        return chances.clip(0, 1)  # Sums in single precision may step outside.


class OnnxLabeller(OnnxRegressor):
    """A graph that gives each output's label, and then the probability of its second class."""

    def __init__(self, data: bytes, session: Any, classes: list[Array]) -> None:
        super().__init__(data, session)
        self.classes_ = classes

    def predict_proba(self, X: Any) -> list[Array]:
        chances = np.asarray(self._run(X, 1), float).clip(0, 1)
        return [np.column_stack([1 - second, second]) for second in chances.T]


def _cells(part: pd.DataFrame, wanted: Any) -> Array:
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        cells = np.where(part.isna(), "", part.astype(object).map(str)).astype(object)
    else:
        cells = part.to_numpy(float, na_value=np.nan)
        if kind not in _TYPES or (kind not in ("float", "double") and np.isnan(cells).any()):
            raise InputError(
                f"The ONNX input {wanted.name!r} takes {kind}, which these rows do not hold."
            )
        cells = cells.astype(_TYPES[kind])
    return np.asarray(cells.reshape(-1) if len(wanted.shape) == 1 else cells)
