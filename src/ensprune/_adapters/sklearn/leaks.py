"""Notice training rows that were passed as if held out.

A high score is no evidence, since some data is easy. Each test here looks for a trace that only
the training rows leave. Silence does not prove that the rows are new.
"""

from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from ensprune._adapters.family import Family
from ensprune._adapters.sklearn.adaboost import AdaBoost
from ensprune._adapters.sklearn.bagging import Bagging
from ensprune._adapters.sklearn.bags import leaf_misfit, root_matches
from ensprune._adapters.sklearn.leaves import node_values
from ensprune._evaluate.metrics import winners
from ensprune._table import Table

# Samples of the members and the rows keep the cost flat.
_MEMBERS = 100
_ROWS = 500
_MIN_WITNESSES = 12
_MAX_WITNESSES = 40
_ROUNDS = 5  # of boosting; new rows can match the errors of fewer by luck


def were_trained_on(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Say whether a forest, Bagging or AdaBoost seems to have been fitted on these rows."""
    if isinstance(family, AdaBoost):
        return _errors_recur(family, rows, y)
    same_length = family.n_training_rows == len(y)
    if family.of_trees:
        in_any_order = _values_recalled if family.regression else _memorised
        return (same_length and _fill_the_leaves(family, rows, y)) or in_any_order(family, rows, y)
    if not isinstance(family, Bagging):
        return False
    return _stored_as_neighbours(family, rows) or (
        same_length and (_better_in_bag(family, rows, y) or _train_the_same(family, rows, y))
    )


def _errors_recur(family: AdaBoost, rows: Any, y: NDArray[Any]) -> bool:
    """Does boosting on these rows, in any order, give the errors that the first rounds recorded?"""
    model = family.model
    weights = np.ones(len(y))
    for member in range(min(len(family.members), _ROUNDS)):
        wrong = family.output(member, rows) != y
        if abs(np.average(wrong, weights=weights) - model.estimator_errors_[member]) > 1e-9:
            return False
        weights *= np.exp(model.estimator_weights_[member] * (wrong - 1.0))
        weights /= weights.sum()
    return len(family.members) >= _ROUNDS


def _masks(family: Family, count: int) -> Any:
    """Yield, for the first members, whether each training row is in the bag."""
    for bag in islice(family.bags(), count):
        yield np.bincount(bag, minlength=family.n_training_rows or 0) > 0


def _fill_the_leaves(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Do the bags of these rows give each leaf exactly the rows that it was grown on?"""
    telling = False
    for member, bag in enumerate(islice(family.bags(), 8)):
        drawn = np.bincount(bag, minlength=len(y))
        if leaf_misfit(family, member, rows, y, drawn > 0) > 0:
            return False
        if not root_matches(family, member, y, drawn):
            return False
        # With one pure leaf a class, any rows with the same labels would fit.
        tree = family.members[member].tree_
        cells = int(np.count_nonzero(tree.value[tree.children_left < 0]))
        telling |= cells > max(len(family.classes), 1)
    return telling


def _better_in_bag(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Are members right on a row far more often when its position is in their bag?"""
    in_bag = np.array(list(_masks(family, _MEMBERS // 2)))
    outputs = (family.output(member, rows) for member in range(len(in_bag)))
    if family.regression:
        right = np.array([-np.abs(output - y) for output in outputs])
    else:
        right = np.array([(output if family.hard else winners(output)) == y for output in outputs])
    products = (right - right.mean(axis=0)) * (in_bag - in_bag.mean(axis=0))
    return bool(products.sum() > 6 * np.sqrt(np.square(products).sum()))


def _train_the_same(family: Bagging, rows: Any, y: NDArray[Any]) -> bool:
    """Does the first bag of these rows give the first member again, where another bag does not?

    The other bag has the same labels, so a fit that any such rows would give is no evidence.
    """
    bag = next(family.bags())
    own = family.response(rows)
    if len(np.unique(own, axis=0)) < _MIN_WITNESSES or not np.isfinite(own).all():
        return False
    again = family.refitted_response(rows, y, bag)
    if again is None or again.shape != own.shape or np.abs(again - own).mean() > 1e-3 * own.std():
        return False
    strata = np.zeros(len(y)) if family.regression else y
    swapped = np.empty(len(y), np.intp)
    shuffled = np.lexsort((np.random.default_rng(0).random(len(y)), strata))
    swapped[np.argsort(strata, kind="stable")] = shuffled
    other = family.refitted_response(rows, y, swapped[bag])
    if other is None or other.shape != own.shape:
        return False
    beyond_rounding = 1e-5 * np.abs(own).max()
    differs = np.abs(other - own).max(axis=1) > max(
        200 * np.abs(again - own).max(), beyond_rounding
    )
    return bool(differs.sum() >= _MIN_WITNESSES)


def _stored_as_neighbours(family: Bagging, rows: Any) -> bool:
    """Look for the rows, in any order and number, among those that a k-NN member holds."""
    first = family.members[0]
    n_training = family.n_training_rows
    if not isinstance(first, KNeighborsClassifier | KNeighborsRegressor) or n_training is None:
        return False
    _, once = np.unique(next(family.bags()), return_index=True)
    sample = np.linspace(0, rows.shape[0] - 1, min(rows.shape[0], _ROWS)).astype(np.intp)
    given = _row_keys(family.columns(0, rows[sample]))
    return _recur(_row_keys(first._fit_X[once]), given, len(once) / n_training)


def _row_keys(rows: Any) -> list[bytes]:
    if not Table.of(rows).is_sparse:
        return [row.tobytes() for row in np.asarray(rows, dtype=float)]
    rows = rows.tocsr().astype(float).sorted_indices()
    spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
    return [np.r_[rows.indices[span], rows.data[span]].tobytes() for span in spans]


def _values_recalled(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Does a regression tree give back, exactly, values of y that it met only once?"""
    tree = family.members[0].tree_
    values = tree.value[:, 0, 0]
    leaves = tree.children_left < 0
    reached = values[family.leaves(0, rows)]
    recalled = np.where(np.isclose(reached, y, rtol=1e-12, atol=0), reached, np.nan)
    stored = np.repeat(values[leaves], tree.n_node_samples[leaves])
    in_bag = len(stored) / (family.n_training_rows or len(stored))
    # Rounding in a leaf's mean must not make equal values of y look distinct.
    old, new = ([f"{value:.12g}" for value in part.tolist()] for part in (stored, recalled))
    return _recur(old, new, in_bag)


def _recur(stored: list[Any], given: list[Any], in_bag: float) -> bool:
    """Do items stored once come back about as often as training rows would bring them?

    New rows repeat such an item at twice the rate at which items were stored twice (Good, 1953).
    """
    counts = Counter(stored)
    times = Counter(counts.values())
    found = sum(counts[item] == 1 for item in set(given))
    if_new = len(given) * 2 * (times[2] + 1) / len(stored)
    if_training = len(given) * in_bag * times[1] / len(stored)
    return found >= max(_MIN_WITNESSES + 2 * if_new, 0.6 * if_training)


def _memorised(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Look for training rows in any order and number.

    A tree that gives a row's class no probability cannot have been fitted on that row.
    """
    sample = np.linspace(0, len(y) - 1, min(len(y), _ROWS)).astype(np.intp)
    rows = rows[sample]
    y = y[sample]
    trees = family.members[:_MEMBERS]
    denied = np.empty((len(y), len(trees)), dtype=bool)
    for member, tree in enumerate(trees):
        values = node_values(tree, family.leaves(member, rows), len(family.classes))
        denied[:, member] = values[np.arange(len(y)), y] == 0
    if denied.any():
        return _denials_fit_bags(family, denied)
    # The share of rows that got a leaf of their own is about the rate at which new rows are
    # denied (Good, 1953). Where many denials are due and none comes, the rows are not new.
    alone = [np.sum(t.tree_.n_node_samples == 1) / t.tree_.n_node_samples[0] for t in trees]
    pure = all(not t.tree_.impurity[t.tree_.children_left < 0].max() > 1e-9 for t in trees)
    return pure and len(trees) >= 5 and float(np.mean(alone)) * len(y) > _MIN_WITNESSES


def _denials_fit_bags(family: Family, denied: NDArray[np.bool_]) -> bool:
    """For each much-denied row, is there a training row that all its deniers left out?"""
    n_training = family.n_training_rows
    if n_training is None or denied.mean(axis=1).max() > 0.8:
        return False
    left_out = 1 - next(_masks(family, 1)).mean()
    patterns = np.unique(denied, axis=0)
    patterns = patterns[np.argsort(-patterns.sum(axis=1), kind="stable")[:_MAX_WITNESSES]]
    patterns = patterns[n_training * left_out ** patterns.sum(axis=1) < 0.5]  # Beyond luck.
    if left_out == 0 or len(patterns) < _MIN_WITNESSES:
        return False
    possible = np.ones((len(patterns), n_training), dtype=bool)
    for deniers, in_bag in zip(patterns.T, _masks(family, _MEMBERS), strict=True):
        possible[deniers] &= ~in_bag
        if not possible.any(axis=1).all():
            return False
    # New rows that lie close to one training row all point to it, and count once.
    return len(np.unique(possible.argmax(axis=1))) >= _MIN_WITNESSES
