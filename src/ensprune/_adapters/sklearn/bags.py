"""Recover which training rows each member drew, and check that the given rows are those."""

from typing import Any

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import NDArray

from ensprune._adapters.family import Family
from ensprune._adapters.sklearn.bagging import Bagging
from ensprune._adapters.sklearn.leaves import node_values
from ensprune._adapters.wrappers import Unwrapped
from ensprune._pool.pool import Pool
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.spelling import parameter

# A step such as PCA can round differently in fit and transform, and move a row across a split.
_ALLOWED_MISFIT = 0.02
# Before 1.8, a tree sends a few rows with missing values another way in fit than in predict.
_MISROUTES_MISSING = [int(part) for part in sklearn.__version__.split(".")[:2]] < [1, 8]
_ALLOWED_IF_MISROUTED = 0.12


def bag_counts(family: Family, wrappers: Unwrapped, n_rows: int) -> NDArray[Any]:
    """Count how often each member drew each training row, or say why that cannot be done."""
    asked, hold_out = _phrases()
    if steps := wrappers.resampling_steps():
        raise InputError(
            f"{asked} cannot work behind the resampling step {listing(steps)}: the "
            f"members drew from other rows than X. Instead, {hold_out}."
        )
    if family.n_training_rows is None:
        raise InputError(
            f"{asked} needs each member's bootstrap sample, which only "
            "scikit-learn's forests and Bagging keep, and not after warm_start or an earlier "
            f"pruning. Instead, {hold_out}."
        )
    if family.n_training_rows != n_rows:
        raise InputError(
            f"{asked} needs the {family.n_training_rows} rows that the model was "
            f"fitted on, in the same order, but got {n_rows}. Pass those, or {hold_out}."
        )
    counts: NDArray[Any] = np.empty((len(family.members), n_rows), dtype=np.uint8)
    for member, bag in enumerate(family.bags()):
        drawn = np.bincount(bag, minlength=n_rows)
        counts = counts.astype(
            np.promote_types(counts.dtype, np.min_scalar_type(drawn.max())), copy=False
        )
        counts[member] = drawn
    if counts.all():
        raise InputError(
            f"{asked} needs out-of-bag rows, but every member saw every row. Fit the "
            f"model with bootstrap=True, or {hold_out}."
        )
    return counts


def check_training_rows(family: Family, wrappers: Unwrapped, rows: Any, pool: Pool) -> None:
    """Raise unless the rows are the training rows in their order; warn where that is too little."""
    asked, hold_out = _phrases()
    counts = pool.bag_counts
    y = pool.y
    assert counts is not None
    supervised = wrappers.supervised_steps()
    # A supervised step may cross-fit, giving the members other values than it gives now.
    same = _same_rows(family, rows, y, counts, compare_x=not supervised)
    if same is False:
        raise InputError(
            f"{asked}, but the rows do not match what the members were fitted on. The "
            "rows may be shuffled or changed, or the model grown by warm_start on other rows. "
            f"Pass the training rows in their original order, or {hold_out}."
        )
    if supervised:
        warn(
            f"The step {listing(supervised)} saw y for every training row, so with "
            f"{asked} out-of-bag results are too good. For honest ones, {hold_out}."
        )
    elif same is None:
        warn(
            f"{asked}, but the order of the rows cannot be confirmed, since the fit of "
            "the base learner cannot be repeated. Make sure that they are in training order."
        )
    if pool.classes is not None and len(unseen := np.setdiff1d(y, y[~counts.all(axis=0)])):
        warn(
            f"Class {listing(pool.classes[unseen])} has no out-of-bag rows, so with "
            f"{asked} the selection is blind to it. To count it, {hold_out}."
        )


def _phrases() -> tuple[str, str]:
    """Return what the user asked for, and what to do instead."""
    instead = f"pass held-out rows, without {parameter('training_rows')}"
    return parameter("training_rows", True), instead


def _same_rows(
    family: Family, rows: Any, y: NDArray[Any], counts: NDArray[Any], compare_x: bool
) -> bool | None:
    if isinstance(family, Bagging) and not family.of_trees:
        return family.matches_refit(rows, y) if compare_x else None
    if not all(root_matches(family, member, y, drawn) for member, drawn in enumerate(counts)):
        return False
    if not compare_x:
        return True
    sample = np.unique(np.linspace(0, len(counts) - 1, 8).astype(int))
    misrouted = _MISROUTES_MISSING and np.any(pd.isna(rows))
    allowed = _ALLOWED_IF_MISROUTED if misrouted else _ALLOWED_MISFIT
    return all(leaf_misfit(family, m, rows, y, counts[m] > 0) <= allowed for m in sample)


def root_matches(family: Family, member: int, y: NDArray[Any], drawn: NDArray[Any]) -> bool:
    """Compare the class counts or the mean at a tree's root with its bag's, if unweighted."""
    tree = family.members[member]
    n_classes = len(family.classes)
    total = tree.tree_.weighted_n_node_samples[0]
    if total != drawn.sum() or any(getattr(m, "class_weight", None) for m in (tree, family.model)):
        return True
    if family.regression:
        gap = abs(tree.tree_.value[0, 0, 0] - drawn @ y / total)
        return tree.criterion == "absolute_error" or bool(gap <= 1e-7 * np.abs(y).max())
    root = node_values(tree, [0], n_classes)[0] * total
    is_leaf = tree.tree_.node_count == 1  # Hard voting may have rewritten it.
    return is_leaf or np.allclose(root, np.bincount(y, drawn, n_classes), rtol=0, atol=1e-3)


def leaf_misfit(
    family: Family, member: int, rows: Any, y: NDArray[Any], in_bag: NDArray[np.bool_]
) -> float:
    """Return the share of a tree's own rows that the bag fails to bring back to their leaves.

    This needs no weights, and sees a shuffle within classes, which leaves the root unchanged.
    """
    tree = family.members[member]
    n_classes = len(family.classes)
    leaves = np.flatnonzero(tree.tree_.children_left < 0)
    if family.regression:
        return _value_misfit(tree, leaves, family.leaves(member, rows)[in_bag], y[in_bag])
    cells = (family.leaves(member, rows) * n_classes + y)[in_bag]
    found = np.bincount(cells, minlength=tree.tree_.node_count * n_classes)
    found = found.reshape(-1, n_classes)[leaves]
    missing = np.maximum(tree.tree_.n_node_samples[leaves] - found.sum(axis=1), 0).sum()
    if tree.monotonic_cst is None:  # A constraint gives a leaf shares of classes it never held.
        missing += np.sum((node_values(tree, leaves, n_classes) > 0) & (found == 0))
    return float(missing / tree.tree_.n_node_samples[0])


def _value_misfit(tree: Any, leaves: NDArray[Any], reached: NDArray[Any], y: NDArray[Any]) -> float:
    """Under any weights, a leaf's value lies between the least and the greatest of its rows."""
    nodes = tree.tree_
    found = np.bincount(reached, minlength=nodes.node_count)[leaves]
    missing = np.maximum(nodes.n_node_samples[leaves] - found, 0).sum()
    if tree.monotonic_cst is None:
        gap = y - nodes.value[reached, 0, 0]
        slack = 1e-7 * np.abs(y).max()
        between = np.intersect1d(reached[gap <= slack], reached[gap >= -slack])
        missing += len(leaves) - len(between)
    return float(missing / nodes.n_node_samples[0])
