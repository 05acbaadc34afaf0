"""Measure models: their size, and how long they take to predict."""

from collections.abc import Sequence
from statistics import median
from time import perf_counter
from typing import Any

from ensprune._adapters.measure import first_rows, n_members, n_nodes, pickled_size
from ensprune._adapters.registry import as_estimator
from ensprune._adapters.wrappers import shielded
from ensprune._report.findings import Costs
from ensprune._utils.errors import InputError

_BATCH_ROWS = 1000
_SECONDS, ROUNDS = 0.3, 15  # a timing stops at whichever comes first


def measure_costs(models: Sequence[Any], X: Any) -> list[Costs]:
    """Size each model, and time its `predict` on the first rows of X and on one row."""
    batch = first_rows(X, _BATCH_ROWS)
    rows = batch.shape[0] if hasattr(batch, "shape") else len(batch)
    times = zip(
        models, _latencies(models, batch), _latencies(models, first_rows(X, 1)), strict=True
    )
    return [Costs(n_members(m), n_nodes(m), _bytes(m), rows, *pair) for m, *pair in times]


def _bytes(model: Any) -> int | None:
    try:
        return pickled_size(model)
    except InputError:  # it cannot be pickled, but the rest of the report stands
        return None


def _latencies(models: Sequence[Any], X: Any) -> list[float]:
    """Median seconds a call. The models take turns, so that a busy machine slows them alike."""

    def seconds(model: Any) -> float:
        rows = shielded(X)
        predict = as_estimator(model).predict
        start = perf_counter()
        predict(rows)
        return perf_counter() - start

    for model in models:  # warm up
        seconds(model)
    rounds: list[list[float]] = []
    deadline = perf_counter() + _SECONDS
    while not rounds or (len(rounds) < ROUNDS and perf_counter() < deadline):
        rounds.append([seconds(model) for model in models])
    return [median(times) for times in zip(*rounds, strict=True)]
