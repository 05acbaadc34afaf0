"""How the members' predicted labels relate: votes for each class, and Cohen's kappa."""

import numpy as np

from ensprune._pool.pool import Pool, n_outputs, row_shares
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.limits import check_pairs


def vote_counts(pool: Pool) -> Array:
    """Count the members that predict each class, as (rows, classes)."""
    counts = np.zeros((pool.n_rows, n_outputs(pool)), np.intp)
    rows = np.arange(pool.n_rows)
    for labels in pool.labels:
        counts[rows, labels] += 1
    return counts


def kappas(pool: Pool) -> Floats:
    """Cohen's kappa between all members, with the true labels as one more, the last.

    Two that always give the same one class have a kappa of 1.
    """
    labels = np.vstack([pool.labels, pool.y.astype(pool.labels.dtype)])
    shares = row_shares(pool)
    check_pairs(len(labels))
    differ = np.zeros((len(labels), len(labels)))
    for i, member in enumerate(labels):
        differ[i, :i] = np.einsum("ij,j->i", labels[:i] != member, shares)
    rates = np.array([np.bincount(member, shares, n_outputs(pool)) for member in labels])
    by_chance = 1 - rates @ rates.T
    kappa = 1 - ratio(differ + differ.T, np.where(by_chance > 1e-12, by_chance, 0))
    return np.asarray(np.where(np.abs(kappa) > 1e-12, kappa, 0))  # so that zeros tie
