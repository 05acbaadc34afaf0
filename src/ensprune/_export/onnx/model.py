"""Render a Program as an ONNX model: its inputs, its parts in turn, and its outputs."""

import json
from dataclasses import replace

import numpy as np
import onnx

from ensprune._adapters.onnx import COLUMNS_KEY
from ensprune._adapters.sklearn.steps import precision
from ensprune._export.backend import Rendered
from ensprune._export.ending import Curve, Ending
from ensprune._export.onnx.features import add_features
from ensprune._export.onnx.graph import TEXT, Graph, GraphColumns
from ensprune._export.onnx.network import add_network
from ensprune._export.onnx.steps import OnnxSteps
from ensprune._export.onnx.trees import add_trees
from ensprune._export.program import Program
from ensprune._export.sample import coded_columns, nulls_in
from ensprune._network import Network
from ensprune._table import Table
from ensprune._task import Bounds, Link
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError, listing

_OUTPUTS = ("label", "probabilities", "value")
_OPERATORS = {
    "add": "Add",
    "multiply": "Mul",
    "square": "Mul",
    "exp": "Exp",
    "sigmoid": "Sigmoid",
    "at least": "Max",
    "at most": "Min",
}


def render(program: Program, sample: Table) -> Rendered[onnx.ModelProto]:
    """Write a graph that takes the sample's columns."""
    graph, columns = _declare(sample)
    inputs = OnnxSteps(graph).visit(columns, program.unfolded, sample)
    features = add_features(graph, inputs, program)
    if isinstance(program.body, Network):
        scores = add_network(graph, program.body, program.features, *features)
    else:
        scores = add_trees(graph, program, *features)
    _add_ending(graph, scores, program.ending)
    model = graph.model()
    if sample.names is not None and all(isinstance(name, str) for name in sample.names):
        onnx.helper.set_model_props(model, {COLUMNS_KEY: json.dumps(sample.names)})
    try:
        return Rendered(model, [model.SerializeToString()])
    except Exception as error:  # Each implementation of protobuf has a class of its own.
        raise UnsupportedError(
            f"The ONNX model cannot be written: {error}. If it is over ONNX's limit of 2 GB, "
            "prune or compress the model first."
        ) from error


def _declare(sample: Table) -> tuple[Graph, GraphColumns]:
    """Start a graph with one input `X` or, if there is text, with an input for each column."""
    text = coded_columns(sample)
    if not any(text):
        graph = Graph()
        return graph, graph.input("X", len(text), precision(sample))
    given = sample.names or range(len(text))
    names = [name if isinstance(name, str) else f"x{name}" for name in given]
    # A graph has one namespace, for inputs, outputs and all between.
    graph = Graph("_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names)))
    columns = []
    taken = {"", *_OUTPUTS}
    for name, is_text, values in zip(names, text, sample.columns(), strict=True):
        while name in taken:
            name += "_input"
        taken.add(name)
        (column,) = graph.input(name, 1, TEXT if is_text else np.float64)
        is_columnar = sample.names is not None and not sample.is_pandas
        columns.append(replace(column, missing_is_none=is_columnar or nulls_in(values) == [None]))
    return graph, columns


def _add_ending(graph: Graph, scores: str, ending: Ending) -> None:
    task = ending.task
    if ending.outputs:
        _add_outputs(graph, scores, ending)
        return
    if task.link == "logistic":
        scores = graph.add("Mul", scores, [0.0, 1.0])
    answers = _linked(graph, scores, task.link)
    if task.classes is None:
        values = _clipped(graph, answers, ending.bounds)
        if ending.curve is not None:
            values = _clipped(graph, _curved(graph, values, ending.curve), ending.curved_bounds)
        graph.output("value", graph.add("Squeeze", values, [np.int64(1)]), np.float64)
        return
    labels = _labels(task.classes)
    if task.threshold is None:
        winner = graph.add("ArgMax", scores, axis=1, keepdims=0)  # the first, in a tie
    else:
        positive = np.int64(task.threshold.positive)
        chance = graph.add("Gather", answers, positive, axis=1)
        flagged = graph.add("GreaterOrEqual", chance, task.threshold.level)
        winner = graph.add("Where", flagged, positive, 1 - positive)
    graph.output("label", graph.add("Gather", labels, winner), labels.dtype)
    graph.output("probabilities", answers, np.float64, len(labels))


def _add_outputs(graph: Graph, scores: str, ending: Ending) -> None:
    columns = []
    labels = []
    for k, output in enumerate(ending.outputs):
        value = graph.add("Gather", scores, [np.int64(k)], axis=1)
        for name, operand in output.operations:
            operands = {"exp": [], "sigmoid": [], "square": [value]}.get(name, [float(operand)])
            value = graph.add(_OPERATORS[name], value, *operands)
        columns.append(value)
        if output.classes:
            is_second = graph.cast(graph.add("Greater", value, output.level), np.int64)
            labels.append(graph.add("Gather", _labels(np.array(output.classes)), is_second))
    values = graph.add("Concat", *columns, axis=1)
    count = len(columns)
    if labels:
        dtype = _labels(np.array(ending.outputs[0].classes)).dtype
        graph.output("label", graph.add("Concat", *labels, axis=1), dtype, count)
    if ending.sorts:
        for rank in range(1, count):  # an insertion sort
            for at in range(rank, 0, -1):
                pair = columns[at - 1 : at + 1]
                columns[at - 1 : at + 1] = graph.add("Min", *pair), graph.add("Max", *pair)
        values = graph.add("Concat", *columns, axis=1)
    graph.output("probabilities" if labels else "value", values, np.float64, count)


def _linked(graph: Graph, scores: str, link: Link) -> str:
    if link in ("logistic", "softmax"):
        return graph.add("Softmax", scores, axis=1)
    if link in ("exp", "sigmoid"):
        return graph.add(link.title(), scores)
    return scores


def _clipped(graph: Graph, values: str, bounds: Bounds) -> str:
    for operator, end in (("Max", bounds.low), ("Min", bounds.high)):
        if np.isfinite(end):
            values = graph.add(operator, values, float(end))
    return values


def _curved(graph: Graph, values: str, curve: Curve) -> str:
    shaped = graph.add("Mul", graph.add("Sub", values, curve.centre), curve.rate)
    if curve.shape != "line":
        shaped = (
            graph.add("Exp", shaped) if curve.shape == "exp" else graph.add("Mul", shaped, shaped)
        )
    return graph.add("Add", graph.add("Mul", shaped, curve.scale), curve.shift)


def _labels(classes: Array) -> Array:
    labels = np.array(classes.tolist())
    if classes.dtype.kind in "mM" or labels.dtype.kind not in "biufU":
        raise UnsupportedError(
            f"ONNX has no type for the labels {listing(classes, 3)}. Train on numbers or strings."
        )
    return labels.astype(TEXT) if labels.dtype.kind == "U" else labels
