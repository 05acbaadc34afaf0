"""Shrink a fitted ensemble, and measure what you give up."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ensprune import _moved

if TYPE_CHECKING:
    from ensprune import methods
    from ensprune._compress.compress import compress
    from ensprune._export.to_onnx import to_onnx
    from ensprune._pool.diversity import diversity
    from ensprune._pool.pool import Pool
    from ensprune._pool.selection import Selection
    from ensprune._prune.estimators import PrunedClassifier, PrunedRegressor
    from ensprune._prune.prune import make_pool, prune
    from ensprune._prune.select import select
    from ensprune._report import Report
    from ensprune._study.runner import run_study
    from ensprune._utils.errors import EnspruneError, EnspruneWarning

__version__ = "0.1.0"

_moved.register()

__all__ = [
    "EnspruneError",
    "EnspruneWarning",
    "Pool",
    "PrunedClassifier",
    "PrunedRegressor",
    "Report",
    "Selection",
    "compress",
    "diversity",
    "make_pool",
    "methods",
    "prune",
    "run_study",
    "select",
    "to_onnx",
]

# Names load on first use, so that importing the package costs no numba, scikit-learn or pandas.
_HOMES = {
    "EnspruneError": "_utils.errors",
    "EnspruneWarning": "_utils.errors",
    "Pool": "_pool.pool",
    "PrunedClassifier": "_prune.estimators",
    "PrunedRegressor": "_prune.estimators",
    "Report": "_report",
    "Selection": "_pool.selection",
    "compress": "_compress.compress",
    "diversity": "_pool.diversity",
    "make_pool": "_prune.prune",
    "prune": "_prune.prune",
    "run_study": "_study.runner",
    "select": "_prune.select",
    "to_onnx": "_export.to_onnx",
}


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module("ensprune.methods")
    if name not in _HOMES:
        raise AttributeError(f"module 'ensprune' has no attribute {name!r}")
    return getattr(import_module(f"ensprune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
