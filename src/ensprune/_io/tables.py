"""The one reader of tables, for every command."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ensprune._io.arff import is_arff, read_arff
from ensprune._io.cells import decimal_mark, is_number, unprotect
from ensprune._io.column import Column
from ensprune._io.delimited import check_delimited
from ensprune._io.grid import Grid
from ensprune._io.options import ReadOptions
from ensprune._io.parquet import read_parquet
from ensprune._io.totals import ends_in_totals
from ensprune._io.workbook import read_workbook
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.source import Source

_INDEX = re.compile(r"(Unnamed: 0(\.\d+)*)?")

# Formats are told by how they start, since names lie. Whatever is left is text.
_READERS: dict[bytes, Callable[[Source, ReadOptions], Grid]] = {
    rb"PK\x03\x04": read_workbook,
    rb"PAR1\x15": read_parquet,
}
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    rb"ARROW1\x00": "an Arrow file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a pickle, perhaps a model",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed by something other than gzip",
    rb'\s*(?:\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(?:!doctype|html|\?xml)": "a web page or XML",
}


def read_table(path: str | Path, options: ReadOptions = ReadOptions()) -> "FileTable":  # noqa: B008
    """Read a table in any of the supported formats."""
    path = Path(path)
    try:
        grid = _read_grid(Source(path, options.encoding), options)
        table = FileTable(path, grid, options)
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Use a sample of its rows.") from error
    if ends_in_totals([table.column(name) for name in table.names]):
        warn(f"{path}, line {grid.lines[-1]}: the last row holds totals, so it is skipped.")
        return table.take(slice(-1))
    return table


def _read_grid(source: Source, options: ReadOptions) -> Grid:
    with source.open() as stream:
        start = stream.read(2**16)
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"{source.path} is {what}, which cannot be read. Save it as CSV.")
    for pattern, reader in _READERS.items():
        if re.match(pattern, start):
            return reader(source, options)
    text = source.text()
    if is_arff(text):
        return read_arff(text, source.path)
    checked = check_delimited(source, text, options)
    del text  # Parsing needs the memory.
    return checked.read(options.decimal)


class FileTable:
    """A file's columns by name, each typed when its purpose is known.

    `names` has every column. `columns` leaves out the row `index` and those that have neither a
    name nor a value. It keeps those of --drop, which are `dropped`, so that positions stay as they
    are in the file.
    """

    def __init__(self, path: Path, grid: Grid, options: ReadOptions) -> None:
        self.path = path
        self.has_header = grid.header is not None
        self.unused = grid.unused
        self._grid = grid
        self._options = options
        positional = [f"column_{i + 1}" for i in range(len(grid.columns))]
        self._titles = [unprotect(title.strip()) for title in grid.header or positional]
        self.names = _distinct(self._titles)
        decimal = grid.decimal or options.decimal
        self._columns = {
            name: Column(path, name, cells, grid.lines, decimal, lambda: self._decimal_mark)
            for name, cells in zip(self.names, grid.columns, strict=True)
        }
        self._n_leading = self._count_leading_index()
        self.index = self.names[: self._n_leading] + [n for n in self.names if n in grid.index]
        left_out = {*self.index, *self._blank_columns()}
        self.columns = [name for name in self.names if name not in left_out]
        if not self.columns:
            raise InputError(f"{path} has no column beside its index, {listing(self.index)}.")
        self.dropped = [self.find(key) for key in options.drop or ()]

    def __len__(self) -> int:
        return len(self._grid.lines)

    def take(self, rows: Any) -> "FileTable":
        """Return the table of some of the rows."""
        return FileTable(self.path, self._grid.take(rows), self._options)

    def column(self, key: str) -> Column:
        """Return the column that `find` finds."""
        return self._columns[key if key in self._columns else self.find(key)]

    def named(self, key: str) -> str | None:
        """Return the column with this name, or with one that differs only in case or spacing."""
        if key in self._columns:
            return key
        alike = self._by_folded_name.get(_fold(key), [])
        if len(alike) > 1:
            raise InputError(f"{self.path}: {key!r} could be any of {listing(alike)}. Be exact.")
        return alike[0] if alike else None

    def find(self, key: str) -> str:
        """Return the column with this name, a name much like it, or this position from 1."""
        if self._titles.count(key) > 1:
            raise InputError(
                f"{self.path} has several columns named {key!r}. Rename one, or give a position."
            )
        if name := self.named(key):
            return name
        if re.fullmatch(r"[0-9]{1,9}", key.strip()) and 1 <= int(key) <= len(self.columns):
            if self._n_leading:
                raise InputError(
                    f"{self.path} starts with a row index, so position {key} is ambiguous. "
                    f"Give a name: {listing(self.columns, 40)}."
                )
            return self.columns[int(key) - 1]
        raise InputError(
            f"{self.path} has no column {key!r}. Give a position from 1 to {len(self.columns)}, "
            f"or one of {listing(self.columns, 40)}.{self.hint()}"
        )

    def matching(self, keys: Iterable[str]) -> list[str]:
        """Return the columns that `find` finds for these keys, leaving out any that are absent."""
        found = []
        for key in keys:
            with suppress(InputError):
                found.append(self.find(key))
        return found

    def without(self, exclude: Iterable[str]) -> list[str]:
        """Return the columns that are neither excluded nor dropped."""
        unwanted = {*self.dropped, *(self.column(key).name for key in exclude)}
        return [name for name in self.columns if name not in unwanted]

    def check_unambiguous(self, names: Iterable[str]) -> None:
        """Refuse to take some, but not all, of the columns that share a name in the file."""
        titles = dict(zip(self.names, self._titles, strict=True))
        in_file = Counter(self._titles)
        for title, count in Counter(titles[name] for name in names).items():
            if title and count < in_file[title]:
                raise InputError(
                    f"{self.path} has several columns named {title!r}, which the model needs. "
                    "Rename or remove the others."
                )

    def declared_target(self) -> str | None:
        """Return the column that the file itself says is to be predicted, as KEEL's do."""
        targets = self._grid.targets
        if len(targets) > 1:
            raise InputError(
                f"{self.path} has several outputs: {listing(targets)}. Name one with --target."
            )
        return self.find(targets[0]) if targets else None

    def target(self, key: str | None = None) -> str:
        """Return the column to predict: the one asked for, else the file's own, else the last."""
        column = (self.declared_target() or self.columns[-1]) if key is None else self.find(key)
        if column in self.dropped:
            raise InputError(
                f"{self.path}: {column!r} is the target, so it cannot be dropped. Name another "
                "with --target."
            )
        return column

    def features(self, exclude: Iterable[str] = ()) -> pd.DataFrame:
        """Return columns to train on: float64 or strings, with NaN where a value is missing."""
        names = self.without([*exclude, *self.unused])
        if not names:
            raise InputError(f"{self.path} has no columns left to use as features.{self.hint()}")
        return as_frame({name: self.column(name).feature(training=True) for name in names})

    def labels(self, key: str, classes: ArrayLike | None = None) -> Array:
        """Return a column as class labels; with `classes`, as members of those."""
        column = self.column(key)
        return column.new_labels() if classes is None else column.known_labels(np.asarray(classes))

    def numbers(self, key: str) -> Floats:
        """Return a column as finite floats."""
        return self.column(key).numbers()

    def texts(self, key: str) -> Array:
        """Return a column as it is spelt."""
        return self.column(key).spelling()

    def weights(self, key: str | None) -> Floats | None:
        """Read the column of --weights, if there is one."""
        if key is None:
            return None
        weights = self.numbers(self.find(key))
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"{self.path}: the weights in {key!r} must not be negative, or all be 0."
            )
        return weights

    def groups(self, key: str | None) -> Array | None:
        """Read the column of --groups as codes, if there is one."""
        if key is None:
            return None
        groups = self.texts(self.find(key))
        if (groups == "").any():
            raise InputError(f"{self.path}: column {key!r} has empty cells. Give each row a group.")
        return np.asarray(pd.factorize(groups)[0])

    def hint(self) -> str:
        """Suggest why a column may seem to be absent."""
        if len(self.columns) == 1:
            return " If the file has more columns than one, pass --delimiter."
        return "" if self.has_header else " If its first row holds names, pass --header."

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in [*self.columns, *self.index]:
            groups.setdefault(_fold(name), []).append(name)
        return groups

    @cached_property
    def _decimal_mark(self) -> str | None:
        columns = [self.column(name) for name in self.columns]
        parsed = [column.raw.values for column in columns if not column.raw.is_text]
        has_fractions = any(np.any(np.modf(values)[0] > 0) for values in parsed)
        proven = filter(None, [self._grid.parsed_decimal] if has_fractions else [])
        texts = [column.texts for column in columns if column.raw.is_text]
        return decimal_mark(texts, self._grid.point_is_usual, proven)

    def _count_leading_index(self) -> int:
        """Count the unnamed first columns that number or name the rows, rather than hold data."""
        for position, title in enumerate(self._titles[:-1]):
            if not _INDEX.fullmatch(title) or not _is_index(self.column(self.names[position])):
                return position
        return len(self._titles) - 1

    def _blank_columns(self) -> list[str]:
        """List the empty columns that have no name or, without a header, that come last."""
        blank = []
        for name, title in reversed(list(zip(self.names, self._titles, strict=True))):
            column = self.column(name)
            unnamed = not title if self.has_header else name != self.names[0]
            if unnamed and column.raw.is_text and not any(column.texts):
                blank.append(name)
            elif not self.has_header:
                break
        return blank


