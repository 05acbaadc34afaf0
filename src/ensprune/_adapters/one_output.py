"""One output of a model that has several, as a model of its own."""

from typing import Any

import numpy as np

from ensprune._adapters.registry import as_estimator
from ensprune._task import Bounds
from ensprune._utils.arrays import Array


class OneValue:
    """A regressor's output, with what is known of it."""

    gives_values = True

    def __init__(
        self, model: Any, output: int, quantile: float | None = None, bounds: Bounds | None = None
    ) -> None:
        self.model = model
        self.output = output
        self.quantile = quantile
        self.bounds = bounds

    def predict(self, X: Any) -> Array:
        return np.asarray(as_estimator(self.model).predict(X))[:, self.output]


class OneLabel:
    """A classifier's output."""

    def __init__(self, model: Any, output: int, classes: Array, fits_mean: bool) -> None:
        self.model = model
        self.output = output
        self.classes_ = np.asarray(classes)
        self.class_weight = not fits_mean

    def predict(self, X: Any) -> Array:
        return np.asarray(self.model.predict(X))[:, self.output].astype(self.classes_.dtype)

    @property
    def predict_proba(self) -> Any:
        """It has this method only if the model does."""
        ask = self.model.predict_proba

        def predict_proba(X: Any) -> Array:
            answers = ask(X)
            if isinstance(answers, list):  # a table for each output
                return np.asarray(answers[self.output])
            return np.column_stack([1 - answers[:, self.output], answers[:, self.output]])

        return predict_proba
