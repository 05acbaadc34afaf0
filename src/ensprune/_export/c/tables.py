"""Constant arrays and numbers: their size in flash, and their spelling in C."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ensprune._utils.arrays import Array

_LINE_WIDTH = 96
# What would end or nest a comment, or begin a trigraph.
_RISKY = re.compile(r"(?<=\*)/|/(?=\*)|(?<=\?)\?")


@dataclass(frozen=True, eq=False)
class CArray:
    """A `static const` array. One with named fields is an array of structs of the same name."""

    name: str
    values: Array
    comment: str = ""
    avx2_only: bool = False

    @classmethod
    def of_integers(cls, name: str, values: Array, comment: str = "") -> Self:
        """Store numbers from 0 up in the narrowest type that holds them."""
        return cls(name, narrowest(values), comment)

    @property
    def flash_bytes(self) -> int:
        """Its size with padding, on a processor without AVX2."""
        return 0 if self.avx2_only else self.values.nbytes + -self.values.nbytes % 4

    @property
    def fields(self) -> list[tuple[str, str]]:
        dtype = self.values.dtype
        return [(c_type(dtype[name]), name) for name in dtype.names or ()]

    @property
    def type(self) -> str:
        return f"struct {self.name}_entry" if self.fields else c_type(self.values.dtype)

    def lines(self) -> list[str]:
        """Spell the values, as many to a line as fit."""
        values = self.values.ravel()
        if self.fields:
            cells = ["{" + ", ".join(map(str, entry)) + "}" for entry in values.tolist()]
        else:
            cells = list(map(literal, values if values.dtype.kind == "f" else values.tolist()))
        count = max(1, _LINE_WIDTH // (max(map(len, cells)) + 2))
        return [", ".join(cells[at : at + count]) + "," for at in range(0, len(cells), count)]


@dataclass(frozen=True)
class Definitions:
    """The constants and tables that some of the code needs."""

    constants: dict[str, Any] = field(default_factory=dict)
    tables: list[CArray] = field(default_factory=list)

    def __add__(self, other: "Definitions") -> "Definitions":
        return Definitions(self.constants | other.constants, self.tables + other.tables)

    def __contains__(self, name: str) -> bool:
        return name in self.constants or any(table.name == name for table in self.tables)

    def table(self, name: str) -> CArray:
        return next(table for table in self.tables if table.name == name)

    @property
    def flash_bytes(self) -> int:
        return sum(table.flash_bytes for table in self.tables)


def narrowest(values: Array) -> Array:
    """Give numbers from 0 up the narrowest type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max())))


def c_type(dtype: np.dtype[Any]) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")


def literal(number: Any) -> str:
    """Spell a number so that C reads exactly that number."""
    if not isinstance(number, float | np.floating):
        return f"{number:#x}u" if number >= 1 << 31 else str(int(number))
    return f"{number!s}f" if isinstance(number, np.float32) else repr(float(number))


def quoted(value: Any) -> str:
    """Spell a user's name as a C string, which is also safe inside a comment."""

    def octal(text: str) -> str:
        return "".join(f"\\{byte:03o}" for byte in text.encode(errors="backslashreplace"))

    text = "".join(c if c.isprintable() and c not in '"\\' else octal(c) for c in str(value))
    return '"' + _RISKY.sub(lambda found: octal(found[0]), text) + '"'
