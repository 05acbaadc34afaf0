"""Find the text and the numbers that a fitted step holds, among which its categories must be.

A sample shows only some categories. This finds the others without knowing the step's package.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Real
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd


def held_values(step: Any) -> list[list[Any]]:
    """Return a list for each container inside a step: its text, and its finite numbers."""
    groups = []
    seen: dict[int, Any] = {}  # It keeps each object alive, so that no other gets its id.
    waiting = [step]
    while waiting:
        holder = waiting.pop()
        if id(holder) in seen or isinstance(holder, type | ModuleType):
            continue
        seen[id(holder)] = holder
        parts = list(_parts(holder))
        waiting += [part for part in parts if not isinstance(part, str | Real)]
        values = [part for part in parts if isinstance(part, str) or _is_finite(part)]
        if values:
            groups.append(list(dict.fromkeys(values)))
    return groups


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) < np.inf


def _parts(holder: Any) -> Iterator[Any]:
    match holder:
        case Mapping():
            yield from (list(holder), list(holder.values()))
        case list() | tuple() | set() | frozenset():
            yield from holder
        case pd.DataFrame():
            yield from (holder.index, holder.columns, holder.to_numpy())
        case pd.Series():
            yield from (holder.index, holder.to_numpy())
        case np.ndarray() | pd.Index() | pd.api.extensions.ExtensionArray():
            yield from np.asarray(holder).ravel().tolist()
        case pd.CategoricalDtype():
            yield holder.categories
        case partial():
            yield from (holder.func, holder.args, holder.keywords)
        case CodeType():
            yield from holder.co_consts
        case FunctionType():
            yield from _used_by(holder)
        case _:
            yield from getattr(holder, "__dict__", {}).values()
            yield getattr(holder, "__self__", None)
            yield from _in_classes(type(holder))


def _used_by(function: FunctionType) -> Iterator[Any]:
    """Yield a function's constants, and what it names of its module, as a user's mapping may be."""
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    for name in _names_in(function.__code__):
        named = function.__globals__.get(name)
        if getattr(named, "__module__", None) == function.__module__ or not callable(named):
            yield named


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _in_classes(kind: type) -> Iterator[Any]:
    """A step of the user's own may keep its mapping in one of its classes, or in any method."""
    for one in kind.__mro__ if hasattr(kind, "transform") else ():
        if one.__module__.partition(".")[0] not in ("sklearn", "builtins", "pandas"):
            for name, value in vars(one).items():
                if not name.startswith("__"):
                    yield getattr(value, "__func__", None) or getattr(value, "fget", None) or value
