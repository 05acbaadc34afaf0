"""A selection as JSON, so that it can be applied to other rows later."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np

from ensprune._pool.members import Members
from ensprune._pool.pool import Pool, PoolKind
from ensprune._utils.arrays import Array
from ensprune._utils.atomic import write_text
from ensprune._utils.errors import InputError, listing

_FORMAT = "ensprune-selection"
_VERSION = 1
NO_REPORT = (
    "Only a selection that select has just returned can report: one that was built by hand, "
    "loaded or pickled no longer has the predictions that chose it."
)


@dataclass(frozen=True)
class SavedSelection:
    """The members to combine, and how. `digest` recognises the rows that chose them."""

    kind: str
    classes: list[Any] | None
    names: list[str]
    weights: list[float]
    method: str
    metric: str
    target: str | None = None
    digest: str | None = None
    indices: list[int] | None = None  # positions in the pool, which had `n_members`
    n_members: int | None = None

    @classmethod
    def of(
        cls, pool: Pool, kept: Members, method: str, metric: str, target: str | None = None
    ) -> "SavedSelection":
        """Describe a selection so that it stands without its pool."""
        return cls(
            kind=pool.kind,
            classes=None if pool.classes is None else pool.classes.tolist(),
            names=list(kept.names),
            weights=kept.weights.tolist(),
            method=method,
            metric=metric,
            target=target,
            digest=digest(pool.combine(kept)),
            indices=kept.indices.tolist(),
            n_members=pool.n_members,
        )

    def saved(self) -> "SavedSelection":
        """This is all that a loaded selection knows of its origin."""
        return self

    def report(self) -> NoReturn:
        raise InputError(NO_REPORT)

    def write(self, path: str | Path) -> None:
        """Save as JSON. Classes that are whole floats become integers."""
        stored = self
        if self.classes and all(type(label) is float and label % 1 == 0 for label in self.classes):
            stored = replace(self, classes=[int(label) for label in self.classes])
        stored.check_savable()
        write_text(json.dumps(stored.to_dict(), indent=2) + "\n", path)

    def check_savable(self) -> None:
        """Refuse to write a file that could not be read."""
        if _faulty_key(self.to_dict()) == "classes":
            raise InputError(
                f"The classes {listing(self.classes or [])} cannot be saved. They must be all "
                "text, all whole numbers, or True and False."
            )

    def to_dict(self) -> dict[str, Any]:
        """Give the stored form."""
        return {"format": _FORMAT, "version": _VERSION, **asdict(self)}


def digest(output: Array) -> str:
    """Fingerprint a joint prediction, whatever the order of its rows."""
    values = np.sort(output.astype(np.float32), axis=0).astype("<f4")
    return hashlib.sha256(values.tobytes()).hexdigest()[:16]


def is_selection_name(path: Path) -> bool:
    """Whether a file of this name is JSON."""
    return path.name.lower().endswith((".json", ".json.gz"))


def is_selection(path: Path) -> bool:
    """Whether this is a saved selection rather than predictions."""
    if not path.is_file() or is_selection_name(path):  # a pipe can be read only once
        return is_selection_name(path) and not path.is_dir()
    with path.open("rb") as file:
        return file.read(64).lstrip().startswith(b"{")


def read_selection(path: Path) -> SavedSelection:
    """Read and check what `ensprune select` saved. Other keys, such as the report, are ignored."""
    from ensprune._utils.source import Source  # Beautiful Soup is slow to import

    text = Source(path).text()
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Save it again.") from error
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise InputError(f"{path} is not a selection. Make one with 'ensprune select -o FILE'.")
    version = stored.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(
            f"{path} has format version {version}, and this ensprune reads up to {_VERSION}. "
            "Upgrade ensprune."
        )
    if key := _faulty_key(stored):
        raise InputError(f"{path} has no valid {key!r}. Save the selection again.")
    return SavedSelection(*(stored.get(field.name) for field in fields(SavedSelection)))  # type: ignore[arg-type]


def _faulty_key(stored: dict[str, Any]) -> str | None:
    kind, classes, names, weights = map(stored.get, ["kind", "classes", "names", "weights"])
    of_one_type = any(_distinct(classes, label_type) for label_type in (str, int, bool))
    labels = of_one_type and classes == sorted(classes or [])
    valid = {
        "version": stored.get("version") == _VERSION,
        "kind": kind in get_args(PoolKind),
        "classes": classes is None if kind == "values" else labels,
        "names": _distinct(names, str),
        "weights": isinstance(weights, list)
        and isinstance(names, list)
        and len(weights) == len(names)
        and all(type(weight) in (int, float) and 0 <= weight < math.inf for weight in weights)
        and any(weights),
        "method": isinstance(stored.get("method"), str),
        "metric": isinstance(stored.get("metric"), str),
        "target": isinstance(stored.get("target"), str | None),
        "indices": _are_positions(stored.get("indices"), stored.get("n_members"), names),
    }
    return next((key for key, fine in valid.items() if not fine), None)


def _are_positions(indices: Any, n_members: Any, names: Any) -> bool:
    if indices is None:
        return n_members is None
    if not (_distinct(indices, int) and type(n_members) is int and isinstance(names, list)):
        return False
    return len(indices) == len(names) and 0 <= min(indices) <= max(indices) < n_members


def _distinct(values: Any, kind: type) -> bool:
    typed = isinstance(values, list) and all(type(value) is kind for value in values)
    return typed and 0 < len(set(values)) == len(values)
