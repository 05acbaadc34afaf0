"""Round leaf values to whole numbers of one step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensprune._export.c.closeness import Closeness
from ensprune._export.c.sums import LARGEST_SUM
from ensprune._export.features import read_features
from ensprune._export.program import Program, largest_score
from ensprune._task import Task
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError
from ensprune._utils.spelling import parameter

MOST_BITS = 24  # The C code reads a field from four bytes, starting at any bit of the first.
_MOST_PROBABILITY_CHANGE = 0.02
_MOST_VALUE_CHANGE = 0.01  # of the predictions' standard deviation
_ROWS_FOR_A_SPREAD = 30
_LAST_RESORT = 5  # times the allowed error, where there are no more bits to give
MOST_EXACT_BITS = 16


@dataclass(frozen=True, eq=False)
class Quantised:
    """Trees whose values count steps, from 0 in each tree. Their base is in scores, as before."""

    counts: FlatTrees
    step: float

    @property
    def trees(self) -> FlatTrees:
        return replace(self.counts, value=self.counts.value * self.step)

    @property
    def tree_bits(self) -> Array:
        """How many bits each tree needs for a value."""
        largest = np.maximum.reduceat(self.counts.value.max(axis=1), self.counts.starts[:-1])
        return np.asarray(np.ceil(np.log2(largest + 1)), np.intp).clip(1)


@dataclass(frozen=True)
class Change:
    """What rounding the leaves did on the sample."""

    leaf_bits: int  # in the tree that needs most
    exact: bool  # whether the leaves were on a grid already
    n_rows: int
    largest: float  # change in a probability or a value
    n_labels: int | None  # rows whose class changed; None for regression

    def __str__(self) -> str:
        leaves = f"Leaves take up to {self.leaf_bits} bits"
        if self.exact:
            return f"{leaves}, which hold them exactly."
        return f"{leaves}. {self._movement()}"

    @classmethod
    def between(cls, task: Task, expected: Floats, answers: Floats, bits: int, exact: bool) -> Self:
        """Compare the answers before and after rounding."""
        n_labels = None
        if not task.regression:
            n_labels = int((task.decide(answers) != task.decide(expected)).sum())
        return cls(bits, exact, len(expected), float(np.abs(answers - expected).max()), n_labels)

    def _movement(self) -> str:
        moved = f"On {self.n_rows:,} sample rows, no"
        if self.n_labels is None:
            return f"{moved} value moved by more than {self.largest:.3g}."
        return (
            f"{moved} probability moved by more than {self.largest:.3g}, and the class changed in "
            f"{self.n_labels:,}."
        )


class WeightChange(Change):
    """The same for a network, whose `leaf_bits` are those of a weight."""

    def __str__(self) -> str:
        held = ", which hold them exactly" if self.exact else ""
        return f"Weights take {self.leaf_bits} bits{held}. {self._movement()}"


def quantise(trees: FlatTrees, step: float) -> Quantised:
    """Round each leaf's distance from a reference in its tree, and move the rest to the base."""
    distances, base = _distances(trees)
    counts = np.rint(distances / step)
    roots = trees.starts[:-1]
    sizes = np.diff(trees.starts)
    is_split = trees.right[:, None] >= 0
    if trees.link == "softmax" and counts.shape[1] > 1:
        # Adding the same to all of a leaf's classes changes nothing, and can narrow the range.
        totals = np.add.reduceat(np.where(is_split, 0, counts), roots)
        centre = totals // (sizes[:, None] // 2 + 1)
        counts -= (counts - np.repeat(centre, sizes, axis=0)).min(axis=1, keepdims=True)
    lowest = np.minimum.reduceat(np.where(is_split, np.inf, counts), roots)
    counts = np.where(is_split, 0, counts - np.repeat(lowest, sizes, axis=0))
    base = _added(base, trees, lowest * step)
    base -= base.mean() if trees.link == "softmax" else 0
    return Quantised(replace(trees, value=counts, base=base), step)


def exact_grid(trees: FlatTrees) -> Quantised | None:
    """Find the power of two that all leaves are whole steps of, as after `max_flash`."""
    is_leaf = trees.is_leaf
    distances = _distances(trees)[0][is_leaf]
    spread = np.abs(distances).max()
    if spread == 0:
        return quantise(trees, 1.0)
    # A library may store leaves as float32. Each is held to its own size, or else one wild leaf
    # would make all the others look like noise on its grid.
    sizes = np.abs(trees.value[is_leaf]).max(axis=1, keepdims=True)
    noise = 5e-7 * (sizes + np.abs(distances) + np.median(sizes))
    for step in 2.0 ** (np.ceil(np.log2(spread)) - np.arange(MOST_EXACT_BITS)):
        errors = np.abs(distances - np.rint(distances / step) * step)
        if (errors <= np.minimum(noise, step / 50)).all():
            return quantise(trees, float(step))
    return None


