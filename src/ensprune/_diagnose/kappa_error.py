"""The points of the kappa-error diagram, and the bound on them."""

import numpy as np

from ensprune._pool.outcomes import Outcomes
from ensprune._utils.arrays import Floats, Indices, ratio


def pair_points(outcomes: Outcomes, members: Indices) -> tuple[Floats, Floats]:
    """Return the kappa and the mean error of each pair among some members.

    Kappa is Cohen's, on whether the two are right or wrong, as the bound requires.
    """
    kappas = [np.empty(0)]
    errors = [np.empty(0)]
    for position, member in enumerate(members[:-1]):
        others = members[position + 1 :]
        a, b, c, d = (cell[others] for cell in outcomes.pair_table(member))
        by_chance = (a + b) * (b + d) + (a + c) * (c + d)
        kappas.append(ratio(2 * (a * d - b * c), by_chance, undefined=1))
        errors.append((b + c) / 2 + d)
    return np.concatenate(kappas), np.concatenate(errors)


def lowest_kappa(error: Floats) -> Floats:
    """Return the least kappa that two members with this mean error can have (Kuncheva, 2013)."""
    return 1 - 1 / np.maximum(error, 1 - error)
