"""What cutting inside the trees costs on test rows, with default settings.

Usage: python benchmarks/compression.py DATA_FOLDER forests | boosters | lop | speed | growth
"""

import resource
import sys
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import best_times, load, show_machine
from ensprune._compress.lesson import prepare
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, log_loss, r2_score
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.tree_model import open_trees
from ensprune._compress.path import descend, fit_within

CLASSIFICATION = "letter adult magic penbased statlog_landsat wine_quality phoneme spambase".split()  # noqa: SIM905
REGRESSION = ["california_housing", "cpu_act"]
FRACTIONS = (30, 100, 300, 1000)


class Task:
    """One split of one set. The three splits test on disjoint fifths of the rows."""

    def __init__(self, folder, name, split):
        X, y = load(next(folder.glob(f"*/{name}.csv.gz")))
        self.regression = name in REGRESSION
        y = y.astype(float) if self.regression else np.unique(y, return_inverse=True)[1]
        fifths = np.array_split(np.random.default_rng(0).permutation(len(y)), 5)
        test, train = fifths.pop(split), np.concatenate(fifths)
        self.X, self.y, self.X_test, self.y_test = X[train], y[train], X[test], y[test]
        self.name, self.seed = name, split

    def forest(self, trees, **settings):
        kind = RandomForestRegressor if self.regression else RandomForestClassifier
        return kind(trees, random_state=self.seed, **settings)

    def lightgbm(self, rounds, **settings):
        kind = lightgbm.LGBMRegressor if self.regression else lightgbm.LGBMClassifier
        return kind(n_estimators=rounds, n_jobs=1, verbose=-1, **settings)

    def xgboost(self, rounds):
        kind = xgboost.XGBRegressor if self.regression else xgboost.XGBClassifier
        return kind(n_estimators=rounds, n_jobs=1)

    def points(self, model, **keywords):
        """Test accuracy, or R², times 100."""
        score = r2_score if self.regression else accuracy_score
        return 100 * score(self.y_test, model.predict(self.X_test, **keywords))

    def log_loss(self, model):
        if self.regression:
            return np.nan
        proba = model.predict_proba(self.X_test).clip(1e-3)  # or a forest's zeros would decide it
        return log_loss(self.y_test, proba / proba.sum(axis=1)[:, None], labels=model.classes_)

    def best_of(self, models):
        """Choose on a fifth of the training rows, then train on all of them."""
        cut = len(self.y) // 5
        scores = [
            model.fit(self.X[cut:], self.y[cut:]).score(self.X[:cut], self.y[:cut])
            for model in models
        ]
        return models[np.argmax(scores)].fit(self.X, self.y)


def compressed(task, parent, budgets):
    """`ep.compress` at several budgets, with the path, which no budget changes, made once."""
    opened = open_trees(parent)
    rows, ones = opened.encode(task.X), np.ones(len(task.y))
    lesson = prepare(opened.trees, opened.adapter.averaged, rows, task.y, ones, 0)
    path = list(descend(lesson, 0))
    for budget in budgets:
        trees = fit_within(path, lambda t, b=budget: opened.count_nodes(t) / b, lesson, 0)
        yield opened.build(trees)


