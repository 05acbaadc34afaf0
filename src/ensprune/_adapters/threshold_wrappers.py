"""Read, set and make scikit-learn's two wrappers that decide at a threshold."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from ensprune._task import Threshold


def threshold_of(model: Any) -> Threshold | None:
    """Read a fitted threshold over a model with probabilities. Scores are taken as log odds."""
    fixed = type(model) is FixedThresholdClassifier
    if not fixed and not (
        type(model) is TunedThresholdClassifierCV and hasattr(model, "estimator_")
    ):
        return None
    inner = getattr(model, "estimator_", model.estimator)
    if not hasattr(inner, "predict_proba") or len(getattr(inner, "classes_", ())) != 2:
        return None
    label = model.pos_label if fixed else model._curve_scorer._get_pos_label()
    positive = int(label is None or inner.classes_[1] == label)
    level = model.threshold if fixed else model.best_threshold_
    if level == "auto":
        return Threshold(positive, 0.5)
    on_scores = model.response_method == "decision_function"
    return Threshold(positive, float(expit(level) if on_scores else level))


def set_threshold(wrapper: Any, threshold: Threshold, classes: Any) -> None:
    """Set the level, and name its class: the new model may list its classes in another order."""
    label = np.asarray(classes).tolist()[threshold.positive]
    wrapper.response_method = "predict_proba"
    if type(wrapper) is FixedThresholdClassifier:
        vars(wrapper).update(threshold=threshold.level, pos_label=label)
    else:
        wrapper.best_threshold_ = threshold.level
        wrapper._curve_scorer._kwargs = wrapper._curve_scorer._kwargs | {"pos_label": label}


def in_fixed_threshold(threshold: Threshold, model: Any) -> Any:
    """Put a fitted model inside a FixedThresholdClassifier that counts as fitted."""
    wrapper = FixedThresholdClassifier(model)
    wrapper.estimator_ = model
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model, name):
            setattr(wrapper, name, getattr(model, name))
    set_threshold(wrapper, threshold, model.classes_)
    return wrapper
