"""What `compress` scores on test rows with its default settings, beside models trained again.

Usage: python benchmarks/compression.py DATA_FOLDER PART [--splits 0 1 2] [--sets NAME ...]

The parts are forests, boosters, others and rare. With --keep FOLDER, each
finished task is stored there, so that a long run can be made in pieces.
"""

import argparse
import json
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import load
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    balanced_accuracy_score,
    log_loss,
    r2_score,
)
from threadpoolctl import threadpool_limits

from ensprune._adapters.measure import n_nodes
from ensprune._compress.budget import Budget
from ensprune._compress.run import Run

CLASSIFICATION = "letter adult magic penbased statlog_landsat wine_quality phoneme spambase".split()  # noqa: SIM905
REGRESSION = ["california_housing", "cpu_act"]
NEWER = "covertype credit_default crash_injury gas_sensor diamonds elevators kin8nm".split()  # noqa: SIM905
OF_VALUES = {*REGRESSION, *NEWER[-3:]}
OTHERS = "banana cardiotocography coil2000 contraceptive marketing nursery page_blocks pima ring segment thyroid vehicle wdbc yeast".split()  # noqa: E501, SIM905
DIVERGED = 0.05  # a fall in accuracy or R² that chance does not explain


class Task:
    """One split of one set. The three splits test on disjoint fifths of the rows."""

    def __init__(self, folder, name, split=0):
        self.path = next(Path(folder).resolve().glob(f"*/{name}.csv.gz"))
        X, y = load(self.path)
        self.regression = name in OF_VALUES
        y = y.astype(float) if self.regression else np.unique(y, return_inverse=True)[1]
        fifths = np.array_split(np.random.default_rng(0).permutation(len(y)), 5)
        test, train = fifths.pop(split), np.concatenate(fifths)
        self.X, self.y, self.X_test, self.y_test = X[train], y[train], X[test], y[test]
        self.name = name
        self.seed = split
        self.n_scores = 1 if self.regression or y.max() == 1 else y.max() + 1
        self.score = r2_score if self.regression else accuracy_score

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
        return 100 * self.score(self.y_test, model.predict(self.X_test, **keywords))

    def log_loss(self, model):
        if self.regression:
            return np.nan
        proba = model.predict_proba(self.X_test).clip(1e-3)  # or a forest's zeros would decide it
        return log_loss(self.y_test, proba / proba.sum(axis=1)[:, None], labels=model.classes_)

    def rival(self, budget):
        """LightGBM within a number of nodes: the best of twelve settings."""
        settings = [
            (
                budget // (self.n_scores * (2 * leaves - 1)),
                {"num_leaves": leaves, "learning_rate": rate},
            )
            for leaves in (4, 8, 16, 32)
            for rate in (0.1, 0.25, 0.5)
        ]
        models = [self.lightgbm(rounds, **rest) for rounds, rest in settings if rounds]
        return self.best_of(models) if models else None

    def best_of(self, models):
        """Choose on a fifth of the training rows, then train on all of them.

        At a high learning rate, LightGBM can diverge in the second fit. That shows as a worse score
        on the fifth, although it has now seen those rows, and the next best model is taken instead.
        """
        cut = len(self.y) // 5
        scores = [
            model.fit(self.X[cut:], self.y[cut:]).score(self.X[:cut], self.y[:cut])
            for model in models
        ]
        for at in np.argsort(np.negative(scores), kind="stable"):
            model = models[at].fit(self.X, self.y)
            if model.score(self.X[:cut], self.y[:cut]) > scores[at] - DIVERGED:
                return model
        raise RuntimeError(f"Every setting diverged on {self.name}.")


def compressed(run, budget):
    """What `ep.compress` returns. One run labels its rows once, for every budget."""
    return run.serve(Budget.of(max_nodes=budget)).model


def others(task):
    parent = task.forest(100).fit(task.X, task.y)
    small = compressed(Run(parent, task.X, task.y), 500)
    models = {"forest": parent, "rival": task.rival(500), "ours": small}
    return {name: task.points(model) for name, model in models.items()}


def forests(task):
    parent = task.forest(300).fit(task.X, task.y)
    run = Run(parent, task.X, task.y)
    found = {"forest": task.points(parent), "nodes": n_nodes(parent)}
    for fraction in (1000, 300, 100):
        small = compressed(run, found["nodes"] // fraction)
        found[f"lost at 1/{fraction}"] = found["forest"] - task.points(small)
    return found | {"its log loss": task.log_loss(parent), "at 1/100": task.log_loss(small)}


def boosters(task):
    found = {}
    for name, parent in (("xgboost", task.xgboost(300)), ("lightgbm", task.lightgbm(300))):
        parent.fit(task.X, task.y)
        small = compressed(Run(parent, task.X, task.y), n_nodes(parent) // 10)
        found[name] = task.points(parent)
        found[f"{name} lost"] = found[name] - task.points(small)
        found[f"{name} log loss"] = task.log_loss(parent)
        found[f"{name} at 1/10"] = task.log_loss(small)
    return found


def rare(task):
    """Shuttle as it is, and other sets with the rarer class thinned to 1% of the training rows."""
    if task.name != "shuttle":
        positive = task.y == np.bincount(task.y).argmin()
        kept = ~positive | (np.cumsum(positive) <= np.sum(~positive) / 99)
        task.X = task.X[kept]
        task.y = task.y[kept]
    parent = task.forest(300).fit(task.X, task.y)
    found = {}
    small = compressed(Run(parent, task.X, task.y), 500)
    for name, model in ("forest", parent), ("ours", small), ("rival", task.rival(500)):
        proba = model.predict_proba(task.X_test)
        present = np.unique(task.y_test)
        scored = present if len(present) > 2 else [np.bincount(task.y).argmin()]
        precisions = [average_precision_score(task.y_test == k, proba[:, k]) for k in scored]
        found[f"{name} accuracy"] = task.points(model)
        found[f"{name} precision"] = 100 * np.mean(precisions)
        found[f"{name} recall"] = 100 * balanced_accuracy_score(task.y_test, proba.argmax(axis=1))
    return found


TEN = CLASSIFICATION + REGRESSION
PARTS = {
    "others": (OTHERS, others),
    "forests": (CLASSIFICATION, forests),
    "boosters": (CLASSIFICATION, boosters),
    "rare": (["shuttle", "magic", "adult"], rare),
}


def measured(options, name, split):
    kept = options.keep and options.keep / f"{options.part}-{name}-{split}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    found = {"set": name, **PARTS[options.part][1](Task(options.folder, name, split))}
    if kept:
        kept.write_text(json.dumps(found))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        names = options.sets or PARTS[options.part][0]
        tasks = [measured(options, name, split) for name in names for split in options.splits]
    table = pd.DataFrame(tasks).groupby("set", sort=False).mean()
    table.loc["median"] = table.median()
    print(table.round(3).to_string())
