"""What a scikit-learn scorer shows of itself. It has no public attributes, but prints its call."""

import re
from ast import literal_eval
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ensprune._utils.arrays import Array, Floats


class ScorerCall(NamedTuple):
    """The call of `make_scorer` that made a scorer."""

    function_name: str
    negated: bool
    takes_labels: bool
    numbers: dict[str, float]  # the keywords whose values are numbers


def scorer_call(metric: Any) -> ScorerCall | None:
    """Read a scorer's call, or return None for any other object."""
    printed = repr(metric)
    if not (start := re.match(r"make_scorer\((?:(\w+),)?", printed)):
        return None
    numbers = re.findall(r", (\w+)=(-?(?:0|[1-9]\d*)(?:\.\d+)?)(?=[,)])", printed)
    return ScorerCall(
        function_name=start[1] or "custom",
        negated=", greater_is_better=False" in printed,
        takes_labels=", response_method='predict'" in printed,
        numbers={name: literal_eval(value) for name, value in numbers},
    )


def regression_loss_of(scorer: Any) -> tuple[Any, dict[str, float]] | None:
    """Return the function of scikit-learn's that a scorer of values computes, and its keywords.

    A user's own function may have the same name, so the two must also agree on some values.
    """
    if (call := scorer_call(scorer)) is None:
        return None
    from sklearn import metrics

    truth = np.array([1.0, 2.0, 5.0])
    values = np.array([1.5, 4.0, 0.5])
    with suppress(Exception):  # Either function may be for classes, or take other keywords.
        function = getattr(metrics, call.function_name)
        own = scorer(stand_in(None, values, values), values, truth)
        if np.isclose(abs(own), abs(function(truth, values, **call.numbers))):
            return function, call.numbers
    return None


def stand_in(classes: Array | None, labels: Array, output: Floats) -> Any:
    """An estimator that hands a scorer predictions that are already made."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    model = DummyRegressor() if classes is None else DummyClassifier()

    def predict(X: Any) -> Array:
        return labels

    def predict_proba(X: Any) -> Floats:
        return output

    model.predict = predict
    if classes is not None:
        model.classes_ = classes
        model.predict_proba = predict_proba
    return model
