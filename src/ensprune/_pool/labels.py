"""Labels of any type, as small integer codes into a list of classes."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ensprune._pool.kernels.checks import look_up, narrow
from ensprune._utils.arrays import Array, Indices, chunks
from ensprune._utils.errors import InputError, listing
from ensprune._utils.spelling import parameter

_WIDEST_TABLE = 1 << 16


def as_labels(values: Any) -> Array:
    """Convert to an array, without NumPy's habit of turning a list's numbers and NaN into text."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError("An array has masked entries, which would be read. Fill or drop them.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"Expected an array, but the entries differ in length: {error}") from None
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)
    return array


def distinct(labels: Array, owner: str) -> Array:
    """Return the sorted distinct labels, refusing missing ones and a mix of text and numbers."""
    found = set(labels.ravel().tolist()) if labels.dtype == object else np.unique(labels)
    if any(_is_missing(label) for label in found):
        row = next(i for i, label in enumerate(labels.ravel()) if _is_missing(label))
        raise InputError(
            f"{owner} has a missing label (NaN or None) at row {row}. Fill or drop it."
        )
    try:
        return np.array(sorted(found))
    except TypeError:
        raise InputError(
            f"{owner} mixes labels of different types: {listing(sorted(found, key=repr))}. "
            "Convert them to one type."
        ) from None


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA refuses to be a bool
        return True


def refuse_continuous(classes: Array, owner: str) -> None:
    """Stop a regression target, or probabilities, from being read as thousands of classes."""
    fractions = classes[classes != np.round(classes)] if classes.dtype.kind == "f" else []
    if len(fractions):
        raise InputError(
            f"{owner} holds continuous values ({listing(fractions, 3)}), not class labels. Use "
            f"{parameter('Pool.from_probabilities')} for probabilities and "
            f"{parameter('Pool.from_values')} for regression."
        )


def encode(labels: Array, classes: Array) -> Array | None:
    """Return the (members, rows) codes of `labels`, or None if one is not among `classes`."""
    codes = np.empty(labels.shape, np.min_scalar_type(len(classes)))
    if _are_small_integers(labels, classes):
        lowest = int(classes.min())
        span = int(classes.max()) - lowest + 1
        if np.array_equal(classes, lowest + np.arange(span)):  # No table is needed.
            return codes if narrow(labels, lowest, codes) and codes.max() < span else None
        table = np.full(span + 1, len(classes), codes.dtype)
        table[classes.astype(np.int64) - lowest] = np.arange(len(classes))
        return codes if look_up(labels, lowest, table, codes) else None
    import pandas as pd

    position = {label: code for code, label in enumerate(classes.tolist())}
    for part in chunks(len(labels), labels.shape[1], cells=1 << 16):
        local, seen = pd.factorize(labels[part].ravel(), use_na_sentinel=False)
        found = [position.get(label) for label in seen.tolist()]
        if None in found:
            return None
        codes[part] = np.array(found, codes.dtype)[local].reshape(-1, labels.shape[1])
    return codes


def _are_small_integers(labels: Array, classes: Array) -> bool:
    integers = labels.dtype.kind in "iu" and classes.dtype.kind in "iu" and labels.dtype.isnative
    return integers and classes.min() > -_WIDEST_TABLE and classes.max() < _WIDEST_TABLE


def encode_known(labels: Array, classes: Array, owners: Sequence[str]) -> Array:
    """Like `encode`, but raise an error that names an unknown label, and the owner of its row."""
    codes = encode(labels, classes)
    if codes is not None:
        return codes
    known = set(classes.tolist())
    for owner, row in zip(owners, labels, strict=True):
        unknown = [label for label in distinct(row, owner).tolist() if label not in known]
        if unknown:
            break
    hint = "" if same_type(unknown[0], classes[0]) else " Text and numbers never match."
    raise InputError(
        f"{owner} holds the label {listing(unknown)}, but the classes are {listing(classes)}."
        f"{hint} Correct the label, or drop its rows."
    )


def encode_vector(labels: Array, classes: Array, owner: str) -> Indices:
    """Like `encode_known`, for a single vector of labels such as y."""
    return encode_known(labels[None], classes, [owner]).ravel().astype(np.intp)


def same_type(first: object, second: object) -> bool:
    """Whether both are numbers, or neither is."""
    return isinstance(first, Real | np.bool_) == isinstance(second, Real | np.bool_)
