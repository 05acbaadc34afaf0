"""Measure each model that a run built on its way, so that a user can choose another afterwards."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ensprune._compress.budget import Budget
from ensprune._compress.flash import MaxFlash
from ensprune._compress.job import Candidate, Outcome
from ensprune._compress.run import Run
from ensprune._export.c.devices import device_named
from ensprune._utils.errors import EnspruneError


def candidates_of(outcome: Outcome) -> list[Candidate]:
    """List the models on the way, and the one that was chosen, from the smallest up."""
    by_size = {one.n_nodes: one for one in [*outcome.path, outcome.chosen] if one is not None}
    return [by_size[size] for size in sorted(by_size)]


def size_table(run: Run, budget: Budget, outcome: Outcome) -> pd.DataFrame:
    """Return the nodes, flash, inputs and validation score of each model."""
    models = candidates_of(outcome)
    flash = [np.nan] * len(models)
    with suppress(EnspruneError):  # Not every model can be exported.
        flash = list(run.used(MaxFlash(1, device_named(budget.device)), models))
    described = [
        {
            "nodes": model.n_nodes,
            "flash_bytes": own_flash,
            "inputs": len(run.positions_read(model)),
            "score": validation_score(run, model, has_labels(run)),
        }
        for model, own_flash in zip(models, flash, strict=True)
    ]
    return as_size_table(run, described, has_labels(run))


def validation_score(run: Run, model: Candidate | None, against_y: bool) -> float:
    """Score a model, or else the parent. Without validation rows, that is NaN."""
    if (rows := run.validation) is None:
        return np.nan
    answers = rows.parent if model is None else model.predict(rows.rows)
    truth = (rows if against_y else replace(rows, y=None)).truth
    return run.metric(truth, answers.seen_by(run.metric), rows.weights)


def has_labels(run: Run) -> bool:
    """Whether a run has validation rows whose y can judge it."""
    return run.validation is not None and run.validation.y is not None


def as_size_table(run: Run, models: list[dict[str, float]], against_y: bool) -> pd.DataFrame:
    """Put the models in a table that says where its scores come from."""
    table = pd.DataFrame(models, columns=["nodes", "flash_bytes", "inputs", "score"])
    if run.validation is None:
        table.attrs["score"] = "There are no scores without validation rows."
        return table
    against = "" if against_y else " against the parent"
    table.attrs["score"] = (
        f"{run.metric.name}{against} on the validation rows, which chose the size. It is no "
        "estimate."
    )
    table.columns.name = f"scores{against} chose the size"
    return table
