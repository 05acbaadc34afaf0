"""What pruning a 200-tree forest costs on test rows, and how honest the estimates are.

Usage: python benchmarks/quality.py DATA_FOLDER [SPLITS]
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, mean_interval, show_machine
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

import ensprune as ep
from ensprune._evaluate.uncertainty import score_interval
from ensprune._prune.select import choose

TREES, SIZE, TOLERANCE, LARGEST_FIXED = 200, 15, 0.01, 60


def pools(X, y, train, seed, /, **parts):
    """Train a forest, and pool its predictions on each part, less labels that it never saw."""
    forest = RandomForestClassifier(TREES, random_state=seed).fit(X[train], y[train])
    known = {name: rows[np.isin(y[rows], y[train])] for name, rows in parts.items()}
    return [
        ep.make_pool(forest, X[rows], y[rows], training_rows=name == "train")
        for name, rows in known.items()
    ]


def estimate(pool, test, **budget):
    """Return the test score, the estimate that a report gives, and whether its interval covers."""
    choice = choose(pool, **budget)
    held = choice.held_out()
    interval = score_interval(
        choice.metric, pool.y[held.rows], held.pruned, None, held.groups, cross_validated=True
    )
    score = test.score(choice.selection)
    return len(choice.selection), score, interval.value, interval.low <= score <= interval.high


def scores_by_size(pool, test):
    """The test score of `auto` at each fixed size, from 1 up."""
    order = ep.select(pool, size=LARGEST_FIXED).indices
    return [test.score(order[: size + 1]) for size in range(LARGEST_FIXED)]


def one_split(path, seed):
    """Half the rows train, a quarter choose, a quarter test."""
    warnings.simplefilter("ignore", ep.EnspruneWarning)
    X, y = load(path)
    rows = np.random.default_rng(seed).permutation(len(y))
    train, chosen_on, tested = np.split(rows, [len(y) // 2, 3 * len(y) // 4])
    both = np.concatenate([train, chosen_on])
    pool, test = pools(X, y, train, seed, choose=chosen_on, test=tested)
    bagged, bagged_test = pools(X, y, both, seed, train=both, test=tested)
    found = {"set": path.name, "whole": test.score(), "first": test.score(range(SIZE))}
    found.update(whole_all=bagged_test.score(), first_all=bagged_test.score(range(SIZE)))
    for name, arguments, budget in [
        ("auto", (pool, test), {"size": SIZE}),
        ("bag", (bagged, bagged_test), {"size": SIZE}),
        ("tol", (pool, test), {"tolerance": TOLERANCE}),
    ]:
        size, score, value, _ = estimate(*arguments, **budget)
        found.update({name: score, f"{name}_size": size, f"{name}_estimate": value})
    return found | {"by_size": scores_by_size(pool, test)}


def coverage(path, seed, draws=25):
    """Train one forest; then draw selection rows many times, and test on 15,000 of the others."""
    X, y = load(path)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))
    (spare,), found = pools(X, y, rows[:2000], seed, rest=rows[2000:]), []
    budgets = {"size": {"size": SIZE}, "tolerance": {"tolerance": TOLERANCE}}
    for n_rows, name, _ in product((200, 1000), budgets, range(draws)):
        drawn = rng.permutation(spare.n_rows)
        pool, test = spare.take(drawn[:n_rows]), spare.take(drawn[-15_000:])
        size, score, value, covered = estimate(pool, test, **budgets[name])
        draw = {"rows": n_rows, "budget": name, "covered": covered, "bias": 100 * (value - score)}
        if name == "tolerance":
            draw.update(tol=score, tol_size=size, whole=test.score())
            draw.update(by_size=scores_by_size(pool, test))
        found.append(draw)
    return found


def show_splits(runs):
    sets = runs.drop(columns="by_size").groupby("set").mean()
    print(f"{len(sets)} sets, {len(runs)} runs. Points of accuracy, with 95% intervals over sets.")
    for ours, theirs in [
        *((name, "first") for name in ("auto", "whole", "first_all", "bag", "whole_all")),
        ("bag", "first_all"),
        *((f"{name}_estimate", name) for name in ("auto", "tol", "bag")),
        ("whole", "tol"),
    ]:
        print(f"  {ours} - {theirs}: {mean_interval(100 * (sets[ours] - sets[theirs]))}")
    over = show_tolerance(runs).groupby(runs.set).mean()
    print(f"  the difference, in points: {mean_interval(100 * (over.ours - over.fixed))}")


def show_tolerance(runs):
    """Set the sizes that the tolerance chose beside one size, their mean, for every run."""
    size = round(runs.tol_size.mean())
    scores = {"ours": runs.tol, "fixed": runs.by_size.str[size - 1]}
    over = pd.DataFrame({name: runs.whole - score > TOLERANCE for name, score in scores.items()})
    print(f"tolerance: median {TREES / runs.tol_size.median():.1f} times fewer, mean size {size}")
    print(f"  sizes {runs.tol_size.min():.0f} to {runs.tol_size.max():.0f}")
    print(f"  exceeded in {over.ours.mean():.1%} of runs; at a fixed size, {over.fixed.mean():.1%}")
    return over


def show_coverage(draws):
    table = pd.DataFrame([draw for some in draws for draw in some])
    print(f"\nAgainst 15,000 test rows: {table.covered.mean():.1%} of {len(table)} covered")
    print(table.groupby(["rows", "budget"])[["covered", "bias"]].mean().round(3))
    show_tolerance(table[table.budget == "tolerance"])


if __name__ == "__main__":
    folder, splits = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 15
    show_machine()
    small = sorted((folder / "uci37").glob("*.csv.gz"))
    large = [folder / "large" / f"{name}.csv.gz" for name in ("adult", "letter", "magic")]
    with Parallel(-1) as parallel:
        runs = parallel(delayed(one_split)(path, seed) for path in small for seed in range(splits))
        show_splits(pd.DataFrame(runs))
        show_coverage(parallel(delayed(coverage)(p, seed) for p in large for seed in range(2)))
