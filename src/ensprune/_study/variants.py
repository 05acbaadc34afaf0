"""The methods of a study: from a spec's entries to labelled, fully specified variants."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

from ensprune._dynamic.rules import RULES
from ensprune._utils.errors import EnspruneError, InputError, unknown
from ensprune._utils.parameters import check_count
from ensprune.methods._base import BuiltIn, Method
from ensprune.methods._registry import available, build, get_method

WHOLE = "whole"
_OWN = "own"
_EVERY_METHOD = "*"
_EVERY_RULE = "dynamic"


@dataclass(frozen=True)
class Variant:
    """A method with a value for each parameter. It travels as text, and is built where it runs."""

    label: str
    name: str
    parameters: dict[str, Any]
    sizes: tuple[int | None, ...]  # rising; then None, for the method's own size
    home: str | None = None  # a further folder in which to look for a user's module
    training_rows: bool = False  # it chooses on those, not on the validation rows
    wildcard: str | None = None  # "*" or "dynamic", if the spec lists it only through that

    @property
    def is_dynamic(self) -> bool:
        """Whether this is a rule that picks members for each row, and so selects no subset."""
        return self.name in RULES

    def build(self) -> Method:
        if ":" not in self.name:
            return build(self.name, **self.parameters)
        module, _, attribute = self.name.partition(":")
        if self.home is not None and self.home not in sys.path:
            sys.path.append(self.home)
        try:
            return get_method(getattr(import_module(module), attribute)(**self.parameters))
        except EnspruneError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot build the method {self.name!r}: {type(error).__name__}: {error}. Its "
                "module must be installed, or lie beside the spec."
            ) from error

    @property
    def lacks_extra(self) -> bool:
        if self.is_dynamic or ":" in self.name:
            return False
        module = getattr(self.build(), "requires", None)
        return module is not None and find_spec(module) is None

    def meaning(self) -> dict[str, Any]:
        """Everything about the variant that decides its scores."""
        meaning = {"name": self.name, "parameters": self.parameters, "sizes": self.sizes}
        return {**meaning, "training_rows": True} if self.training_rows else meaning


def expand(entry: Any, sizes: Any, members: int, home: str | None) -> Iterator[Variant]:
    """Yield a variant for each combination of the entry's listed parameters.

    `home` is the spec's folder, or None for a built-in study.
    """
    grid = dict(entry) if isinstance(entry, dict) else {"name": entry}
    name = grid.pop("name", None)
    label = grid.pop("label", None)
    if not isinstance(name, str):
        raise InputError(f'Each method needs a name, such as name = "forward", but got {entry!r}.')
    names = _names(name)
    # To a dynamic rule, these two keys are unknown parameters. A user's class may have the second.
    is_static = names[0] not in RULES
    wanted = _sizes(grid.pop("sizes", sizes), members) if is_static else (None,)
    training_rows = is_static and ":" not in name and grid.pop("training_rows", False)
    if not isinstance(training_rows, bool):
        raise InputError(f"training_rows must be true or false, not {training_rows!r}.")
    axes = [value if isinstance(value, list) else [value] for value in grid.values()]
    if not all(axes):
        raise InputError(f"A parameter of {name} is an empty list. Give it a value.")
    for each, *values in product(names, *axes):
        parameters = dict(zip(grid, values, strict=True))
        title = _label(label, each, parameters)
        wildcard = None if each == name else name
        variant = Variant(title, each, parameters, wanted, home, training_rows, wildcard)
        if variant.is_dynamic:
            _check_rule(each, parameters)
            yield variant
        elif kept := _usable_sizes(variant):
            yield replace(variant, sizes=kept)
        elif name != _EVERY_METHOD:
            raise InputError(f"{name} has no rule for its own size. Give it numbers in `sizes`.")


def _names(name: str) -> list[str]:
    """Return the methods or rules that a name stands for."""
    groups = {_EVERY_METHOD: available(), _EVERY_RULE: list(RULES)}
    known = [*available(), *RULES, *groups]
    if name not in known and ":" not in name:
        raise unknown("method", name, known)
    return groups.get(name, [name])


def _usable_sizes(variant: Variant) -> tuple[int | None, ...]:
    """Check a static method, and leave out its own size if it has no rule for one."""
    method = variant.build()
    if not isinstance(method, BuiltIn):
        return variant.sizes
    if variant.training_rows:
        method.check(training_rows=True)
    return tuple(size for size in variant.sizes if size is not None or method.has_rule)


def _check_rule(name: str, parameters: dict[str, Any]) -> None:
    for key, value in parameters.items():
        if key == "k":
            check_count("k", value, 1)
        elif key == "sizes":
            raise InputError(f"{name} picks members for each row, so it has no `sizes`.")
        elif key != "scale":
            raise unknown(f"parameter of {name}", key, ["k", "scale"])
        elif not isinstance(value, bool):
            raise InputError(f"scale must be true or false, not {value!r}.")


def _sizes(sizes: Any, members: int) -> tuple[int | None, ...]:
    def valid(size: Any) -> bool:
        return size == _OWN or (type(size) is int and 1 <= size <= members)

    if not (isinstance(sizes, list) and sizes and all(map(valid, sizes))):
        raise InputError(
            f'sizes must list whole numbers from 1 to the {members} members, or "{_OWN}"; '
            f"not {sizes!r}."
        )
    return (*sorted(set(sizes) - {_OWN}), *([None] if _OWN in sizes else []))


def _label(template: Any, name: str, parameters: dict[str, Any]) -> str:
    if template is None:
        listed = ", ".join(f"{key}={value}" for key, value in parameters.items())
        return f"{name}({listed})" if listed else name
    if not isinstance(template, str) or not template.strip():
        raise InputError(f"The label of {name} must be some text, not {template!r}.")
    for key, value in {"name": name, **parameters}.items():
        template = template.replace(f"{{{key}}}", str(value))
    return str(template)
