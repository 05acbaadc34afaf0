"""This checkout beside another, through the public names alone: seconds and scores.

Usage: python benchmarks/against_checkout.py DATA_FOLDER OTHER_SRC [--into LIBRARY]

OTHER_SRC is the src folder of the other checkout. Each checkout has a process of its own, on one
thread, and the two take turns at each job.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from common import best_times
from threadpoolctl import threadpool_limits

SOURCE = Path(__file__).parents[1] / "src"


def use(source):
    sys.path.insert(0, str(source.resolve()))
    warnings.simplefilter("ignore")


def measure(forest, training, held_out, X_test, into):
    """Return the seconds of each job, and the test predictions of the two smaller models."""
    import ensprune as ep

    with threadpool_limits(1):
        ep.compress(forest, *(part[:400] for part in training), max_nodes=40)  # loads the kernels
        start = time.perf_counter()
        small = ep.compress(forest, *training, max_nodes=2000, into=into).model
        seconds = {"compress": time.perf_counter() - start}
        pool = ep.make_pool(forest, *held_out)
        code = ep.to_c(small, X_test).load()
        jobs = {
            "prune": lambda: ep.prune(forest, *held_out, size=10),
            "select": lambda: ep.select(pool, size=10),
        }
        seconds.update(zip(jobs, best_times(*jobs.values(), repeats=3), strict=True))
        seconds["C"] = code.seconds_a_row(X_test)
        models = {"compress": small, "prune": jobs["prune"]().model}
        return seconds, {job: model.predict(X_test) for job, model in models.items()}


def compare(task, n_rows, into, processes):
    """Return this checkout's seconds over the other's, and its gain in points."""
    cut = min(n_rows, 4 * len(task.y) // 5)
    training = task.X[:cut], task.y[:cut]
    held_out = task.X[cut:][:2000], task.y[cut:][:2000]
    forest = task.forest(100, n_jobs=-1).fit(*training).set_params(n_jobs=None)
    (old_seconds, old), (new_seconds, new) = (
        one.submit(measure, forest, training, held_out, task.X_test, into).result()
        for one in processes
    )
    ratios = {f"{job} time": new_seconds[job] / old_seconds[job] for job in old_seconds}
    return ratios | {
        f"{job} gain": 100 * (task.score(task.y_test, new[job]) - task.score(task.y_test, old[job]))
        for job in old
    }


if __name__ == "__main__":
    from compression import TEN, Task

    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--sets", nargs="+", default=TEN)
    parser.add_argument("--rows", type=int, default=5000, help="the most rows to train on")
    parser.add_argument("--into")
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    processes = [ProcessPoolExecutor(1, spawn, use, [src]) for src in (options.other, SOURCE)]
    found = {
        name: compare(Task(options.folder, name), options.rows, options.into, processes)
        for name in options.sets
    }
    table = pd.DataFrame(found).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
