"""Bound the bytes of a network's instructions, for a Cortex-M4 at -Os."""

from ensprune._export.c.tables import Definitions
from ensprune._export.program import Program

_LINK_CODE = {"identity": 400, "exp": 540, "logistic": 570, "softmax": 700}
_FURTHER_CODE = {"N_MATCHES": 70, "N_LOOKUPS": 150, "TARGET_RATE": 260, "THRESHOLD": 120}


def network_code_bytes(program: Program, part: Definitions) -> int:
    further = sum(size for name, size in _FURTHER_CODE.items() if name in part)
    return _LINK_CODE[program.link] + further + 100 * part.constants.get("WIDE", True)
