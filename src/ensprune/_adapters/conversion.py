"""Write trees on one library's reading of the rows as a model of another library."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from ensprune._adapters.base import Adapter, Encoding, Stub, TreeAdapter
from ensprune._adapters.boosters import frame_categories
from ensprune._adapters.registry import TARGETS, adapter_for
from ensprune._adapters.tree_model import TreeModel
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError, listing, require, unknown, warn
from ensprune._utils.limits import check_dense

MOST_CATEGORIES = 255  # in a column of HistGradientBoosting
_STUB_ROWS = 120  # LightGBM forgets a column that has too few rows to split
_BLURRED_SHARE = 0.01  # of the rows, whose answers single precision may change


def target_library(into: Any) -> Adapter:
    """Look up the library that `into` names, and check that it is installed."""
    if not isinstance(into, str) or into not in TARGETS:
        raise unknown("library for `into`", into, TARGETS)
    library = TARGETS[into]
    require(library.package, library.extra, f"into={into!r}")
    return library


def beyond_library(parent: TreeModel, into: str, X: Any) -> bool:
    """Whether a library cannot have the same columns, order of classes or link as the parent."""
    if parent.classes is not None and (np.sort(parent.classes) != parent.classes).any():
        return True
    X = parent.wrappers.transform(X)
    try:
        categories = parent.adapter.encoding(X).categories
    except UnsupportedError:  # Its columns are derived in a way that only its own library knows.
        return True
    if into != "sklearn":
        return not set(categories) <= set(frame_categories(X))
    most = max([parent.adapter.n_categories.max(), *map(len, categories.values())])
    return bool(most > MOST_CATEGORIES or parent.adapter.fitted_link == "sigmoid")


def convert(parent: TreeModel, into: str, X: Any) -> TreeModel:
    """Return a writer that puts a model of another library inside the parent's wrappers."""
    library = target_library(into)
    wrappers = parent.wrappers
    X = wrappers.transform(X)
    try:
        if into == "sklearn" and sparse.issparse(X):
            _check_can_fill(parent, X)
            wrappers = wrappers.with_step("dense", FunctionTransformer(methodcaller("toarray")))
            X = X.toarray()
        names = adapter_for(wrappers.final).column_names(wrappers.final)
        adapter = Converted(parent.adapter, library, X, names)
    except MemoryError:
        raise
    except Exception as error:  # Each library refuses a name or a type with a class of its own.
        reason = " ".join(str(error).partition("Stack trace")[0].split()).rstrip(".")
        raise UnsupportedError(
            f"A model of {library.title} cannot take these rows as the parent does: {reason:.300}. "
            "Choose another library for `into`."
        ) from error
    classes = parent.classes
    if classes is not None and adapter.labels is not None and adapter.relabelled:
        if wrappers.threshold:
            raise UnsupportedError(
                f"{library.title} cannot hold the labels {listing(classes)}, which the threshold "
                "refers to. Choose another library for `into`."
            )
        pairs = zip(adapter.labels.tolist(), classes.tolist(), strict=True)
        mapping = ", ".join(f"{code} for {label!r}" for code, label in pairs)
        warn(f"{library.title} cannot hold the labels, so the result predicts {mapping}.")
    return TreeModel(wrappers, adapter)


def _check_can_fill(parent: TreeModel, X: Any) -> None:
    """A step can fill sparse rows in, unless that would change the kind of model or its reading."""
    if parent.adapter.own_trees and not parent.wrappers.steps:
        raise UnsupportedError("it takes no sparse rows")
    if parent.adapter.encoding(X).missing_marks:
        raise UnsupportedError("it cannot read the cells that sparse rows leave out as missing")
    check_dense(X.shape[0], X.shape[1], 8)


