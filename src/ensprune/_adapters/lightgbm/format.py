"""Flat trees from LightGBM's text model, and back."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from ensprune._adapters.lightgbm.files import END_OF_TREES, Fields, ModelText, fields
from ensprune._task import Link
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import (
    assemble,
    category_table,
    from_bitsets,
    statistics,
    to_bitsets,
    with_inner_values,
)
from ensprune._utils.arrays import Array, Floats

# The parts of a split's decision_type: two flags, then what counts as missing.
_CATEGORICAL = 1
_DEFAULT_LEFT = 2
_ZERO_IS_MISSING = 4
_NAN_IS_MISSING = 8


class Nodes:
    """A model's nodes end to end: each tree's splits, then its leaves."""

    def __init__(self, text: ModelText) -> None:
        self._text = text
        self._trees = [fields(block) for block in text.blocks]
        self.linear = any(tree.get("is_linear") == "1" for tree in self._trees)
        n_splits = np.array([int(tree["num_leaves"]) - 1 for tree in self._trees], np.intp)
        self._sizes = 2 * n_splits + 1
        self._tree_of = np.repeat(np.arange(len(n_splits)), self._sizes)
        self._first_leaf = n_splits[self._tree_of]
        roots = np.cumsum(self._sizes) - self._sizes
        self._split = np.arange(len(self._tree_of)) - roots[self._tree_of] < self._first_leaf
        self._feature = self._gather("split_feature").astype(np.int32)
        self._decision = self._gather("decision_type").astype(int)

    def missing_columns(self) -> tuple[Array, Array]:
        """Mark the columns in which a threshold reads 0 as missing, and those where only NaN is."""
        columns = np.arange(self._text.n_features)
        numeric = (self._decision & _CATEGORICAL) == 0
        by_zero = self._feature[numeric & (self._decision & _ZERO_IS_MISSING > 0)]
        by_nan = self._feature[~numeric | (self._decision & _NAN_IS_MISSING > 0)]
        return np.isin(columns, by_zero), np.isin(columns, by_nan)

    def flat(self, link: Link) -> FlatTrees:
        """Return the trees in flat form. The intercept stays inside each score's first tree."""
        n_scores = self._text.n_scores
        threshold = self._gather("threshold")
        category_set, goes_left = category_table(self._sets(threshold), len(threshold))
        # A split that knows no missing values reads NaN as zero.
        knows_missing = self._decision & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
        missing_left = np.where(knows_missing, self._decision & _DEFAULT_LEFT, threshold >= 0)
        averages = "average_output" in self._text.head.split("\n")
        n_averaged = max(len(self._trees) // n_scores, 1) if averages else 1
        flat = assemble(
            sizes=self._sizes,
            left=self._child("left_child"),
            right=self._child("right_child"),
            feature=self._feature,
            threshold=threshold,
            missing_left=(missing_left > 0) & (category_set < 0),
            category_set=category_set,
            cover=self._gather("internal_count", "leaf_count"),
            value=self._gather(None, "leaf_value") * (_sigmoid(self._text) / n_averaged),
            column=np.arange(len(self._trees)) % n_scores,
            base=np.zeros(n_scores),
            link=link,
            goes_left=goes_left,
        )
        return with_inner_values(flat)

    def _sets(self, threshold: Floats) -> dict[int, tuple[int, ...]]:
        """Map each categorical split to the codes that go left. Its threshold numbers its set."""
        listed = [_category_sets(tree) for tree in self._trees]
        nodes = np.flatnonzero(self._decision & _CATEGORICAL).tolist()
        return {node: listed[self._tree_of[node]][int(threshold[node])] for node in nodes}

    def _gather(self, split: str | None, leaf: str | None = None) -> Floats:
        """Read one field of every node, with 0 where the file has none."""
        values = np.zeros(len(self._split))
        if split:
            words = " ".join(tree[split] for tree in self._trees if tree["num_leaves"] != "1")
            values[self._split] = np.array(words.split(), float)
        if leaf:
            words = " ".join(tree.get(leaf) or "0" for tree in self._trees)
            values[~self._split] = np.array(words.split(), float)
        return values

    def _child(self, name: str) -> Array:
        """Read children, of which leaf i is spelt ~i, as positions within their tree."""
        child = self._gather(name).astype(np.int32)
        position = np.where(child < 0, self._first_leaf + ~child, child)
        return np.where(self._split, position, -1)


def write_model(like: ModelText, trees: FlatTrees, zero_missing: Array, n_categories: Array) -> str:
    """Return the text of a model with other trees, which are in whole rounds and have no base."""
    nodes = statistics(trees)
    value = nodes.value[:, 0] / _sigmoid(like)
    split = trees.is_split
    # At a categorical split LightGBM sends NaN right, with every code that is not listed.
    swapped = trees.categorical & trees.missing_left
    left = np.where(swapped, trees.right, np.arange(1, trees.n_nodes + 1))
    right = np.where(swapped, np.arange(1, trees.n_nodes + 1), trees.right)
    missing = np.where(zero_missing[trees.feature * split], _ZERO_IS_MISSING, _NAN_IS_MISSING)
    decision = missing | _DEFAULT_LEFT * trees.missing_left
    decision[trees.categorical] = _CATEGORICAL | _NAN_IS_MISSING
    n_codes = max(trees.goes_left.shape[1] - 1, n_categories.max(initial=1))
    blocks = []
    for tree in range(trees.n_trees):
        own = np.arange(trees.starts[tree], trees.starts[tree + 1])
        splits = own[split[own]]
        leaves = own[~split[own]]
        number = np.where(split[own], np.cumsum(split[own]) - 1, -np.cumsum(~split[own], dtype=int))
        by_category = trees.category_set[splits] >= 0
        sets = splits[by_category]
        threshold = trees.threshold[splits].astype(float)
        threshold[by_category] = np.arange(len(sets))
        entries: dict[str, Any] = {
            "num_leaves": len(leaves),
            "num_cat": len(sets),
            "split_feature": trees.feature[splits],
            "split_gain": nodes.gain[splits],
            "threshold": threshold,
            "decision_type": decision[splits],
            "left_child": number[left[splits] - own[0]],
            "right_child": number[right[splits] - own[0]],
            "leaf_value": value[leaves],
            "leaf_weight": nodes.count[leaves],
            "leaf_count": nodes.count[leaves],
            "internal_value": value[splits],
            "internal_weight": nodes.count[splits],
            "internal_count": nodes.count[splits],
        }
        if len(sets):
            listed = to_bitsets(trees.left_codes(sets, n_codes) != swapped[sets, None])
            bitsets = [words[: np.flatnonzero(words).max(initial=0) + 1] for words in listed]
            entries["cat_boundaries"] = np.cumsum([0, *map(len, bitsets)])
            entries["cat_threshold"] = np.concatenate(bitsets)
        lines = "".join(f"{name}={_spell(values)}\n" for name, values in entries.items())
        blocks.append(f"Tree={tree}\n{lines}is_linear=0\nshrinkage=1\n")
    # Every scale is in the values now, and the trees' lengths have changed.
    head = re.sub(r"(?m)^(tree_sizes=.*|average_output)\n", "", like.head + "\n").strip()
    n_rounds = trees.n_trees // like.n_scores
    footer = re.sub(r"(?m)^\[boosting: .*", "[boosting: gbdt]", like.footer)
    footer = re.sub(r"(?m)^\[num_iterations: .*", f"[num_iterations: {n_rounds}]", footer)
    return "\n\n".join([head, *blocks]) + "\n" + END_OF_TREES + footer


def _sigmoid(text: ModelText) -> float:
    """Return the factor between LightGBM's scores and log odds."""
    found = re.search(r"sigmoid:(\S+)", text.header.get("objective", ""))
    return float(found[1]) if found else 1.0


def _category_sets(tree: Fields) -> list[tuple[int, ...]]:
    ends = map(int, tree.get("cat_boundaries", "").split())
    words = np.array(tree.get("cat_threshold", "").split(), np.uint32)
    marked = (from_bitsets(words[first:end]) for first, end in pairwise(ends))
    return [tuple(np.flatnonzero(own).tolist()) for own in marked]


def _spell(values: Any) -> str:
    return " ".join(map(repr, np.atleast_1d(values).tolist()))
