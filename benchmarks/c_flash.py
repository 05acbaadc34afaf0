"""Test scores against flash: `max_flash` beside a tuned small LightGBM and an emlearn forest.

Usage: python benchmarks/c_flash.py WORK_FOLDER DATA_FOLDER PEERS_PYTHON 2000,8000,32000 [SET ...]

Scores are kept in WORK_FOLDER, so a run can be done in pieces. See c_peers.py for PEERS_PYTHON.
"""

import json
import pickle
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from compression import CLASSIFICATION, REGRESSION, Task
from threadpoolctl import threadpool_limits

from ensprune._compress.budget import Budget
from ensprune._compress.run import Run
from ensprune._export.c.quantise import ever_finer
from ensprune._export.c.source import small_layout
from ensprune._export.features import read_features
from ensprune._export.lowering import lower
from ensprune._export.original import open_original
from ensprune._export.to_c import CBackend

SIZES = (2000, 4000, 8000, 16_000, 32_000)  # LightGBM may choose any within its budget
# Leaves, learning rate and bins. Few bins make LightGBM, too, share its thresholds.
SETTINGS = [(4, 0.5, 15), (8, 0.3, 15), (8, 0.3, 255), (24, 0.15, 31), (24, 0.15, 255)]


def ours(split, budgets, case, peers):
    """`ep.compress` of a 100-tree forest at each budget, with the teaching done once."""
    run = Run(split.forest(100).fit(split.X, split.y), split.X, split.y, n_jobs=1)
    return [split.points(run.serve(Budget.of(max_flash=budget)).model) for budget in budgets]


def coarsely_rounded(program, rows):
    """Allow the rival 0.02 of probability, or 1% of the values' deviation, on the rows alone.

    That is coarser than `to_c` would round, which leaves room for more trees.
    """
    features = read_features(program.features, rows)
    expected = program.answers(program.body.scores(features))
    classifies = not program.task.regression
    allowed = 0.02 if classifies else 0.01 * expected.std()
    for quantised in ever_finer(program.body, classifies):
        if np.abs(program.answers(quantised.trees.scores(features)) - expected).max() <= allowed:
            break
    return quantised


def within(split, model, budget):
    """Pack as many rounds as fit into the small layout. Return the program and its trees."""
    opened = open_original(model, split.X[:500], "C")
    n_rounds = opened.body.n_trees // split.n_scores
    best = None
    low = 0
    high = n_rounds + 1
    tried = int(np.clip(n_rounds * budget / 2 / opened.body.n_nodes, 1, n_rounds))
    while high - low > max(1, low // 50):
        first = replace(opened, body=opened.body.first(tried * split.n_scores))
        program = lower(first, CBackend()).with_margins()
        quantised = coarsely_rounded(program, program.inputs.rows(opened.sample))
        size = small_layout(program, quantised).flash_bytes
        if size <= budget:
            low = tried
            best = program, quantised.trees
        else:
            high = tried
        tried = int(np.clip(tried * budget / size, low + 1 + low // 50, high - 1))
    return best


def points(split, packed, X, y):
    program, trees = packed
    answers = program.answers(trees.scores(X[:, [feature.input for feature in program.features]]))
    return 100 * split.score(y, answers if split.regression else answers.argmax(axis=1))


def lightgbm(split, budgets, case, peers):
    """Choose settings and a size within the budget on a fifth of the training rows.

    It is then trained on them all, and stored in our own small layout, the smallest that it has.
    """
    cut = len(split.y) // 5

    def fit(setting, budget, X, y):
        leaves, rate, bins = setting
        rounds = int(budget / 2.2 / leaves / split.n_scores) + 1
        settings = {"num_leaves": leaves, "learning_rate": rate, "max_bin": bins, "reg_lambda": 1}
        return split.lightgbm(rounds, **settings).fit(X, y)

    held_out = {}
    sizes = [size for size in SIZES if size <= max(budgets)]
    for setting in SETTINGS:
        model = fit(setting, max(budgets), split.X[cut:], split.y[cut:])
        for size in sizes:
            if packed := within(split, model, size):
                held_out[setting, size] = points(split, packed, split.X[:cut], split.y[:cut])
    scores = []
    for budget in budgets:
        setting, size = max((key for key in held_out if key[1] <= budget), key=held_out.get)
        packed = within(split, fit(setting, size, split.X, split.y), size)
        scores.append(points(split, packed, split.X_test, split.y_test))
    return scores


def emlearn(split, budgets, case, peers):
    rows = split.X, split.y, split.X_test, split.y_test, budgets
    (case / "rows.pkl").write_bytes(pickle.dumps(rows))
    subprocess.run([peers, Path(__file__).with_name("c_peers.py"), "forests", case], check=True)
    return json.loads((case / "emlearn.json").read_text())


def main(work, data, peers, budgets, *names):
    budgets = [int(budget) for budget in budgets.split(",")]
    table = {}
    for name in names or CLASSIFICATION + REGRESSION:
        case = Path(work, name).resolve()
        case.mkdir(parents=True, exist_ok=True)
        for contender in (ours, lightgbm, emlearn):
            files = {budget: case / f"{contender.__name__}-{budget}.txt" for budget in budgets}
            if wanted := [budget for budget in budgets if not files[budget].exists()]:
                scores = contender(Task(data, name), wanted, case, peers)
                for budget, score in zip(wanted, scores, strict=True):
                    files[budget].write_text(str(score))
            for budget, file in files.items():
                table.setdefault((budget, contender.__name__), {})[name] = float(file.read_text())
    table = pd.DataFrame(table).sort_index(axis=1)
    print("Test accuracy or R², times 100", table.round(2).to_string(), sep="\n")
    for budget in budgets:
        ahead = table[budget, "ours"] > table[budget].drop(columns="ours").max(axis=1)
        print(f"{budget} bytes: ahead of both on {ahead.sum()} of {len(ahead)} sets")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(*sys.argv[1:])
