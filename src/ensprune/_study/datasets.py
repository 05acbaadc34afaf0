"""Find a study's data sets, and turn each into numbers."""

import hashlib
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import pandas as pd

from ensprune._io.tables import read_table
from ensprune._study.spec import DatasetSpec
from ensprune._utils.arrays import Array, Floats, Indices
from ensprune._utils.errors import InputError, listing
from ensprune._utils.text import counted

_FORMATS = (".csv", ".tsv", ".data", ".txt", ".arff", ".dat", ".parquet", ".xlsx")
_ENDINGS = [end + gz for end in _FORMATS for gz in ("", ".gz")]
_DECLARED = (".dat", ".arff")  # KEEL's and Weka's files, which declare their columns
_FOLDS = ("-10-fold.zip", "-5-fold.zip")  # KEEL's archives for cross-validation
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


def find(folder: Path, name: str, source: DatasetSpec, aliases: Sequence[str] = ()) -> Path | None:
    """Return a data set's file: under its own name, else in an archive or under an alias."""
    if source.file:
        return _only(folder, name, [source.file])
    choices = [
        [name + end for end in _ENDINGS],
        [alias + end + gz for alias in aliases for end in _DECLARED for gz in ("", ".gz")],
        *([stem + end for stem in (name, *aliases)] for end in (".zip", *_FOLDS)),
    ]
    return next(filter(None, (_only(folder, name, files) for files in choices)), None)


def _only(folder: Path, name: str, files: list[str]) -> Path | None:
    found = [folder / file for file in files if (folder / file).is_file()]
    if len(found) > 1:
        raise InputError(
            f"The data set {name} could be any of {listing(map(str, found))}. Keep one, or name "
            "it as the set's `file`."
        )
    return found[0] if found else None


def read(path: Path, source: DatasetSpec) -> Data:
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


def _read(path: Path, source: DatasetSpec) -> Data:
    target, features, y = read_rows([path], source)
    classes = np.unique(y)
    if not 2 <= len(classes) <= max(2, len(y) // 2):
        raise InputError(
            f"{path}: the column {target!r} has {len(classes)} distinct values in {len(y)} rows, "
            "so it cannot be the class. Name the right column as the data set's `target`."
        )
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


def read_rows(paths: Sequence[Path], source: DatasetSpec) -> tuple[str, pd.DataFrame, Array]:
    """Join the rows of tables or archives. Return the class column's name, features and labels."""
    features = []
    labels = []
    for path in paths:
        with _unpacked(path) as files:
            for file in files:
                table = read_table(file, source.reading)
                target = table.target(source.target or None)
                labels.append(table.labels(target))
                features.append(table.features([target, *source.drop]))
    same_labels = len({part.dtype.kind for part in labels}) == 1
    if not same_labels or len({tuple(part.columns) for part in features}) > 1:
        raise InputError(f"The tables of {listing(map(str, paths))} differ in their columns.")
    return target, pd.concat(features, ignore_index=True), np.concatenate(labels)


@contextmanager
def scratch_folder(shown_as: str) -> Iterator[Path]:
    """Give a temporary folder. An error about a file in it names where the file came from."""
    with TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except InputError as error:
            raise InputError(str(error).replace(folder, shown_as)) from error


@contextmanager
def _unpacked(path: Path) -> Iterator[list[Path]]:
    """Give the file itself or, for a zip archive, the files in it that hold the data set."""
    if path.suffix.lower() != ".zip":
        yield [path]
        return
    with scratch_folder(str(path)) as folder:
        try:
            with ZipFile(path) as archive:
                members = _whole_set(path, archive.infolist())
                files = [Path(archive.extract(member, folder)) for member in members]
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password
            raise InputError(f"{path} cannot be read as a zip archive: {error}.") from error
        yield files


def _whole_set(path: Path, members: list[ZipInfo]) -> list[ZipInfo]:
    """Pick an archive's one table, or the training and test file of KEEL's first fold."""
    tables = {
        member.filename: member
        for member in members
        if member.filename.lower().endswith(_DECLARED)
        and not member.filename.startswith("__MACOSX/")
    }
    names = list(tables)
    first_folds = [name.removesuffix("tra.dat") for name in names if name.endswith("-1tra.dat")]
    if len(first_folds) == 1:
        names = [first_folds[0] + part for part in ("tra.dat", "tst.dat")]
    if 1 not in (len(first_folds), len(tables)) or not all(name in tables for name in names):
        raise InputError(
            f"{path} holds {counted(len(tables), '.dat or .arff file')}. Give an archive with "
            "one whole data set, or with KEEL's training and test files for each of its folds."
        )
    if sum(tables[name].file_size for name in names) > MOST_BYTES:
        raise InputError(f"{path} unpacks to over {MOST_BYTES:,} bytes. Unpack it first.")
    return [tables[name] for name in names]
