"""Single passes over predictions too large to copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.jit import kernel


@kernel
def look_up(labels: NDArray[Any], lowest: int, table: NDArray[Any], codes: NDArray[Any]) -> bool:
    """Write `table[label - lowest]` to `codes`; return False if a label is not in the table.

    The table's last entry marks a gap, and serves for every label out of range.
    """
    last = np.uint64(len(table) - 1)
    gap = table[last]
    missed = False
    for member in range(len(labels)):
        row = labels[member]
        out = codes[member]
        for i in range(len(row)):
            code = table[min(np.uint64(np.int64(row[i]) - lowest), last)]
            out[i] = code
            missed |= code == gap
    return not missed


@kernel
def narrow(labels: NDArray[Any], lowest: int, codes: NDArray[Any]) -> bool:
    """Write `label - lowest` to `codes`; return False if one does not fit their type."""
    seen = 0  # every bit of every code, which shows those that did not fit
    for member in range(len(labels)):
        row = labels[member]
        out = codes[member]
        for i in range(len(row)):
            code = np.intp(row[i]) - lowest
            out[i] = code
            seen |= int(code)
    return 0 <= seen <= np.iinfo(codes.dtype).max


@kernel
def all_sum_to_one(cells: NDArray[Any], n_classes: int, slack: float) -> bool:
    """Whether each run of `n_classes` cells sums to 1.

    A row is too short to vectorise, so four are summed at once, from the four quarters.
    """
    faults = False
    width = np.uintp(n_classes)
    n_rows = len(cells) // n_classes
    quarter = (n_rows + 3) // 4
    for row in range(quarter):
        a = np.uintp(row) * width
        b = np.uintp(min(row + quarter, n_rows - 1)) * width
        c = np.uintp(min(row + 2 * quarter, n_rows - 1)) * width
        d = np.uintp(min(row + 3 * quarter, n_rows - 1)) * width
        sum_a, sum_b, sum_c, sum_d = cells[a], cells[b], cells[c], cells[d]
        for label in range(np.uintp(1), width):
            sum_a += cells[a + label]
            sum_b += cells[b + label]
            sum_c += cells[c + label]
            sum_d += cells[d + label]
        near = (abs(sum_a - 1) <= slack) & (abs(sum_b - 1) <= slack)
        faults |= not (near & (abs(sum_c - 1) <= slack) & (abs(sum_d - 1) <= slack))
    return not faults
