"""Read Weka's ARFF, and KEEL's dialect of it, into a grid.

SciPy's parser takes neither sparse rows nor strings, and none takes KEEL's declarations.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune._io.cells import is_gap, is_number, matcher
from ensprune._io.source import Cells, Grid, check_shape
from ensprune._utils.errors import InputError, listing

START = re.compile(r"(?i)(?:%[^\r\n]*+|\s)*+@(?:relation|attribute)\s")

# Every repeat is possessive, so that no line takes more than linear time.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quotation mark opens a value only at its start, and a comment needs a space before it.
_VALUE = re.compile(rf"""\s*+(?:({_QUOTED})\s*+|(?!['"])([^,]*+))(,|\Z)""")
_WORD = re.compile(rf"{_QUOTED}|\S++")
_CODE = re.compile(rf"""(?:{_QUOTED}|[\s,{{]|[^\s,{{%'"][^\s,{{]*+|['"].*+)*+""")
_PAIR = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^,]++)\s*+(?:,|\Z)")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*+(?:\{{(.*)\}}|([a-zA-Z]++).*)")
_DECLARATION = re.compile(r"@([a-zA-Z]++)\s*+(.*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = ("?", "<null>")
_NUMERIC = ("numeric", "real", "integer")

Lines = Iterator[tuple[int, str]]


class _Malformed(Exception):
    """What is wrong with a line, for the caller that knows which line it is."""


@dataclass(frozen=True)
class _Attribute:
    name: str
    numeric: bool
    # The declared values of a nominal attribute.
    values: list[str]


def read_arff(text: str, path: Path) -> Grid:
    """Read the declarations, then dense or sparse rows, and check one against the other."""
    lines = _lines(text)
    attributes, inputs, outputs = _declarations(lines, path)
    body = list(lines)
    if not body:
        raise InputError(f"{path} has no rows. They belong below a line that says @data.")
    check_shape(path, len(body), len(attributes))
    # What a sparse row leaves out is 0 which, in a nominal attribute, means its first value.
    zeros = [a.values[0] if a.values else "0" if a.numeric else "" for a in attributes]
    cells = np.empty((len(body), len(attributes)), object)
    for row, (line, code) in enumerate(body):
        try:
            cells[row] = _sparse(code, zeros) if code[0] == "{" else _dense(code, len(zeros))
        except _Malformed as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    numbers = [line for line, _ in body]
    for attribute, column in zip(attributes, cells.T, strict=True):
        _check_values(attribute, column, numbers, path)
    names = [attribute.name for attribute in attributes]
    # Without @outputs, KEEL predicts whatever @inputs leaves out.
    used = {*inputs, *outputs}
    unused = [name for name in names if name not in used] if inputs else []
    targets = outputs or unused
    return Grid(names, cells, numbers, decimal=".", targets=targets, unused=[*outputs, *unused])


def _lines(text: str) -> Lines:
    """Yield each line's number and what it says, without comments."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if "%" in line and (found := _CODE.match(line)):
            line = found[0]
        if code := line.strip():
            yield number, code


def _declarations(lines: Lines, path: Path) -> tuple[list[_Attribute], list[str], list[str]]:
    """Consume the lines up to @data. Return the attributes, and KEEL's inputs and outputs."""
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {"input": [], "output": []}
    for line, code in lines:
        found = _DECLARATION.fullmatch(code)
        keyword, rest = (found[1].lower().removesuffix("s"), found[2]) if found else ("", "")
        try:
            if keyword == "data" and attributes and not rest:
                break
            if keyword == "attribute":
                attributes.append(_attribute(rest))
                check_shape(path, 1, len(attributes))
            elif keyword in roles:
                roles[keyword] = _declared(_values(rest), attributes)
            elif keyword != "relation":
                raise _Malformed("expected @attribute lines, then @data on a line of its own.")
        except _Malformed as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return attributes, roles["input"], roles["output"]


def _attribute(text: str) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(text)
    kind = (found[3] or "nominal").lower() if found else ""
    if not found or not (found[2] or kind in (*_NUMERIC, "string", "date")):
        raise _Malformed(
            "an attribute needs a name, quoted if it has spaces, and then numeric, integer, real, "
            "string, date or {its, values}."
        )
    return _Attribute(_unquote(found[1]), kind in _NUMERIC, _values(found[2]) if found[2] else [])


def _declared(names: list[str], attributes: list[_Attribute]) -> list[str]:
    known = {attribute.name for attribute in attributes}
    if strangers := [name for name in names if name and name not in known]:
        raise _Malformed(f"no @attribute above is named {listing(strangers)}. Correct the name.")
    return [name for name in names if name]


def _dense(code: str, width: int) -> list[str]:
    values = _values(code) if "," in code or width == 1 else list(map(_cell, _WORD.findall(code)))
    if len(values) == width + 1 and not values[-1]:
        values.pop()
    if len(values) == width + 1 and values[-1].startswith("{"):
        raise _Malformed("the row ends in a {weight}. Put weights in an attribute of their own.")
    if len(values) != width:
        raise _Malformed(
            f"{len(values):,} values, but {width:,} attributes are declared. Mend or remove the "
            "line, and put quotes around values that hold a comma."
        )
    return values


def _sparse(code: str, zeros: list[str]) -> list[str]:
    problem = "write a sparse row as {position value, ...}, with no weight after it."
    if not code.endswith("}") or re.search(r"\}\s*+,\s*+\{[^{}]*+\}\Z", code):
        raise _Malformed(problem)
    pairs, row, seen, at = code[1:-1].strip(), list(zeros), set(), 0
    while at < len(pairs):
        if not (found := _PAIR.match(pairs, at)):
            raise _Malformed(problem)
        position, at = int(found[1]), found.end()
        if position in seen or position >= len(row):
            raise _Malformed(f"give each position once, from 0 to {len(row) - 1}: {position}.")
        seen.add(position)
        row[position] = _values(found[2])[0]
    return row


def _values(text: str) -> list[str]:
    """Split at the commas that are outside quotes."""
    if "'" not in text and '"' not in text:
        return ["" if (value := part.strip()) in _MISSING else value for part in text.split(",")]
    values, at = [], 0
    while found := _VALUE.match(text, at):
        values.append(_cell(found[1] or found[2].strip()))
        if not found[3]:
            return values
        at = found.end()
    raise _Malformed("a quotation mark is unclosed or misplaced. Mend the line.")


def _cell(word: str) -> str:
    return "" if word in _MISSING else _unquote(word)


def _unquote(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    if not re.fullmatch(_QUOTED, word):
        raise _Malformed("a quotation mark is unclosed or misplaced. Mend the line.")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1])


def _check_values(attribute: _Attribute, column: Cells, lines: list[int], path: Path) -> None:
    match = matcher(attribute.values)
    for text in pd.unique(column):
        if attribute.numeric and not (is_number(text.strip(), ".") or is_gap(text.strip())):
            problem = "is not a number, as declared. Write ? if the value is missing."
        elif attribute.values and text and match(text) is None:
            problem = f"is not among the declared {listing(attribute.values)}. Correct either."
        else:
            continue
        line = lines[column.tolist().index(text)]
        raise InputError(f"{path}, line {line}, column {attribute.name!r}: {text[:60]!r} {problem}")
