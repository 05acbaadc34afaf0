"""What `ensprune predict` spends on a large, clean CSV, against pandas.read_csv.

    python benchmarks/reading.py [--rows N] [--repeats N]

Each command runs in a process of its own, on the large file and on its first rows. The difference
is what the rows add to the start-up. It needs a Unix system.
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


def measure(arguments, folder):
    """Return the seconds and the peak megabytes of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def best(arguments, folder, repeats):
    seconds, megabytes = zip(*(measure(arguments, folder) for _ in range(repeats)), strict=True)
    return min(seconds), min(megabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(["-c", WRITE_INPUTS, str(options.rows)], folder)
        print(f"{options.rows:,} × 30, {Path(folder, 'large.csv').stat().st_size / 1e6:.0f} MB\n")
        print(
            "| Command | Start-up (s) | Added (s) | Added (MB) | Peak (MB) |\n" + "|---" * 5 + "|"
        )
        results = []
        for name, command in COMMANDS.items():
            start_up, base = best([*command, "small.csv"], folder, options.repeats)
            seconds, peak = best([*command, "large.csv"], folder, options.repeats)
            results.append([seconds - start_up, peak - base, peak])
            figures = f"{start_up:.2f} | {seconds - start_up:.2f} | {peak - base:.0f} | {peak:.0f}"
            print(f"| `{name}` | {figures} |")
    ratios = [f"{ours / theirs:.2f}" for theirs, ours in zip(*results, strict=True)]
    print(f"| ratio | | {' | '.join(ratios)} |")


if __name__ == "__main__":
    main()
