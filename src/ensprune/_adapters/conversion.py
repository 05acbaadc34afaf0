"""Write trees on one library's reading of the rows as a model of another library."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from ensprune._adapters.base import Adapter, Stub
from ensprune._adapters.parent import Parent
from ensprune._adapters.predictor import Predictor, TreeBuilder
from ensprune._adapters.registry import TARGETS, adapter_for
from ensprune._adapters.writer import Writer
from ensprune._table import Table
from ensprune._task import Link
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError, listing, require, unknown, warn
from ensprune._utils.limits import check_dense
from ensprune._utils.spelling import parameter

_STUB_ROWS = 120  # LightGBM forgets a column that has too few rows to split
_BLURRED_SHARE = 0.01  # of the rows, whose answers single precision may change


def target_library(into: Any, also: tuple[str, ...] = ()) -> Adapter:
    """Look up the library that `into` names, and check that it is installed."""
    if not isinstance(into, str) or into not in TARGETS:
        raise unknown(f"library for {parameter('into')}", into, [*TARGETS, *also])
    library = TARGETS[into]
    require(library.package, library.extra, parameter("into", into))
    return library


def beyond_library(parent: Parent, into: str, table: Table) -> bool:
    """Whether a library cannot have the same columns, order of classes or link as the parent."""
    classes = parent.task.classes
    if classes is not None and (np.sort(classes) != classes).any():
        return True
    table = parent.wrappers.prepare(table)
    try:
        categories = parent.inner.encoding(table).categories
    except UnsupportedError:  # Its columns are derived in a way that only its own library knows.
        return True
    if into != "sklearn":
        return not set(categories) <= set(table.categories())
    most = max([parent.inner.n_categories.max(), *map(len, categories.values())])
    return bool(
        most > (TARGETS[into].most_categories or most) or parent.task.student_link == "sigmoid"
    )


def converting_writer(parent: Parent, into: str, table: Table, link: Link) -> Writer:
    """Return a writer that puts a model of another library inside the parent's wrappers."""
    library = target_library(into)
    wrappers = parent.wrappers
    table = wrappers.prepare(table)
    another = f"Choose another library for {parameter('into')}."
    try:
        if into == "sklearn" and table.is_sparse:
            _check_can_fill(parent, table)
            wrappers = wrappers.with_step("dense", FunctionTransformer(methodcaller("toarray")))
            table = table.dense()
        names = table.names or adapter_for(wrappers.final).column_names(wrappers.final)
        builder = Converter(parent.inner, library, table, names, link)
    except MemoryError:
        raise
    except Exception as error:  # Each library refuses a name or a type with a class of its own.
        reason = " ".join(str(error).partition("Stack trace")[0].split()).rstrip(".")
        raise UnsupportedError(
            f"A model of {library.title} cannot take these rows as the parent does: {reason:.300}. "
            + another
        ) from error
    classes = parent.task.classes
    labels = builder.like.task.classes
    if classes is not None and labels is not None and labels.tolist() != classes.tolist():
        pairs = zip(labels.tolist(), classes.tolist(), strict=True)
        mapping = ", ".join(f"{code} for {label!r}" for code, label in pairs)
        warn(f"{library.title} cannot hold the labels, so the result predicts {mapping}.")
    return Writer(wrappers, builder)


def _check_can_fill(parent: Parent, table: Table) -> None:
    """A step can fill sparse rows in, unless that would change the kind of model or its reading."""
    if parent.trees is not None and not parent.wrappers.steps:
        raise UnsupportedError("it takes no sparse rows")
    if parent.inner.encoding(table).missing_marks:
        raise UnsupportedError("it cannot read the cells that sparse rows leave out as missing")
    check_dense(len(table), table.shape[1], 8)