def as_frame(columns: dict[str, Any]) -> pd.DataFrame:
    """Join columns without copying them."""
    arrays = list(columns.values())
    block = getattr(arrays[0], "base", None)
    if isinstance(block, np.ndarray) and block.dtype == float and block.ndim == 2:
        rows = block[: len(arrays)]
        if list(map(_place, arrays)) == list(map(_place, rows)):
            # They still lie as pandas parsed them, and a model takes such a frame without a copy.
            block.flags.writeable = rows.flags.writeable = False
            return pd.DataFrame(rows.T, columns=list(columns), copy=False)
    # Stating the dtype stops pandas 3 from turning object columns into its string type.
    series = {name: pd.Series(v, dtype=v.dtype, copy=False) for name, v in columns.items()}
    return pd.DataFrame(series, copy=False)


def _place(values: Any) -> object:
    """Say where in memory an array lies."""
    return isinstance(values, np.ndarray) and (values.ctypes.data, values.shape, values.strides)


def _is_index(column: Column) -> bool:
    if not column.raw.is_text:
        values = column.raw.values
        return bool(np.all((values >= 0) & (values == np.floor(values))))
    texts = column.texts
    if all(map(str.isdigit, texts)):
        return True
    return len(texts) == len(column.codes) and not any(map(is_number, texts))


def _fold(name: str) -> str:
    # LightGBM writes the spaces in a name as underscores.
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def _distinct(titles: list[str]) -> list[str]:
    """Name blank and repeated titles as pandas does, so that models trained through it match."""
    names: dict[str, None] = {}
    taken = set(titles)
    repeats = Counter[str]()
    for position, title in enumerate(titles):
        stem = title or f"Unnamed: {position}"
        name = stem
        while name in names or (name != title and name in taken):
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)
