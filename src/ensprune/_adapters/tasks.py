"""What a model, or a list or dict of models, predicts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.wrappers import models_in
from ensprune._utils.arrays import Array


def is_usable(model: Any) -> bool:
    """Whether this is a fitted classifier or regressor with one output, as far as it tells."""
    if isinstance(model, type) or not hasattr(model, "predict"):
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
    return adapter.is_regressor(model) and getattr(model, "n_outputs_", 1) == 1


def classes_of(model: Any) -> Array | None:
    """Return the classes that a model, or any of several, knows. None means regression."""
    recorded = (adapter_for(one).classes(one) for one in models_in(as_estimator(model)))
    known = [np.asarray(classes) for classes in recorded if classes is not None]
    return np.asarray(pd.unique(np.concatenate(known))) if known else None
