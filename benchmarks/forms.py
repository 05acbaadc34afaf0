"""`compress` beside a tuned booster and a tiny network, at equal bytes of flash and equal nodes.

Usage: python benchmarks/forms.py DATA_FOLDER KEEP_FOLDER [--splits 0 1 2] [--rows N] [--only PART]

Each finished task is stored in KEEP_FOLDER, so that a long run can be made in pieces. The parent is
a forest of 100 trees. Results for a budget of flash are scored through their compiled C. The parts
`ends` (500 bytes and 32 kB) and `toad` (which needs hessboost) run only if --only names them, and
are shown only for a single split.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from compression import NEWER, TEN, Task
from rivals import Boosters, network_within_flash, toad_within_flash
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._compress.budget import Budget
from ensprune._compress.run import Run

FLASH = (2000, 8000)
ENDS = (500, 32_000)
NODES = (500, 2000, 10_000)


def rivals(task, flash=FLASH, nodes=NODES):
    boosters = Boosters(task, max(NODES))
    found = {f"{size} nodes: booster": boosters.within_nodes(size) for size in nodes}
    for size in flash:
        found[f"{size} bytes: booster"] = boosters.within_flash(size)
        found[f"{size} bytes: network"] = network_within_flash(task, size)
    return found


def toad(task):
    scores = toad_within_flash(task, FLASH + ENDS)
    return {f"{size} bytes: ToaD": score for size, score in scores.items()}


def in_flash(task, sizes=FLASH):
    forest = task.forest(100).fit(task.X, task.y)
    run = Run(forest, task.X, task.y, into="any")
    found = {"forest": task.points(forest)}
    for size in sizes:
        try:
            outcome = run.serve(Budget.of(max_flash=size))
        except ep.EnspruneError as error:
            print(f"{task.name}: {error}")
            continue
        code = ep.to_c(outcome.model, task.X[:500], layout="small")
        assert code.flash_bytes <= size
        found[f"{size} bytes: ours"] = task.points(code.load())
        found[f"{size} bytes: is a network"] = float(outcome.chosen.is_network)
    return found


def at_the_ends(task):
    return in_flash(task, ENDS) | rivals(task, ENDS, nodes=())


def in_nodes(task):
    run = Run(task.forest(100).fit(task.X, task.y), task.X, task.y, into="lightgbm")
    models = {size: run.serve(Budget.of(max_nodes=size)).model for size in NODES}
    return {f"{size} nodes: ours": task.points(model) for size, model in models.items()}


USUAL_PARTS = ["rivals", "flash", "nodes"]
PARTS = {"rivals": rivals, "flash": in_flash, "nodes": in_nodes, "ends": at_the_ends, "toad": toad}


def measured(options, part, name, split):
    kept = options.keep / f"{part}-{name}-{split}-{options.rows}.json"
    if not kept.exists() and part in options.only:
        task = Task(options.folder, name, split)
        task.X, task.y = task.X[: options.rows], task.y[: options.rows]
        kept.write_text(json.dumps(PARTS[part](task)))
    return json.loads(kept.read_text()) if kept.exists() else {}


def summarise(table):
    """Print each budget's scores and leads, from a table with a row for each set."""
    for unit, sizes in ("bytes", sorted(FLASH + ENDS)), ("nodes", NODES):
        for size in sizes:
            show_budget(table, f"{size} {unit}")
        ours = table.reindex(columns=[f"{size} {unit}: ours" for size in sizes])
        falls = (ours.cummax(axis=1) - ours).max(axis=1).dropna()
        print(f"\nThe largest falls as the {unit} grow: {falls.nlargest(3).round(2).to_dict()}")


def show_budget(table, budget):
    own = table.filter(regex=f"^{budget}: ").rename(columns=lambda name: name.split(": ")[1])
    if "ours" not in own:
        return
    own = own.dropna(subset="ours")
    print(f"\n{budget}\n{own.round(2).to_string()}")
    for names in ["booster", "network"], ["ToaD"]:
        lead = (own.ours - own.filter(names).max(axis=1)).dropna()
        if len(lead):
            print(
                f"Ahead of {' and '.join(own.filter(names))} on {(lead > 0).sum()} of {len(lead)} "
                f"sets, by a mean of {lead.mean():.2f}; least on {lead.idxmin()}, {lead.min():.2f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=TEN + NEWER)
    parser.add_argument("--rows", type=int, help="the most rows to train on")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=USUAL_PARTS)
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    shown = PARTS if len(options.splits) == 1 else USUAL_PARTS
    rows = []
    with threadpool_limits(1):
        for name in options.sets:
            for split in options.splits:
                parts = [measured(options, part, name, split) for part in shown]
                rows.append({"set": name} | {key: one[key] for one in parts for key in one})
    summarise(pd.DataFrame(rows).groupby("set", sort=False).mean())
