"""Find a study's data sets, and turn each into numbers."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune._io.tables import read_table
from ensprune._study.spec import Source
from ensprune._utils.arrays import Floats, Indices
from ensprune._utils.errors import InputError, listing

_FORMATS = (".csv", ".tsv", ".data", ".txt", ".arff", ".dat", ".parquet", ".xlsx")
_ENDINGS = [end + gz for end in _FORMATS for gz in ("", ".gz")]
_MOST_CATEGORIES = 200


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


def find(folder: Path, name: str, source: Source) -> Path | None:
    """Return a data set's file, if the folder holds it."""
    names = [source.file] if source.file else [name + end for end in _ENDINGS]
    found = [folder / name for name in names if (folder / name).is_file()]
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
    table = read_table(path, source.reading)
    target = table.target(source.target or None)
    classes, y = np.unique(table.labels(target), return_inverse=True)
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
    return Data(np.ascontiguousarray(pd.get_dummies(features).to_numpy(float)), y)
