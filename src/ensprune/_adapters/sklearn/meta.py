"""What is inside scikit-learn's calibrators and its wrappers of one model for each output."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor

from ensprune._adapters.nesting import side_by_side
from ensprune._adapters.registry import TARGETS, adapter_for
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._utils.errors import UnsupportedError

_DRAWING = (
    ensemble.AdaBoostRegressor,
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestRegressor,
)


def with_calibrated_steps(wrappers: Unwrapped) -> Unwrapped:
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


def bag_members(final: Any) -> list[Any]:
    """Return the members of a mean or a median that draws their rows or columns for them."""
    return list(getattr(final, "estimators_", ())) if isinstance(final, _DRAWING) else []


def combiner_of(final: Any) -> Any:
    """Return the model that a stack fits to its members' answers, or None."""
    return getattr(final, "__dict__", {}).get("final_estimator_")


def library_inside(final: Any) -> str:
    """A calibrated booster comes back in its own library, and any other model in scikit-learn."""
    if hasattr(final, "calibrated_classifiers_") or hasattr(final, "label_binarizer_"):
        inner = side_by_side(final)
        return library_inside(unwrap(inner[0]).final) if inner else "sklearn"
    package = adapter_for(final).package
    return package if package in TARGETS else "sklearn"


@dataclass(frozen=True)
class _OneColumn:
    """Shows a transform of all the targets as a transform of one of them."""

    transformers: list[Any]
    n_outputs: int
    column: int

    def transform(self, y: Any) -> Any:
        return self._apply([one.transform for one in self.transformers], y)

    def inverse_transform(self, y: Any) -> Any:
        return self._apply([one.inverse_transform for one in reversed(self.transformers)], y)

    def _apply(self, functions: list[Any], y: Any) -> Any:
        table = np.tile(y, self.n_outputs)
        for function in functions:
            table = np.asarray(function(table))
        return table[:, [self.column]]


def _mixes_outputs(wrappers: Unwrapped, n_outputs: int) -> bool:
    """Whether the transform of the target makes an output from more than one model's value."""
    values = np.random.default_rng(0).uniform(0.2, 0.8, (8, n_outputs))
    together = values
    with np.errstate(all="ignore"):
        for transformer in reversed(wrappers.transformers):
            together = np.asarray(transformer.inverse_transform(together.copy()))
        columns = (_OneColumn(wrappers.transformers, n_outputs, j) for j in range(n_outputs))
        alone = np.hstack([one.inverse_transform(values[:, [one.column]]) for one in columns])
    return alone.shape != together.shape or not np.allclose(alone, together, 1e-9, 0, True)


class OneForEach:
    """Takes a MultiOutput or a multilabel OneVsRest apart, and puts other members in it."""

    def __init__(self, wrappers: Unwrapped) -> None:
        self.wrappers = wrappers
        self.members = list(wrappers.final.estimators_)
        # OneVsRest keeps a constant for a label that never varied.
        self.varying = [
            output
            for output, member in enumerate(self.members)
            if type(member).__name__ != "_ConstantPredictor"
        ]
        if 0 not in self.varying:
            raise UnsupportedError(
                "The first label of this OneVsRestClassifier never varied in training, which makes "
                "scikit-learn misread the scores of the others. Fit it without that label."
            )
        if wrappers.transformers and _mixes_outputs(wrappers, len(self.members)):
            raise UnsupportedError(
                "The transform of the target mixes the outputs, so none can be compressed or "
                "scored alone. Compress the model's `regressor_`, with y as its `transformer_` "
                "transforms it, and put the result in that one's place."
            )

    def library(self, into: str | None) -> str | None:
        """OneVsRest asks all its models as it asks the first, so they must be of one kind."""
        forests = any(hasattr(member, "bootstrap") for member in self.members)
        multilabel = hasattr(self.wrappers.final, "label_binarizer_")
        return into or ("sklearn" if forests and multilabel else None)

    def parent(self, output: int) -> Any:
        """Return one output's model, which answers in the user's units."""
        if not self.wrappers.transformers:
            return self.members[output]
        parent = TransformedTargetRegressor()
        parent.regressor_ = self.members[output]
        parent.transformer_ = _OneColumn(self.wrappers.transformers, len(self.members), output)
        parent._training_dim = 1
        return parent

    def member(self, model: Any) -> Any:
        """Undo `parent`, for a model that stands in for it."""
        return model.regressor_ if self.wrappers.transformers else model

    def with_members(self, replacements: dict[int, Any]) -> Any:
        """Copy the whole model, with other members, or with None, for the outputs that vary."""
        final = self.wrappers.final
        members = [
            replacements.get(output) if output in self.varying else copy.deepcopy(member)
            for output, member in enumerate(self.members)
        ]
        small = copy.deepcopy(final, {id(final.estimators_): members})
        if isinstance(getattr(final, "classes_", None), list) and replacements:
            small.classes_ = [getattr(member, "classes_", None) for member in members]
        return self.wrappers.wrap(small)
