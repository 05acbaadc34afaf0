"""How often a parent with default settings is imitated by mistake, and what the checks cost.

Usage: python benchmarks/imitation.py DATA_FOLDER [--time]

Each parent is fitted to the very y that `compress` is given, so every imitation is a mistake.
"""

import argparse
import cProfile
import pstats
import warnings
from pathlib import Path

import pandas as pd
from compression import NEWER, TEN, Task
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._compress.run import Run

ROWS = 5000
# All that states, tests and checks the promises. The sample is also used by an older check.
CHECKS = ("ask_about_sample", "choose_aim", "bounds_to_keep", "check_promises", "tame_range")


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


def time_in_checks(task):
    """Return the seconds in the checks, as a percentage of the rest of `compress`."""
    X, y = task.X[:ROWS], task.y[:ROWS]
    forest = task.forest(100).fit(X, y)
    ep.compress(forest, X[:400], max_nodes=40)  # loads the kernels
    with cProfile.Profile(builtins=False) as profile:
        ep.compress(forest, X, y, max_nodes=500)
    found = pstats.Stats(profile).get_stats_profile()
    checks = sum(
        found.func_profiles[name].cumtime for name in CHECKS if name in found.func_profiles
    )
    return 100 * checks / (found.total_tt - checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if options.time:
            shares = pd.Series({name: time_in_checks(Task(options.folder, name)) for name in TEN})
            print(shares.round(1).to_string(), f"\nmean {shares.mean():.1f}%")
        else:
            table = pd.DataFrame({one: mistakes(Task(options.folder, one)) for one in TEN + NEWER})
            wrong = table.stack().loc[lambda reasons: reasons != ""]
            print(*wrong.items(), f"{len(wrong)} of {table.size} are imitated", sep="\n")
