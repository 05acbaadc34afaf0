"""The tables from which the code turns a row into the numbers that its trees or layers read.

Those numbers are the array x. Each table has a row for each place in x that it applies to, and
the code applies the tables in this order.
"""

from dataclasses import replace

import numpy as np

from ensprune._export.features import Codes, Feature
from ensprune._network import Network

Rows = list[list[float]]

MEANINGS = {
    "GAPS": "A place in x, a range of numbers that mean missing, and what is read instead.",
    "LINES": "A place in x, and its centre, scale, limit, and value when it is missing.",
    "KEYS": "A place in x, and then the numbers that are its categories, in order.",
    "CODES": "A place in x, its number of categories, and the least number that is a code.",
    "MATCHES": "A place in x, and the one code that makes it 1.",
    "VALUES": "A place in x, and then its value for each code, for any other, and for missing.",
    "SETS": "The codes that some splits ask for, in order.",
    "LEAVES": "What each leaf adds to the scores.",
    "WEIGHTS": "For each unit of a layer: its bias, and then a weight for each input.",
}


def as_check(refusal: Feature) -> Feature:
    """Make a feature that is NaN for the categories that the model refuses."""
    assert refusal.codes is not None
    values = np.where(refusal.lookup(refusal.codes), np.nan, 0)
    return replace(refusal, right=None, values=values.tobytes())


def feature_tables(features: list[Feature]) -> dict[str, Rows]:
    """Return the tables that these features need."""
    tables: dict[str, Rows] = {name: [] for name in MEANINGS}
    for place, feature in enumerate(features):
        tables["GAPS"] += [[place, low, high, float(by)] for low, high, by in feature.gaps]
        if line := feature.line:
            missing = np.nan if line.missing is None else line.missing
            tables["LINES"].append([place, line.centre, line.scale, line.limit, missing])
        if codes := feature.codes:
            for name, row in _category_rows(feature, codes).items():
                tables[name].append([place, *row])
    return {name: rows for name, rows in tables.items() if rows}


def _category_rows(feature: Feature, codes: Codes) -> dict[str, list[float]]:
    least = float(np.nextafter(-1, 0)) if codes.truncates else 0
    rows: dict[str, list[float]] = {"CODES": [codes.count, least]}
    if codes.keys is not None:
        rows["KEYS"] = list(codes.keys)
    if feature.right is not None:
        rows["MATCHES"] = [int(feature.lookup(codes).argmax())]
    if feature.values is not None:
        rows["VALUES"] = feature.lookup(codes).tolist()
    return rows


def layer_tables(network: Network) -> dict[str, Rows]:
    """Return a table for each layer."""
    return {
        f"WEIGHTS_{depth}": np.column_stack([biases, weights.T]).astype(float).tolist()
        for depth, (weights, biases) in enumerate(network.layers)
    }
