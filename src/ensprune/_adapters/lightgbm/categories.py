"""Which columns a LightGBM model was given as pandas categories.

The model keeps each such column's categories, in the order of the columns, but not which columns
they are. Its categorical features are no guide: an ordered category is stored as a number, and a
column of plain numbers may have been declared categorical.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ensprune._adapters.base import Kind
from ensprune._adapters.boosters import FROM_PYTHON
from ensprune._adapters.lightgbm.files import ModelText
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError, listing

Range = tuple[float, float] | None
Candidates = list[list[int]]  # for each list of categories, the columns that it may belong to


def column_kinds(booster: Any) -> dict[int, Kind]:
    """Every column holds numbers, unless a list of text may belong to it."""
    kinds: dict[int, Kind] = dict.fromkeys(range(booster.num_feature()))
    lists = booster.pandas_categorical or []
    for categories, columns in zip(lists, _candidates(lists, _ranges(booster)), strict=True):
        if _is_text(categories) and len(columns) == 1:
            kinds[columns[0]] = list(categories)
        elif _is_text(categories):
            kinds = {j: kind for j, kind in kinds.items() if j not in columns}
    return kinds


def category_columns(booster: Any, cells: dict[int, Array]) -> dict[int, list[Any]]:
    """Where the model leaves a choice of columns, let the values that they hold decide."""
    lists = booster.pandas_categorical or []
    ranges = _ranges(booster)

    def same_type(j: int, categories: list[Any]) -> bool:
        return bool(cells[j].dtype == object) == _is_text(categories)

    def not_ruled_out(j: int, categories: list[Any]) -> bool:
        return _among(cells[j], categories) or not _within(cells[j], ranges[j])

    def only_as_categories(j: int, categories: list[Any]) -> bool:
        return _among(cells[j], categories) and not _within(cells[j], ranges[j])

    def harmless(j: int, categories: list[Any]) -> bool:
        return _among(cells[j], categories) and categories == list(range(len(categories)))

    candidates = _candidates(lists, ranges)
    for test in (same_type, not_ruled_out, only_as_categories):
        candidates = _narrowed(candidates, lists, cells, test)
    known: dict[int, list[Any]] = {}
    for categories, columns in zip(lists, candidates, strict=True):
        columns = [j for j in columns if j > max(known, default=-1)]
        # Categories that equal their codes read the same on whichever column they are put.
        indifferent = all(harmless(j, categories) for j in columns)
        if any(j not in cells for j in columns):
            continue  # A step may make these categories itself. If none does, LightGBM says so.
        if not columns or not (len(columns) == 1 or indifferent):
            names = [booster.feature_name()[j] for j in columns] or booster.feature_name()
            raise UnsupportedError(
                "The LightGBM model does not record which column has the categories "
                f"{listing(categories, 4)}. It could be any of {listing(names)}. {FROM_PYTHON}"
            )
        known[columns[0]] = list(categories)
    return known


def _ranges(booster: Any) -> list[Range]:
    return ModelText(booster.model_to_string(1)).ranges() if booster.pandas_categorical else []


def _candidates(lists: list[list[Any]], ranges: list[Range]) -> Candidates:
    """What the model saw of a category column were its codes, with -1 for a missing value."""

    def could_be_codes(seen: Range, n_codes: int) -> bool:
        return seen is None or all(end.is_integer() and -1 <= end < n_codes for end in seen)

    return _in_order(
        [[j for j, seen in enumerate(ranges) if could_be_codes(seen, len(own))] for own in lists]
    )


def _narrowed(
    candidates: Candidates,
    lists: list[list[Any]],
    cells: dict[int, Array],
    test: Callable[[int, list[Any]], bool],
) -> Candidates:
    """Keep the columns that pass a test, unless that would leave some list without any."""
    passing = [
        [j for j in columns if j in cells and test(j, categories)] or columns
        for categories, columns in zip(lists, candidates, strict=True)
    ]
    narrowed = _in_order(passing)
    return narrowed if all(narrowed) else candidates


def _in_order(candidates: Candidates) -> Candidates:
    """Keep the choices that leave each list a column to the right of the list before it."""
    kept = list(candidates)
    for k in range(1, len(kept)):
        kept[k] = [j for j in kept[k] if kept[k - 1] and j > kept[k - 1][0]]
    for k in reversed(range(len(kept) - 1)):
        kept[k] = [j for j in kept[k] if kept[k + 1] and j < kept[k + 1][-1]]
    return kept


def _is_text(categories: list[Any]) -> bool:
    return any(isinstance(category, str) for category in categories)


def _among(values: Array, categories: list[Any]) -> bool:
    """Categories such as "1" may have been read as numbers."""
    known = categories if values.dtype == object else pd.to_numeric(categories, errors="coerce")
    return bool(pd.Series(values).dropna().isin(known).all())


def _within(values: Array, seen: Range) -> bool:
    """Whether the values could be the plain numbers that the model saw in their column."""
    if values.dtype == object:
        return False
    return seen is None or not ((values < seen[0]) | (values > seen[1])).any()
