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
from numpy.typing import ArrayLike, NDArray

from ensprune._io import arff
from ensprune._io.cells import is_number, unprotect
from ensprune._io.column import Column, Floats
from ensprune._io.delimited import read_delimited
from ensprune._io.parquet import read_parquet
from ensprune._io.source import Grid, ReadOptions, decode, read_bytes
from ensprune._io.workbook import read_workbook
from ensprune._utils.errors import InputError, listing, warn

Reader = Callable[[bytes, Path, ReadOptions], Grid]

_INDEX = re.compile(r"(Unnamed: 0(\.\d+)*)?")
_NAMELESS = re.compile(r"column_\d+")


def _refuse(what: str) -> Reader:
    def reader(data: bytes, path: Path, options: ReadOptions) -> Grid:
        raise InputError(f"{path} is {what}, which cannot be read. Save the table as CSV.")

    return reader


def _read_text(data: bytes, path: Path, options: ReadOptions) -> Grid:
    text = decode(data, options.encoding, path)
    if arff.START.match(text):
        return arff.read_arff(text, path)
    return read_delimited(text, path, options)


# Formats are told by how they start, since names lie. Whatever is left is text.
_FORMATS: dict[bytes, Reader] = {
    rb"PK\x03\x04": read_workbook,
    rb"\xd0\xcf\x11\xe0": _refuse("an old or password-protected Excel workbook"),
    rb"PAR1\x15": read_parquet,
    rb"ARROW1\x00": _refuse("an Arrow file"),
    rb"\x93NUMPY": _refuse("a NumPy array"),
    rb"\x80[\x02-\x05]": _refuse("a pickle, perhaps a model"),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": _refuse("compressed by something other than gzip"),
    rb'\s*(?:\[\s*)?\{\s*"': _refuse("JSON"),
    rb"(?i)\s*<(?:!doctype|html|\?xml)": _refuse("a web page or XML"),
}


def read_table(path: str | Path, options: ReadOptions = ReadOptions()) -> "Table":  # noqa: B008
    """Read a table, leaving its cells as text until a column is asked for."""
    path = Path(path)
    try:
        data = read_bytes(path)
        found = (read for start, read in _FORMATS.items() if re.match(start, data))
        return Table(path, next(found, _read_text)(data, path, options), options)
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Use a sample of its rows.") from error


