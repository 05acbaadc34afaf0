"""Find the smallest model on a path that keeps within a tolerance."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ensprune._compress.job import Candidate
from ensprune._compress.rows import GivenRows
from ensprune._compress.settings import Settings
from ensprune._evaluate.budgets import lost_classes, warn_if_too_noisy, what_was_given_up
from ensprune._evaluate.metrics import Metric, get_metric
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._task import Task
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import listing, warn
from ensprune._utils.spelling import parameter
from ensprune._utils.text import counted
from ensprune._utils.threads import LIBRARY_CALLS

_ACCURACY = get_metric("accuracy")
_FEWEST_ROWS = 30  # With fewer, not even the standard error is known.


@dataclass(frozen=True, eq=False)
class _Trial:
    model: Candidate
    loss: float
    error: float
    given_up: str | None
    weakened: list[int]  # the classes of which it finds clearly less


class Judge:
    """Scores models against the parent on the validation rows."""

    def __init__(self, task: Task, rows: GivenRows, metric: Metric, settings: Settings) -> None:
        self._classes = task.classes
        self._settings = settings
        self._rows = rows.rows
        self._metric = metric
        self._parent = rows.parent
        self._y = rows.truth
        self._jackknife = Jackknife(metric, self._y, rows.weights)
        self._parents_scores = self._jackknife.replicates(self._parent.seen_by(metric))

    @property
    def can_score(self) -> bool:
        """Whether the metric is defined on these rows."""
        constant = self._metric.name == "r2" and not np.ptp(self._y)
        return bool(np.isfinite(self._parents_scores[0]) and not constant)

    def smallest_within(
        self, models: Iterable[Candidate], tolerance: float
    ) -> tuple[Candidate | None, list[Candidate]]:
        """Take ever larger models until one passes. Return it, if any does, and all that were seen.

        A model that gives up a class is passed over. If they all do, the largest is taken.
        """
        trials: list[_Trial] = []
        for model in models:
            with LIBRARY_CALLS:
                trials.append(self._try(model))
            passed = self._passed(trials, tolerance)
            whole = [trial for trial in passed if not (trial.weakened or trial.given_up)]
            if whole and trials.index(whole[0]) + self._settings.confirming_models < len(trials):
                break
        path = [trial.model for trial in trials]
        if not passed:
            return None, path
        return whole[0].model if whole else passed[-1].model, path

    def better_of(self, chosen: Candidate, other: Candidate) -> Candidate:
        """Take the other model if it loses no more, and gives up no class that the first keeps."""
        with LIBRARY_CALLS:
            first = self._try(chosen)
            second = self._try(other)
        as_whole = set(second.weakened) <= set(first.weakened) and not second.given_up
        return other if as_whole and second.loss <= first.loss else chosen

    def warn_of_hidden_losses(self, chosen: Candidate, tolerance: float) -> None:
        """Warn if a model within the tolerance weakens a class, or was judged on too few rows."""
        with LIBRARY_CALLS:
            trial = self._try(chosen)
        if trial.given_up:
            warn(trial.given_up)
        elif trial.weakened and self._classes is not None:
            warn(
                f"Every model within the tolerance finds clearly less of the rare class "
                f"{listing(self._classes[trial.weakened])} than the parent does. Check its recall, "
                f"or set the tolerance on {parameter('metric', 'average_precision')}."
            )
        warn_if_too_noisy(tolerance, trial.error, self._metric, self._y, self._classes)

    def _passed(self, trials: list[_Trial], tolerance: float) -> list[_Trial]:
        if len(self._y) < _FEWEST_ROWS:
            return []
        losses, errors = np.array([(trial.loss, trial.error) for trial in trials]).T
        within = within_tolerance(losses, errors, tolerance, self._settings)
        return [trial for trial, passes in zip(trials, within, strict=True) if passes]

    def warn_of_few_rows(self, model: Candidate, tolerance: float) -> None:
        """Say how many rows would do, if it is only their noise that fails the largest model."""
        with LIBRARY_CALLS:
            largest = self._try(model)
        margin = self._settings.margin_errors * largest.error
        if not tolerance or largest.loss - margin > tolerance:
            return
        room = tolerance - np.clip(largest.loss, 0, tolerance / 2)
        needed = max(len(self._y) * max(margin / room, 1.2) ** 2, 2 * _FEWEST_ROWS)
        if np.isfinite(needed):
            warn(
                f"The {counted(len(self._y), 'validation row')} cannot show a loss as small as the "
                f"tolerance of {tolerance:g}. That would take about {float(f'{needed:.2g}'):,.0f} "
                "rows. Give more, or raise the tolerance."
            )

    def _try(self, model: Candidate) -> _Trial:
        answers = model.predict(self._rows)
        scores = self._jackknife.replicates(answers.seen_by(self._metric))
        losses = self._metric.sign * (self._parents_scores - scores)
        # With a threshold, the decisions say which classes are kept.
        before, after = (one.seen_by(_ACCURACY) for one in (self._parent, answers))
        given_up = what_was_given_up(self._y, self._classes, before, after)
        weakened = lost_classes(self._y, before, after, self._settings.rare_recall_kept)
        error = float(self._jackknife.error(losses))
        return _Trial(model, losses[0], error, given_up, weakened)


def within_tolerance(losses: Floats, errors: Floats, tolerance: float, settings: Settings) -> Array:
    """Mark the models, given smallest first, whose loss is shown to be small enough.

    Among dozens of noisy scores some small model is lucky. So the loss has a margin for noise, and
    the next larger models must pass too.
    """
    passes = losses + settings.margin_errors * errors <= tolerance + 1e-12
    reach = 1 + settings.confirming_models
    return np.array([passes[first : first + reach].all() for first in range(len(passes))])
