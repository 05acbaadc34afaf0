"""Explain what goes wrong when Python objects are restored from a file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from ensprune._adapters.registry import extra_for
from ensprune._utils.errors import EnspruneError, InputError, warn


@contextmanager
def restoring(path: Path) -> Iterator[None]:
    """Turn any failure in the block into a message, and check scikit-learn's version."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        try:
            yield
        except EnspruneError:
            raise
        except Exception as error:  # Restoring can fail with any exception at all.
            _saved_version(caught, path)
            raise _explain(error, path) from error
    if version := _saved_version(caught, path):
        warn(f"{path} was saved by scikit-learn {version}, and this is {sklearn.__version__}.")
    for other in caught:
        if not isinstance(other.message, InconsistentVersionWarning):
            warnings.warn(other.message, stacklevel=2)


def check_version(saved: str, path: Path) -> None:
    """Refuse a file whose scikit-learn differs from ours by more than the patch number.

    Between minor versions the meaning of stored trees has changed, with no error on loading.
    """
    if saved.split(".")[:2] != sklearn.__version__.split(".")[:2]:
        raise InputError(
            f"{path} was saved by scikit-learn {saved}, and this is {sklearn.__version__}, "
            f"which may misread it. Run pip install scikit-learn=={saved} (ensprune needs "
            "1.6 or later), or train the model again with this version."
        )


def _saved_version(caught: list[warnings.WarningMessage], path: Path) -> str | None:
    saved = None
    for warning in caught:
        if isinstance(warning.message, InconsistentVersionWarning):
            saved = str(getattr(warning.message, "original_sklearn_version", ""))
            check_version(saved, path)
    return saved


def _explain(error: Exception, path: Path) -> InputError:
    if isinstance(error, MemoryError):
        return InputError(f"{path} is damaged, or does not fit in memory. Check its size.")
    # A line of text that starts with "c" or "i" reads as an order to import the rest of it.
    module = error.name if isinstance(error, ImportError) else None
    plausible = all(part.isidentifier() for part in (module or "unknown").split("."))
    if isinstance(error, ImportError | AttributeError) and plausible:
        if "__main__" in str(error):
            advice = (
                "It uses code from the script that saved it. Move that code to a module on "
                "PYTHONPATH, and save the model again."
            )
        elif extra := extra_for(module or ""):
            advice = f'Install the extra: run pip install ".[{extra}]" in a clone of ensprune.'
        elif any(name in str(error) for name in ("sklearn", "numpy")):
            advice = "Install the versions of scikit-learn and NumPy that saved it, or train again."
        else:
            advice = "Install the package that provides it, or put your module on PYTHONPATH."
        return InputError(f"{path} needs code that is missing here ({error}). {advice}")
    return InputError(
        f"{path} is cut short, damaged or not a model ({type(error).__name__}: {error!s:.200}). "
        "Copy it again, or save the model again in the format that its name says."
    )
