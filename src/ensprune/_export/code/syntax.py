"""How each language spells numbers, text, tests and choices."""

import json
import math
import re
from abc import ABC, abstractmethod
from typing import ClassVar

_MOST_PICKS = 3  # in one expression of Go, all of whose tests are then made

Lines = list[str]
Cases = list[tuple[str, Lines]]  # each test, and the expression that it leads to


class Syntax(ABC):
    """The defaults are those of the languages that descend from C."""

    infinity: ClassVar[str]
    nan: ClassVar[str]
    cell: ClassVar[str] = "x[{}]"
    equals: ClassVar[str] = "=="
    sets: ClassVar[str] = "SETS"
    call: ClassVar[str] = "branch{}(x)"
    # The most nodes in one function. Beyond some size, a just-in-time compiler gives up on one.
    most_nodes: ClassVar[float] = math.inf
    has_conditional: ClassVar[bool] = True  # Without that expression, each tree is a function.
    operations: ClassVar[dict[str, str]] = {  # those of `Ending.operations`
        "add": "value + {}",
        "multiply": "value * {}",
        "square": "value * value",
        "exp": "Math.exp(value)",
        "sigmoid": "sigmoid(value)",
        "at least": "Math.max(value, {})",
        "at most": "Math.min(value, {})",
    }

    def number(self, value: float) -> str:
        """Spell a number with the fewest digits that give the same double."""
        if isinstance(value, int):
            return str(value)
        if math.isfinite(value):
            return repr(float(value))
        return self.nan if math.isnan(value) else "-" * int(value < 0) + self.infinity

    def table_number(self, value: float) -> str:
        return self.number(value)

    @abstractmethod
    def text(self, value: str) -> str:
        """Spell a string, so that it is also safe in a comment that ends with its line."""

    def label(self, value: object) -> str:
        """Spell a class."""
        return self.text(str(value))

    def among(self, cell: str, codes: tuple[int, ...], sets: dict[tuple[int, ...], int]) -> str:
        """Test for some codes. If that takes a table, enter them in `sets`."""
        if len(codes) == 1:
            return f"{cell} {self.equals} {codes[0]}"
        return f"find({self.sets}[{sets.setdefault(codes, len(sets))}], 0, {cell}) >= 0"

    def choice(self, cases: Cases, last: str) -> Lines:
        """Write a test on each line. A choice inside a choice is set in by one space."""
        lines = []
        for test, then in cases:
            if len(then) == 1 and "?" not in then[0]:
                lines.append(f"{test} ? {then[0]} :")
            else:
                lines += [f"{test} ? (", *_inside(then, " ", closing=") :")]
        return [*lines[:-1], f"{lines[-1]} {last}"]


def _picked(cases: Cases, last: str) -> tuple[Cases, str]:
    """Choose among a chain's last few leaves by Go's `pick`, which needs no jump."""
    while cases and len(cases[-1][1]) == 1:
        test, (then,) = cases[-1]
        picked = f"pick({test}, {then}, {last})"
        if picked.count("pick(") > _MOST_PICKS or "branch" in picked:
            break
        cases, last = cases[:-1], picked
    return cases, last


def _inside(lines: Lines, indent: str, closing: str = "") -> Lines:
    return [indent + line for line in [*lines[:-1], lines[-1] + closing]]


def _without_leading_zero(number: str) -> str:
    """Most of a file is numbers under 1, so this saves a thirtieth of it."""
    return re.sub(r"^(-?)0\.(?=0*[1-9])", r"\1.", number)


def _escaped(value: str) -> str:
    """Spell a string in ASCII, as JSON, JavaScript and Java all do. It cannot end a <script>."""
    return json.dumps(value).replace("<", "\\u003c")


class JavaScriptSyntax(Syntax):
    infinity = "Infinity"
    nan = "NaN"
    equals = "==="
    most_nodes = 600

    def text(self, value: str) -> str:
        return _escaped(value)

    def label(self, value: object) -> str:
        if isinstance(value, int) and abs(value) > 2**53:
            return f"{value}n"
        return json.dumps(value) if isinstance(value, int | float) else super().label(value)


class JavaSyntax(Syntax):
    infinity = "Double.POSITIVE_INFINITY"
    nan = "Double.NaN"
    most_nodes = 500  # HotSpot compiles no method of over 8,000 bytes, and a node may take 14.

    def text(self, value: str) -> str:
        return _escaped(value)

    def table_number(self, value: float) -> str:
        return json.dumps(value)  # Double.parseDouble reads its NaN and Infinity.


class PythonSyntax(Syntax):
    infinity = "math.inf"
    nan = "math.nan"
    cell = "x{}"  # A local variable is twice as quick to read as an item of a list.
    call = "_branch{}(x)"
    operations: ClassVar[dict[str, str]] = Syntax.operations | {
        "exp": "math.exp(min(value, 709))",  # It would raise an error beyond that.
        "sigmoid": "_sigmoid(value)",
        "at least": "max(value, {})",
        "at most": "min(value, {})",
    }

    def number(self, value: float) -> str:
        return _without_leading_zero(super().number(value))

    def text(self, value: str) -> str:
        return ascii(value)

    def label(self, value: object) -> str:
        return repr(value) if isinstance(value, int | float) else super().label(value)

    def among(self, cell: str, codes: tuple[int, ...], sets: dict[tuple[int, ...], int]) -> str:
        return f"{cell} == {codes[0]}" if len(codes) == 1 else f"{cell} in {set(codes) or ()}"

    def choice(self, cases: Cases, last: str) -> Lines:
        lines = []
        for test, then in cases:
            if len(then) == 1 and " if " not in then[0]:
                lines.append(f"{then[0]} if {test} else")
            else:
                first, *rest = _inside(then, " ", closing=f") if {test} else")
                lines += ["(" + first[1:], *rest]
        return [*lines[:-1], f"{lines[-1]} {last}"]


class GoSyntax(Syntax):
    infinity = "math.Inf(1)"
    nan = "math.NaN()"
    sets = "setsTable"  # Go would export a name that begins with a capital.
    has_conditional = False
    operations: ClassVar[dict[str, str]] = {
        name: spelt.replace("Math.e", "math.E").replace("Math.m", "math.M")
        for name, spelt in Syntax.operations.items()
    }

    def number(self, value: float) -> str:
        return _without_leading_zero(super().number(value))

    def text(self, value: str) -> str:
        def spelt(letter: str) -> str:
            if letter.isprintable():
                return "\\" + letter if letter in '"\\' else letter
            return "".join(f"\\x{byte:02x}" for byte in letter.encode(errors="surrogatepass"))

        return '"' + "".join(map(spelt, value)) + '"'

    def choice(self, cases: Cases, last: str) -> Lines:
        """Return early from each test, as gofmt lays it out."""
        cases, last = _picked(cases, last)
        lines = []
        for test, then in cases:
            lines += [f"if {test} {{", *_inside(self._returning(then), "\t"), "}"]
        return [*lines, f"return {last}"] if lines else [last]

    def _returning(self, lines: Lines) -> Lines:
        return lines if lines[1:] else [f"return {lines[0]}"]
