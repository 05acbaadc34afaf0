"""Methods that search on a score of the whole subset."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._pool.diversity import Diversity, get_measure
from ensprune._pool.outcomes import Outcomes
from ensprune._pool.pool import Pool, own_weights
from ensprune._utils.arrays import Floats, Indices, best
from ensprune._utils.errors import InputError
from ensprune._utils.parameters import check_number
from ensprune._utils.spelling import parameter
from ensprune.methods._base import BuiltIn, Ordering
from ensprune.methods._driver import (
    Objective,
    Recomputed,
    backfit,
    greedy_backward,
    greedy_forward,
    prefix_scores,
)
from ensprune.methods._objectives import Regularised, metric_objective

_DEFAULT_WEIGHT = 0.5


def zero_weight_members(pool: Pool) -> list[int]:
    """The members of weight 0. They change no prediction, so they belong last."""
    return [int(member) for member in np.flatnonzero(own_weights(pool) == 0)]


def forward_from_best(objective: Objective, pool: Pool, metric: Metric) -> Iterator[int]:
    """Start from the member that scores best alone, and let `objective` add the others."""
    first = best(metric_objective(pool, metric).scores(np.arange(pool.n_members), 1))
    return greedy_forward(objective, pool.n_members, [first], zero_weight_members(pool))


def best_prefix(order: list[int], pool: Pool, metric: Metric) -> list[int]:
    """Cut an order where the metric is best; of tied places, the first."""
    return order[: best(prefix_scores(metric_objective(pool, metric), order)) + 1]


def _check_diversity(diversity: str | None, weight: float | None) -> None:
    if diversity is not None:
        get_measure(diversity)
    if weight is not None:
        check_number("diversity_weight", weight)
    if diversity is None and weight:
        raise InputError(
            f"{parameter('diversity_weight')} has nothing to weigh. Name a measure "
            f"with {parameter('diversity')}."
        )


def _with_diversity(
    objective: Objective, pool: Pool, diversity: str | None, weight: float | None
) -> Objective:
    if diversity is None:
        return objective
    measure = get_measure(diversity)
    weight = _DEFAULT_WEIGHT if weight is None else weight
    return Regularised(objective, Diversity(Outcomes(pool), measure), measure.sign * weight)


def _sensitive_to_rounding(pool: Pool, metric: Metric) -> bool:
    """Whether the rounding error from subtracting a member could change a score.

    It cannot for a metric of labels with equal weights: the margin for tied votes absorbs it.
    """
    return metric.from_counts is None or pool.member_weights is not None


class _Negated(Diversity):
    """A measure for which lower is more diverse, turned so that higher is better."""

    def scores(self, candidates: Indices, step: int) -> Floats:
        return -super().scores(candidates, step)


@dataclass(frozen=True)
class Forward(Ordering):
    """Forward selection on the metric plus a diversity term (Ahmed et al., 2018).

    Starts from the best member. Each step tries the others, and keeps the one with which A + λD
    is highest, where A is the metric. With no size, returns the prefix with the best A.

    Parameters
    ----------
    diversity : str, optional
        A key of `ensprune.diversity`. D is that measure, negated where lower means more diverse.
        Without one, this is reduce-error pruning.
    diversity_weight : float, optional
        λ; 0.5 if a measure is given. A negative weight rewards similarity.

    Examples
    --------
    >>> pool = Pool.from_labels([[0, 1, 0], [0, 1, 0], [1, 1, 1]], [0, 1, 1])
    >>> Forward(diversity="disagreement").select(pool, size=2).indices.tolist()
    [0, 2]
    """

    diversity: str | None = None
    diversity_weight: float | None = None

    name = "forward"
    regression = has_rule = True

    def __post_init__(self) -> None:
        _check_diversity(self.diversity, self.diversity_weight)

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> list[int]:
        objective = metric_objective(pool, metric)
        first = best(objective.scores(np.arange(pool.n_members), 1))
        objective = _with_diversity(objective, pool, self.diversity, self.diversity_weight)
        order = list(islice(greedy_forward(objective, pool.n_members, [first]), size))
        del objective  # frees its copy of the votes before `best_prefix` makes another
        return best_prefix(order, pool, metric) if size is None else order


@dataclass(frozen=True)
class DiversityOnly(Ordering):
    """Forward selection on a diversity measure alone (as surveyed by Ahmed et al., 2018).

    Starts from the best member; after that the metric plays no part.

    Parameters
    ----------
    diversity : str, default "disagreement"
        A key of `ensprune.diversity`. It is minimised where lower means more diverse.
    """

    diversity: str = "disagreement"

    name = "diversity_only"

    def __post_init__(self) -> None:
        get_measure(self.diversity)

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> list[int]:
        measure = get_measure(self.diversity)
        objective = (Diversity if measure.sign > 0 else _Negated)(Outcomes(pool), measure)
        return list(islice(forward_from_best(objective, pool, metric), size))


@dataclass(frozen=True)
class Backward(Ordering):
    """Backward elimination on the metric plus a diversity term (Banfield et al., 2005).

    From the whole pool, drops the member whose removal leaves the best A + λD, where A is the
    metric. With no size, returns the subset along the way with the best A.

    Parameters
    ----------
    diversity : str, optional
        A key of `ensprune.diversity`. D is that measure, negated where lower means more diverse.
    diversity_weight : float, optional
        λ; 0.5 if a measure is given.
    """

    diversity: str | None = None
    diversity_weight: float | None = None

    name = "backward"
    regression = has_rule = True

    def __post_init__(self) -> None:
        _check_diversity(self.diversity, self.diversity_weight)

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> list[int]:
        objective = metric_objective(pool, metric)
        if _sensitive_to_rounding(pool, metric):
            objective = Recomputed(objective)
        objective = _with_diversity(objective, pool, self.diversity, self.diversity_weight)
        order = greedy_backward(objective, pool.n_members, zero_weight_members(pool))
        del objective  # frees its copy of the votes before `best_prefix` makes another
        return best_prefix(order, pool, metric) if size is None else order[:size]


@dataclass(frozen=True)
class Backfitting(BuiltIn):
    """Forward selection that revisits its choices (Margineantu and Dietterich, 1997).

    After each addition, each member in turn gives way to the best unused one if that strictly
    improves the metric, until none does.
    """

    name = "backfitting"
    regression = True

    def _choose(self, pool: Pool, size: int | None, metric: Metric, seed: int) -> list[int]:
        if size is None or size == pool.n_members:
            return list(range(pool.n_members))
        objective = metric_objective(pool, metric)
        return backfit(
            objective, pool.n_members, size, recompute=_sensitive_to_rounding(pool, metric)
        )
