"""Work out how a fitted model, with all that is inside it, treats each of its input columns."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from ensprune._adapters.base import Kind
from ensprune._adapters.nesting import models_in, side_by_side
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.wrappers import unwrap
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing

# For each column that reaches a step: the model's input that it is, or None if it was derived.
Origins = Sequence[int | None]


def feature_names(model: Any) -> list[str] | None:
    """Return the columns that a model takes, or several do, if any of them records those."""
    recorded = (adapter_for(part).column_names(part) for part in _receivers(model))
    # A library may store a space as an underscore, and a vote may copy its names from that one.
    return max(
        filter(None, recorded),
        key=lambda names: (len(names), sum(name.count(" ") for name in names)),
        default=None,
    )


def feature_count(model: Any) -> int | None:
    """Return how many columns a model takes, if it records that."""
    counts = (adapter_for(part).column_count(part) for part in _receivers(model))
    return next(filter(None, counts), None)


def check_column_order(model: Any, table: Table, who: str = "The model") -> None:
    """Refuse reordered columns, which some libraries would read by position without a word."""
    adapter = adapter_for(model)
    if table.names is None or (known := adapter.column_names(model)) is None:
        return
    given = [adapter.stored_name(str(name)) for name in table.names]
    if given != known and sorted(given) == sorted(known):
        raise InputError(
            f"{who} was fitted with these feature names in another order: {listing(known)}. Put "
            "the columns of X in that order."
        )


def takes_arrays(model: Any, row: Array) -> bool:
    """Try a row on a model that records nothing of its columns, as behind a custom first step.

    This changes the warning filters for a moment, so it is for the command line alone.
    """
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
    for part, origins in _readers(model, range(n_columns)):
        for position, kind in adapter_for(part).column_kinds(part, len(origins)).items():
            if (origin := origins[position]) is not None:
                before = kinds.get(origin)
                kinds[origin] = before if kind is None else [*(before or []), *kind]
    return kinds


def reached_columns(model: Any, n_columns: int) -> set[int | None]:
    """Return the input positions that are handed to some part of the model, and not dropped."""
    return {j for _, origins in _readers(model, range(n_columns)) for j in origins}


def free_text_columns(model: Any, n_columns: int) -> set[int | None]:
    """Return the input positions that some vectorizer reads as documents."""
    readers = _readers(model, range(n_columns))
    return {j for part, origins in readers if hasattr(part, "build_analyzer") for j in origins}


def category_columns(model: Any, columns: Sequence[Array]) -> dict[int, list[Any]]:
    """Map the positions that must be pandas categories to those categories.

    `columns` holds each input column's values: floats, or objects for text.
    """
    wanted: dict[int, list[list[Any]]] = {}
    for part, origins in _readers(model, range(len(columns))):
        cells = {j: columns[origin] for j, origin in enumerate(origins) if origin is not None}
        known = adapter_for(part).category_columns(part, cells)
        for position, origin in enumerate(origins):
            if origin is not None:
                wanted.setdefault(origin, []).append(known.get(position, []))
    return {j: _serving_all(lists, columns[j]) for j, lists in wanted.items() if any(lists)}


def _serving_all(lists: list[list[Any]], values: Array) -> list[Any]:
    """Return categories for a column that several members read, each with its own list or none.

    A value that one member never saw may mean something to another, so every value stays. A
    category that no row has goes, since XGBoost refuses to be told of one that it never saw.
    """
    if all(own == lists[0] for own in lists):
        return lists[0]
    present = dict.fromkeys(pd.Series(values).dropna().unique().tolist())
    known = [category for own in lists for category in own]
    return list(dict.fromkeys([*filter(present.__contains__, known), *present])) or known[:1]


def _receivers(model: Any) -> Iterator[Any]:
    """Yield the parts of a model that are given its columns untouched, outermost first."""
    for one in models_in(model):
        parts = unwrap(one)
        first = next((step for _, step in parts.steps if not _passes(step)), None)
        if first is not None:
            yield from _receivers(first)
        elif not _passes(parts.final):
            yield parts.final
            yield from _receivers(side_by_side(parts.final))


def _readers(model: Any, origins: Origins) -> Iterator[tuple[Any, Origins]]:
    """Yield each part of a model that has no parts of its own, with the columns that it gets."""
    for one in models_in(model):
        parts = unwrap(one)
        reaching = origins
        for _, step in parts.steps:
            yield from _readers(step, reaching)
            reaching = _after(step, reaching)
        final = parts.final
        if _passes(final) or not reaching:
            continue
        if (adapter_for(final).column_count(final) or len(reaching)) != len(reaching):
            continue
        if isinstance(final, ColumnTransformer):
            for _, part, columns in final.transformers_:
                if part != "drop":
                    yield from _readers(part, _chosen(final, columns, reaching))
        elif isinstance(final, FeatureUnion):
            yield from _readers(final.transformer_list, reaching)
        elif members := side_by_side(final):
            yield from _readers(members, reaching)
        elif "estimators_features_" in getattr(final, "__dict__", ()):
            for member, columns in zip(final.estimators_, final.estimators_features_, strict=True):
                yield from _readers(member, [reaching[column] for column in columns])
        else:
            yield final, reaching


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
