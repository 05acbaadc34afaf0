"""Write a network as ONNX nodes."""

import numpy as np

from ensprune._export.features import Feature, Line
from ensprune._export.onnx.graph import Graph
from ensprune._network import Network
from ensprune._utils.arrays import Array

_AS_IT_IS = Line(centre=0, scale=1, limit=np.inf, missing=None)


def add_network(
    graph: Graph, network: Network, features: list[Feature], tensor: str, positions: Array
) -> str:
    """Return (rows, scores) doubles. `positions` are the features' columns in their tensor."""
    values = graph.add("Gather", tensor, positions.astype(np.int64), axis=1)
    values = _along_lines(graph, values, [feature.line or _AS_IT_IS for feature in features])
    for weights, biases in network.layers[:-1]:
        values = graph.add(network.activation.title(), graph.add("Gemm", values, weights, biases))
    return graph.add("Gemm", values, *network.layers[-1])


def _along_lines(graph: Graph, values: str, lines: list[Line]) -> str:
    """Do what each `Line` does to its column."""
    centre, scale, limit, missing = np.array(lines, float).T
    scaled = values
    if centre.any() or (scale != 1).any():
        scaled = graph.add("Mul", graph.add("Sub", values, centre), scale)
    if np.isfinite(limit).any():
        scaled = graph.add("Min", graph.add("Max", scaled, -limit), limit)
    if not np.isnan(missing).all():
        scaled = graph.add("Where", graph.add("IsNaN", values), missing, scaled)
    return scaled
