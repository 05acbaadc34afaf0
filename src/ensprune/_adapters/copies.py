"""Copies of a fitted model: one to return, and one to ask about rows that were made up."""

import copy
import pickle
from functools import partial
from typing import Any

from sklearn.preprocessing import OneHotEncoder

from ensprune._adapters.wrappers import unwrap


def faithful_copy(model: Any) -> Any:
    """Copy a fitted model, wrappers and all."""
    parts = unwrap(model)
    try:  # deepcopy would lose a LightGBM Booster's best iteration.
        final = pickle.loads(pickle.dumps(parts.final))
    except (pickle.PicklingError, AttributeError, TypeError):
        final = copy.deepcopy(parts.final)
    return parts.wrap(final)


def without_warnings(model: Any) -> Any:
    """Copy the steps of a model so that they keep quiet about unseen categories.

    This is for rows that the user did not pass. A warning filter would act on every thread.
    """
    parts = unwrap(model)
    # deepcopy notes here what it has copied, and takes a predictor to be copied already.
    copies = {id(parts.final): parts.final} if hasattr(parts.final, "predict") else {}
    quiet = copy.deepcopy(model, copies)
    for part in list(copies.values()):
        if isinstance(part, OneHotEncoder):
            part._transform = partial(_without_warning, part._transform)
    return quiet


def _without_warning(transform: Any, X: Any, **options: Any) -> Any:
    return transform(X, **options | {"warn_on_unknown": False})
