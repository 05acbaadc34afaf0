"""What `ensprune predict` spends on a large, clean CSV, against pandas.read_csv.

    python benchmarks/reading.py [--rows N] [--repeats N] [--against SRC]

Each command runs in a process of its own, on the large file and on its first rows. The difference
is what the rows add to the start-up. --against also measures the `src` folder of another checkout.
It needs a Unix system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# A child starts with its parent's peak memory, so this process must never hold the table.
WRITE_INPUTS = """
import sys, joblib, numpy as np, pandas as pd
from sklearn.tree import DecisionTreeClassifier
X = pd.DataFrame(np.random.default_rng(0).normal(size=(int(sys.argv[1]), 30))).add_prefix("x")
X.to_csv("large.csv", index=False, float_format="%.6f")
X[:300].to_csv("small.csv", index=False, float_format="%.6f")
joblib.dump(DecisionTreeClassifier(max_depth=1).fit(X[:300], X.x0[:300] > 0), "model.joblib")
"""
COMMANDS = {
    "pandas.read_csv": ["-c", "import sys, pandas; pandas.read_csv(sys.argv[1])"],
    "ensprune predict": ["-m", "ensprune", "predict", "-o", "out.csv", "model.joblib"],
}


def measure(arguments, folder, source=None):
    """Return the seconds and the peak megabytes of one Python process."""
    environment = os.environ | ({"PYTHONPATH": str(source.resolve())} if source else {})
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def best(arguments, folder, source, repeats):
    runs = [measure(arguments, folder, source) for _ in range(repeats)]
    seconds, megabytes = zip(*runs, strict=True)
    return min(seconds), min(megabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="SRC")
    options = parser.parse_args()
    rivals = [(f"`{name}`", command, None) for name, command in COMMANDS.items()]
    if options.against:
        rivals.append(("the other checkout", COMMANDS["ensprune predict"], options.against))
    with tempfile.TemporaryDirectory() as folder:
        measure(["-c", WRITE_INPUTS, str(options.rows)], folder)
        print(f"{options.rows:,} × 30, {Path(folder, 'large.csv').stat().st_size / 1e6:.0f} MB\n")
        print(
            "| Command | Start-up (s) | Added (s) | Added (MB) | Peak (MB) |\n" + "|---" * 5 + "|"
        )
        results = []
        for name, command, source in rivals:
            start_up, base = best([*command, "small.csv"], folder, source, options.repeats)
            seconds, peak = best([*command, "large.csv"], folder, source, options.repeats)
            results.append([seconds - start_up, peak - base, peak])
            figures = f"{start_up:.2f} | {seconds - start_up:.2f} | {peak - base:.0f} | {peak:.0f}"
            print(f"| {name} | {figures} |")
            if len(results) > 1:
                pairs = zip(results[-1], results[0], strict=True)
                print(
                    f"| ratio | | {' | '.join(f'{ours / theirs:.2f}' for ours, theirs in pairs)} |"
                )


if __name__ == "__main__":
    main()
