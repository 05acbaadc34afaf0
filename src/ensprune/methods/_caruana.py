"""Forward selection with replacement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection, resolve
from ensprune._utils.arrays import Floats, Indices, best, ranking
from ensprune._utils.parameters import check_count
from ensprune.methods._base import Ordering
from ensprune.methods._driver import Objective, best_addition, fork
from ensprune.methods._objectives import metric_objective

_DEFAULT_STEPS = 100
_MOST_STEPS = 8000  # which the 16-bit tallies of votes can hold
_WHOLE_PICKS = 1000  # averaged weights are rounded to this many, since a forest repeats whole trees


@dataclass(frozen=True)
class Caruana(Ordering):
    """Forward selection with replacement, which weighs the members (Caruana et al., 2004).

    Each step adds the member that most helps the metric, preferring, in a tie, one already chosen.
    The best prefix of the picks is kept, and a member's weight is its share of them; the
    ensemble's own weights play no part. `size` is an upper limit: once that many members are
    chosen, only they can be picked. The options `start` and `bags` are reconstructions.

    Parameters
    ----------
    steps : int, optional
        The number of picks, `start` included. By default 100, or `size` or `start` if larger.
    start : int, default=1
        Begin with this many of the members that score best alone, and never drop them from a run.
    bags : int, optional
        Average the weights of this many runs, each on a random half of the members. The `size`
        heaviest members are kept, and their weights rounded to thousandths.

    Examples
    --------
    >>> pool = Pool.from_values([[1.0, 1.0], [-3.0, -3.0], [9.0, 0.0]], [0.0, 0.0])
    >>> Caruana().select(pool, metric="rmse")
    Selection(indices=[0, 1], weights=[0.75, 0.25], names=['0', '1'])
    """

    steps: int | None = None
    start: int = 1
    bags: int | None = None

    name = "caruana"
    regression = has_rule = True

    def __post_init__(self) -> None:
        if self.steps is not None:
            check_count("steps", self.steps, 1, _MOST_STEPS)
        if self.bags is not None:
            check_count("bags", self.bags, 1, _WHOLE_PICKS)
        check_count("start", self.start, 1, self.steps or _MOST_STEPS)

    def path(self, pool: Pool, sizes: Sequence[int], metric: Metric, seed: int) -> list[Selection]:
        """Return the selection under each of the rising limits `sizes`."""
        return [resolve(pool, found) for found in self._path(pool, sizes, metric, seed)]

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> Selection:
        return self._path(pool, [size], metric, seed)[0]

    def _path(
        self, pool: Pool, sizes: Sequence[int | None], metric: Metric, seed: int
    ) -> list[Selection]:
        if pool.member_weights is not None:
            pool = replace(pool, member_weights=None)
        empty = metric_objective(pool, metric)
        n_members = pool.n_members
        if self.bags is None:
            runs = self._runs(empty, np.arange(n_members), sizes)
            return [Selection.from_picks(picks) for picks in runs]
        rng = np.random.default_rng(seed)
        shares = np.zeros((len(sizes), n_members))
        for _ in range(self.bags):
            half = np.sort(rng.permutation(n_members)[: (n_members + 1) // 2])
            for share, picks in zip(shares, self._runs(fork(empty), half, sizes), strict=True):
                share += np.bincount(picks, minlength=n_members) / len(picks)
        return [_heaviest(share, size) for share, size in zip(shares, sizes, strict=True)]

    def _runs(
        self, empty: Objective, members: Indices, sizes: Sequence[int | None]
    ) -> Iterator[list[int]]:
        """Yield the best prefix of the picks under each of the rising limits `sizes`.

        Until a limit on distinct members is reached, the picks do not depend on it. So one shared
        run serves every size, and a copy of it goes on with just the members chosen by then.
        """
        ranked = ranking(empty.scores(members, 1)) if self.start > 1 else []
        start = members[ranked[: self.start]]
        shared_run = _Picks(empty)
        for size in sizes:
            limit = size or len(members)
            steps = self.steps or min(max(_DEFAULT_STEPS, self.start, size or 0), _MOST_STEPS)
            first = start[:limit]
            for member in first[len(shared_run.picks) :]:
                shared_run.pick(np.array([member]))
            while len(shared_run.picks) < steps and len(shared_run.chosen) < limit:
                shared_run.pick(members)
            run = shared_run.branch()
            while len(run.picks) < steps:
                run.pick(np.array(run.chosen))
            shortest = max(len(first), 1)
            length = shortest + best(np.array(run.scores[shortest - 1 :]))
            yield run.picks[:length]


@dataclass
class _Picks:
    """Picks so far, and the score after each."""

    objective: Objective
    picks: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @property
    def chosen(self) -> list[int]:
        return sorted(set(self.picks))

    def pick(self, candidates: Indices) -> None:
        counts = np.bincount(np.array(self.picks, np.intp), minlength=candidates.max() + 1)
        chosen_first = candidates[(counts[candidates] == 0).argsort(kind="stable")]
        member, score = best_addition(self.objective, chosen_first)
        self.objective.update(member, 1)
        self.picks.append(member)
        self.scores.append(score)

    def branch(self) -> Self:
        return type(self)(fork(self.objective), self.picks.copy(), self.scores.copy())


def _heaviest(shares: Floats, size: int | None) -> Selection:
    """Keep the members with most weight, and deal them whole picks by largest remainder."""
    kept = np.array(ranking(shares)[:size])
    quotas = (shares[kept] / shares[kept].sum() * _WHOLE_PICKS).round(9)
    counts = quotas.astype(int)
    counts[ranking(quotas - counts)[: _WHOLE_PICKS - counts.sum()]] += 1
    return Selection(kept[counts > 0], counts[counts > 0])
