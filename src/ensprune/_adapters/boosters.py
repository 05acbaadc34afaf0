"""What the adapters of XGBoost and LightGBM share."""

import copy
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

Json = dict[str, Any]  # an object in a model file

FROM_PYTHON = "Use the model from Python, with a DataFrame of the types that it was trained on."


class Regressor:
    """A view of a bare Booster as a regressor."""

    def __init__(self, answer: Callable[[Any], Array]) -> None:
        self._answer = answer

    def predict(self, X: Any) -> Array:
        values = np.asarray(self._answer(X))
        if values.ndim > 1:
            raise UnsupportedError(
                f"The Booster gives {values.shape[1]} values for each row, and they are not "
                "probabilities of classes. Only models with one output are supported."
            )
        return values


class SeveralValues:
    """A view of a bare Booster that was trained to give each row several values."""

    def __init__(self, answer: Callable[[Any], Array]) -> None:
        self.predict = answer


class Classifier:
    """A view of a bare Booster as a classifier."""

    def __init__(
        self, answer: Callable[[Any], Array], classes: Array, threshold: float | None = None
    ) -> None:
        self._answer = answer
        self.threshold = threshold
        self.classes_ = classes

    def predict_proba(self, X: Any) -> Array:
        proba = np.asarray(self._answer(X), float)
        return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba

    def predict(self, X: Any) -> Array:
        proba = self.predict_proba(X)
        codes = proba.argmax(axis=1) if self.threshold is None else proba[:, 1] > self.threshold
        return np.asarray(self.classes_[codes.astype(np.intp)])


class Labeller:
    """A view of a bare Booster that gives each row several labels of 0 or 1."""

    classes_ = np.arange(2)

    def __init__(self, answer: Callable[[Any], Array]) -> None:
        self.predict_proba = answer

    def predict(self, X: Any) -> Array:
        return np.asarray(self.predict_proba(X) > 0.5, int)


def copy_with(wrapper: Any, **changes: Any) -> Any:
    """Copy a scikit-learn wrapper deeply, except for the attributes that are replaced."""
    twin = object.__new__(type(wrapper))
    kept = {name: value for name, value in vars(wrapper).items() if name not in changes}
    vars(twin).update(copy.deepcopy(kept), **changes)
    return twin


def monotone_signs(text: str, n_columns: int) -> Array:
    """Read a list of -1, 0 and 1, which may stop short of the last column."""
    signs = json.loads(f"[{text.strip('()[], ')}]")[:n_columns]
    return np.array(signs + [0] * (n_columns - len(signs)), np.int8)
