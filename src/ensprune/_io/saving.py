"""Save a model in the format that its file's name asks for."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ensprune._export.backends import backend_for, suffixes
from ensprune._export.export import check_exportable, export
from ensprune._io.matching import with_integers
from ensprune._io.models import check_savable, model_format, save_model
from ensprune._utils.atomic import check_output, write_together
from ensprune._utils.errors import InputError


class ModelOutput:
    """Where a model is to go, if anywhere. Each check comes as early as it can.

    `inputs` are the files that must not be replaced. `options` are for an export's backend, and
    None where they were not given.
    """

    def __init__(
        self, path: Path | None, inputs: Iterable[Path | None] = (), **options: Any
    ) -> None:
        self.paths = [] if path is None else [path]
        self.remark = ""  # what an export says of itself, once it is saved
        self.summary: dict[str, Any] = {}  # the same, for JSON
        self._backend = None
        kind = backend_for(path)
        options = {name: value for name, value in options.items() if value is not None}
        for name in options:
            if kind is None or name not in kind.options:
                raise InputError(f"--{name} needs -o with a name that ends in {suffixes(name)}.")
        if path is not None and kind is not None:
            self._backend = kind.for_file(path, **options)
            self.paths += map(path.with_suffix, kind.companions)
        elif path is not None:
            model_format(path, f"To export it, use {suffixes()}.")
        for beside in self.paths[1:]:
            check_output(beside, inputs)

    def check(self, parent: Any, X: Any) -> None:
        """Refuse a format that could not hold a smaller `parent`, if one is known."""
        if parent is None:
            return
        if self._backend is not None:
            check_exportable(self._backend, parent, X)
        elif self.paths:
            check_savable(parent, self.paths[0])

    def save(self, model: Any, X: Any) -> None:
        """Write the model. An export is first verified on X."""
        if self._backend is not None:
            X = with_integers(X) if "device" in self._backend.options else X
            rendered = export(self._backend, model, X)
            write_together(dict(zip(self.paths, rendered.files, strict=True)))
            self.remark = rendered.remark
            self.summary = rendered.summary
        elif self.paths:
            save_model(model, self.paths[0])
