"""See through Pipelines, thresholds, target transforms and the like, and put them back on.

A wrapper has two stages: it may change the rows on their way in, and the answers on their way out.
"""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from ensprune._adapters.base import Adapter
from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.step_roles import needs_y, parts_of, resamples
from ensprune._adapters.threshold_wrappers import in_fixed_threshold, set_threshold, threshold_of
from ensprune._table import Table
from ensprune._task import Bounds, Threshold
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError

# What a result may be put in, and which does not tell a Pipeline that its `score` takes weights.
_ADDED_WRAPPERS = (StackingClassifier, TransformedTargetRegressor, FixedThresholdClassifier)


@dataclass(frozen=True)
class Layer:
    """One wrapper, and the model inside it."""

    wrapper: Any  # None for a threshold that the final estimator applies itself
    inner: Any
    steps: tuple[tuple[str, Any], ...] = ()  # the named steps that rows meet on the way in
    transformer: Any = None  # of the target, which the answers meet backwards on the way out
    threshold: Threshold | None = None
    bounds: Bounds | None = None  # that it clips the final estimator's values to

    def around(self, replacement: Any) -> Any:
        """Copy the wrapper, with another model inside."""
        if self.wrapper is None:
            assert self.threshold is not None
            return _deciding_at(self.threshold, replacement)
        if isinstance(self.wrapper, FrozenEstimator):  # It hands `deepcopy` on to its model.
            return FrozenEstimator(replacement)
        if isinstance(self.wrapper, Pipeline):
            replacement = _scoring_like(self.inner, replacement)
        # Told that it has copied `inner` already, deepcopy puts the replacement in its place.
        copies = {id(self.inner): replacement}
        if self.transformer is not None or self.threshold or self.bounds:
            # The template that it was fitted from may hold a whole fitted model too.
            template = getattr(self.wrapper, "estimator" if self.threshold else "regressor")
            if template is not None:  # Not every library's fitted models can be cloned.
                copies[id(template)] = replacement
        wrapper = copy.deepcopy(self.wrapper, copies)
        if self.bounds and hasattr(replacement, "feature_names_in_"):
            wrapper.feature_names_in_ = replacement.feature_names_in_
        if self.threshold is not None:
            set_threshold(wrapper, self.threshold, replacement.classes_)
        return wrapper


def _deciding_at(threshold: Threshold, model: Any) -> Any:
    """Give a fitted model a threshold: its library's own kind if there is one, or a wrapper."""
    adapter = _adapter_for(model)
    level = threshold.level if threshold.positive else 1 - threshold.level
    if adapter.threshold(model) == level:
        return model
    own = adapter.with_threshold(model, level)
    return in_fixed_threshold(threshold, model) if own is None else own


def _scoring_like(original: Any, replacement: Any) -> Any:
    """Keep `Pipeline.score` working under metadata routing, where the last step gains a wrapper.

    It fails unless that step lists `sample_weight` among its requests. No setting makes these
    wrappers do so, so the request is put in by hand, made of scikit-learn's own parts.
    """
    as_before = type(original) is type(replacement) and "get_metadata_routing" not in vars(original)
    if type(replacement) not in _ADDED_WRAPPERS or as_before:
        return replacement
    request = MetadataRequest(owner=type(replacement).__name__)
    request.score.add_request(param="sample_weight", alias=True)
    replacement = copy.copy(replacement)
    replacement.get_metadata_routing = partial(get_routing_for_object, request)
    return replacement


def _adapter_for(model: Any) -> Adapter:
    from ensprune._adapters.registry import adapter_for  # The adapters import this module.

    return adapter_for(model)


