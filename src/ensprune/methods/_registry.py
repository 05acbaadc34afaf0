"""Methods by name."""

from dataclasses import fields
from types import NoneType
from typing import Any, get_args, get_type_hints

from ensprune._utils.errors import InputError, UnsupportedError, unknown
from ensprune.methods._annealing import AnnealedClusters
from ensprune.methods._auto import Auto
from ensprune.methods._ballot import Ballot
from ensprune.methods._base import Method
from ensprune.methods._caruana import Caruana
from ensprune.methods._clustering import Agglomerative
from ensprune.methods._coincidence import ExponentialError, Information
from ensprune.methods._coverage import Aid, Coverage, PartridgeYates
from ensprune.methods._frontiers import Dea, KappaHull
from ensprune.methods._greedy import Backfitting, Backward, DiversityOnly, Forward
from ensprune.methods._ordering import (
    BoostingOrder,
    Complementariness,
    Concurrency,
    Drep,
    MarginDistance,
    Uwa,
)
from ensprune.methods._ranking import Epic, First, Kappa, MarginDiversity, Orientation, Random, Top
from ensprune.methods._sdp import Sdp
from ensprune.methods._search import CollectiveAgreement, Divp, Genetic
from ensprune.methods._spectral import Spectral

_CLASSES: list[Any] = [
    Auto,
    Forward,
    Caruana,
    Spectral,
    DiversityOnly,
    Backward,
    Backfitting,
    Drep,
    Complementariness,
    MarginDistance,
    BoostingOrder,
    Uwa,
    Concurrency,
    Information,
    ExponentialError,
    Kappa,
    Orientation,
    Epic,
    MarginDiversity,
    CollectiveAgreement,
    Genetic,
    Divp,
    Sdp,
    Agglomerative,
    Aid,
    PartridgeYates,
    Coverage,
    AnnealedClusters,
    Ballot,
    Dea,
    KappaHull,
    Top,
    First,
    Random,
]
_METHODS = {method.name: method for method in _CLASSES}


def available() -> list[str]:
    """Return the names that `method` accepts."""
    return list(_METHODS)


def get_method(method: object) -> Method:
    """Return the method that a name stands for, or the user's own object."""
    if isinstance(method, str):
        return build(method)
    if isinstance(method, type):
        raise UnsupportedError(f"method is a class. Pass an instance: {method.__name__}().")
    if not isinstance(method, Method):
        raise UnsupportedError(
            "method must be an object with select(pool, *, size, metric, random_state), or one of "
            f"{', '.join(_METHODS)}; not {method!r}."
        )
    return method


def build(name: str, /, **parameters: object) -> Method:
    """Build a method. Text, as from a command line, is converted to each parameter's type."""
    _, defaults = describe(name)
    for key in parameters:
        if not defaults:
            raise InputError(f"The method {name!r} takes no parameters, but was given {key!r}.")
        if key not in defaults:
            raise unknown(f"parameter of {name}", key, defaults)
    types = get_type_hints(_METHODS[name])
    method: Method = _METHODS[name](
        **{key: _convert(key, value, types[key]) for key, value in parameters.items()}
    )
    return method


def describe(name: str) -> tuple[str, dict[str, Any]]:
    """Return a method's one-line summary, and its parameters with their defaults."""
    if name not in _METHODS:
        raise unknown("method", name, _METHODS)
    method = _METHODS[name]
    summary = (method.__doc__ or "").partition("\n")[0]
    return summary, {field.name: field.default for field in fields(method)}


def _convert(key: str, value: object, annotation: Any) -> object:
    options = get_args(annotation) or (annotation,)
    if not isinstance(value, str):
        return value
    if NoneType in options and value.lower() == "none":
        return None
    for number, wanted in ((int, "a whole number"), (float, "a number")):
        if number in options:
            try:
                return number(value)
            except ValueError:
                raise InputError(f"{key} must be {wanted}, not {value!r}.") from None
    return value
