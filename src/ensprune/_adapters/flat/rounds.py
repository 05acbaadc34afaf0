"""What the XGBoost and LightGBM adapters share."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError, warn


def refusal(library: str, what: str, remedy: str) -> UnsupportedError:
    """Build the error for a model that flat trees cannot reproduce."""
    return UnsupportedError(f"{library} models with {what} are not supported. {remedy}")


def warn_of_constraints() -> None:
    """Say that a built model has lost its parent's guarantee."""
    warn(
        "The model was trained with monotone_constraints, which refitted leaves need not obey. "
        "Check the smaller model before relying on them."
    )


@contextmanager
def reading_rows(library: str) -> Iterator[None]:
    """Turn a library's complaint about X into an InputError, without its native stack trace."""
    try:
        yield
    except (EnspruneError, MemoryError):
        raise
    except Exception as error:  # LightGBMError has no narrower base
        reason = str(error).partition("Stack trace")[0].strip()
        raise InputError(
            f"The {library} model cannot read X. Pass the columns that it was trained on, with "
            f"the same types. {library} said: {reason}"
        ) from error


def copy_with(wrapper: Any, **changes: Any) -> Any:
    """Copy a scikit-learn wrapper deeply, except for the attributes that are replaced."""
    copy = object.__new__(type(wrapper))
    kept = {name: value for name, value in vars(wrapper).items() if name not in changes}
    vars(copy).update(deepcopy(kept), **changes)
    return copy


def category_table(sets: dict[int, tuple[int, ...]], n_nodes: int) -> tuple[Array, Array]:
    """Return each node's row, or -1, in a table that marks the codes of each distinct set."""
    rows = {codes: row for row, codes in enumerate(dict.fromkeys(sets.values()))}
    width = 1 + max((max(codes, default=0) for codes in rows), default=-1)
    table = np.zeros((len(rows), width + 1), bool)  # the last column is for any other value
    for codes, row in rows.items():
        table[row, list(codes)] = True
    row_of = np.full(n_nodes, -1, np.int32)
    row_of[list(sets)] = [rows[codes] for codes in sets.values()]
    return row_of, table
