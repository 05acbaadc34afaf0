"""Flat trees from XGBoost's JSON model, and back."""

from itertools import chain

import numpy as np

from ensprune._adapters.boosters import Json
from ensprune._adapters.xgboost.files import tree_model
from ensprune._task import Link
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import assemble, category_table, statistics, with_inner_values
from ensprune._utils.arrays import Array, Floats

_NO_PARENT = 2**31 - 1
_LARGEST = float(np.finfo(np.float32).max)
_OF_TRAINING = ("best_iteration", "best_score", "best_ntree_limit")


def read_trees(document: Json, n_rounds: int | None, base: Floats, link: Link) -> FlatTrees:
    """Read the first rounds of a model, or all of them."""
    model = tree_model(document)
    ends = model["iteration_indptr"][: None if n_rounds is None else n_rounds + 1]
    trees = model["trees"][: ends[-1]]
    sizes = np.array([len(tree["left_children"]) for tree in trees], np.intp)

    def gather(name: str, dtype: type) -> Array:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    going_right = {}
    for root, tree in zip(np.cumsum(sizes) - sizes, trees, strict=True):
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (first, size) in zip(tree["categories_nodes"], spans, strict=True):
            going_right[int(root) + node] = tuple(tree["categories"][first : first + size])
    category_set, goes_right = category_table(going_right, int(sizes.sum()))
    dart = document["learner"]["gradient_booster"].get("weight_drop") or model.get("weight_drop")
    scale = np.array(dart[: len(trees)]) if dart else np.ones(len(trees))
    left = gather("left_children", np.int32)
    condition = gather("split_conditions", np.float32)  # a split's threshold, or a leaf's value
    with np.errstate(over="ignore"):  # Among float32 values, x < t means x <= the one below t.
        threshold = np.nextafter(condition, np.float32(-np.inf))
    flat = assemble(
        sizes=sizes,
        left=left,
        right=gather("right_children", np.int32),
        feature=gather("split_indices", np.int32),
        threshold=threshold,
        missing_left=gather("default_left", bool),
        category_set=category_set,
        cover=gather("sum_hessian", float),
        value=np.where(left < 0, condition, 0) * np.repeat(scale, sizes),
        column=np.array(model["tree_info"][: len(trees)]),
        base=base,
        link=link,
        goes_left=~goes_right,
    )
    return with_inner_values(flat)


def with_trees(document: Json, trees: list[Json], n_scores: int) -> Json:
    """Return a model like `document` that holds other trees, in whole rounds."""
    model = tree_model(document) | {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, n_scores)),
        "tree_info": [position % n_scores for position in range(len(trees))],
        "trees": trees,
    }
    model.pop("weight_drop", None)
    attributes = document["learner"]["attributes"]
    learner = document["learner"] | {
        "gradient_booster": {"name": "gbtree", "model": model},
        "attributes": {name: attributes[name] for name in attributes if name not in _OF_TRAINING},
    }
    return document | {"learner": learner}


def write_trees(trees: FlatTrees, n_features: int) -> list[Json]:
    """Write each tree, leaving out `base`."""
    nodes = statistics(trees)
    split = trees.is_split
    swapped, going_right = _category_sets(trees)
    condition = np.where(trees.categorical, np.inf, _strict_bound(trees.threshold))
    condition = condition.clip(max=_LARGEST)  # JSON has no infinity.
    condition[list(going_right)] = 0
    fields = {
        "split_indices": np.where(split, trees.feature, 0),
        "split_conditions": np.where(split, condition, nodes.value[:, 0]),
        "default_left": (split & (trees.missing_left != swapped)).astype(int),
        "loss_changes": nodes.gain,
        "sum_hessian": nodes.cover,
        "base_weights": nodes.value[:, 0],
    }
    written = []
    for tree in range(trees.n_trees):
        own = np.arange(trees.starts[tree], trees.starts[tree + 1])
        splits = own[split[own]]
        # XGBoost finds a right child next to its sibling, so the k-th split owns 2k+1 and 2k+2.
        pairs = np.column_stack([splits + 1, trees.right[splits]])
        order = np.append(own[0], np.where(swapped[splits, None], pairs[:, ::-1], pairs))
        left = np.where(split[order], 2 * np.searchsorted(splits, order) + 1, -1)
        sets = {k: going_right[node] for k, node in enumerate(order) if node in going_right}
        sizes = [len(codes) for codes in sets.values()]
        structure = {
            "id": tree,
            "left_children": left.tolist(),
            "right_children": np.where(left < 0, -1, left + 1).tolist(),
            "parents": [_NO_PARENT, *np.repeat(np.argsort(order)[splits - own[0]], 2).tolist()],
            "split_type": [int(k in sets) for k in range(len(order))],
            "categories": list(chain.from_iterable(sets.values())),
            "categories_nodes": list(sets),
            "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
            "categories_sizes": sizes,
            "tree_param": {
                "num_deleted": "0",
                "num_feature": str(n_features),
                "num_nodes": str(len(order)),
                "size_leaf_vector": "1",
            },
        }
        written.append(structure | {name: field[order].tolist() for name, field in fields.items()})
    return written


def _category_sets(trees: FlatTrees) -> tuple[Array, dict[int, list[int]]]:
    """Return the splits whose children change places, and the codes that then go right.

    XGBoost sends every code that is not listed left. It takes no empty list, so such a split is
    left out here, and written as a threshold above every code.
    """
    swapped = np.zeros(trees.n_nodes, bool)
    going_right = {}
    for node in np.flatnonzero(trees.categorical).tolist():
        sides = trees.goes_left[trees.category_set[node]]
        swapped[node] = not sides[-1]
        if codes := np.flatnonzero(sides != sides[-1]).tolist():
            going_right[node] = codes
    return swapped, going_right


def _strict_bound(threshold: Floats) -> Floats:
    """Return the float32 t for which x < t means x <= threshold, for every float32 x."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        above = np.nextafter(nearest, np.float32(np.inf))
    return np.where(nearest > threshold, nearest, above).astype(float)