def narrowest(program: Program, rows: Array) -> tuple[Quantised, Change]:
    """Find the fewest bits for a leaf's value that keep the answers close.

    The trees decide how many that is. The sample `rows` can ask for more, and never for fewer.
    """
    trees = program.trees
    features = read_features(program.features, rows)
    expected = program.answers(trees.scores(features))
    classifies = not program.task.regression

    def change(quantised: Quantised, exact: bool) -> Change:
        answers = program.answers(quantised.trees.scores(features))
        bits = int(quantised.tree_bits.max())
        return Change.between(program.task, expected, answers, bits, exact)

    if (grid := exact_grid(trees)) is not None and _fits(grid, classifies):
        return grid, change(grid, exact=True)
    closeness = Closeness(program)
    allowed = _MOST_PROBABILITY_CHANGE if classifies else _allowed_value_change(expected)
    finest = None
    for finest in ever_finer(trees, classifies):
        if closeness.excess(finest.trees) <= 1 and change(finest, False).largest <= allowed:
            break
    if finest is None or closeness.excess(finest.trees) > _LAST_RESORT:
        raise UnsupportedError(
            f"The small layout cannot hold this model's leaves in {MOST_BITS} bits: a few of them "
            "dwarf the differences among the rest, as after wild values in y. Use "
            f"{parameter('layout', 'fast')}, or train without those values."
        )
    return finest, change(finest, exact=False)


def is_large(change: Change, expected: Floats) -> bool:
    """Whether a network's answers moved by ten times what is allowed of trees."""
    if change.n_labels is None:
        return change.largest > 10 * _allowed_value_change(expected)
    return change.largest > 10 * _MOST_PROBABILITY_CHANGE


def _allowed_value_change(expected: Floats) -> float:
    """A few rows, or identical predictions, show no spread to hold the change against."""
    if len(expected) < _ROWS_FOR_A_SPREAD or np.ptp(expected) == 0:
        return np.inf
    return float(max(_MOST_VALUE_CHANGE * expected.std(), 1e-7 * np.abs(expected).max()))


def ever_finer(trees: FlatTrees, classifies: bool) -> Iterator[Quantised]:
    """Round with one more bit each time, passing over what the C code could not add up."""
    spread = _widest_range(trees)
    for bits in range(1, MOST_BITS + 1):
        if _fits(quantised := quantise(trees, spread / (2**bits - 1)), classifies):
            yield quantised


def _fits(quantised: Quantised, classifies: bool) -> bool:
    trees = quantised.trees
    largest = largest_score(trees, trees.base if classifies else None)
    return bool(largest / quantised.step < LARGEST_SUM and quantised.tree_bits.max() <= MOST_BITS)


def _widest_range(trees: FlatTrees) -> float:
    distances = np.where(trees.right[:, None] < 0, _distances(trees)[0], np.nan)
    roots = trees.starts[:-1]
    return float((np.fmax.reduceat(distances, roots) - np.fmin.reduceat(distances, roots)).max())


def _distances(trees: FlatTrees) -> tuple[Floats, Floats]:
    """Return the values less their tree's reference, and the base with the references added.

    The reference is the leaf that most rows reach, which so stays exact. For probabilities it is
    the lowest value, so that a class that no tree votes for stays at 0.
    """
    values = trees.value
    roots = trees.starts[:-1]
    sizes = np.diff(trees.starts)
    is_leaf = trees.is_leaf
    if trees.link == "softmax" and values.shape[1] > 1:
        values = values - values[:, :1]
    if trees.link == "mean":
        references = np.minimum.reduceat(np.where(is_leaf[:, None], values, np.inf), roots)
    else:
        order = np.lexsort((-trees.cover, ~is_leaf, np.repeat(np.arange(len(roots)), sizes)))
        references = values[order[roots]]
    return values - np.repeat(references, sizes, axis=0), _added(trees.base, trees, references)


def _added(base: Floats, trees: FlatTrees, by_tree: Floats) -> Floats:
    total = base.astype(float)
    np.add.at(total, trees.column[:, None] + np.arange(by_tree.shape[1]), by_tree)
    return total
