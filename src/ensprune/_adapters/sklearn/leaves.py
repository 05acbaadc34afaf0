"""Read and rewrite the leaves of scikit-learn's trees."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._adapters.family import Family
from ensprune._evaluate.metrics import winners
from ensprune._pool.storage import Coded
from ensprune._utils.limits import check_pool
from ensprune._utils.threads import spread


def node_values(tree: Any, nodes: Any, n_classes: int) -> NDArray[np.float64]:
    """Return the probabilities at some nodes, with a column for each of the ensemble's classes."""
    values: NDArray[np.float64] = tree.tree_.value[:, 0].take(nodes, axis=0)
    return aligned(values, tree.classes_, n_classes)


def aligned(proba: NDArray[Any], known: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Spread a member's columns, for the class codes it knows, over all classes."""
    if len(known) == n_classes:
        return proba
    full = np.zeros((len(proba), n_classes))
    full[:, np.asarray(known, dtype=np.intp)] = proba
    return full


def tree_predictions(family: Family, rows: Any, n_jobs: int | None, progress: bool) -> Coded:
    """Code each tree's prediction on each row, never holding members × rows × classes.

    The table opens with one certain entry a class. Votes and pure leaves share those, so fully
    grown trees add nothing to it.
    """
    if family.regression:
        return _leaf_values(family, rows, n_jobs, progress)
    n_classes = len(family.classes)

    def ask(member: int) -> tuple[NDArray[Any], NDArray[np.float64]]:
        tree = family.members[member]
        leaves = family.leaves(member, rows)
        return _code_leaves(tree, leaves, n_classes, family.hard)

    dtype = np.min_scalar_type(n_classes - 1) if family.hard else np.dtype(np.int32)
    check_pool(len(family.members), rows.shape[0], dtype.itemsize, 8 * n_classes**2)
    codes = np.empty((len(family.members), rows.shape[0]), dtype)
    tables = [np.eye(n_classes)]
    offset = 0
    answers = spread(ask, range(len(codes)), n_jobs, "Predicting", progress)
    for member, (own, mixed) in enumerate(answers):
        codes[member] = own + (own >= n_classes) * offset if len(mixed) else own
        tables.append(mixed)
        offset += len(mixed)
    return Coded(codes) if family.hard else Coded(codes, np.concatenate(tables))


def _leaf_values(family: Family, rows: Any, n_jobs: int | None, progress: bool) -> Coded:
    """Code regression trees by the leaves that the rows reach."""

    def ask(member: int) -> tuple[NDArray[Any], NDArray[np.float64]]:
        tree = family.members[member].tree_
        leaves = family.leaves(member, rows)
        reached = np.zeros(tree.node_count, dtype=bool)
        reached[leaves] = True
        return (np.cumsum(reached) - 1).take(leaves), tree.value[reached, 0, 0]

    check_pool(len(family.members), rows.shape[0], 4)
    codes = np.empty((len(family.members), rows.shape[0]), np.int32)
    tables = []
    offset = 0
    answers = spread(ask, range(len(codes)), n_jobs, "Predicting", progress)
    for member, (own, values) in enumerate(answers):
        codes[member] = own + offset
        tables.append(values)
        offset += len(values)
    return Coded(codes, np.concatenate(tables))


def _code_leaves(
    tree: Any, leaves: NDArray[np.intp], n_classes: int, hard: bool
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Return a code for each row, and the mixed leaves, whose codes start at `n_classes`."""
    reached = np.zeros(tree.tree_.node_count, dtype=bool)
    reached[leaves] = True
    nodes = np.flatnonzero(reached)
    values = node_values(tree, nodes, n_classes)
    code = np.empty(len(reached), dtype=np.int32)
    if hard:
        code[nodes] = winners(values)
        return code.take(leaves), np.empty((0, n_classes))
    pure, label = np.divmod(np.flatnonzero(values == 1), n_classes)
    mixed = np.ones(len(nodes), dtype=bool)
    mixed[pure] = False
    code[nodes[pure]] = label
    code[nodes[mixed]] = n_classes + np.arange(len(nodes) - len(pure))
    return code.take(leaves), values[mixed]


def harden(trees: Iterable[Any]) -> None:
    """Make every leaf certain of its class, in place, so that a mean of trees counts votes."""
    for tree in trees:
        values = tree.tree_.value[:, 0]
        leaves = tree.tree_.children_left < 0
        values[leaves] = np.eye(values.shape[1])[winners(values[leaves])]
