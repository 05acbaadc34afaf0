"""Flat trees from CatBoost's JSON model, and back.

The encoded columns are the float features, then each one-hot value, then each CTR (a statistic of
the target for a category, or for a combination). A one-hot or CTR column holds the number of its
borders that a row is above, so every split of CatBoost's is a threshold on one column.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ensprune._adapters.boosters import Json
from ensprune._adapters.catboost import THRESHOLD
from ensprune._task import Link
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import assemble, statistics, with_inner_values
from ensprune._utils.arrays import Array, Floats

_LARGEST = float(np.finfo(np.float32).max)
_OF_TRAINING = ("training", "train_finish_time", "catboost_version_info", "model_guid")
_TABLE_SHARE = 0.03  # of the parent's tables, that the combinations in a small model may take


class Layout:
    """A model's features and tables, without its trees."""

    def __init__(self, document: Json) -> None:
        info = document["model_info"]
        self._info = {key: info[key] for key in info if not key.endswith(_OF_TRAINING)}
        # It is set again on a new model, and only if the parent obeyed it: MultiClass does not.
        self._info.pop(THRESHOLD, None)
        self._features = features = document["features_info"]
        self._tables, self._ctrs = _with_whole_sums(
            document.get("ctr_data", {}), features.get("ctrs", [])
        )
        self.floats: list[Json] = features.get("float_features", [])
        self.categorical: list[Json] = features.get("categorical_features", [])
        self._one_hot = [
            {"cat_feature_index": one["feature_index"], "value": value}
            for one in self.categorical
            for value in one.get("values", ())
        ]
        self._first_ctr = len(self.floats) + len(self._one_hot)
        self.n_columns = self._first_ctr + len(self._ctrs)
        # The column and threshold of each split, in the order that `split_index` counts them.
        thresholds = [one.get("borders") or [] for one in self.floats]
        thresholds += [[0.5]] * len(self._one_hot)
        thresholds += [np.arange(len(ctr["borders"])) + 0.5 for ctr in self._ctrs]
        self.split_column = np.repeat(np.arange(self.n_columns), list(map(len, thresholds)))
        self.split_threshold = np.concatenate([[], *thresholds])
        self.missing_as = np.full(self.n_columns, -np.inf)
        for column, one in enumerate(self.floats):
            if one.get("nan_value_treatment") == "AsTrue":
                self.missing_as[column] = np.inf

    @property
    def has_tables(self) -> bool:
        return bool(self._ctrs)

    def affordable_columns(self, trees: FlatTrees) -> set[int]:
        """Leave out the combinations of categories whose tables are large for what they do."""
        gain = np.bincount(trees.feature, statistics(trees).gain, self.n_columns)
        size = {name: len(table["hash_map"]) for name, table in self._tables.items()}
        worth: Counter[str] = Counter()
        for ctr, own in zip(self._ctrs, gain[self._first_ctr :], strict=True):
            worth[ctr["identifier"]] += own / max(size[ctr["identifier"]], 1)
        kept = {ctr["identifier"] for ctr in self._ctrs if len(ctr["elements"]) == 1}
        room = _TABLE_SHARE * sum(size.values())
        for name, _ in worth.most_common():
            if name not in kept and size[name] <= room:
                kept.add(name)
                room -= size[name]
        ctrs = enumerate(self._ctrs, self._first_ctr)
        return {*range(self._first_ctr), *(j for j, ctr in ctrs if ctr["identifier"] in kept)}

    def read(self, document: Json, link: Link) -> FlatTrees:
        """Return a model's trees. Symmetric ones are written out in full."""
        scale, bias = document["scale_and_bias"]
        bias = np.atleast_1d(bias)
        if "oblivious_trees" in document:
            parts = [_symmetric_nodes(tree, len(bias)) for tree in document["oblivious_trees"]]
        else:
            parts = [_nested_nodes(tree, len(bias)) for tree in document["trees"]]
        left, split, value, cover = map(np.concatenate, zip(*parts, strict=True))
        feature = np.append(self.split_column, 0)[split]
        threshold = np.append(self.split_threshold, 0)[split].astype(np.float32)
        trees = assemble(
            sizes=[len(part[0]) for part in parts],
            left=left,
            right=left + 1,
            feature=feature,
            threshold=threshold,
            missing_left=self.missing_as[feature] <= threshold,
            cover=cover,
            value=value * scale,
            column=np.zeros(len(parts), np.intp),
            base=bias,
            link=link,
        )
        return with_inner_values(replace(trees, cover=trees.summed_up(trees.cover)))

    def probe(self) -> Json:
        """Return a model with a stump for each split on categories, in order."""
        derived = np.flatnonzero(self.split_column >= len(self.floats))
        splits = [(int(self.split_column[k]), float(self.split_threshold[k])) for k in derived]
        document, written = self._document(splits)
        document["model_info"] = {}
        stumps = [{"leaf_values": [0, 1], "splits": [written[split]]} for split in splits]
        return document | {"oblivious_trees": stumps, "scale_and_bias": [1, [0]]}

    def write(self, trees: FlatTrees) -> Json:
        """Return a model of other trees, with only the borders and tables that they use."""
        sides = self._only_side(trees)
        threshold = self._as_borders(trees)
        real = np.flatnonzero(trees.is_split & (sides < 0))
        splits = {int(node): (int(trees.feature[node]), float(threshold[node])) for node in real}
        document, written = self._document(splits.values())
        if trees.link == "softmax":
            document["model_info"] = _with_softmax_loss(self._info)
        cover = statistics(trees).cover

        def nested(node: int) -> Json:
            if sides[node] >= 0:
                return nested(sides[node])
            if trees.right[node] < 0:
                value = trees.value[node].tolist()
                return {"value": value if len(value) > 1 else value[0], "weight": cover[node]}
            children = {"left": nested(node + 1), "right": nested(trees.right[node])}
            return children | {"split": written[splits[node]]}

        scale = [1, trees.base.tolist()]
        return document | {"trees": list(map(nested, trees.starts[:-1])), "scale_and_bias": scale}

    def _only_side(self, trees: FlatTrees) -> Array:
        """Return the child that all rows go to, at a split that has no border, and otherwise -1."""
        split = trees.is_split
        column = trees.feature * split
        derived = column >= len(self.floats)
        n_borders = np.bincount(self.split_column, minlength=self.n_columns)
        all_left = trees.threshold >= np.where(derived, n_borders[column], np.inf)
        all_right = derived & (trees.threshold < 0)
        nodes = np.arange(trees.n_nodes)
        return np.select([split & all_left, split & all_right], [nodes + 1, trees.right], -1)

    def _as_borders(self, trees: FlatTrees) -> Floats:
        """Round each threshold down: to a float32, or to midway between two counts."""
        threshold = trees.threshold.clip(-_LARGEST, _LARGEST)
        low = threshold.astype(np.float32)
        low = np.where(low > threshold, np.nextafter(low, np.float32(-_LARGEST)), low)
        return np.where(trees.feature < len(self.floats), low, np.floor(threshold) + 0.5)

    def _document(
        self, splits: Iterable[tuple[int, float]]
    ) -> tuple[Json, dict[tuple[int, float], Json]]:
        """Return all of a model but its trees, and how it spells each column and threshold."""
        wanted: list[set[float]] = [set() for _ in range(self.n_columns)]
        for column, threshold in splits:
            wanted[column].add(threshold)
        used = [(j, ctr) for j, ctr in enumerate(self._ctrs, self._first_ctr) if wanted[j]]
        for _, ctr in used:  # A combination may include one side of a float feature's border.
            for element in ctr["elements"]:
                if "float_feature_index" in element:
                    wanted[element["float_feature_index"]].add(element["border"])
        ordered = list(map(sorted, wanted))
        written: dict[tuple[int, float], Json] = {}

        def add(column: int, threshold: float, kind: str, **fields: Any) -> None:
            written[column, threshold] = {"split_index": len(written), "split_type": kind, **fields}

        for column in range(len(self.floats)):
            for border in ordered[column]:
                add(column, border, "FloatFeature", border=border, float_feature_index=column)
        for column, fields in enumerate(self._one_hot, len(self.floats)):
            add(column, 0.5, "OneHotFeature", **fields)
        ctrs = []
        for column, ctr in used:
            borders = [ctr["borders"][int(threshold)] for threshold in ordered[column]]
            ctrs.append(ctr | {"borders": borders})
            for threshold, border in zip(ordered[column], borders, strict=True):
                add(column, threshold, "OnlineCtr", border=border, ctr_target_border_idx=0)
        floats = [one | {"borders": ordered[j]} for j, one in enumerate(self.floats)]
        features = self._features | {"float_features": floats, "ctrs": ctrs}
        document: Json = {
            "model_info": self._info,
            "features_info": {name: listed for name, listed in features.items() if listed},
        }
        if ctrs:
            names = [str(ctr["identifier"]) for ctr in ctrs]
            document["ctr_data"] = {name: self._tables[name] for name in names}
        return document, written


