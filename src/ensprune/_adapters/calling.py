"""Hand rows to the user's model, without harm to the rows and with a clear error if it fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from ensprune._utils.errors import EnspruneError, InputError
from ensprune._utils.spelling import parameter


def shielded(X: Any) -> Any:
    """Copy X before a step sees it: one with `copy=False` writes into its input."""
    return X.copy() if hasattr(X, "copy") else X


def detached(X: Any) -> Any:
    """Return X with a list of columns of its own, since users go on adding to their frames."""
    return X.copy(deep=False) if isinstance(X, pd.DataFrame) else X


@contextmanager
def reading_rows(who: str = "The model") -> Iterator[None]:
    """Turn whatever the user's model raises on X into an InputError that keeps the cause."""
    try:
        yield
    except (EnspruneError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).partition("Stack trace")[0]  # Native code may append its own.
        raise InputError(
            f"{who} could not predict on {parameter('X')}. Pass rows with the columns and types "
            f"that it was fitted on. It raised {type(error).__name__}: {' '.join(reason.split())}"
        ) from error
