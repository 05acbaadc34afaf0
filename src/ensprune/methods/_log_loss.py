"""Log loss as members come and go. Only the probability of the true class matters."""

import numpy as np

from ensprune._pool.kernels import means
from ensprune._pool.pool import Pool, own_weights, row_shares
from ensprune._pool.storage import Dense, cut
from ensprune._utils.arrays import Floats, Indices, read_only
from ensprune.methods._driver import valid_changes

_ROUNDING = 2e-5  # the most that rounding to float32 can lower an upper bound
_SAMPLED_MEMBERS = 32  # enough to stand for the average member


class LogLoss:
    """Minus the log loss of the mean, clipped as in scikit-learn."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._weights = own_weights(pool)
        self._shares = read_only(row_shares(pool))
        self._total = np.zeros(pool.n_rows)
        self._total_weight = 0.0

    def update(self, member: int, step: int) -> None:
        self._total += step * self._weights[member] * self._true_class_probability(member)
        self._total_weight += step * self._weights[member]

    def scores(self, candidates: Indices, step: int) -> Floats:
        weights = step * self._weights[candidates]
        scores = np.full(len(candidates), -np.inf)
        for place in np.flatnonzero(valid_changes(self._total_weight, weights, step)):
            probability = self._true_class_probability(candidates[place])
            scores[place] = self._score(probability, weights[place])
        return scores

    def _score(self, member: Floats, weight: float) -> float:
        scale = 1 / (self._total_weight + weight)
        if self._pool.sample_weight is None:
            return means.sum_of_logs(self._total, member, weight, scale) / len(member)
        mean = np.clip((self._total + weight * member) * scale, means.EPSILON, 1 - means.EPSILON)
        return float(np.log(mean) @ self._shares)

    def _true_class_probability(self, member: int) -> Floats:
        """Return the probability that a member gives to each row's true class."""
        pool = self._pool
        found = np.empty(self._pool.n_rows)
        storage = pool._storage
        one = slice(member, member + 1)
        if isinstance(storage, Dense) and storage.binary:  # spelling out both columns is slow
            given = cut(storage.array, one, slice(None) if storage.rows is None else storage.rows)
            means.pick_true_side(given[0], pool.y, _named_class(storage), found)
        elif pool.kind == "labels":
            found[:] = pool.block(one)[0] == pool.y
        else:
            means.pick_true_class(pool.block(one)[0], pool.y, found)
        return found


class BoundedLogLoss(LogLoss):
    """The same for members of equal weight, with upper bounds from a 16-bit copy of the pool."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        table = np.empty((pool.n_members, pool.n_rows), np.uint16)
        storage = pool._storage
        if isinstance(storage, Dense) and storage.binary and storage.rows is None:
            means.round_up_true_side(storage.array, pool.y == _named_class(storage), table)
        else:
            for member, row in enumerate(table):
                means.round_up(self._true_class_probability(member), row)
        self._table = read_only(table)
        sample = table[:: -(-len(table) // _SAMPLED_MEMBERS)]
        self._typical = read_only(sample.mean(axis=0, dtype=np.float32) * means.STEP)

    def upper_bounds(self, candidates: Indices) -> Floats:
        """Bound each log by its tangent, and more tightly for the candidates that may still lead.

        The tangent touches at the value that the pool's average member would give the row.
        """
        centre = np.empty(len(self._total))
        terms = np.empty((3, len(centre)), np.float32)
        scale = 1 / (self._total_weight + 1)
        means.expand_logs(self._total, self._typical, scale, self._shares, centre, terms)
        offset, slope, shares = terms
        rise = means.weighted_sums(self._table, candidates, slope * shares)
        gains = rise * (1 + _ROUNDING) + offset @ self._shares
        leader = means.most_log_gain(self._table, candidates[[gains.argmax()]], *terms)
        close = gains >= leader - _ROUNDING
        gains[close] = means.most_log_gain(self._table, candidates[close], *terms)
        return np.asarray(np.log(centre) @ self._shares + gains + _ROUNDING)


def _named_class(storage: Dense) -> int:
    """The one of two classes whose probability is stored."""
    return 1 if storage.columns is None else int(storage.columns[1])
