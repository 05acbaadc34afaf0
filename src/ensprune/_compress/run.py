"""One run of compression, which can then serve any number of budgets."""

import copy
import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.measure import first_rows, n_nodes, pickled_size
from ensprune._adapters.tree_model import open_trees
from ensprune._adapters.wrappers import shielded, unwrap
from ensprune._compress.budget import paired_losses, within_tolerance
from ensprune._compress.lesson import Lesson, prepare
from ensprune._compress.path import descend, fit_within
from ensprune._compress.rows import Labelled, read_rows
from ensprune._evaluate.metrics import MetricLike, get_metric
from ensprune._evaluate.overlap import check_apart
from ensprune._trees.flat import FlatTrees
from ensprune._utils.errors import InputError, warn
from ensprune._utils.text import counted

_SAMPLE_ROWS = 1000
_FEW_ROWS = 30


@dataclass(frozen=True)
class Budget:
    """Hard limits on size, and the loss allowed. Any may be absent."""

    max_nodes: int | None = None
    max_bytes: int | None = None
    tolerance: float | None = None

    def admits(self, model: Any) -> bool:
        """Whether a model is within the hard limits."""
        if self.max_nodes is not None and stored_nodes(model) > self.max_nodes:
            return False
        return self.max_bytes is None or pickled_size(model) <= self.max_bytes


