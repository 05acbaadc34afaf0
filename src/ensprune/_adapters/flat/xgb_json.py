"""XGBoost's JSON model format."""

from itertools import chain
from typing import Any

import numpy as np

from ensprune._adapters.flat import rounds
from ensprune._trees.assemble import assemble, children, with_inner_values
from ensprune._trees.flat import FlatTrees, Link
from ensprune._utils.arrays import Array, Floats

Json = dict[str, Any]

_NO_PARENT = 2**31 - 1
_FIELDS = {
    "left_children": np.int32,
    "right_children": np.int32,
    "split_indices": np.int32,
    "split_conditions": np.float32,  # a split's threshold, or a leaf's value
    "default_left": np.bool_,
    "loss_changes": np.float32,
    "sum_hessian": np.float32,
}


class ModelFile:
    """A parsed model. Its nodes lie end to end, and a node's position is its `origin`."""

    def __init__(self, document: Json, n_rounds: int | None) -> None:
        self._document, learner = document, document["learner"]
        booster = learner["gradient_booster"]
        self._model = model = booster.get("gbtree", booster)["model"]
        shape = learner["learner_model_param"]
        self.n_features = int(shape["num_feature"])
        self.n_scores = max(int(shape["num_class"]), 1)
        self.names_categories = bool(model.get("cats", {}).get("enc"))

        trees = model.pop("trees")
        trees = trees[: model["iteration_indptr"][: None if n_rounds is None else n_rounds + 1][-1]]
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
            remedy = "Train with multi_strategy='one_output_per_tree'."
            raise rounds.refusal("XGBoost", "vector leaves", remedy)
        self._column = np.array(model["tree_info"][: len(trees)], np.intp)
        dart = booster.get("weight_drop") or model.pop("weight_drop", None)
        self._scale = np.array(dart[: len(trees)]) if dart else np.ones(len(trees))
        self._starts = np.cumsum([0, *(len(tree["left_children"]) for tree in trees)])
        self._nodes: dict[str, Array] = {
            name: np.fromiter(chain.from_iterable(tree[name] for tree in trees), kind)
            for name, kind in _FIELDS.items()
        }
        self._goes_right = {
            int(start) + node: tuple(tree["categories"][first : first + size])
            for start, tree in zip(self._starts, trees, strict=False)
            for node, first, size in zip(
                tree["categories_nodes"],
                tree["categories_segments"],
                tree["categories_sizes"],
                strict=True,
            )
        }

    def read(self, base: Floats, link: Link) -> FlatTrees:
        """Return the trees in flat form."""
        nodes = self._nodes
        condition = nodes["split_conditions"]
        category_set, goes_right = rounds.category_table(self._goes_right, len(condition))
        return assemble(
            left=np.split(nodes["left_children"], self._starts[1:])[:-1],
            right=np.split(nodes["right_children"], self._starts[1:])[:-1],
            feature=nodes["split_indices"],
            # Among float32 values, x < t means x <= the value just below t.
            threshold=np.nextafter(condition, np.float32(-np.inf)),
            missing_left=nodes["default_left"],
            category_set=category_set,
            value=condition * np.repeat(self._scale, np.diff(self._starts)),
            column=self._column,
            base=base,
            link=link,
            goes_left=~goes_right,
        )

    def by_score(self, trees: FlatTrees, shifts: Floats) -> list[list[Json]]:
        """Write each score's trees, with its shift added to the first of them."""
        parent = {name: array[trees.origin] for name, array in self._nodes.items()}
        value = with_inner_values(trees, parent["sum_hessian"])[:, 0]
        sets = [self._goes_right.get(origin) for origin in trees.origin.tolist()]
        written: list[list[Json]] = [[] for _ in shifts]
        for tree, k in enumerate(trees.column):
            nodes, shift = trees.nodes(tree), 0.0 if written[k] else shifts[k]
            own = {name: array[nodes] for name, array in parent.items()}
            right = children(trees, tree)[1]
            written[k].append(self._tree(right, value[nodes] + shift, own, sets[nodes]))
        return written

    def leaf(self, value: float) -> Json:
        """Write a tree that only adds `value`."""
        parent: dict[str, Array] = {name: np.ones(1, kind) for name, kind in _FIELDS.items()}
        return self._tree(np.array([-1]), np.array([value]), parent, [None])

    def write(self, by_score: list[list[Json]]) -> Json:
        """Return a whole model of each score's written trees. A round may lack some scores."""
        trees: list[Json] = []
        columns, ends = [], [0]
        for position in range(max(map(len, by_score), default=0)):
            for k, own in enumerate(by_score):
                if position < len(own):
                    trees.append(own[position] | {"id": len(trees)})
                    columns.append(k)
            ends.append(len(trees))
        model = self._model | {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": ends,
            "tree_info": columns,
            "trees": trees,
        }
        learner = dict(self._document["learner"])
        learner["gradient_booster"] = {"name": "gbtree", "model": model}
        learner["attributes"] = {
            name: text
            for name, text in learner["attributes"].items()
            if name not in ("best_iteration", "best_score", "best_ntree_limit")
        }
        return self._document | {"learner": learner}

    def _tree(
        self,
        right: Array,
        value: Floats,
        parent: dict[str, Array],
        sets: list[tuple[int, ...] | None],
    ) -> Json:
        splits = right >= 0
        at = np.flatnonzero(splits)
        # XGBoost finds a right child next to its sibling, so the k-th split owns 2k+1 and 2k+2.
        order = np.append(0, np.column_stack([at + 1, right[at]]))
        left = np.where(splits, 2 * np.cumsum(splits) - 1, -1)
        fields = {
            "left_children": left,
            "right_children": np.where(splits, left + 1, -1),
            "split_indices": parent["split_indices"] * splits,
            "split_conditions": np.where(splits, parent["split_conditions"], value),
            "default_left": (parent["default_left"] & splits).astype(int),
            "loss_changes": np.where(splits, parent["loss_changes"], 0.0),
            "sum_hessian": parent["sum_hessian"],
            "base_weights": value,
        }
        kept = [sets[node] if splits[node] else None for node in order.tolist()]
        codes = {node: own for node, own in enumerate(kept) if own is not None}
        sizes = [len(own) for own in codes.values()]
        return {name: array[order].tolist() for name, array in fields.items()} | {
            "parents": [_NO_PARENT, *np.repeat(np.argsort(order)[at], 2).tolist()],
            "split_type": [int(own is not None) for own in kept],
            "categories": list(chain.from_iterable(codes.values())),
            "categories_nodes": list(codes),
            "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
            "categories_sizes": sizes,
            "tree_param": {
                "num_deleted": "0",
                "num_feature": str(self.n_features),
                "num_nodes": str(len(right)),
                "size_leaf_vector": "1",
            },
        }
