"""Find a study's data sets, and turn each into numbers."""

import hashlib
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from ensprune._io.tables import Table, read_table
from ensprune._study.spec import Source
from ensprune._utils.arrays import Array, Floats, Indices
from ensprune._utils.errors import InputError, listing

_FORMATS = (".csv", ".tsv", ".data", ".txt", ".arff", ".dat", ".parquet", ".xlsx")
_ENDINGS = [end + gz for end in _FORMATS for gz in ("", ".gz")]
_DECLARED = (".dat", ".arff")  # KEEL's and Weka's files, which declare their columns
_MOST_CATEGORIES = 200
MOST_BYTES = 100_000_000  # of a download, or of a table in a zip archive


@dataclass(frozen=True, eq=False)
class Data:
    """Features, with NaN where one is missing, and classes as codes."""

    X: Floats
    y: Indices

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    def digest(self) -> str:
        """Identify the values, however their file was packed or its lines were ended."""
        table = np.column_stack([self.X, self.y]).astype("<f8")
        return hashlib.sha256(str(table.shape).encode() + table.tobytes()).hexdigest()


def find(folder: Path, name: str, source: Source, aliases: Sequence[str] = ()) -> Path | None:
    """Return a data set's file: under its own name, else in an archive or under an alias."""
    if source.file:
        return _only(folder, name, [source.file])
    published = [alias + end + gz for alias in aliases for end in _DECLARED for gz in ("", ".gz")]
    return (
        _only(folder, name, [name + end for end in _ENDINGS])
        or _only(folder, name, published)
        or _only(folder, name, [f"{stem}.zip" for stem in (name, *aliases)])
    )


def _only(folder: Path, name: str, files: list[str]) -> Path | None:
    found = [folder / file for file in files if (folder / file).is_file()]
    if len(found) > 1:
        raise InputError(
            f"The data set {name} could be any of {listing(map(str, found))}. Keep one, or name "
            "it as the set's `file`."
        )
    return found[0] if found else None


def read(path: Path, source: Source) -> Data:
    """Read a table. A column of text becomes one column of 0 and 1 for each of its values."""
    try:
        return _read(path, source)
    except InputError as error:
        if not re.search(r" --[a-z]", str(error)):
            raise
        raise InputError(
            f"{error} A study takes such an option as a key of the data set in its spec, as in "
            'decimal = "," or header = false.'
        ) from error


def _read(path: Path, source: Source) -> Data:
    table = open_table(path, source)
    target = table.target(source.target or None)
    y = table.labels(target)
    classes = np.unique(y)
    if not 2 <= len(classes) <= max(2, len(y) // 2):
        raise InputError(
            f"{path}: the column {target!r} has {len(classes)} distinct values in {len(y)} rows, "
            "so it cannot be the class. Name the right column as the data set's `target`."
        )
    features = table.features([target, *source.drop])
    for name, count in features.select_dtypes(exclude="number").nunique().items():
        if count > _MOST_CATEGORIES:
            raise InputError(
                f"{path}: the text column {name!r} has {count} distinct values, too many to "
                "encode. List it in the data set's `drop`."
            )
    return encode(features, y)


def encode(features: pd.DataFrame, labels: Array) -> Data:
    """Turn text into columns of 0 and 1, and labels into codes."""
    X = pd.get_dummies(features).to_numpy(float)
    return Data(np.ascontiguousarray(X), np.unique(labels, return_inverse=True)[1])


def open_table(path: Path, source: Source) -> Table:
    """Read a table, or the one KEEL or ARFF file in a zip archive, as KEEL publishes them."""
    if path.suffix.lower() != ".zip":
        return read_table(path, source.reading)
    with TemporaryDirectory() as folder:
        return read_table(_unpack(path, Path(folder)), source.reading)


def _unpack(path: Path, folder: Path) -> Path:
    try:
        with ZipFile(path) as archive:
            tables = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(_DECLARED)
                and not member.filename.startswith("__MACOSX/")
            ]
            if len(tables) != 1:
                raise InputError(
                    f"{path} holds {len(tables)} .dat or .arff files. Give the archive of the "
                    "whole data set, which has one, and not that of its folds."
                )
            if tables[0].file_size > MOST_BYTES:
                raise InputError(f"{path} unpacks to over {MOST_BYTES:,} bytes. Unpack it first.")
            return Path(archive.extract(tables[0], folder))
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password
        raise InputError(f"{path} cannot be read as a zip archive: {error}.") from error
