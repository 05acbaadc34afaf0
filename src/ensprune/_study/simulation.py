"""The simulation behind Table 1 of Ahmed et al. (2018)."""

import numpy as np
import pandas as pd

from ensprune._pool.diversity import measure_all
from ensprune._pool.pool import Pool
from ensprune._utils.errors import InputError


def measure_correlations(seed: int = 0, *, rows: int = 1500, repeats: int = 20) -> pd.DataFrame:
    """Correlate the ten diversity measures over pairs of classifiers that guess at random.

    `difficulty` is Kuncheva and Whitaker's. The paper's own θ, the variance of disagreement over
    pairs, is always 0 for one pair, so it has no correlation and is left out.
    """
    if rows < 2 or repeats < 3:
        raise InputError(f"The simulation needs 2 rows and 3 repeats; got {rows} and {repeats}.")
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    pools = (Pool.from_labels(rng.integers(2, size=(2, rows)), y) for _ in range(repeats))
    values = pd.DataFrame([measure_all(pool) for pool in pools])
    return values.drop(columns="disagreement_variance").corr()
