"""Round a network to 8-bit weights and integer sums, and compute with those as the C code does."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ensprune._export.c.balance import balanced, grid_step
from ensprune._export.c.sums import LARGEST_SUM
from ensprune._export.features import Feature, Line
from ensprune._export.floats import rounded, shortened
from ensprune._export.program import Program
from ensprune._network import Dense, Network
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError
from ensprune._utils.spelling import parameter

_LARGEST_WEIGHT = 127
_LARGEST_SHORT = 2**15 - 1  # of a bias, and of an entry in a category's table
_ROOM = 0.99 * LARGEST_SUM  # The rest is for values that are rounded up.
_WIDE_ROOM = 2.0**61
_NOISE = 1e-6  # of a scaled number


class IntegerLayer(NamedTuple):
    """Gives `(inputs @ weights + (biases << bias_shift)) >> shift`."""

    weights: Array  # (inputs, units) int8
    biases: Array  # (units,) int16
    bias_shift: int
    shift: int


@dataclass(frozen=True, eq=False)
class IntegerNetwork:
    """A Program's network as the small layout holds it."""

    program: Program
    features: list[Feature]  # Their lines and tables give whole numbers.
    one: int  # the value of a feature that matches its category
    lookup_shift: int  # of the tables' entries, to the left
    layers: list[IntegerLayer]
    unit: float  # A score is `offset + unit * sum`.
    offset: float
    wide: bool  # whether sums take 64 bits
    exact: bool  # whether the weights were on a grid already

    def sums(self, rows: Array) -> Array:
        """Return the very (rows, scores) integers that the C code gets from float32 inputs."""
        values = np.column_stack([self._read(f, rows[:, f.input]) for f in self.features])
        for depth, (weights, biases, bias_shift, shift) in enumerate(self.layers):
            values = values.clip(0) if depth else values
            values = (values @ weights + (biases.astype(np.int64) << bias_shift)) >> shift
        return values

    def predict(self, rows: Array) -> Floats:
        """Return (rows, classes) probabilities, or (rows,) values."""
        return self.program.answers(self.offset + self.unit * self.sums(rows))

    def _read(self, feature: Feature, values: Array) -> Array:
        read = feature.read(values, np.float32).astype(np.int64)
        if feature.line is not None:
            return read
        return read * self.one if feature.values is None else read << self.lookup_shift


def in_integers(program: Program, network: Network, rows: Array) -> IntegerNetwork:
    """Choose units and shifts so that no row can overflow a sum. `rows` is a sample."""
    if network.activation != "relu":
        raise UnsupportedError(
            "The small layout takes only ReLU networks, and this one has tanh or logistic units. "
            f"Use {parameter('layout', 'fast')}, or train with activation='relu'."
        )
    features = program.features
    # Room for wild inputs would leave 32-bit sums too few bits for the ordinary ones.
    wide = any(f.line is not None and np.isinf(f.line.limit) for f in features)
    exact = not wide and all(grid_step(layer.weights) for layer in network.layers)
    if not exact:
        features, network = balanced(features, network, rows)
    *layers, last = network.layers
    offset = float(last.biases[0]) if program.task.regression else 0.0
    layers.append(Dense(last.weights, last.biases - offset))

    steps = [grid_step(w) or np.abs(w).max() / _LARGEST_WEIGHT for w, _ in layers]
    counted = [Dense(np.rint(w / s), b / s) for (w, b), s in zip(layers, steps, strict=True)]
    sizes = np.array([feature.largest for feature in features])
    input_bits = -_excess_bits(sizes, counted[0], wide)
    one = 2.0**input_bits
    largest_entry = max((f.largest for f in features if f.values is not None), default=0) * one
    lookup_shift = _bits_over(largest_entry, _LARGEST_SHORT)
    whole, unit = _shifted(counted, steps, sizes * one, 1 / one, wide)
    return IntegerNetwork(
        program=program,
        features=[_counting(feature, one, lookup_shift) for feature in features],
        one=int(min(one, LARGEST_SUM)),  # It is less than that if any feature is a match.
        lookup_shift=lookup_shift,
        layers=whole,
        unit=unit,
        offset=offset,
        wide=wide,
        exact=exact,
    )


def _shifted(
    layers: list[Dense], steps: list[float], sizes: Floats, unit: float, wide: bool
) -> tuple[list[IntegerLayer], float]:
    """Follow the largest values through the layers. Also return what the last one's sums count.

    Weights and biases are given in `steps`. The inputs count `unit`s, and are at most `sizes`.
    """
    result = []
    least = -sizes
    for depth, (weights, biases) in enumerate(layers):
        bias_shift = _bits_over(np.abs(biases / unit).max(), _LARGEST_SHORT)
        short = np.rint(biases / unit / 2**bias_shift)
        start = short * 2**bias_shift
        most = start + sizes @ weights.clip(0) + least @ weights.clip(max=0)
        unit *= steps[depth]
        if depth + 1 < len(layers):
            following = Dense(layers[depth + 1].weights, layers[depth + 1].biases / unit)
            shift = _excess_bits(most.clip(0), following, wide)
        else:
            lowest = start + least @ weights.clip(0) + sizes @ weights.clip(max=0)
            shift = _bits_over(max(most.max(), -lowest.min()), LARGEST_SUM)
        shift = max(shift, 0)
        sizes = most.clip(0) / 2.0**shift
        least = np.zeros_like(sizes)
        unit *= 2.0**shift
        held = min(shift, 63 if wide else 31)  # That much leaves nothing, and C allows no more.
        result.append(
            IntegerLayer(weights.astype(np.int8), short.astype(np.int16), bias_shift, held)
        )
    return result, unit


def _excess_bits(sizes: Floats, layer: Dense, wide: bool) -> int:
    """Count the halvings after which some inputs fit in 32 bits, and all partial sums fit too."""
    sums = sizes @ np.abs(layer.weights) + np.abs(layer.biases)
    excess = max(sizes.max() / _ROOM, sums.max() / (_WIDE_ROOM if wide else _ROOM))
    return int(np.ceil(np.log2(excess or 1)))


def _bits_over(size: float, largest: int) -> int:
    return int(np.ceil(np.log2(max(size / largest, 1))))


def _counting(feature: Feature, one: float, lookup_shift: int) -> Feature:
    """Make a feature give `one` in place of 1. A table's entries are shifted afterwards."""
    if feature.values is not None:
        entries = np.rint(np.frombuffer(feature.values) * one / 2**lookup_shift)
        return replace(feature, values=entries.tobytes())
    if feature.line is None:
        return feature
    centre, scale, limit, missing = feature.line
    if abs(shortened(centre) - centre) * scale < _NOISE:
        centre = shortened(centre)
    centre, scale, limit = rounded([centre, scale * one, limit * one], np.float32).tolist()
    missing = missing and float(np.float32(missing * one))
    return replace(feature, line=Line(centre, scale, limit, missing))
