"""How long `compress` takes, and how its time and memory grow.

Usage: python benchmarks/compression_speed.py DATA_FOLDER sets OTHER_SRC [NAME ...]
       python benchmarks/compression_speed.py DATA_FOLDER rows | sparse

OTHER_SRC is the src folder of another checkout, to compare with. Each timing runs in a process of
its own, after a warm-up, with the numerical libraries held to one thread. It needs Linux.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
from compression import TEN, Task
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

SOURCE = Path(__file__).parents[1] / "src"
TIMED = """
import pickle, sys, time, warnings
import ensprune as ep
warnings.simplefilter("ignore")
model, X, y = pickle.load(open(sys.argv[1], "rb"))
options = {"n_jobs": int(sys.argv[2])} if sys.argv[2] != "1" else {}
ep.compress(model.__class__(n_estimators=2).fit(X[:400], y[:400]), X[:400], y[:400], max_nodes=40)
start = time.perf_counter()
ep.compress(model, X, y, max_nodes=2000, **options)
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak.split()[1]) / 1e6)
"""


def timings(model, X, y, runs):
    """Yield the seconds and the peak gigabytes for each (source, threads)."""
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((model, X, y), file)
        file.flush()
        for source, n_jobs in runs:
            limits = {
                "OMP_NUM_THREADS": "1",
                "OPENBLAS_NUM_THREADS": "1",
                "PYTHONPATH": str(source),
            }
            command = [sys.executable, "-c", TIMED, file.name, str(n_jobs)]
            said = subprocess.check_output(command, env=os.environ | limits, text=True)
            yield tuple(map(float, said.split()[-2:]))


def sets(folder, other, *names):
    for name in names or TEN:
        task = Task(folder, name, 0)
        forest = task.forest(300, n_jobs=-1).fit(task.X, task.y).set_params(n_jobs=None)
        runs = (other, 1), (SOURCE, 1), (SOURCE, 2)
        before, one, two = (seconds for seconds, _ in timings(forest, task.X, task.y, runs))
        print(
            f"{name}: other {before:.1f} s; one thread {one:.1f} s ({one / before:.2f} of it); "
            f"two threads {two:.1f} s ({one / two:.2f} times as fast)"
        )


def rows(folder):
    for n_rows in (100_000, 1_000_000):
        X, y = make_classification(n_rows, 20, n_informative=10, flip_y=0.05, random_state=0)
        X = X.astype(np.float32)
        booster = lightgbm.LGBMClassifier(n_estimators=100, verbose=-1).fit(X, y)
        ((seconds, peak),) = timings(booster, X, y, [(SOURCE, 1)])
        print(f"{n_rows:,} rows: {seconds:.1f} s, peak {peak:.2f} GB")


def sparse_rows(folder):
    rng = np.random.default_rng(0)
    X = sparse.random(20_000, 50_000, 0.001, "csr", np.float32, rng)
    y = X[:, :2000] @ rng.normal(size=2000) > 0
    forest = RandomForestClassifier(10, n_jobs=-1, random_state=0).fit(X, y)
    ((seconds, peak),) = timings(forest, X, y, [(SOURCE, 1)])
    print(f"20,000 × 50,000 at 0.1%: {seconds:.1f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    {"sets": sets, "rows": rows, "sparse": sparse_rows}[sys.argv[2]](
        Path(sys.argv[1]), *sys.argv[3:]
    )
