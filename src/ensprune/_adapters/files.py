"""The libraries' own model files, which hold a bare booster."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ensprune._adapters.registry import ADAPTERS, BY_SUFFIX, TARGETS, adapter_for
from ensprune._adapters.tasks import classes_of
from ensprune._adapters.wrappers import unwrap
from ensprune._utils.errors import InputError, listing, require


def load(data: bytes, path: Path) -> Any:
    """Read a file in the format that its name says."""
    suffix = path.suffix.lower()
    adapter = BY_SUFFIX[suffix]
    name = adapter.title
    require(adapter.package, adapter.extra, f"Reading {path} as a model of {name}")
    try:
        return adapter.load(data, suffix)
    except MemoryError:
        raise
    except Exception as error:
        _refuse_dump(data, path)
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is cut short, damaged or not a model of {name} ({reason:.200}). Copy it "
            f"again, or write it with {name}'s save_model. Check the order of the arguments, too."
        ) from error


def _refuse_dump(data: bytes, path: Path) -> None:
    """Name a sound file that a library wrote for another purpose than to load it."""
    for adapter in ADAPTERS:
        for title, pattern in adapter.dumps_for_reading.items():
            if re.search(pattern, data):
                raise InputError(
                    f"{path} is {adapter.title}'s {title}, which ensprune does not read. Save the "
                    f"model as {adapter.suffixes[0]} with {adapter.title}'s save_model."
                )


def library_for(path: Path | None, model: Any, into: str | None = None) -> str | None:
    """Name the library that a model must be converted into, to be saved under such a name.

    A conversion may renumber labels that the file cannot hold, so those are refused here.
    """
    adapter = None if path is None else BY_SUFFIX.get(path.suffix.lower())
    if adapter is None or adapter.package not in TARGETS:
        return into
    final = unwrap(model).final
    own = adapter.trees(final) if adapter.defines(final) else None
    # A forest's replacement would be clipped by a wrapper, which such a file cannot hold.
    clipped = own is not None and own.averaged and own.task.regression
    if adapter.defines(final) and not clipped:
        return into
    classes = classes_of(model)
    if path is not None and classes is not None and not _are_codes(np.sort(classes)):
        raise _cannot_save(path, _renumbering(classes))
    return into or adapter.package


def bare(model: Any, path: Path) -> Any:
    """Return the booster in `model`, or refuse if a file of it alone would predict otherwise."""
    adapter = BY_SUFFIX[path.suffix.lower()]
    parts = unwrap(model)
    classes = adapter_for(parts.final).classes(parts.final)
    if not adapter.defines(parts.final):
        reason = f"this is a {type(parts.final).__name__}"
    elif parts.steps:
        reason = f"would lose the Pipeline's steps {listing(step for step, _ in parts.steps)}"
    elif parts.threshold != unwrap(parts.final).threshold or parts.transformers:
        reason = f"would lose the {'threshold' if parts.threshold else 'transform of the target'}"
    elif parts.bounds:
        reason = "would lose the bounds on its predictions"
    elif classes is not None and not (adapter.file_holds_labels or _are_codes(classes)):
        reason = _renumbering(classes)
    elif lost := adapter.lost_in_file(parts.final):
        reason = f"would forget {lost}"
    else:
        return parts.final
    raise _cannot_save(path, reason)


def _cannot_save(path: Path, reason: str) -> InputError:
    title = BY_SUFFIX[path.suffix.lower()].title
    return InputError(
        f"Cannot save to {path}: such a file holds only {title}'s trees, and {reason}. "
        "Save it as .skops or .joblib."
    )


def _renumbering(labels: Any) -> str:
    return f"would turn the labels {listing(labels)} into 0, 1 and so on"


def dumps(model: Any, path: Path) -> bytes:
    """Return the file that the library's own save_model would write."""
    suffix = path.suffix.lower()
    return BY_SUFFIX[suffix].dumps(bare(model, path), suffix)


def _are_codes(labels: Any) -> bool:
    return labels.dtype.kind in "iuf" and np.array_equal(labels, np.arange(len(labels)))
