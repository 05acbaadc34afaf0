"""A study's folder: what it was started with, and one file for each finished task."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ensprune._study.calibration import GRID, UNRECORDED_GRID, SearchGrid
from ensprune._study.spec import Spec
from ensprune._utils.atomic import write_text
from ensprune._utils.errors import InputError, warn

_VERSION = 1
_TASK_FILES = "*/[!.]*.json"  # below a data set's folder
Key = tuple[str, str, int | str]  # data set, learner, and the run or "search"


class Store:
    """Checks that the folder holds this same study, then reads and writes its tasks.

    Its `study` is the spec with the methods and the search that the folder was started with.
    `data` maps each data set's name to a digest of its values.
    """

    def __init__(self, folder: Path, study: Spec, data: dict[str, str]) -> None:
        self._folder = folder
        manifest = _read(folder / "study.json")
        has_tasks = any(folder.glob(f"tasks/*/{_TASK_FILES}"))
        if manifest is not None:
            started = _as_recorded(study, manifest["spec"])
            # Until it holds a task, a folder may be given to another study.
            study = started if has_tasks or started.meaning() == manifest["spec"] else study
        elif has_tasks:
            study = _as_its_tasks_show(study, folder, data)
        self.study = study
        meaning = study.meaning()
        self._bases = {name: _basis(meaning, digest) for name, digest in data.items()}
        known = manifest or {"spec": meaning, "data": {}}
        changes = list(_differences(known["spec"], meaning))
        changes += [
            f"the data set {name} has other values"
            for name, digest in data.items()
            if known["data"].get(name, digest) != digest
        ]
        if changes and has_tasks:
            more = f"; and {len(changes) - 5} more" if len(changes) > 5 else ""
            raise self._changed("; ".join(changes[:5]) + more)
        self._manifest: dict[str, Any] | None = {"spec": meaning, "data": {**known["data"], **data}}

    def get(self, key: Key) -> dict[str, Any] | None:
        """Return what is stored for a task, unless that is missing or damaged."""
        stored = _read(self._path(key))
        if stored is None or stored["task"] != list(key):
            return None
        if stored["basis"] != self._bases[key[0]]:
            raise self._changed(f"{self._path(key)} comes from another spec or other data")
        return dict(stored["result"])

    def put(self, key: Key, result: dict[str, Any]) -> None:
        """Store a task, whole or not at all."""
        if self._manifest is not None:  # only now, so that a refused study leaves no trace
            _write(self._manifest, self._folder / "study.json")
            self._manifest = None
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        _write({"task": key, "basis": self._bases[key[0]], "result": result}, path)

    def _path(self, key: Key) -> Path:
        return self._folder / "tasks" / key[0] / key[1] / f"{key[2]}.json"

    def _changed(self, cause: str) -> InputError:
        return InputError(
            f"{self._folder} holds a study that differs from this one: {cause}. Undo the change, "
            "or choose another output folder."
        )


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other studies out of it meanwhile."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"Cannot lock {folder}: another study is running there. Wait for it, or choose "
            "another output folder."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot use {folder} as the output folder: {error}.") from error
    try:
        yield
    finally:
        lock.release()


def _as_recorded(study: Spec, meaning: dict[str, Any]) -> Spec:
    search = meaning.get("search")
    grid = SearchGrid(tuple(search["train_shares"]), search["bags"]) if search else UNRECORDED_GRID
    return study.as_started(meaning["methods"], grid)


def _as_its_tasks_show(study: Spec, folder: Path, data: dict[str, str]) -> Spec:
    """Stand in for a lost study.json. A task lists its methods, and holds a digest of the rest."""
    if not study.searches and not any(variant.wildcard for variant in study.methods):
        return study  # It can be read in one way only.
    skipped = [variant.label for variant in study.methods if variant.lacks_extra]
    for name, digest in data.items():
        for task in filter(None, map(_read, (folder / "tasks" / name).glob(_TASK_FILES))):
            result = task["result"]
            labels = {*result.get("scores", ()), *result.get("errors", ()), *skipped}
            for started in study, *(study.as_started(labels, g) for g in (GRID, UNRECORDED_GRID)):
                if task["basis"] == _basis(started.meaning(), digest):
                    return started
    raise InputError(
        f"{folder} has lost its study.json, and holds no task that matches this spec and these "
        "data sets. Run it once as it was started, or choose another output folder."
    )


def _basis(meaning: dict[str, Any], data_digest: str) -> str:
    return _digest([_digest(meaning), data_digest])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _write(content: dict[str, Any], path: Path) -> None:
    content = {"version": _VERSION, **content}
    write_text(json.dumps({**content, "checksum": _digest(content)}) + "\n", path)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        content = {}
    if isinstance(version := content.get("version"), int) and version > _VERSION:
        raise InputError(f"{path} has version {version}, from a newer ensprune. Upgrade this one.")
    if content.pop("checksum", None) != _digest(content):
        warn(f"{path} is damaged, and will be made again.")
        return None
    return dict(content)


def _differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            place = f"{where}.{key}" if where else key
            if key in old and key in new:
                yield from _differences(old[key], new[key], place)
            else:
                yield f"{place} was {'added' if key in new else 'removed'}"
    elif _digest(old) != _digest(new):
        yield f"{where} was {json.dumps(old)} and is now {json.dumps(new)}"
