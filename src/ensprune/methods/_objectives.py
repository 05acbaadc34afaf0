"""A metric of the joint prediction, kept up to date as members come and go."""

from dataclasses import dataclass

import numpy as np

from ensprune._evaluate.metrics import TIE, CountScore, Metric, class_counts, winners
from ensprune._pool.gram import gram
from ensprune._pool.kernels import means, plurality, votes
from ensprune._pool.pool import (
    Pool,
    add_member,
    n_outputs,
    output_shape,
    own_weights,
    row_shares,
    row_weights,
)
from ensprune._utils.arrays import Array, Floats, Indices, chunks, ratio, read_only
from ensprune.methods._driver import Objective, valid_changes
from ensprune.methods._log_loss import BoundedLogLoss, LogLoss

# Beyond these sizes a shortcut's tables would pass a few hundred MB, so the pool is read in parts.
_MOST_ROUNDED = 1 << 27  # probabilities copied as bytes, for accuracy
_MOST_COPIED = 1 << 26  # probabilities copied in 16 bits, for log loss
_MOST_IN_GRAM = 3000  # members
# The most that one member can change the margin between two classes. It is above 1 because
# probabilities may sum to a little over 1.
_MAX_MARGIN_CHANGE = 1.1


def metric_objective(pool: Pool, metric: Metric) -> Objective:
    """Return the fastest objective that computes `metric`, signed so that higher is better."""
    if metric.name == "log_loss":
        bounded = pool.member_weights is None and pool.n_members * pool.n_rows <= _MOST_COPIED
        return BoundedLogLoss(pool) if bounded else LogLoss(pool)
    if pool.n_members <= _MOST_IN_GRAM and _follows_from_gram(pool, metric):
        return _SquaredMetric(pool, metric)
    if metric.from_counts is None:
        return _AnyMetric(pool, metric)
    if metric.name == "accuracy" and pool.member_weights is None:
        if pool.kind == "labels":
            return _VoteAccuracy(pool)
        cells = max(pool.n_members, 32) * pool.n_rows * n_outputs(pool)
        if cells <= _MOST_ROUNDED:
            return _MeanAccuracy(pool)
    return _LabelMetric(pool, metric.from_counts)


def _follows_from_gram(pool: Pool, metric: Metric) -> bool:
    if metric.name == "r2":  # which has its own convention for a constant target
        return bool(np.ptp(pool.y[row_weights(pool) > 0]) > 0)
    return metric.name in ("brier", "rmse")


class _VoteAccuracy:
    """The accuracy of a plurality vote, on bits."""

    def __init__(self, pool: Pool) -> None:
        self._labels = pool.labels
        self._y = pool.y.astype(pool.labels.dtype)
        self._right = read_only(pool._right_bits)
        self._shares = None if pool.sample_weight is None else read_only(row_shares(pool))
        self._by_row = read_only(plurality.transpose(pool.labels))
        classes = np.arange(n_outputs(pool))[:, None]
        dtype = np.int16 if pool.n_members < 2**13 else np.int32
        self._own = np.zeros(pool.n_rows, dtype)
        self._rivals = (classes < pool.y).astype(dtype)
        self._rivals[pool.y, np.arange(pool.n_rows)] = np.iinfo(dtype).min

    def update(self, member: int, step: int) -> None:
        plurality.cast_votes(self._own, self._rivals, self._labels[member], self._y, step)

    def scores(self, candidates: Indices, step: int) -> Floats:
        tally = self._own, self._rivals, self._y
        if self._shares is not None:
            return plurality.weight_right(*tally, self._shares, self._by_row, step)[candidates]
        right = plurality.rows_right(*tally, self._right, self._by_row, step)
        return right[candidates] / len(self._y)


