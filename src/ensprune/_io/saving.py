"""Save a smaller model in the format that its file's name asks for."""

from pathlib import Path
from typing import Any

from ensprune._export.to_onnx import check_convertible, require_onnx, to_onnx
from ensprune._io.models import check_savable, model_format, save_model
from ensprune._io.output import atomic


class ModelOutput:
    """Where a model is to go, if anywhere. Each check comes as early as it can."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._is_onnx = path is not None and path.suffix.lower() == ".onnx"
        if self._is_onnx:
            require_onnx()
        elif path is not None:
            model_format(path, "To export it, use .onnx.")

    def check(self, parent: Any, X: Any) -> None:
        """Refuse a format that could not hold a smaller `parent`."""
        if self._is_onnx:
            check_convertible(parent, X)
        elif self._path is not None:
            check_savable(parent, self._path)

    def save(self, model: Any, X: Any) -> None:
        """Write the model. An ONNX model is first verified on X."""
        if self._path is not None and self._is_onnx:
            exported = to_onnx(model, X).SerializeToString()
            with atomic(self._path) as temporary:
                temporary.write_bytes(exported)
        elif self._path is not None:
            save_model(model, self._path)