@dataclass(frozen=True)
class Unwrapped:
    """A final estimator, and the layers around it, outermost first."""

    final: Any
    layers: tuple[Layer, ...]

    @property
    def steps(self) -> list[tuple[str, Any]]:
        """The named steps before the final estimator, in the order that rows meet them."""
        return [step for layer in self.layers for step in layer.steps]

    def transform(self, X: Any) -> Any:
        """Return X as the final estimator receives it when the model predicts."""
        X = shielded(X) if self.steps else X
        with reading_rows():
            for _, step in self.steps:
                if not resamples(step):  # Samplers act during fit alone.
                    X = step.transform(X)
        return X

    def prepare(self, table: Table) -> Table:
        """The same for a table."""
        return Table.of(self.transform(table.data))

    @property
    def transformers(self) -> list[Any]:
        """The fitted transformers of the target, in the order that y meets them."""
        return [layer.transformer for layer in self.layers if layer.transformer is not None]

    @property
    def threshold(self) -> Threshold | None:
        """The rule by which the model decides, unless it takes the most probable class."""
        return next((layer.threshold for layer in self.layers if layer.threshold), None)

    @property
    def bounds(self) -> Bounds | None:
        """What the final estimator's values are clipped to, before any transform is undone."""
        return next((layer.bounds for layer in self.layers if layer.bounds), None)

    def answer(self, output: Floats) -> Floats:
        """Turn the final estimator's probabilities or values into the model's."""
        if self.bounds:
            output = np.clip(output, *self.bounds)
        for transformer in reversed(self.transformers):
            output = _transformed(transformer.inverse_transform, output)
        return output

    def target(self, y: Floats) -> Floats:
        """Return y as the final estimator was given it."""
        for transformer in self.transformers:
            with np.errstate(all="ignore"):
                y = _transformed(transformer.transform, y)
            if not np.isfinite(y).all():
                raise InputError(
                    "y holds values for which the model's transform of the target is undefined. "
                    "Give y in its own units, as it was given to fit."
                )
        return y

    def with_threshold(self, threshold: Threshold) -> "Unwrapped":
        """Move the threshold, or add one."""
        if self.threshold is None:
            return Unwrapped(self.final, (*self.layers, Layer(None, None, threshold=threshold)))
        moved = (replace(one, threshold=one.threshold and threshold) for one in self.layers)
        return Unwrapped(self.final, tuple(moved))

    def wrap(self, replacement: Any) -> Any:
        """Put copies of the layers around `replacement`. A search object is not put back."""
        for layer in reversed(self.layers):
            replacement = layer.around(replacement)
        return replacement

    def with_step(self, name: str, step: Any) -> "Unwrapped":
        """Add a fitted step, just before the final estimator."""
        pipeline = Pipeline([(name, step), ("model", BaseEstimator())])
        return Unwrapped(self.final, (*self.layers, _pipeline_layer(pipeline)))

    def with_last_step(self, name: str, step: Any) -> "Unwrapped":
        """The same, but in the Pipeline that holds the final estimator, if there is one."""
        if not self.layers or not isinstance(self.layers[-1].wrapper, Pipeline):
            return self.with_step(name, step)
        pipeline = copy.copy(self.layers[-1].wrapper)
        while name in pipeline.named_steps:
            name += "1"
        pipeline.steps = [*pipeline.steps[:-1], (name, step), pipeline.steps[-1]]
        return Unwrapped(self.final, (*self.layers[:-1], _pipeline_layer(pipeline)))

    def with_bounds(self, bounds: Bounds) -> "Unwrapped":
        """Clip the final estimator's values, by a wrapper of scikit-learn's and NumPy's alone."""
        limits = {"a_min": bounds.low, "a_max": bounds.high}
        clip = FunctionTransformer(inverse_func=np.clip, inv_kw_args=limits, check_inverse=False)
        inner = BaseEstimator()
        wrapper = TransformedTargetRegressor(transformer=clip, check_inverse=False)
        vars(wrapper).update(regressor_=inner, transformer_=clip, _training_dim=1)
        others = (layer for layer in self.layers if not layer.bounds)
        return Unwrapped(self.final, (*others, Layer(wrapper, inner, bounds=bounds)))

    def with_steps_inside(self) -> "Unwrapped":
        """Make the steps part of the final estimator, which then takes the user's own columns."""
        final = self.final
        for layer in reversed(self.layers):
            if isinstance(layer.wrapper, Pipeline):
                pipeline = copy.copy(layer.wrapper)
                pipeline.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], final)]
                final = pipeline
        outer = (layer for layer in self.layers if not isinstance(layer.wrapper, Pipeline))
        return Unwrapped(final, tuple(outer))

    def resampling_steps(self) -> list[str]:
        """Name the steps that added or dropped rows during fit."""
        return [name for name, step in self.steps if any(map(resamples, parts_of(step)))]

    def supervised_steps(self) -> list[str]:
        """Name the steps that learned from y, as far as their tags and signatures tell."""
        return [name for name, step in self.steps if any(map(needs_y, parts_of(step)))]


