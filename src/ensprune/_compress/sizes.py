"""Measure each model that a run built on its way, so that a user can choose another afterwards."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ensprune._compress.budget import Budget
from ensprune._compress.flash import MaxFlash
from ensprune._compress.inputs import columns_read
from ensprune._compress.job import Candidate, Outcome
from ensprune._export.c.devices import device_named
from ensprune._utils.errors import EnspruneError

if TYPE_CHECKING:
    from ensprune._compress.run import Run


def candidates_of(outcome: Outcome) -> list[Candidate]:
    """List the models on the way, and the one that was chosen, from the smallest up."""
    by_size = {one.n_nodes: one for one in [*outcome.path, outcome.chosen] if one is not None}
    return [by_size[size] for size in sorted(by_size)]


def size_table(run: "Run", budget: Budget, outcome: Outcome) -> pd.DataFrame:
    """Return the nodes, flash, inputs and validation score of each model."""
    models = candidates_of(outcome)
    flash = [np.nan] * len(models)
    with suppress(EnspruneError):  # Not every model can be exported.
        flash = list(run.used(MaxFlash(1, device_named(budget.device)), models))
    scores = [np.nan] * len(models)
    if (rows := run.validation) is not None:
        seen = (model.predict(rows.rows).seen_by(run.metric) for model in models)
        scores = [run.metric(rows.truth, answers, rows.weights) for answers in seen]
    table = pd.DataFrame(
        {
            "nodes": [model.n_nodes for model in models],
            "flash_bytes": flash,
            "inputs": [len(run.inputs.positions(columns_read(one.student))) for one in models],
            "score": scores,
        }
    )
    table.attrs["score"] = (
        "There are no scores without validation rows."
        if rows is None
        else f"{run.metric.name} on the validation rows, which chose the size. It is no estimate."
    )
    table.columns.name = None if rows is None else "scores chose the size"
    return table
