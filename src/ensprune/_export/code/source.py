"""Fill a language's template from a Program."""

import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2

from ensprune import __version__
from ensprune._export.branches import Branches
from ensprune._export.code.syntax import Syntax
from ensprune._export.code.tables import MEANINGS, as_check, feature_tables, layer_tables
from ensprune._export.code.trees import TreeCode
from ensprune._export.program import Program
from ensprune._export.templates import templates_of
from ensprune._export.text import TIE, category_names, column_names, labels_of, refusals_of
from ensprune._network import Network

_WIDTH = 88
_MOST_IN_A_STRING = 10_000  # characters, each of which may take 6 of Java's 65,535 bytes


def render(template: str, **context: Any) -> str:
    """Fill one of the templates."""
    return _templates().get_template(f"{template}.jinja").render(context)


def context_of(program: Program, syntax: Syntax) -> dict[str, Any]:
    """Gather what a template needs."""
    body = program.body
    branches = None if isinstance(body, Network) else Branches(program)
    features = branches.slots if branches else program.features
    slots = [*features, *map(as_check, refusals_of(program))]
    inputs = [slot.input for slot in slots]
    tables = feature_tables(slots)
    reads_row = not tables  # Then a row of numbers serves as x, without a copy.
    trees = None
    if branches:
        trees = TreeCode(branches, inputs if reads_row else list(range(len(slots))), syntax)
        tables |= trees.tables
    elif isinstance(body, Network):
        tables |= layer_tables(body)
    task = program.task
    outputs = program.ending.outputs

    def spelt(operations: Iterable[tuple[str, float]]) -> list[str]:
        return [syntax.operations[name].format(syntax.number(float(by))) for name, by in operations]

    return {
        "program": program,
        "task": task,
        "link": program.link,
        "version": __version__,
        "syntax": syntax,
        "columns": column_names(program.inputs),
        "categories": category_names(program.inputs),
        "classes": labels_of(task),
        "inputs": inputs,
        "reads_row": reads_row,
        "required": [
            place
            for place, slot in enumerate(slots)
            if place >= len(features) or (slot.line and slot.line.missing is None)
        ],
        "tables": tables,
        "meanings": {name: MEANINGS[name.partition("_")[0]] for name in tables},
        "trees": trees,
        "network": body if isinstance(body, Network) else None,
        "base": program.trees.base.astype(float).tolist() if trees else [],
        "operations": spelt(program.ending.operations()) if task.regression else [],
        "outputs": outputs,
        "each_output": [spelt(output.operations) for output in outputs],
        "labelled": bool(outputs and outputs[0].classes),
        "sigmoid": program.link == "sigmoid"
        or any(("sigmoid", 0) in one.operations for one in outputs),
        "tie": TIE if task.link == "mean" else 0,
    }


def _wrapped(items: Iterable[str], indent: str, separator: str = ", ") -> str:
    """Join some items, as many to a line as fit. The first line is not indented."""
    lines = [""]
    for item in items:
        if lines[-1] and len(indent + lines[-1] + item) > _WIDTH:
            lines.append("")
        lines[-1] += item + separator
    return f"\n{indent}".join(line.rstrip() for line in lines).removesuffix(separator.rstrip())


def _pieces(text: str) -> list[list[str]]:
    """Cut a long text into strings that Java can hold, and each of those into lines."""
    cut = textwrap.TextWrapper(
        _WIDTH,
        expand_tabs=False,
        replace_whitespace=False,
        drop_whitespace=False,
        break_on_hyphens=False,
    )
    starts = range(0, len(text), _MOST_IN_A_STRING)
    return [cut.wrap(text[at : at + _MOST_IN_A_STRING]) for at in starts] or [[""]]


def _separator(texts: list[str]) -> str:
    """Find a character that none of some texts holds."""
    used = set("".join(texts))
    return next(letter for letter in map(chr, range(ord("|"), 0xD800)) if letter not in used)


@cache
def _templates() -> jinja2.Environment:
    environment = templates_of(__package__)
    environment.filters.update(
        wrapped=_wrapped,
        pieces=_pieces,
        separator=_separator,
        each=lambda items, spell: map(spell, items),
    )
    return environment
