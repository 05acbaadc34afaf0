"""The losses of counts, amounts and quantiles, for each row."""

import numpy as np
from scipy.special import xlogy

from ensprune._utils.arrays import Array, Floats

_SMALLEST_MEAN = 1e-12  # a deviance is infinite where a prediction is not positive


def pinball(y: Array, output: Floats, quantile: float) -> Floats:
    """Return the loss whose best constant is that quantile."""
    shortfall = y - output
    return np.asarray(np.maximum(quantile * shortfall, (quantile - 1) * shortfall))


def tweedie_deviance(y: Array, output: Floats, power: float) -> Floats:
    """Return the unit deviance. A power of 1 gives Poisson's, and 2 the gamma distribution's."""
    mean = np.maximum(output, _SMALLEST_MEAN)
    if power == 1:
        half = xlogy(y, y / mean) - y + mean
    elif power == 2:
        half = np.log(mean / y) + y / mean - 1
    else:
        saturated = y ** (2 - power) / ((1 - power) * (2 - power))
        half = saturated - y * mean ** (1 - power) / (1 - power) + mean ** (2 - power) / (2 - power)
    return np.asarray(2 * half)
