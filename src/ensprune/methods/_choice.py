"""Meet a budget with a method, and estimate honestly what the result costs."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ensprune._evaluate.budgets import warn_if_given_up, warn_if_too_noisy
from ensprune._evaluate.metrics import Metric, get_metric
from ensprune._evaluate.sizing import loss_bounds, size_grid, smallest_within
from ensprune._evaluate.uncertainty import Curve
from ensprune._pool.folds import Folds, Split
from ensprune._pool.growing import joint_predictions
from ensprune._pool.pool import Pool, only, resolve, row_weights
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Array, Floats, Indices
from ensprune._utils.errors import InputError, warn
from ensprune._utils.threads import spread
from ensprune.methods._base import Method, Ordering, Plan, is_ordered, part, prefixes, run
from ensprune.methods._validation import Validation

_CONVINCING = 2.0  # standard errors by which weights must win


class HeldOut(NamedTuple):
    """Predictions of `rows` by members that those rows neither chose nor counted."""

    rows: Indices
    groups: Array
    whole: Floats
    pruned: Floats
    baseline: Floats  # as many of the first members
    out_of_bag: bool


class _Decision(NamedTuple):
    plan: Plan
    size: int
    met: bool | None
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
        method = (self.unlimited or self).method
        return str(getattr(method, "name", type(method).__name__))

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

        def predict(split: Split) -> tuple[Floats, Floats]:
            decision = self._decide(self.folds.inside(split.train), quiet=True)
            sizes = [decision.size, self.pool.n_members] if self._needs_order else [decision.size]
            path = decision.plan(split.train, sizes)
            test = self.pool.take(split.test)
            first = resolve(self.pool, range(len(path[0])))
            pruned = next(joint_predictions(test, path[:1], path[-1].indices))
            return pruned, next(joint_predictions(test, [first]))

        outputs = spread(predict, validation.splits, self.n_jobs, "Estimating", self.progress)
        pruned, baseline = map(np.concatenate, zip(*outputs, strict=True))
        rows, out_of_bag = validation.rows, self.pool.bag_counts is not None
        return HeldOut(rows, validation.groups, self._whole[rows], pruned, baseline, out_of_bag)

    def curve(self) -> Curve | None:
        """The cross-validated score around the chosen size, if the method orders its members."""
        validation = self._validation(self.folds.splits)
        if not (is_ordered(self.method) and validation.splits):
            return None
        chosen = len(self.selection)
        sizes = sorted({*size_grid(min(max(3 * chosen, 30), self.pool.n_members)), chosen})
        jackknife = validation.jackknife(self.metric)
        outputs = validation.outputs(self._decision.plan, sizes)
        scores, low, high = np.array([jackknife.score(jackknife.replicates(o)) for o in outputs]).T
        whole = float(jackknife.replicates(self._whole[validation.rows])[0])
        return Curve(np.array(sizes), scores, low, high, whole)

    @cached_property
    def _decision(self) -> _Decision:
        return self._decide(None, quiet=False)

    def _decide(self, splits: Sequence[Split] | None, quiet: bool) -> _Decision:
        """Settle the plan and the size on some splits, or on the outer ones."""
        plain, *challengers = self._plans
        if self.tolerance is None and not challengers:
            return _Decision(plain, self._limits[plain], None)
        validation = self._validation(self.folds.splits if splits is None else splits, quiet)
        if not validation.splits:
            if self.tolerance is not None and not quiet:
                warn("The rows are too few to tell what pruning costs, so the most were kept.")
            met = self._limits[plain] == self.pool.n_members
            return _Decision(plain, self._limits[plain], None if self.tolerance is None else met)
        decision = self._sized(plain, validation)
        if challengers:
            challenge = self._sized(challengers[0], validation)
            if self._pays(challenge, decision, validation):
                return challenge
        return decision

    def _sized(self, plan: Plan, validation: Validation) -> _Decision:
        limit, n_members = self._limits[plan], self.pool.n_members
        if self.tolerance is None:
            return _Decision(plan, limit, None)
        jackknife, sizes = validation.jackknife(self.metric), size_grid(limit)
        whole = jackknife.replicates(self._whole[validation.rows])

        def losses(outputs: Iterable[Floats]) -> Floats:
            return np.array([self.metric.sign * (whole - jackknife.replicates(o)) for o in outputs])

        curve = losses(validation.outputs(plan, sizes))
        lone = losses(validation.lone_members()).mean(axis=0)
        lone_loss = max(lone[0], 0) + float(jackknife.error(lone))
        bags = self.pool.bag_counts
        n_voters = n_members if bags is None else float((bags == 0).sum(axis=0).mean())
        grid, errors = np.array(sizes), jackknife.error(curve)
        bounds = loss_bounds(grid, curve[:, 0], errors, lone_loss, n_members, n_voters)
        size = smallest_within(grid, bounds, self.tolerance)
        error = float(errors[sizes.index(size or limit)])
        return _Decision(plan, size or limit, size is not None, error)

    def _pays(self, challenge: _Decision, plain: _Decision, validation: Validation) -> bool:
        """Whether weights are clearly better at the same size, and cost nothing in the budget."""
        if challenge.size > plain.size or (plain.met and not challenge.met):
            return False
        ours, theirs = (
            next(validation.outputs(d.plan, [challenge.size])) for d in (challenge, plain)
        )

        def gain(metric: Metric) -> tuple[float, float]:
            jackknife = validation.jackknife(metric)
            change = metric.sign * (jackknife.replicates(ours) - jackknife.replicates(theirs))
            return change[0], float(jackknife.error(change))

        # A smooth score shows a gain on fewer rows, but says little about a vote of labels.
        smooth = {"probabilities": "brier", "values": "r2"}.get(self.pool.kind, self.metric)
        value, error = gain(get_metric(smooth, self.pool.classes is None))
        own, own_error = gain(self.metric)
        return value > _CONVINCING * error + 1e-12 and own >= -own_error

    @cached_property
    def _plans(self) -> list[Plan]:
        if self.eligible is None:
            plans = self._plans_for(self.pool)
        else:
            plans = self._plans_for(only(self.pool, self.eligible))
            plans = [partial(_among, self.pool, self.eligible, plan) for plan in plans]
        return plans if self.affordable is None else [partial(self._afford, p) for p in plans]

    def _afford(self, plan: Plan, rows: Indices | None, sizes: Sequence[int]) -> list[Selection]:
        """At each size, take the largest choice up to that size that is within the cost."""
        assert self.affordable is not None
        every_size = range(1, sizes[-1] + 1)
        lazily = (plan(rows, [size])[0] for size in every_size)
        offered = plan(rows, every_size) if is_ordered(self.method) else lazily
        path = list(takewhile(self.affordable, offered))
        return [path[min(size, len(path)) - 1] for size in sizes]

    def _plans_for(self, pool: Pool) -> list[Plan]:
        method = self.method

        def ask(rows: Indices | None, size: int | None) -> Selection:
            return run(method, part(pool, rows), size, self.metric, self.seed)

        if (self.size, self.tolerance, self.fits, self.affordable) == (None, None, None, None):
            return [lambda rows, sizes: [ask(rows, None)] * len(sizes)]
        if isinstance(method, Ordering):
            return method.plans(pool, self.metric, self.seed, self.folds)
        if is_ordered(method):
            return [lambda rows, sizes: prefixes(pool, ask(rows, sizes[-1]), sizes)]
        return [lambda rows, sizes: [ask(rows, size) for size in sizes]]

    @property
    def _needs_order(self) -> bool:
        return self.pool.bag_counts is not None and is_ordered(self.method)

    @cached_property
    def _limits(self) -> dict[Plan, int]:
        """The largest size that each plan may return."""
        offered = self.pool.n_members if self.eligible is None else len(self.eligible)
        most = min(self.size or offered, offered)
        return {plan: self._largest_fit(plan, most) for plan in self._plans}

    def _largest_fit(self, plan: Plan, most: int) -> int:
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

    def _validation(self, splits: Sequence[Split], quiet: bool = True) -> Validation:
        def each(work: Callable[[Split], Any], items: Sequence[Split]) -> Iterable[Any]:
            show = self.progress and not quiet
            return spread(work, items, None if quiet else self.n_jobs, "Cross-validating", show)

        validation, weights = (
            Validation(self.pool, self.folds, splits, each),
            self.pool.sample_weight,
        )
        outer = splits is self.folds.splits and validation.splits
        if outer and weights is not None and not weights[validation.rows].any():
            raise InputError(
                "Every row that cv scores has a sample weight of 0, so nothing can be measured. "
                "Leave out the rows without weight, or give other splits."
            )
        return validation


def _among(
    pool: Pool, eligible: Indices, plan: Plan, rows: Indices | None, sizes: Sequence[int]
) -> list[Selection]:
    """Follow a plan for the eligible members, and give their positions in the whole pool."""
    path = plan(rows, [min(size, len(eligible)) for size in sizes])
    return [
        resolve(pool, Selection(eligible[one.indices], one.weights, weighted=one.weighted))
        for one in path
    ]