def _with_whole_sums(tables: Json, ctrs: list[Json]) -> tuple[Json, list[Json]]:
    """Restate the tables of mean values, whose sums CatBoost reads back as integers.

    A statistic is (sum + prior) / (count + prior), so all four can grow by a power of two.
    """
    tables = dict(tables)
    factors: dict[str, int] = {}
    for name in {ctr["identifier"] for ctr in ctrs if ctr["ctr_type"].endswith("MeanValue")}:
        cells = list(tables[name]["hash_map"])  # a hash, a sum and a count for each category
        if any(total % 1 for total in cells[1::3]):
            factors[name] = factor = 2 ** max(31 - max(cells[2::3]).bit_length(), 0)
            # Up, since the borders lie just below the round values that a statistic often has.
            cells[1::3] = [math.ceil(total * factor) for total in cells[1::3]]
            cells[2::3] = [count * factor for count in cells[2::3]]
            tables[name] = tables[name] | {"hash_map": cells}
    priors = ("prior_numerator", "prior_denomerator")  # as CatBoost spells it
    return tables, [
        ctr | {prior: ctr[prior] * factors.get(ctr["identifier"], 1) for prior in priors}
        for ctr in ctrs
    ]


def _with_softmax_loss(info: Any) -> Any:
    """Rename a loss of each class against the rest, since CatBoost takes its link from the name."""
    if not isinstance(info, dict):
        return info
    if info.get("type") == "MultiClassOneVsAll":
        return info | {"type": "MultiClass"}
    return {key: _with_softmax_loss(value) for key, value in info.items()}


