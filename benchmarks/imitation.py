"""How often a parent with default settings is imitated by mistake.

Usage: python benchmarks/imitation.py DATA_FOLDER

Each parent is fitted to the very y that `compress` is given, so every imitation is a mistake.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from compression import NEWER, TEN, Task
from sklearn import ensemble
from threadpoolctl import threadpool_limits

from ensprune._compress.run import Run

ROWS = 5000


def parents(task):
    kind = "Regressor" if task.regression else "Classifier"
    return {
        "forest": task.forest(100),
        "extra trees": getattr(ensemble, f"ExtraTrees{kind}")(random_state=0),
        "histogram": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
        "lightgbm": task.lightgbm(100),
        "xgboost": task.xgboost(100),
    }


def mistakes(task):
    X, y = task.X[:ROWS], task.y[:ROWS]
    aims = {name: Run(model.fit(X, y), X, y).aim for name, model in parents(task).items()}
    return {name: "" if aim.learns_from_y else aim.reason for name, aim in aims.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        table = pd.DataFrame({name: mistakes(Task(options.folder, name)) for name in TEN + NEWER})
    wrong = table.stack().loc[lambda reasons: reasons != ""]
    print(*wrong.items(), f"{len(wrong)} of {table.size} are imitated", sep="\n")
