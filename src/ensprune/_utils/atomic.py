"""Atomic writes, which refuse to replace a file that was read."""

import gzip
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ensprune._utils.errors import InputError


def check_output(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    path = Path(path)
    with _reporting(path):
        target = _target(path)
        for source in inputs:
            if source is not None and _same_file(target, Path(source)):
                raise InputError(f"Writing {path} would overwrite {source}. Choose another name.")
        _create_beside(target).unlink()


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary file, and move it to `path` if the block ends without an error."""
    path = Path(path)
    with _reporting(path):
        target = _target(path)
        temporary = _create_beside(target)
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            # Some file systems report a full disk only now.
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write files that belong together. None is replaced until all have been written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(atomic(path)).write_bytes(content)


def write_into(folder: str | Path, contents: Mapping[str, bytes]) -> None:
    """Write some files by their names into a folder, which is made if need be."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    write_together({Path(folder, name): content for name, content in contents.items()})


def _target(path: Path) -> Path:
    """Return the file that writing to `path` replaces: a link is followed, and stays a link."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe. Name an ordinary file to write.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another name, or change its permissions.")
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    return target


def _same_file(target: Path, source: Path) -> bool:
    if target.exists() and source.exists():
        return target.samefile(source)
    return target == Path(os.path.realpath(source))


def _create_beside(target: Path) -> Path:
    # Not tempfile, whose files only their owner may read. Writers pick a format by the suffix.
    temporary = target.with_name(f".ensprune-{secrets.token_hex(6)}{target.suffix[:20]}")
    temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. "
            "Check the space and permissions there, or choose another place."
        ) from error


def write_text(text: str, path: str | Path) -> None:
    """Write UTF-8 text, gzipped if the name ends in .gz."""
    data = text.encode(errors="backslashreplace")
    packed = Path(path).suffix.lower() == ".gz"
    with atomic(path) as temporary:
        temporary.write_bytes(gzip.compress(data, compresslevel=6, mtime=0) if packed else data)
