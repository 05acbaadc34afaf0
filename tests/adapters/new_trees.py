"""Random trees that owe nothing to a parent but its columns, and a plain way to route rows."""

import numpy as np

from ensprune._trees import FlatTrees, as_dense


def random_trees(job, *rest, **shape):
    return random_trees_like(job.writer.like.trees, job.parent.inner.n_categories, *rest, **shape)


def random_trees_like(parent, n_categories, rows, rng, n_trees=5, depth=4):
    """Split anywhere: at, just beside and beyond the rows' values, and on any set of codes."""
    rows = as_dense(rows)
    link, width, n_scores = parent.link, parent.value.shape[1], len(parent.base)
    if link == "mean":
        link, width, n_scores = ("logistic", 1, 1) if width == 2 else ("softmax", width, width)
    n_codes = int(n_categories.max())
    nodes, sets, starts = [], [], [0]

    def grow(level):
        node = {"right": -1, "feature": 0, "threshold": 0.0, "missing_left": False, "set": -1}
        nodes.append(node)
        if level == depth or rng.random() < 0.15:
            return
        column = node["feature"] = rng.integers(rows.shape[1])
        node["missing_left"] = rng.random() < 0.5
        if n_categories[column]:
            sides = np.full(n_codes + 1, node["missing_left"])
            known = n_categories[column]
            sides[:known] = rng.random(known) < rng.choice([0, 0.5, 0.5, 0.5, 1])
            node["set"] = len(sets)
            sets.append(sides)
        else:
            value = np.nan_to_num(float(rng.choice(rows[:, column])))
            near = [np.nextafter(value, -np.inf), np.nextafter(value, np.inf), value * (1 - 1e-8)]
            node["threshold"] = rng.choice([value, value, *near, 0.0, np.inf, -np.inf, 1e60])
        grow(level + 1)
        node["right"] = len(nodes)
        grow(level + 1)

    for _ in range(n_trees):
        grow(0)
        starts.append(len(nodes))

    def field(name, dtype):
        return np.array([node[name] for node in nodes], dtype)

    trees = FlatTrees(
        starts=np.array(starts),
        right=field("right", np.int32),
        feature=field("feature", np.int32),
        threshold=field("threshold", float),
        missing_left=field("missing_left", bool),
        category_set=field("set", np.int32),
        cover=np.zeros(len(nodes)),
        value=rng.normal(0, 0.5, (len(nodes), width)),
        column=rng.integers(n_scores // width, size=n_trees),
        base=rng.normal(size=n_scores),
        link=link,
        goes_left=np.array(sets, bool).reshape(-1, n_codes + 1),
    )
    return trees.with_cover(rows)


def plain_path(trees, tree, row):
    """List the nodes that one dense row visits."""
    path = [int(trees.starts[tree])]
    while trees.right[node := path[-1]] >= 0:
        value = float(row[trees.feature[node]])
        if np.isnan(value):
            left = trees.missing_left[node]
        elif trees.category_set[node] >= 0:
            sides = trees.goes_left[trees.category_set[node]]
            left = sides[int(value)] if 0 <= value < len(sides) - 1 else sides[-1]
        else:
            left = value <= trees.threshold[node]
        path.append(node + 1 if left else int(trees.right[node]))
    return path
