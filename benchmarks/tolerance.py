"""How often a tolerance is exceeded, and how often it makes the model smaller.

Usage: python benchmarks/tolerance.py DATA_FOLDER [--sets NAME ...]

A forest is trained on 4,000 rows of the development fifths, or as many as they have. The other
three fifths are the population: validation rows are drawn from it, and the true loss is the loss
on all of it. Each set's path of sizes is built once. Its models lack the last rounds that
`compress` gives the chosen one if they do no harm on the validation rows.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from compression import Task
from threadpoolctl import threadpool_limits

from ensprune._adapters.measure import n_nodes
from ensprune._compress.budget import Budget
from ensprune._compress.run import Run
from ensprune._compress.settings import Settings
from ensprune._compress.tolerance import Judge

TOLERANCE = 0.005
DRAWS = 60


def cached(model, rows):
    """Stand in for a model on the path. It takes positions in the population for rows."""
    answers = model.predict(rows)
    return SimpleNamespace(n_nodes=model.n_nodes, answers=answers, predict=answers.take)


def draws(task):
    """Yield each draw's count of rows, its true loss, and how many times smaller its result is."""
    X, y = np.vstack([task.X_test, task.X]), np.append(task.y_test, task.y)
    n_held = 3 * len(y) // 5
    training = X[n_held:][:4000], y[n_held:][:4000]
    known = np.flatnonzero(task.regression | np.isin(y[:n_held], training[1]))[:15_000]
    forest = task.forest(100).fit(*training)
    run = Run(forest, *training, validation=(X[known], y[known]))
    population = run.validation
    # The path of `compress` goes on beyond this, and so shrinks a little more often.
    budget = Budget.of(max_nodes=min(n_nodes(forest) // 5, 10_000))
    path = [cached(model, population.rows) for model in run.serve(budget).path]
    rng = np.random.default_rng(0)

    def score(answers):
        return run.metric(population.y, answers.seen_by(run.metric))

    for n_rows in np.repeat([200, 1000], DRAWS):
        some = rng.integers(len(population.y), size=n_rows)
        rows = replace(
            population,
            rows=some,
            y=population.y[some],
            weights=np.ones(n_rows),
            asked=population.parent.take(some),
        )
        chosen, _ = Judge(run.parent.task, rows, run.metric, Settings()).smallest_within(
            path, TOLERANCE
        )
        loss = score(population.parent) - score(chosen.answers) if chosen else 0
        yield task.name, n_rows, loss, n_nodes(forest) / chosen.n_nodes if chosen else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+")
    options = parser.parse_args()
    large = sorted(path.name.partition(".")[0] for path in options.folder.glob("large/*.csv.gz"))
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        found = [one for name in options.sets or large for one in draws(Task(options.folder, name))]
    runs = pd.DataFrame(found, columns=["set", "rows", "loss", "times"])
    shares = 100 * pd.DataFrame({
        "exceeded": runs.loss > TOLERANCE,
        "by 3 times": runs.loss > 3 * TOLERANCE,
        "5 times smaller": runs.times >= 5,
    })  # fmt: skip
    print(shares.groupby([runs.rows, runs.set]).mean().round(1).to_string())
    print(shares.groupby(runs.rows).mean().round(1).to_string())
