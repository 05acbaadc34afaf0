"""What a selection loses once it is a model, where a pool's scores only stand in for that.

A pool knows nothing of a stack's final estimator, a threshold or a transform of the target.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ensprune._adapters.ensemble import Ensemble
from ensprune._pool.folds import Fold
from ensprune._pool.growing import joint_predictions
from ensprune._pool.selection import Selection, resolve
from ensprune._report.predictions import labelled_rows, predict
from ensprune._table import Table
from ensprune._utils.arrays import Floats, Indices
from ensprune.methods._choice import Choice


class RealLoss:
    """Scores selections through the wrappers, on the rows that an ensemble holds out."""

    def __init__(self, ensemble: Ensemble) -> None:
        assert ensemble.held_out is not None
        self._ensemble = ensemble
        self._X, self._y, self._weights = ensemble.held_out

    def __call__(self, choice: Choice, selection: Selection) -> float:
        """Return how much of the metric is lost against the parent."""
        if choice.pool.bag_counts is not None:
            rows = np.arange(choice.pool.n_rows)
            whole = self._out_of_bag(choice, resolve(choice.pool, None))
            pruned = self._out_of_bag(choice, selection)
        elif folds := _folds_with_every_class(choice):
            rows = np.concatenate([fold.test for fold in folds])
            whole = self._ask(choice, self._ensemble.whole(), rows)
            pruned = np.concatenate(
                [
                    self._ask(choice, self._fitted_on(fold.train).subset(selection), fold.test)
                    for fold in folds
                ]
            )
        else:
            return np.inf
        truth = labelled_rows(self._X, self._y, choice.pool.classes, None).y[rows]
        weights = None if self._weights is None else self._weights[rows]
        metric = choice.metric
        return metric.sign * (metric(truth, whole, weights) - metric(truth, pruned, weights))

    def _fitted_on(self, rows: Indices) -> Ensemble:
        """Fit what follows the members on other rows than those that score it."""
        weights = None if self._weights is None else self._weights[rows]
        held_out = self._take(rows), np.asarray(self._y)[rows], weights
        return replace(self._ensemble, held_out=held_out)

    def _ask(self, choice: Choice, model: Any, rows: Indices) -> Floats:
        answers = predict(model, self._take(rows), choice.pool.classes, len(rows))
        return answers.seen_by(choice.metric)

    def _out_of_bag(self, choice: Choice, selection: Selection) -> Floats:
        """Only a transformed target can be pruned on its training rows."""
        return self._ensemble.wrappers.answer(next(joint_predictions(choice.pool, [selection])))

    def _take(self, rows: Indices) -> Any:
        return self._table.take(rows).data

    @cached_property
    def _table(self) -> Table:
        return Table.of(self._X)


def _folds_with_every_class(choice: Choice) -> list[Fold]:
    """A final estimator cannot be fitted to rows that lack one."""
    y, folds = choice.pool.y, choice.folds.splits
    if choice.pool.classes is None:
        return folds
    return [fold for fold in folds if np.isin(y, y[fold.train]).all()]
