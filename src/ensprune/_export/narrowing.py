"""Give a Program float32 thresholds that send the user's own values where the model does.

Many doubles round to one float. A threshold among them must send them all one way, so it takes
the side of the value that users have there: one from the sample, or else the short decimal.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ensprune._export.features import MissingRange
from ensprune._export.floats import next_float, rounded, to_keys
from ensprune._export.inputs import Cuts, Inputs
from ensprune._export.program import Program
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError

_NOISE = 2e-5  # of a column's spread. Numbers that are closer than this differ by rounding alone.
_DOUBLE_NOISE = 1e-13
_ENDLESS = 1e300  # A library may use this as a threshold, to set the missing values apart.
_VALUES_TO_SPELL = 100
_SLOTS = 262_139  # a prime


def narrowed(program: Program, sample: Table) -> Program:
    """Round a body's thresholds, or refuse if float32 cannot tell apart what they do."""
    trees = program.trees
    rows = replace(program.inputs, precision=np.float64).rows(sample)
    dtypes = sample.dtypes
    numeric = [feature.input if feature.codes is None else -1 for feature in program.features]
    inputs = np.where(trees.is_split, np.array(numeric)[trees.feature], -1)
    nodes_of = pd.Series(inputs).groupby(inputs).indices
    nodes_of.pop(-1, None)
    thresholds = trees.threshold.copy()
    features = list(program.features)
    cuts = []
    for j, nodes in nodes_of.items():
        ranged = [at for at, one in enumerate(features) if one.input == j and one.gaps]
        ends = [end for at in ranged for gap in features[at].gaps for end in _ends(gap)]
        limits = np.unique(np.append(thresholds[nodes], ends))
        values = np.unique(rows[np.isfinite(rows[:, j]), j])
        decimal = dtypes[j] != np.float32 and _are_decimals(values)
        own = _cuts(int(j), limits, values, decimal)
        if len(clash := _clash(own, values)):
            raise UnsupportedError(
                f"C takes float32, which has too few digits for column {program.inputs.title(j)}: "
                f"it cannot tell {clash[0]!r} from {clash[1]!r}, and the model does. Export to "
                "ONNX, which takes doubles. Or round the column to float32 before training, after "
                "subtracting an offset if it holds large numbers such as timestamps."
            )
        thresholds[nodes] = own.floats[np.searchsorted(limits, thresholds[nodes])]
        for at in ranged:
            gaps = tuple(_narrowed_range(gap, own) for gap in features[at].gaps)
            features[at] = replace(features[at], gaps=gaps)
        cuts.append(own)
    return replace(
        program,
        features=features,
        inputs=replace(program.inputs, cuts=tuple(cuts)),
        body=replace(trees, threshold=thresholds),
    )


def _ends(gap: MissingRange) -> list[float]:
    """Return the two thresholds around a range such as a bin. One float, as a mark is, has none."""
    low, high = to_keys(rounded(gap[:2], np.float32))
    return [float(np.nextafter(gap.low, -np.inf)), gap.high] if high - low > 2 else []


def _narrowed_range(gap: MissingRange, cuts: Cuts) -> MissingRange:
    if not _ends(gap):
        return gap
    below, high = cuts.floats[np.searchsorted(cuts.limits, _ends(gap))]
    low = next_float(below, 1) if np.isfinite(gap.low) else gap.low
    return gap._replace(low=float(low), high=float(high))


class SidedRounding:
    """Reads rows as float32, and keeps each double on its own side of every threshold."""

    def __init__(self, inputs: Inputs) -> None:
        self._exact = replace(inputs, precision=np.float64)
        self._cuts = {cuts.input: cuts for cuts in inputs.cuts}
        # Few floats hold a threshold, and a table of their hashes finds them without a search.
        self._doubtful = np.zeros(_SLOTS, bool)
        for cuts in inputs.cuts:
            nearest = rounded(cuts.limits, np.float32)
            divided = nearest == rounded(np.nextafter(cuts.limits, np.inf), np.float32)
            self._doubtful[_slots(nearest[divided])] = True

    def __call__(self, X: Any) -> Array:
        exact = self._exact.rows(X)
        rows = rounded(exact, np.float32)
        doubtful = self._doubtful[_slots(rows)] & ~np.isnan(rows)
        for j in self._cuts.keys() & np.flatnonzero(doubtful.any(axis=0)).tolist():
            own = doubtful[:, j]
            rank = np.searchsorted(self._cuts[j].limits, exact[own, j])
            ends = np.concatenate([[-np.inf], self._cuts[j].floats, [np.inf]], dtype=np.float32)
            rows[own, j] = rows[own, j].clip(next_float(ends[rank], 1), ends[rank + 1])
        return rows


def _slots(floats: Array) -> Array:
    return np.asarray(np.abs(floats).view(np.uint32) % _SLOTS)


def _cuts(position: int, limits: Floats, values: Floats, decimal: bool) -> Cuts:
    """Decide on which side of each limit its nearest float goes. `values` are in order."""
    nearest = rounded(limits, np.float32)
    meant = nearest.astype(float)
    if decimal:
        # A threshold that is itself a float was put there on purpose, as by `max_flash`.
        meant = np.where(_same(limits, meant), meant, _as_decimals(nearest))
    if len(values):
        singles = rounded(values, np.float32)
        at = np.searchsorted(singles, nearest).clip(max=len(values) - 1)
        meant = np.where(singles[at] == nearest, values[at], meant)
    return Cuts(position, limits, next_float(nearest, np.where(meant <= limits, 0, -1)), meant)


def _clash(cuts: Cuts, values: Floats) -> list[float]:
    """Find two numbers that the model tells apart and that float32 does not, if there are any."""
    real = np.abs(cuts.limits) < _ENDLESS
    limits, floats, meant = cuts.limits[real], cuts.floats[real], cuts.meant[real]
    merged = floats[1:] == floats[:-1]
    n_left = np.searchsorted(values, limits, side="right")
    misled = n_left != np.searchsorted(rounded(values, np.float32), floats, side="right")
    crosses = (meant <= limits) != (rounded(meant, np.float32) <= limits)
    if not (merged.any() or misled.any() or crosses.any()):
        return []
    low, middle, high = np.quantile(np.r_[limits, values], [0.25, 0.5, 0.75])
    noise = _NOISE * np.maximum(high - low, np.abs(limits - middle))
    for at in np.flatnonzero(merged & (np.diff(limits) > noise[1:]))[:1]:
        return [float(limits[at]), float(limits[at + 1])]
    for at in n_left[misled][:1]:
        return [float(values[at - 1]), float(values[at])]
    # A value that is well away from a threshold, and still rounds across it, will not be the last.
    for at in np.flatnonzero(crosses & (np.abs(meant - limits) > noise) & np.isin(meant, values)):
        if not _are_decimals(meant[at : at + 1]) or abs(meant[at]) > 2**24:
            return [float(meant[at]), float(rounded(meant[at], np.float32))]
    return []


def _are_decimals(values: Floats) -> bool:
    """Whether values have no more digits than it takes to name their floats, as 0.15 has."""
    some = values[:: len(values) // _VALUES_TO_SPELL + 1]
    return bool(_same(some, _as_decimals(rounded(some, np.float32))).all())


def _as_decimals(floats: Array) -> Floats:
    return floats.astype(str).astype(float)


def _same(first: Floats, second: Floats) -> Array:
    return np.isclose(first, second, rtol=_DOUBLE_NOISE, atol=0)
