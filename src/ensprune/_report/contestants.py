"""Put two models from anywhere on an equal footing: their own columns, and their true task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.columns import feature_names
from ensprune._adapters.foreign import as_model
from ensprune._adapters.registry import ADAPTERS, adapter_for
from ensprune._adapters.tasks import classes_of
from ensprune._evaluate.metrics import MetricLike, get_metric
from ensprune._pool import validation
from ensprune._pool.labels import as_labels
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing
from ensprune._utils.spelling import parameter

_MOST_NUMBERED_CLASSES = 20  # Whole numbers with more distinct values than this are counts.


def in_own_order(model: Any, X: Any) -> Any:
    """Order named columns as in training, since some libraries read them by position."""
    table = Table.of(X)
    known = feature_names(model)
    if table.names is None or known is None or len(set(known)) < len(known):
        return X
    for adapter in ADAPTERS:
        given = [adapter.stored_name(str(name)) for name in table.names]
        if sorted(given) == sorted(known):
            return X if given == known else table.select(list(map(given.index, known))).data
    return X


@dataclass(frozen=True, eq=False)
class _Labeller:
    """A model that answers with labels, and does not list them itself."""

    model: Any
    classes_: Array

    def predict(self, X: Any) -> Array:
        return _answers(self.model, X)


def opened(model: Any, X: Any, y: Any, metric: MetricLike) -> Any:
    """As `as_model`, but under a metric of values no answers are taken for probabilities."""
    return as_model(model) if _scores_values(metric, np.arange(2)) else as_model(model, X, y)


def with_classes(models: list[Any], tables: Sequence[Any], y: Any, metric: MetricLike) -> list[Any]:
    """Give classes to the models that do not say what they are, if their answers are labels."""
    if not any(map(_says_nothing, models)):
        return models
    known = [classes_of(model) for model in models]
    silent = [j for j, classes in enumerate(known) if classes is None]
    if not silent or not all(_says_nothing(models[j]) for j in silent):
        return models
    named = [classes for classes in known if classes is not None]
    answers = [_answers(models[j], tables[j]) for j in silent]
    if any(one.ndim != 1 for one in answers):  # Several outputs are no labels.
        return models
    truth = [] if y is None else [validation.target(y)]
    found = [as_labels(pd.unique(one)) for one in (*named, *truth, *answers)]
    distinct = list(dict.fromkeys(label for one in found for label in one.tolist()))
    if not _are_labels(distinct, np.inf if named else _MOST_NUMBERED_CLASSES):
        return models
    classes = as_labels(distinct)
    if not named and _scores_values(metric, classes):
        return models
    if y is None and metric is None and not named and not isinstance(distinct[0], str | bool):
        raise InputError(
            f"The model answers {listing(sorted(distinct), 6)}, which may be labels or values. Say "
            f"which: {parameter('metric', 'accuracy')} for labels, or {parameter('metric', 'r2')} "
            "for values."
        )
    return [_Labeller(one, classes) if j in silent else one for j, one in enumerate(models)]


def _says_nothing(model: Any) -> bool:
    """A known library's model that lists no classes is a regressor. Any other may be either."""
    is_known = isinstance(model, BaseEstimator) or adapter_for(model) in ADAPTERS
    is_known |= hasattr(model, "gives_values")
    return hasattr(model, "predict") and not is_known and not hasattr(model, "predict_proba")


def _answers(model: Any, X: Any) -> Array:
    with reading_rows():
        answers = np.asarray(model.predict(shielded(X)))
        return answers.reshape(len(answers)) if answers.size == len(answers) else answers


def _are_labels(distinct: list[Any], most_numbers: float) -> bool:
    if all(isinstance(value, str) for value in distinct):
        return True
    whole = all(isinstance(value, int | float) and value % 1 == 0 for value in distinct)
    return whole and len(distinct) <= most_numbers


def _scores_values(metric: MetricLike, classes: Array) -> bool:
    """Whether the user has named a metric that only regression has."""
    try:
        get_metric(metric, False, classes)
    except InputError:
        return True
    return False
