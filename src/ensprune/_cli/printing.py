"""Write results as plain text or strict JSON. Nothing here interprets markup."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ensprune._utils.text import printable


def say(text: str = "", indent: int = 0) -> None:
    """Print a paragraph on stdout, wrapped if that is a terminal."""
    margin = " " * indent
    text = margin + printable(text)
    if sys.stdout.isatty():
        width = max(20, min(shutil.get_terminal_size().columns, 100))
        text = textwrap.fill(
            text, width, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
        )
    print(text)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a header and its rows, without breaking any cell."""
    from ensprune._utils.tables import aligned

    print(aligned(rows, 10_000))


def json_text(result: Mapping[str, Any]) -> str:
    """Write one JSON object. A number that is not finite becomes null."""
    return json.dumps(_plain(result), indent=2, allow_nan=False) + "\n"


def print_json(**result: Any) -> None:
    """Print one JSON object."""
    print(json_text(result), end="")


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
