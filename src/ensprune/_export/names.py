"""The name that an export's files and functions bear."""

import re
from pathlib import Path

from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter


def check_name(name: str) -> None:
    """Refuse a name that not every language could put in an identifier."""
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"{parameter('name', name)} cannot be a name in code. Use an ASCII letter, and then "
            "letters, digits and underscores."
        )


def name_after(path: Path) -> str:
    """Name an export after its file: 2024-spam.c gives model_2024_spam."""
    name = re.sub("[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")