class Outcome(NamedTuple):
    """A verified model and its trees, with the path that it came from, if one was needed."""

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
        y: Any,
        *,
        validation: Any = None,
        metric: MetricLike = None,
        sample_weight: Any = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.parent = parent = open_trees(model)
        if parent.classes is not None and len(parent.classes) < 2:
            raise InputError("The model knows only one class. Train it on rows of two or more.")
        self._X, self._seed, self._progress = X, seed, progress
        self.training = read_rows(parent, "training", X, y, sample_weight)
        self.validation = None if validation is None else self._read_validation(validation)
        self.used = [rows.hashes for rows in (self.training, self.validation) if rows]
        judged = self.validation or self.training
        self.metric = get_metric(metric, parent.classes is None, parent.classes, judged.y)
        if self.validation is not None:
            self._check_metric(self.validation)
        self.sample = shielded(first_rows(X, _SAMPLE_ROWS))
        parent.verify(model, parent.trees, self.sample)

    @cached_property
    def lesson(self) -> Lesson:
        adapter, given = self.parent.adapter, self.training
        y = given.y if adapter.fits_mean else None
        return prepare(
            adapter.trees,
            adapter.averaged,
            given.rows,
            y,
            given.weights,
            self._seed,
            self._progress,
        )

    @cached_property
    def path(self) -> list[FlatTrees]:
        """Ever smaller models, largest first."""
        return list(descend(self.lesson, self._seed, self._progress))

    def serve(self, budget: Budget) -> Outcome:
        """Return the model that a budget asks for."""
        self._check_nodes(budget)
        whole = self._copy_within(budget)
        if budget.tolerance is None and whole is not None:
            return Outcome(self._verified_copy(whole), self.parent.trees, None, [])
        trees = None if whole is not None else self._largest_within(budget)
        met = None
        if budget.tolerance is not None:
            trees, met = self._smallest_tolerable(budget, budget.tolerance, trees)
        if trees is None:
            return Outcome(self._verified_copy(whole), self.parent.trees, met, self.path)
        if self.parent.adapter.monotone.any():
            warn(
                "The model was trained with monotone constraints, which refitted leaves need not "
                "obey. Check the smaller model before relying on them."
            )
        model = self.parent.build(trees.with_cover(self.training.rows, self.training.weights))
        self.parent.verify(model, trees, self._X)
        return Outcome(model, trees, met, self.path)

    def _smallest_tolerable(
        self, budget: Budget, tolerance: float, largest: FlatTrees | None
    ) -> tuple[FlatTrees | None, bool]:
        """Choose by the validation rows. `largest` fills the limits; None stands for the parent."""
        assert self.validation is not None
        rows, listed = self.validation, self.path if largest is None else [*self.path, largest]
        listed = sorted(listed, key=lambda trees: -trees.n_nodes)
        outputs = (trees.predict(rows.rows) for trees in listed)
        whole = self.parent.trees.predict(rows.rows)
        losses = paired_losses(self.metric, rows.y, rows.weights, whole, outputs)
        for position in np.flatnonzero(within_tolerance(*losses, tolerance))[::-1]:
            trees = listed[position]
            if largest is not None and trees.n_nodes > largest.n_nodes:
                break
            if self._excess(trees, budget) <= 1:
                return trees, True
        return largest, largest is None

    def _largest_within(self, budget: Budget) -> FlatTrees:
        smallest = self.path[-1]
        if budget.max_bytes is not None and (needed := self._bytes(smallest)) > budget.max_bytes:
            raise InputError(
                f"max_bytes is {budget.max_bytes:,}, but the smallest model possible, which has "
                f"no splits, takes {needed} bytes with any steps before it. Raise max_bytes."
            )
        trees = fit_within(self.path, lambda t: self._excess(t, budget), self.lesson, self._seed)
        return trees if self._excess(trees, budget) <= 1 else smallest

    def _excess(self, trees: FlatTrees, budget: Budget) -> float:
        """Size over the limit. Building is slow, so trees with too many nodes are not built."""
        excess = self.parent.count_nodes(trees) / (budget.max_nodes or np.inf)
        if budget.max_bytes is None or excess > 1:
            return excess
        return max(excess, self._bytes(trees) / budget.max_bytes)

    def _bytes(self, trees: FlatTrees) -> int:
        return pickled_size(self.parent.build(trees))

    def _check_nodes(self, budget: Budget) -> None:
        trees = self.parent.trees
        bare = trees.cut(np.zeros(trees.n_nodes, bool), np.zeros(trees.n_trees, bool))
        needed = self.parent.count_nodes(bare)
        if budget.max_nodes is not None and budget.max_nodes < needed:
            raise InputError(
                f"max_nodes is {budget.max_nodes}, but the smallest model possible has {needed} "
                "nodes: a leaf for each class. Raise max_nodes."
            )

    def _copy_within(self, budget: Budget) -> Any:
        """Copy the parent, or return None if it is over a limit."""
        wrappers = self.parent.wrappers
        if not budget.admits(wrappers.wrap(wrappers.final)):
            return None
        try:  # deepcopy would lose a LightGBM Booster's best iteration.
            final = pickle.loads(pickle.dumps(wrappers.final))
        except (pickle.PicklingError, AttributeError, TypeError):
            final = copy.deepcopy(wrappers.final)
        whole = wrappers.wrap(final)
        return whole if budget.admits(whole) else None

    def _verified_copy(self, whole: Any) -> Any:
        self.parent.verify(whole, self.parent.trees, self.sample)
        return whole

    def _read_validation(self, validation: Any) -> Labelled:
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise InputError("validation must be (X, y) or (X, y, weights), of held-out rows.")
        rows = read_rows(self.parent, "validation", *validation)
        check_apart(rows.hashes, self.training.hashes)
        if len(rows.y) < _FEW_ROWS:
            warn(
                f"{counted(len(rows.y), 'validation row')} cannot show a small loss, so a size "
                "chosen on so few may be far too small. Give more."
            )
        return rows

    def _check_metric(self, rows: Labelled) -> None:
        score = self.metric(rows.y, self.parent.trees.predict(rows.rows), rows.weights)
        if not np.isfinite(score) or (self.metric.name == "r2" and np.ptp(rows.y) == 0):
            raise InputError(
                f"{self.metric.name} is undefined on the validation rows. Give more, or other, "
                "rows."
            )


def stored_nodes(model: Any) -> int:
    """Count the nodes that a tree ensemble holds."""
    return n_nodes(unwrap(model).final) or 0
