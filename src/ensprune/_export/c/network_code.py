"""Bound the bytes of a network's instructions, for a Cortex-M4 at -Os.

The figures are the least that cover over a thousand random networks of every kind, each built by
gcc 12 with and without a floating-point unit. The rarer parts were then raised a little.
"""

from ensprune._export.c.tables import Definitions
from ensprune._export.program import Program
from ensprune._network import Network

# The small layout's code for each link, table, constant, and condition of `_parts`.
_CODE = {
    "identity": 150,
    "exp": 292,
    "logistic": 274,
    "softmax": 336,
    "hidden layers": 44,
    "several units": 18,
    "wide sums": 64,
    "many values": 24,
    "N_NUMBERS": 62,
    "number_column": 8,
    "centre": 22,
    "limit": 16,
    "FILL": 18,
    "fill": 38,
    "MARK": 52,
    "mark": 52,
    "N_MATCHES": 26,
    "several matches": 10,
    "match_column": 6,
    "match_key": 26,
    "N_LOOKUPS": 98,
    "several lookups": 68,
    "lookup_key": 8,
    "THRESHOLD": 26,
    "LEAST": 28,
    "MOST": 42,
    "TARGET_RATE": 42,
    "exp curve": 116,
    "TARGET_LEAST": 26,
    "TARGET_MOST": 26,
}
_MARGIN = 12  # for the compiler's choice of registers, in a network unlike those
# What the fast layout takes beyond the small one. These are loose, as it is not for small devices.
_FAST_CODE = 300
_FAST_LAYER_CODE = 140
_TANH_CODE = 250
_NEAR_VALUES = 100  # Further up the stack than this, values take longer instructions to reach.


def network_code_bytes(program: Program, network: Network, part: Definitions, layout: str) -> int:
    """Add up the code of each part that the templates put in."""
    small = _MARGIN + sum(_CODE.get(name, 0) for name in _parts(program, part))
    if layout == "small":
        return small
    tanh = _TANH_CODE if network.activation == "tanh" else 0
    return small + _FAST_CODE + _FAST_LAYER_CODE * len(network.layers) + tanh


def _parts(program: Program, part: Definitions) -> set[str]:
    """Name the link, the tables, the constants, and whatever else changes the code."""
    constants = part.constants
    curve = program.ending.curve
    n_values = constants["N_INPUTS"] + constants.get("N_UNITS", 0)
    conditions = {
        "hidden layers": constants.get("N_UNITS", 0) > constants["N_SCORES"],
        "several units": constants.get("N_UNITS", 0) > 1,
        "wide sums": constants.get("WIDE"),
        "many values": n_values > _NEAR_VALUES,
        "several matches": constants.get("N_MATCHES", 0) > 1,
        "several lookups": constants.get("N_LOOKUPS", 0) > 1,
        "exp curve": curve is not None and curve.shape == "exp",
    }
    named = {program.link, *constants, *(table.name for table in part.tables)}
    return named | {name for name, holds in conditions.items() if holds}
