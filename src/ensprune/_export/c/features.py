"""The numbers that splits compare. Each is read from one input, as templates/features.c does."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensprune._export.c.tables import Part, Table
from ensprune._utils.arrays import Array


@dataclass(frozen=True)
class Codes:
    """How an input names one of `count` categories: by its place among `keys`, or as its code."""

    count: int
    keys: tuple[float, ...] | None = None  # ascending
    truncates: bool = False  # whether a number between -1 and 0 is code 0

    def of(self, values: Array) -> Array:
        """Return each value's code, `count` for any other value, and `count + 1` for NaN."""
        if self.keys is None:
            known = (values > -1 if self.truncates else values >= 0) & (values < self.count)
        else:
            known = np.isin(values, self.keys)
        codes = values if self.keys is None else np.searchsorted(self.keys, values)
        return np.where(known, codes, self.count + np.isnan(values)).astype(np.intp)


@dataclass(frozen=True)
class Feature:
    """An input as it is, or its category's code, or whether that category is in a set."""

    input: int
    gap: tuple[float, float] | None = None  # inputs in this range are replaced first,
    stand_in: str = "nan"  # by this number, which is spelt out because NaN does not equal itself
    codes: Codes | None = None  # If the category is not known, the feature is NaN,
    right: bytes | None = None  # unless this gives 0 or 1 for each result of `Codes.of`.

    @property
    def is_plain(self) -> bool:
        return self.gap is None and self.codes is None

    def order(self) -> tuple[bool, bool, int]:
        return self.codes is not None, self.gap is not None, self.input

    def read(self, values: Array) -> Array:
        if self.gap is not None:
            inside = (values >= self.gap[0]) & (values <= self.gap[1])
            values = np.where(inside, np.float32(self.stand_in), values)
        if self.codes is None:
            return values
        codes = self.codes.of(values)
        if self.right is None:
            return np.where(codes < self.codes.count, codes, np.nan)
        return np.asarray(np.frombuffer(self.right, np.uint8)[codes])


class Split(NamedTuple):
    """Some nodes that test one feature, with a threshold and a side for NaN for each or all."""

    nodes: Array
    feature: Feature
    threshold: Any
    missing_left: Any


def read_features(features: list[Feature], rows: Array) -> Array:
    """Return (rows, features)."""
    table = np.empty((len(rows), len(features)), np.float32)
    for j, feature in enumerate(features):
        table[:, j] = feature.read(rows[:, feature.input])
    return table


def feature_tables(features: list[Feature]) -> Part:
    """Lay out what the C function `read_feature` needs."""
    inputs = np.array([feature.input for feature in features])
    tables = [Table.of_integers("feature_input", inputs, "The column that each feature reads.")]
    constants = {"N_USED": len(features), "N_PLAIN": sum(f.is_plain for f in features)}
    derived = [feature for feature in features if not feature.is_plain]
    if any(feature.gap for feature in derived):
        gaps = [[*(feature.gap or (1, 0)), float(feature.stand_in)] for feature in derived]
        low, high, stand_in = np.array(gaps, np.float32).T
        tables += [
            Table("gap_low", low, "From this number up to gap_high, an input means 'missing'."),
            Table("gap_high", high),
            Table("gap_stand_in", stand_in.view(np.uint32), "The bits of the float in its place."),
        ]
    categorical = [feature for feature in features if feature.codes is not None]
    if categorical:
        constants["FIRST_CATEGORICAL"] = len(features) - len(categorical)
        constants["TRUNCATES"] = any(f.codes.truncates for f in categorical if f.codes)
        tables += _category_tables(categorical)
    return Part(constants, tables)


def _category_tables(features: list[Feature]) -> list[Table]:
    codes = [feature.codes for feature in features if feature.codes]
    counts = np.array([own.count for own in codes])
    tables = [Table.of_integers("category_count", counts, "For each categorical feature.")]
    if any(own.keys for own in codes):
        keys, starts = _pooled([own.keys for own in codes])
        tables += [
            Table("category_keys", keys.astype(np.float32), "The numbers that are categories."),
            Table.of_integers("first_key", starts, "From 1, or 0 if the input is a code already."),
        ]
    if any(feature.right for feature in features):
        sides, starts = _pooled([feature.right for feature in features])
        meaning = "A bit for each category, any other value, and NaN: 1 goes right."
        tables += [
            Table("category_sets", np.packbits(sides, bitorder="little"), meaning),
            Table.of_integers("first_bit", starts, "From 1, or 0 if the code itself is compared."),
        ]
    return tables


def _pooled(runs: list[Any]) -> tuple[Array, Array]:
    """Join the distinct runs. Also return where each begins, counted from 1, or 0 for none."""
    pool: list[Any] = []
    starts = {}
    for run in dict.fromkeys(filter(None, runs)):
        starts[run] = len(pool) + 1
        pool += run
    return np.array(pool), np.array([starts.get(run, 0) for run in runs])
