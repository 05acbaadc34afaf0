"""What each mechanism of `compress` gains: switch it off, and score the difference.

Usage: python benchmarks/ablation.py DATA_FOLDER [--seeds 0 1] [--only MECHANISM ...]

It reads only the two fifths of each set on which benchmarks/compression.py never tests. A score is
100 times R², of values or of probabilities, which is less noisy than accuracy. For a rare class it
is 100 times the average precision. Each is a mean over the sizes on the way to the budget.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, mean_interval
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import average_precision_score, r2_score
from threadpoolctl import threadpool_limits

from ensprune._compress.budget import Budget
from ensprune._compress.run import Run
from ensprune._compress.settings import Settings

REGRESSION = ["california_housing", "cpu_act", "diamonds"]
SETS = ["adult", "magic", "phoneme", "spambase", "statlog_landsat", "covertype", *REGRESSION]
RARE_SETS = ["adult", "magic", "shuttle"]
TRAINING_ROWS = 3000

# Each mechanism, with the settings that switch it off.
OF_THE_ROWS = {
    "mixed rows": {"mixed_rows": (10, 10)},
    "teachers": {"min_taught_rows": 10**9},
    "forest and network teachers": {"min_teacher_share": 2},
    "redone rounds": {"redone_rounds": (1, 1)},
    "weight of real rows": {"real_weight": 0},
    "labels as targets": {"label_share": 0},
    "jitter": {"jitter": 0},
    "snapping to a grid": {"grid_values": 0},
    "importance in the distance": {"distance_power": 0},
    "the parent's thresholds": {"n_parent_thresholds": 0},
    "drawing columns by importance": {"importance_power": 0},
    "ridge": {"ridge": 1e-3, "regression_ridge": 1e-3},
}
OF_THE_SEARCH = {
    "lasso": {"lasso": 0},
    "moving splits": {"min_gain_to_move": 1e12},
    "drawing rows by gradient": {"uniform_share": 1e6},
    "rows near a boundary": {"boundary_weight": 0},
    "extra rounds": {"extra_rounds_under": ()},
    "shrinkage of new splits": {"shrinkage": 1},
    "softmax damping": {"softmax_damping": 1},
}
OF_FLASH = {
    "shared thresholds": {"flash_thresholds_power": 2},
    "short thresholds": {"max_moved_share": -1},
}
OF_RARE_CLASSES = {
    "thresholds around a rare class": {"max_rare_classes": 0},
    "more mixed rows of a rare class": {"oversampling": 0},
    "emphasis on a rare class": {"max_emphasis": 1},
}


class Case:
    """A forest on some development rows, and the others to score on."""

    def __init__(self, folder, name, seed, rare=False):
        X, y = load(next(Path(folder).glob(f"*/{name}.csv.gz")))
        self.regression = name in REGRESSION
        y = y.astype(float) if self.regression else np.unique(y, return_inverse=True)[1]
        fifths = np.array_split(np.random.default_rng(0).permutation(len(y)), 5)
        rows = np.random.default_rng(seed).permutation(np.concatenate(fifths[3:]))
        cut = min(TRAINING_ROWS * (2 if rare else 1), 2 * len(rows) // 3)
        train, scored = rows[:cut], rows[cut:][:10_000]
        if rare and y.max() == 1:
            positive = y[train] == np.bincount(y).argmin()
            train = train[~positive | (np.cumsum(positive) <= np.sum(~positive) / 49)]
        kind = RandomForestRegressor if self.regression else RandomForestClassifier
        self.parent = kind(60, random_state=seed).fit(X[train], y[train])
        self.training = X[train], y[train]
        self.X, self.y = X[scored], y[scored]
        self.seed = seed
        self.rare = rare
        self.default = Run(self.parent, *self.training, seed=seed)

    def score(self, budget, changes, same_rows):
        """Score a run whose settings are changed. With `same_rows`, it labels none again."""
        settings = replace(Settings(), **changes)
        run = Run(self.parent, *self.training, seed=self.seed, settings=settings)
        if same_rows:
            run._make_problem = lambda inputs: replace(self.default.problem, settings=settings)
        path = run.serve(budget).path
        if "max_flash" in budget.amounts:
            return self.points(path[-1].student)
        sizes = np.log([max(one.student.n_nodes, 1) for one in path])
        points = [self.points(one.student) for one in path]
        order = np.argsort(sizes, kind="stable")
        return np.interp(np.log([100, 300, 1000]), sizes[order], np.take(points, order)).mean()

    def points(self, trees):
        answers = trees.predict(self.X)
        if self.regression:
            return 100 * r2_score(self.y, answers)
        truth = self.y[:, None] == self.parent.classes_
        if not self.rare:
            return 100 * r2_score(truth, answers, multioutput="variance_weighted")
        shares = np.mean(self.training[1][:, None] == self.parent.classes_, axis=0)
        rare = np.flatnonzero((shares < 0.05) & truth.any(axis=0))
        return 100 * np.mean([average_precision_score(truth[:, k], answers[:, k]) for k in rare])


def gains(case, mechanisms, budget, same_rows, only):
    """Yield each mechanism with the points that are lost without it."""
    chosen = [name for name in mechanisms if not only or name in only]
    whole = case.score(budget, {}, same_rows=True) if chosen else None
    for name in chosen:
        yield name, whole - case.score(budget, mechanisms[name], same_rows)


def all_gains(folder, seed, only):
    nodes = Budget.of(max_nodes=1000)
    for name in SETS:
        case = Case(folder, name, seed)
        yield from gains(case, OF_THE_ROWS, nodes, same_rows=False, only=only)
        yield from gains(case, OF_THE_SEARCH, nodes, same_rows=True, only=only)
        yield from gains(case, OF_FLASH, Budget.of(max_flash=1500), same_rows=True, only=only)
    for name in RARE_SETS:
        case = Case(folder, name, seed, rare=True)
        yield from gains(case, OF_RARE_CLASSES, nodes, same_rows=False, only=only)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        found = [
            one for seed in options.seeds for one in all_gains(options.folder, seed, options.only)
        ]
    by_mechanism = pd.DataFrame(found, columns=["mechanism", "gain"]).groupby("mechanism").gain
    table = by_mechanism.agg(["mean", mean_interval, "max", "count"])
    print(table.sort_values("mean", ascending=False).drop(columns="mean").round(2).to_string())
