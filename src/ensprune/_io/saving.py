"""Save a model in the format that its file's name asks for."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ensprune._export import to_c, to_onnx
from ensprune._io.models import check_savable, model_format, save_model
from ensprune._utils.atomic import atomic, check_output, write_together
from ensprune._utils.errors import InputError


class ModelOutput:
    """Where a model is to go, if anywhere. Each check comes as early as it can.

    `layout` and `name` are those of C code, and `inputs` the files that must not be replaced.
    """

    def __init__(
        self,
        path: Path | None,
        inputs: Iterable[Path | None] = (),
        layout: str | None = None,
        name: str | None = None,
    ) -> None:
        self._path = path
        self._suffix = "" if path is None else path.suffix.lower()
        self._layout = layout or "fast"
        self._name = name
        self.code: to_c.CCode | None = None  # once it is saved
        if path is not None and self._suffix == ".c":
            self._name = _c_name(path) if name is None else name
            to_c.check_options(self._name, self._layout)
            check_output(path.with_suffix(".h"), inputs)
        elif layout is not None or name is not None:
            flag = "--name" if layout is None else "--layout"
            raise InputError(f"{flag} is for C code. Add -o with a name that ends in .c.")
        elif self._suffix == ".onnx":
            to_onnx.require_onnx()
        elif path is not None:
            model_format(path, "To export it, use .c or .onnx.")

    def check(self, parent: Any, X: Any) -> None:
        """Refuse a format that could not hold a smaller `parent`."""
        if self._suffix == ".c":
            to_c.check_convertible(parent, X)
        elif self._suffix == ".onnx":
            to_onnx.check_convertible(parent, X)
        elif self._path is not None:
            check_savable(parent, self._path)

    def save(self, model: Any, X: Any) -> None:
        """Write the model. An export is first verified on X."""
        path = self._path
        if path is None:
            return
        if self._name is not None:
            code = to_c.to_c(model, X, name=self._name, layout=self._layout)
            write_together({path: code.source, path.with_suffix(".h"): code.header})
            self.code = code
        elif self._suffix == ".onnx":
            exported = to_onnx.to_onnx(model, X).SerializeToString()
            with atomic(path) as temporary:
                temporary.write_bytes(exported)
        else:
            save_model(model, path)


def _c_name(path: Path) -> str:
    """Make a name for C functions from a file's: 2024-spam.c gives model_2024_spam."""
    name = re.sub("[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")
