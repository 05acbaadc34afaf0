"""One run of compression, which can then serve any number of budgets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.conversion import converting_writer
from ensprune._adapters.measure import n_nodes
from ensprune._adapters.parent import Parent
from ensprune._adapters.wrappers import faithful_copy, shielded
from ensprune._compress.aim import check_imitate, choose_aim
from ensprune._compress.budget import Budget
from ensprune._compress.guide import Guide
from ensprune._compress.job import Candidate, open_job
from ensprune._compress.kept import check_promises
from ensprune._compress.labelling import make_problem
from ensprune._compress.limits import Limit, LimitContext, MaxNodes, Meter, stored_nodes
from ensprune._compress.operating_point import FlaggedShare
from ensprune._compress.path import Plan, SizePath
from ensprune._compress.problem import Form, Problem
from ensprune._compress.rows import (
    ask_about_sample,
    read_rows,
    read_validation_rows,
    warn_if_misread,
)
from ensprune._compress.settings import Settings
from ensprune._compress.tolerance import Judge
from ensprune._evaluate.metrics import RANK_AGREEMENT, Metric, MetricLike, get_metric
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import with_one_value_a_leaf
from ensprune._utils.arrays import spread_over
from ensprune._utils.errors import InputError, muted_warnings, warn
from ensprune._utils.progress import track
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_SAMPLE_ROWS = 1000
_MOST_NODES = 30_000  # where only a tolerance is given, and the parent has no nodes to count
_NO_COPY = (
    "The parent cannot be converted exactly to the kind of model that comes back, so the result is "
    "the best one found, and its answers differ."
)


class Outcome(NamedTuple):
    """A verified model, with the models that were made on the way, if any."""

    model: Any
    chosen: Candidate | None  # None if the model is the whole parent
    tolerance_met: bool | None
    path: list[Candidate]


class Run:
    """Checks its input at once, and does the work when a budget first calls for it."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        validation: Any = None,
        metric: MetricLike = None,
        sample_weight: Any = None,
        imitate: bool | None = None,
        into: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        settings: Settings | None = None,
    ) -> None:
        self._table = table = Table.of(X)
        self._seed = seed
        self._n_jobs = n_jobs
        self._progress = progress
        self._settings = settings or Settings()
        self._default_metric = metric is None
        with LIBRARY_CALLS:
            self.job = job = open_job(model, table, into)
            self.parent = job.parent
            self.writer = job.writer
            self.training = read_rows(job, "training", table, y, sample_weight)
            check_imitate(imitate, has_labels=self.training.y is not None)
            self.validation = None
            if validation is not None:
                self.validation = read_validation_rows(
                    job, validation, self.training, bool(imitate)
                )
            self.metric = self._read_metric(metric)
            self.sample = Table.of(shielded(table.take(spread_over(len(table), _SAMPLE_ROWS)).data))
            self.parent.check_reading(job.whole, self.sample)
            self.parent.check_threshold(job.whole, self.sample)
            answered = ask_about_sample(self.parent, self.training)
            if answered is not None:
                warn_if_misread(self.parent, answered, table)
            self.aim = choose_aim(self.parent, answered, imitate, self._settings)
            if self.validation is not None and not self.aim.y_can_judge:
                self.validation = replace(self.validation, y=None)
            self._judge = self._make_judge()

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        whole = self._whole_within(budget)
        if budget.tolerance is not None:
            return self._smallest_within(budget, budget.tolerance, whole)
        if whole is not None:
            return Outcome(whole, None, None, [])
        with Workers(self._n_jobs) as workers:
            path = list(self._candidates(budget, workers))
        return self._outcome(path[-1], None, path)

    @cached_property
    def problem(self) -> Problem:
        """The rows that every model of this run is fitted to."""
        with Workers(self._n_jobs) as workers:
            return make_problem(
                parent=self._teaching_parent,
                guide=self._guide,
                form=Form.of(self.parent, self.writer),
                training=self.training
                if self.aim.learns_from_y
                else replace(self.training, y=None),
                settings=self._settings,
                rng=np.random.default_rng([self._seed, 0]),
                workers=workers,
                progress=self._progress,
            )

    @cached_property
    def _teaching_parent(self) -> Parent:
        return self.parent.abridged() if self.aim.learns_from_y else self.parent

    @cached_property
    def _guide(self) -> Guide:
        with LIBRARY_CALLS:
            return Guide.of(self._teaching_parent, self._settings)

    @cached_property
    def _flagged_share(self) -> FlaggedShare:
        rng = np.random.default_rng([self._seed, 2])
        return FlaggedShare(
            self.parent, self._guide, self.training, self.validation, self._settings, rng
        )

    def _smallest_within(self, budget: Budget, tolerance: float, whole: Any) -> Outcome:
        """Meet a tolerance with a student, or else with `whole`, if the limits admit the parent."""
        assert self._judge is not None
        self._warn_if_metric_unsuited()
        capped = self._capped(budget, whole)
        with Workers(self._n_jobs) as workers:
            chosen, path = self._judge.smallest_within(self._candidates(capped, workers), tolerance)
            if chosen is not None and chosen.trees.n_nodes and chosen is not path[-1]:
                # A model on the way lacks the last rounds that one at a limit gets.
                at_limit = capped.with_amounts(max_nodes=chosen.n_nodes)
                *_, finished = self._models(at_limit, workers)
                chosen = self._judge.better_of(chosen, self._candidate(finished))
        if chosen is not None:
            self._judge.warn_of_hidden_losses(chosen, tolerance)
            return self._outcome(chosen, True, path)
        if whole is not None:
            return Outcome(whole, None, True, path)
        if not budget.limits:
            warn(f"No model is within the tolerance. {_NO_COPY}")
        return self._outcome(path[-1], False, path)

    def _capped(self, budget: Budget, whole: Any) -> Budget:
        """Give the search for a tolerance an end: a student must be smaller than its parent."""
        if whole is not None:
            most = stored_nodes(whole) - 1
        elif budget.limits:
            return budget
        else:
            most = n_nodes(self.job.whole) or _MOST_NODES
        return budget.with_amounts(max_nodes=max(most, self.writer.fewest_nodes))

    def _candidates(self, budget: Budget, workers: Workers) -> Iterator[Candidate]:
        return map(self._candidate, self._models(budget, workers))

    def _models(self, budget: Budget, workers: Workers) -> Iterator[FlatTrees]:
        """Yield ever larger trees, all within the limits."""
        max_nodes = budget.amounts.get(MaxNodes.keyword)
        if max_nodes is not None:  # This much is known before any row is labelled.
            MaxNodes(max_nodes).check_room(self.writer.fewest_nodes)
        rng = np.random.default_rng([self._seed, 1])
        context = LimitContext(self.writer, self.sample, self.training, rng, workers)
        meters = {limit: limit.meter(context) for limit in budget.limits}
        plan = Plan(self.problem)
        for limit in budget.limits:
            plan = limit.shape(plan, context)
        path = SizePath(plan, [partial(_share, *one) for one in meters.items()], rng, workers)
        for limit, meter in meters.items():
            limit.check_room(meter(path.constant))
        return iter(track(path.models(), "Growing trees", self._progress, path.n_steps(max_nodes)))

    def _candidate(self, trees: FlatTrees) -> Candidate:
        if self.parent.task.threshold is None:
            return Candidate(trees, self.writer)
        threshold = self._flagged_share.threshold_for(trees)
        return Candidate(trees, self.writer.with_threshold(threshold))

    def _outcome(self, chosen: Candidate, met: bool | None, path: list[Candidate]) -> Outcome:
        check_promises(chosen.trees, self.parent.promises)
        return Outcome(self._build(chosen), chosen, met, path)

    def _build(self, chosen: Candidate) -> Any:
        covered = self.training.covering(chosen.trees)
        with LIBRARY_CALLS:
            model = chosen.writer.build(covered)
            chosen.writer.verify(model, chosen.trees, self._table)
        return model

    def _whole_within(self, budget: Budget) -> Any:
        """Return a copy or an exact conversion of the parent, if there is one within the limits."""
        with LIBRARY_CALLS:
            if n_nodes(self.job.whole) is None or not budget.admits(self.job.whole):
                return None
            # A parent that is only asked comes back as it is only if nothing else is good enough.
            may_copy = self.parent.trees is not None or budget.tolerance is not None
            with muted_warnings():  # The run's own writer has given them.
                whole = self._copy() if may_copy and self.job.into is None else self._conversion()
            if whole is None and budget.tolerance is None:
                warn(f"The parent is within the limits already. {_NO_COPY}")
            return whole if whole is not None and budget.admits(whole) else None

    def _copy(self) -> Any:
        whole = faithful_copy(self.job.whole)
        self.parent.check_reading(whole, self.sample)
        return whole

    def _conversion(self) -> Any:
        """Write the parent's own trees for another library, if it has their link and precision."""
        task = self.parent.task
        if self.parent.trees is None or self.job.into is None:
            return None
        # The parent's own trees keep its range, and so need no other link.
        writer = converting_writer(self.parent, self.job.into, self._table, task.student_link)
        if task.link != writer.like.task.link:
            return None
        trees = with_one_value_a_leaf(self.parent.trees)
        as_parent, as_result = (one.encode(self._table) for one in (self.parent, writer))
        if not np.array_equal(trees.scores(as_parent), trees.scores(as_result)):
            return None
        return self._build(Candidate(trees, writer))

    def _read_metric(self, metric: MetricLike) -> Metric:
        promises = self.parent.promises
        if promises.ranks and metric in (None, RANK_AGREEMENT.name):
            return RANK_AGREEMENT
        if promises.loss and metric == promises.loss.metric.partition(":")[0]:
            metric = promises.loss.metric  # "pinball" alone means the model's own quantile.
        task = self.parent.task
        y = (self.validation or self.training).y
        return get_metric(metric, task.regression, task.classes, y)

    def _make_judge(self) -> Judge | None:
        if self.validation is None:
            return None
        judge = Judge(self.parent.task, self.validation, self.metric, self._settings)
        if not judge.can_score:
            raise InputError(
                f"{self.metric.name} is undefined on the validation rows. Give more, or other, "
                "rows."
            )
        return judge

    def _warn_if_metric_unsuited(self) -> None:
        promises = self.parent.promises
        labelled = self.validation is not None and self.validation.y is not None
        if promises.loss and labelled and self._default_metric and not promises.fits_mean:
            warn(
                "The tolerance is on r2, which rewards predicting the mean, but the model was "
                "trained to predict a quantile. To bound its own loss, give "
                f"{parameter('metric', promises.loss.metric)}."
            )


def _share(limit: Limit, meter: Meter, trees: FlatTrees) -> float:
    return meter(trees) / limit.amount
