"""Choose the inputs of a network: scaled numbers, flags for missing values, and categories."""

import numpy as np

from ensprune._adapters.network import NetworkInput
from ensprune._compress.settings import Settings
from ensprune._trees import Rows, dense_columns
from ensprune._utils.arrays import Array, Floats, ratio, spread_over

_SAMPLE_ROWS = 50_000


def choose_inputs(
    rows: Rows, answers: Floats, columns: Array, n_categories: Array, settings: Settings
) -> list[NetworkInput]:
    """Take some encoded columns, the most important first, and the parent's (rows, outputs)."""
    some = spread_over(len(rows), _SAMPLE_ROWS)
    columns = columns[: settings.max_network_inputs]
    inputs = []
    further = []  # A small network will drop these, and a large one may need them.
    for column, values in zip(columns.tolist(), dense_columns(rows[some], columns), strict=True):
        if not n_categories[column]:
            inputs += _of_numbers(column, values)
            continue
        codes = np.where((values >= 0) & (values < n_categories[column]), values, -1).astype(int)
        held, counts = np.unique(codes[codes >= 0], return_counts=True)
        commonest = held[np.argsort(-counts, kind="stable")].tolist()
        one_hot = [NetworkInput("categories", column, code=code) for code in commonest]
        if len(held) <= settings.max_one_hot:
            inputs += one_hot
        else:
            further += one_hot
            effects = _effects(codes, n_categories[column], answers[some])
            inputs.append(NetworkInput("effects", column, effects=effects))
    return (inputs + further)[: settings.max_network_inputs]


def _of_numbers(column: int, values: Array) -> list[NetworkInput]:
    known = values[np.isfinite(values)].astype(float)
    flag = [NetworkInput("missing", column)] if len(known) < len(values) else []
    if not len(known):
        return flag
    low, centre, high = np.quantile(known, [0.01, 0.5, 0.99], method="nearest")
    # Without the lower bound, a flag that is rarely set would be clipped to no purpose.
    spread = float(known.clip(low, high).std() or np.ptp(known) / 4 or 1)
    # The small layout stores a float in two bytes if the other two are zero.
    short = _short(centre) if abs(_short(centre) - centre) < spread / 4 else float(centre)
    return [NetworkInput("numbers", column, short, _short(1 / spread)), *flag]


def _short(value: float) -> float:
    """Round to eight significant bits."""
    fraction, exponent = np.frexp(value)
    return float(np.ldexp(np.rint(fraction * 256) / 256, exponent))


def _effects(codes: Array, n_codes: int, answers: Floats) -> tuple[float, ...]:
    """Give each category the parent's mean answer on its rows, along the line that varies most."""
    centred = answers - answers.mean(axis=0)
    counts = np.bincount(codes + 1, minlength=n_codes + 1)[1:, None]
    sums = np.column_stack([np.bincount(codes + 1, one, n_codes + 1)[1:] for one in centred.T])
    means = ratio(sums, counts)
    line = np.linalg.svd(means * np.sqrt(counts), full_matrices=False)[2][0]
    effects = means @ line
    spread = np.sqrt(np.average(effects**2, weights=counts[:, 0])) or 1
    return tuple((effects / spread).clip(-8, 8).tolist())
