"""Checks on what a user hands to a pool. Each error names the member, row or axis at fault."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ensprune._pool.kernels.checks import all_sum_to_one
from ensprune._pool.labels import (
    as_labels,
    distinct,
    encode,
    encode_known,
    refuse_continuous,
    same_type,
)
from ensprune._pool.storage import Coded, Dense
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.limits import check_members
from ensprune._utils.spelling import parameter

MemberNames = tuple[str, ...]


def target(y: Any) -> Array:
    """Return y as a vector; a single column counts as one."""
    array = as_labels(y)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not len(array):
        raise InputError(
            f"y must hold one label or value for each row, but has shape {array.shape}. "
            "Multi-output and one-hot targets are not supported."
        )
    return array


def aligned(predictions: Any, y: Any, classes: Any = None) -> Any:
    """Honour pandas' labels: refuse rows in another order, and match columns to classes by name."""
    if isinstance(predictions, Mapping):
        given = dict(predictions)
    elif isinstance(predictions, list | tuple):
        given = dict(enumerate(predictions))
    else:
        _check_row_order(predictions, y, "The table")
        return predictions
    reference = next((item for item in (y, *given.values()) if hasattr(item, "iloc")), None)
    for name, member in given.items():
        _check_row_order(member, reference, f"Member {name!r}")
    if tables := [name for name, member in given.items() if hasattr(member, "columns")]:
        known = distinct(target(y), "y") if classes is None else as_labels(classes)
        given.update({name: _in_class_order(given[name], known.tolist(), name) for name in tables})
    return given if isinstance(predictions, Mapping) else list(given.values())


def refuse_first_class(proba: Any, y: Any, classes: Any) -> None:
    """Refuse a single column that is named after the first class, as it is read as the second."""
    if not isinstance(proba, Mapping | list | tuple):
        return
    for name, member in proba.items() if isinstance(proba, Mapping) else enumerate(proba):
        columns = list(getattr(member, "columns", ()))
        if len(columns) != 1 or not isinstance(columns[0], str):  # 0 is a column without a name
            continue
        known = (distinct(target(y), "y") if classes is None else as_labels(classes)).tolist()
        if len(known) == 2 and columns[0] == str(known[0]):
            raise InputError(
                f"Member {name!r} has just the column {columns[0]!r}, but a single column must be "
                f"the probability of the second class, {known[1]!r}. Pass classes={known[::-1]}."
            )


def _check_row_order(member: Any, reference: Any, owner: str) -> None:
    if not (hasattr(member, "iloc") and hasattr(reference, "iloc")):
        return
    ours = member.index
    theirs = reference.index
    if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
        raise InputError(
            f"{owner} has the same index as the other rows, but in another order. Align them with "
            "reindex, or pass arrays if rows match by position."
        )


def _in_class_order(frame: Any, classes: list[Any], name: object) -> Any:
    columns = {str(column): column for column in frame.columns}
    if set(columns) == set(map(str, classes)):
        return frame[[columns[str(label)] for label in classes]]
    if len(columns) == 1:
        return frame.iloc[:, 0]
    if list(frame.columns) == list(range(len(columns))):  # made from an array, so unnamed
        return frame
    raise InputError(
        f"Member {name!r} has the columns {listing(columns)}, which are not the classes "
        f"{listing(classes)}. Rename them, pass {parameter('classes')}, or pass an array in "
        "class order."
    )


def members(predictions: Any, names: Sequence[str] | None, n_rows: int) -> tuple[Any, MemberNames]:
    """Return the predictions as one array with members first, and the members' names."""
    if hasattr(predictions, "columns") and len(predictions) == n_rows:
        predictions = _named_columns(predictions)
    if isinstance(predictions, Mapping):
        if names is not None:
            raise InputError(
                f"The mapping's keys already name the members. Leave out {parameter('names')}."
            )
        names = list(predictions)
        predictions = list(predictions.values())
    if not isinstance(predictions, list | tuple | Coded):
        predictions = as_labels(predictions)
    if not isinstance(predictions, list | tuple):
        _check_axes(predictions.shape, n_rows)
        check_members(predictions.shape[0])
        return predictions, _names(names, predictions.shape[0])
    check_members(len(predictions))
    checked = _names(names, len(predictions))
    return _stack([as_labels(member) for member in predictions], checked, n_rows), checked


