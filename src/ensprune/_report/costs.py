"""Measure models: their size, and how long they take to predict."""

from collections.abc import Sequence
from statistics import median
from time import perf_counter
from typing import Any

from ensprune._adapters.calling import shielded
from ensprune._adapters.measure import first_rows, n_members, n_nodes, pickled_size
from ensprune._adapters.registry import as_estimator
from ensprune._report.findings import Costs
from ensprune._table import Table
from ensprune._utils.errors import InputError

_BATCH_ROWS = 1000
# A timing stops at whichever of these comes first.
_SECONDS = 0.3
ROUNDS = 15


def measure_costs(models: Sequence[Any], *tables: Any) -> list[Costs]:
    """Size each model, and time its `predict` on the first rows of a table and on one row.

    There is one table for all the models, or one for each.
    """
    tables = tables * (len(models) // len(tables))
    batches = [first_rows(X, _BATCH_ROWS) for X in tables]
    rows = len(Table.of(batches[0]))
    for_batch = _latencies(models, batches)
    for_row = _latencies(models, [first_rows(X, 1) for X in tables])
    return [
        Costs(n_members(model), n_nodes(model), _bytes(model), rows, batch, row)
        for model, batch, row in zip(models, for_batch, for_row, strict=True)
    ]


def _bytes(model: Any) -> int | None:
    try:
        return pickled_size(model)
    except InputError:  # it cannot be pickled, but the rest of the report stands
        return None


def _latencies(models: Sequence[Any], tables: Sequence[Any]) -> list[float]:
    """Median seconds a call. The models take turns, so that a busy machine slows them alike."""

    def seconds(model: Any, X: Any) -> float:
        rows = shielded(X)
        predict = as_estimator(model).predict
        start = perf_counter()
        predict(rows)
        return perf_counter() - start

    list(map(seconds, models, tables))  # to warm up
    rounds: list[list[float]] = []
    deadline = perf_counter() + _SECONDS
    while not rounds or (len(rounds) < ROUNDS and perf_counter() < deadline):
        rounds.append(list(map(seconds, models, tables)))
    return [median(times) for times in zip(*rounds, strict=True)]
