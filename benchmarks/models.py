"""Compress CatBoost, a stack, a calibrated model and a threshold, and score them on test rows.

Usage: python benchmarks/models.py DATA_FOLDER catboost | stack | calibrated | threshold
"""

import argparse
import warnings
from pathlib import Path

import catboost
import joblib
import numpy as np
import pandas as pd
from common import show_machine
from compression import CLASSIFICATION, REGRESSION, Task
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._adapters.files import dumps
from ensprune._adapters.measure import n_nodes

TWO_CLASSES = ["adult", "magic", "phoneme", "spambase"]


def load_task(options, name):
    """Cap the training rows. For CatBoost, columns of text are categories again."""
    task = Task(options.folder, name, options.split)
    task.X = task.X[: options.rows]
    task.y = task.y[: options.rows]
    task.categories = []
    if options.part == "catboost":
        columns = pd.read_csv(next(options.folder.glob(f"*/{name}.csv.gz"))).iloc[:, :-1]
        task.categories = list(columns.select_dtypes(exclude="number"))
        types = dict.fromkeys(task.categories, str)
        task.X, task.X_test = (
            pd.DataFrame(X, columns=columns.columns).fillna(dict.fromkeys(types, -1)).astype(types)
            for X in (task.X, task.X_test)
        )
    return task


def catboost_parent(task):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(1000, cat_features=task.categories, **quiet)


def stack_parent(task):
    kind = MLPRegressor if task.regression else MLPClassifier
    network = kind(hidden_layer_sizes=64, learning_rate_init=0.005, early_stopping=True)
    network.set_params(random_state=0)
    members = [
        ("forest", task.forest(100, max_features=0.33 if task.regression else "sqrt")),
        ("lightgbm", task.lightgbm(100)),
        ("network", make_pipeline(SimpleImputer(), StandardScaler(), network)),
    ]
    if task.regression:
        return StackingRegressor(members, RidgeCV(), cv=3)
    return StackingClassifier(members, LogisticRegression(max_iter=300), cv=3)


def calibrated_parent(task):
    return CalibratedClassifierCV(task.forest(100), method="sigmoid", cv=3, ensemble=False)


def threshold_parent(task):
    return TunedThresholdClassifierCV(task.forest(100), cv=3)


def measure_catboost(task, parent):
    small = ep.compress(parent, task.X, task.y, max_nodes=n_nodes(parent) // 30).model
    before, after = (len(dumps(model, Path("model.cbm"))) for model in (parent, small))
    score = task.points(parent)
    loss = score - task.points(small)
    return {"parent": score, "lost": loss, "parent kB": before / 1e3, "smaller": before / after}


def measure_stack(task, parent):
    score = task.points(ep.compress(parent, task.X, task.y, max_nodes=2000).model)
    rival = task.points(task.rival(2000))
    return {"parent": task.points(parent), "ours": score, "rival": rival, "lead": score - rival}


def measure_calibrated(task, parent):
    small = ep.compress(parent, task.X, task.y, max_nodes=n_nodes(parent) // 30).model
    before, after = map(task.log_loss, (parent, small))
    return {"parent": before, "ours": after, "rise %": 100 * (after / before - 1)}


def measure_threshold(task, parent):
    small = ep.compress(parent, task.X, task.y, max_nodes=n_nodes(parent) // 100).model
    before, after = (model.predict(task.X_test).mean() for model in (parent, small))
    error = np.sqrt(before * (1 - before) / len(task.y_test))
    return {
        "parent flags": before,
        "ours": after,
        "change %": 100 * (after / before - 1),
        "standard error %": 100 * error / before,
    }


PARTS = {
    "catboost": (catboost_parent, measure_catboost, CLASSIFICATION),
    "stack": (stack_parent, measure_stack, CLASSIFICATION + REGRESSION),
    "calibrated": (calibrated_parent, measure_calibrated, CLASSIFICATION),
    "threshold": (threshold_parent, measure_threshold, TWO_CLASSES),
}


def fitted_parent(options, task):
    """Train the parent, unless an earlier run has left it in the folder of parents."""
    name = f"{options.part}-{task.name}-{options.split}-{options.rows}.joblib"
    path = options.parents and options.parents / name
    if path and path.exists():
        return joblib.load(path)
    parent = PARTS[options.part][0](task).fit(task.X, task.y)
    if path:
        joblib.dump(parent, path)
    return parent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--rows", type=int, default=10_000, help="the most training rows")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--parents", type=Path, help="a folder in which to keep the parents")
    options = parser.parse_args()
    show_machine()
    warnings.simplefilter("ignore")
    _, measure, names = PARTS[options.part]
    found = {}
    with threadpool_limits(1):
        for name in options.sets or names:
            task = load_task(options, name)
            found[name] = measure(task, fitted_parent(options, task))
    table = pd.DataFrame(found).T
    table.loc["median"] = table.median()
    print(table.round(3).to_string())
