"""One run of compression, which can then serve any number of budgets."""

import copy
import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.base import Loss
from ensprune._adapters.measure import first_rows, n_nodes
from ensprune._adapters.wrappers import shielded, unwrap
from ensprune._compress.budget import Budget, stored_nodes
from ensprune._compress.flash import Flash
from ensprune._compress.job import Candidate, open_job
from ensprune._compress.labelling import Parent, make_problem
from ensprune._compress.operating_point import OperatingPoint
from ensprune._compress.path import Path
from ensprune._compress.problem import Form, Problem
from ensprune._compress.rows import read_rows, read_validation_rows, warn_if_misread
from ensprune._compress.tolerance import Judge
from ensprune._evaluate.metrics import RANK_AGREEMENT, Metric, MetricLike, get_metric
from ensprune._trees import FlatTrees, Rows
from ensprune._trees.assemble import with_one_value_a_leaf
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, warn
from ensprune._utils.progress import track
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_SAMPLE_ROWS = 1000
_MOST_NODES = 30_000  # where only a tolerance is given, and the parent has no nodes to count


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
        into: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self._X = X
        self._seed = seed
        self._n_jobs = n_jobs
        self._progress = progress
        self._default_metric = metric is None
        with LIBRARY_CALLS:
            self.job = job = open_job(model, X, into)
            self.parent = job.parent
            self.writer = job.writer
            self.training = read_rows(job, "training", X, y, sample_weight)
            self.validation = None
            if validation is not None:
                self.validation = read_validation_rows(job, validation, self.training)
            self.metric = self._read_metric(metric)
            self._judge = self._make_judge()
            self.sample = shielded(first_rows(X, _SAMPLE_ROWS))
            if self.parent.adapter.own_trees:
                self.parent.verify(job.whole, self.parent.trees, self.sample)
            self.parent.check_threshold(job.whole, self.sample)
            self._warn_of_own_rule()
            warn_if_misread(job, self.training, X)

    @cached_property
    def problem(self) -> Problem:
        """The rows that every model of this run is fitted to."""
        adapter = self.parent.adapter
        wrappers = self.parent.wrappers
        # Class weights, resampling and quantiles depart from y's mean on purpose.
        departs = not adapter.fits_mean or wrappers.resampling_steps()
        y = None if departs or adapter.fitted_link in ("exp", "sigmoid") else self.training.y
        trees = adapter.trees if y is None else adapter.enough_trees()
        with Workers(self._n_jobs) as workers:
            return make_problem(
                Parent(partial(self._answer, trees), trees, adapter.averaged),
                self._form,
                self.training.rows,
                None if y is None else wrappers.target(y),
                self.training.weights,
                np.random.default_rng([self._seed, 0]),
                workers,
                self._progress,
            )

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        whole = self._whole_within(budget)
        if whole is not None and budget.tolerance is None:
            return Outcome(whole, None, None, [])
        limited = budget != Budget(tolerance=budget.tolerance)
        if whole is not None:  # A smaller model must be smaller than this one.
            budget = replace(budget, max_nodes=max(stored_nodes(whole) - 1, self._fewest_nodes))
        elif not limited:
            most = n_nodes(self.job.whole) or _MOST_NODES
            budget = replace(budget, max_nodes=max(most, self._fewest_nodes))
        Budget(budget.max_nodes).check_possible(self.writer, self._constant)
        with Workers(self._n_jobs) as workers:
            models = map(self._candidate, self._models(budget, workers))
            if budget.tolerance is None:
                path = list(models)
                return Outcome(self._build(path[-1]), path[-1], None, path)
            assert self._judge is not None
            self._warn_if_metric_unsuited()
            chosen, path = self._judge.smallest_within(models, budget.tolerance)
            if chosen is not None and chosen.trees.n_nodes and chosen is not path[-1]:
                # A model on the way lacks the last rounds that one at a limit gets.
                *_, finished = self._models(replace(budget, max_nodes=chosen.n_nodes), workers)
                chosen = self._judge.better_of(chosen, self._candidate(finished))
        if chosen is not None:
            self._judge.warn_of_hidden_losses(chosen, budget.tolerance)
            return Outcome(self._build(chosen), chosen, True, path)
        if whole is not None:
            return Outcome(whole, None, True, path)
        if not limited:
            warn(f"No model is within the tolerance. {self._no_copy}")
        return Outcome(self._build(path[-1]), path[-1], False, path)

    def _answer(self, trees: FlatTrees, rows: Rows) -> Floats:
        """Return the parent's probabilities, or its scores before the link, inside its wrappers."""
        adapter = self.parent.adapter
        if adapter.fitted_link == "exp":
            return trees.scores(rows)
        answer = trees.predict(rows) if adapter.own_trees else adapter.predict(rows)
        if adapter.fitted_link == "sigmoid":
            return np.column_stack([1 - answer, answer])
        # Probabilities of each class against the rest need not add up to 1.
        return answer[:, None] if answer.ndim == 1 else answer / answer.sum(axis=1, keepdims=True)

    def _models(self, budget: Budget, workers: Workers) -> Iterator[FlatTrees]:
        """Yield ever larger models, all within the limits."""
        # Where a library stores numbers as text, even the nodes' covers count towards the bytes.
        finished = self._with_cover if budget.max_bytes else lambda trees: trees
        rng = np.random.default_rng([self._seed, 1])
        shares = partial(budget.shares, self.writer)
        if budget.max_flash is None:
            path = Path(self.problem, rng, workers, finished, shares)
        else:
            flash = Flash(self.writer, self.sample, self.training.rows, budget.max_flash)
            path = flash.path(self.problem, rng, workers, finished, shares)
        budget.check_possible(self.writer, path.constant)
        return iter(
            track(path.models(), "Growing trees", self._progress, path.n_steps(budget.max_nodes))
        )

    def _candidate(self, trees: FlatTrees) -> Candidate:
        if self.parent.wrappers.threshold is None:
            return Candidate(trees, self.writer)
        wrappers = self.writer.wrappers.with_threshold(self._operating_point.threshold_for(trees))
        return Candidate(trees, replace(self.writer, wrappers=wrappers))

    @cached_property
    def _operating_point(self) -> OperatingPoint:
        rng = np.random.default_rng([self._seed, 2])
        return OperatingPoint(self.parent, self.training, self.validation, rng)

    def _with_cover(self, trees: FlatTrees) -> FlatTrees:
        return trees.with_cover(self.training.rows, self.training.weights)

    def _build(self, chosen: Candidate) -> Any:
        covered = self._with_cover(chosen.trees)
        with LIBRARY_CALLS:
            model = chosen.writer.build(covered)
            self.writer.verify(model, chosen.trees, self._X)
        return model

    @property
    def _form(self) -> Form:
        adapter = self.writer.adapter
        link = adapter.fitted_link
        return Form(
            link=link,
            vector_leaves=link == "softmax" and adapter.trees.value.shape[1] > 1,
            n_categories=adapter.n_categories,
            monotone=self.parent.adapter.monotone,
            interactions=[adapter.splittable] if adapter.splittable else adapter.interactions,
        )

    @property
    def _constant(self) -> FlatTrees:
        trees = self.writer.trees
        return trees.cut(trees.is_split, np.zeros(trees.n_trees, bool))

    @property
    def _fewest_nodes(self) -> int:
        return self.writer.count_nodes(self._constant)

    def _whole_within(self, budget: Budget) -> Any:
        """Return a copy or an exact conversion of the parent, if there is one within the limits."""
        with LIBRARY_CALLS:
            if n_nodes(self.job.whole) is None or not budget.admits(self.job.whole):
                return None
            # A parent that is only asked comes back as it is only if nothing else is good enough.
            may_copy = self.writer is self.parent or budget.tolerance is not None
            whole = self._copy() if may_copy and self.job.into is None else self._conversion()
            if whole is None and budget.tolerance is None:
                warn(f"The parent is within the limits already. {self._no_copy}")
            return whole if whole is not None and budget.admits(whole) else None

    def _copy(self) -> Any:
        wrappers = unwrap(self.job.whole)
        try:  # deepcopy would lose a LightGBM Booster's best iteration.
            final = pickle.loads(pickle.dumps(wrappers.final))
        except (pickle.PicklingError, AttributeError, TypeError):
            final = copy.deepcopy(wrappers.final)
        whole = wrappers.wrap(final)
        if self.parent.adapter.own_trees:
            self.parent.verify(whole, self.parent.trees, self.sample)
        return whole

    def _conversion(self) -> Any:
        """Write the parent's own trees for another library, if it has their link and precision."""
        adapter = self.parent.adapter
        trees = with_one_value_a_leaf(adapter.trees)
        if not adapter.own_trees or trees.link != self.writer.trees.link:
            return None
        as_parent, as_result = (one.encode(self._X) for one in (self.parent, self.writer))
        if not np.array_equal(trees.scores(as_parent), trees.scores(as_result)):
            return None
        return self._build(Candidate(trees, self.writer))

    @property
    def _no_copy(self) -> str:
        return (
            "The parent cannot be converted exactly to the kind of model that comes back, so the "
            "result is the best one found, and its answers differ."
        )

    @property
    def objective_metric(self) -> str | None:
        """Name the loss that the parent was trained on, unless it is one of the usual two."""
        if self.parent.wrappers.transformers:  # That loss is on another scale than y.
            return None
        return _metric_name(self.parent.adapter.objective_loss)

    def _read_metric(self, metric: MetricLike) -> Metric:
        if self.parent.adapter.ranks and metric in (None, RANK_AGREEMENT.name):
            return RANK_AGREEMENT
        own = self.objective_metric
        if isinstance(metric, str) and own and own.startswith(f"{metric}:"):
            metric = own  # "pinball" alone means the model's own quantile.
        classes = self.parent.classes
        return get_metric(metric, classes is None, classes, (self.validation or self.training).y)

    def _make_judge(self) -> Judge | None:
        if self.validation is None:
            return None
        judge = Judge(self.parent.classes, self.validation, self.metric)
        if not judge.can_score:
            raise InputError(
                f"{self.metric.name} is undefined on the validation rows. Give more, or other, "
                "rows."
            )
        return judge

    def _warn_of_own_rule(self) -> None:
        if self.writer is self.parent:
            return
        share = self.parent.decides_otherwise(self.job.whole, self.sample).mean()
        if share > 0.01:
            warn(
                f"On {share:.0%} of the rows the parent predicts another class than its most "
                "probable one. The result learns its probabilities, and not that rule. A threshold "
                "is kept if it is set with FixedThresholdClassifier."
            )

    def _warn_if_metric_unsuited(self) -> None:
        own = self.objective_metric
        labelled = self.validation is not None and self.validation.y is not None
        if own and labelled and self._default_metric and not self.parent.adapter.fits_mean:
            warn(
                f"The tolerance is on r2, which rewards predicting the mean, but the model was "
                f"trained to predict a quantile. To bound its own loss, give metric={own!r}."
            )


def _metric_name(loss: Loss | None) -> str | None:
    if loss is None:
        return None
    name = loss.name if loss.name in ("pinball", "mae") else f"{loss.name}_deviance"
    return name if loss.parameter is None else f"{name}:{loss.parameter:g}"
