"""Read Weka's ARFF, and KEEL's dialect of it, into a grid.

SciPy's parser takes neither sparse rows nor strings, and none takes KEEL's declarations.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune._io.cells import are_distinct_numbers, is_gap, is_number, matcher
from ensprune._io.grid import Cells, Grid
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing
from ensprune._utils.source import check_shape, lines_of

_START = re.compile(r"(?i)@(?:relation|attribute)\s")

# Every repeat is possessive, so that no line takes more than linear time.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quotation mark opens a value only at its start. Within a word, as in 5%, % starts no comment.
_VALUE = re.compile(rf"""\s*+(?:({_QUOTED})\s*+|(?!['"])([^,]*+))(,|\Z)""")
_WORD = re.compile(rf"{_QUOTED}|\S++")
_CODE = re.compile(rf"""(?:{_QUOTED}|[\s,{{}}]|[^\s,{{}}%'"][^\s,{{}}]*+|['"].*+)*+""")
_PAIR = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^,]++)\s*+(?:,|\Z)")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*+(?:\{{(.*)\}}|([a-zA-Z]++).*)")
_DECLARATION = re.compile(r"@([a-zA-Z]++)\s*+(.*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = ("?", "<null>", "")
_NUMERIC = ("numeric", "real", "integer")

Lines = Iterator[tuple[int, str]]


class _Malformed(Exception):
    """What is wrong with a line, for the caller that knows which line it is."""


@dataclass(frozen=True)
class _Attribute:
    name: str
    numeric: bool
    values: list[str]  # those of a nominal attribute

    @property
    def zero(self) -> str | None:
        """What a sparse row means by leaving the attribute out."""
        if self.values:
            return self.values[0]
        return "0" if self.numeric else None


def is_arff(text: str) -> bool:
    """Whether the first line that is no comment is a declaration."""
    return bool(_START.match(next((code for _, code in _lines(text)), "")))


def read_arff(text: str, path: Path) -> Grid:
    """Read the declarations, then dense or sparse rows, and check one against the other."""
    lines = _lines(text)
    attributes, inputs, outputs = _declarations(lines, path)
    body = list(lines)
    if not body:
        raise InputError(f"{path} has no rows. They belong below a line that says @data.")
    check_shape(path, len(body), len(attributes))
    zeros = [attribute.zero for attribute in attributes]
    last = attributes[-1]
    # A % that no value of the last attribute can hold must start a comment, even within a word.
    cut_comment = last.numeric or (bool(last.values) and "%" not in "".join(last.values))
    cells = np.empty((len(body), len(attributes)), object)
    for row, (line, code) in enumerate(body):
        try:
            sparse = code.startswith("{")
            cells[row] = _sparse(code, zeros) if sparse else _dense(code, len(zeros), cut_comment)
        except _Malformed as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    numbers = np.array([line for line, _ in body])
    columns = [_column(*pair, numbers, path) for pair in zip(attributes, cells.T, strict=True)]
    names = [attribute.name for attribute in attributes]
    # Without @outputs, KEEL predicts whatever @inputs leaves out.
    used = {*inputs, *outputs}
    unused = [name for name in names if name not in used] if inputs else []
    targets = outputs or unused
    return Grid(names, columns, numbers, decimal=".", targets=targets, unused=[*outputs, *unused])


def _lines(text: str) -> Lines:
    """Yield each line's number and what it says, without comments."""
    for number, line in enumerate(lines_of(text), 1):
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
        keyword = found[1].lower().removesuffix("s") if found else ""
        rest = found[2] if found else ""
        try:
            if keyword == "data" and attributes and rest[:1] in ("", "%"):
                break
            if keyword == "attribute":
                attributes.append(_attribute(rest))
                check_shape(path, 1, len(attributes))
            elif keyword in roles:
                roles[keyword] = _declared(_words(rest), attributes)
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
    values = [_unquote(word) for word in _words(found[2])] if found[2] else []
    return _Attribute(_unquote(found[1]), kind in _NUMERIC, values)


def _declared(words: list[str], attributes: list[_Attribute]) -> list[str]:
    names = [_unquote(word) for word in words if word]
    known = {attribute.name for attribute in attributes}
    if strangers := [name for name in names if name not in known]:
        raise _Malformed(f"no @attribute above is named {listing(strangers)}. Correct the name.")
    return names


def _dense(code: str, width: int, cut_comment: bool) -> list[str | None]:
    values = _words(code) if "," in code or width == 1 else _WORD.findall(code)
    if cut_comment and len(values) >= width and "%" in values[width - 1]:
        values[width - 1 :] = [values[width - 1].partition("%")[0]]
    if len(values) == width + 1 and not values[-1]:
        values.pop()
    if len(values) == width + 1 and values[-1].startswith("{"):
        raise _Malformed("the row ends in a {weight}. Put weights in an attribute of their own.")
    if len(values) != width:
        raise _Malformed(
            f"{len(values):,} values, but {width:,} attributes are declared. Mend or remove the "
            "line, and put quotes around values that hold a comma."
        )
    return [_cell(word) for word in values]


def _sparse(code: str, zeros: list[str | None]) -> list[str | None]:
    problem = "write a sparse row as {position value, ...}, with no weight after it."
    if not code.endswith("}") or re.search(r"\}\s*+,\s*+\{[^{}]*+\}\Z", code):
        raise _Malformed(problem)
    pairs = code[1:-1].strip()
    row = list(zeros)
    seen = set()
    at = 0
    while at < len(pairs):
        found = _PAIR.match(pairs, at)
        if not found:
            raise _Malformed(problem)
        position = int(found[1])
        at = found.end()
        if position in seen or position >= len(row):
            raise _Malformed(f"give each position once, from 0 to {len(row) - 1}: {position}.")
        seen.add(position)
        row[position] = _cell(found[2].strip())
    return row


def _words(text: str) -> list[str]:
    """Split at the commas that are outside quotes, and keep the quotes."""
    if "'" not in text and '"' not in text:
        return [part.strip() for part in text.split(",")]
    values = []
    at = 0
    while found := _VALUE.match(text, at):
        values.append(found[1] or found[2].strip())
        if not found[3]:
            return values
        at = found.end()
    raise _Malformed("a quotation mark is unclosed or misplaced. Mend the line.")


def _cell(word: str) -> str | None:
    return None if word in _MISSING else _unquote(word)


def _unquote(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    if not re.fullmatch(_QUOTED, word):
        raise _Malformed("a quotation mark is unclosed or misplaced. Mend the line.")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1])


def _column(attribute: _Attribute, texts: Array, lines: Array, path: Path) -> Cells:
    """Check the values against their declaration, and spell them as it does."""
    codes, distinct = pd.factorize(texts)
    values = list(distinct)
    match = matcher(attribute.values)
    for code, text in enumerate(distinct):
        position = match(text) if attribute.values else None
        if position is not None:
            values[code] = attribute.values[position]
            continue
        if attribute.values:
            problem = f"is not among the declared {listing(attribute.values)}. Correct either."
        elif attribute.numeric and not (is_number(text.strip(), ".") or is_gap(text.strip())):
            problem = "is not a number, as declared. Write ? if the value is missing."
        else:
            continue
        line = lines[np.argmax(codes == code)]
        raise InputError(f"{path}, line {line}, column {attribute.name!r}: {text[:60]!r} {problem}")
    # The declaration decides, so that a file in which some value never occurs is typed alike.
    numeric = attribute.numeric or are_distinct_numbers(set(attribute.values or distinct))
    return Cells(np.array([*values, None], object)[codes], declared=not numeric)