class Converter(TreeBuilder):
    """Encodes rows as the source does, and hands trees on them to a stub of another library."""

    def __init__(
        self, source: Predictor, library: Adapter, table: Table, names: list[str] | None, link: Link
    ) -> None:
        self._source = source
        self._reading = source.encoding(table)
        self._position = source.positions
        self._categories = self._categories_by_position()
        stub = library.trees(library.stub(self._describe(table, names, link)))
        builder = None if stub is None else stub.builder()
        assert builder is not None
        super().__init__(builder.like)
        self._builder = builder
        self._writing = self.like.encoding(table)
        self._narrows = self._writing.dtype == np.float32 != self._reading.dtype
        rows = source.encode(table)
        self._missing_as = self._value_of_missing(rows, self.like.encode(table))
        if self._narrows and source.trees is not None:
            self._check_precision(source.trees, rows, table)

    def encode(self, table: Table) -> Rows:
        rows = self._source.encode(table)
        return _in_single_precision(rows) if self._narrows else rows

    def build(self, trees: FlatTrees) -> Any:
        if self._missing_as is not None:
            value = self._missing_as[trees.feature * trees.is_split]
            trees = replace(trees, missing_left=value <= trees.threshold)
        trees = self._with_stub_codes(trees)
        if self._reading.dtype == np.float32 != self._writing.dtype:
            trees = replace(trees, threshold=_before_rounding(trees.threshold))
        column = np.argsort(self.like.positions)[self._position]
        feature = column[trees.feature * trees.is_split].astype(np.int32)
        return self._builder.build(replace(trees, feature=feature))

    def _categories_by_position(self) -> dict[int, list[Any]]:
        """List each column's categories in the order of their codes. Some are plain codes."""
        counts = zip(self._position.tolist(), self._source.n_categories, strict=True)
        plain = {position: list(range(count)) for position, count in counts if count}
        named = self._reading.categories.items()
        return plain | {j: [one for one in known if not pd.isna(one)] for j, known in named}

    def _describe(self, given: Table, names: list[str] | None, link: Link) -> Stub:
        task = self._source.task
        promises = self._source.promises
        counts = [len(known) + 1 for known in self._categories.values()]
        n_rows = max(_STUB_ROWS, 4 * max(counts, default=0), task.n_classes)
        spread = np.linspace(0.1, 0.9, n_rows)
        table = pd.DataFrame(np.repeat(spread[:, None], len(self._position), axis=1))
        declared = given.categories()
        for j, known in self._categories.items():
            codes = np.arange(n_rows) % (len(known) + 1) - 1
            # A library may refuse a type of column that lists a category which it never saw.
            extra = pd.Index(declared.get(j, [])).difference(known, sort=False)
            column = pd.Series(pd.Categorical.from_codes(codes, [*known, *extra]))
            text = any(isinstance(one, str) for one in known)
            table[j] = column if j in declared else column.astype(object if text else float)
        monotone = np.zeros(len(self._position), int)
        monotone[self._position] = promises.monotone
        monotone[list(self._categories)] = 0
        groups = [sorted(self._position[list(one)].tolist()) for one in promises.interactions or ()]
        marks = {mark for one in self._reading.missing_marks for mark in one[~np.isnan(one)]}
        if len(marks) > 1:
            raise UnsupportedError(f"it cannot read both of {listing(sorted(marks))} as missing")
        return Stub(
            X=table.to_numpy() if names is None else table.set_axis(names, axis=1),
            y=spread if task.classes is None else np.resize(task.classes, n_rows),
            link=link,
            categorical=sorted(self._categories),
            missing=float(marks.pop()) if marks else np.nan,
            monotone=monotone.tolist() if monotone.any() else None,
            interactions=groups or None,
        )

    def _value_of_missing(self, rows: Rows, theirs: Rows) -> Array | None:
        """Return what the source reads, in each column, where the stub reads a missing value."""
        if not (isinstance(rows, SparseRows) and isinstance(theirs, SparseRows)):
            return self._reading.missing_as
        absent_is_missing = np.isnan(rows.absent).any()
        loses_zeros = (theirs.matrix.data == 0).sum() < (rows.matrix.data == 0).sum()
        if absent_is_missing and loses_zeros:
            raise UnsupportedError("it cannot tell a stored 0 from a cell that is left out")
        if absent_is_missing or not np.isnan(theirs.absent).any():
            return self._reading.missing_as
        if np.isnan(rows.matrix.data).any() or self._categories:
            raise UnsupportedError("it cannot tell a cell that sparse rows leave out from NaN")
        return np.zeros(rows.shape[1])

    def _check_precision(self, trees: FlatTrees, rows: Rows, table: Table) -> None:
        rounded = _in_single_precision(rows)
        # A threshold may lie on a value, and then both must be rounded alike.
        with np.errstate(over="ignore"):
            coarse = replace(trees, threshold=trees.threshold.astype(np.float32).astype(float))
        changed = trees.scores(rows) != coarse.scores(rounded)
        if changed.any(axis=1).mean() <= _BLURRED_SHARE:
            return
        where = "some columns"
        if isinstance(rows, np.ndarray):
            kept = pd.DataFrame(rounded).nunique() / pd.DataFrame(rows).nunique()
            where = f"column {table.title(self._position[kept.argmin()])}"
        raise UnsupportedError(
            f"it rounds to float32, which merges values in {where} that the parent tells apart"
        )

    def _with_stub_codes(self, trees: FlatTrees) -> FlatTrees:
        """Turn each split on a column of categories into a set of the stub's codes."""
        if not self._categories:
            return trees
        theirs = {j: self._writing.categories.get(j, own) for j, own in self._categories.items()}
        width = 1 + max(map(len, theirs.values()))
        category_set = np.full(trees.n_nodes, -1, np.int32)
        tables: list[Array] = []
        for j, own in self._categories.items():
            column = np.flatnonzero(self._position == j)[0]
            nodes = np.flatnonzero(trees.is_split & (trees.feature == column))
            left = np.arange(len(own)) <= trees.threshold[nodes, None]  # if they are ordered
            by_set = trees.category_set[nodes] >= 0
            left[by_set] = trees.left_codes(nodes[by_set], len(own))
            # A category that the source does not know is missing, and is found at -1.
            left = np.column_stack([left, trees.missing_left[nodes]])
            codes = np.full(width, -1)
            codes[: len(theirs[j])] = pd.Index(own).get_indexer(theirs[j])
            category_set[nodes] = sum(len(table) for table in tables) + np.arange(len(nodes))
            tables.append(left[:, codes])
        return replace(trees, category_set=category_set, goes_left=np.vstack(tables))


def _in_single_precision(rows: Rows) -> Rows:
    if isinstance(rows, SparseRows):
        return SparseRows(rows.matrix.astype(np.float32), rows.absent)
    with np.errstate(over="ignore"):
        return rows.astype(np.float32)


def _before_rounding(threshold: Floats) -> Floats:
    """Return the greatest double that is at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        low = threshold.astype(np.float32)
        low = np.where(low > threshold, np.nextafter(low, np.float32(-np.inf)), low)
        middle = low.astype(float) / 2 + np.nextafter(low, np.float32(np.inf)).astype(float) / 2
        middle = np.where(middle.astype(np.float32) > low, np.nextafter(middle, -np.inf), middle)
    return np.where(np.isfinite(middle), middle, threshold)
