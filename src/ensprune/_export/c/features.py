"""The tables from which templates/features.c reads each feature."""

from typing import Any

import numpy as np

from ensprune._export.c.tables import CArray, Definitions
from ensprune._export.features import Feature, gap_layers
from ensprune._export.floats import to_keys
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

_ORDERED = "as from ordered()."


def feature_tables(features: list[Feature]) -> Definitions:
    """Lay out what the C function `read_feature` needs."""
    inputs = np.array([feature.input for feature in features])
    tables = [CArray.of_integers("feature_input", inputs, "The column that each feature reads.")]
    constants = {"N_USED": len(features), "N_PLAIN": sum(f.is_plain for f in features)}
    derived = [feature for feature in features if not feature.is_plain]
    if gaps := gap_layers(derived):
        if len(gaps) > 1:
            raise UnsupportedError(
                "The model reads two different numbers in one column as missing, which cannot be "
                "exported to C. Use one number, or NaN."
            )
        low, high, stand_in = gaps[0].astype(np.float32)
        tables += [
            CArray("gap_low", _ordered(low), f"From here to gap_high means 'missing', {_ORDERED}"),
            CArray("gap_high", _ordered(high)),
            CArray("gap_stand_in", stand_in.view(np.uint32), "The bits of the float in its place."),
        ]
    categorical = [feature for feature in features if feature.codes is not None]
    if categorical:
        constants["FIRST_CATEGORICAL"] = len(features) - len(categorical)
        constants["TRUNCATES"] = any(f.codes.truncates for f in categorical if f.codes)
        tables += _category_tables(categorical)
    return Definitions(constants, tables)


def _category_tables(features: list[Feature]) -> list[CArray]:
    codes = [feature.codes for feature in features if feature.codes]
    counts = np.array([own.count for own in codes])
    tables = [CArray.of_integers("category_count", counts, "For each categorical feature.")]
    if any(own.keys for own in codes):
        keys, starts = _pooled([own.keys for own in codes])
        tables += [
            CArray("category_keys", _ordered(keys), f"The numeric categories, {_ORDERED}"),
            CArray.of_integers("first_key", starts, "From 1, or 0 if the input is a code already."),
        ]
    if any(feature.right for feature in features):
        sides, starts = _pooled([feature.right for feature in features])
        meaning = "A bit for each category, any other value, and NaN: 1 goes right."
        tables += [
            CArray("category_sets", np.packbits(sides, bitorder="little"), meaning),
            CArray.of_integers("first_bit", starts, "From 1, or 0 if the code itself is compared."),
        ]
    return tables


def _ordered(values: Array) -> Array:
    return to_keys(values.astype(np.float32)).astype(np.int32)


def _pooled(runs: list[Any]) -> tuple[Array, Array]:
    """Join the distinct runs. Also return where each begins, counted from 1, or 0 for none."""
    pool: list[Any] = []
    starts = {}
    for run in dict.fromkeys(filter(None, runs)):
        starts[run] = len(pool) + 1
        pool += run
    return np.array(pool), np.array([starts.get(run, 0) for run in runs])
