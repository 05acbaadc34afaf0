"""The best blend whose members' costs sum to no more than a limit.

A greedy method that simply stops at the limit may spend it all on the best member, however costly.
So this searches the subsets that fit. In a small pool it tries all of them. Otherwise it runs
greedy selection a few times, and divides each member's gain by a different power of its cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._pool.gram import gram
from ensprune._pool.growing import joint_predictions
from ensprune._pool.pool import Pool, n_outputs, only, own_weights
from ensprune._pool.selection import Selection, resolve
from ensprune._utils.arrays import Array, Floats, Indices, chunks, ratio, tie_margin
from ensprune.methods._auto import Auto, may_fit_weights, simplex_weights
from ensprune.methods._base import Method, Ordering, prefixes
from ensprune.methods._caruana import Caruana
from ensprune.methods._driver import Objective, fork
from ensprune.methods._greedy import Forward
from ensprune.methods._objectives import SquaredError

_MOST_SEARCHED = 15  # members, for every subset to be tried
_SCORED_CELLS = 4e7  # of joint predictions; beyond this, the squared error makes a shortlist
_COST_POWERS = (0.0, 0.5, 1.0)  # one greedy run for each
_MOST_SOLVED = 2000  # subsets whose least-squares weights are worked out
_MOST_WEIGHTED = 3  # the best of those, which then compete as weighted blends


def searches_by_cost(method: Method) -> bool:
    """Whether the method aims at the score alone, so that any subset may stand in for its own."""
    return isinstance(method, Auto | Caruana) or method == Forward()


def within(cost: Floats | float, max_cost: float) -> Array:
    """Whether sums of costs fit. Rounding does not put 0.1 + 0.2 over 0.3."""
    return np.asarray(cost <= max_cost * (1 + 1e-12))


@dataclass(frozen=True, eq=False)
class WithinCost(Ordering):
    """Stands in for `auto`, `forward` or `caruana` under a limit on cost."""

    method: Method
    costs: Floats
    max_cost: float

    name = "within_cost"
    out_of_bag = regression = has_rule = True

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> Selection:
        return self.path(pool, [size or pool.n_members], metric, seed)[0]

    def path(self, pool: Pool, sizes: Sequence[int], metric: Metric, seed: int) -> list[Selection]:
        """Return the best affordable blend of at most each size."""
        products = gram(pool)
        exhaustive = pool.n_members <= _MOST_SEARCHED and pool.bag_counts is None
        # In a large pool, or on training rows, `auto` goes by the squared error, as it always does.
        by_metric = exhaustive or not isinstance(self.method, Auto)
        if exhaustive:
            subsets = self._all_subsets(pool.n_members, sizes[-1])
            found = list(_best_of_each_size(pool, subsets, products, metric))
            promising = _best_when_weighted(self._maximal_subsets(subsets, sizes[-1]), products)
        else:
            order = self._best_order(pool, products, sizes[-1])
            path = prefixes(pool, order, range(1, len(order) + 1))
            found = [(blend, -_squared_error(blend, products)) for blend in path]
            if by_metric:
                scores = [_score(pool, output, metric) for output in joint_predictions(pool, path)]
                found = list(zip(path, scores, strict=True))
            promising = [order]
        for blend in self._weighted(pool, promising, products, metric, seed):
            if by_metric:
                found.append((blend, _score(pool, pool.combine(blend), metric)))
            else:
                found.append((blend, -_squared_error(blend, products)))
        return [self._best(found, size) for size in sizes]

    def _best_order(self, pool: Pool, products: Floats, size: int) -> list[int]:
        """Return the greedy order, of the three, that passes through the least squared error."""
        empty = SquaredError(products, own_weights(pool))
        runs = [list(self._greedy(fork(empty), size, power)) for power in _COST_POWERS]
        best_run = max(runs, key=lambda run: max(score for _, score in run))
        return best_run[-1][0]

    def _all_subsets(self, n_members: int, size: int) -> Array:
        """Return a mask of the members for each subset that fits."""
        masks = (np.arange(1, 2**n_members)[:, None] >> np.arange(n_members) & 1).astype(bool)
        fits = within(masks @ self.costs, self.max_cost) & (masks.sum(axis=1) <= size)
        return np.asarray(masks[fits])

    def _maximal_subsets(self, subsets: Array, size: int) -> Array:
        """Keep the subsets with room for no other member, since a weight can always be 0."""
        cheapest = np.where(subsets, np.inf, self.costs).min(axis=1)
        has_room = within(subsets @ self.costs + cheapest, self.max_cost)
        return np.asarray(subsets[~has_room | (subsets.sum(axis=1) == size)])

    def _greedy(
        self, objective: Objective, size: int, power: float
    ) -> Iterator[tuple[list[int], float]]:
        """Add members by their gain over cost ** power. Yield each subset with its score."""
        members: list[int] = []
        unused = np.ones(len(self.costs), bool)
        prices = np.maximum(self.costs, 1e-6 * self.max_cost + 1e-300) ** power
        score = -np.inf
        while len(members) < size:
            spent = self.costs[members].sum()
            offered = np.flatnonzero(unused & within(spent + self.costs, self.max_cost))
            if not len(offered):
                return
            scores = objective.scores(offered, 1)
            # The first member has nothing to improve on, so its gain is over the median member.
            baseline = score if np.isfinite(score) else np.quantile(scores, 0.5, method="higher")
            gains = scores - baseline
            merits = gains / prices[offered] if gains.max() > 0 else scores
            place = int(merits.argmax())
            members = [*members, int(offered[place])]
            score = float(scores[place])
            unused[members[-1]] = False
            objective.update(members[-1], 1)
            yield members, score

    def _weighted(
        self,
        pool: Pool,
        subsets: Sequence[Sequence[int]],
        products: Floats,
        metric: Metric,
        seed: int,
    ) -> Iterator[Selection]:
        """Weigh some subsets as the method would."""
        distinct = dict.fromkeys(tuple(sorted(subset)) for subset in subsets)
        for members in map(np.array, distinct):
            if isinstance(self.method, Caruana):
                blend = self.method.select(only(pool, members), metric=metric, random_state=seed)
                yield resolve(pool, Selection(members[blend.indices], blend.weights))
            elif isinstance(self.method, Auto) and may_fit_weights(self.method, pool):
                weights = simplex_weights(products[np.ix_(members, members)])
                yield resolve(pool, Selection(members[weights > 0], weights[weights > 0]))

    def _best(self, blends: list[tuple[Selection, float]], size: int) -> Selection:
        """Of blends that score the same, take the cheapest."""
        allowed = [(blend, score) for blend, score in blends if len(blend) <= size]
        top = max(score for _, score in allowed)
        tied = [blend for blend, score in allowed if score >= top - tie_margin(top)]
        return min(tied, key=lambda blend: self.costs[blend.indices].sum())


def _best_of_each_size(
    pool: Pool, subsets: Array, products: Floats, metric: Metric
) -> Iterator[tuple[Selection, float]]:
    """Score the subsets under the pool's own weights. A tie goes to the lower squared error."""
    weights = subsets * own_weights(pool)
    weights = np.where(weights.any(axis=1, keepdims=True), weights, subsets)
    weights = weights / weights.sum(axis=1, keepdims=True)
    squared_errors = ((weights @ products) * weights).sum(axis=1)
    ranked = np.argsort(squared_errors, kind="stable")
    counts = subsets.sum(axis=1)
    # The metric is slow, so it scores only a shortlist, with at least one subset of each size.
    first_of_each_size = np.unique(counts[ranked], return_index=True)[1]
    most_scored = max(int(_SCORED_CELLS / pool.n_rows / n_outputs(pool)), 200)
    shortlist = np.arange(min(most_scored, len(ranked)))
    ranked = ranked[np.union1d(shortlist, first_of_each_size)]
    outputs = np.stack([pool.combine([member]) for member in range(pool.n_members)])
    scores = np.array([
        _score(pool, output, metric)
        for part in chunks(len(ranked), outputs[0].size)
        for output in np.tensordot(weights[ranked[part]], outputs, 1)
    ])  # fmt: skip
    for count in np.unique(counts):
        winner = int(np.where(counts[ranked] == count, scores, -np.inf).argmax())
        yield resolve(pool, np.flatnonzero(subsets[ranked[winner]])), float(scores[winner])


def _best_when_weighted(subsets: Array, products: Floats) -> list[list[int]]:
    """List the subsets whose best weights leave the least squared error."""

    def error(members: Indices) -> float:
        among = products[np.ix_(members, members)]
        weights = simplex_weights(among)
        return float(weights @ among @ weights)

    sizes = subsets.sum(axis=1)
    unweighted_errors = ratio(((subsets @ products) * subsets).sum(axis=1), sizes**2)
    shortlist = subsets[np.argsort(unweighted_errors)[:_MOST_SOLVED]]
    listed = [np.flatnonzero(subset) for subset in shortlist]
    return [members.tolist() for members in sorted(listed, key=error)[:_MOST_WEIGHTED]]


def _score(pool: Pool, output: Floats, metric: Metric) -> float:
    return metric.sign * metric(pool.y, output, pool.sample_weight)


def _squared_error(blend: Selection, products: Floats) -> float:
    """Return a blend's squared error over the median member's, so that ties ignore the units."""
    among = products[np.ix_(blend.indices, blend.indices)]
    return float(blend.weights @ among @ blend.weights / (np.median(np.diag(products)) or 1))
