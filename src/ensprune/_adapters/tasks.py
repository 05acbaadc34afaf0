"""What a model, or a list or dict of models, predicts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ensprune._adapters.nesting import has_several_outputs, models_in
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.wrappers import unwrap
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError


def is_of_several_outputs(model: Any) -> bool:
    """Whether a fitted model says that it has several outputs. A booster does not say."""
    final = unwrap(model).final
    return has_several_outputs(final) or (
        hasattr(final, "criterion") and getattr(final, "n_outputs_", 1) > 1
    )


def is_usable(model: Any) -> bool:
    """Whether this is a fitted classifier or regressor with one output, as far as it tells."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        return False
    if has_several_outputs(unwrap(model).final):
        return False
    adapter = adapter_for(model)
    if (classes := adapter.classes(model)) is not None:
        return all(np.ndim(label) == 0 for label in classes)
    if not isinstance(model, BaseEstimator):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    ranks = type(model).__name__.endswith("Ranker")
    return (ranks or adapter.is_regressor(model)) and getattr(model, "n_outputs_", 1) == 1


def check_predictor(model: Any) -> None:
    """Refuse what cannot be asked for one value, or one class, for each row."""
    name = type(model).__name__
    if not hasattr(as_estimator(model), "predict"):
        raise UnsupportedError(f"A {name} has no predict method. Pass a fitted model.")
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"This {name} is not fitted. Call fit first.") from None
    if not is_usable(model):
        raise UnsupportedError(
            f"This {name} is not a classifier or a regressor with one output. For several outputs, "
            "fit one model for each, as MultiOutputRegressor and MultiOutputClassifier do."
        )
    if hasattr(model, "predict_proba") and classes_of(model) is None:
        raise InputError(
            f"This {name} has no classes_ attribute. Set it to the label of each column of "
            "predict_proba, in order."
        )


def classes_of(model: Any) -> Array | None:
    """Return the classes that a model, or any of several, knows. None means regression."""
    recorded = (adapter_for(one).classes(one) for one in models_in(as_estimator(model)))
    known = [np.asarray(classes) for classes in recorded if classes is not None]
    return np.asarray(pd.unique(np.concatenate(known))) if known else None
