"""Write a Program's features as ONNX nodes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensprune._export.features import Codes, Feature, gap_layers
from ensprune._export.onnx.graph import MISSING_TEXT, Graph, GraphColumn, GraphColumns, columns_of
from ensprune._export.program import Program
from ensprune._utils.arrays import Array

_MOST_TABLED_CODES = 32  # A table for one-hot columns grows with the square of their number.


def add_features(graph: Graph, inputs: GraphColumns, program: Program) -> tuple[str, Array]:
    """Return a tensor of doubles that holds the features, and the column of each in it."""
    by_input = defaultdict(list)
    for feature in dict.fromkeys(program.features + program.refusals):
        if feature.codes is not None:
            by_input[feature.input, feature.gaps, feature.codes].append(feature)
    made = _numbers(graph, inputs, [f for f in program.features if f.codes is None])
    for (j, gaps, codes), features in by_input.items():
        (column,) = _numbers(graph, inputs, [Feature(j, gaps)]).values()
        code = _code(graph, column, codes, program.inputs.categories.get(j, codes.keys))
        made |= _looked_up(graph, code, codes, features)
    # Picking some columns out of `X` would take longer than passing on all of them.
    whole = program.features[0].is_plain and len({column.tensor for column in inputs}) == 1
    columns = list(dict.fromkeys([*(inputs if whole else ()), *made.values()]))
    if program.refusals:
        flags = graph.matrix([made[feature] for feature in program.refusals], np.int64)
        # A flag of 1 is out of range. The trees are given the result, so it is not optimised away.
        zeros = graph.add("Gather", np.zeros(1), flags, title="known_categories")
        columns += columns_of(zeros, len(program.refusals))
    place = {column: j for j, column in enumerate(columns)}
    return graph.matrix(columns), np.array([place[made[feature]] for feature in program.features])


def _numbers(
    graph: Graph, inputs: GraphColumns, features: list[Feature]
) -> dict[Feature, GraphColumn]:
    """Read the inputs of some features, and fill their gaps."""
    made = {feature: inputs[feature.input] for feature in features if not feature.gaps}
    if gapped := [feature for feature in features if feature.gaps]:
        values = graph.matrix([inputs[feature.input] for feature in gapped])
        for low, high, stand_in in gap_layers(gapped):
            above = graph.add("GreaterOrEqual", values, low)
            inside = graph.add("And", above, graph.add("LessOrEqual", values, high))
            values = graph.add("Where", inside, stand_in, values)
        made |= zip(gapped, columns_of(values, len(gapped)), strict=True)
    return made


def _code(graph: Graph, column: GraphColumn, codes: Codes, keys: Sequence[Any] | None) -> str:
    """Do what `Codes.of` does."""
    if keys is not None:
        known = {key: code for code, key in enumerate(keys)}
        missing = {MISSING_TEXT if column.is_text else np.nan: codes.count + 1}
        return graph.numbered(column, missing | known, default=codes.count)
    values = graph.matrix([column])
    least = np.nextafter(-1, 0) if codes.truncates else 0.0
    other = float(codes.count)
    above = graph.add("GreaterOrEqual", values, least)
    code = graph.add(
        "Where", graph.add("And", above, graph.add("Less", values, other)), values, other
    )
    return graph.cast(graph.add("Where", graph.add("IsNaN", values), other + 1, code), np.int64)


def _looked_up(
    graph: Graph, code: str, codes: Codes, features: list[Feature]
) -> dict[Feature, GraphColumn]:
    """Make all the features of one code, with as few nodes as their types allow."""
    kinds = defaultdict(list)
    for feature in features:
        lookup = feature.lookup(codes)
        is_set = lookup.dtype == bool
        lone = is_set and codes.count > _MOST_TABLED_CODES and lookup.sum() in (1, codes.count + 1)
        kinds[lookup.dtype, lone].append(feature)
    made: dict[Feature, GraphColumn] = {}
    for (dtype, lone), own in kinds.items():
        table = np.column_stack([feature.lookup(codes) for feature in own])
        if lone:  # Each set holds one code, or all but one.
            all_but = table.sum(axis=0) > 1
            tensor = graph.add("Equal", code, (table != all_but).argmax(axis=0))
            tensor = graph.add("Xor", tensor, all_but) if all_but.any() else tensor
        else:
            tensor = graph.add("Flatten", graph.add("Gather", table, code))
        made |= zip(own, columns_of(tensor, len(own), dtype), strict=True)
    return made
