"""Find each model's predictions in a folder or a wide table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune._io import conventions
from ensprune._io.cells import is_number, matcher
from ensprune._io.options import ReadOptions
from ensprune._io.tables import FileTable, read_table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.source import unreadable

_SUFFIX = re.compile(r"\.(npy|(csv|tsv|parquet|xlsx|arff|data?)(\.gz)?)$", re.IGNORECASE)
_ID = re.compile(r"(.*[ _.])?id|index|row|(?-i:.*[a-z]I[dD])", re.IGNORECASE)
_ENDINGS = ".npy, .csv, .tsv, .parquet, .xlsx, .arff, .dat or .data"
OTHER_COLUMNS = "Name a column of IDs with --id, and leave out any other with --drop."
# Each map holds a file open, so only files that are worth it get one.
MAP_FROM_BYTES = 2**22


@dataclass(frozen=True)
class MemberOutput:
    """One model's predictions, (rows, columns): numbers, or one column of text."""

    where: str
    values: Array
    titles: list[str] | None = None
    # The --id column or, without one, a row index that the file happens to have.
    key_column: str | None = None
    keys: Array | None = None
    # Whether the first row may be no data, but the 0 that pandas calls an unnamed column.
    doubtful: bool = False

    @property
    def is_text(self) -> bool:
        """Whether it can only hold labels."""
        return self.values.dtype.kind not in "biuf"


