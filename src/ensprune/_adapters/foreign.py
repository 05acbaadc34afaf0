"""Give scikit-learn's interface to what lacks it: ONNX, functions, MLflow and AutoML predictors."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.onnx import from_onnx
from ensprune._adapters.tasks import is_usable
from ensprune._table import Table
from ensprune._utils.arrays import Array, spread_over
from ensprune._utils.errors import InputError, UnsupportedError

_TRIED_ROWS = 200


class Function:
    """A function of rows, which gives values or labels. It does not say which."""

    def __init__(self, function: Callable[[Any], Any], names: list[str] | None = None) -> None:
        self.function = function
        if names:
            self.feature_names_in_ = np.array(names, object)

    def predict(self, X: Any) -> Array:
        answers = np.asarray(self.function(X))
        if len(Table.of(X)) == 1:  # A function that squeezes its answers drops this axis too.
            answers = answers.reshape(1, -1)
        if answers.shape[:1] != (len(Table.of(X)),):
            raise InputError(
                f"The function gave an answer of shape {answers.shape} for {len(Table.of(X))} "
                "rows. It must take a table of rows, and answer for each."
            )
        return answers.reshape(-1) if answers.size == len(answers) else answers


class ValueFunction(Function):
    """One that is known to give values."""

    gives_values = True


class ProbabilityFunction(Function):
    """One that gives probabilities. `decide` gives labels, where they have a rule of their own."""

    def __init__(
        self, function: Any, classes: Any, names: list[str] | None = None, decide: Any = None
    ) -> None:
        super().__init__(function, names)
        self.classes_ = np.asarray(classes)
        self.decide = decide

    def predict_proba(self, X: Any) -> Array:
        chances = super().predict(X).astype(float)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    def predict(self, X: Any) -> Array:
        if self.decide is not None:
            return np.asarray(self.decide(X))
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def as_model(model: Any, X: Any = None, y: Any = None) -> Any:
    """Return a model that has `predict`. Rows, if any, show what a function's answers are."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if isinstance(model, str | Path):
        return as_model(_opened(Path(model)), X, y)
    if packages & {"onnx", "onnxruntime"} or type(model).__name__ == "ModelProto":
        model = from_onnx(model)
    elif "mlflow" in packages and hasattr(model, "metadata"):
        model = _of_mlflow(model, X)
    elif "flaml" in packages and type(model).__name__ == "AutoML":
        return _of_flaml(model)
    elif "autogluon" in packages and hasattr(model, "problem_type"):
        return _of_autogluon(model)
    elif callable(model) and not hasattr(model, "predict") and not isinstance(model, type):
        model = Function(model)
    says_nothing = type(model).__name__ in ("Function", "OnnxRegressor")
    return _by_its_answers(model, X, y) if says_nothing and X is not None else model


def _opened(path: Path) -> Any:
    if (path / "MLmodel").is_file():
        if find_spec("mlflow") is None:
            raise InputError(f"{path} is an MLflow model, and mlflow is not installed.")
        return import_module("mlflow.pyfunc").load_model(str(path))
    if path.suffix.lower() != ".onnx":
        raise UnsupportedError(
            f"A path must name an .onnx file or an MLflow model's folder, and {path} does not. "
            "Load the model, and pass that."
        )
    return from_onnx(path)


def _by_its_answers(model: Any, X: Any, y: Any) -> Any:
    """Recognise probabilities: a row of them adds up to 1, or there is one for two classes of y."""
    table = Table.of(X)
    some = table.take(spread_over(len(table), _TRIED_ROWS))
    with reading_rows():
        raw = getattr(model, "function", model.predict)(shielded(some.data))
        answers = model.predict(shielded(some.data))
    if answers.dtype.kind != "f" or not ((answers >= 0) & (answers <= 1 + 1e-6)).all():
        return model
    labels = None if y is None or np.ndim(y) != 1 else np.unique(pd.Series(np.asarray(y)).dropna())
    names = list(getattr(model, "feature_names_in_", ()))
    if answers.ndim == 1:
        is_chance = labels is not None and len(labels) == 2 and (answers % 1 > 0).any()
        return ProbabilityFunction(model.predict, labels, names) if is_chance else model
    if not np.allclose(answers.sum(axis=1), 1, atol=1e-3) or (y is not None and np.ndim(y) > 1):
        return model
    classes: Any = np.arange(answers.shape[1])
    if isinstance(raw, pd.DataFrame) and (labels is None or set(labels) <= set(raw.columns)):
        classes = raw.columns.tolist()
    elif labels is not None:
        if len(labels) != len(classes):
            raise InputError(
                f"The model gives {len(classes)} probabilities, but y holds {len(labels)} classes. "
                "Return a DataFrame whose columns are named after the classes."
            )
        classes = labels
    return ProbabilityFunction(model.predict, classes, names)


def _of_mlflow(model: Any, X: Any) -> Any:
    """Prefer the model inside, which has probabilities, if it answers as its wrapper does."""
    schema = model.metadata.get_input_schema()
    named = schema is not None and schema.has_input_names() and not schema.is_tensor_spec()
    asked = Function(model.predict, schema.input_names() if named else None)
    with suppress(Exception):  # Most flavours have none, and each fails in its own way.
        inner = model.get_raw_model()
        rows = None if X is None else Table.of(X).take(slice(_TRIED_ROWS)).data
        if is_usable(inner) and (
            rows is None or np.array_equal(inner.predict(rows), asked.predict(rows))
        ):
            return inner
    return asked


def _of_flaml(model: Any) -> Any:
    """It has `predict_proba` even for regression."""
    names = getattr(model, "feature_names_in_", None)
    names = None if names is None or not all(isinstance(one, str) for one in names) else list(names)
    if getattr(model, "classes_", None) is None:
        return ValueFunction(model.predict, names)
    return ProbabilityFunction(model.predict_proba, model.classes_, names, model.predict)


def _of_autogluon(model: Any) -> Any:
    model.persist()  # Otherwise it reads its models from disk for each call.
    names = list(model.original_features)
    if not model.can_predict_proba:
        return ValueFunction(partial(_on_frame, model.predict, names), names)
    proba = partial(_on_frame, model.predict_proba, names)
    return ProbabilityFunction(
        proba, model.class_labels, names, partial(_on_frame, model.predict, names)
    )


def _on_frame(function: Callable[[Any], Any], names: list[str], X: Any) -> Any:
    table = Table.of(X)
    return function(table.to_pandas() if table.names else table.to_pandas().set_axis(names, axis=1))