class Tally:
    """The weighted sum of a subset's predictions."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._weights = own_weights(pool)
        self._total = np.zeros(output_shape(pool))
        self._total_weight = 0.0

    def update(self, member: int, step: int) -> None:
        add_member(self._total, self._pool, member, step * self._weights[member])
        self._total_weight += step * self._weights[member]


class _AnyMetric(Tally):
    """Any metric, by scoring each candidate's joint prediction in turn."""

    def __init__(self, pool: Pool, metric: Metric) -> None:
        super().__init__(pool)
        self._metric = metric

    def scores(self, candidates: Indices, step: int) -> Floats:
        scores = np.full(len(candidates), -np.inf)
        valid = valid_changes(self._total_weight, step * self._weights[candidates], step)
        for place in np.flatnonzero(valid):
            scores[place] = self._score(candidates[place], step)
        return scores

    def _score(self, member: int, step: int) -> float:
        pool = self._pool
        weight = step * self._weights[member]
        total = self._total.copy()
        add_member(total, pool, member, weight)
        total /= self._total_weight + weight
        return self._metric.sign * self._metric(pool.y, total, pool.sample_weight)


class _LabelMetric(Tally):
    """A metric of the predicted label. It rescores only rows whose label one member could flip."""

    def __init__(self, pool: Pool, formula: CountScore) -> None:
        super().__init__(pool)
        self._formula = formula
        self._row_weights = row_weights(pool)

    def scores(self, candidates: Indices, step: int) -> Floats:
        pool = self._pool
        weights = step * self._weights[candidates]
        n_classes = n_outputs(pool)
        total_weight = self._total_weight + weights
        largest_change = _MAX_MARGIN_CHANGE * np.abs(weights).max()
        tie = TIE * total_weight
        close = self._margins() <= largest_change + tie.max()
        settled = self._row_weights * ~close
        counts = class_counts(pool.y, winners(self._total), settled, n_classes)
        hits, predicted = (np.tile(count, (len(candidates), 1)) for count in counts[:2])
        hard = pool.kind == "labels"
        decide = votes.winners_after_vote if hard else votes.winners_after_mean
        contested = np.flatnonzero(close)
        for part in chunks(len(contested), len(candidates) * (1 if hard else n_classes)):
            rows = contested[part]
            after = decide(self._total[rows], pool.block(candidates, rows), weights, tie)
            votes.add_counts(after, pool.y[rows], self._row_weights[rows], hits, predicted)
        support = np.bincount(pool.y, self._row_weights, n_classes).astype(float)
        scores = self._formula(hits, predicted, support)
        return np.where(valid_changes(self._total_weight, weights, step), scores, -np.inf)

    def _margins(self) -> Floats:
        """How far the leading class is ahead of the second, on each row."""
        leaders = np.sort(self._total, axis=1)[:, -2:]
        return leaders[:, -1] - leaders[:, 0]


