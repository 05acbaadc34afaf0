"""The tables of the small layout: one stream of bits, and a table of the distinct tests.

Each tree is a header, its shape, its splits and its leaves. Nodes are in preorder, so the left
child needs no pointer, and the right child is found by counting past the left one's shape.
"""

import numpy as np

from ensprune._export.c.quantise import Quantised
from ensprune._export.c.sums import LARGEST_SUM, sum_constants
from ensprune._export.c.tables import CArray, Definitions
from ensprune._export.floats import to_keys
from ensprune._export.program import Program, largest_score
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array

# In a tree with more splits than this, counting takes too long, so each split stores the count.
_MOST_SPLITS_TO_SCAN = 255
# Leaves count up from the lowest, so an outlier far below 0 leaves each ordinary answer as the
# difference of two large numbers. Beyond this many steps, that is taken in integers.
_MOST_CANCELLED = 2**20
_FRACTION_BITS = (
    16  # of a step. They are fine enough, and a shift by whole bytes is quick on an AVR.
)

BitFields = tuple[Array, int]  # some numbers, and the bits that each takes


def small_tables(program: Program, quantised: Quantised, in_bytes: bool) -> Definitions:
    """Pack the trees. `in_bytes` spends a few bits to spare an 8-bit processor some shifts."""
    trees = quantised.counts
    part, tests, splits = _tests(program, trees, least_bits=8 if in_bytes else 0)
    n_splits = np.diff(trees.starts) // 2
    value_bits = quantised.tree_bits
    header = [n_splits, value_bits, trees.column]
    count_bits, width_bits, score_bits = (_bits(field) for field in header)
    scans = n_splits.max() <= _MOST_SPLITS_TO_SCAN
    is_split = trees.is_split
    left_splits = (trees.right - np.arange(trees.n_nodes) - 1) // 2
    fields = [tests]
    for tree in range(trees.n_trees):
        nodes = trees.nodes(tree)
        inner = is_split[nodes]
        fields += [(field[tree : tree + 1], _bits(field)) for field in header]
        fields += [
            (inner, 1) if scans else (left_splits[nodes][inner], count_bits),
            (splits[0][nodes][inner], splits[1]),
            (trees.value[nodes][~inner].ravel(), int(value_bits[tree])),
        ]
    constants = {
        "N_TREES": trees.n_trees,
        "FIRST_TREE": len(tests[0]) * tests[1],
        "COUNT_BITS": count_bits,
        "WIDTH_BITS": width_bits,
        "SCORE_BITS": score_bits,
        "SCANS": bool(scans),
        "WIDTH": trees.value.shape[1],
        "STRIDE": len(trees.base),
    }
    stream = CArray("stream", _packed(fields), "Each test's feature, and then the trees.")
    constants["LONG_STREAM"] = 8 * stream.values.size >= 2**16
    widest = max(*(width for _, width in fields), count_bits)
    constants |= {"SHORT_FIELDS": widest <= 9, "LONG_FIELDS": widest >= 16}
    return part + Definitions(constants, [stream]) + _sums(program, quantised)


def _tests(
    program: Program, trees: FlatTrees, least_bits: int
) -> tuple[Definitions, BitFields, BitFields]:
    """Number the distinct (feature, threshold) pairs. Return their fields, and each node's.

    Thresholds whose lower 16 bits are zero come last, and those bits are not stored. The side for
    NaN is stored with the test if all its splits agree, and otherwise with each split.
    """
    nodes = np.flatnonzero(trees.is_split)
    feature = trees.feature[nodes].astype(np.int64)
    if all(own.is_plain for own in program.features):  # Then tests name the inputs themselves.
        feature = np.array([own.input for own in program.features])[feature]
    bits = to_keys(trees.threshold[nodes].astype(np.float32)) % (1 << 32)
    short = bits % (1 << 16) == 0
    keys = (short.astype(np.int64) << 62) + (feature << 32) + bits
    _, first, test = np.unique(keys, return_index=True, return_inverse=True)
    missing_right = ~trees.missing_left[nodes]
    side_in_test = np.array_equal(missing_right[first][test], missing_right)
    test_fields = 2 * feature[first] + missing_right[first] if side_in_test else feature[first]
    split_fields = np.zeros(trees.n_nodes, np.int64)
    split_fields[nodes] = test if side_in_test else 2 * test + missing_right
    n_long = np.count_nonzero(~short[first])
    upper = (bits[first] >> 16).astype(np.uint16)
    tables = [CArray("threshold_upper", upper, "The upper 16 bits of ordered(threshold).")]
    if n_long:
        lower = (bits[first][:n_long] % (1 << 16)).astype(np.uint16)
        tables.append(
            CArray("threshold_lower", lower, "The lower 16, up to the last that has any.")
        )
    test_bits = max(_bits(test_fields), least_bits)
    constants = {
        "N_LONG": n_long,
        "TEST_BITS": test_bits,
        "SPLIT_BITS": _bits(split_fields),
        "SIDE_IN_TEST": side_in_test,
    }
    fields = (test_fields, test_bits), (split_fields, _bits(split_fields))
    return Definitions(constants, tables), *fields


def _sums(program: Program, quantised: Quantised) -> Definitions:
    """A classifier's sums count fractions of a step, so that they can start from its base."""
    trees = quantised.trees
    step = quantised.step
    base = trees.base
    constants = {"STEP_SHIFT": 0}
    if not program.task.regression:
        n_steps = largest_score(trees, base) / step
        constants["STEP_SHIFT"] = min(int(np.log2(LARGEST_SUM / (n_steps + 1))), _FRACTION_BITS)
    elif (
        not program.ending.outputs
        and (cancelled := int(min(-base[0], largest_score(trees, None)) / step)) > _MOST_CANCELLED
    ):
        constants["FIRST_SUM"] = -cancelled
        base = base + cancelled * step
    unit = step / 2 ** constants["STEP_SHIFT"]
    return sum_constants(program, base, unit, np.dtype(np.int32)) + Definitions(constants)


def _bits(values: Array) -> int:
    return int(values.max()).bit_length()


def _packed(fields: list[BitFields]) -> Array:
    """Join fields lowest bit first. Spare bytes follow, since each read takes four."""
    runs = [
        ((values.astype(np.int64)[:, None] >> np.arange(width)) & 1).astype(np.uint8).ravel()
        for values, width in fields
    ]
    return np.pad(np.packbits(np.concatenate(runs), bitorder="little"), (0, 4))