def unwrap(model: Any) -> Unwrapped:
    """Find the estimator that makes a model's predictions."""
    layers = []
    while True:
        if isinstance(model, type):
            raise InputError(
                f"{model.__name__} is a class, not a fitted model. Pass an instance that has been "
                f"fitted, such as {model.__name__}(...).fit(X, y)."
            )
        if isinstance(model, FrozenEstimator):
            layers.append(Layer(model, model.estimator))
            model = model.estimator
        elif isinstance(model, Pipeline) and model.steps:
            layers.append(_pipeline_layer(model))
            model = layers[-1].inner
        elif type(model) is TransformedTargetRegressor and hasattr(model, "regressor_"):
            layers.append(_target_layer(model))
            model = model.regressor_
        elif threshold := threshold_of(model):
            inner = getattr(model, "estimator_", model.estimator)
            layers.append(Layer(model, inner, threshold=threshold))
            model = inner
        elif isinstance(model, BaseSearchCV):
            if not hasattr(model, "best_estimator_"):
                raise InputError(
                    f"This {type(model).__name__} has no best_estimator_: it is not fitted, or "
                    "has refit=False. Fit it with refit=True."
                )
            model = model.best_estimator_
        elif _holds_a_result(model):
            model = model.estimator_
        else:
            parts = Unwrapped(model, tuple(layers))
            level = None if parts.threshold else _adapter_for(model).threshold(model)
            return parts if level is None else parts.with_threshold(Threshold(1, level))


def _holds_a_result(model: Any) -> bool:
    """Whether this is a fitted estimator of ours that prunes or compresses another."""
    is_ours = type(model).__module__.startswith("ensprune.")
    return is_ours and (hasattr(model, "selection_") or hasattr(model, "n_nodes_"))


def _target_layer(model: Any) -> Layer:
    """Tell the wrapper that `with_bounds` makes from any other transform of the target."""
    inner = model.regressor_
    transformer = model.transformer_
    limits = getattr(transformer, "inv_kw_args", None) or {}
    clips = getattr(transformer, "inverse_func", None) is np.clip and transformer.func is None
    if clips and None not in map(limits.get, ("a_min", "a_max")):
        inside = unwrap(inner)
        if not (inside.transformers or inside.bounds):
            return Layer(model, inner, bounds=Bounds(limits["a_min"], limits["a_max"]))
    return Layer(model, inner, transformer=transformer)


def _transformed(function: Any, values: Floats) -> Floats:
    """Apply a transformer, which takes a table, to one column or to several."""
    return np.asarray(function(values.reshape(len(values), -1)), float).reshape(values.shape)


def unwrap_unfitted(estimator: Any) -> Unwrapped:
    """Look through the Pipelines of a model that is yet to be fitted, and nothing else."""
    layers = []
    while isinstance(estimator, Pipeline) and estimator.steps:
        layers.append(_pipeline_layer(estimator))
        estimator = layers[-1].inner
    return Unwrapped(estimator, tuple(layers))


def _pipeline_layer(pipeline: Any) -> Layer:
    *steps, (_, final) = pipeline.steps
    active = [(name, step) for name, step in steps if not isinstance(step, str | None)]
    return Layer(pipeline, final, tuple(active))
