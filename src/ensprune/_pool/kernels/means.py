"""What one more member does to a mean of probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.arrays import Floats
from ensprune._utils.jit import kernel, summing_kernel

Singles = NDArray[np.float32]
Shorts = NDArray[np.uint16]
Bytes = NDArray[np.uint8]

EPSILON = float(np.finfo(np.float64).eps)
STEP = 1 / 60_000  # of a probability in 16 bits, with room for those a little over 1
_LEVELS = 240  # to a probability of 1, which leaves room in a byte for those a little over
_CLIPPING = 2e-6  # the most that clipping can raise a probability, which may be a little under 0
_HALF = np.float32(0.5)
_LONG = 256  # factors in a product
_SHORT = 16  # so few factors that their product cannot underflow, even if each is EPSILON


@kernel
def round_to_bytes(block: NDArray[Any], out: Bytes) -> None:
    """Write the nearest level of each of (members, cells) probabilities."""
    for member in range(len(block)):
        probabilities = np.ascontiguousarray(block[member])
        levels = out[member]
        for i in range(len(levels)):
            levels[i] = np.int32(np.float32(probabilities[i]) * np.float32(_LEVELS) + _HALF)


@kernel
def leads(tally: Floats, y: NDArray[np.intp]) -> Floats:
    """Return how far the true class is ahead of its strongest rival on each row."""
    found = np.empty(len(y))
    for i in range(len(y)):
        true = np.uintp(y[i])
        own = tally[i, true]
        tally[i, true] = -np.inf  # for a moment, which spares the loop a branch
        rival = -np.inf
        for label in range(tally.shape[1]):
            rival = tally[i, label] if tally[i, label] > rival else rival
        tally[i, true] = own
        found[i] = own - rival
    return found


@kernel
def worst_gains(levels: Bytes, y: NDArray[np.intp]) -> NDArray[np.int16]:
    """Return, for each row and class, the least that a member adds to the true class's lead."""
    n_classes = len(levels) // len(y)
    worst = np.empty(len(levels), np.int16)
    for cell in range(len(levels)):
        i = cell // n_classes
        own = np.uintp(i * n_classes + y[i])
        most = np.uint8(0)
        for member in range(levels.shape[1]):
            rival = levels[cell, member]
            most = max(most, np.uint8(rival - min(rival, levels[own, member])))
        worst[cell] = -np.int16(most)
    return worst


@kernel
def most_right(
    tally: Floats,
    y: NDArray[np.intp],
    rows: NDArray[np.intp],
    weights: Any,
    levels: Bytes,
    worst: NDArray[np.int16],
) -> Floats:
    """Bound from above the weight of `rows` that would be right with each member added.

    `levels` holds rounded probabilities as (rows × classes, members). Two roundings move a
    difference by one level at most, so a row counts as right if it comes within a level of that.
    `worst` is from `worst_gains`. A rival that even this gain would beat is passed over.
    """
    n_classes = tally.shape[1]
    n_members = levels.shape[1]
    totals = np.zeros(n_members)
    recent = np.zeros(n_members, np.uint8)
    may_be_right = np.empty(n_members, np.uint8)
    for start in range(0, len(rows), 255):  # byte counters are the fastest, and hold this much
        for k in range(start, min(start + 255, len(rows))):
            i = rows[k]
            for member in range(n_members):
                may_be_right[member] = 1
            own = np.uintp(i * n_classes + y[i])
            for label in range(n_classes):
                needed = (tally[i, label] - tally[i, y[i]]) * _LEVELS - 1.01
                rival = np.uintp(i * n_classes + label)
                if needed > worst[rival]:
                    least_gain = np.int16(np.ceil(needed))
                    for member in range(n_members):
                        gain = np.int16(
                            np.int16(levels[own, member]) - np.int16(levels[rival, member])
                        )
                        may_be_right[member] &= np.uint8(gain >= least_gain)
            if weights is None:
                for member in range(n_members):
                    recent[member] += may_be_right[member]
            else:
                for member in range(n_members):
                    totals[member] += weights[i] * may_be_right[member]
        totals += recent
        recent[:] = 0
    return totals


@kernel
def pick_true_class(probabilities: NDArray[Any], y: NDArray[np.intp], out: NDArray[Any]) -> None:
    """Write the probability of each row's true class."""
    for i in range(len(y)):
        out[i] = probabilities[i, np.uintp(y[i])]


@kernel
def pick_true_side(second: NDArray[Any], y: NDArray[np.intp], named: int, out: Floats) -> None:
    """Like `pick_true_class` for two classes, given just the probability of class `named`."""
    for i in range(len(y)):
        given = np.float64(second[i])
        out[i] = given if y[i] == named else 1 - given


