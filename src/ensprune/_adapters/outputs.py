"""Take a model of several outputs apart into models of one, and put small ones together."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.preprocessing import FunctionTransformer

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.nesting import has_several_outputs
from ensprune._adapters.one_output import OneLabel, OneValue
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.sklearn.meta import OneForEach
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._table import Table
from ensprune._utils.arrays import Floats, spread_over
from ensprune._utils.errors import InputError, listing

_CHECKED_ROWS = 1000
_FEWEST_CHECKED_ROWS = 50
_PLAINLY_BETTER = 0.5  # in rank correlation


def outputs_of(model: Any, X: Any) -> "Outputs | None":
    """Describe a model's outputs, or return None if it has only one."""
    wrappers = unwrap(model)
    if has_several_outputs(wrappers.final):
        return Outputs(model, wrappers, len(wrappers.final.estimators_))
    answers = None
    with suppress(Exception):  # What is wrong with a model, or with its rows, is said later on.
        rows = wrappers.transform(Table.of(X).take(slice(2)).data)
        answers = as_estimator(wrappers.final).predict(shielded(rows))
    if answers is None or np.ndim(answers) != 2 or np.shape(answers)[1] < 2:
        return None
    return Outputs(model, wrappers, np.shape(answers)[1])


@dataclass(frozen=True, eq=False)
class Outputs:
    """A model with a column of answers for each of `count` outputs."""

    model: Any
    wrappers: Unwrapped
    count: int

    def __len__(self) -> int:
        return self.count

    @property
    def quantiles(self) -> list[float] | None:
        """The level of each output, if they are quantiles of one target."""
        levels = adapter_for(self.wrappers.final).quantiles(self.wrappers.final)
        return levels if levels is not None and len(levels) == self.count else None

    @property
    def is_ordered(self) -> bool:
        """Whether its answers are sorted, as those of compressed quantiles are."""
        return any(
            getattr(one, "inverse_func", None) is np.sort for one in self.wrappers.transformers
        )

    def names(self, y: Any) -> list[str]:
        """Name the outputs for a report."""
        given = Table.of(y).names if np.shape(y)[1:] == (self.count,) else None
        return list(map(str, given or self.quantiles or range(self.count)))

    def column(self, y: Any, output: int) -> Any:
        """Return one output's labels or values, if there are any."""
        if y is None or (np.shape(y)[1:] in ((), (1,)) and (self.quantiles or self.is_ordered)):
            return np.ravel(y) if np.ndim(y) == 2 else y
        table = Table.of(y)
        if table.shape[1:] != (self.count,):
            raise InputError(
                f"The model has {self.count} outputs, but y has shape {table.shape}. Give a column "
                "for each."
            )
        return next(table.select([output]).columns())

    def check_order(self, X: Any, y: Any) -> None:
        """Refuse columns of y that plainly follow other outputs than their own.

        A model does not record the names of its outputs, so they are matched by position.
        """
        if y is None or np.shape(y) != (len(table := Table.of(X)), self.count):
            return
        some = spread_over(len(table), _CHECKED_ROWS)
        if len(given := Table.of(y).take(some)) < _FEWEST_CHECKED_ROWS:
            return
        truth = [_ranks(column) for column in given.columns()]
        with reading_rows():
            rows = shielded(table.take(some).data)
            answers = np.asarray(as_estimator(self.model).predict(rows))
        likeness = np.array([_ranks(one) for one in answers.T]) @ np.transpose(truth)
        order = linear_sum_assignment(likeness, maximize=True)[1]
        gains = likeness[np.arange(self.count), order] - np.diag(likeness)
        moved = order != np.arange(self.count)
        if moved.any() and gains[moved].mean() > _PLAINLY_BETTER:
            raise InputError(
                "The targets are not in the order of the model's outputs, whose answers follow "
                f"{listing(self.names(y)[j] for j in order)}. Give them in that order."
            )

    def view(self, output: int) -> Any:
        """Return a model that takes the user's rows, and answers one output."""
        return self._view(self.model, output)

    def _view(self, model: Any, output: int) -> Any:
        final = self.wrappers.final
        adapter = adapter_for(final)
        classes = adapter.classes(as_estimator(final))
        if classes is not None:
            own = classes[output] if np.ndim(classes[0]) else np.array([0, 1])
            return OneLabel(as_estimator(model), output, own, adapter.fits_mean(final))
        quantile = self.quantiles[output] if self.quantiles else None
        return OneValue(model, output, quantile, adapter.bounds_of_output(final, output))

    def parents(self, keep_steps: bool) -> "Parents":
        """Return a model of one output for each, to be compressed."""
        wrappers = self.wrappers
        if (
            has_several_outputs(wrappers.final)
            and not self.is_ordered
            and (keep_steps or not wrappers.steps)
        ):
            return _Members(OneForEach(wrappers))
        if not keep_steps or wrappers.transformers:
            wrappers = Unwrapped(self.model, ())
        views = [self._view(wrappers.final, output) for output in range(self.count)]
        if self.wrappers.transformers:  # The bounds of its trees are on another scale.
            views = [OneValue(self.model, view.output, view.quantile) for view in views]
        levels = self.quantiles or (list(range(self.count)) if self.is_ordered else None)
        return Parents(wrappers, dict(enumerate(views)), levels)


