"""Find each model's predictions in a folder or a wide table, and line their rows up."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensprune._io.cells import is_number, matcher
from ensprune._io.source import ReadOptions, unreadable
from ensprune._io.tables import Table, read_table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing, warn

_SUFFIX = re.compile(r"\.(npy|(csv|tsv|parquet|xlsx|arff|data?)(\.gz)?)$", re.IGNORECASE)
_ID = re.compile(r"(.*[ _.])?id|index|row|(?-i:.*[a-z]I[dD])", re.IGNORECASE)
_ENDINGS = ".npy, .csv, .tsv, .parquet, .xlsx, .arff, .dat or .data"
OTHER_COLUMNS = "Name a column of IDs with --id, and leave out any other with --drop."
# Each map holds a file open, so only files that are worth it get one.
MAP_FROM_BYTES = 2**22


@dataclass(frozen=True)
class Member:
    """One model's predictions, (rows, columns): numbers, or one column of text."""

    name: str
    where: str
    values: Array
    titles: list[str] | None = None
    # The --id column or, without one, a row index that the file happens to have.
    keys: Array | None = None
    # Whether the first row may be no data, but the 0 that pandas calls an unnamed column.
    doubtful: bool = False
    # The keys of --drop that its table has.
    dropped: Collection[str] = ()

    @property
    def is_text(self) -> bool:
        """Whether it can only hold labels."""
        return self.values.dtype.kind not in "biuf"


@dataclass(frozen=True)
class Layout:
    """How to read the tables, and which of their columns are not predictions."""

    reading: ReadOptions
    id: str | None = None
    aside: Collection[str] = ()
    drop: Collection[str] = ()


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


def read_members(
    source: Path,
    layout: Layout,
    *,
    truth: Path | None = None,
    classes: Array | None = None,
    names: Sequence[str] | None = None,
) -> list[Member]:
    """Read every member, or just those in `names` and in that order."""
    if source.is_dir():
        files = _member_files(source, truth, names)
        found = {name: _from_file(name, path, layout) for name, path in files.items()}
    elif source.suffix.lower() == ".npy":
        raise InputError(
            f"{source} is one array. Give a folder with a .npy file for each model, or a table "
            "with a column for each."
        )
    else:
        found = _from_wide(read_table(source, layout.reading), layout, classes, names)
    if missing := [name for name in names or () if name not in found]:
        raise InputError(
            f"{source} lacks the predictions of {listing(missing)}, which the selection keeps. "
            "Name them as they were named when they were chosen."
        )
    if not found:
        raise InputError(
            f"{source} holds no predictions. Give a folder of {_ENDINGS} files, "
            "or a table with a column for each model."
        )
    # Test predictions often lack such columns, so only those to choose among must have them.
    idle = [key for key in layout.drop if not any(key in m.dropped for m in found.values())]
    if idle and names is None:
        raise InputError(f"{source} has no column {listing(idle)} to drop. Check the name.")
    return [found[name] for name in names or found]


def _member_files(folder: Path, truth: Path | None, names: Sequence[str] | None) -> dict[str, Path]:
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
        elif names is None or name in names:
            files[name] = path
    if strays and names is None:
        warn(
            f"Skipped in {folder}: {listing(strays, 40)}. Only {_ENDINGS} files "
            "that are not hidden are members."
        )
    return files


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


def is_array_file(path: Path, layout: Layout) -> bool:
    """Whether this is a .npy file, which cannot be used with --id."""
    found = path.suffix.lower() == ".npy"
    if found and layout.id is not None:
        raise InputError(f"{path} has no column of IDs. Leave out --id, or save it as a table.")
    return found


def table_member(table: Table, layout: Layout, name: str, values: Array) -> Member:
    """Describe the `values` that were taken from a table."""
    lone = len(table.columns) == 1 and not table.has_header and layout.reading.header is None
    return Member(
        name,
        str(table.path),
        values,
        keys=_row_keys(table, layout),
        doubtful=lone and table.texts(table.columns[0])[0] == "0",
        dropped=[key for key in layout.drop if table.matching([key])],
    )


def _row_keys(table: Table, layout: Layout) -> Array | None:
    """Return the IDs, checked; without --id, the table's row index if it has one."""
    if layout.id is None:
        return table.row_index()
    keys = table.texts(table.find(layout.id))
    if len(bad := keys[pd.Index(keys).duplicated() | (keys == "")]):
        raise InputError(
            f"{table.path} has empty or repeated IDs: {listing(bad, 5)}. Give each row its own."
        )
    return keys


def _prediction_columns(table: Table, layout: Layout) -> list[str]:
    key = None if layout.id is None else table.find(layout.id)
    unwanted = {key, *table.matching(layout.drop)}
    columns = [name for name in table.columns if name not in unwanted]
    # A lone column is the prediction, even under the target's name.
    columns = [name for name in columns if name not in layout.aside] or columns
    if not columns:
        raise InputError(
            f"{table.path} has no column of predictions beside those of --id or --drop."
        )
    if key is None and (ids := [name for name in columns if _ID.fullmatch(name)]):
        raise InputError(
            f"{table.path}: column {ids[0]!r} looks like row IDs, not predictions. Name it with "
            "--id, leave it out with --drop, or rename it."
        )
    return columns