class Table:
    """A file's columns, each typed when its purpose is known.

    `columns` leaves out a row index and columns that have neither a name nor a value. It keeps
    those of --drop, which are `dropped`, so that positions stay as they are in the file.
    """

    def __init__(self, path: Path, grid: Grid, options: ReadOptions = ReadOptions()) -> None:  # noqa: B008
        self.path, self._grid, self._decimal = path, grid, grid.decimal or options.decimal
        self.has_header = grid.header is not None
        width = grid.cells.shape[1]
        if grid.header is None:
            self._titles = [f"column_{i + 1}" for i in range(width)]
            self._n_index = 0
            while width > 1 and self._is_blank(width - 1):
                width -= 1
            shown = list(range(width))
        else:
            self._titles = [unprotect(title.strip()) for title in grid.header]
            self._n_index = next((i for i in range(width - 1) if not self._is_index(i)), width - 1)
            rest = range(self._n_index, width)
            shown = [i for i in rest if self._titles[i] or not self._is_blank(i)]
        names = _distinct(self._titles)
        self._positions = {name: i for i, name in enumerate(names)}
        self.columns = [names[i] for i in shown]
        self.dropped = [self.find(key) for key in options.drop or ()]

    def __len__(self) -> int:
        return len(self._grid.lines)

    def find(self, name_or_position: str) -> str:
        """Return the column with this name, a name much like it, or this position from 1."""
        key = name_or_position
        if self._titles.count(key) > 1:
            raise InputError(
                f"{self.path} has several columns named {key!r}. Rename one, or give a position."
            )
        if name := self._named(key):
            return name
        if re.fullmatch(r"[0-9]{1,9}", key.strip()) and 1 <= int(key) <= len(self.columns):
            if self._n_index:
                raise InputError(
                    f"{self.path} starts with a row index, so position {key} is ambiguous. "
                    f"Give a name: {listing(self.columns, 40)}."
                )
            return self.columns[int(key) - 1]
        raise InputError(
            f"{self.path} has no column {key!r}. Give a position from 1 to {len(self.columns)}, "
            f"or one of {listing(self.columns, 40)}.{self._hint()}"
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

    def matching(self, keys: Iterable[str]) -> list[str]:
        """Return the columns that `find` finds for these keys, leaving out any that are absent."""
        found = []
        for key in keys:
            with suppress(InputError):
                found.append(self.find(key))
        return found

    def features(self, exclude: Iterable[str] = ()) -> pd.DataFrame:
        """Return columns to train on: float64 or strings, with NaN where a value is missing."""
        unused = set(self._grid.unused)
        names = [name for name in self._without(exclude) if name not in unused]
        if not names:
            raise InputError(f"{self.path} has no columns left to use as features.{self._hint()}")
        return _frame(
            {n: self._column(n).infer(self._mark, self._decimal, check=True) for n in names}
        )

    def features_for(self, model: Any, exclude: Iterable[str] = ()) -> pd.DataFrame | NDArray[Any]:
        """Return the columns that a fitted model expects, in its order and of its types."""
        from ensprune._io import expected  # scikit-learn is slow to import

        names = self._without(exclude)
        wanted, count = expected.feature_names(model), expected.feature_count(model)
        if wanted is not None:
            names = self._by_name(names, wanted)
        elif count is not None:
            if len(names) > count:
                names = [name for name in names if name not in self._grid.unused]
            names = self._by_position(names, count)
        values = self._typed(names, expected.column_kinds(model, len(names)))
        text = [position for position, cells in enumerate(values) if cells.dtype == object]
        known = expected.category_columns(model, len(names), text)
        if wanted is None and not known:
            array = np.column_stack(values)
            if count is not None or expected.takes_arrays(model, array[:1]):
                self._warn_of_order(names)
                return array
        frame = _frame(dict(zip(wanted or names, values, strict=True)))
        for position, categories in known.items():
            frame.isetitem(position, self._column(names[position]).categorical(categories))
        return frame

    def labels(self, column: str, classes: ArrayLike | None = None) -> NDArray[Any]:
        """Return a column as class labels; with `classes`, as members of those."""
        cells = self._column(column)
        return cells.new_labels() if classes is None else cells.known_labels(np.asarray(classes))

    def numbers(self, column: str) -> Floats:
        """Return a column as finite floats."""
        return self._column(column).numbers(self._mark, self._decimal, gaps=False)

    def texts(self, column: str) -> NDArray[np.object_]:
        """Return a column as it is spelt."""
        cells = self._column(column)
        return np.asarray(np.array(cells.texts, object)[cells.codes])

    def row_index(self) -> NDArray[np.object_] | None:
        """Return the unnamed column that numbers or names the rows, if there is one."""
        return self.texts(next(iter(self._positions))) if self._n_index == 1 else None

    def _typed(self, names: list[str], kinds: dict[int, list[Any] | None]) -> list[NDArray[Any]]:
        values: list[NDArray[Any]] = []
        for position, column in enumerate(map(self._column, names)):
            if position not in kinds:
                values.append(column.infer(self._mark, self._decimal, check=False))
            elif (categories := kinds[position]) is None:
                values.append(column.numbers(self._mark, self._decimal))
            else:
                values.append(column.text(categories))
        return values

    def _warn_of_order(self, names: list[str]) -> None:
        """Names suggest that order is free, which it is not for a model that has none."""
        if self.has_header and len(names) > 1:
            warn(
                f"The model knows no column names, so it is given those of {self.path} in their "
                f"order there: {listing(names)}. That must be the order that it was trained on."
            )

    def _column(self, key: str) -> Column:
        name = self._resolve(key)
        return Column(self.path, name, self._grid.cells[:, self._positions[name]], self._grid.lines)

    def _resolve(self, key: str) -> str:
        return key if key in self._positions else self.find(key)

    def _without(self, exclude: Iterable[str]) -> list[str]:
        unwanted = set(map(self._resolve, [exclude] if isinstance(exclude, str) else exclude))
        unwanted.update(self.dropped)
        return [name for name in self.columns if name not in unwanted]

    def _named(self, key: str) -> str | None:
        if key in self._positions:
            return key
        alike = self._folded.get(_fold(key), [])
        if len(alike) > 1:
            raise InputError(f"{self.path}: {key!r} could be any of {listing(alike)}. Be exact.")
        return alike[0] if alike else None

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.columns:
            groups.setdefault(_fold(name), []).append(name)
        return groups

    def _by_name(self, offered: list[str], wanted: list[str]) -> list[str]:
        unnamed_model = all(map(_NAMELESS.fullmatch, wanted))
        if self._grid.header is None:
            if not unnamed_model:
                self._by_position(offered, len(wanted))
                warn(f"{self.path} has no header, so its columns are taken as {listing(wanted)}.")
            if len(offered) == len(wanted):
                return offered
            if len(offered) > len(wanted) and wanted[-1] == self.columns[-1]:
                # The spare columns may just as well be labels at the end.
                spare = sorted(set(offered) - set(wanted), key=self._positions.__getitem__)
                warn(
                    f"{self.path} has no header, so {listing(spare)} is skipped, as in training. "
                    "To skip another column instead, give its position to --drop."
                )
        elif unnamed_model and not any(map(_NAMELESS.fullmatch, offered)):
            self._warn_of_order(self._by_position(offered, len(wanted)))
            return offered
        found = {key: self._named(key) for key in wanted}
        # One column cannot stand for two that differ only in case.
        uses = Counter(found.values())
        missing = [
            key for key, name in found.items() if not name or (uses[name] > 1 and name != key)
        ]
        if missing:
            raise InputError(
                f"{self.path} lacks columns that the model needs: {listing(missing)}. "
                f"It has {listing(self.columns, 40)}. Give the columns as the model got them in "
                f"training, after any encoding done outside it.{self._hint()}"
            )
        names = [name for name in found.values() if name]
        if barred := sorted(set(names) & set(self.columns) - set(offered)):
            raise InputError(
                f"{self.path}: the model takes {listing(barred)} as a feature, so it cannot be "
                "the target or be left out. Choose another column."
            )
        self._check_repeats(names)
        return names

    def _check_repeats(self, names: list[str]) -> None:
        """Refuse to pick among columns of one name, unless the model takes them all."""
        offered = Counter(self._titles)
        for title, count in Counter(self._titles[self._positions[n]] for n in names).items():
            if title and count < offered[title]:
                raise InputError(
                    f"{self.path} has several columns named {title!r}, which the model needs. "
                    "Rename or remove the others."
                )

    def _by_position(self, offered: list[str], count: int) -> list[str]:
        if len(offered) != count:
            raise InputError(
                f"The model takes {count} columns, but {self.path} offers {len(offered)}: "
                f"{listing(offered)}. Without names on both sides they are matched by position, "
                f"so keep the model's order and leave the others out with --drop.{self._hint()}"
            )
        return offered

    def _mark(self) -> str | None:
        # Handed to columns uncalled, since the answer takes a pass over the whole file.
        return self._file_mark

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the file's unambiguous columns agree on."""
        marks = [self._column(name).marks() for name in self.columns]
        proven = {found[0] for found in marks if len(found) == 1}
        if proven:
            return proven.pop() if len(proven) == 1 else None
        numeric = (name for name, found in zip(self.columns, marks, strict=True) if found)
        commas = any("," in text for name in numeric for text in self._column(name).texts)
        return "." if self._grid.point_is_usual and not commas else None

    def _is_blank(self, position: int) -> bool:
        return not any(map(str.strip, self._grid.cells[:, position]))

    def _is_index(self, position: int) -> bool:
        """Whether an unnamed column numbers or names the rows, rather than holding data."""
        if not _INDEX.fullmatch(self._titles[position]):
            return False
        cells = self._grid.cells[:, position]
        distinct = set(cells)
        if all(cell.strip().isdigit() for cell in distinct):
            return True
        return len(distinct) == len(cells) and not any(is_number(c.strip()) for c in distinct)

    def _hint(self) -> str:
        if len(self.columns) == 1:
            return " If the file has more columns than one, pass --delimiter."
        return " If its first row holds names, pass --header." if self._grid.header is None else ""


def _fold(name: str) -> str:
    # LightGBM writes the spaces in a name as underscores.
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def _distinct(titles: list[str]) -> list[str]:
    """Name blank and repeated titles as pandas does, so that models trained through it match."""
    names: dict[str, None] = {}
    taken, repeats = set(titles), Counter[str]()
    for position, title in enumerate(titles):
        name = stem = title or f"Unnamed: {position}"
        while name in names or (name != title and name in taken):
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)


def _frame(columns: dict[str, NDArray[Any]]) -> pd.DataFrame:
    # Stating the dtype stops pandas 3 from turning object columns into its string type.
    return pd.DataFrame({name: pd.Series(v, dtype=v.dtype) for name, v in columns.items()})
