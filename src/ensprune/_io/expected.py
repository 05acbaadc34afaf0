"""Work out how a fitted model treated each of its input columns."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from ensprune._adapters.categories import pandas_categories
from ensprune._adapters.wrappers import unwrap
from ensprune._utils.errors import UnsupportedError

# The categories of a text column (none if they are not recorded), or None for a numeric column.
Kind = list[Any] | None
# For each column that reaches a step: the model's input that it is, or None if it was derived.
Origins = Sequence[int | None]


def models_in(model: Any) -> list[Any]:
    """Return the models of a list or a dict, or the one model."""
    if isinstance(model, Mapping):
        return list(model.values())
    if not isinstance(model, list | tuple):
        return [model]
    return [item[1] if isinstance(item, tuple) and len(item) == 2 else item for item in model]


def feature_names(model: Any) -> list[str] | None:
    """Return the columns that a model takes; of several models, the first that knows them."""
    names = _recorded(model, "feature_names_in_")
    # LightGBM makes names up for the columns of an array.
    if names is None or list(names) == [f"Column_{i}" for i in range(len(names))]:
        return None
    return list(names)


def feature_count(model: Any) -> int | None:
    """Return how many columns a model takes, if it records that."""
    return cast(int | None, _recorded(model, "n_features_in_"))


def _recorded(model: Any, attribute: str) -> Any:
    # A Pipeline asks only its first step, which may be "passthrough".
    parts = (part for one in models_in(model) for part in (one, _receiver(one)))
    return next((getattr(part, attribute) for part in parts if hasattr(part, attribute)), None)


def takes_arrays(model: Any, row: NDArray[Any]) -> bool:
    """Try a row on a model that records nothing of its columns, as behind a custom first step."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "X does not have valid feature names", module="sklearn")
        try:
            for one in models_in(model):
                one.predict(row)
        except Exception:  # The user's own code may raise anything.
            return False
    return True


def column_kinds(model: Any, n_columns: int) -> dict[int, Kind]:
    """Map input positions to kinds, leaving out the columns whose use cannot be seen."""
    kinds: dict[int, Kind] = {}
    uses = (use for one in models_in(model) for use in _uses(one, range(n_columns)))
    for origin, kind in uses:
        if origin is not None:
            before = kinds.get(origin)
            kinds[origin] = before if kind is None else [*(before or []), *kind]
    return kinds


def category_columns(model: Any, n_columns: int, text: list[int]) -> dict[int, list[Any]]:
    """Map the positions that a booster needs as pandas categories to those categories."""
    for one in models_in(model):
        parts = unwrap(one)
        origins: Origins = range(n_columns)
        for _, step in parts.steps:
            origins = _after(step, origins)
        handed = [position for position, origin in enumerate(origins) if origin in text]
        try:
            known = pandas_categories(getattr(parts.final, "booster_", parts.final), handed)
        except UnsupportedError:
            if all(_passes(step) for _, step in parts.steps):
                raise
            continue  # The steps may make the categories themselves.
        inputs = dict(enumerate(origins))
        if found := {i: own for j, own in known.items() if (i := inputs.get(j)) is not None}:
            return found
    return {}


def _receiver(model: Any) -> Any:
    """Return the innermost model that is given the columns untouched."""
    if isinstance(model, Pipeline):
        return _receiver(next((part for _, part in model.steps if not _passes(part)), None))
    if type(model).__name__ == "FrozenEstimator":
        return _receiver(model.estimator)
    if hasattr(model, "best_estimator_"):
        return _receiver(model.best_estimator_)
    return model


def _uses(step: Any, origins: Origins) -> Iterator[tuple[int | None, Kind]]:
    if hasattr(step, "best_estimator_"):
        yield from _uses(step.best_estimator_, origins)
    elif type(step).__name__ == "FrozenEstimator":
        yield from _uses(step.estimator, origins)
    elif isinstance(step, Pipeline):
        for _, part in step.steps:
            yield from _uses(part, origins)
            origins = _after(part, origins)
    elif _passes(step) or getattr(step, "n_features_in_", len(origins)) != len(origins):
        return
    elif isinstance(step, ColumnTransformer):
        for _, part, columns in step.transformers_:
            if chosen := _chosen(step, columns, origins):
                yield from _uses(part, chosen)
    elif isinstance(step, FeatureUnion):
        for _, part in step.transformer_list:
            yield from _uses(part, origins)
    elif hasattr(step, "named_estimators_"):
        for member in step.estimators_:
            yield from _uses(member, origins)
    elif hasattr(step, "estimators_features_"):
        for member, columns in zip(step.estimators_, step.estimators_features_, strict=True):
            yield from _uses(member, [origins[column] for column in columns])
    else:
        yield from zip(origins, _own_kinds(step, len(origins)), strict=False)


def _own_kinds(step: Any, n_columns: int) -> list[Kind]:
    """Return the kinds that a step with no parts demands; nothing if it might take either."""
    if hasattr(step, "categories_"):
        return [None if known.dtype.kind in "biuf" else list(known) for known in step.categories_]
    if hasattr(step, "build_analyzer"):
        return [[]] * n_columns
    if isinstance(step, SimpleImputer):
        return [None] * n_columns if step.strategy in ("mean", "median") else []
    takes_either = (
        not type(step).__module__.startswith("sklearn.")
        or isinstance(step, FunctionTransformer | MissingIndicator)
        or getattr(step, "is_categorical_", None) is not None
        or isinstance(getattr(step, "estimator", None), Pipeline)
    )
    return [] if takes_either else [None] * n_columns


def _passes(step: Any) -> bool:
    identity = isinstance(step, FunctionTransformer) and step.func is None
    return identity or step is None or step == "passthrough"


def _chosen(step: Any, columns: Any, origins: Origins) -> Origins:
    """Return the origins of the columns that a ColumnTransformer gives to one of its parts."""
    names = {name: i for i, name in enumerate(getattr(step, "feature_names_in_", ()))}
    if isinstance(columns, slice):
        stop = names[columns.stop] + 1 if columns.stop in names else columns.stop
        return origins[names.get(columns.start, columns.start) : stop : columns.step]
    keys = np.atleast_1d(columns)
    if keys.dtype == bool:
        keys = np.flatnonzero(keys)
    return [origins[names.get(key, key)] for key in keys.tolist()]


def _after(step: Any, origins: Origins) -> Origins:
    """Follow the columns through a step that may hand some of them on as they are."""
    if _passes(step):
        return origins
    if getattr(step, "n_features_in_", None) != len(origins):
        return []
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            origins = _after(part, origins)
        return origins
    if isinstance(step, SimpleImputer):
        names = getattr(step, "feature_names_in_", [f"x{i}" for i in range(len(origins))])
        by_name = dict(zip(names, origins, strict=True))
        return [by_name.get(name) for name in step.get_feature_names_out()]
    if isinstance(step, ColumnTransformer):
        handed: list[int | None] = []
        for name, part, columns in step.transformers_:
            span = step.output_indices_[name]
            if width := span.stop - span.start:
                kept = _after(part, _chosen(step, columns, origins))
                handed += kept if len(kept) == width else [None] * width
        return handed
    return []
