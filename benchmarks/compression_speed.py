"""How long `compress` takes, and how its time and memory grow.

Usage: python benchmarks/compression_speed.py DATA_FOLDER sets OTHER_SRC [NAME ...]
       python benchmarks/compression_speed.py DATA_FOLDER threads | rows | sparse | bar

OTHER_SRC is the src folder of another checkout, to compare with. Each timing runs in a process of
its own, after a warm-up, with the numerical libraries held to one thread. It needs Linux.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
from compression import TEN, Task
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

SOURCE = Path(__file__).parents[1] / "src"
NODES = {"max_nodes": 2000}
FLASH = {"max_flash": 2000}
TIMED = """
import json, pickle, sys, time, warnings
import ensprune as ep
warnings.simplefilter("ignore")
model, X, y = pickle.load(open(sys.argv[1], "rb"))
options = json.loads(sys.argv[2])
few = model.__class__(n_estimators=2).fit(X[:200], y[:200])
ep.compress(few, X[:200], y[:200], max_nodes=60, into="sklearn" if "max_flash" in options else None)
start = time.perf_counter()
ep.compress(model, X, y, **options)
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak.split()[1]) / 1e6)
"""


def timings(model, X, y, runs):
    """Yield the seconds and the peak gigabytes for each (source, options of `compress`)."""
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((model, X, y), file)
        file.flush()
        for source, options in runs:
            limits = {
                "OMP_NUM_THREADS": "1",
                "OPENBLAS_NUM_THREADS": "1",
                "PYTHONPATH": str(source),
            }
            command = [sys.executable, "-c", TIMED, file.name, json.dumps(options)]
            said = subprocess.check_output(command, env=os.environ | limits, text=True)
            yield tuple(map(float, said.split()[-2:]))


def forest_and_rows(folder, name, n_rows):
    task = Task(folder, name, 0)
    X, y = task.X[:n_rows], task.y[:n_rows]
    return task.forest(100, n_jobs=-1).fit(X, y).set_params(n_jobs=None), X, y


def sets(folder, other, *names):
    runs = (other, NODES), (SOURCE, NODES), (other, FLASH), (SOURCE, FLASH | {"into": "any"})
    for name in names or TEN:
        found = timings(*forest_and_rows(folder, name, 6000), runs)
        old_trees, trees, old_flash, either = (seconds for seconds, _ in found)
        print(
            f"{name}: 2,000 nodes {trees:.1f} s, {trees / old_trees:.2f} times the other's; "
            f"any form in 2 kB {either:.1f} s, {either / old_flash:.2f} times",
            flush=True,
        )


def threads(folder):
    for name in "adult", "credit_default", "diamonds":
        runs = [(SOURCE, NODES | {"n_jobs": n_jobs}) for n_jobs in (1, 2)]
        (one, _), (two, _) = timings(*forest_and_rows(folder, name, 20_000), runs)
        print(f"{name}: {one:.1f} s on one thread, and {one / two:.2f} times as fast on two")


def first_bar(folder):
    """Time the command from its start to the first thing that it draws, with 500 classes."""
    y = np.arange(10_000) % 500
    X = np.random.default_rng(0).normal(size=(500, 20))[y] + np.random.default_rng(1).random(
        (len(y), 20)
    )
    forest = RandomForestClassifier(10, max_leaf_nodes=1000, random_state=0).fit(X, y)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "model.pkl").write_bytes(pickle.dumps(forest))
        np.savetxt(f"{work}/rows.csv", np.column_stack([X, y]), "%g", ",")
        arguments = ["compress", "model.pkl", "rows.csv", "--max-nodes", "2000"]
        screen, terminal = os.openpty()
        start = time.perf_counter()
        command = [sys.executable, "-m", "ensprune", *arguments]
        with subprocess.Popen(
            command, cwd=work, stderr=terminal, env=os.environ | {"TERM": "xterm"}
        ) as running:
            while "━".encode() not in os.read(screen, 4096):
                pass
            print(f"500 classes: a bar shows after {time.perf_counter() - start:.1f} s")
            running.kill()


def rows(folder):
    for n_rows in (100_000, 1_000_000):
        X, y = make_classification(n_rows, 20, n_informative=10, flip_y=0.05, random_state=0)
        X = X.astype(np.float32)
        booster = lightgbm.LGBMClassifier(n_estimators=100, verbose=-1).fit(X, y)
        ((seconds, peak),) = timings(booster, X, y, [(SOURCE, NODES)])
        print(f"{n_rows:,} rows: {seconds:.1f} s, peak {peak:.2f} GB")


def sparse_rows(folder):
    rng = np.random.default_rng(0)
    X = sparse.random(20_000, 50_000, 0.001, "csr", np.float32, rng)
    y = X[:, :2000] @ rng.normal(size=2000) > 0
    forest = RandomForestClassifier(10, n_jobs=-1, random_state=0).fit(X, y)
    ((seconds, peak),) = timings(forest, X, y, [(SOURCE, NODES)])
    print(f"20,000 × 50,000 at 0.1%: {seconds:.1f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    parts = {
        "sets": sets,
        "threads": threads,
        "rows": rows,
        "sparse": sparse_rows,
        "bar": first_bar,
    }
    parts[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
