"""The tables of a network in either layout, for templates/inputs.c and the layers' templates."""

from typing import Any

import numpy as np

from ensprune._export.c.integers import IntegerNetwork
from ensprune._export.c.sums import ending_constants
from ensprune._export.c.tables import CArray, Definitions, narrowest
from ensprune._export.features import Codes, Feature
from ensprune._export.floats import rounded
from ensprune._export.program import Program
from ensprune._network import Network
from ensprune._utils.arrays import Array

_LANES = 8  # floats in a vector. A layer with fewer units is vectorised along its inputs.
# Training lets a dead unit's weights decay to subnormal floats, which are very slow to multiply.
_NEGLIGIBLE = 1e-30
_NAN_BITS = 0x7FC00000


def float_tables(program: Program, network: Network) -> Definitions:
    """Lay out the fast layout."""
    tables = []
    for depth, (weights, biases) in enumerate(network.layers):
        weights = np.where(np.abs(weights) < _NEGLIGIBLE, 0, weights)
        by_unit = len(biases) < _LANES
        meaning = "For each unit, its inputs." if by_unit else "For each input, its units."
        tables += [
            CArray(f"weights_{depth}", rounded(weights.T if by_unit else weights, "f4"), meaning),
            CArray(f"biases_{depth}", rounded(biases, np.float32)),
        ]
    own = Definitions({"LANES": _LANES, "ONE": np.float32(1)}, tables)
    inputs = _input_tables(program.features, np.float32)
    return inputs + own + _scores(program, network.n_scores, unit=1, offset=0, kind=np.float32)


def integer_tables(network: IntegerNetwork) -> Definitions:
    """Lay out the small layout."""
    layers = network.layers
    widths = np.array([len(layer.biases) for layer in layers])
    fields = [("n_units", narrowest(widths).dtype), ("bias_shift", "u1"), ("shift", "u1")]
    shapes = np.array([(len(one.biases), one.bias_shift, one.shift) for one in layers], fields)
    weights = np.concatenate([layer.weights.T.ravel() for layer in layers])
    tables = [
        CArray("layers", shapes),
        CArray("biases", np.concatenate([layer.biases for layer in layers])),
        CArray("weights", weights, "For each layer and each of its units, the unit's inputs."),
    ]
    constants = {
        "N_UNITS": int(widths.sum()),
        "WIDE": network.wide,
        "ONE": network.one,
        "LOOKUP_SHIFT": network.lookup_shift,
    }
    scores = _scores(network.program, int(widths[-1]), network.unit, network.offset, np.int32)
    return _input_tables(network.features, np.int16) + Definitions(constants, tables) + scores


def _scores(program: Program, count: int, unit: float, offset: float, kind: type) -> Definitions:
    constants = {"N_SCORES": count, "STRIDE": count, "UNIT": np.float32(unit)}
    if program.task.regression:
        constants["OFFSET"] = np.float32(offset)
    return Definitions(constants | ending_constants(program, unit, kind))


def _input_tables(features: list[Feature], entry: type) -> Definitions:
    part = Definitions({"N_INPUTS": len(features)})
    if numbers := [feature for feature in features if feature.line is not None]:
        part += _number_tables(numbers)
    if matches := [feature for feature in features if feature.right is not None]:
        part += _match_tables(matches)
    if lookups := [feature for feature in features if feature.values is not None]:
        part += _lookup_tables(lookups, entry)
    return part


def _number_tables(features: list[Feature]) -> Definitions:
    centre, scale, limit, missing = np.array([feature.line for feature in features], float).T
    part = Definitions({"N_NUMBERS": len(features)}) + _columns("number", features)
    part += _floats("centre", centre) + _floats("scale", scale)
    if np.isfinite(limit).any():
        part += _floats("limit", limit)
    if not np.isnan(missing).all():
        part += _floats("fill", np.nan_to_num(missing))
    if any(feature.gaps for feature in features):
        part += _floats("mark", [f.gaps[0].high if f.gaps else np.nan for f in features])
    return part


def _match_tables(features: list[Feature]) -> Definitions:
    keys = [_keys(f.codes)[f.lookup(f.codes).argmax()] for f in features if f.codes]
    count = Definitions({"N_MATCHES": len(features)})
    return count + _columns("match", features) + _floats("match_key", keys)


def _lookup_tables(features: list[Feature], entry: type) -> Definitions:
    """Each feature has an entry for each category, for NaN, and last for any other value."""
    keys = []
    entries = []
    for feature in features:
        assert feature.codes is not None
        other = feature.codes.count
        own = np.delete(_keys(feature.codes), other)
        order = np.argsort(_bits(own))
        values = feature.lookup(feature.codes)
        keys.append(own[order])
        entries += [*np.delete(values, other)[order], values[other]]
    counts = np.array([len(own) for own in keys])
    tables = [
        CArray.of_integers("n_keys", counts, "For each lookup: its categories, and NaN."),
        CArray("entries", np.array(entries, entry), "For each key, and then for any other value."),
    ]
    if not all(np.array_equal(own[:-1], np.arange(len(own) - 1)) for own in keys):
        tables.append(_bit_table("lookup_key", _bits(np.concatenate(keys))))
    return Definitions({"N_LOOKUPS": len(features)}, tables) + _columns("lookup", features)


def _keys(codes: Codes) -> Array:
    """Return the input that gives each result of `codes.of`. No one input stands for "other"."""
    known = np.arange(codes.count) if codes.keys is None else codes.keys
    return np.array([*known, np.nan, np.nan])


def _columns(kind: str, features: list[Feature]) -> Definitions:
    """Say which column each feature reads. Consecutive ones need no table."""
    columns = np.array([feature.input for feature in features])
    if (np.diff(columns) == 1).all():
        return Definitions({f"FIRST_{kind.upper()}": int(columns[0])})
    return Definitions(tables=[CArray.of_integers(f"{kind}_column", columns)])


def _floats(name: str, values: Any) -> Definitions:
    """Store the bits of a float for each feature, as one constant if they are all the same."""
    bits = _bits(values)
    if (bits == bits[0]).all():
        return Definitions({name.upper(): int(bits[0])})
    return Definitions(tables=[_bit_table(name, bits)])


def _bit_table(name: str, bits: Array) -> CArray:
    if (bits % (1 << 16)).any():
        return CArray(name, bits, "The bits of floats.")
    return CArray(name, (bits >> 16).astype(np.uint16), "The upper 16 bits of floats.")


def _bits(values: Any) -> Array:
    """Spell floats as the C function `key_at` does: with one NaN, and one zero."""
    floats = rounded(values, np.float32) + np.float32(0)
    return np.where(np.isnan(floats), np.uint32(_NAN_BITS), floats.view(np.uint32))
