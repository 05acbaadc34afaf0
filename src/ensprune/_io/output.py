"""Atomic writes, which refuse to replace a file that was read."""

import csv
import gzip
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensprune._io.cells import protect
from ensprune._utils.errors import InputError
from ensprune._utils.text import printable

if TYPE_CHECKING:
    import pandas as pd

_NOT_PLAIN = re.compile(r"[^\t\n -~]+")
# Other programs choose their reader by these endings, and would choke on CSV.
_OTHER_FORMATS = re.compile(
    r"\.(xlsx?|ods|parquet|feather|jsonl?|np[yz]|zip|bz2|xz|zst|joblib|pkl|pickle|skops|ubj|onnx)$"
)


def check_output(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    path = Path(path)
    with _reporting(path):
        target = _target(path)
        for source in inputs:
            if source is not None and _same_file(target, Path(source)):
                raise InputError(f"Writing {path} would overwrite {source}. Choose another name.")
        _create_beside(target).unlink()


def check_outputs(output: Path | None, page: Path | None, inputs: Iterable[Path | None]) -> None:
    """Check the paths for a command's result and for its report."""
    inputs = list(inputs)
    if output is not None:
        check_output(output, inputs)
    if page is not None:
        check_output(page, [*inputs, output])
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report writes a web page. End the name {page} in .html.")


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


def write_text(text: str, path: str | Path) -> None:
    """Write UTF-8 text, gzipped if the name ends in .gz."""
    data = text.encode(errors="backslashreplace")
    packed = Path(path).suffix.lower() == ".gz"
    with atomic(path) as temporary:
        temporary.write_bytes(gzip.compress(data, compresslevel=6, mtime=0) if packed else data)


@dataclass(frozen=True)
class Predicted:
    """A model's or a selection's answers for the rows of a file."""

    predictions: Any
    probabilities: Any
    classes: Any
    id_column: str | None = None
    ids: Any = None

    def table(self) -> "pd.DataFrame":
        """Lay out any IDs, the predictions, and a column for each class's probability."""
        import pandas as pd

        columns = {"prediction": self.predictions}
        if self.probabilities is not None:
            titles = [f"probability_{label}" for label in self.classes]
            columns.update(zip(titles, self.probabilities.T, strict=True))
        table = pd.DataFrame(columns)
        if self.id_column is not None:
            table.insert(0, self.id_column, self.ids, allow_duplicates=True)
        return table


def check_table_path(path: str | Path) -> None:
    """Refuse a name that promises another format than delimited text."""
    if str(path) == "-":
        raise InputError("To print the predictions, leave out -o.")
    if other := _OTHER_FORMATS.search(Path(path).name.lower().removesuffix(".gz")):
        raise InputError(f"Cannot write {path} as {other[0]}. Use .csv, .tsv or .csv.gz.")


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write CSV, or TSV if the name ends in .tsv or .tab; either may add .gz."""
    check_table_path(path)
    name = Path(path).name.lower().removesuffix(".gz")
    write_text(_delimited(frame, "\t" if name.endswith((".tsv", ".tab")) else ","), path)


def table_text(frame: "pd.DataFrame") -> str:
    """Return CSV for a terminal or a pipe, with the characters that a terminal obeys spelt out."""
    return _NOT_PLAIN.sub(lambda found: printable(found[0]), _delimited(frame, ","))


def _delimited(frame: "pd.DataFrame", delimiter: str) -> str:
    def safe(value: Any) -> Any:
        return protect(value) if isinstance(value, str) else value

    frame = frame.rename(columns=safe)
    texts = [name for name in frame.columns if isinstance(name, str)]
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            values = [safe(value) for value in frame.iloc[:, position].tolist()]
            frame.isetitem(position, type(frame)({0: values}, frame.index, dtype=object)[0])
            texts += {value for value in values if isinstance(value, str)}
    # A reader that took one of these for the delimiter would split a cell, or expose a formula.
    rivals = set(",;|\t\r") - {delimiter}
    risky = any(rivals.intersection(text) or text.count(" ") > 1 for text in texts)
    quoting = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
    return str(frame.to_csv(index=False, sep=delimiter, lineterminator="\n", quoting=quoting))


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
