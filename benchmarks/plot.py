"""Draw the README's plot: test accuracy against nodes, beside a booster trained again.

Usage: python benchmarks/plot.py DATA_FOLDER docs/size.png
"""

import sys
from pathlib import Path

from compression import Task
from matplotlib.figure import Figure

import ensprune as ep
from ensprune._adapters.measure import n_nodes

SIZES = (100, 250, 500, 1000, 2000, 4000)


def draw(axes, task):
    forest = task.forest(300).fit(task.X, task.y)
    result = ep.compress(forest, task.X, task.y, max_nodes=SIZES[-1])
    curve = result.report(task.X_test, task.y_test).to_dict()["curve"]
    path = [
        (size, 100 * score) for size, score in zip(curve["sizes"], curve["scores"], strict=True)
    ]
    axes.plot(*zip(*(point for point in path if point[0] >= 80), strict=True), label="compress")
    rivals = [task.rival(size) for size in SIZES]
    pruned = [
        ep.prune(forest, task.X, task.y, training_rows=True, size=size).model
        for size in (1, 3, 9, 25, 100)
    ]
    for label, models in ("tuned LightGBM", rivals), ("prune", pruned):
        axes.plot(list(map(n_nodes, models)), list(map(task.points, models)), ".-", label=label)
    axes.plot(n_nodes(forest), task.points(forest), "ks", label="300-tree forest")
    axes.axhline(task.points(forest), color="black", linewidth=0.6, linestyle=":")
    axes.set(xscale="log", xlabel="Nodes", title=task.name)
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    figure = Figure(figsize=(8.5, 2.9), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, name in zip(panels, ("statlog_landsat", "magic"), strict=True):
        draw(axes, Task(Path(sys.argv[1]), name, 0))
    panels[0].set_ylabel("Test accuracy (%)")
    panels[0].legend(frameon=False)
    figure.savefig(sys.argv[2], dpi=110)
