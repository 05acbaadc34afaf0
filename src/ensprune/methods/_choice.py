"""Meet a budget with a method, and estimate honestly what the result costs."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ensprune._evaluate.budgets import warn_if_given_up, warn_if_too_noisy
from ensprune._evaluate.metrics import Metric, get_metric
from ensprune._evaluate.sizing import loss_bounds, size_grid, smallest_within
from ensprune._evaluate.uncertainty import ScoreBySize
from ensprune._pool.folds import Fold, Folds
from ensprune._pool.growing import joint_predictions
from ensprune._pool.pool import Pool, only, row_weights
from ensprune._pool.selection import Selection, resolve
from ensprune._utils.arrays import Array, Floats, Indices
from ensprune._utils.errors import InputError, warn
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import spread
from ensprune.methods._base import (
    Method,
    Ordering,
    SizePlan,
    is_ordered,
    name_of,
    pool_on_rows,
    prefixes,
    run,
)
from ensprune.methods._validation import Validation

_CONFIRMING_GROWTH = 1.5
_WEIGHTS_MARGIN = 2.0  # standard errors by which weights must win


class HeldOut(NamedTuple):
    """Predictions of `rows`, which played no part in choosing the members or their number."""

    rows: Indices
    groups: Array
    whole: Floats
    pruned: Floats
    baseline: Floats  # as many of the first members
    out_of_bag: bool


class _Decision(NamedTuple):
    """Which plan to follow, and up to what size."""

    plan: SizePlan
    size: int
    met: bool | None  # whether the tolerance was met, if there is one
    error: float = 0.0  # the standard error of the loss at that size


@dataclass(frozen=True, eq=False)
class Choice:
    """A method, a pool and a budget. Everything is worked out on first use."""

    pool: Pool
    method: Method
    metric: Metric
    folds: Folds
    seed: int
    size: int | None = None
    tolerance: float | None = None
    fits: Callable[[Selection], bool] | None = None  # a limit that only the model can check
    n_jobs: int | None = None
    progress: bool = False
    eligible: Indices | None = None  # the members that may be chosen, if not all
    costs: Floats | None = None  # of each member
    affordable: Callable[[Selection], bool] | None = None  # a limit on those, checked in every fold
    # What the model of a selection loses, if the pool only stands in for that.
    real_loss: "Callable[[Choice, Selection], float] | None" = None
    unlimited: "Choice | None" = None  # the same choice, before a limit on cost was set
    budget: dict[str, Any] = field(default_factory=dict)  # as the user gave it, for the report
    warnings: list[str] = field(default_factory=list)  # raised on the way, for the report

    @cached_property
    def selection(self) -> Selection:
        """The members chosen on all rows."""
        return self._decision.plan(None, [self._decision.size])[0]

    @property
    def method_name(self) -> str:
        """The name of the method that the user asked for."""
        return name_of((self.unlimited or self).method)

    @property
    def tolerance_met(self) -> bool | None:
        """Whether cross-validation puts the loss within the tolerance, if there is one."""
        return self._decision.met

    def warn_of_hidden_losses(self) -> None:
        """Warn if the tolerance was met by giving up a class, or was judged on too few rows."""
        pool = self.pool
        if self.tolerance is None or not self.tolerance_met:
            return
        rows = row_weights(pool) > 0
        pruned = next(joint_predictions(pool, [self.selection]))
        warn_if_given_up(pool.y[rows], pool.classes, self._whole[rows], pruned[rows])
        error = self._decision.error
        warn_if_too_noisy(self.tolerance, error, self.metric, pool.y[rows], pool.classes)

    def held_out(self) -> HeldOut:
        """Repeat the whole choice, size and weights included, inside each fold."""
        validation = self._validation(self.folds.splits)
        if not validation.splits:
            raise InputError(
                f"{self.pool.n_rows} rows are too few, or in too few groups, to cross-validate. "
                "Give test rows."
            )

        def predict(split: Fold) -> tuple[Floats, Floats]:
            decision = self._decide(self.folds.inside(split.train), quiet=True)
            sizes = [decision.size, self.pool.n_members] if self._needs_order else [decision.size]
            path = decision.plan(split.train, sizes)
            test = self.pool.take(split.test)
            first = resolve(self.pool, range(len(path[0])))
            pruned = next(joint_predictions(test, path[:1], path[-1].indices))
            return pruned, next(joint_predictions(test, [first]))

        outputs = spread(predict, validation.splits, self.n_jobs, "Estimating", self.progress)
        pruned, baseline = map(np.concatenate, zip(*outputs, strict=True))
        rows = validation.rows
        out_of_bag = self.pool.bag_counts is not None
        return HeldOut(rows, validation.groups, self._whole[rows], pruned, baseline, out_of_bag)

    def curve(self) -> ScoreBySize | None:
        """The cross-validated score around the chosen size, if the method orders its members."""
        validation = self._validation(self.folds.splits)
        if not (is_ordered(self.method) and validation.splits):
            return None
        chosen = len(self.selection)
        largest = min(max(3 * chosen, 30), self.pool.n_members)
        sizes = sorted({*size_grid(largest), chosen})
        jackknife = validation.jackknife(self.metric)
        outputs = validation.outputs(self._decision.plan, sizes)
        intervals = [jackknife.score(jackknife.replicates(output)) for output in outputs]
        scores, low, high = np.array(intervals).T
        whole = float(jackknife.replicates(self._whole[validation.rows])[0])
        return ScoreBySize(np.array(sizes), scores, low, high, whole)

    @cached_property
    def _decision(self) -> _Decision:
        return self._confirmed(self._decide(None, quiet=False))

    def _confirmed(self, decision: _Decision) -> _Decision:
        """Keep more members, until the real model is within the tolerance too."""
        if self.real_loss is None or self.tolerance is None or not decision.met:
            return decision
        plan, size = decision.plan, decision.size
        while size < self.pool.n_members:
            if self.real_loss(self, plan(None, [size])[0]) <= self.tolerance:
                break
            if size == self._limits[plan]:
                return decision._replace(size=size, met=False)
            size = min(ceil(size * _CONFIRMING_GROWTH), self._limits[plan])
        return decision._replace(size=size)

    def _decide(self, splits: Sequence[Fold] | None, quiet: bool) -> _Decision:
        """Settle the plan and the size on some splits, or on the outer ones."""
        plain_plan, *weighted_plans = self._plans
        limit = self._limits[plain_plan]
        if self.tolerance is None and not weighted_plans:
            return _Decision(plain_plan, limit, None)
        validation = self._validation(self.folds.splits if splits is None else splits, quiet)
        if not validation.splits:
            if self.tolerance is not None and not quiet:
                warn("The rows are too few to tell what pruning costs, so the most were kept.")
            met = None if self.tolerance is None else limit == self.pool.n_members
            return _Decision(plain_plan, limit, met)
        plain = self._sized(plain_plan, validation)
        if weighted_plans:
            weighted = self._sized(weighted_plans[0], validation)
            if self._weights_win(weighted, plain, validation):
                return weighted
        return plain

    def _sized(self, plan: SizePlan, validation: Validation) -> _Decision:
        """Give a plan the smallest size that meets the tolerance, or else the largest allowed."""
        limit = self._limits[plan]
        n_members = self.pool.n_members
        if self.tolerance is None:
            return _Decision(plan, limit, None)
        jackknife = validation.jackknife(self.metric)
        sizes = size_grid(limit)
        whole = jackknife.replicates(self._whole[validation.rows])

        def losses(outputs: Iterable[Floats]) -> Floats:
            """For each output, the loss against the whole pool: on all rows, then by jackknife."""
            scores = np.array([jackknife.replicates(output) for output in outputs])
            return self.metric.sign * (whole - scores)

        curve = losses(validation.outputs(plan, sizes))
        single = losses(validation.single_members()).mean(axis=0)
        single_loss = max(single[0], 0) + float(jackknife.error(single))
        bags = self.pool.bag_counts
        n_voters = n_members if bags is None else float((bags == 0).sum(axis=0).mean())
        grid = np.array(sizes)
        errors = jackknife.error(curve)
        bounds = loss_bounds(grid, curve[:, 0], errors, single_loss, n_members, n_voters)
        size = smallest_within(grid, bounds, self.tolerance)
        error = float(errors[sizes.index(size or limit)])
        return _Decision(plan, size or limit, size is not None, error)

    def _weights_win(self, weighted: _Decision, plain: _Decision, validation: Validation) -> bool:
        """Whether weights are clearly better at the same size, and meet the budget no worse."""
        if weighted.size > plain.size or (plain.met and not weighted.met):
            return False
        with_weights = next(validation.outputs(weighted.plan, [weighted.size]))
        without = next(validation.outputs(plain.plan, [weighted.size]))

        def gain_and_error(metric: Metric) -> tuple[float, float]:
            jackknife = validation.jackknife(metric)
            change = jackknife.replicates(with_weights) - jackknife.replicates(without)
            gains = metric.sign * change
            return gains[0], float(jackknife.error(gains))

        # A smooth score shows a gain on fewer rows, but says little about a vote of labels.
        smooth = {"probabilities": "brier", "values": "r2"}.get(self.pool.kind, self.metric)
        smooth_gain, smooth_error = gain_and_error(get_metric(smooth, self.pool.classes is None))
        gain, error = gain_and_error(self.metric)
        return smooth_gain > _WEIGHTS_MARGIN * smooth_error + 1e-12 and gain >= -error

    @cached_property
    def _plans(self) -> list[SizePlan]:
        if self.eligible is None:
            plans = self._plans_for(self.pool)
        else:
            plans = self._plans_for(only(self.pool, self.eligible))
            plans = [partial(_among_eligible, self.pool, self.eligible, plan) for plan in plans]
        if self.affordable is None:
            return plans
        return [partial(self._affordable_path, plan) for plan in plans]

    def _affordable_path(
        self, plan: SizePlan, rows: Indices | None, sizes: Sequence[int]
    ) -> list[Selection]:
        """At each size, take the largest choice up to that size that is within the cost."""
        assert self.affordable is not None
        every_size = range(1, sizes[-1] + 1)
        lazily = (plan(rows, [size])[0] for size in every_size)
        offered = plan(rows, every_size) if is_ordered(self.method) else lazily
        path = list(takewhile(self.affordable, offered))
        return [path[min(size, len(path)) - 1] for size in sizes]

    def _plans_for(self, pool: Pool) -> list[SizePlan]:
        method = self.method

        def choose(rows: Indices | None, size: int | None) -> Selection:
            return run(method, pool_on_rows(pool, rows), size, self.metric, self.seed)

        if (self.size, self.tolerance, self.fits, self.affordable) == (None, None, None, None):
            return [lambda rows, sizes: [choose(rows, None)] * len(sizes)]
        if isinstance(method, Ordering):
            return method.plans(pool, self.metric, self.seed, self.folds)
        if is_ordered(method):
            return [lambda rows, sizes: prefixes(pool, choose(rows, sizes[-1]), sizes)]
        return [lambda rows, sizes: [choose(rows, size) for size in sizes]]

    @property
    def _needs_order(self) -> bool:
        """Whether scoring needs the order of all members, as `joint_predictions` may out of bag."""
        return self.pool.bag_counts is not None and is_ordered(self.method)

    @cached_property
    def _limits(self) -> dict[SizePlan, int]:
        """The largest size that each plan may return."""
        offered = self.pool.n_members if self.eligible is None else len(self.eligible)
        most = min(self.size or offered, offered)
        return {plan: self._largest_fit(plan, most) for plan in self._plans}

    def _largest_fit(self, plan: SizePlan, most: int) -> int:
        """Find the largest size, from 1 to `most`, whose selection passes `fits`."""
        if (fits := self.fits) is None:
            return most
        path = plan(None, range(1, most + 1)) if is_ordered(self.method) else None

        def too_big(size: int) -> bool:
            return not fits(path[size - 1] if path else plan(None, [size])[0])

        # Doubling first means that no model is built much larger than the limit.
        high = 1
        while high < most and not too_big(high):
            high = min(2 * high, most)
        return max(bisect_left(range(1, high + 1), True, lo=high // 2, key=too_big), 1)

    @cached_property
    def _whole(self) -> Floats:
        return next(joint_predictions(self.pool, [resolve(self.pool, None)]))

    def _validation(self, splits: Sequence[Fold], quiet: bool = True) -> Validation:
        def map_splits(work: Callable[[Fold], Any], items: Sequence[Fold]) -> Iterable[Any]:
            show = self.progress and not quiet
            return spread(work, items, None if quiet else self.n_jobs, "Cross-validating", show)

        validation = Validation(self.pool, self.folds, splits, map_splits)
        weights = self.pool.sample_weight
        outer = splits is self.folds.splits and validation.splits
        if outer and weights is not None and not weights[validation.rows].any():
            raise InputError(
                f"Every row that {parameter('cv')} scores has a sample weight of 0, so nothing can "
                "be measured. Leave out the rows without weight, or give other splits."
            )
        return validation


def _among_eligible(
    pool: Pool, eligible: Indices, plan: SizePlan, rows: Indices | None, sizes: Sequence[int]
) -> list[Selection]:
    """Follow a plan for the eligible members, and give their positions in the whole pool."""
    path = plan(rows, [min(size, len(eligible)) for size in sizes])
    renumbered = (
        Selection(eligible[chosen.indices], chosen.weights, weighted=chosen.weighted)
        for chosen in path
    )
    return [resolve(pool, selection) for selection in renumbered]