class Converted(TreeAdapter):
    """Encodes rows as the source does, and hands trees on them to a stub of another library."""

    def __init__(
        self, source: TreeAdapter, library: Adapter, X: Any, names: list[str] | None
    ) -> None:
        self._source = source
        self.classes = source.classes
        self.n_categories = source.n_categories
        self.monotone = source.monotone
        self.interactions = source.interactions
        self._reading = reading = source.encoding(X)
        self._position = source.positions
        self._categories = self._categories_by_position()
        stub = library.trees(library.stub(self._describe(X, names)))
        assert stub is not None
        self._stub = stub
        self._writing = stub.encoding(X)
        self.rounding = max(stub.rounding, source.rounding)
        self.trees = stub.trees.cut(stub.trees.is_split, np.zeros(stub.trees.n_trees, bool))
        self._narrows = self._writing.dtype == np.float32 != reading.dtype
        rows = source.encode(X)
        self._missing_as = self._value_of_missing(rows, stub.encode(X))
        if self._narrows and source.own_trees:
            self._check_precision(rows, X)

    @property
    def labels(self) -> Array | None:
        return self._stub.classes

    @property
    def relabelled(self) -> bool:
        """Whether the library calls the classes otherwise than the source does."""
        return bool(np.asarray(self.labels).tolist() != np.asarray(self.classes).tolist())

    def encode(self, X: Any) -> Rows:
        rows = self._source.encode(X)
        return _in_single_precision(rows) if self._narrows else rows

    def encoding(self, X: Any) -> Encoding:
        return replace(self._reading, dtype=np.float32) if self._narrows else self._reading

    def build(self, trees: FlatTrees) -> Any:
        if self._missing_as is not None:
            value = self._missing_as[trees.feature * trees.is_split]
            trees = replace(trees, missing_left=value <= trees.threshold)
        trees = self._with_stub_codes(trees)
        if self._reading.dtype == np.float32 != self._writing.dtype:
            trees = replace(trees, threshold=_before_rounding(trees.threshold))
        column = np.argsort(self._stub.positions)[self._position]
        feature = column[trees.feature * trees.is_split].astype(np.int32)
        return self._stub.build(replace(trees, feature=feature))

    def output(self, model: Any, X: Any) -> Array:
        return self._stub.output(model, X)

    def _categories_by_position(self) -> dict[int, list[Any]]:
        """List each column's categories in the order of their codes. Some are plain codes."""
        counts = zip(self._position.tolist(), self.n_categories, strict=True)
        plain = {position: list(range(count)) for position, count in counts if count}
        named = self._reading.categories.items()
        return plain | {j: [one for one in known if not pd.isna(one)] for j, known in named}

    def _describe(self, X: Any, names: list[str] | None) -> Stub:
        counts = [len(known) + 1 for known in self._categories.values()]
        n_classes = 0 if self.classes is None else len(self.classes)
        n_rows = max(_STUB_ROWS, 4 * max(counts, default=0), n_classes)
        spread = np.linspace(0.1, 0.9, n_rows)
        table = pd.DataFrame(np.repeat(spread[:, None], len(self._position), axis=1))
        declared = frame_categories(X)
        for j, known in self._categories.items():
            codes = np.arange(n_rows) % (len(known) + 1) - 1
            # A library may refuse a type of column that lists a category which it never saw.
            extra = pd.Index(declared.get(j, [])).difference(known, sort=False)
            column = pd.Series(pd.Categorical.from_codes(codes, [*known, *extra]))
            text = any(isinstance(one, str) for one in known)
            table[j] = column if j in declared else column.astype(object if text else float)
        columns = X.columns if isinstance(X, pd.DataFrame) else names
        monotone = np.zeros(len(self._position), int)
        monotone[self._position] = self.monotone
        monotone[list(self._categories)] = 0
        groups = [sorted(self._position[list(one)].tolist()) for one in self.interactions or ()]
        marks = {mark for one in self._reading.missing_marks for mark in one[~np.isnan(one)]}
        if len(marks) > 1:
            raise UnsupportedError(f"it cannot read both of {listing(sorted(marks))} as missing")
        return Stub(
            X=table.to_numpy() if columns is None else table.set_axis(columns, axis=1),
            y=spread if self.classes is None else np.resize(self.classes, n_rows),
            link=self._source.fitted_link,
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

    def _check_precision(self, rows: Rows, X: Any) -> None:
        rounded = _in_single_precision(rows)
        changed = self._source.trees.scores(rows) != self._source.trees.scores(rounded)
        if changed.any(axis=1).mean() <= _BLURRED_SHARE:
            return
        where = "some columns"
        if isinstance(rows, np.ndarray):
            kept = pd.DataFrame(rounded).nunique() / pd.DataFrame(rows).nunique()
            position = int(self._position[kept.argmin()])
            where = f"column {X.columns[position] if hasattr(X, 'columns') else position!r}"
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
