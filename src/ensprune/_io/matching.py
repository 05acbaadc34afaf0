"""Match a table to the columns and classes of a fitted model."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters import columns
from ensprune._adapters.fitting import take_rows
from ensprune._adapters.foreign import Function
from ensprune._adapters.outputs import outputs_of
from ensprune._adapters.tasks import classes_of
from ensprune._io.cells import TRUTH
from ensprune._io.column import Column
from ensprune._io.options import ReadOptions
from ensprune._io.tables import FileTable, as_frame, read_table
from ensprune._utils.arrays import EXACT_IN_FLOAT, Array
from ensprune._utils.errors import InputError, listing, muted_warnings, warn

_NAMELESS = re.compile(r"column_\d+")


@dataclass(frozen=True)
class LabelledRows:
    """A table as the library takes it, and the name of its target."""

    X: Any
    y: Any  # None if they have no labels
    weights: Array | None
    groups: Array | None
    target: str
    segments: dict[str, Array] | None = None

    def take(self, rows: Array) -> "LabelledRows":
        """Return the marked rows."""
        X, y, weights, groups = (take_rows(one, rows) for one in (*self.arrays, self.groups))
        segments = self.segments and {name: own[rows] for name, own in self.segments.items()}
        return LabelledRows(X, y, weights, groups, self.target, segments)

    @property
    def arrays(self) -> tuple[Any, Any, Array | None]:
        return self.X, self.y, self.weights


def read_rows(
    path: Path,
    options: ReadOptions,
    model: Any,
    target: str | None,
    weights: str | None = None,
    groups: str | None = None,
    *,
    needs_groups: bool = True,
    segments: Sequence[str] = (),
    aside: Sequence[str] = (),
) -> LabelledRows:
    """Read the features that `model` takes, and the columns that the other arguments name.

    Groups that are not needed are read if the file has them. Any columns `aside` are passed over.
    """
    table = read_table(path, options)
    parts = {name: table.texts(name) for name in map(table.find, segments)}
    targets, others = find_targets(
        table, [model], target, [*filter(None, [weights, groups]), *parts, *aside]
    )
    X = features_for(
        table, model, exclude=[*targets, *unless_needed(table, model, others, targets)]
    )
    has_groups = needs_groups or bool(table.matching(filter(None, [groups])))
    codes = table.groups(groups if has_groups else None)
    y = truth_for(table, model, X, targets)
    return LabelledRows(X, y, table.weights(weights), codes, ", ".join(targets), parts or None)


def unless_needed(table: FileTable, model: Any, aside: list[str], targets: list[str]) -> list[str]:
    """Return the columns of `aside` that the model can do without.

    A model that knows only how many columns it takes may need a segment's column as a feature.
    """
    count = columns.feature_count(model)
    if not count or len(table.without([*targets, *aside])) >= count:
        return aside
    return aside[: max(len(table.without(targets)) - count, 0)]


def truth_for(table: FileTable, model: Any, X: Any, targets: list[str]) -> Any:
    """Read the labels or values: one column, or a table with one for each output."""

    def read(name: str, own: Any) -> Array:
        classes = classes_of(own)
        if classes is None and isinstance(own, Function) and not hasattr(own, "gives_values"):
            return table.column(name).feature(training=False)  # Its answers may be labels.
        return table.numbers(name) if classes is None else table.labels(name, classes)

    if (outputs := outputs_of(model, X)) is None:
        if len(targets) > 1:
            raise InputError(f"The model has one output, but the targets are {listing(targets)}.")
        return read(targets[0], model)
    if len(targets) == 1:
        return read(targets[0], outputs.view(0))
    return as_frame(
        {name: read(name, outputs.view(j % len(outputs))) for j, name in enumerate(targets)}
    )


def find_targets(
    table: FileTable, models: list[Any], target: str | None, named: list[str]
) -> tuple[list[str], list[str]]:
    """As `find_target`, but several outputs' columns may be listed, or be all the spare ones."""
    several: list[str] = []
    if target is not None and "," in target and not table.named(target):
        several = [table.target(name.strip()) for name in target.split(",")]
    elif target is None and (taken := columns.feature_names(models[0])) is not None:
        spare = table.without([*table.matching([*taken, *named])])
        has_features = all(map(table.named, taken))
        if len(spare) > 1 and has_features and _n_outputs(table, models[0]) == len(spare):
            several = spare
    column, others = find_target(table, models, several[0] if several else target, named)
    return several or [column], others