class _MeanAccuracy(Tally):
    """The accuracy of mean probabilities. Scores are exact; upper bounds use a copy in bytes."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._levels, self._worst = map(read_only, _rounded_by_row(pool))
        self._row_weights = read_only(row_weights(pool))
        self._total_row_weight = self._row_weights.sum()
        self._find_contested_rows()

    def update(self, member: int, step: int) -> None:
        super().update(member, step)
        self._find_contested_rows()

    def _find_contested_rows(self) -> None:
        """Find the rows that one member could flip, and the weight of those that stay right."""
        leads = means.leads(self._total, self._pool.y)
        self._contested = np.flatnonzero(np.abs(leads) <= _MAX_MARGIN_CHANGE)
        self._safely_right = self._row_weights @ (leads > _MAX_MARGIN_CHANGE)

    def upper_bounds(self, candidates: Indices) -> Floats:
        pool = self._pool
        most = means.most_right(
            self._total, pool.y, self._contested, pool.sample_weight, self._levels, self._worst
        )
        return np.asarray((self._safely_right + most[candidates]) / self._total_row_weight)

    def scores(self, candidates: Indices, step: int) -> Floats:
        pool = self._pool
        weights = step * self._weights[candidates]
        right = np.full(len(candidates), self._safely_right)
        tie = TIE * (self._total_weight + weights)
        for part in chunks(len(self._contested), len(candidates) * n_outputs(pool)):
            rows = self._contested[part]
            total = self._total.take(rows, axis=0)
            block = pool.block(candidates, rows)
            after = votes.winners_after_mean(total, block, weights, tie)
            right += (after == pool.y[rows]) @ self._row_weights[rows]
        valid = valid_changes(self._total_weight, weights, step)
        return np.where(valid, right / self._total_row_weight, -np.inf)


def _rounded_by_row(pool: Pool) -> tuple[Array, Array]:
    """Return the tables of `means.most_right`, made a few rows at a time to stay in the cache."""
    n_members = pool.n_members
    levels = np.empty((pool.n_rows, n_outputs(pool), -(-n_members // 32) * 32), np.uint8)
    worst = np.empty(output_shape(pool), np.int16)
    for rows in chunks(pool.n_rows, n_members * n_outputs(pool), cells=1 << 19):
        block = pool.block(rows=rows).reshape(n_members, -1)
        by_member = np.empty(block.shape, np.uint8)
        means.round_to_bytes(block, by_member)
        by_row = plurality.transpose(by_member)
        levels[rows].reshape(by_row.shape)[:] = by_row
        worst[rows].ravel()[:] = means.worst_gains(by_row, pool.y[rows])
    return levels.reshape(worst.size, -1), worst.ravel()


class SquaredError:
    """Minus the Brier score, or squared error, of the mean. A step costs O(members)."""

    def __init__(self, gram: Floats, weights: Floats) -> None:
        # On a scale of 1, the tolerance for ties means the same whatever the target's units.
        self._unit = float(np.median(np.diag(gram))) or 1.0
        self._gram = read_only(gram / self._unit)
        self._weights = weights
        # With w the subset's weights and G the Gram matrix, these are Gw, w'Gw and the sum of w.
        self._sums_with_subset = np.zeros(len(gram))
        self._pair_sum = 0.0
        self._total_weight = 0.0

    def update(self, member: int, step: int) -> None:
        weight = step * self._weights[member]
        own = self._gram[member, member]
        self._pair_sum += weight * (2 * self._sums_with_subset[member] + weight * own)
        self._sums_with_subset += weight * self._gram[member]
        self._total_weight += weight

    def scores(self, candidates: Indices, step: int) -> Floats:
        weights = step * self._weights[candidates]
        own = self._gram[candidates, candidates]
        error = self._pair_sum + weights * (2 * self._sums_with_subset[candidates] + weights * own)
        scores = -ratio(error, (self._total_weight + weights) ** 2, undefined=np.inf)
        return np.where(valid_changes(self._total_weight, weights, step), scores, -np.inf)


class _SquaredMetric(SquaredError):
    """The Brier score, RMSE or R², in the metric's own units."""

    def __init__(self, pool: Pool, metric: Metric) -> None:
        super().__init__(gram(pool), own_weights(pool))
        self._name = metric.name
        if metric.name == "r2":
            mean = np.average(pool.y, weights=pool.sample_weight)
            self._unit /= np.average((pool.y - mean) ** 2, weights=pool.sample_weight)
        elif n_outputs(pool) == 2:  # the Brier score of two classes counts just one of them
            self._unit /= 2

    def scores(self, candidates: Indices, step: int) -> Floats:
        error = np.maximum(-super().scores(candidates, step), 0) * self._unit
        if self._name == "r2":
            return 1 - error
        return -np.sqrt(error) if self._name == "rmse" else -error


@dataclass(frozen=True)
class Regularised:
    """One objective plus a multiple of another."""

    main: Objective
    extra: Objective
    weight: float

    def update(self, member: int, step: int) -> None:
        self.main.update(member, step)
        self.extra.update(member, step)

    def scores(self, candidates: Indices, step: int) -> Floats:
        extra = self.extra.scores(candidates, step)
        return self.main.scores(candidates, step) + self.weight * extra
