"""Decide, before a model is fitted, which rows are left to select its members."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ensprune._adapters.ensemble import is_bagged
from ensprune._adapters.wrappers import unwrap_unfitted
from ensprune._pool import validation
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError


def keeps_rows_out_of_bag(estimator: Any) -> bool:
    """Whether each member will leave rows unseen, which no earlier step has learned y from."""
    parts = unwrap_unfitted(estimator)
    final = parts.final
    if not is_bagged(final) or parts.resampling_steps() or parts.supervised_steps():
        return False
    share = final.max_samples
    return bool(final.bootstrap or (isinstance(share, float) and share < 1))


def held_out_rows(
    n_rows: int, share: float, labels: Any, groups: Any, cv: Any, seed: int
) -> NDArray[np.bool_]:
    """Mark the latest rows of a time series, or whole groups, or a share of each class."""
    rng = np.random.default_rng(seed)
    held = np.zeros(n_rows, dtype=bool)

    def how_many(count: int) -> int:
        return min(max(round(share * count), 1), count - 1)  # One always stays for the fit.

    if isinstance(cv, TimeSeriesSplit):
        held[n_rows - how_many(n_rows) :] = True
    elif groups is not None:
        if (missing := np.asarray(pd.isna(groups))).any():
            raise InputError(f"groups is missing in row {missing.argmax()}.")
        names, group = np.unique(groups, return_inverse=True)
        held = np.isin(group, rng.permutation(len(names))[: how_many(len(names))])
    else:
        strata = np.zeros(n_rows) if labels is None else labels
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            held[rng.permutation(rows)[: how_many(len(rows))]] = True
    if not held.any():
        raise InputError(
            "No rows can be held out: that needs a group for each set of rows, or two rows of a "
            "class."
        )
    return held


def take_rows(data: Any, mask: NDArray[np.bool_]) -> Any:
    """Return some rows of an array, a table, a sparse matrix or a list, in the same form."""
    return None if data is None else Table.of(data).take(np.flatnonzero(mask)).data


def check_validation_fraction(share: object) -> None:
    """Refuse a share that would leave no rows to fit on, or none to select on."""
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"validation_fraction must lie between 0 and 1, not {share!r}.")


def checked_rows(X: Any, y: Any, groups: Any, *, classes: bool) -> tuple[Any, Array, Any]:
    """Check all but the cells of X, which are the ensemble's to check."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    try:
        y = column_or_1d(y, warn=True)
        if y.dtype == object and pd.isna(y).any():
            raise ValueError(f"y has no label in row {pd.isna(y).argmax()}. Drop such rows.")
        X, y, groups = indexable(X, y, groups)
        if classes:
            check_classification_targets(y)
    except ValueError as error:
        raise InputError(str(error)) from error
    return X, y, groups


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Check the weights that `fit` was given."""
    weights = None if sample_weight is None else np.asarray(sample_weight)
    if weights is not None and not weights.any():
        raise InputError("Every sample weight is zero. Give at least one row some weight.")
    return validation.weights(weights, n_rows, "sample_weight", "rows")


def weight_keywords(model: Any, weights: Array | None) -> dict[str, Any]:
    """Address the sample weights to the final estimator, through any Pipelines around it."""
    if weights is None:
        return {}
    if get_config()["enable_metadata_routing"]:
        return {"sample_weight": weights}
    steps = [layer.wrapper.steps[-1][0] for layer in unwrap_unfitted(model).layers]
    return {"__".join([*steps, "sample_weight"]): weights}