@kernel
def sum_of_logs(total: Floats, member: Floats, weight: float, scale: float) -> float:
    """Sum the logs of `(total + weight * member) * scale`, clipped away from 0 and 1.

    One log of a product serves for many rows. No factor exceeds 1, so a product that ends well
    above 0 never underflowed on the way; any other is taken again in short pieces.
    """
    logs = 0.0
    for start in range(0, len(total), _LONG):
        stop = min(start + _LONG, len(total))
        product = _product(total, member, start, stop, weight, scale)
        if product > 1e-290:
            logs += np.log(product)
            continue
        for i in range(start, stop, _SHORT):
            logs += np.log(_product(total, member, i, min(i + _SHORT, stop), weight, scale))
    return logs


@summing_kernel
def _product(
    total: Floats, row: Floats, start: int, stop: int, weight: float, scale: float
) -> float:
    product = 1.0
    for i in range(np.uintp(start), np.uintp(stop)):
        mean = (total[i] + weight * row[i]) * scale
        mean = mean if mean > EPSILON else EPSILON
        product *= mean if mean < 1 - EPSILON else 1 - EPSILON
    return product


@kernel
def round_up(probabilities: Floats, out: Shorts) -> None:
    """Write a count of `STEP` that is just above each probability."""
    for i in range(len(out)):
        out[i] = np.int32(probabilities[i] * (1 / STEP) + 1)


@kernel
def round_up_true_side(second: NDArray[Any], is_named: NDArray[np.bool_], out: Shorts) -> None:
    """Do `pick_true_side` and `round_up` for (members, rows), in one pass."""
    for member in range(len(second)):
        given = second[member]
        steps = out[member]
        for i in range(len(steps)):
            true = np.float64(given[i]) if is_named[i] else 1 - np.float64(given[i])
            steps[i] = np.int32(true * (1 / STEP) + 1)


@kernel
def expand_logs(
    total: Floats, typical: Singles, scale: float, shares: Floats, centre: Floats, terms: Singles
) -> None:
    """Write each row's mean with a typical member added, and the terms of `most_log_gain`."""
    for i in range(len(total)):
        before = total[i] * scale + _CLIPPING
        centre[i] = before + typical[i] * scale
        inverse = 1 / centre[i]
        terms[0, i] = before * inverse - 1
        terms[1, i] = STEP * scale * inverse
        terms[2, i] = shares[i]


@summing_kernel
def weighted_sums(table: Shorts, members: NDArray[np.intp], weights: Singles) -> Floats:
    """Return `table[members] @ weights`, in the runs and fours of `most_log_gain`."""
    sums = np.zeros(len(members) + 3)
    last = len(members) - 1
    for k in range(0, len(members), 4):
        a = table[members[k]]
        b = table[members[min(k + 1, last)]]
        c = table[members[min(k + 2, last)]]
        d = table[members[min(k + 3, last)]]
        for start in range(0, len(a), 1024):
            run_a = run_b = run_c = run_d = np.float32(0)
            for i in range(np.uintp(start), np.uintp(min(start + 1024, len(a)))):
                run_a += weights[i] * np.float32(a[i])
                run_b += weights[i] * np.float32(b[i])
                run_c += weights[i] * np.float32(c[i])
                run_d += weights[i] * np.float32(d[i])
            for j, run in enumerate((run_a, run_b, run_c, run_d)):
                sums[k + j] += run
    return sums[: len(members)]


@summing_kernel
def most_log_gain(
    table: Shorts, members: NDArray[np.intp], offset: Singles, slope: Singles, weights: Singles
) -> Floats:
    """Bound from above each member's weighted sum of log(1 + x), where x = offset + slope × table.

    Short runs of additions keep the rounding under 2e-5 of the total weight. Four members at once
    share the loading of each row's terms.
    """
    sums = np.zeros(len(members) + 3)
    last = len(members) - 1
    for k in range(0, len(members), 4):
        a = table[members[k]]
        b = table[members[min(k + 1, last)]]
        c = table[members[min(k + 2, last)]]
        d = table[members[min(k + 3, last)]]
        for start in range(0, len(a), 1024):
            run_a = run_b = run_c = run_d = np.float32(0)
            for i in range(np.uintp(start), np.uintp(min(start + 1024, len(a)))):
                run_a += weights[i] * _over_log1p(offset[i] + slope[i] * np.float32(a[i]))
                run_b += weights[i] * _over_log1p(offset[i] + slope[i] * np.float32(b[i]))
                run_c += weights[i] * _over_log1p(offset[i] + slope[i] * np.float32(c[i]))
                run_d += weights[i] * _over_log1p(offset[i] + slope[i] * np.float32(d[i]))
            for j, run in enumerate((run_a, run_b, run_c, run_d)):
                sums[k + j] += run
    return sums[: len(members)]


@summing_kernel
def _over_log1p(x: np.float32) -> np.float32:
    """A Padé approximant of log(1 + x). It is never too low, and near 0 too high by x⁴ / 36."""
    return x * (np.float32(6) + x) / (np.float32(6) + np.float32(4) * x)
