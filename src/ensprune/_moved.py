"""Keep old pickles loading: a pickle names each class by its module, and these have moved."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_NEW_HOMES = {
    "_api.compress": "_compress.compress",
    "_api.estimators": "_prune.estimators",
    "_api.prune": "_prune.prune",
    "_core.errors": "_utils.errors",
    "_core.metrics": "_evaluate.metrics",
    "_core.pool": "_pool.pool",
    "_core.selection": "_pool.selection",
    "_core.storage": "_pool.storage",
    "_export.c.inputs": "_export.inputs",
    "_io.selections": "_pool.saved",
}


def register() -> None:
    """Put a stand-in under each old name. It imports the new module only when it is asked."""
    for old, new in _NEW_HOMES.items():
        stand_in = ModuleType(f"ensprune.{old}")
        vars(stand_in)["__getattr__"] = partial(_find, f"ensprune.{new}")
        sys.modules[stand_in.__name__] = stand_in
    for package in ("_api", "_core"):
        sys.modules[f"ensprune.{package}"] = ModuleType(f"ensprune.{package}")


def _find(module: str, name: str) -> Any:
    if name.startswith("__"):  # Tools that scan sys.modules ask every module for __file__.
        raise AttributeError(name)
    return getattr(import_module(module), name)
