"""Decide how a parent is learned from, and in what form the result is written."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensprune._adapters.black_box import open_black_box
from ensprune._adapters.conversion import beyond_library, convert, target_library
from ensprune._adapters.ensemble import joined
from ensprune._adapters.measure import first_rows
from ensprune._adapters.registry import TARGETS, adapter_for, as_estimator
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.tree_model import TreeModel, readable_trees
from ensprune._adapters.wrappers import Unwrapped, models_in, side_by_side, unwrap
from ensprune._report.estimates import Predicted
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import EnspruneError, InputError, UnsupportedError

_TRIED_ROWS = 100


@dataclass(frozen=True, eq=False)
class Job:
    """A parent, and the writer of its replacements, which encodes the rows for both."""

    whole: Any  # the parent as one model, without any search object
    parent: TreeModel
    writer: TreeModel
    into: str | None  # as the user gave it

    @property
    def classes(self) -> Array | None:
        """The labels in the order of the probabilities, or None for regression."""
        return self.parent.classes

    def ask_parent(self, X: Any, positions: Array) -> Predicted:
        """Return the parent's answers on some rows of X, on the user's scale."""
        return _decided(self.parent.output(self.whole, X)[positions], self.parent.wrappers)

    def ask_result(self, model: Any, X: Any, positions: Array) -> Predicted:
        """Return a built model's answers on some rows of X, on the user's scale."""
        return _decided(self.writer.output(model, X)[positions], unwrap(model))


class Candidate(NamedTuple):
    """Trees that could be returned, with the writer whose threshold, if any, suits them."""

    trees: FlatTrees
    writer: TreeModel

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


def open_job(model: Any, X: Any, into: str | None) -> Job:
    """Read the parent's trees if they can be written back, and otherwise prepare to ask it."""
    if into is not None:
        target_library(into)
    if isinstance(model, list | tuple | Mapping):
        model = joined([as_estimator(one) for one in models_in(model)])
    wrappers = unwrap(model)
    whole = wrappers.wrap(wrappers.final)
    try:
        parent = readable_trees(wrappers)
    except UnsupportedError as error:
        if not _answers_plainly(wrappers, X):
            raise
        if into is None:
            advice = "Or give into='sklearn', or another library, to learn trees from its answers."
            raise UnsupportedError(f"{error} {advice}") from None
        parent = None
    if parent is None or (into is not None and beyond_library(parent, into, X)):
        parent = _ask_instead(wrappers, X)
    if parent.classes is not None and len(parent.classes) < 2:
        raise InputError("The model knows only one class. Train it on rows of two or more.")
    if into is None and parent.adapter.own_trees:
        return Job(whole, parent, parent, None)
    return Job(whole, parent, convert(parent, into or _library_inside(wrappers.final), X), into)


def _answers_plainly(wrappers: Unwrapped, X: Any) -> bool:
    """Whether a model gives probabilities, or one value, for each row."""
    try:
        _ask_instead(wrappers, first_rows(X, _TRIED_ROWS))
    except EnspruneError:
        return False
    return True


def _ask_instead(wrappers: Unwrapped, X: Any) -> TreeModel:
    check_predictor(wrappers.final)
    return open_black_box(_with_calibrated_steps(wrappers), X)


def _with_calibrated_steps(wrappers: Unwrapped) -> Unwrapped:
    """Move the steps of a calibrator's only model out in front of it, so that they are kept."""
    pairs = getattr(wrappers.final, "__dict__", {}).get("calibrated_classifiers_", ())
    if len(pairs) != 1 or not (inner := unwrap(pairs[0].estimator)).steps:
        return wrappers
    pair = copy.copy(pairs[0])
    pair.estimator = inner.final
    calibrator = copy.copy(wrappers.final)
    calibrator.calibrated_classifiers_ = [pair]
    vars(calibrator).pop("feature_names_in_", None)
    vars(calibrator).pop("n_features_in_", None)
    pipelines = tuple(layer for layer in inner.layers if layer.steps)
    return Unwrapped(calibrator, wrappers.layers + pipelines)


def _library_inside(final: Any) -> str:
    """A calibrated booster comes back in its own library, and any other model in scikit-learn."""
    if hasattr(final, "calibrated_classifiers_") or hasattr(final, "label_binarizer_"):
        inner = side_by_side(final)
        return _library_inside(unwrap(inner[0]).final) if inner else "sklearn"
    package = adapter_for(final).package
    return package if package in TARGETS else "sklearn"
