"""The nine rules, on pools and features alone. Nothing here sees a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._dynamic import competence
from ensprune._dynamic.competence import Record, Regions
from ensprune._dynamic.features import FeatureSpace
from ensprune._dynamic.kernels import add_votes
from ensprune._dynamic.meta_des import OUTPUT_NEIGHBOURS, MetaClassifier
from ensprune._dynamic.neighbours import FeatureNeighbours, OutputNeighbours, without_self
from ensprune._evaluate.metrics import winners
from ensprune._pool.pool import Pool, n_outputs
from ensprune._utils.arrays import Array, Floats, Indices, chunks
from ensprune._utils.errors import InputError, unknown, warn
from ensprune._utils.parameters import check_count
from ensprune._utils.text import counted
from ensprune._utils.threads import spread


@dataclass(frozen=True)
class Rule:
    """How a rule weighs the members, and where it looks for neighbours."""

    weigh: Callable[[Regions], Array] | None  # None: a meta-classifier decides
    picks_one: bool = False
    in_features: bool = True
    in_outputs: bool = False

    @property
    def learns(self) -> bool:
        """Whether a meta-classifier is trained to weigh the members."""
        return self.weigh is None

    def averages(self, voting: str | None) -> bool:
        """Whether the answer is made of the members' probabilities, if they give any."""
        return voting == "soft" or (voting is None and self.picks_one)


_RULES = {
    "ola": Rule(competence.ola, picks_one=True),
    "lca": Rule(competence.lca, picks_one=True),
    "rank": Rule(competence.rank, picks_one=True),
    "mcb": Rule(competence.mcb, picks_one=True),
    "knora_e": Rule(competence.knora_e),
    "knora_u": Rule(competence.hit_counts),
    "des_p": Rule(competence.des_p),
    "knop": Rule(competence.hit_counts, in_features=False, in_outputs=True),
    "meta_des": Rule(None, in_outputs=True),
}
RULES = tuple(_RULES)


def get_rule(name: object) -> Rule:
    """Look a rule up by name."""
    if not isinstance(name, str) or name not in _RULES:
        raise unknown("dynamic selection method", name, RULES)
    return _RULES[name]


