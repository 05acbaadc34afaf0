"""Save a command's model in the format that the name given to -o asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ensprune._export.to_onnx import check_convertible, require_onnx, to_onnx
from ensprune._io.models import check_savable, model_format, save_model
from ensprune._io.output import atomic


def check_format(path: Path | None) -> None:
    """Refuse an unknown format, or one whose extra is missing, before anything is read."""
    if path is not None and _is_onnx(path):
        require_onnx()
    elif path is not None:
        model_format(path, "To export it, use .onnx.")


def model_saver(path: Path | None, parent: Any, X: Any) -> Callable[[Any], None]:
    """Check that a smaller `parent` could be saved, and return what saves it, if there is a path.

    An ONNX model is verified on X before anything is written.
    """
    if path is not None and _is_onnx(path):
        check_convertible(parent, X)
    elif path is not None:
        check_savable(parent, path)

    def save(model: Any) -> None:
        if path is not None and _is_onnx(path):
            exported = to_onnx(model, X).SerializeToString()
            with atomic(path) as temporary:
                temporary.write_bytes(exported)
        elif path is not None:
            save_model(model, path)

    return save


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"