def rivals(task, parent, budget):
    """Whole trees, a small forest and a small LightGBM, each within the same number of nodes."""
    order = ep.prune(parent, task.X, task.y, training_rows=True, size=10).selection.indices
    size = np.sum(np.cumsum([parent[i].tree_.node_count for i in order]) <= budget)
    yield "whole trees", ep.prune(parent, task.X, task.y, training_rows=True, size=int(size)).model
    forests = [task.forest(n, max_leaf_nodes=(budget // n + 1) // 2) for n in (3, 10, 30)]
    yield "small forest", task.best_of(forests)
    n_classes = 1 if task.regression else len(np.unique(task.y))
    a_round = n_classes if n_classes > 2 else 1
    boosters = [
        task.lightgbm(budget // (a_round * (2 * leaves - 1)), num_leaves=leaves, learning_rate=rate)
        for leaves in (8, 31)
        for rate in (0.1, 0.3)
    ]
    yield "small LightGBM", task.best_of(boosters)


def forests(task):
    parent = task.forest(300).fit(task.X, task.y)
    nodes, score = n_nodes(parent), task.points(parent)
    found = {"parent": score, "nodes": nodes}
    models = compressed(task, parent, [nodes // fraction for fraction in FRACTIONS])
    for fraction, model in zip(FRACTIONS, models, strict=True):
        found[f"1/{fraction}"] = score - task.points(model)
        if fraction == 100:
            found.update(parent_log_loss=task.log_loss(parent), log_loss=task.log_loss(model))
    return found | {name: score - task.points(m) for name, m in rivals(task, parent, nodes // 100)}


def boosters(task):
    found = {}
    for name, parent in (("xgboost", task.xgboost(300)), ("lightgbm", task.lightgbm(300))):
        parent.fit(task.X, task.y)
        budget, score, trees = n_nodes(parent) // 10, task.points(parent), open_trees(parent).trees
        rounds = int(np.sum(trees.starts[:: len(trees.base)][1:] <= budget))
        first = {"iteration_range": (0, rounds)} if name == "xgboost" else {"num_iteration": rounds}
        small = ep.compress(parent, task.X, task.y, max_nodes=budget).model
        found[name] = score
        found[f"{name} 1/10"] = score - task.points(small)
        found[f"{name} first"] = score - task.points(parent, **first)
    return found


def lop(task):
    """The two ratios of nodes that were published for LOP's forerunner, from 100 trees."""
    parent = task.forest(100).fit(task.X, task.y)
    share = {"spambase": 990 / 40_504, "phoneme": 6743 / 53_512}[task.name]
    result = ep.compress(parent, task.X, task.y, max_nodes=int(share * n_nodes(parent)))
    loss = task.points(parent) - task.points(result.model)
    return {"nodes": n_nodes(parent), "kept": result.n_nodes, "loss": loss}


def accuracy_table(folder, measure):
    def run(name, split):
        warnings.simplefilter("ignore")
        return {"set": name, **measure(Task(folder, name, split))}

    names = ["spambase", "phoneme"] if measure is lop else CLASSIFICATION + REGRESSION
    runs = Parallel(-1)(delayed(run)(name, split) for name in names for split in range(3))
    table = pd.DataFrame(runs).groupby("set", sort=False).mean()
    table.loc["median"] = table[table.index.isin(CLASSIFICATION)].median()
    print("Points lost on test rows, mean of three splits", table.round(2).to_string(), sep="\n")


def seconds(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def warm_up():
    for n_classes in (2, 3):
        X, y = make_classification(3000, n_informative=5, n_classes=n_classes, flip_y=0.3)
        ep.compress(RandomForestClassifier(3).fit(X, y), X, y, max_nodes=50)


def speed(folder):
    warm_up()
    for name in CLASSIFICATION:
        task = Task(folder, name, 0)
        parent, training = seconds(partial(task.forest(300).fit, task.X, task.y))
        budget = n_nodes(parent) // 100
        _, cutting = seconds(partial(ep.compress, parent, task.X, task.y, max_nodes=budget))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{name}: {cutting:.1f} s, {cutting / training:.1f} of training; peak {peak:.1f} GB")
        if name == "spambase":
            costs(task, parent)


def costs(task, parent):
    budgets = [n_nodes(parent) // fraction for fraction in FRACTIONS]
    models = [parent, *compressed(task, parent, budgets)]
    batch, row = (best_times(*(partial(m.predict, task.X[:n]) for m in models)) for n in (1000, 1))
    for model, many, one in zip(models, batch, row, strict=True):
        size = f"{n_nodes(model)} nodes, {pickled_size(model)} bytes"
        print(f"  {size}, {many * 1e3:.1f} ms for 1,000 rows, {one * 1e3:.1f} ms for one")


def growth(folder):
    warm_up()
    task, figures = Task(folder, "adult", 0), []
    for n_rows in (3900, 39_000):
        X, y = task.X[:n_rows], task.y[:n_rows]
        parent = task.forest(100).fit(X, y)
        tracemalloc.start()
        _, took = seconds(partial(ep.compress, parent, X, y, max_nodes=n_nodes(parent) // 30))
        figures.append((took, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    print(
        "Ten times the rows: {:.1f} times the time, {:.1f} the memory".format(
            *np.divide(*figures[::-1])
        )
    )


if __name__ == "__main__":
    folder, part = Path(sys.argv[1]), sys.argv[2]
    show_machine()
    with threadpool_limits(1):
        if part in ("speed", "growth"):
            {"speed": speed, "growth": growth}[part](folder)
        else:
            accuracy_table(folder, {"forests": forests, "boosters": boosters, "lop": lop}[part])
