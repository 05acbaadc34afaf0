"""One run of compression, which can then serve any number of budgets."""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ensprune._adapters.calling import shielded
from ensprune._adapters.conversion import converting_writer
from ensprune._adapters.copies import faithful_copy
from ensprune._adapters.measure import n_nodes
from ensprune._adapters.network import FedNetwork
from ensprune._adapters.parent import Parent
from ensprune._compress.aim import check_imitate, choose_aim
from ensprune._compress.budget import Budget
from ensprune._compress.choice import FormChoice
from ensprune._compress.forms import Search
from ensprune._compress.guide import Guide
from ensprune._compress.inputs import InputTracer, MaxInputs, columns_read
from ensprune._compress.job import Candidate, Outcome, open_job
from ensprune._compress.kept import check_promises
from ensprune._compress.labelling import make_problem
from ensprune._compress.limits import Limit, stored_nodes
from ensprune._compress.operating_point import FlaggedShare
from ensprune._compress.path import Round
from ensprune._compress.problem import Form, Problem
from ensprune._compress.real_rows import RealRows
from ensprune._compress.rows import (
    ask_about_sample,
    read_rows,
    read_validation_rows,
    warn_if_misread,
)
from ensprune._compress.settings import Settings
from ensprune._compress.subset import choose_columns
from ensprune._compress.tolerance import Judge
from ensprune._evaluate.metrics import RANK_AGREEMENT, Metric, MetricLike, get_metric
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import with_one_value_a_leaf
from ensprune._utils.arrays import Array, spread_over
from ensprune._utils.errors import InputError, muted_warnings, warn
from ensprune._utils.progress import waiting
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_SAMPLE_ROWS = 1000
_MOST_NODES = 30_000  # where only a tolerance is given, and the parent has no nodes to count
_NO_COPY = (
    "The parent cannot be converted exactly to the kind of model that comes back, so the result is "
    "the best one found, and its answers differ."
)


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
    ) -> None:
        self._table = table = Table.of(X)
        self.seed = seed
        self._n_jobs = n_jobs
        self._progress = progress
        self._settings = settings or Settings()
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
            self.aim = choose_aim(self.parent, answered, imitate, self._settings)
            if self.validation is not None and not self.aim.y_can_judge:
                self.validation = replace(self.validation, y=None)
            self._judge = self._make_judge()
        self.is_validated = validation is not None
        self.warnings: tuple[str, ...] = ()  # that reading its input gave
        self.inputs = InputTracer(job, table, self.training, known={})
        self._choices: dict[int | None, FormChoice] = {}  # for each limit on inputs

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        budget = self._as_binding(budget)
        whole = None if self.job.network_only else self._whole_within(budget)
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
        if outcome.chosen is None:
            return self.inputs.names(np.flatnonzero(self.parent.promises.columns))
        return self.inputs.names(columns_read(outcome.chosen.student))

    def rounds_up_to(self, n_nodes: int) -> list[Round]:
        """Grow trees to some size without finishing them, and return each round."""
        budget = Budget.of(max_nodes=max(n_nodes, self.writer.fewest_nodes))
        search = self._choice(budget).search
        with Workers(self._n_jobs) as workers:
            for _ in search.trees(budget, workers):
                if search.rounds and search.rounds[-1].goal * self._settings.growth > n_nodes:
                    break
        return search.rounds

    def _as_binding(self, budget: Budget) -> Budget:
        """Drop a limit on inputs that the parent is within. Alone, any other needs an end."""
        count = budget.amounts.get(MaxInputs.keyword)
        if count is None:
            return budget
        if len(budget.limits) == 1 and budget.tolerance is None:
            most = n_nodes(self.job.whole) or np.inf
            if self._n_inputs > count or most == np.inf:
                most = min(most, self._settings.nodes_for_few_inputs)
            budget = budget.with_amounts(max_nodes=int(max(most, self.writer.fewest_nodes)))
        return budget if self._n_inputs > count else budget.with_amounts(max_inputs=None)

    @cached_property
    def _n_inputs(self) -> int:
        return len(self.inputs.positions(np.flatnonzero(self.parent.promises.columns)))

    def _make_problem(self, n_inputs: int | None) -> Problem:
        form = Form.of(self.parent, self.writer, self.job.network_writer is not None)

        def narrow(real: RealRows) -> Array:
            assert n_inputs is not None
            origins = self.inputs.origins(np.flatnonzero(form.columns))
            importance = self._guide.importance
            with waiting("Choosing columns", self._progress):
                return choose_columns(real, origins, importance, n_inputs, self._settings, workers)

        learned = self.training if self.aim.learns_from_y else replace(self.training, y=None)
        with Workers(self._n_jobs) as workers:
            return make_problem(
                parent=self._teaching_parent,
                guide=self._guide,
                form=form,
                training=learned,
                settings=self._settings,
                rng=np.random.default_rng([self.seed, 0]),
                workers=workers,
                progress=self._progress,
                narrow=None if n_inputs is None else narrow,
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
        rng = np.random.default_rng([self.seed, 2])
        return FlaggedShare(
            self.parent, self._guide, self.training, self.validation, self._settings, rng
        )

    def _choice(self, budget: Budget) -> FormChoice:
        n_inputs = budget.amounts.get(MaxInputs.keyword)
        if n_inputs not in self._choices:
            search = Search(
                job=self.job,
                problem=cache(partial(self._make_problem, n_inputs)),
                table=self._table,
                sample=self.sample,
                training=self.training,
                seed=self.seed,
                progress=self._progress,
            )
            self._choices[n_inputs] = FormChoice(search, self._candidate)
        return self._choices[n_inputs]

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
            warn(f"No model is within the tolerance. {_NO_COPY}")
        return self._outcome(path[-1], False, path)

    def _capped(self, budget: Budget, whole: Any) -> Budget:
        """Give the search for a tolerance an end: a student must be smaller than its parent."""
        if whole is not None:
            most = stored_nodes(whole) - 1
        elif budget.amounts.keys() - {MaxInputs.keyword}:
            return budget
        else:
            most = n_nodes(self.job.whole) or _MOST_NODES
        return budget.with_amounts(max_nodes=max(most, self.writer.fewest_nodes))

    def _candidate(self, student: FlatTrees | FedNetwork) -> Candidate:
        writer = self.writer if isinstance(student, FlatTrees) else self.job.network_writer
        assert writer is not None
        if self.parent.task.threshold is None:
            return Candidate(student, writer)
        return Candidate(student, writer.with_threshold(self._flagged_share.threshold_for(student)))

    def _outcome(self, chosen: Candidate, met: bool | None, path: list[Candidate]) -> Outcome:
        check_promises(chosen.student, self.parent.promises)
        return Outcome(self._build(chosen), chosen, met, path)

    def _build(self, chosen: Candidate) -> Any:
        student, writer = chosen
        covered: Any = student if chosen.is_network else self.training.covering(student)
        with LIBRARY_CALLS:
            model = writer.build(covered)
            writer.verify(model, student, self._table)
        return model

    def _whole_within(self, budget: Budget) -> Any:
        """Return a copy or an exact conversion of the parent, if there is one within the limits."""
        with LIBRARY_CALLS:
            if n_nodes(self.job.whole) is None or not budget.admits(self.job.whole):
                return None
            # A parent that is only asked comes back as it is only if nothing else is good enough.
            may_copy = self.parent.trees is not None or budget.tolerance is not None
            may_copy &= self.job.may_copy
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