@dataclass
class MemberReader:
    """Reads tables of predictions, and knows which of their columns are something else."""

    options: ReadOptions
    id: str | None = None
    drop: Collection[str] = ()
    aside: Collection[str] = ()  # the truth's own columns
    classes: Array | None = None
    _seen_drops: set[str] = field(default_factory=set, init=False)

    def read(
        self, source: Path, truth: Path | None, kept: Sequence[str] | None = None
    ) -> dict[str, MemberOutput]:
        """Read every member by name, or just those that a selection `kept` and in that order."""
        if source.is_dir():
            files = _member_files(source, truth, warn_of_strays=kept is None)
            names = _resolve(kept, files, source)
            members = {name: self._from_file(files[found]) for name, found in names.items()}
            return self._checked(members, source, kept)
        if source.suffix.lower() == ".npy":
            raise InputError(
                f"{source} is one array. Give a folder with a .npy file for each model, or a "
                "table with a column for each."
            )
        return self._checked(self._from_wide(self.table(source), kept), source, kept)

    def table(self, path: Path) -> FileTable:
        """Read a table. If it lists all the data's rows fold by fold, put them back in order."""
        table = read_table(path, self.options)
        self._seen_drops.update(key for key in self.drop if table.matching([key]))
        column = self._row_numbers(table)
        if self.id is not None or column is None:
            return table
        numbers = table.column(column).rough_numbers()
        in_order = np.arange(1, len(table) + 1)
        if np.array_equal(numbers, in_order) or not np.array_equal(np.sort(numbers), in_order):
            return table
        warn(
            f"Rows are put in the order of their column {column!r}, which is that of the original "
            f"data. If the truth follows the files' own order, pass --drop {column}."
        )
        return table.take(np.argsort(numbers))

    def is_array_file(self, path: Path) -> bool:
        """Whether this is a .npy file, which cannot be used with --id."""
        found = path.suffix.lower() == ".npy"
        if found and self.id is not None:
            raise InputError(f"{path} has no column of IDs. Leave out --id, or save it as a table.")
        return found

    def member(self, table: FileTable, values: Array) -> MemberOutput:
        """Describe the `values` that were taken from a table."""
        lone = len(table.columns) == 1 and not table.has_header and self.options.header is None
        doubtful = lone and table.texts(table.columns[0])[0] == "0"
        index = table.index[0] if len(table.index) == 1 else None
        column = (self._row_numbers(table) or index) if self.id is None else table.find(self.id)
        keys = None if column is None else table.texts(column)
        if self.id is not None and keys is not None:
            bad = keys[pd.Index(keys).duplicated() | (keys == "")]
            if len(bad):
                raise InputError(
                    f"{table.path} has empty or repeated IDs: {listing(bad, 5)}. Give each row "
                    "its own."
                )
        return MemberOutput(str(table.path), values, None, column, keys, doubtful)

    def _row_numbers(self, table: FileTable) -> str | None:
        present = [name for name in conventions.ROW_NUMBERS if name in table.columns]
        return next((name for name in present if name not in table.matching(self.drop)), None)

    def _checked(
        self, members: dict[str, MemberOutput], source: Path, kept: Sequence[str] | None
    ) -> dict[str, MemberOutput]:
        if not members:
            raise InputError(
                f"{source} holds no predictions. Give a folder of {_ENDINGS} files, "
                "or a table with a column for each model."
            )
        # Test predictions often lack such columns, so only those to choose among must have them.
        idle = [key for key in self.drop if key not in self._seen_drops]
        if idle and kept is None:
            raise InputError(f"{source} has no column {listing(idle)} to drop. Check the name.")
        return members

    def _candidates(self, table: FileTable) -> list[str]:
        key = None if self.id is None else table.find(self.id)
        unwanted = {key, *table.matching(self.drop), *conventions.ROW_NUMBERS}
        columns = [name for name in table.columns if name not in unwanted]
        if not columns:
            raise InputError(
                f"{table.path} has no column of predictions beside those of --id or --drop."
            )
        # A lone column is the prediction, even under the target's name.
        return [name for name in columns if name not in self.aside] or columns

    def _refuse_ids(self, table: FileTable, columns: list[str]) -> None:
        ids = [name for name in columns if _ID.fullmatch(name)]
        if ids and self.id is None:
            raise InputError(
                f"{table.path}: column {ids[0]!r} looks like row IDs, not predictions. Leave it "
                "out with --drop, or rename it. If every file has it, --id matches the rows by it."
            )

    def _from_file(self, path: Path) -> MemberOutput:
        if self.is_array_file(path):
            return MemberOutput(str(path), read_array(path))
        table = self.table(path)
        columns = conventions.model_columns(table, self._candidates(table), self.classes)
        self._refuse_ids(table, columns)
        member = self.member(table, _values(table, columns))
        return replace(member, titles=columns if table.has_header else None)

    def _from_wide(self, table: FileTable, kept: Sequence[str] | None) -> dict[str, MemberOutput]:
        columns = self._candidates(table)
        self._refuse_ids(table, columns)
        models = {} if self.classes is None else _class_groups(table, columns, self.classes)
        grouped = {column for titled in models.values() for column in titled.values()}
        # A selection may have kept a column on its own that here seems to be part of a group.
        singles = [name for name in columns if name not in grouped or name in (kept or ())]
        models |= {name: {name: name} for name in singles}
        shared = self.member(table, np.empty(0))
        members = {}
        for name, found in _resolve(kept, models, table.path).items():
            titled = models[found]
            where = f"{table.path}, {'model' if len(titled) > 1 else 'column'} {found!r}"
            values = _values(table, list(titled.values()))
            # The name of a model, such as 1 or p0, may resemble that of a class.
            numbered = len(titled) == 1 and re.fullmatch(r"(?i)[px]?[-\d.]+|.", found)
            titles = None if numbered else list(titled)
            members[name] = replace(shared, where=where, values=values, titles=titles)
        return members


def member_name(path: Path) -> str | None:
    """Return the model that a file stands for, or None if it is not named as predictions are."""
    # Excel keeps a lock file, ~$NAME, beside a workbook that is open.
    named = _SUFFIX.search(path.name) and not path.name.startswith((".", "~$"))
    return _SUFFIX.sub("", path.name) if named else None


def entries(source: Path) -> list[Path]:
    """List a folder, with numbers in their natural order; or just the file."""
    try:
        found = list(source.iterdir()) if source.is_dir() else [source]
    except OSError as error:
        raise InputError(f"Cannot list {source}: {error.strerror}.") from error
    return sorted(found, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), p.name), p.name))


