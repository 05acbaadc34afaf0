"""The methods of a study: from a spec's entries to labelled, fully specified variants."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

from ensprune._utils.errors import EnspruneError, InputError
from ensprune.methods._base import BuiltIn, Method
from ensprune.methods._registry import available, build, get_method

WHOLE = "whole"
_OWN = "own"
_EVERY = "*"


@dataclass(frozen=True)
class Variant:
    """A method with a value for each parameter. It travels as text, and is built where it runs."""

    label: str
    name: str
    parameters: dict[str, Any]
    sizes: tuple[int | None, ...]  # rising; then None, for the method's own size
    home: str | None = None  # a further folder in which to look for a user's module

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
        module = None if ":" in self.name else getattr(self.build(), "requires", None)
        return module is not None and find_spec(module) is None


def expand(entry: Any, sizes: Any, members: int, home: str | None) -> Iterator[Variant]:
    """Yield a variant for each combination of the entry's listed parameters."""
    grid = dict(entry) if isinstance(entry, dict) else {"name": entry}
    name = grid.pop("name", None)
    label = grid.pop("label", None)
    if not isinstance(name, str):
        raise InputError(f'Each method needs a name, such as name = "forward", but got {entry!r}.')
    wanted = _sizes(grid.pop("sizes", sizes), members)
    axes = [value if isinstance(value, list) else [value] for value in grid.values()]
    if not all(axes):
        raise InputError(f"A parameter of {name} is an empty list. Give it a value.")
    for each, *values in product(available() if name == _EVERY else [name], *axes):
        parameters = dict(zip(grid, values, strict=True))
        title = _label(label, each, parameters)
        kept = wanted
        method = Variant(title, each, parameters, kept, home).build()
        if isinstance(method, BuiltIn) and not method.has_rule:
            kept = tuple(size for size in wanted if size is not None)
        if kept:
            yield Variant(title, each, parameters, kept, home)
        elif name != _EVERY:
            raise InputError(f"{name} has no rule for its own size. Give it numbers in `sizes`.")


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
