"""Judge rounded trees by their answers on rows that are drawn from the trees themselves.

A user's sample may be one row, or hold no rare event, so it cannot be the judge.
"""

import numpy as np

from ensprune._export.program import Program
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Array, Floats

_TYPICAL_ROWS = 1000  # drawn as the training rows fell
_REMOTE_ROWS = 1000  # drawn by tossing a coin at each split, which finds the rare leaves
_GUIDING_TREES = 16
_MOST_LOG_ODDS_CHANGE = 0.06  # which is 0.015 of probability at most, and 6% of a small one
_LOG_ODDS_SHARE = 0.04  # of their spread, for a model whose probabilities all lie close together
_VALUE_SHARE = 0.0075  # of the spread of a regressor's scores
# A mean of votes can be 0, so probabilities under this are held to the error that it is allowed.
_LEAST_VOTE = 0.025


class Closeness:
    """Measures errors against the answers that they are errors in."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._rows = _drawn_rows(program.trees, len(program.features))
        scores = program.trees.scores(self._rows)
        self._least = _least_probabilities(program, scores[:_TYPICAL_ROWS])
        self._expected = self._scaled(scores)
        typical = self._expected[:_TYPICAL_ROWS]
        if program.task.regression:
            # float32 itself does no better than the second of these.
            allowed = max(
                _VALUE_SHARE * min(filter(None, map(_spread, typical.T)), default=0),
                1e-7 * abs(np.median(typical)),
            )
        else:
            allowed = min(_MOST_LOG_ODDS_CHANGE, _LOG_ODDS_SHARE * typical.std(axis=0).max())
        self._allowed = allowed if allowed > 0 else _VALUE_SHARE * self._expected.std() or 1e-30

    def excess(self, rounded: FlatTrees) -> float:
        """Return the largest error as a multiple of what is allowed."""
        errors = np.abs(self._scaled(rounded.scores(self._rows)) - self._expected)
        return float(errors.max() / self._allowed)

    def _scaled(self, scores: Floats) -> Floats:
        """Put answers on a scale where an error matters alike everywhere: scores, or log odds."""
        if self._program.task.regression:
            return scores
        chances = self._program.answers(scores)
        return np.asarray(np.log((chances + self._least) / (1 - chances + self._least)))


def _least_probabilities(program: Program, scores: Floats) -> Floats | float:
    """For each class, the probability under which an error no longer counts in proportion."""
    if program.task.link != "mean":
        return 1e-7
    shares = program.answers(scores).mean(axis=0)
    least = np.minimum(np.minimum(shares, 1 - shares) / 4, _LEAST_VOTE)
    if threshold := program.task.threshold:
        least = np.minimum(least, min(threshold.level, 1 - threshold.level) / 4)
    return np.asarray(least.clip(1e-5))


def _spread(values: Floats) -> float:
    """The standard deviation, as far as it is not the work of outliers."""
    middle = np.median(values)
    distances = np.abs(values - middle)
    apart = distances[distances > 1e-7 * abs(middle) + 1e-15 * distances.max()]
    return float(min(values.std(), 1.5 * np.median(apart))) if len(apart) else 0.0


def _drawn_rows(trees: FlatTrees, n_features: int) -> Array:
    """Return (rows, features), the typical ones first.

    A row starts as a box that holds everything, and narrows as it descends a few trees. The box
    is kept as each feature's lowest and highest rank among that feature's thresholds.
    """
    rng = np.random.default_rng(0)
    edges, ranks = _ranked_thresholds(trees, n_features)
    low = np.zeros((_TYPICAL_ROWS + _REMOTE_ROWS, n_features), np.int32)
    high = low + np.array([len(own) for own in edges], np.int32)
    cover = np.nan_to_num(trees.cover).clip(1e-30)
    for root in trees.starts[: -1 : -(-trees.n_trees // _GUIDING_TREES)]:
        rows = np.arange(len(low))
        nodes = np.full(len(rows), root)
        while len(rows):
            cells = rows, trees.feature[nodes]
            rank = ranks[nodes]
            left, right = nodes + 1, trees.right[nodes]
            share = np.where(rows < _TYPICAL_ROWS, cover[left] / (cover[left] + cover[right]), 0.5)
            by_chance = rng.random(len(rows)) < share
            goes_left = (high[cells] <= rank) | ((low[cells] <= rank) & by_chance)
            high[cells] = np.where(goes_left, np.minimum(high[cells], rank), high[cells])
            low[cells] = np.where(goes_left, low[cells], np.maximum(low[cells], rank + 1))
            nodes = np.where(goes_left, left, right)
            inner = trees.right[nodes] >= 0
            rows, nodes = rows[inner], nodes[inner]
    picked = rng.integers(low, high + 1, dtype=np.int32)
    columns = [np.append(own, np.float32(np.inf))[picked[:, j]] for j, own in enumerate(edges)]
    return np.column_stack(columns)


def _ranked_thresholds(trees: FlatTrees, n_features: int) -> tuple[list[Array], Array]:
    """Return each feature's distinct thresholds, and each split's place among its feature's."""
    splits = np.flatnonzero(trees.is_split)
    splits = splits[np.argsort(trees.feature[splits], kind="stable")]
    ranks = np.zeros(trees.n_nodes, np.int32)
    edges = []
    for own in np.split(splits, np.searchsorted(trees.feature[splits], np.arange(1, n_features))):
        distinct, ranks[own] = np.unique(trees.threshold[own], return_inverse=True)
        edges.append(distinct.astype(np.float32))
    return edges, ranks