class Selector:
    """A rule, with what it has learnt from the validation rows.

    Its methods take the members' predictions for other rows as a pool, whose `y` they never read.
    """

    def __init__(
        self,
        rule: str,
        pool: Pool,
        X: Any,
        k: int,
        *,
        scale: bool = False,
        voting: str | None = None,
        all_numbers: bool = False,
    ) -> None:
        self._name = rule
        self._averages = self._rule.averages(voting) and pool.kind == "probabilities"
        self._k = self._region_size(k, pool.n_rows)
        labels = pool.labels.T.copy()
        y = pool.y.astype(labels.dtype)
        self._record = Record(labels, (labels == y[:, None]).view(np.uint8), y, n_outputs(pool))
        if self._rule.in_features:
            self._space = FeatureSpace(X, scale, all_numbers)
            points = self._points(pool, X)
            self._by_features = FeatureNeighbours(points)
        if self._rule.in_outputs:
            self._by_outputs = OutputNeighbours(pool)
        if self._rule.learns:
            self._k_outputs = min(OUTPUT_NEIGHBOURS, pool.n_rows - 1)
            neighbours = without_self(self._by_features.nearest(points, self._k + 1))
            alike = without_self(self._by_outputs.nearest(pool, self._k_outputs + 1))
            self._meta = MetaClassifier(pool, Regions(self._record, labels, neighbours), alike)

    def member_weights(self, pool: Pool, X: Any, n_jobs: int | None = None) -> Floats:
        """Return (rows, members) weights that sum to 1 in each row."""
        rows = np.arange(pool.n_rows)
        return _normalised(self._in_parts(self._weights, pool, X, rows, n_jobs))

    def shares(self, pool: Pool, X: Any, n_jobs: int | None = None) -> Floats:
        """Return (rows, classes) vote shares or mean probabilities."""
        return self._in_parts(self._shares, pool, X, np.arange(pool.n_rows), n_jobs)

    def validation_shares(self, pool: Pool, X: Any) -> Floats:
        """As `shares` for the validation rows, with each row left out of its own region."""
        points = self._points(pool, X) if self._rule.in_features else None
        return self._shares(pool, points, own_rows=True)

    def labels(self, pool: Pool, X: Any, n_jobs: int | None = None) -> Indices:
        """Return each row's class as a code. Where all members agree, no search is needed."""
        codes: Indices = pool.labels[0].astype(np.intp)
        disputed = np.flatnonzero((pool.labels != pool.labels[0]).any(axis=0))
        if len(disputed):
            codes[disputed] = winners(self._in_parts(self._shares, pool, X, disputed, n_jobs))
        return codes

    @property
    def _rule(self) -> Rule:
        return get_rule(self._name)

    def _region_size(self, k: int, n_rows: int) -> int:
        k = check_count("k", k, 1)
        # The meta-classifier learns from each validation row's neighbours among the others.
        available = n_rows - 1 if self._rule.learns else n_rows
        if not available:
            raise InputError(f"{self._name} needs at least 2 validation rows, but got 1 sample.")
        if k > available:
            warn(
                f"k is {k}, but with {counted(n_rows, 'validation row')} a region holds only "
                f"{available}, so it is not local. Pass more rows, or lower k."
            )
        return min(k, available)

    def _points(self, pool: Pool, X: Any) -> Any:
        points = self._space.points(X)
        if points.shape[0] != pool.n_rows:
            raise InputError(f"X has {points.shape[0]} rows, but the pool has {pool.n_rows}.")
        return points

    def _in_parts(
        self,
        work: Callable[[Pool, Any], Array],
        pool: Pool,
        X: Any,
        rows: Indices,
        n_jobs: int | None,
    ) -> Array:
        """Work through some rows, in parts whose temporary arrays stay small."""
        points = self._points(pool, X) if self._rule.in_features else None

        def on_part(part: slice) -> Array:
            return work(pool.take(rows[part]), None if points is None else points[rows[part]])

        width = max(pool.n_members * n_outputs(pool), 4 * self._k)
        parts = list(chunks(len(rows), width))
        return np.concatenate(list(spread(on_part, parts, n_jobs, "Selecting", False)))

    def _weights(self, pool: Pool, points: Any, own_rows: bool = False) -> Array:
        """`own_rows` says that these are all the validation rows, in order."""

        def nearest(search: Any, queries: Any, k: int) -> Indices:
            if own_rows and pool.n_rows > 1:
                return without_self(search.nearest(queries, min(k + 1, pool.n_rows)))
            return np.asarray(search.nearest(queries, k))

        if self._rule.in_features:
            neighbours = nearest(self._by_features, points, self._k)
        else:
            neighbours = nearest(self._by_outputs, pool, self._k)
        regions = Regions(self._record, pool.labels.T, neighbours)
        if self._rule.weigh is None:
            alike = nearest(self._by_outputs, pool, self._k_outputs)
            weights = self._meta.competent(pool, regions, alike)
        else:
            weights = self._rule.weigh(regions)
        weights[~weights.any(axis=1)] = 1  # Where no member qualifies, all of them vote.
        return weights

    def _shares(self, pool: Pool, points: Any, own_rows: bool = False) -> Floats:
        weights = self._weights(pool, points, own_rows)
        if not self._averages:
            votes = np.zeros((pool.n_rows, n_outputs(pool)))
            add_votes(pool.labels, weights, votes)
            return _normalised(votes)
        if self._rule.picks_one:
            return np.asarray(pool._storage.one_member_per_row(weights.argmax(axis=1)), float)
        return np.asarray(np.einsum("rm,mrc->rc", _normalised(weights), pool.block()))


def _normalised(weights: Array) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def dynamic_predict(
    rule: str,
    validation_pool: Pool,
    X_validation: Any,
    test_pool: Pool,
    X_test: Any,
    *,
    k: int = 7,
    scale: bool = False,
) -> Floats:
    """Return a rule's (rows, classes) answer for the test rows, without reading their `y`.

    That is the vote shares of the chosen members, or the probabilities of a lone one. Both pools
    hold the same members and classes.
    """
    selector = Selector(rule, validation_pool, X_validation, k, scale=scale)
    return selector.shares(test_pool, X_test)
