"""The table of targets, which is all that saving and the commands know of them."""

from pathlib import Path
from typing import Any

from ensprune._export.backend import Backend
from ensprune._export.to_c import CBackend
from ensprune._export.to_onnx import OnnxBackend

BACKENDS: list[type[Backend[Any]]] = [
    CBackend,
    OnnxBackend,
]


def backend_for(path: Path | None) -> type[Backend[Any]] | None:
    """Find the target that a file's name asks for, if any."""
    suffix = path and path.suffix.lower()
    return next((backend for backend in BACKENDS if backend.suffixes[0] == suffix), None)


def suffixes(option: str | None = None) -> str:
    """List for a message the suffixes of all targets, or of those that take an option."""
    return " or ".join(one.suffixes[0] for one in BACKENDS if option in (None, *one.options))
