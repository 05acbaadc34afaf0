"""The accuracy of a plurality vote after one more vote, or one fewer, for every member at once.

A tally has two parts: `own` counts the votes for each row's true class, and `rivals`, of shape
(classes, rows), those for every other class. A tie goes to the first class. To build that in, each
vote counts 2, and the rivals that come before the true class start at 1. A row is then right
exactly when `own` is at least every rival. The true class's own entry in `rivals` starts so low
that it never matters.
"""

import numpy as np

from ensprune._pool.kernels.bits import Words, count_under, gather_flags, set_bits
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.jit import kernel

_ONE_BYTE = np.uint64(0x00FF00FF00FF00FF)
_TWO_BYTES = np.uint64(0x0000FFFF0000FFFF)
_FOUR_BYTES = np.uint64(0x00000000FFFFFFFF)


@kernel
def cast_votes(own: Array, rivals: Array, codes: Array, y: Array, step: int) -> None:
    """Add one member's votes to the tally, or take them away."""
    amount = own.dtype.type(2 * step)
    nothing = own.dtype.type(0)
    for i in range(len(y)):
        own[i] += amount if codes[i] == y[i] else nothing
    for label in range(len(rivals)):
        row = rivals[label]
        code = codes.dtype.type(label)
        for i in range(len(y)):
            row[i] += amount if codes[i] == code else nothing


@kernel
def rows_right(
    own: Array, rivals: Array, y: Array, right: Words, by_row: Array, step: int
) -> Floats:
    """Count the rows that would be right with each member's votes added, or taken away.

    Only the rows that one vote can turn matter. Where those are many they are counted on `right`,
    the members' bits; where few, they are read from `by_row`, the codes as (rows, members).
    """
    now, by_own, by_rival = _masks(own, rivals, step)
    rows, labels = _rival_votes(own, rivals, set_bits(by_rival), step)
    turned = -_count_votes(by_row, rows, labels)[: len(right)]
    rows = set_bits(by_own)
    if len(rows) > 4 * len(now):
        turned += count_under(right, by_own)
    else:
        turned += _count_votes(by_row, rows, y[rows])[: len(right)]
    total: Floats = count_under(now.reshape(1, -1), now)[0] + step * turned
    return total


@kernel
def weight_right(
    own: Array, rivals: Array, y: Array, weights: Floats, by_row: Array, step: int
) -> Floats:
    """Like `rows_right`, with a weight for each row. Spare members may follow the real ones."""
    now, by_own, by_rival = _masks(own, rivals, step)
    rows, labels = _rival_votes(own, rivals, set_bits(by_rival), step)
    turned = -_weigh_votes(by_row, rows, labels, weights)
    rows = set_bits(by_own)
    turned += _weigh_votes(by_row, rows, y[rows], weights)
    total: Floats = weights[set_bits(now)].sum() + step * turned
    return total


@kernel
def _masks(own: Array, rivals: Array, step: int) -> tuple[Words, Words, Words]:
    """Mark the rows that are right now, that the true class can turn, and that a rival can."""
    strongest = rivals[0].copy()
    for label in range(1, len(rivals)):
        row = rivals[label]
        for i in range(len(own)):
            strongest[i] = max(strongest[i], row[i])
    masks = np.empty((3, (len(own) + 63) // 64), np.uint64)
    flags = np.zeros(64 * masks.shape[1], np.uint8)
    for k, shift in enumerate((0, 2 * step, -2 * step)):
        for i in range(len(own)):
            flags[i] = own.dtype.type(own[i] + shift) >= strongest[i]
        gather_flags(flags, masks[k])
    return masks[0], masks[0] ^ masks[1], masks[0] ^ masks[2]


@kernel
def _rival_votes(own: Array, rivals: Array, close: Array, step: int) -> tuple[Array, Array]:
    """List the row and class of each rival vote that would turn one of the `close` rows."""
    rows = np.empty(len(close) * len(rivals) + 1, np.intp)
    labels = np.empty(len(rows), np.intp)
    count = 0
    for i in close:
        start = count
        bar = own[i] - (2 if step > 0 else 0)
        for label in range(len(rivals)):
            rows[count] = i
            labels[count] = label
            count += rivals[label, i] > bar
        if step < 0 and count > start + 1:  # taking away one vote leaves another rival ahead
            count = start
    return rows[:count], labels[:count]


@kernel
def _count_votes(by_row: Array, rows: Array, labels: Array) -> Floats:
    """Count, for each member, the listed (row, class) votes that it casts."""
    totals = np.zeros(by_row.shape[1])
    recent = np.zeros(by_row.shape[1], np.uint8)
    for start in range(0, len(rows), 255):  # byte counters are the fastest, and hold this much
        for k in range(start, min(start + 255, len(rows))):
            row = np.uintp(rows[k])
            code = by_row.dtype.type(labels[k])
            for member in range(len(recent)):
                recent[member] += np.uint8(by_row[row, member] == code)
        totals += recent
        recent[:] = 0
    return totals


@kernel
def _weigh_votes(by_row: Array, rows: Array, labels: Array, weights: Floats) -> Floats:
    """Like `_count_votes`, with a weight for each row."""
    totals = np.zeros(by_row.shape[1])
    for k in range(len(rows)):
        votes = by_row[rows[k]]
        code = by_row.dtype.type(labels[k])
        weight = weights[rows[k]]
        for member in range(len(totals)):
            totals[member] += weight * (votes[member] == code)
    return totals


def transpose(codes: Array) -> Array:
    """Return (rows, members) codes; spare members may follow the real ones."""
    if codes.dtype != np.uint8:
        return np.ascontiguousarray(codes.T)
    n_members, n_rows = codes.shape
    by_row = np.empty((n_rows, -(-n_members // 32) * 32), np.uint8)  # whole vectors
    _transpose_bytes(codes, by_row.view(np.uint64))
    return by_row


@kernel
def _transpose_bytes(codes: Array, by_row: Words) -> None:
    """Transpose eight by eight bytes at a time, as words, by swapping ever smaller quarters."""
    tile = np.zeros((8, 64), np.uint64)
    tile_bytes = tile.view(np.uint8)
    for start in range(0, len(by_row), 512):
        length = min(512, len(by_row) - start)
        for group in range(by_row.shape[1]):
            for k in range(min(8, len(codes) - 8 * group)):
                source = codes[8 * group + k, start : start + length]
                target = tile_bytes[k]
                for i in range(length):
                    target[i] = source[i]
            for apart, mask in ((4, _FOUR_BYTES), (2, _TWO_BYTES), (1, _ONE_BYTE)):
                for k in range(8):
                    if not k & apart:
                        _swap(tile[k], tile[k + apart], np.uint64(8 * apart), mask)
            out = by_row[start : start + length, group]
            for i in range(length):
                out[i] = tile[i & 7, i >> 3]


@kernel
def _swap(low: Words, high: Words, bits: np.uint64, mask: np.uint64) -> None:
    for i in range(len(low)):
        change = ((low[i] >> bits) ^ high[i]) & mask
        low[i] ^= change << bits
        high[i] ^= change
