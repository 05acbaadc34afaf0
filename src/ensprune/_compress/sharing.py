"""Share one budget among a model's outputs, so that it is spent where it gains most."""

import numpy as np

from ensprune._compress.budget import Budget
from ensprune._compress.run import Run
from ensprune._utils.arrays import Floats

_LOOKAHEAD = 2.5  # times an even share: the most that one output may get
# Roughly how much of each limit a node takes. The outputs' inputs do not add up, so are not shared.
COST_OF_A_NODE = {"max_nodes": 1, "max_flash": 3, "max_bytes": 60}


def shares_of(runs: list[Run], budget: Budget) -> Floats:
    """Find the sizes at which one more split would gain every output the same."""
    amounts = budget.amounts
    sizes = [amounts[key] / cost for key, cost in COST_OF_A_NODE.items() if key in amounts]
    if not sizes or len(runs) == 1 or runs[0].job.network_only:
        return np.full(len(runs), 1 / len(runs))
    total = min(sizes)
    most = int(min(_LOOKAHEAD * total / len(runs), total))
    curves = [_sizes_by_gain(run.gains_up_to(most, budget)) for run in runs]
    gains = np.geomspace(1e5, 1e-5, 400)
    wanted = np.array([np.exp(np.interp(-np.log(gains), *curve)) for curve in curves])
    at = min(int(np.searchsorted(wanted.sum(axis=0), total)), len(gains) - 1)
    return np.asarray(wanted[:, at] / wanted[:, at].sum())


def _sizes_by_gain(gains: dict[float, float]) -> tuple[Floats, Floats]:
    """Return -log of what the weakest split gains, and log of the size, both ascending."""
    sizes, logs = np.log(np.array(list(gains.items()) or [(1, 1)]).clip(1e-12)).T
    smooth = (np.maximum.accumulate(-logs) + np.minimum.accumulate(-logs[::-1])[::-1]) / 2
    return smooth, sizes