def _member_files(folder: Path, truth: Path | None, warn_of_strays: bool) -> dict[str, Path]:
    files: dict[str, Path] = {}
    strays = []
    for path in entries(folder):
        name = None if path.is_dir() else member_name(path)
        if truth is not None and path.exists() and path.samefile(truth):
            continue
        if name is None:
            strays.append(path.name)
        elif name in files:
            raise InputError(f"{files[name]} and {path} both stand for {name!r}. Remove one.")
        else:
            files[name] = path
    if strays and warn_of_strays:
        warn(
            f"Skipped in {folder}: {listing(strays, 40)}. Only {_ENDINGS} files "
            "that are not hidden are members."
        )
    return files


def _resolve(kept: Sequence[str] | None, offered: Collection[str], source: Path) -> dict[str, str]:
    """Map each member to its name in `source`, where oof_x may be called test_x."""
    twins = conventions.paired_with_test(offered)
    if kept is None:
        if twins:
            skipped = listing(dict.fromkeys(twins.values()), 5)
            warn(f"Skipped in {source}, as the same models' predictions on test rows: {skipped}.")
        return {name: name for name in offered if name not in twins.values()}
    if swapped := [f"{twins[name]!r} for {name!r}" for name in kept if name in twins]:
        warn(f"{source} has predictions on test rows too. Using {', '.join(swapped[:5])}.")
    by_model: dict[str, list[str]] = {}
    for name in offered:
        by_model.setdefault(conventions.model_name(name), []).append(name)
    names = {}
    for name in kept:
        alike = [name] if name in offered else by_model.get(conventions.model_name(name), [])
        if len(alike) == 1:
            names[name] = twins.get(alike[0], alike[0])
    uses = Counter(names.values())
    if missing := [name for name in kept if name not in names or uses[names[name]] > 1]:
        raise InputError(
            f"{source} lacks the predictions of {listing(missing)}, which the selection keeps. "
            f"It has {listing(offered)}. Name them as they were named when they were chosen."
        )
    return names


def read_array(path: Path) -> Array:
    """Read a .npy file as (rows, columns). Nothing in it is ever unpickled."""
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
        # Mapping first checks the declared shape against the file, before memory is spent on it.
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is damaged, or is not a plain NumPy array. Python objects are never "
            "unpickled: save numbers, or labels.astype(str), with numpy.save."
        ) from error
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "biufSU":
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. Save numbers or text, of shape "
            "(rows,) or (rows, classes)."
        )
    array = array.reshape(len(array), -1)
    if array.dtype.kind == "S":
        return np.asarray(np.char.decode(array, "utf-8", "replace"))
    return np.asarray(array) if array.nbytes >= MAP_FROM_BYTES else np.array(array)


def _values(table: FileTable, columns: list[str]) -> Array:
    """Read columns as numbers or, if there is just one and it holds labels, as text."""
    first = table.column(columns[0])
    if len(columns) == 1 and first.raw.declared:
        return np.asarray(first.new_labels().astype(str).astype(object)[:, None])
    try:
        return np.column_stack([table.numbers(name) for name in columns])
    except InputError as error:
        if len(columns) > 1:
            raise InputError(
                f"{error} A model's file holds one column, or a probability for each class. "
                f"{OTHER_COLUMNS}"
            ) from error
        numbers = list(filter(is_number, first.texts))
        measured = len(numbers) > len(first.texts) / 2 and not all(map(str.isdigit, numbers))
        if measured or "" in first.texts:
            raise
        return first.spelling()[:, None]


def _class_groups(
    table: FileTable, columns: list[str], classes: Array
) -> dict[str, dict[str, str]]:
    """Find columns named MODEL_CLASS that cover the classes, by model and then by class.

    They must also sum to 1, since `tree_0` and `tree_1` may as well be two models.
    """
    match = matcher(classes)
    groups: dict[str, dict[str, str]] = {}
    for column in columns:
        for model, label in conventions.endings(column):
            if match(label) is not None:
                groups.setdefault(model.rstrip("_: ") or model, {})[label] = column
                break
    complete = {}
    for model, titled in groups.items():
        if len(titled) == len(classes) > 1 and model not in columns:
            total = np.sum([table.column(name).rough_numbers() for name in titled.values()], axis=0)
            if np.allclose(total[~np.isnan(total)], 1, atol=0.05) and not np.isnan(total).all():
                complete[model] = titled
    return complete