def _from_file(name: str, path: Path, layout: Layout) -> Member:
    if is_array_file(path, layout):
        return Member(name, str(path), read_array(path))
    table = read_table(path, layout.reading)
    columns = _prediction_columns(table, layout)
    if len(columns) > 2 and "prediction" in columns:  # as `predict --proba` writes
        columns.remove("prediction")
    member = table_member(table, layout, name, _values(table, columns))
    return replace(member, titles=columns if table.has_header else None)


def _values(table: Table, columns: list[str]) -> Array:
    try:
        return np.column_stack([table.numbers(name) for name in columns])
    except InputError as error:
        texts = table.texts(columns[0])
        distinct = set(texts)
        numbers = [text for text in distinct if is_number(text)]
        measured = len(numbers) > len(distinct) / 2 and not all(map(str.isdigit, numbers))
        if len(columns) > 1:
            raise InputError(
                f"{error} A model's file holds one column, or a probability for each class. "
                f"{OTHER_COLUMNS}"
            ) from error
        if measured or "" in distinct:
            raise
        return texts[:, None]


def _from_wide(
    table: Table, layout: Layout, classes: Array | None, names: Sequence[str] | None
) -> dict[str, Member]:
    columns, members = _prediction_columns(table, layout), {}
    shared = table_member(table, layout, "", np.empty(0))
    for name, titled in _class_groups(table, columns, classes, names).items():
        values = _values(table, list(titled.values()))
        where = f"{table.path}, model {name!r}"
        members[name] = replace(shared, name=name, where=where, values=values, titles=list(titled))
        columns = [column for column in columns if column not in titled.values()]
    # A kept name may have another case here. One that is a number is no position.
    absent = [name for name in names or () if name not in columns and not name.isdigit()]
    respelt = {column: name for name in absent for column in table.matching([name])}
    for column in columns:
        name = column if names is None or column in names else respelt.get(column, "")
        if name:
            where = f"{table.path}, column {column!r}"
            members[name] = replace(shared, name=name, where=where, values=_values(table, [column]))
    return members


def _class_groups(
    table: Table, columns: list[str], classes: Array | None, names: Sequence[str] | None
) -> dict[str, dict[str, str]]:
    """Find columns named MODEL_CLASS that cover the classes.

    They must also sum to 1, since `tree_0` and `tree_1` may as well be two models.
    """
    if classes is None:
        return {}
    match = matcher(classes)
    groups: dict[str, dict[str, str]] = {}
    for column in columns:
        for mark in re.finditer(r"(?<=.)[_:./| -]", column):
            model, label = column[: mark.start()], column[mark.end() :]
            if match(label) is not None:
                groups.setdefault(model.rstrip("_: ") or model, {})[label] = column
                break
    whole = {}
    for model, titled in groups.items():
        if (names is None or model in names) and len(titled) == len(classes) > 1:
            values: Any = [_values(table, [column]) for column in titled.values()]
            numeric = all(column.dtype != object for column in values)
            if numeric and model not in columns and np.allclose(sum(values), 1, atol=0.05):
                whole[model] = titled
    return whole


def line_up(members: Sequence[Member], reference: Member, *, by_id: bool) -> list[Member]:
    """Put the members' rows in the order of the reference."""
    if all(member.doubtful for member in (*members, reference)):
        raise InputError(
            f"{reference.where} starts with a 0, as do the other files. That may be data, or what "
            "pandas calls an unnamed column. Pass --header or --no-header."
        )
    lined = [_aligned(member, reference, by_id) for member in members]
    indexed = [member for member in lined if member.keys is not None]
    for member in indexed[1:]:  # the reference may have no index to check them against
        _aligned(member, indexed[0], by_id)
    return lined


def _aligned(member: Member, reference: Member, by_id: bool) -> Member:
    ours, theirs = member.keys, reference.keys
    if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
        if by_id:
            rows = _rows_by_id(ours, theirs, member.where, reference.where)
            return replace(member, values=member.values[rows], keys=theirs)
        if set(ours) == set(theirs):
            raise InputError(
                f"{member.where} has the row index of {reference.where} in another order. To match "
                "the rows by it, pass --id 'Unnamed: 0'. If they already match by position, save "
                "the files without the index."
            )
    if len(member.values) != len(reference.values):
        raise InputError(
            f"{member.where} has {len(member.values):,} rows, but {reference.where} has "
            f"{len(reference.values):,}. Give every file the same rows, check --header, and move "
            "out files that are not predictions."
        )
    return member


def _rows_by_id(ours: Array, theirs: Array, where: str, other: str) -> Array:
    rows = np.array(pd.Index(ours).get_indexer(theirs))
    if len(lost := np.flatnonzero(rows < 0)):  # 7 may have been saved as 7.0
        found = map(matcher(ours), theirs[lost])
        rows[lost] = [-1 if row is None else row for row in found]
    if len(missing := theirs[(rows < 0) | pd.Index(rows).duplicated()]):
        raise InputError(f"{where} lacks the IDs {listing(missing, 5)} of {other}. Add those rows.")
    if len(extra := np.delete(ours, rows)):
        raise InputError(
            f"{other} lacks the IDs {listing(extra, 5)} of {where}. Give both the same rows."
        )
    return rows
