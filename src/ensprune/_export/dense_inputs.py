"""Describe a network's inputs as features. What a feature leaves out goes into the first layer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensprune._export.columns import FoldedColumn
from ensprune._export.features import Codes, Feature, Line
from ensprune._network import Dense, Network
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError

_NOISE = 1e-6  # of a scaled number, whose ordinary values are about 1
_TINY = 1e-290  # The range of inputs that stands for a mark of 0 is narrower than this.


class DenseInput(NamedTuple):
    """A column that a network reads, as `shift + gain * feature`."""

    feature: Feature
    gain: float = 1
    shift: float = 0


def number_input(column: FoldedColumn) -> DenseInput:
    """Describe a number that is scaled, clipped and imputed. Its clip is centred on 0."""
    slope, offset, low, high = column.ramp
    middle = (low + high) / 2 if np.isfinite(low) else 0.0
    fills = column.values(np.array([np.nan, *marks_of(column)])) - middle
    fills = np.unique(fills[~np.isnan(fills)])
    if len(fills) > 1 or len(column.gaps) > 1:
        raise UnsupportedError("has two different values that mean missing")
    missing = None if not len(fills) else 0.0 if abs(fills[0]) < _NOISE else float(fills[0])
    line = Line((middle - offset) / slope, slope, (high - low) / 2, missing)
    return DenseInput(Feature(column.input, column.gaps, line=line), shift=middle)


def category_input(position: int, codes: Codes, values: Floats) -> DenseInput:
    """Describe a column that has one of `values` for each result of `codes.of`.

    A value is NaN where the model would raise an error.
    """
    other = float(np.nan_to_num(values[codes.count]))
    values = np.where(np.isnan(values), other, values)
    stands_out = values != other
    if stands_out.sum() > 1:
        return DenseInput(Feature(position, codes=codes, values=values.tobytes()))
    code = stands_out.argmax() if stands_out.any() else codes.count + 1
    match = Feature(position, codes=codes, right=(np.arange(len(values)) == code).tobytes())
    return DenseInput(match, gain=values[code] - other, shift=other)


def marks_of(column: FoldedColumn) -> list[float]:
    """List the numbers that mean "missing" in a column, in order."""
    if any(gap.high - gap.low > _TINY for gap in column.gaps):
        raise UnsupportedError("is scaled before a number in it is read as missing")
    return sorted(gap.high if abs(gap.high) > _TINY else 0.0 for gap in column.gaps)


def over_features(network: Network, inputs: list[DenseInput]) -> tuple[list[Feature], Network]:
    """Return the features, and the network over them. Numbers come first, and lookups last."""

    def place(j: int) -> tuple[bool, bool, int]:
        feature = inputs[j].feature
        return feature.line is None, feature.values is not None, feature.input

    order = sorted(range(len(inputs)), key=place)
    features, gains, shifts = zip(*(inputs[j] for j in order), strict=True)
    (weights, biases), *rest = network.layers
    first = Dense(weights[order] * np.c_[list(gains)], biases + np.array(shifts) @ weights[order])
    return list(features), replace(network, layers=(first, *rest))
