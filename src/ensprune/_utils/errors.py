"""The errors and warnings that a user can cause."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from types import FrameType, ModuleType


class EnspruneError(Exception):
    """Base of every error that a user can cause. Each is also a ValueError or a TypeError."""


class InputError(EnspruneError, ValueError):
    """A value, an array or a file is wrong."""


class UnsupportedError(EnspruneError, TypeError):
    """An object is of a kind that cannot be handled."""


class EnspruneWarning(UserWarning):
    """The result stands, but may not mean what the user expects."""


# Python's warning filters belong to the whole process, so each thread's own state is kept here.
_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Collect the warnings that this thread raises, for a report. They are still shown."""
    record: list[str] = []
    token = _records.set((*_records.get(), record))
    try:
        yield record
    finally:
        _records.reset(token)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect the warnings that this thread raises, and neither show nor record them."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def muted_warnings() -> AbstractContextManager[object]:
    """Drop this thread's own warnings, during work whose result the user will not see."""
    return holding_warnings()


def warn(message: str) -> None:
    """Warn at the first line outside the package, which is the one that the user can change."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    for record in _records.get():
        if message not in record:
            record.append(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "ensprune":
        frame = frame.f_back
        level += 1
    warnings.warn(message, EnspruneWarning, stacklevel=level)


def listing(values: Iterable[object], limit: int = 12) -> str:
    """Quote values for a message, so that 1 and '1' differ, and cut a long list short."""
    plain = [value.item() if hasattr(value, "item") else value for value in values]
    shown = ", ".join(repr(value) for value in plain[:limit])
    return shown if len(plain) <= limit else f"{shown} and {len(plain) - limit} more"


def unknown(kind: str, name: object, options: Iterable[str]) -> InputError:
    """Build the error for a misspelt name: the nearest match, and everything supported."""
    options = list(options)
    nearest = get_close_matches(str(name).lower(), options, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Supported: {', '.join(options)}.")


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except Exception as error:  # One that is installed may fail beside a newer dependency.
        raise InputError(
            f"{purpose} needs {module}, which could not be imported ({error}). Install the "
            f'{extra!r} extra: run pip install ".[{extra}]" in a clone of ensprune.'
        ) from error
