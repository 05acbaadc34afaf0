"""One run of compression, which can then serve any number of budgets."""

import copy
import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.base import Loss
from ensprune._adapters.measure import first_rows
from ensprune._adapters.tree_model import open_trees
from ensprune._adapters.wrappers import shielded
from ensprune._compress.budget import Budget, stored_nodes
from ensprune._compress.labelling import Parent, make_problem
from ensprune._compress.path import Path
from ensprune._compress.problem import Form, Problem
from ensprune._compress.rows import read_rows, read_validation_rows, warn_if_misread
from ensprune._compress.tolerance import Judge
from ensprune._evaluate.metrics import Metric, MetricLike, get_metric
from ensprune._trees import FlatTrees
from ensprune._utils.errors import InputError, warn
from ensprune._utils.progress import track
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_SAMPLE_ROWS = 1000


class Outcome(NamedTuple):
    """A verified model and its trees, with the models that were made on the way, if any."""

    model: Any
    trees: FlatTrees
    tolerance_met: bool | None
    path: list[FlatTrees]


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
            self.parent = parent = open_trees(model)
            if parent.classes is not None and len(parent.classes) < 2:
                raise InputError("The model knows only one class. Train it on rows of two or more.")
            self.writer = parent
            self.training = read_rows(parent, "training", X, y, sample_weight)
            self.validation = None
            if validation is not None:
                self.validation = read_validation_rows(parent, validation, self.training)
            self.metric = self._read_metric(metric)
            self._judge = self._make_judge()
            self.sample = shielded(first_rows(X, _SAMPLE_ROWS))
            parent.verify(model, parent.trees, self.sample)
            warn_if_misread(parent, self.training, X)

    @cached_property
    def problem(self) -> Problem:
        """The rows that every model of this run is fitted to."""
        adapter = self.parent.adapter
        trees = adapter.trees
        # Class weights, resampling and quantiles depart from y's mean on purpose.
        departs = not adapter.fits_mean or self.parent.wrappers.resampling_steps()
        y = None if departs or trees.link == "exp" else self.training.y
        trees = trees if y is None else adapter.enough_trees()
        answer = trees.scores if adapter.classes is None else trees.predict
        with Workers(self._n_jobs) as workers:
            return make_problem(
                Parent(answer, trees, adapter.averaged),
                self._form,
                self.training.rows,
                y,
                self.training.weights,
                np.random.default_rng([self._seed, 0]),
                workers,
                self._progress,
            )

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        whole = self._copy_within(budget)
        if whole is not None and budget.tolerance is None:
            return Outcome(whole, self.parent.trees, None, [])
        if whole is not None:  # A smaller model must be smaller than this one.
            budget = replace(budget, max_nodes=max(stored_nodes(whole) - 1, self._fewest_nodes))
        replace(budget, max_bytes=None).check_possible(self.writer, self._constant)
        with Workers(self._n_jobs) as workers:
            models = self._models(budget, workers)
            if budget.tolerance is None:
                path = list(models)
                return Outcome(self._build(path[-1]), path[-1], None, path)
            assert self._judge is not None
            self._warn_if_metric_unsuited()
            trees, path = self._judge.smallest_within(models, budget.tolerance)
        if trees is not None:
            return Outcome(self._build(trees), trees, True, path)
        if whole is not None:
            return Outcome(whole, self.parent.trees, True, path)
        return Outcome(self._build(path[-1]), path[-1], False, path)

    def _models(self, budget: Budget, workers: Workers) -> Iterator[FlatTrees]:
        """Yield ever larger models, all within the limits."""
        # Where a library stores numbers as text, even the nodes' covers count towards the bytes.
        finished = self._with_cover if budget.max_bytes else lambda trees: trees
        rng = np.random.default_rng([self._seed, 1])
        path = Path(self.problem, rng, workers, finished, partial(budget.shares, self.writer))
        budget.check_possible(self.writer, path.constant)
        return iter(
            track(path.models(), "Growing trees", self._progress, path.n_steps(budget.max_nodes))
        )

    def _with_cover(self, trees: FlatTrees) -> FlatTrees:
        return trees.with_cover(self.training.rows, self.training.weights)

    def _build(self, trees: FlatTrees) -> Any:
        covered = self._with_cover(trees)
        with LIBRARY_CALLS:
            model = self.writer.build(covered)
            self.writer.verify(model, trees, self._X)
        return model

    @property
    def _form(self) -> Form:
        adapter = self.writer.adapter
        link = adapter.trees.link
        if link == "mean":
            link = "logistic" if len(adapter.trees.base) == 2 else "softmax"
        return Form(
            link=link,
            vector_leaves=link == "softmax" and adapter.trees.value.shape[1] > 1,
            n_categories=adapter.n_categories,
            monotone=self.parent.adapter.monotone,
            interactions=self.parent.adapter.interactions,
        )

    @property
    def _constant(self) -> FlatTrees:
        trees = self.writer.trees
        return trees.cut(trees.right >= 0, np.zeros(trees.n_trees, bool))

    @property
    def _fewest_nodes(self) -> int:
        return self.writer.count_nodes(self._constant)

    def _copy_within(self, budget: Budget) -> Any:
        """Return a verified copy of the parent, or None if it is over a limit."""
        wrappers = self.parent.wrappers
        with LIBRARY_CALLS:
            if not budget.admits(wrappers.wrap(wrappers.final)):
                return None
            try:  # deepcopy would lose a LightGBM Booster's best iteration.
                final = pickle.loads(pickle.dumps(wrappers.final))
            except (pickle.PicklingError, AttributeError, TypeError):
                final = copy.deepcopy(wrappers.final)
            whole = wrappers.wrap(final)
            self.parent.verify(whole, self.parent.trees, self.sample)
            return whole if budget.admits(whole) else None

    @property
    def objective_metric(self) -> str | None:
        """Name the loss that the parent was trained on, unless it is one of the usual two."""
        return _metric_name(self.parent.adapter.objective_loss)

    def _read_metric(self, metric: MetricLike) -> Metric:
        own = self.objective_metric
        if isinstance(metric, str) and own and own.startswith(f"{metric}:"):
            metric = own  # "pinball" alone means the model's own quantile.
        classes = self.parent.classes
        return get_metric(metric, classes is None, classes, (self.validation or self.training).y)

    def _make_judge(self) -> Judge | None:
        if self.validation is None:
            return None
        judge = Judge(self.parent.trees, self.parent.classes, self.validation, self.metric)
        if not judge.can_score:
            raise InputError(
                f"{self.metric.name} is undefined on the validation rows. Give more, or other, "
                "rows."
            )
        return judge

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
