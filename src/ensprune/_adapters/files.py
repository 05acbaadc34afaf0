"""The libraries' own model files, which hold a bare booster."""

from pathlib import Path
from typing import Any

import numpy as np

from ensprune._adapters.registry import BY_SUFFIX, TARGETS, adapter_for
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
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is cut short, damaged or not a model of {name} ({reason:.200}). Copy it "
            f"again, or write it with {name}'s save_model. Check the order of the arguments, too."
        ) from error


def library_for(path: Path | None, model: Any) -> str | None:
    """Name the library that a model must be converted into, to be saved under such a name."""
    adapter = None if path is None else BY_SUFFIX.get(path.suffix.lower())
    if adapter is None or adapter.package not in TARGETS:
        return None
    final = unwrap(model).final
    own = adapter.trees(final) if adapter.defines(final) else None
    # A forest's replacement would be clipped by a wrapper, which such a file cannot hold.
    clipped = own is not None and own.averaged and own.task.regression
    return None if adapter.defines(final) and not clipped else adapter.package


def bare(model: Any, path: Path) -> Any:
    """Return the booster in `model`, or refuse if a file of it alone would predict otherwise."""
    adapter = BY_SUFFIX[path.suffix.lower()]
    parts = unwrap(model)
    classes = adapter_for(parts.final).classes(parts.final)
    if not adapter.defines(parts.final):
        reason = f"this is a {type(parts.final).__name__}"
    elif parts.steps:
        reason = f"would lose the Pipeline's steps {listing(step for step, _ in parts.steps)}"
    elif parts.threshold or parts.transformers:
        reason = f"would lose the {'threshold' if parts.threshold else 'transform of the target'}"
    elif parts.bounds:
        reason = "would lose the bounds on its predictions"
    elif classes is not None and not (adapter.file_holds_labels or _are_codes(classes)):
        reason = f"would turn the labels {listing(classes)} into 0, 1 and so on"
    elif lost := adapter.lost_in_file(parts.final):
        reason = f"would forget {lost}"
    else:
        return parts.final
    raise InputError(
        f"Cannot save to {path}: such a file holds only {adapter.title}'s trees, and {reason}. "
        "Save it as .skops or .joblib."
    )


def dumps(model: Any, path: Path) -> bytes:
    """Return the file that the library's own save_model would write."""
    suffix = path.suffix.lower()
    return BY_SUFFIX[suffix].dumps(bare(model, path), suffix)


def _are_codes(labels: Any) -> bool:
    return labels.dtype.kind in "iuf" and np.array_equal(labels, np.arange(len(labels)))
