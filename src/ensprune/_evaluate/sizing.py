"""From a noisy curve of loss against size, to the smallest size that can be trusted."""

import numpy as np

from ensprune._utils.arrays import Array, Floats, ratio

_DECAY = 0.9  # a random subset's loss falls about as size to the minus this
_DOUBT = 0.5  # how far the true loss may be from that expectation, as a share of it
_CAUTION = 2.0  # standard errors to leave between the loss and the tolerance


def size_grid(limit: int) -> list[int]:
    """Every size up to about 12, then steps of an eighth, up to `limit`."""
    sizes = [1]
    while sizes[-1] < limit:
        sizes.append(min(max(sizes[-1] + 1, round(sizes[-1] * 1.125)), limit))
    return sizes


def loss_bounds(
    sizes: Array, losses: Floats, errors: Floats, lone_loss: float, n_members: int, n_voters: float
) -> Floats:
    """Bound the loss at each size, from cross-validated `losses` and their standard `errors`.

    On a few hundred rows those errors exceed any useful tolerance, and some small size would pass
    by luck. But the loss of an average member alone, `lone_loss`, is large and so well measured,
    and predicts the whole curve. Each loss is drawn toward that prediction as far as its noise
    warrants, so with many rows the measurement stands. `n_voters` is how many members made up the
    reference on a row, which out of bag is fewer than all.
    """

    def expected(size: Array) -> Floats:
        share = ratio(size**-_DECAY - n_members**-_DECAY, 1 - n_members**-_DECAY)
        return max(lone_loss, float(losses[0])) * share

    measured = losses + expected(np.maximum(sizes, n_voters))
    prior = expected(sizes.astype(float))
    trust = ratio((_DOUBT * prior) ** 2, (_DOUBT * prior) ** 2 + errors**2, undefined=1)
    bounds = prior + trust * (measured - prior) + _CAUTION * errors * np.sqrt(trust)
    return np.maximum(bounds, measured - 2 * errors)  # a plain loss is never explained away


def smallest_within(sizes: Array, bounds: Floats, tolerance: float) -> int | None:
    """Return the smallest size that is within tolerance and stays so up to twice that size."""
    within = bounds <= tolerance + 1e-12
    steady = (size for size in sizes if within[(sizes >= size) & (sizes <= 2 * size)].all())
    return next(map(int, steady), None)
