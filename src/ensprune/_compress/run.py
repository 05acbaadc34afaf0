"""One run of compression, which can then serve any number of budgets."""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.calling import shielded
from ensprune._adapters.measure import n_nodes
from ensprune._adapters.network import FedNetwork
from ensprune._adapters.parent import Parent
from ensprune._adapters.wrappers import Unwrapped
from ensprune._compress.aim import check_imitate, choose_aim
from ensprune._compress.budget import Budget
from ensprune._compress.choice import FormChoice
from ensprune._compress.coverage import Coverage
from ensprune._compress.forms import Search
from ensprune._compress.guide import Guide
from ensprune._compress.inputs import InputTracer, MaxInputs, columns_read
from ensprune._compress.job import Candidate, Outcome, open_job
from ensprune._compress.kept import check_promises
from ensprune._compress.labelling import make_problem
from ensprune._compress.limits import Limit, stored_nodes
from ensprune._compress.mixing import neighbours
from ensprune._compress.operating_point import FlaggedShare
from ensprune._compress.path import pilot_of
from ensprune._compress.problem import Form, Problem
from ensprune._compress.real_rows import label_real_rows
from ensprune._compress.rows import (
    GivenRows,
    ask_about_sample,
    read_rows,
    read_validation_rows,
    warn_if_misread,
)
from ensprune._compress.settings import Settings
from ensprune._compress.subset import Evidence, best_inputs
from ensprune._compress.tolerance import Judge
from ensprune._compress.whole import NO_COPY, whole_within
from ensprune._evaluate.metrics import RANK_AGREEMENT, Metric, MetricLike, get_metric
from ensprune._evaluate.overlap import check_apart
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import spread_over
from ensprune._utils.errors import InputError, muted_warnings, warn
from ensprune._utils.progress import waiting
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_SAMPLE_ROWS = 1000
_MOST_NODES = 30_000  # where only a tolerance is given, and the parent has no nodes to count


