"""Trees as chains of tests, which is how SQL and the languages of `to_code` write them.

A comparison with NaN or NULL never holds. So each split is turned to ask for the side that does
not take missing values, and needs no test for them.
"""

from collections.abc import Container
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ensprune._export.features import Feature
from ensprune._export.program import Program
from ensprune._trees import FlatTrees


class Test(NamedTuple):
    """A comparison of one slot with a threshold, or a look among some of its codes."""

    slot: int
    relation: Literal["<=", ">", "in"]
    threshold: float = 0
    codes: tuple[int, ...] = ()  # results of `Codes.of`, but never that for an unknown value


class Chain(NamedTuple):
    """The first test that holds leads to its node. If none does, a row goes to the last."""

    cases: list[tuple[Test, int]]
    last: int


class Branches:
    """A Program's trees, over slots: its features, but with one for all the sets of a category."""

    def __init__(self, program: Program) -> None:
        self.trees = trees = program.trees
        children = _children(trees)
        used = np.unique(trees.feature[list(children)]).tolist()
        bare = {j: replace(program.features[j], right=None) for j in used}
        self.slots: list[Feature] = list(dict.fromkeys(bare.values()))
        place = {slot: number for number, slot in enumerate(self.slots)}
        slots = {j: place[slot] for j, slot in bare.items()}
        self._splits: dict[int, tuple[Test, int, int]] = {}
        for node, (left, right) in children.items():
            j = trees.feature[node]
            test, asks_left = _test(
                program.features[j], slots[j], trees.threshold[node], trees.missing_left[node]
            )
            self._splits[node] = (test, left, right) if asks_left else (test, right, left)

    def is_leaf(self, node: int) -> bool:
        return node not in self._splits

    def chain(self, node: int, ends: Container[int] = ()) -> Chain:
        """Follow the failing tests from a split, as far as a leaf or one of some other `ends`."""
        cases = []
        while True:
            test, passed, node = self._splits[node]
            cases.append((test, passed))
            if self.is_leaf(node) or node in ends:
                return Chain(cases, node)


def _children(trees: FlatTrees) -> dict[int, tuple[int, int]]:
    """Map splits to their children. Below a root, one between equal leaves gives way to a leaf."""
    roots = set(trees.starts.tolist())
    values = trees.value.tolist()
    rights = trees.right.tolist()
    stands_for = list(range(trees.n_nodes))
    children: dict[int, tuple[int, int]] = {}
    for node in np.flatnonzero(trees.is_split)[::-1].tolist():
        left, right = stands_for[node + 1], stands_for[rights[node]]
        if node in roots or left in children or right in children or values[left] != values[right]:
            children[node] = left, right
        else:
            stands_for[node] = left
    return children


def _test(feature: Feature, slot: int, threshold: float, missing_left: bool) -> tuple[Test, bool]:
    """Return a split's test, and whether the rows that pass it go left."""
    codes = feature.codes
    if codes is None or feature.values is not None:
        return Test(slot, ">" if missing_left else "<=", float(threshold)), not missing_left
    values = feature.lookup(codes).astype(float)
    left = np.where(np.isnan(values), missing_left, values <= threshold)
    others_left = left[codes.count]
    listed = tuple(np.flatnonzero(left != others_left).tolist())
    return Test(slot, "in", codes=listed), not others_left
