"""Bound the flash that a layout's instructions take, with any library routines that they call.

code_bytes.json gives what each part of the code adds on each device. benchmarks/code_bytes.py
writes it, from builds of random models, and must be run again after a change to a template.
"""

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ensprune._export.c.source import CLayout

# The tables and constants that bring code with them.
_NAMED = (
    "feature_input gap_low category_count category_keys category_sets FIRST_CATEGORICAL "
    "threshold_lower FIRST_SUM UNIT_EXPONENT CUTOFF TARGET_RATE LEAST MOST TARGET_LEAST "
    "TARGET_MOST N_NUMBERS number_column centre scale limit FILL fill MARK mark N_MATCHES "
    "match_column match_key N_LOOKUPS lookup_column lookup_key"
)
# The fast layout is not for small devices, so what it adds is bounded loosely.
_FAST = {"fast": 500, "masks": 200, "splits": 750, "nodes": 600, "layer": 140, "tanh": 250}
# For several outputs: each operation on one of them, and the sorting and the exponential.
_SEVERAL = {"cortex-m4": (16, 240), "cortex-m0": (18, 160), "avr": (32, 380)}
_NEAR_VALUES = 14, 100  # Further up the stack than these, values take more code to reach.


def code_bytes(layout: "CLayout") -> int:
    """Add up the code of each part that the templates put in."""
    costs = _costs()[layout.platform.device.name][kind_of(layout)]
    small = sum(costs.get(name, 0) for name in parts_of(layout))
    if outputs := layout.program.ending.outputs:  # These are bounded loosely.
        operation, rest = _SEVERAL[layout.platform.device.name]
        small += rest + operation * sum(2 + len(one.operations) for one in outputs)
    if layout.kind == "small":
        return small
    fast = _FAST["fast"] + sum(size for name, size in _FAST.items() if name in layout.part)
    if network := layout.network:
        fast += _FAST["layer"] * len(network.layers) + _FAST.get(network.activation, 0)
    return small + fast


def kind_of(layout: "CLayout") -> str:
    return "network" if layout.network else "trees"


def parts_of(layout: "CLayout") -> set[str]:
    """Name the link, the tables, the constants, and whatever else changes the code."""
    constants = layout.part.constants
    curve = layout.program.ending.curve
    n_values = layout.array_bytes // 4
    conditions = {
        "always": True,
        "integer rows": layout.platform.takes_integers,
        "integer answers": layout.platform.takes_integers and layout.program.task.regression,
        "several scores": constants["N_SCORES"] > 1,
        "several classes a tree": constants.get("WIDTH", 1) > 1,
        "one class a tree": constants.get("SCORE_BITS"),
        "counted subtrees": not constants.get("SCANS", True),
        "long stream": constants.get("LONG_STREAM"),
        "short fields": constants.get("SHORT_FIELDS"),
        "tests in bytes": constants.get("TEST_BITS") == 8,
        "long fields": constants.get("LONG_FIELDS"),
        "hidden layers": constants.get("N_UNITS", 0) > constants["N_SCORES"],
        "several units": constants.get("N_UNITS", 0) > 1,
        "wide sums": constants.get("WIDE"),
        "some values": n_values > _NEAR_VALUES[0],
        "many values": n_values > _NEAR_VALUES[1],
        "several matches": constants.get("N_MATCHES", 0) > 1,
        "several lookups": constants.get("N_LOOKUPS", 0) > 1,
        f"{curve and curve.shape} curve": curve is not None,
        f"{'soft' if layout.soft_answers else 'float'} {layout.program.link}": True,
    }
    named = {name for name in _NAMED.split() if name in layout.part}
    return named | layout.soft_functions | {name for name, holds in conditions.items() if holds}


@cache
def _costs() -> dict[str, dict[str, dict[str, int]]]:
    return dict(json.loads(files(__package__).joinpath("code_bytes.json").read_bytes()))
