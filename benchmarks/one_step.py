"""Choosing a size afterwards, few inputs, several outputs, and the one command.

Usage: python benchmarks/one_step.py DATA_FOLDER PART [--splits 0] [--sets NAME ...] [--rows 6000]

The parts are at, inputs, outputs, quantiles, validated_quantiles and command.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from compression import Task
from rivals import Boosters
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._adapters.outputs import outputs_of

NODES = 2000
LEVELS = [0.1, 0.5, 0.9]
WIDE = (
    "letter penbased statlog_landsat spambase cpu_act covertype gas_sensor elevators credit_default"
)


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def at(task):
    parent = task.forest(100).fit(task.X, task.y)
    first = ep.compress(parent, task.X, task.y, max_nodes=1000)
    for budget in ({"max_nodes": 200}, {"max_nodes": 2000}, {"max_flash": 2000}):
        later, seconds = timed(first.at, **budget)
        anew, seconds_anew = timed(ep.compress, parent, task.X, task.y, **budget)
        gain = task.points(later.model) - task.points(anew.model)
        yield {"case": str(budget), "share of time": seconds / seconds_anew, "gain": gain}


def inputs(task):
    """The rival gets the same nodes, and the columns that the parent ranks highest."""
    parent = task.forest(100).fit(task.X, task.y)
    result = None
    for case, count in {"a quarter": task.X.shape[1] // 4, "five": 5}.items():
        budget = {"max_inputs": count, "max_nodes": NODES}
        result = result.at(**budget) if result else ep.compress(parent, task.X, task.y, **budget)
        top = np.argsort(-parent.feature_importances_)[:count]
        narrow = copy.copy(task)
        narrow.X, narrow.X_test = task.X[:, top], task.X_test[:, top]
        ours, rival = task.points(result.model), Boosters(narrow, NODES).within_nodes(NODES)
        yield {"case": case, "ours": ours, "rival": rival, "lead": ours - rival}


def outputs(task):
    """The outputs are the set's own target, and the two columns with most distinct values."""
    taken = np.argsort([len(np.unique(column)) for column in task.X.T], kind="stable")[-2:]
    X, X_test = (np.delete(one, taken, axis=1) for one in (task.X, task.X_test))
    Y = np.column_stack([task.y, task.X[:, taken]])
    Y_test = np.column_stack([task.y_test, task.X_test[:, taken]])
    Y, Y_test = ((one - Y.mean(axis=0)) / Y.std(axis=0) for one in (Y, Y_test))
    parent = RandomForestRegressor(50, min_samples_leaf=2, random_state=0).fit(X, Y)
    views = outputs_of(parent, X).parents(keep_steps=True).models
    shared = ep.compress(parent, X, Y, max_nodes=1500)
    alone = [ep.compress(views[j], X, Y[:, j], max_nodes=500) for j in range(3)]
    for nodes in (300, 1500):
        ours = shared.at(max_nodes=nodes).model.predict(X_test)
        even = np.column_stack(
            [one.at(max_nodes=nodes // 3).model.predict(X_test) for one in alone]
        )
        yield {"case": nodes, "lead": 100 * (r2_score(Y_test, ours) - r2_score(Y_test, even))}


def quantiles(task, held_out=0):
    """The change in coverage has a sign, so the test rows' noise averages out over the splits."""

    def coverage(model):
        return (task.y_test[:, None] <= model.predict(task.X_test)).mean(axis=0)

    parent = xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=LEVELS, n_jobs=1)
    X, y = task.X[held_out:], task.y[held_out:]
    validation = (task.X[:held_out], task.y[:held_out]) if held_out else None
    result = ep.compress(parent.fit(X, y), X, y, validation=validation, max_nodes=1500)
    for nodes in (300, 1500):
        after = coverage(result.at(max_nodes=nodes).model)
        for level, whole, ours in zip(LEVELS, coverage(parent), after, strict=True):
            yield {"case": f"{level} in {nodes}", "parent": whole, "moved": ours - whole}


def command(task):
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["train", task.path, "--max-flash", "4000", "-o", "m.c", "--report", "r.html"]
        program = Path(sys.executable).with_name("ensprune")
        for run in range(3):  # The first may have to compile.
            _, seconds = timed(
                subprocess.run, [program, *arguments], cwd=folder, check=True, capture_output=True
            )
            yield {"case": run, "seconds": seconds}


VALUES = "california_housing cpu_act elevators kin8nm"
PARTS = {
    "at": (at, "spambase magic california_housing penbased"),
    "inputs": (inputs, WIDE),
    "outputs": (outputs, VALUES),
    "quantiles": (quantiles, VALUES),
    "validated_quantiles": (partial(quantiles, held_out=1000), VALUES),
    "command": (command, "spambase"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--splits", type=int, nargs="+", default=[0])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--rows", type=int, default=6000, help="the most training rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure, names = PARTS[options.part]
    found = []
    for name in options.sets or names.split():
        for split in options.splits:
            task = Task(options.folder, name, split)
            task.X, task.y = task.X[: options.rows], task.y[: options.rows]
            with threadpool_limits(1):
                new = [{"set": name, **one} for one in measure(task)]
            print(*new, sep="\n", file=sys.stderr, flush=True)
            found += new
    table = pd.DataFrame(found).groupby(["set", "case"], sort=False).mean()
    print(table.round(3).to_string())
    print(table.groupby("case").agg(["min", "mean", "max"]).round(3).to_string())