def _n_outputs(table: FileTable, model: Any) -> int:
    with muted_warnings():  # Reading it in earnest gives them.
        return len(outputs_of(model, features_for(table, model)) or [model])


def find_target(
    table: FileTable, models: list[Any], target: str | None, named: Iterable[str]
) -> tuple[str, list[str]]:
    """Return the target's column, and those of the `named` ones that no model takes by name."""
    known = [names for names in map(columns.feature_names, models) if names is not None]
    taken = [name for names in known for name in names] if known else None
    if taken is not None:  # The table may spell a name otherwise than the model does.
        taken = [*taken, *table.matching(name for name in taken if not name.isdigit())]
    others = [name for name in table.matching(named) if name not in (taken or ())]
    column = _spare_column(table, taken, others) if target is None else table.target(target)
    if column in others:
        raise InputError(
            f"{table.path}: column {column!r} is the target, and cannot have another use."
        )
    return column, others


def read_unlabelled_rows(
    path: Path,
    options: ReadOptions,
    model: Any,
    target: str | None,
    weights: str | None = None,
    groups: str | None = None,
    *,
    segments: Sequence[str] = (),
) -> LabelledRows:
    """Read the features that `model` takes, and any weights. A column of labels is passed over."""
    table = read_table(path, options)
    taken = columns.feature_names(model) or ()
    parts = {name: table.texts(name) for name in map(table.find, segments)}
    targets = [target, *(name.strip() for name in (target or "").split(","))]
    named = table.matching(filter(None, [*targets, weights, groups, *parts]))
    X = features_for(table, model, exclude=[name for name in named if name not in taken])
    return LabelledRows(X, None, table.weights(weights), table.groups(groups), "", parts or None)


def features_for(table: FileTable, model: Any, exclude: Iterable[str] = ()) -> pd.DataFrame | Array:
    """Return the columns that a fitted model expects, in its order and of its types."""
    names = table.without(exclude)
    wanted = columns.feature_names(model)
    count = columns.feature_count(model)
    if wanted is not None:
        names = _by_name(table, names, wanted)
    elif count is not None:
        if len(names) > count:
            names = [name for name in names if name not in table.unused]
        _check_count(table, names, count)
    kinds = columns.column_kinds(model, len(names))
    values = [_typed(table.column(name), i, kinds) for i, name in enumerate(names)]
    _warn_of_empty(table, model, dict(zip(names, values, strict=True)))
    known = columns.category_columns(model, values)
    if wanted is None and not known:
        # An array has one type, and only objects keep both long codes and other numbers whole.
        as_objects = any(kinds.values()) or any(one.dtype == object for one in values)
        array = np.column_stack([_in_array(one, as_objects) for one in values])
        if count is not None or columns.takes_arrays(model, array[:1]):
            _warn_of_order(table, names)
            return array
    for position, categories in known.items():
        values[position] = table.column(names[position]).categorical(categories)
    return as_frame(dict(zip(wanted or names, values, strict=True)))


def with_integers(X: Any) -> Any:
    """Give a file's rows integer types if every number in them is whole, as sensors' readings are.

    C then has an entry point for integers. Beyond 2**24 a library may round them otherwise.
    """
    frame = pd.DataFrame(X)
    floats = frame.select_dtypes("float")
    if floats.empty or not ((floats % 1 == 0) & (floats.abs() < 2**24)).all(axis=None):
        return X
    return X.astype(dict.fromkeys(floats, np.int64) if isinstance(X, pd.DataFrame) else np.int64)


def _typed(column: Column, position: int, kinds: dict[int, list[Any] | None]) -> Array:
    categories = kinds.get(position)
    if categories and _are_long(categories):
        return _numbers(column, are_codes=True)
    if position not in kinds:
        values = column.feature(training=False)
        if values.dtype == object and {text.lower() for text in column.texts} - {""} <= set(TRUTH):
            values = column.numeric_feature()  # pandas gave the model booleans, not their names
            return values if np.isnan(values).any() else values.astype(bool)
        return values if values.dtype == object else _numbers(column)
    return _numbers(column) if categories is None else column.text(categories)


def _are_long(categories: list[Any]) -> bool:
    whole = all(isinstance(one, int) for one in categories)
    return whole and max(map(abs, categories)) >= EXACT_IN_FLOAT


