"""Write trees as nested choices, in functions that are small enough for any compiler."""

from typing import NamedTuple

import numpy as np

from ensprune._export.branches import Branches, Test
from ensprune._export.code.syntax import Lines, Syntax
from ensprune._export.code.tables import Rows
from ensprune._trees import FlatTrees

_MOST_DEPTH = 40  # Parsers recurse, and Python's takes only 200 nested brackets.


class Term(NamedTuple):
    """One tree. Its lines give what it adds to a score, or else a row of the table LEAVES."""

    score: int
    lines: Lines


class TreeCode:
    """The `groups` of trees, each for one function, and the `functions` that they call."""

    def __init__(self, branches: Branches, places: list[int], syntax: Syntax) -> None:
        """`places` says where in x each slot lies."""
        self._branches = branches
        self._places = places
        self.places_read = set(places[: len(branches.slots)])
        self._syntax = syntax
        self._sets: dict[tuple[int, ...], int] = {}
        trees = branches.trees
        self._leaves, leaf_rows = _leaf_texts(trees, syntax)
        apart, sizes = _cut_apart(trees, syntax.most_nodes)
        roots = trees.starts[:-1].tolist()
        if not syntax.has_conditional:
            apart.update(roots)
        splits = [node for node in sorted(apart) if not branches.is_leaf(node)]
        self._apart = {node: number for number, node in enumerate(splits)}
        self.functions = [self._body(node) for node in self._apart]
        self.groups: list[list[Term]] = []
        room = -1.0
        for root, score in zip(roots, trees.column.tolist(), strict=True):
            size = sizes[root] + 1
            if size > room:
                self.groups.append([])
                room = syntax.most_nodes
            self.groups[-1].append(Term(score, self._expression(root)))
            room -= size
        tables: dict[str, Rows] = {"SETS": [[*codes] for codes in self._sets], "LEAVES": leaf_rows}
        self.tables = {name: rows for name, rows in tables.items() if rows}

    def _expression(self, node: int) -> Lines:
        if node in self._apart:
            return [self._syntax.call.format(self._apart[node])]
        return [self._leaves[node]] if self._branches.is_leaf(node) else self._body(node)

    def _body(self, node: int) -> Lines:
        cases, last = self._branches.chain(node, ends=self._apart)
        written = [(self._test(test), self._expression(then)) for test, then in cases]
        return self._syntax.choice(written, *self._expression(last))

    def _test(self, test: Test) -> str:
        cell = self._syntax.cell.format(self._places[test.slot])
        if test.relation == "in":
            return self._syntax.among(cell, test.codes, self._sets)
        return f"{cell} {test.relation} {self._syntax.number(test.threshold)}"


def _leaf_texts(trees: FlatTrees, syntax: Syntax) -> tuple[dict[int, str], Rows]:
    """Spell each leaf's value or, if it has several, its row in a table. Return that table too."""
    leaves = np.flatnonzero(trees.is_leaf)
    values = trees.value[leaves].astype(float)
    if values.shape[1] == 1:
        return dict(zip(leaves.tolist(), map(syntax.number, values[:, 0]), strict=True)), []
    table, rows = np.unique(values, axis=0, return_inverse=True)
    return dict(zip(leaves.tolist(), map(str, rows.ravel()), strict=True)), table.tolist()


def _cut_apart(trees: FlatTrees, most_nodes: float) -> tuple[set[int], list[int]]:
    """Choose the splits that get a function of their own. Also count what is left below each."""
    apart = set()
    sizes = [1] * trees.n_nodes
    depths = [0] * trees.n_nodes
    right = trees.right.tolist()
    for node in np.flatnonzero(trees.is_split)[::-1].tolist():
        children = node + 1, right[node]
        for child in children:
            if sizes[child] >= most_nodes / 2 or depths[child] >= _MOST_DEPTH:
                apart.add(child)
                sizes[child] = 1
                depths[child] = 0
        sizes[node] = 1 + sum(sizes[child] for child in children)
        depths[node] = 1 + max(depths[child] for child in children)
    return apart, sizes
