"""Find the models that a list, a vote, a calibrator or a wrapper for several outputs holds."""

from collections.abc import Mapping
from typing import Any

from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

_ONE_FOR_EACH = (OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor)


def models_in(model: Any) -> list[Any]:
    """Return the models of a list or a dict, or the one model."""
    if isinstance(model, Mapping):
        return list(model.values())
    if not isinstance(model, list | tuple):
        return [model]
    return [item[1] if isinstance(item, tuple) and len(item) == 2 else item for item in model]


def side_by_side(model: Any) -> list[Any]:
    """Return the fitted models that are each handed X as it is, as by a vote or a calibrator."""
    state = getattr(model, "__dict__", {})
    if "calibrated_classifiers_" in state:
        return [pair.estimator for pair in model.calibrated_classifiers_]
    if is_dynamic(model):
        return models_in(model.estimator_)
    shares_rows = "named_estimators_" in state or isinstance(model, _ONE_FOR_EACH)
    return list(state.get("estimators_", ())) if shares_rows else []


def is_dynamic(model: Any) -> bool:
    """Whether this is a fitted DynamicClassifier, whose class lies above this layer."""
    return type(model).__module__.startswith("ensprune.") and hasattr(model, "member_names_")


def has_several_outputs(model: Any) -> bool:
    """Whether this is a fitted wrapper that holds one model for each column of y."""
    if type(model) is OneVsRestClassifier:
        return bool(getattr(model, "multilabel_", False))
    return type(model) in _ONE_FOR_EACH and hasattr(model, "estimators_")
