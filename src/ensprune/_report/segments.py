"""Compare two models within each segment of the rows, and within each class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ensprune._evaluate.metrics import Metric, get_metric
from ensprune._report.estimates import Predicted, ScoringRows, is_defined, paired_difference
from ensprune._report.findings import Part
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing
from ensprune._utils.spelling import parameter

_MOST_SEGMENTS = 1000


def read_segments(segments: Any, X: Any, n_rows: int) -> dict[str, Array]:
    """Return a mask of the rows for each segment's name.

    `segments` is a value for each row, columns of X by name, or a table or dict of such columns.
    """
    if segments is None:
        return {}
    masks: dict[str, Array] = {}
    for title, values in _columns(segments, X, n_rows).items():
        values = _plain(values)
        if np.ndim(values) != 1 or len(values) != n_rows:
            raise InputError(
                f"{parameter('segments')} must give one value for each of the {n_rows:,} rows, but "
                f"{'it' if title is None else repr(title)} has the shape {np.shape(values)}."
            )
        codes, names = pd.factorize(pd.Series(_in_row_order(values, X)), use_na_sentinel=False)
        if len(masks) + len(names) > _MOST_SEGMENTS:
            raise InputError(
                f"There are over {_MOST_SEGMENTS:,} segments, with {len(names):,} values in "
                f"{'segments' if title is None else repr(title)}. Group a quantity into bands."
            )
        for code, name in enumerate(names):
            spelt = "(missing)" if pd.isna(name) or name == "" else str(name)
            label = spelt if title is None else f"{title} = {spelt}"
            masks[label] = masks.get(label, False) | (codes == code)
    return dict(sorted(masks.items()))


def read_groups(groups: Any, X: Any, n_rows: int) -> Array | None:
    """Number the groups, given as a value for each row or as the name of a column of X."""
    if groups is None:
        return None
    if isinstance(groups, str):
        if groups not in (Table.of(X).names or ()):
            raise InputError(f"{parameter('groups')} names no column of the rows: {groups!r}.")
        groups = X[groups]
    values = _in_row_order(_plain(groups), X)
    if np.ndim(values) != 1 or len(values) != n_rows:
        raise InputError(
            f"{parameter('groups')} has shape {np.shape(values)}, but there are {n_rows:,} rows."
        )
    codes = pd.factorize(pd.Series(values))[0]
    if (codes < 0).any():
        raise InputError(f"{parameter('groups')} is missing in row {(codes < 0).argmax()}.")
    return np.asarray(codes)


def with_shares_flagged(
    parts: tuple[Part, ...], masks: dict[str, Array], rows: ScoringRows, decided: list[Predicted]
) -> tuple[Part, ...]:
    """Add the share of each segment that each model gives the second of two classes."""
    if rows.classes is None or len(rows.classes) != 2:
        return parts
    flags = [one.codes() == 1 for one in decided]

    def shares(part: Part) -> Part:
        weights = rows.all_weights * masks[part.name]
        whole, smaller = (float(np.average(own, weights=weights)) for own in flags)
        return replace(part, whole_flagged=whole, smaller_flagged=smaller)

    return tuple(map(shares, parts))


def _columns(segments: Any, X: Any, n_rows: int) -> dict[Any, Any]:
    if isinstance(segments, Mapping | pd.DataFrame):
        return dict(segments.items())
    if nw.dependencies.is_into_dataframe(segments):
        return {name: segments[name] for name in Table.of(segments).names or ()}
    known = Table.of(X).names or []
    names = [segments] if isinstance(segments, str) else segments
    all_text = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    # A list with a text for each row holds the rows' segments, and not the names of columns.
    if not all_text or (len(names) == n_rows and not isinstance(segments, str)):
        return {None if (name := getattr(segments, "name", None)) == "" else name: segments}
    if absent := [name for name in names if name not in known]:
        raise InputError(
            f"{parameter('segments')} must name columns of the rows, or give one value for each "
            f"of the {n_rows:,} rows. There is no column {listing(absent)}."
        )
    return {name: X[name] for name in names}


def _plain(values: Any) -> Any:
    """Take a column out of polars or Arrow, so that its integers stay so beside a null."""
    if isinstance(values, pd.Series) or not nw.dependencies.is_into_series(values):
        return values
    return np.array(nw.from_native(values, series_only=True).to_list(), object)


def _in_row_order(values: Any, X: Any) -> Any:
    """A Series with X's own index is matched by it."""
    if not (isinstance(values, pd.Series) and isinstance(X, pd.DataFrame)):
        return values
    same_labels = values.index.is_unique and values.index.isin(X.index).all()
    return values.reindex(X.index) if same_labels and X.index.is_unique else values


def compare_segments(
    metric: Metric,
    rows: ScoringRows,
    whole: Predicted,
    smaller: Predicted,
    masks: dict[str, Array],
) -> tuple[Part, ...]:
    """Score both models in each segment. The intervals hold for all the segments at once."""
    has_weight = np.zeros(len(rows.y), bool)
    has_weight[rows.counted] = True
    found = {name: np.flatnonzero(mask & has_weight) for name, mask in masks.items()}
    found = {name: among for name, among in found.items() if len(among)}
    return tuple(
        _part(name, metric, rows.take(among), whole, smaller, among, len(found))
        for name, among in found.items()
    )


def compare_classes(rows: ScoringRows, whole: Predicted, smaller: Predicted) -> tuple[Part, ...]:
    """Compare each class's recall, which is the accuracy on its own rows."""
    if rows.classes is None:
        return ()
    masks = {str(rows.classes[code]): rows.y == code for code in np.unique(rows.y)}
    return compare_segments(get_metric("accuracy"), rows, whole, smaller, masks)


def _part(
    name: str,
    metric: Metric,
    rows: ScoringRows,
    whole: Predicted,
    smaller: Predicted,
    among: Array,
    n_parts: int,
) -> Part:
    part = Part(name, len(among))
    if not is_defined(metric.name, rows):
        return part
    before = whole.take(among)
    after = before if smaller is whole else smaller.take(among)
    try:
        return replace(
            part,
            whole=metric(rows.y, before.seen_by(metric), rows.weights),
            smaller=metric(rows.y, after.seen_by(metric), rows.weights),
            difference=paired_difference(metric, rows, after, before, n_parts),
        )
    except InputError:  # A user's own metric may be undefined on so few rows.
        return part
