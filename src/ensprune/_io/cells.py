"""What the text of one cell means: a number, a gap, a known value or a formula."""

import re
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np

# "None" and "-" are common names of categories, so they mark a gap only among numbers.
GAPS = frozenset(["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"])
_NUMBER_GAPS = {gap.lower() for gap in GAPS} | {"none", "n.a.", "-", "--", "–", "\u2014", "."}
TRUTH = {"true": True, "false": False}

_SPACERS = " '\u2019\u00a0\u202f\u2009"
_FULL_WIDTH = {ord(char) + 0xFEE0: char for char in "0123456789+-.,"}
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,4})?"


def _number_pattern(mark: str, grouper: str) -> re.Pattern[str]:
    plain = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{grouper}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]+)?"
    return re.compile(rf"[+\-−]?(?:{plain}|{grouped}|(?i:inf|infinity))", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}
# A comma before exactly three digits may group thousands, so it is not taken for a decimal mark.
_EXACT = re.compile(rf"[+-]?(?:[0-9]+(?:\.[0-9]*|,(?![0-9]{{3}}$)[0-9]+)?|\.[0-9]+){_EXPONENT}")
_FORMULA = re.compile(r"'*\s*[=+\-@]\W*\w")


def is_gap(text: str) -> bool:
    """Whether this stands for a missing number."""
    return text.lower() in _NUMBER_GAPS


def is_number(text: str, marks: str = ".,") -> bool:
    """Whether this is a number under any of the decimal marks."""
    return any(_NUMBER[mark].fullmatch(_respell(text)) for mark in marks)


def to_number(text: str, mark: str) -> float | None:
    """Return the number, NaN for a gap, or None for anything else."""
    if _NUMBER[mark].fullmatch(number := _respell(text)):
        return float(number.translate(_TO_PYTHON[mark]))
    return np.nan if is_gap(text) else None


def decimal_mark(
    columns: Iterable[Collection[str]], point_is_usual: bool, proven: Iterable[str] = ()
) -> str | None:
    """Return the decimal mark on which a file's numeric columns agree, or None if in doubt."""
    proven = set(proven)
    has_commas = False
    for texts in columns:
        marks = [mark for mark in ".," if all(to_number(t, mark) is not None for t in texts)]
        if len(marks) == 1:
            proven.update(marks)
        elif marks and any("," in text for text in texts):
            has_commas = True
    if proven:
        return proven.pop() if len(proven) == 1 else None
    return "." if point_is_usual and not has_commas else None


def is_zero_padded(text: str) -> bool:
    """Whether this is a code such as 007, which no program writes for a quantity."""
    return text.startswith("0") and text[1:2].isdigit()


def are_distinct_numbers(texts: Collection[str]) -> bool:
    """Whether distinct texts can be read as numbers without two merging, or one turning missing."""
    numbers = {to_number(text.strip(), ".") for text in texts if is_number(text.strip(), ".")}
    return len(numbers) == len(texts)


def _respell(text: str) -> str:
    """Rewrite full-width digits, and the negatives of accounts: (1.5) and 1.5-."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1]
    return "-" + text[:-1] if text.endswith("-") else text


def meaning(text: str) -> Decimal | bool | None:
    """Return the exact number or truth value that a label spells, if it spells one."""
    if _EXACT.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return TRUTH.get(text.lower())


def appearance(text: str) -> str:
    """Return one spelling for texts that look the same: accents joined, and spaces plain."""
    return text if text.isascii() else normalize("NFC", text).replace("\u00a0", " ")


def matcher(known: Iterable[Any], *, declared: bool = False) -> Callable[[str], int | None]:
    """Build a function that finds a cell among known values: by spelling, else by meaning.

    A cell that its format has `declared` to be text matches other text only by its spelling.
    """
    spelt: dict[str, int] = {}
    meant: dict[object, int | None] = {}
    for position, value in enumerate(known):
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        spelt[text] = position
        spelt.setdefault(text.strip(), position)
        spelt.setdefault(appearance(text.strip()), position)
        key = meaning(text.strip())
        if key is not None and not (declared and isinstance(value, str)):
            # Where "1" and "01" are both known, "1.0" is neither.
            meant[key] = None if key in meant else position

    def match(cell: str) -> int | None:
        for text in (cell, cell.strip(), appearance(cell.strip())):
            if text in spelt:
                return spelt[text]
        return meant.get(meaning(cell.strip()))

    return match


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _is_formula(text) else text


def unprotect(text: str) -> str:
    """Undo `protect`."""
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    # Text that already looks protected counts too, so that reading it back loses nothing.
    return bool(_FORMULA.match(text)) and not _EXACT.fullmatch(text.lstrip("'").strip())
