"""Load and save fitted models, in the format that a file's name says and in no other."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ensprune._adapters import files as native
from ensprune._adapters.foreign import as_model
from ensprune._adapters.nesting import models_in
from ensprune._adapters.registry import ADAPTERS, BY_SUFFIX
from ensprune._adapters.tasks import is_of_several_outputs, is_usable
from ensprune._io import model_pickle, model_skops
from ensprune._utils.atomic import atomic
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.limits import check_memory
from ensprune._utils.source import unreadable

_PICKLES = (".joblib", ".pkl", ".pickle")
_GENERAL = (*_PICKLES, ".skops")


def model_format(path: str | Path, advice: str = "") -> str:
    """Return the extension of a model file. Content never decides: a pickle runs code."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_GENERAL, *BY_SUFFIX):
        own = ", ".join(f"{name} for {adapter.title}" for name, adapter in BY_SUFFIX.items())
        raise InputError(
            f"{path} is not named as a model file. Use one of {', '.join(_GENERAL)}; or {own}. "
            f"{advice}".rstrip()
        )
    return suffix


def check_model_path(path: str | Path) -> None:
    """Refuse a name under which a scikit-learn model cannot be saved."""
    if Path(path).suffix.lower() not in _GENERAL:
        raise InputError(
            f"{path} is not named as a model file for scikit-learn. Use one of "
            f"{', '.join(_GENERAL)}."
        )


def check_savable(parent: Any, path: str | Path) -> None:
    """Refuse, before any work is done, a format that cannot hold a smaller `parent`."""
    suffix = model_format(path)
    if suffix == ".skops":
        model_skops.check(parent, Path(path))
    elif suffix not in _PICKLES:
        native.bare(parent, Path(path))


def load_model(path: str | Path, trust: Sequence[str] = ()) -> Any:
    """Load a model. `trust` names more types that a skops file may hold."""
    path = Path(path)
    if not trust and (
        (path.suffix.lower() == ".onnx" and path.is_file()) or (path / "MLmodel").is_file()
    ):
        return path  # `as_model` opens these.
    if path.suffix.lower() == ".onnx" and not path.exists():
        raise unreadable(path, FileNotFoundError(2, os.strerror(2)))
    suffix = model_format(path, "Check the order of the arguments, too.")
    if trust and suffix != ".skops":
        raise InputError(f"--trust is for .skops files, and would limit nothing in {path}.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error
    with file:
        check_memory(os.fstat(file.fileno()).st_size, f"Loading {path}", "Use a smaller model")
        if suffix in _PICKLES:
            return model_pickle.load(file, path)
        if suffix == ".skops":
            return model_skops.load(file, path, trust)
        return native.load(file.read(), path)


def load_fitted(path: Path, trust: Sequence[str] | None) -> Any:
    """Load a fitted classifier or regressor, or a list or dict of them."""
    with redirect_stdout(sys.stderr):  # A command's stdout is for its result alone.
        model = as_model(load_model(path, trust or ()))
    for adapter in ADAPTERS:
        adapter.log_to_stderr()
    for one in models_in(model) or [model]:
        if not (is_usable(one) or (one is model and is_of_several_outputs(one))):
            within = "" if one is model else f"{type(model).__name__} with a "
            raise UnsupportedError(
                f"{path} holds a {within}{type(one).__name__}, which is not a fitted classifier or "
                "regressor. Give a fitted ensemble, or a list or dict of fitted "
                "models only, or make one with 'ensprune train'."
            )
    return model


def save_model(model: Any, path: str | Path) -> None:
    """Save a model whole, or not at all."""
    path = Path(path)
    suffix = model_format(path)
    with atomic(path) as temporary, temporary.open("wb") as file:
        if suffix in _PICKLES:
            model_pickle.dump(model, file, path)
        else:
            file.write((model_skops if suffix == ".skops" else native).dumps(model, path))