def to_bytes(document: Json) -> bytes:
    """Spell a model as CatBoost reads it."""
    return json.dumps(document, ensure_ascii=False).encode()


def _symmetric_nodes(tree: Json, width: int) -> tuple[Array, Array, Array, Array]:
    """Return each node's left child, split, value and cover. The last split is the root's."""
    indices = np.array([split["split_index"] for split in reversed(tree["splits"] or [])], np.intp)
    inner = np.repeat(indices, 2 ** np.arange(len(indices)))
    n_leaves = len(inner) + 1
    at_leaves = np.full(n_leaves, -1)
    value = np.reshape(tree["leaf_values"], (n_leaves, width))
    return (
        np.append(2 * np.arange(len(inner)) + 1, at_leaves),
        np.append(inner, at_leaves),
        np.vstack([np.zeros((len(inner), width)), value]),
        np.append(np.zeros(len(inner)), tree.get("leaf_weights") or np.ones(n_leaves)),
    )


def _nested_nodes(tree: Json, width: int) -> tuple[Array, Array, Array, Array]:
    """As `_symmetric_nodes`, for a tree of any shape."""
    nodes = [tree]
    left = []
    for node in nodes:  # The list grows as it is read, level by level.
        left.append(len(nodes) if "split" in node else -1)
        if "split" in node:
            nodes += [node["left"], node["right"]]
    return (
        np.array(left),
        np.array([node["split"]["split_index"] if "split" in node else -1 for node in nodes]),
        np.array([np.broadcast_to(node.get("value", 0.0), width) for node in nodes]),
        np.array([node.get("weight", 1.0) for node in nodes]),
    )