class Parents:
    """Models that take the rows which leave `wrappers`, by the output that each answers."""

    def __init__(self, wrappers: Unwrapped, models: dict[int, Any], levels: Any = None) -> None:
        self.wrappers = wrappers
        self.models = models
        self._levels = levels

    def library(self, into: str | None) -> str | None:
        """Name the library of the small models."""
        return into

    def joined(self, small: dict[int, Any]) -> Any:
        """Put a small model for each output into one, inside the wrappers."""
        members = [small[output] for output in sorted(small)]
        classifies = isinstance(self.models[0], OneLabel)
        model = (MultiOutputClassifier if classifies else MultiOutputRegressor)(None)
        ranks = np.argsort(np.argsort(self._levels or 0))
        model.estimators_ = (
            [members[j] for j in np.argsort(self._levels)] if self._levels else members
        )
        model.estimator = model.estimators_[0]  # It is asked which methods the others have.
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(members[0], name):
                setattr(model, name, getattr(members[0], name))
        if classifies:
            model.classes_ = [member.classes_ for member in members]
        if self._levels:  # Sorting the answers keeps quantiles from crossing.
            model = _followed_by(model, np.sort)
            if (np.diff(ranks) < 0).any():
                model = _followed_by(model, np.take, indices=ranks.tolist(), axis=1)
        return self.wrappers.wrap(model)


class _Members(Parents):
    """Those of a wrapper that holds one model for each output already."""

    def __init__(self, whole: OneForEach) -> None:
        super().__init__(whole.wrappers, {output: whole.parent(output) for output in whole.varying})
        self._whole = whole

    def library(self, into: str | None) -> str | None:
        return self._whole.library(into)

    def joined(self, small: dict[int, Any]) -> Any:
        return self._whole.with_members({j: self._whole.member(one) for j, one in small.items()})


def _ranks(values: Any) -> Floats:
    """Centre and scale ranks, so that the product of two is their rank correlation."""
    ranks = rankdata(pd.factorize(np.asarray(values), sort=True)[0])
    centred = ranks - ranks.mean()
    return np.asarray(centred / (np.linalg.norm(centred) or 1))


def _followed_by(model: Any, function: Any, **arguments: Any) -> Any:
    step = FunctionTransformer(
        inverse_func=function, inv_kw_args=arguments or None, check_inverse=False
    )
    wrapper = TransformedTargetRegressor(transformer=step, check_inverse=False)
    vars(wrapper).update(regressor_=model, transformer_=step, _training_dim=2)
    if hasattr(model, "feature_names_in_"):
        wrapper.feature_names_in_ = model.feature_names_in_
    return wrapper