def _named_columns(frame: Any) -> Mapping[str, Any]:
    if len(frame.columns) == len(frame):
        raise InputError(
            "The table is square, so its members could be its rows or its columns. Pass a mapping "
            "of name to predictions, or an array of shape (members, rows)."
        )
    return {name: frame[name] for name in _unique(list(frame.columns))}


def _check_axes(shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) >= 2 and shape[1] == n_rows:
        return
    hint = " They look like (rows, members): swap the axes." if shape[:1] == (n_rows,) else ""
    raise InputError(
        f"Predictions have shape {shape}, but the first axis must be the members and the second "
        f"the {n_rows} rows of y.{hint if len(shape) >= 2 else ''}"
    )


def _stack(arrays: list[Array], names: MemberNames, n_rows: int) -> Array:
    if len(arrays) == n_rows and len({array.shape for array in arrays}) == 1:
        _check_axes((len(arrays), *arrays[0].shape), n_rows)
    for name, array in zip(names, arrays, strict=True):
        if array.shape[:1] != (n_rows,):
            count = len(array) if array.ndim else "no"
            raise InputError(f"Member {name!r} has {count} rows, but y has {n_rows}.")
        if array.shape != arrays[0].shape:
            raise InputError(
                f"Member {name!r} has shape {array.shape}, but {names[0]!r} has "
                f"{arrays[0].shape}. Give every member the same columns."
            )
    mixed = len({array.dtype.kind in "biuf" for array in arrays}) > 1
    return np.stack(arrays, dtype=object if mixed else None)


def _names(names: Sequence[str] | None, count: int) -> MemberNames:
    if not count:
        raise InputError("A pool needs at least one member.")
    if names is not None and not hasattr(names, "__len__"):
        raise InputError(f"names must be a list with a name for each member, not {names!r}.")
    if names is not None and len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} members.")
    return tuple(_unique([str(name) for name in (range(count) if names is None else names)]))


def _unique(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Member names must differ, but {listing(repeated)} is repeated.")
    return names


def weights(values: Any, count: int, name: str, unit: str) -> Floats | None:
    """Check sample or member weights."""
    if values is None:
        return None
    name = parameter(name)
    array = numbers(as_labels(values), name).astype(float)
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}, but there are {count} {unit}.")
    if not np.isfinite(array).all() or array.min() < 0 or not array.any():
        raise InputError(f"{name} must be finite and not negative, with at least one above 0.")
    return array


def member_weights(values: Any, names: MemberNames) -> Floats | None:
    """Check member weights. A mapping, or a Series labelled with their names, goes by name."""
    labelled = hasattr(values, "iloc") and not set(names).isdisjoint(map(str, values.index))
    if labelled or isinstance(values, Mapping):
        by_name = {str(name): weight for name, weight in values.items()}
        if sorted(by_name) != sorted(names) or len(by_name) != len(values):
            raise InputError(
                f"member_weights names {listing(values.keys())}, but the members are "
                f"{listing(names)}. Name each once, or pass an array in their order."
            )
        values = [by_name[name] for name in names]
    return weights(values, len(names), "member_weights", "members")


def numbers(array: Array, owner: str) -> Array:
    """Return a float array; float32 stays as it is, since it may be memory-mapped."""
    if array.dtype in (np.float32, np.float64):
        return array
    try:
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{owner} must be numbers: {error}.") from None


def finite(values: Array, owner: str) -> None:
    """Refuse NaN and infinity in a vector."""
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(f"{owner} holds {values[bad[0]]} at row {bad[0]}. Fill or drop that row.")


