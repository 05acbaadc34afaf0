"""Tell what the steps of a Pipeline did during fit: resample the rows, or learn from y."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags


def parts_of(step: Any) -> list[Any]:
    """List a step and the estimators nested in it."""
    # IterativeImputer's regressor learns one column from the others, never from y.
    if not isinstance(step, BaseEstimator) or type(step).__name__ == "IterativeImputer":
        return [step]
    nested = [value for key, value in step.get_params().items() if "__" not in key]
    fitted = [value for value in nested if hasattr(value, "fit") and not isinstance(value, type)]
    return [step, *(part for value in fitted for part in parts_of(value))]


def resamples(step: Any) -> bool:
    """Whether a step adds or drops rows during fit."""
    return hasattr(step, "fit_resample")


def needs_y(step: Any) -> bool:
    """Whether a step learns from y, as far as its tags and its signature tell."""
    if isinstance(step, BaseEstimator) and get_tags(step).target_tags.required:
        return True
    if hasattr(step, "score_func"):  # SelectKBest and its kin are tagged as if y were optional.
        return True
    y = inspect.signature(step.fit).parameters.get("y") if hasattr(step, "fit") else None
    return y is not None and y.default is y.empty and not isinstance(step, FrozenEstimator)
