"""Split an ensemble's error into its members' mean error and the effect of their differences."""

import numpy as np

from ensprune._pool.pool import Pool, n_outputs, row_shares
from ensprune._utils.arrays import Floats, Indices, chunks


def good_and_bad_diversity(pool: Pool, members: Indices) -> dict[str, float]:
    """Decompose the error of a plurality vote (Brown and Kuncheva, 2010).

    Good diversity is the members' mistakes that the vote overrules, and bad diversity their right
    answers that it overrules. Put so, the identity holds for any number of classes and members.
    """
    rows = np.arange(pool.n_rows)
    votes = np.zeros((pool.n_rows, n_outputs(pool)), np.min_scalar_type(len(members)))
    for member in members:
        votes[rows, pool.labels[member]] += 1
    vote_is_right = votes.argmax(axis=1) == pool.y
    members_right = votes[rows, pool.y] / len(members)
    shares = row_shares(pool)
    return {
        "member_error": float(shares @ (1 - members_right)),
        "good_diversity": float(shares @ ((1 - members_right) * vote_is_right)),
        "bad_diversity": float(shares @ (members_right * ~vote_is_right)),
        "ensemble_error": float(shares @ ~vote_is_right),
    }


def ambiguity(pool: Pool, members: Indices) -> dict[str, float]:
    """Decompose the squared error of a mean (Krogh and Vedelsby, 1995)."""
    mean = mean_prediction(pool, members)
    return {
        "member_error": float(squared_distances(pool, members, pool.y).mean()),
        "ambiguity": float(squared_distances(pool, members, mean).mean()),
        "ensemble_error": float(row_shares(pool) @ (mean - pool.y) ** 2),
    }


def mean_prediction(pool: Pool, members: Indices) -> Floats:
    """Average some members' values, with equal weights."""
    total = np.zeros(pool.n_rows)
    for part in chunks(len(members), pool.n_rows):
        total += pool.block(members[part]).sum(axis=0, dtype=float)
    return total / len(members)


def squared_distances(pool: Pool, members: Indices, values: Floats) -> Floats:
    """Return each member's mean squared distance from one value for each row."""
    shares = row_shares(pool)
    parts = chunks(len(members), pool.n_rows)
    return np.concatenate([(pool.block(members[part]) - values) ** 2 @ shares for part in parts])
