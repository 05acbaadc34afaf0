"""Decide how a parent is learned from, and in what form the result is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensprune._adapters.black_box import open_black_box
from ensprune._adapters.bounds import bounds_of_link, bounds_to_keep
from ensprune._adapters.conversion import beyond_library, converting_writer, target_library
from ensprune._adapters.decisions import own_codes, with_decision_rule
from ensprune._adapters.ensemble import joined
from ensprune._adapters.nesting import models_in
from ensprune._adapters.network import FedNetwork
from ensprune._adapters.parent import Parent
from ensprune._adapters.registry import as_estimator
from ensprune._adapters.sklearn.meta import library_inside, with_calibrated_steps
from ensprune._adapters.sklearn.mlp import HAS_LOG_LINK, NetworkWriter, beyond_imputer, beyond_steps
from ensprune._adapters.tree_model import readable_trees
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._adapters.writer import Writer
from ensprune._report.estimates import Predicted
from ensprune._table import Table
from ensprune._task import Bounds
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS

FORMS = ("network", "any")  # what `into` takes, beside libraries
_TRIED_ROWS = 100


@dataclass(frozen=True, eq=False)
class Job:
    """A parent, and the writer of its replacements, which encodes the rows for both."""

    whole: Any  # the parent as one model, without any search object
    parent: Parent
    writer: Writer
    into: str | None  # the library that the user named, if any
    bounds: Bounds | None  # that a network keeps
    network_writer: NetworkWriter | None  # None if the result must be trees
    network_only: bool
    no_network: str | None  # why not, if one was allowed and cannot be had
    may_copy: bool = True  # False if the parent has steps that the result must not

    def example(self) -> Any:
        """Return a fitted model of the kind that comes back or, if that is open, of trees."""
        return (
            self.network_writer if self.network_writer and self.network_only else self.writer
        ).example()

    def ask_parent(self, table: Table, positions: Array) -> Predicted:
        """Return the parent's answers on some rows of a table, on the user's scale."""
        classes = self.parent.task.classes
        labels = None if classes is None else own_codes(self.whole, table, classes)
        return Predicted(self.parent.output(self.whole, table), labels).take(positions)

    def ask_result(self, outcome: "Outcome", table: Table, positions: Array) -> Predicted:
        """Return the answers of a run's model on some rows of a table, on the user's scale."""
        if outcome.chosen is None:
            return self.ask_parent(table, positions)
        output = outcome.chosen.writer.output(outcome.model, table)
        return _decided(output[positions], unwrap(outcome.model))


class Candidate(NamedTuple):
    """A student that could be returned, with the writer whose threshold, if any, suits it."""

    student: Any  # FlatTrees for a Writer, and a FedNetwork for a NetworkWriter
    writer: Writer | NetworkWriter

    @property
    def is_network(self) -> bool:
        return isinstance(self.student, FedNetwork)

    @property
    def n_nodes(self) -> int:
        """The nodes of the model, once it is built."""
        return self.writer.count_nodes(self.student)

    def built(self, covering: Callable[[FlatTrees], FlatTrees], table: Table) -> Any:
        """Write the model, and verify it on a table. `covering` counts the cover of trees."""
        covered: Any = self.student if self.is_network else covering(self.student)
        with LIBRARY_CALLS:
            model = self.writer.build(covered)
            self.writer.verify(model, self.student, table)
        return model

    def predict(self, rows: Rows) -> Predicted:
        """Return the answers on encoded rows, on the user's scale."""
        wrappers = self.writer.wrappers
        return _decided(wrappers.answer(self.student.predict(rows)), wrappers)


class Outcome(NamedTuple):
    """A verified model, with the models that were made on the way, if any."""

    model: Any
    chosen: Candidate | None  # None if the model is the whole parent
    tolerance_met: bool | None
    path: list[Candidate]
    remark: str | None = None  # on its form: why that was chosen, or that another may do better


def _decided(output: Floats, wrappers: Unwrapped) -> Predicted:
    threshold = wrappers.threshold
    return Predicted(output, None if threshold is None else threshold.codes(output))