def _numbers(column: Column, *, are_codes: bool = False) -> Array:
    """Keep long whole numbers exact. Beside gaps that takes objects, which only encoders accept."""
    exact = column.long_codes()
    if exact is not None and (are_codes or exact.dtype != object):
        return exact
    return column.numeric_feature()


def _in_array(values: Array, as_objects: bool) -> Array:
    return values.astype(object if as_objects else float) if values.dtype.kind in "iu" else values


def _warn_of_empty(table: FileTable, model: Any, values: dict[str, Array]) -> None:
    """An export that failed often leaves a column blank, and most models take that in silence."""
    empty = {j: name for j, name in enumerate(values) if pd.isna(values[name]).all()}
    reached = columns.reached_columns(model, len(values)) if empty and len(table) > 1 else ()
    if names := [name for j, name in empty.items() if j in reached]:
        warn(
            f"{table.path} has no value at all in {listing(names)}, which the model takes, so "
            "every row is predicted as if that were missing."
        )


def _spare_column(table: FileTable, taken: list[str] | None, others: list[str]) -> str:
    """Find the target when the user has not named it."""
    declared = table.declared_target()
    if declared is not None and declared not in (taken or ()):
        return table.target(declared)
    if taken is None:
        raise InputError(
            f"The model knows no column names, so name the labels' column in {table.path} with "
            f"--target. Its columns: {listing(table.columns)}."
        )
    used = {*taken, *others, *table.dropped}
    spare = [name for name in table.columns if name not in used]
    if not spare:
        raise InputError(f"{table.path} has no column of labels: the model takes all its columns.")
    if len(spare) > 1:
        raise InputError(
            f"Which column of {table.path} holds the labels? Name one with --target: "
            f"{listing(spare)}."
        )
    return spare[0]


def _by_name(table: FileTable, offered: list[str], wanted: list[str]) -> list[str]:
    """Return the table's name for each wanted column. If either side has none, go by position."""
    unnamed_model = all(map(_NAMELESS.fullmatch, wanted))
    if not table.has_header:
        if not unnamed_model:
            _check_count(table, offered, len(wanted))
            warn(f"{table.path} has no header, so its columns are taken as {listing(wanted)}.")
        if len(offered) == len(wanted):
            return offered
        if len(offered) > len(wanted) and wanted[-1] == table.columns[-1]:
            # The spare columns may just as well be labels at the end.
            spare = pd.Index(offered).difference(wanted, sort=False)
            warn(
                f"{table.path} has no header, so {listing(spare)} is skipped, as in training. "
                "To skip another column instead, give its position to --drop."
            )
    elif unnamed_model and not any(map(_NAMELESS.fullmatch, offered)):
        _check_count(table, offered, len(wanted))
        _warn_of_order(table, offered)
        return offered
    found = {key: table.named(key) for key in wanted}
    # One column cannot stand for two that differ only in case.
    uses = Counter(found.values())
    missing = [key for key, name in found.items() if not name or (uses[name] > 1 and name != key)]
    if missing:
        raise InputError(
            f"{table.path} lacks columns that the model needs: {listing(missing)}. "
            f"It has {listing(table.columns, 40)}. Give the columns as the model got them in "
            f"training, after any encoding done outside it.{table.hint()}"
        )
    names = [name for name in found.values() if name]
    if barred := sorted(set(names) & set(table.columns) - set(offered)):
        raise InputError(
            f"{table.path}: the model takes {listing(barred)} as a feature, so it cannot be "
            "the target or be left out. Choose another column."
        )
    table.check_unambiguous(names)
    return names


def _check_count(table: FileTable, offered: list[str], count: int) -> None:
    if len(offered) != count:
        raise InputError(
            f"The model takes {count} columns, but {table.path} offers {len(offered)}: "
            f"{listing(offered)}. Without names on both sides they are matched by position, "
            f"so keep the model's order and leave the others out with --drop.{table.hint()}"
        )


def _warn_of_order(table: FileTable, names: list[str]) -> None:
    """Names suggest that order is free, which it is not for a model that has none."""
    if table.has_header and len(names) > 1:
        warn(
            f"The model knows no column names, so it is given those of {table.path} in their "
            f"order there: {listing(names)}. That must be the order that it was trained on."
        )
