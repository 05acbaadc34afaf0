"""Set rows aside for testing and validating, so that neither says too much of the others."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from ensprune._adapters.fitting import held_out_rows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing

_SHARE = 0.2


def split_rows(
    n_rows: int, labels: Any, groups: Array | None, time_ordered: bool, validated: bool, seed: int
) -> tuple[Array, Array | None, Array]:
    """Mark the training rows, any validation rows, and the test rows."""
    test = _held_out(np.ones(n_rows, bool), labels, groups, time_ordered, seed)
    validation = _held_out(~test, labels, groups, time_ordered, seed) if validated else None
    training = ~test if validation is None else ~test & ~validation
    if time_ordered:
        training = _before(training, ~training)
    if labels is not None and len(unseen := np.setdiff1d(labels, labels[training])):
        raise InputError(
            f"All the rows of the class {listing(unseen)} are among those set aside, so no model "
            "could learn it. Add rows of it, or leave them out."
        )
    return training, validation, test


def _before(training: Array, held_out: Array) -> Array:
    """Drop the rows of earlier groups that run on into the time of those held out."""
    earlier = training & (np.arange(len(training)) < held_out.argmax())
    if 2 * earlier.sum() < training.sum():
        raise InputError(
            "The groups overlap so much in time that few rows come before those set aside. Give "
            "--time-ordered alone to test on later rows, or --groups alone to test on other groups."
        )
    return np.asarray(earlier)


def _held_out(among: Array, labels: Any, groups: Any, time_ordered: bool, seed: int) -> Array:
    rows = np.flatnonzero(among)
    labels, groups = (None if one is None else one[rows] for one in (labels, groups))
    held = np.zeros(len(among), bool)
    if time_ordered and groups is not None:  # The groups that begin last are held out whole.
        order = pd.factorize(groups)[0]
        held[rows] = held_out_rows(order.max() + 1, _SHARE, None, None, TimeSeriesSplit(), seed)[
            order
        ]
    else:
        cv = TimeSeriesSplit() if time_ordered else None
        held[rows] = held_out_rows(len(rows), _SHARE, labels, groups, cv, seed)
    return held
