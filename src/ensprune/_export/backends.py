"""The table of targets, which is all that saving and the commands know of them."""

from pathlib import Path
from typing import Any

from ensprune._export.backend import Backend
from ensprune._export.to_c import CBackend
from ensprune._export.to_code import LANGUAGES
from ensprune._export.to_onnx import OnnxBackend
from ensprune._export.to_sql import SqlBackend

BACKENDS: list[type[Backend[Any]]] = [
    CBackend,
    OnnxBackend,
    SqlBackend,
    *LANGUAGES.values(),
]


def backend_for(path: Path | None) -> type[Backend[Any]] | None:
    """Find the target that a file's name asks for, if any."""
    suffix = path and path.suffix.lower()
    return next((backend for backend in BACKENDS if suffix in backend.suffixes), None)


def suffixes(option: str | None = None) -> str:
    """List for a message the suffixes of all targets, or of those that take an option."""
    taking = [backend for backend in BACKENDS if option in (None, *backend.options)]
    *others, last = (suffix for backend in taking for suffix in backend.suffixes)
    return f"{', '.join(others)} or {last}" if others else last