class Share(NamedTuple):
    """What a run for one of several outputs needs to know of the whole model."""

    table: Table  # the user's rows
    wrappers: Unwrapped  # that take those to this run's
    nodes: int | None  # an even part of any trees that the outputs share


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
        keep_steps: bool = True,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        settings: Settings | None = None,
        share: Share | None = None,
    ) -> None:
        self._table = table = Table.of(X)
        self.seed = seed
        self._n_jobs = n_jobs
        self._progress = progress
        self.settings = settings or Settings()
        self._default_metric = metric is None
        with LIBRARY_CALLS, waiting("Reading the model", progress):
            self.job = job = open_job(model, table, into, keep_steps)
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
            self.aim = choose_aim(self.parent, answered, imitate, self.settings)
            if self.validation is not None and not self.aim.y_can_judge:
                self.validation = replace(self.validation, y=None)
            self._judge = self._make_judge()
        self.is_validated = validation is not None
        self.warnings: tuple[str, ...] = ()  # that reading its input gave
        share = share or Share(table, Unwrapped(model, ()), nodes=None)
        self.inputs = InputTracer(job, share.table, share.wrappers, self.training, known={})
        self._parent_nodes = share.nodes or n_nodes(job.whole)
        self._choices: dict[frozenset[int] | None, FormChoice] = {}  # for each set of inputs
        self.best_inputs = cache(partial(inputs_for, [self], n_jobs=n_jobs, progress=progress))

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        budget = self._as_binding(budget)
        whole = whole_within(budget, self.job, self._table, self.sample, self.training)
        if budget.tolerance is not None:
            return self._smallest_within(budget, budget.tolerance, whole)
        if whole is not None:
            return Outcome(whole, None, None, [])
        with Workers(self._n_jobs) as workers:
            path, remark = self._choice(budget).best_within(budget, workers)
        return self._outcome(path[-1], None, path)._replace(remark=remark)

    @property
    def problem(self) -> Problem:
        """The rows that every model of this run is fitted to, unless its inputs are limited."""
        return self._choice(Budget.of()).search.problem()

    def used(self, limit: Limit, models: list[Candidate]) -> list[int]:
        """Measure how much of a limit each of some models uses."""
        return self._choice(Budget.of()).search.used(limit, models)

    def least_of(self, limit: Limit) -> int:
        """Measure how much of a limit a model without splits uses."""
        if self.job.network_only:
            return 0
        trees = self.writer.like.trees
        constant = trees.cut(trees.is_split, np.zeros(trees.n_trees, bool))
        return self.used(limit, [Candidate(constant, self.writer)])[0]

    def inputs_of(self, outcome: Outcome) -> list[Any]:
        """Name the columns of X that an outcome's model reads."""
        return self.inputs.names(self.positions_read(outcome.chosen))

    def positions_read(self, model: Candidate | None) -> list[int]:
        """List the positions in X that a model reads, or else that the parent does."""
        own = np.flatnonzero(self.parent.promises.columns)
        return self.inputs.positions(own if model is None else columns_read(model.student))

    def example(self) -> Any:
        """Return a model of the kind that will come back, so that it can be checked beforehand."""
        return self.job.example()

    def read_test_rows(self, X: Any, y: Any, sample_weight: Any) -> GivenRows:
        """Check and encode test rows, which must be none of those that this run uses."""
        test = read_rows(self.job, "test", Table.of(X), y, sample_weight)
        for used in filter(None, (self.training, self.validation)):
            check_apart(test.hashes, used.hashes)
        return test

    def evidence(self, workers: Workers) -> Evidence:
        """Gather what a few inputs are chosen by."""
        rng = np.random.default_rng([self.seed, 3])
        rows = self._learned.sampled(self.settings.subset_rows)
        with muted_warnings():  # The problem gives them.
            real = label_real_rows(
                self._teaching_parent, self._form, rows, self.settings, rng, workers, progress=False
            )
        return Evidence(real, self._origins, self._guide.importance)

    def gains_up_to(self, n_nodes: int, within: Budget) -> dict[float, float]:
        """Grow trees without finishing them. Return what the weakest split gains, by size."""
        most = max(n_nodes, self.writer.fewest_nodes)
        budget = replace(within, tolerance=None).with_amounts(
            max_nodes=most, max_flash=None, max_bytes=None
        )
        budget = self._as_binding(budget)
        search = self._choice(budget).search
        with Workers(self._n_jobs) as workers:
            for _ in search.trees(budget, workers):
                if search.rounds and search.rounds[-1].goal * self.settings.growth > n_nodes:
                    break
        rounds = [one for one in search.rounds if one.goal <= n_nodes]
        gains = {one.goal: one.split_penalty for one in rounds if one.was_cut}
        if gains:  # Trees that fell short of the last goal may still have grown since their cut.
            reached = sum(map(len, rounds[-1].trees))
            if not rounds[-1].was_cut and reached > max(gains):
                gains[reached] = rounds[-1].split_penalty
        return {size: gain * search.problem().worth for size, gain in gains.items()}

    def _as_binding(self, budget: Budget) -> Budget:
        """Turn a limit on inputs into the inputs themselves, or drop it if the parent is within."""
        count = budget.amounts.get(MaxInputs.keyword)
        if count is None:
            return budget
        own = frozenset(self.positions_read(None))
        inputs = budget.inputs
        if inputs is None:
            inputs = own if len(own) <= count else self.best_inputs(count)
        if len(budget.limits) == 1 and budget.tolerance is None:
            budget = budget.with_amounts(max_nodes=self._usual_nodes(narrowed=not own <= inputs))
        if own <= inputs:
            return replace(budget.with_amounts(max_inputs=None), inputs=None)
        if not self._usable(inputs):  # They were chosen for other outputs.
            if self.job.network_only:
                raise InputError(
                    f"It reads none of the best inputs. Raise {parameter('max_inputs')}."
                )
            budget = budget.with_amounts(max_nodes=self.writer.fewest_nodes)
        return replace(budget, inputs=inputs)

    def _usual_nodes(self, narrowed: bool) -> int:
        """Give a limit on inputs an end, where it comes alone."""
        most = self._parent_nodes or self.settings.nodes_for_few_inputs
        if narrowed:
            most = min(most, self.settings.nodes_for_few_inputs)
        return max(most, self.writer.fewest_nodes)

    def _usable(self, inputs: frozenset[int]) -> list[int]:
        """List the encoded columns that are made of some inputs alone."""
        return [column for column, own in self._origins.items() if own and own <= inputs]

    @cached_property
    def _form(self) -> Form:
        return Form.of(self.parent, self.writer, self.job.network_writer is not None)

    @property
    def _origins(self) -> dict[int, set[int]]:
        return self.inputs.origins(np.flatnonzero(self._form.columns))

    @property
    def _learned(self) -> GivenRows:
        return self.training if self.aim.learns_from_y else replace(self.training, y=None)

    def _make_problem(self, inputs: frozenset[int] | None) -> Problem:
        form = self._form
        if inputs is not None:
            usable = self._usable(inputs)
            form = replace(form, columns=np.isin(np.arange(len(form.columns)), usable))
        with Workers(self._n_jobs) as workers:
            problem = make_problem(
                parent=self._teaching_parent,
                guide=self._guide,
                form=form,
                training=self._learned,
                settings=self.settings,
                rng=np.random.default_rng([self.seed, 0]),
                workers=workers,
                progress=self._progress,
                is_narrow=inputs is not None,
            )
            return replace(problem, coverage=self._coverage(problem, workers))

    def _coverage(self, problem: Problem, workers: Workers) -> Coverage | None:
        """Find what a parent that is a quantile covers, if there are labels to measure it by."""
        loss = self.parent.promises.loss
        if loss is None or loss.name != "pinball" or not self.aim.y_can_judge:
            return None
        held = self.validation
        if held is not None and held.y is not None and len(held.y) >= self.settings.ample_held_out:
            return Coverage.of(self.parent, held)
        if self.training.y is None:
            return None
        seen = Coverage.of(self.parent, self.training)
        rng = np.random.default_rng([self.seed, 2])
        pilot = pilot_of(problem, self.settings.coverage_pilot_nodes, rng, workers)
        nearest = neighbours(self._guide, seen.rows, self.settings, rng, workers)
        return seen.on_new_rows(pilot, nearest, len(self.training.y), self.settings)

    @cached_property
    def _teaching_parent(self) -> Parent:
        return self.parent.abridged() if self.aim.learns_from_y else self.parent

    @cached_property
    def _guide(self) -> Guide:
        with LIBRARY_CALLS:
            return Guide.of(self._teaching_parent, self.settings)

    @cached_property
    def _flagged_share(self) -> FlaggedShare:
        rng = np.random.default_rng([self.seed, 2])
        return FlaggedShare(
            self.parent, self._guide, self.training, self.validation, self.settings, rng
        )

    def _choice(self, budget: Budget) -> FormChoice:
        if budget.inputs not in self._choices:
            search = Search(
                job=self.job,
                problem=cache(partial(self._make_problem, budget.inputs)),
                table=self._table,
                sample=self.sample,
                training=self.training,
                seed=self.seed,
                progress=self._progress,
            )
            self._choices[budget.inputs] = FormChoice(search, self._candidate)
        return self._choices[budget.inputs]

    def _smallest_within(self, budget: Budget, tolerance: float, whole: Any) -> Outcome:
        """Meet a tolerance with a student, or else with `whole`, if the limits admit the parent."""
        assert self._judge is not None
        self._warn_if_metric_unsuited()
        if not self.aim.y_can_judge:
            warn(
                "The model does not seem to have been fitted to this y, so the tolerance is held "
                "against its own predictions."
            )
        with Workers(self._n_jobs) as workers:
            chosen, path, remark = self._choice(budget).smallest_within(
                self._capped(budget, whole), tolerance, self._judge, workers
            )
        if chosen is not None:
            self._judge.warn_of_hidden_losses(chosen, tolerance)
            return self._outcome(chosen, True, path)._replace(remark=remark)
        self._judge.warn_of_few_rows(path[-1], tolerance)
        if whole is not None:
            return Outcome(whole, None, True, path)
        if not budget.limits:
            warn(f"No model is within the tolerance. {NO_COPY}")
        return self._outcome(path[-1], False, path)

    def _capped(self, budget: Budget, whole: Any) -> Budget:
        """Give the search for a tolerance an end: a student must be smaller than its parent."""
        if whole is not None:
            most = stored_nodes(whole) - 1
        elif budget.amounts.keys() - {MaxInputs.keyword}:
            return budget
        else:
            most = self._parent_nodes or _MOST_NODES
        return budget.with_amounts(max_nodes=max(most, self.writer.fewest_nodes))

    def _candidate(self, student: FlatTrees | FedNetwork) -> Candidate:
        writer = self.writer if isinstance(student, FlatTrees) else self.job.network_writer
        assert writer is not None
        if self.parent.task.threshold is None:
            return Candidate(student, writer)
        return Candidate(student, writer.with_threshold(self._flagged_share.threshold_for(student)))

    def _outcome(self, chosen: Candidate, met: bool | None, path: list[Candidate]) -> Outcome:
        check_promises(chosen.student, self.parent.promises)
        return Outcome(self.built(chosen), chosen, met, path)

    def built(self, chosen: Candidate) -> Any:
        """Write a student as the model that comes back, and verify it."""
        return chosen.built(self.training.covering, self._table)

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
        judge = Judge(self.parent.task, self.validation, self.metric, self.settings)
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
                f"{parameter('metric', promises.loss.name)}."
            )


def inputs_for(runs: list[Run], count: int, n_jobs: int | None, progress: bool) -> frozenset[int]:
    """Choose the positions in X that some runs may read."""
    with Workers(n_jobs) as workers, waiting("Choosing columns", progress):
        return best_inputs(
            [run.evidence(workers) for run in runs], count, runs[0].settings, workers
        )