def given_classes(classes: Any) -> tuple[Array, Array]:
    """Return the user's classes sorted, and where each stood in the user's order."""
    given = as_labels(classes)
    ordered = distinct(given, "classes")
    if given.shape != ordered.shape or not len(ordered):
        raise InputError(f"classes must list each label once, but is {listing(given.ravel())}.")
    return ordered, np.argsort(encode_known(given[None], ordered, ["classes"])[0])


def label_codes(labels: Array, y: Array, classes: Any, names: MemberNames) -> tuple[Array, Array]:
    """Return the members' codes and the classes: those given, or every label seen."""
    if labels.ndim != 2:
        raise InputError(
            f"Labels must have shape (members, rows), not {labels.shape}. "
            f"Use {parameter('Pool.from_probabilities')} for probabilities."
        )
    owners = [f"Member {name!r}" for name in names]
    if classes is not None:
        classes, _ = given_classes(classes)
        return encode_known(labels, classes, owners), classes
    classes = distinct(y, "y")
    refuse_continuous(classes, "y")
    codes = encode(labels, classes)
    if codes is None:  # the rows lack a class that some member predicts
        classes = _all_classes(labels, classes, owners)
        codes = encode_known(labels, classes, owners)
    return codes, classes


def _all_classes(labels: Array, true: Array, owners: list[str]) -> Array:
    predicted: set[Any] = set()
    for owner, row in zip(owners, labels, strict=True):
        found = distinct(row, owner)
        refuse_continuous(found, owner)
        if not same_type(found[0], true[0]):
            encode_known(row[None], true, [owner])  # raises the error about text and numbers
        predicted.update(found.tolist())
    if unpredicted := set(true.tolist()) - predicted:
        warn(
            f"No member predicts {listing(sorted(unpredicted))}, and y never holds "
            f"{listing(sorted(predicted - set(true.tolist())))}. If the members predict codes, "
            f"convert them to y's labels; if not, pass {parameter('classes')} to confirm."
        )
    return np.array(sorted(predicted | set(true.tolist())))


def probabilities(
    proba: Any, y: Array, classes: Any, names: MemberNames
) -> tuple[Coded | Dense, Array]:
    """Return checked probabilities with their columns in class order, and the classes."""
    if len(proba.shape) > 3:
        raise InputError(f"Probabilities must be (members, rows, classes), not {proba.shape}.")
    binary = len(proba.shape) == 2
    n_columns = 2 if binary else proba.shape[2]
    if classes is None:
        classes = distinct(y, "y")
        refuse_continuous(classes, "y")
    classes, columns = given_classes(classes)
    if len(classes) != n_columns:
        raise InputError(
            f"The probabilities are for {n_columns} classes, but {len(classes)} are known: "
            f"{listing(classes)}. Pass {parameter('classes')}, with the label of each column "
            "in order."
        )
    if isinstance(proba, Coded):
        return proba, classes
    proba = numbers(proba, "Probabilities")
    for name, member in zip(names, proba, strict=True):
        _check_probabilities(member, name)
    in_order = (columns == np.arange(n_columns)).all()
    return Dense(proba, binary, None if in_order else columns), classes


def _check_probabilities(member: Array, name: str) -> None:
    # The slack lets through files that were saved with two decimals.
    slack = min(0.005 * member.shape[-1] + 1e-6, 0.05)

    def valid(rows: Array) -> bool:
        if rows.ndim == 1:
            return bool(rows.min() >= -1e-6 and rows.max() <= 1 + 1e-6)
        return all_sum_to_one(rows.ravel(), rows.shape[1], slack) and rows.min() >= -1e-6

    if not valid(member):
        row = bisect_left(range(len(member)), True, key=lambda last: not valid(member[: last + 1]))
        raise InputError(
            f"Member {name!r} holds {listing(np.atleast_1d(member[row]))} at row {row}. "
            "Probabilities must lie between 0 and 1, sum to 1 over the classes, and not be NaN."
        )
