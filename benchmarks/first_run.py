"""Time the README's example on a first run, when nothing is compiled yet.

Usage: python benchmarks/first_run.py [OTHER_SRC]

OTHER_SRC is the src folder of another checkout, to compare with.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import show_machine

EXAMPLE = """
import ensprune as ep
from sklearn import datasets, ensemble

X, y = datasets.load_breast_cancer(return_X_y=True)
forest = ensemble.RandomForestClassifier(300, random_state=0).fit(X[::2], y[::2])
print(ep.compress(forest, X[::2], y[::2], max_nodes=200).report(X[1::2], y[1::2]))
"""


def first_and_second_run(source):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": cache}
        for _ in range(2):
            start = time.perf_counter()
            command = [sys.executable, "-c", EXAMPLE]
            subprocess.run(command, env=environment, check=True, capture_output=True)
            yield time.perf_counter() - start


if __name__ == "__main__":
    show_machine()
    for source in (Path(__file__).parents[1] / "src", *sys.argv[1:]):
        first, second = first_and_second_run(source)
        print(f"{source}: {first:.1f} s on the first run, {second:.1f} s on the second")
