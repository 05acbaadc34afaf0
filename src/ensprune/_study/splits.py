"""Stratified splits into training, validation and test rows."""

import numpy as np

from ensprune._utils.arrays import Array, Indices
from ensprune._utils.errors import InputError


def split(
    y: Array, train_share: float, validation_share: float, seed: int
) -> tuple[Indices, Indices, Indices]:
    """Return the training, validation and test rows. Both shares are of all the rows.

    A class too rare to be in every part is in the training part, if that has a row for each class.
    """
    if not (train_share > 0 and validation_share > 0 and train_share + validation_share < 1):
        raise InputError(
            "The training and validation shares must be above 0 and sum to less than 1, to leave "
            f"test rows; got {train_share:g} and {validation_share:g}."
        )
    train = round(train_share * len(y))
    validation = round(validation_share * len(y))
    sizes = {"training": train, "validation": validation, "test": len(y) - train - validation}
    for part, size in sizes.items():
        if size < 1:
            raise InputError(
                f"A training share of {train_share:g} and a validation share of "
                f"{validation_share:g} leave no {part} rows out of {len(y)}. Change the shares, or "
                "use more rows."
            )
    order = _interleave(y, np.random.default_rng(seed))
    first, second, third = (np.sort(p) for p in np.split(order, [train, train + validation]))
    return first, second, third


def _interleave(y: Array, rng: np.random.Generator) -> Indices:
    """Shuffle the rows so that each class is evenly spread, which makes any stretch stratified."""
    position = np.empty(len(y))
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        position[rows] = (np.arange(len(rows)) + rng.random()) / len(rows)
        position[rows[0]] -= 1  # one row of each class leads
    return np.argsort(position, kind="stable")
