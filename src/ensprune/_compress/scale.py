"""The scale on which a regressor's values are learned."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ensprune._task import Bounds
from ensprune._utils.arrays import Array, Floats

_WILD_SHARE = 0.8  # of the squares, which the few furthest values must hold to be called wild
_WILD_GAP = 5  # times as far from the median as the next value
_TINY = 1e-300


def tame_range(values: Floats) -> Bounds:
    """Return the range of the values without any wild ones, or else infinite bounds.

    One value such as 999,999 outweighs all the others in a squared error, so a small model would
    spend itself on that. A long tail has no gap in it, and a rare regime has more than a few rows.
    """
    distances = np.abs(values - np.median(values))
    furthest = -np.sort(-distances)[: len(values) // 100 + 2]
    gaps = np.flatnonzero((furthest[:-1] > _WILD_GAP * furthest[1:]) & (furthest[1:] > 0))
    if not len(gaps) or (furthest[:3] ** 2).sum() < _WILD_SHARE * (distances**2).sum():
        return Bounds(-np.inf, np.inf)
    tame = values[distances <= furthest[gaps[-1] + 1]]
    return Bounds(float(tame.min()), float(tame.max()))


@dataclass(frozen=True)
class Scale:
    """Clips values, perhaps takes their logarithms, and standardises them."""

    bounds: Bounds = Bounds(-np.inf, np.inf)  # noqa: RUF009
    logs: bool = False
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, values: Floats, weights: Floats, bounds: Bounds, logs: bool) -> Self:
        plain = cls(bounds, logs).targets(values)
        centre = float(np.average(plain, weights=weights))
        spread = float(np.sqrt(np.average((plain - centre) ** 2, weights=weights)))
        return cls(bounds, logs, centre, spread if spread > 1e-12 * abs(centre) else 1.0)

    def targets(self, values: Array) -> Floats:
        values = values.clip(*self.bounds)
        return np.asarray(
            ((np.log(values.clip(_TINY)) if self.logs else values) - self.centre) / self.spread
        )

    def values(self, targets: Array) -> Floats:
        """Undo `targets`."""
        plain = targets.astype(float) * self.spread + self.centre
        return np.asarray(np.exp(plain) if self.logs else plain)


class Odds(NamedTuple):
    """Values that may be 0, as a problem of two classes whose log odds are their logarithms.

    A fit to logarithms cannot take 0, and gives geometric means. But the odds of a rare class add
    up as counts do, so log loss on `value / (value + unit)` is close to Poisson's deviance.
    """

    targets: Array  # (rows, 2) probabilities
    weights: Floats  # under which the loss is close to the standardised squared error
    unit: float  # the value whose odds are 1

    @classmethod
    def of(cls, noisy: Floats, smooth: Floats, weights: Floats) -> Self:
        """Take (rows,) values that may hold labels, and the teachers' own for the same rows."""
        smooth = smooth.clip(0)
        mean = float(np.average(smooth, weights=weights)) or 1.0
        variance = float(np.average((smooth - mean) ** 2, weights=weights)) or mean**2
        unit = 4 * max(float(np.quantile(smooth, 0.99)), mean)
        # Labels enter along the tangent, or their noise would pull the mean down.
        share = smooth / (smooth + unit) + (noisy - smooth) * unit / (smooth + unit) ** 2
        share = share.clip(0, 1)
        capped = smooth.clip(max=unit)
        stretch = (capped + mean / 2) * (capped + unit) ** 2 / (unit * variance)
        return cls(np.column_stack([1 - share, share]), weights * stretch, unit)
