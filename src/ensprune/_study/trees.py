"""Bagged Gini trees: fully grown, stopped by a χ² rule, or with random features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from ensprune._study.bags import Bags
from ensprune._utils.arrays import Array, Floats, Indices, ratio


def grow(
    bags: Bags, other: Floats, threshold: float | None = None, max_features: Any = None
) -> Iterator[Array]:
    """Yield each tree's class shares for the rows of `other`."""
    # Converted once, so that scikit-learn can skip its checks for each tree.
    train = np.asfortranarray(bags.X, np.float32)
    queries = np.ascontiguousarray(other, np.float32)
    for counts, seed in zip(bags.counts, bags.seeds, strict=True):
        model = DecisionTreeClassifier(max_features=max_features, random_state=seed)
        with config_context(skip_parameter_validation=True):
            model.fit(train, bags.y, sample_weight=counts.astype(float), check_input=False)
        tree = model.tree_
        shares = np.zeros((tree.node_count, bags.n_classes), np.float32)
        shares[:, model.classes_] = tree.value[:, 0]
        if threshold is not None:
            shares = shares[_answering_nodes(tree, threshold)]
        yield shares.take(tree.apply(queries), axis=0)


def _answering_nodes(tree: Any, threshold: float) -> Indices:
    """Map each node to the highest node above it whose split is too weak, or else to itself.

    A split depends only on the rows that reach it, so this is the same as stopping there.
    """
    weak = _chi_squared(tree) < threshold - 1e-9  # small tables often give exactly 1
    left = tree.children_left
    right = tree.children_right
    answering = np.arange(tree.node_count)
    level = np.zeros(1, np.intp)
    while len(level := level[left[level] >= 0]):
        stopped = level[weak[answering[level]]]
        answering[left[stopped]] = answering[right[stopped]] = answering[stopped]
        level = np.concatenate([left[level], right[level]])
    return answering


def _chi_squared(tree: Any) -> Floats:
    """Return Pearson's statistic for each split's table of side by class; 0 for a leaf."""
    shares = tree.value[:, 0]
    size = tree.weighted_n_node_samples
    left = tree.children_left
    right = tree.children_right
    gaps = ratio((shares[left] - shares[right]) ** 2, shares).sum(axis=1)
    return np.asarray(gaps * size[left] * size[right] / size)