def open_job(model: Any, table: Table, into: str | None, keep_steps: bool = True) -> Job:
    """Pair a model with a writer of its own class if there is one, and of a library if not."""
    form = into if isinstance(into, str) and into in FORMS else None
    into = None if form else into
    if into is not None:
        target_library(into, also=FORMS)
    if isinstance(model, list | tuple | Mapping):
        model = joined([as_estimator(one) for one in models_in(model)])
    wrappers = unwrap(model)
    if keep_steps or _takes_raw_columns(wrappers, table):
        parent = _open_parent(wrappers, table, into, for_network=form is not None)
    else:
        parent = _ask(wrappers.with_steps_inside(), table, into)
    if parent.task.n_classes == 1:
        raise InputError("The model knows only one class. Train it on rows of two or more.")
    bounds = bounds_to_keep(parent, table)
    refusal = (why_no_network(parent) or beyond_imputer(parent, table)) if form else None
    if refusal and form == "network":
        raise UnsupportedError(f"{refusal} Leave out {parameter('into')}, to get trees.")
    return Job(
        whole=wrappers.wrap(wrappers.final),
        parent=parent,
        writer=_choose_writer(parent, table, into, bounds),
        into=into,
        bounds=bounds or bounds_of_link(parent.task),
        network_writer=NetworkWriter.of(parent, table) if form and not refusal else None,
        network_only=form == "network",
        no_network=refusal,
        may_copy=keep_steps or parent.trees is not None,
    )


def why_no_network(parent: Parent) -> str | None:
    """Name a promise of the parent's that a network could not keep, if there is one."""
    promises = parent.promises
    if promises.monotone.any() or promises.interactions:
        kind = "monotone" if promises.monotone.any() else "interaction"
        return f"The parent has {kind} constraints, which a network cannot keep."
    if parent.task.link == "exp" and not HAS_LOG_LINK:
        return "The parent has a log link, which a network has only from scikit-learn 1.7 on."
    return None if promises.columns.any() else "The parent reads no column, and a network must."


def _choose_writer(parent: Parent, table: Table, into: str | None, bounds: Bounds | None) -> Writer:
    """Keep a regressor's bounds by a wrapper or, in a bare result, its sign by a link."""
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


def _open_parent(wrappers: Unwrapped, table: Table, into: str | None, for_network: bool) -> Parent:
    """Read the parent's trees if the result can have their columns, and otherwise just ask it."""
    try:
        parent = readable_trees(wrappers)
    except UnsupportedError as error:
        if not _answers_plainly(wrappers, table):
            raise
        if into is None and not for_network:
            raise UnsupportedError(
                f"{error} Or give {parameter('into', 'sklearn')}, or another library, to learn "
                "trees from its answers."
            ) from None
        parent = None
    if parent is not None and for_network and not why_no_network(parent):
        parent = None if beyond_steps(parent, table) else parent
    if parent is None or (into is not None and beyond_library(parent, into, table)):
        return _ask(wrappers, table, into, keep_steps=True)
    return parent


def _ask(wrappers: Unwrapped, table: Table, into: str | None, keep_steps: bool = False) -> Parent:
    library = target_library(into or library_inside(wrappers.final))
    wrappers = with_decision_rule(wrappers, table)
    wrappers = with_calibrated_steps(wrappers) if keep_steps else wrappers
    return open_black_box(wrappers, table, library.most_categories)


def _takes_raw_columns(wrappers: Unwrapped, table: Table) -> bool:
    """Whether a model is trees with no steps before them: not even their library's own hashing."""
    try:
        parent = None if wrappers.steps else readable_trees(wrappers)
        return parent is not None and bool(parent.encoding(table))
    except UnsupportedError:
        return False


def _answers_plainly(wrappers: Unwrapped, table: Table) -> bool:
    """Whether a model gives probabilities, or one value, for each row."""
    try:
        open_black_box(with_calibrated_steps(wrappers), table.take(slice(_TRIED_ROWS)))
    except EnspruneError:
        return False
    return True
