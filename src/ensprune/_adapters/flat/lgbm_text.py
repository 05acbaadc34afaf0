"""LightGBM's text model format."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from ensprune._adapters.flat import rounds
from ensprune._trees.assemble import assemble, children, with_inner_values
from ensprune._trees.flat import FlatTrees, Link
from ensprune._utils.arrays import Array, Floats

_Fields = dict[str, str]

# The parts of a split's decision_type: two flags, then what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING, _ZERO_IS_MISSING, _NAN_IS_MISSING = 12, 4, 8

_END = "end of trees"


class ModelFile:
    """A parsed model. A node's `origin` counts through each tree's splits, then its leaves."""

    def __init__(self, text: str) -> None:
        body, _, self._footer = text.partition(f"\n{_END}\n")
        head, *blocks = body.split("\nTree=")
        self.header = _fields(head)
        # Scales go into the written values, and the trees' lengths change.
        self._head = re.sub(r"(?m)^(tree_sizes=.*|average_output)\n", "", head + "\n").strip()
        self.n_scores = int(self.header["num_tree_per_iteration"])
        sigmoid = re.search(r"sigmoid:(\S+)", self.header.get("objective", ""))
        self._sigmoid = float(sigmoid[1]) if sigmoid else 1.0
        averages = "average_output" in head.split("\n")
        self._scale = self._sigmoid / (max(len(blocks) // self.n_scores, 1) if averages else 1)

        trees = [_fields(block) for block in blocks]
        if any(tree.get("is_linear") == "1" for tree in trees):
            raise rounds.refusal("LightGBM", "linear_tree", "Train with constant leaves.")
        n_splits = np.array([int(tree["num_leaves"]) - 1 for tree in trees], int)
        self._starts = np.append(0, np.cumsum(2 * n_splits + 1))
        tree_of = np.repeat(np.arange(len(trees)), 2 * n_splits + 1)
        self._first_leaf = n_splits[tree_of]
        self._splits = np.arange(len(tree_of)) - self._starts[tree_of] < self._first_leaf

        self._left, self._right = (
            self._child(trees, f"{side}_child") for side in ("left", "right")
        )
        self._feature = self._gather(trees, "split_feature").astype(np.int32)
        self._decision = self._gather(trees, "decision_type").astype(int)
        self._threshold = self._gather(trees, "threshold")
        self._gain = self._gather(trees, "split_gain")
        self._value = self._gather(trees, None, "leaf_value")
        self._weight = self._gather(trees, "internal_weight", "leaf_weight")
        self._count = self._gather(trees, "internal_count", "leaf_count").astype(int)

        by_category = (self._decision & _CATEGORICAL) > 0
        bitsets = [_bitsets(tree) for tree in trees]
        self._bitset = {
            node: bitsets[tree_of[node]][int(self._threshold[node])]
            for node in np.flatnonzero(by_category).tolist()
        }
        missing = np.where(by_category, _NAN_IS_MISSING, self._decision & _MISSING)
        self.categorical = set(self._feature[by_category].tolist())
        self.zero_missing = set(self._feature[missing == _ZERO_IS_MISSING].tolist())
        by_threshold = set(self._feature[self._splits & ~by_category].tolist())
        nan_missing = set(self._feature[missing == _NAN_IS_MISSING].tolist())
        if self.zero_missing & nan_missing or self.categorical & by_threshold:
            remedy = "Keep zero_as_missing and categorical_feature the same throughout training."
            raise rounds.refusal("LightGBM", "a feature that is read in two ways", remedy)

    def parameter(self, name: str) -> str:
        """Return a training parameter's text, which is empty if the file has none."""
        found = re.search(rf"(?m)^\[{name}: (.*)\]$", self._footer)
        return found[1] if found else ""

    def read(self, link: Link) -> FlatTrees:
        """Return the trees in flat form. The intercept stays inside each score's first tree."""
        decision = self._decision
        # A split that knows no missing values reads NaN as zero.
        missing_left = np.where(decision & _MISSING, decision & _DEFAULT_LEFT, self._threshold >= 0)
        codes = {bitset: _codes(bitset) for bitset in set(self._bitset.values())}
        sets = {node: codes[bitset] for node, bitset in self._bitset.items()}
        category_set, goes_left = rounds.category_table(sets, len(decision))
        return assemble(
            left=np.split(self._left, self._starts[1:-1]),
            right=np.split(self._right, self._starts[1:-1]),
            feature=self._feature,
            threshold=self._threshold,
            missing_left=(missing_left > 0) & (category_set < 0),
            category_set=category_set,
            value=self._value * self._scale,
            column=np.arange(len(self._starts) - 1) % self.n_scores,
            base=np.zeros(self.n_scores),
            link=link,
            goes_left=goes_left,
        )

    def write(self, trees: FlatTrees) -> str:
        """Return a whole model of trees that are in whole rounds."""
        origin = np.maximum(trees.origin, 0)  # a filler covers all rows, as the first root does
        value = with_inner_values(trees, self._weight[origin])[:, 0]
        blocks = []
        for tree in range(trees.n_trees):
            nodes, shift = trees.nodes(tree), trees.base[tree] if tree < self.n_scores else 0.0
            own = (value[nodes] + shift) / self._sigmoid
            fields = self._tree(children(trees, tree)[1], origin[nodes], own)
            lines = "".join(f"{name}={_spell(values)}\n" for name, values in fields.items())
            blocks.append(f"Tree={tree}\n{lines}is_linear=0\nshrinkage=1\n")
        n_rounds = trees.n_trees // self.n_scores
        footer = re.sub(r"(?m)^\[boosting: .*", "[boosting: gbdt]", self._footer)
        footer = re.sub(r"(?m)^\[num_iterations: .*", f"[num_iterations: {n_rounds}]", footer)
        return "\n\n".join([self._head, *blocks, f"{_END}\n{footer}"])

    def _tree(self, right: Array, origin: Array, value: Floats) -> dict[str, Any]:
        weight, count = self._weight[origin], self._count[origin]
        splits = right >= 0
        at = np.flatnonzero(splits)
        number = np.where(splits, np.cumsum(splits) - 1, -np.cumsum(~splits, dtype=int))
        source = origin[at]
        threshold = self._threshold[source]
        by_category = (self._decision[source] & _CATEGORICAL) > 0
        bitsets = [self._bitset[node] for node in source[by_category].tolist()]
        threshold[by_category] = np.arange(len(bitsets))
        fields = {
            "num_leaves": len(at) + 1,
            "num_cat": len(bitsets),
            "split_feature": self._feature[source],
            "split_gain": self._gain[source],
            "threshold": threshold,
            "decision_type": self._decision[source],
            "left_child": number[at + 1],
            "right_child": number[right[at]],
            "leaf_value": value[~splits],
            "leaf_weight": weight[~splits],
            "leaf_count": count[~splits],
            "internal_value": value[at],
            "internal_weight": weight[at],
            "internal_count": count[at],
        }
        if bitsets:
            fields["cat_boundaries"] = np.cumsum([0, *map(len, bitsets)])
            fields["cat_threshold"] = np.concatenate(bitsets)
        return fields

    def _gather(self, trees: list[_Fields], split: str | None, leaf: str | None = None) -> Floats:
        """Read one statistic of every node, with 0 where the file has none."""
        values = np.zeros(len(self._splits))
        if split:
            words = " ".join(tree[split] for tree in trees if tree["num_leaves"] != "1").split()
            values[self._splits] = np.array(words, float)
        if leaf:
            words = " ".join(tree.get(leaf) or "0" for tree in trees).split()
            values[~self._splits] = np.array(words, float)
        return values

    def _child(self, trees: list[_Fields], name: str) -> Array:
        """Read children, of which leaf i is spelt ~i, as positions within their tree."""
        child = self._gather(trees, name).astype(np.int32)
        position = np.where(child < 0, self._first_leaf + ~child, child)
        return np.where(self._splits, position, -1).astype(np.int32)


def _fields(block: str) -> _Fields:
    return dict(line.split("=", 1) for line in block.split("\n") if "=" in line)


def _bitsets(tree: _Fields) -> list[tuple[int, ...]]:
    """List the 32-bit words that mark the codes going left, for each categorical split."""
    ends = [int(end) for end in tree.get("cat_boundaries", "").split()]
    words = [int(word) for word in tree.get("cat_threshold", "").split()]
    return [tuple(words[first:end]) for first, end in pairwise(ends)]


def _codes(bitset: tuple[int, ...]) -> tuple[int, ...]:
    bits = np.unpackbits(np.array(bitset, "<u4").view(np.uint8), bitorder="little")
    return tuple(np.flatnonzero(bits).tolist())


def _spell(values: Any) -> str:
    return " ".join(map(repr, np.atleast_1d(values).tolist()))
