"""Decide how a parent is learned from, and in what form the result is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensprune._adapters.black_box import open_black_box
from ensprune._adapters.bounds import bounds_to_keep
from ensprune._adapters.conversion import beyond_library, converting_writer, target_library
from ensprune._adapters.decisions import own_codes, with_decision_rule
from ensprune._adapters.ensemble import joined
from ensprune._adapters.parent import Parent
from ensprune._adapters.registry import as_estimator
from ensprune._adapters.sklearn.meta import library_inside
from ensprune._adapters.tree_model import readable_trees
from ensprune._adapters.wrappers import Unwrapped, models_in, unwrap
from ensprune._adapters.writer import Writer
from ensprune._report.estimates import Predicted
from ensprune._table import Table
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError
from ensprune._utils.spelling import parameter

_TRIED_ROWS = 100


@dataclass(frozen=True, eq=False)
class Job:
    """A parent, and the writer of its replacements, which encodes the rows for both."""

    whole: Any  # the parent as one model, without any search object
    parent: Parent
    writer: Writer
    into: str | None  # as the user gave it

    def ask_parent(self, table: Table, positions: Array) -> Predicted:
        """Return the parent's answers on some rows of a table, on the user's scale."""
        classes = self.parent.task.classes
        labels = None if classes is None else own_codes(self.whole, table, classes)
        return Predicted(self.parent.output(self.whole, table), labels).take(positions)

    def ask_result(self, model: Any, table: Table, positions: Array) -> Predicted:
        """Return a built model's answers on some rows of a table, on the user's scale."""
        return _decided(self.writer.like.output(model, table)[positions], unwrap(model))


class Candidate(NamedTuple):
    """Trees that could be returned, with the writer whose threshold, if any, suits them."""

    trees: FlatTrees
    writer: Writer

    @property
    def n_nodes(self) -> int:
        """The nodes of the model, once it is built."""
        return self.writer.count_nodes(self.trees)

    def predict(self, rows: Rows) -> Predicted:
        """Return the answers on encoded rows, on the user's scale."""
        wrappers = self.writer.wrappers
        return _decided(wrappers.answer(self.trees.predict(rows)), wrappers)


def _decided(output: Floats, wrappers: Unwrapped) -> Predicted:
    threshold = wrappers.threshold
    return Predicted(output, None if threshold is None else threshold.codes(output))


def open_job(model: Any, table: Table, into: str | None) -> Job:
    """Pair a model with a writer of its own class if there is one, and of a library if not."""
    if into is not None:
        target_library(into)
    if isinstance(model, list | tuple | Mapping):
        model = joined([as_estimator(one) for one in models_in(model)])
    wrappers = unwrap(model)
    parent = _open_parent(wrappers, table, into)
    if parent.task.n_classes == 1:
        raise InputError("The model knows only one class. Train it on rows of two or more.")
    writer = _choose_writer(parent, table, into)
    return Job(wrappers.wrap(wrappers.final), parent, writer, into)


def _choose_writer(parent: Parent, table: Table, into: str | None) -> Writer:
    """Keep a regressor's bounds by a wrapper or, in a bare result, its sign by a link."""
    bounds = bounds_to_keep(parent, table)
    wrappers = parent.wrappers
    if into is None and (builder := parent.inner.builder()):
        writer = Writer(wrappers, builder)
    elif into is None or wrappers.transformers or wrappers.bounds or (bounds and bounds.high <= 0):
        library = into or library_inside(wrappers.final)
        writer = converting_writer(parent, library, table, parent.task.student_link)
    else:
        link = "exp" if bounds and bounds.low >= 0 else parent.task.student_link
        return converting_writer(parent, into, table, link)
    return writer.with_bounds(bounds) if bounds else writer


def _open_parent(wrappers: Unwrapped, table: Table, into: str | None) -> Parent:
    """Read the parent's trees if the result can have their columns, and otherwise just ask it."""
    try:
        parent = readable_trees(wrappers)
    except UnsupportedError as error:
        if not _answers_plainly(wrappers, table):
            raise
        if into is None:
            raise UnsupportedError(
                f"{error} Or give {parameter('into', 'sklearn')}, or another library, to learn "
                "trees from its answers."
            ) from None
        parent = None
    if parent is None or (into is not None and beyond_library(parent, into, table)):
        library = target_library(into or library_inside(wrappers.final))
        return open_black_box(with_decision_rule(wrappers, table), table, library.most_categories)
    return parent


def _answers_plainly(wrappers: Unwrapped, table: Table) -> bool:
    """Whether a model gives probabilities, or one value, for each row."""
    try:
        open_black_box(wrappers, table.take(slice(_TRIED_ROWS)))
    except EnspruneError:
        return False
    return True
