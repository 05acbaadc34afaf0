"""Compare two saved models on a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ensprune._adapters.columns import feature_count
from ensprune._io.matching import features_for, find_target
from ensprune._io.models import load_fitted
from ensprune._io.options import ReadOptions
from ensprune._io.tables import FileTable, read_table
from ensprune._report.compare import compared, shared_classes
from ensprune._report.report import Report
from ensprune._utils.errors import muted_warnings


class ColumnRoles(NamedTuple):
    """The columns that have a use other than as features."""

    target: str | None
    weights: str | None
    segments: Sequence[str]


def compare_files(
    paths: tuple[Path, Path],
    trust: Sequence[str] | None,
    data: Path,
    options: ReadOptions,
    columns: ColumnRoles,
    metric: str | None,
    threshold: float | None,
) -> Report:
    """Read the table for each model as that model needs it, since their columns may differ."""
    parent, small = models = [load_fitted(path, trust) for path in paths]
    table = read_table(data, options)
    segments = {name: table.texts(name) for name in map(table.find, columns.segments)}
    named = [*filter(None, [columns.weights]), *segments]
    target, aside = find_target(table, models, columns.target, named)
    tables = [
        features_for(table, model, [target, *_unless_needed(table, model, aside, target)])
        for model in models
    ]
    with muted_warnings():
        classes, _ = shared_classes(parent, small)
    y = table.numbers(target) if classes is None else table.labels(target, classes)
    found = compared(
        parent,
        small,
        (tables[0], tables[1]),
        y,
        metric,
        segments,
        threshold,
        table.weights(columns.weights),
    )
    assert found.about is not None
    names = [f"{path.name} ({kind})" for path, kind in zip(paths, found.about.models, strict=True)]
    return Report(replace(found, about=replace(found.about, models=names)))


def _unless_needed(table: FileTable, model: Any, aside: list[str], target: str) -> list[str]:
    """Return the columns of `aside` that the model can do without.

    A model that knows only how many columns it takes may need a segment's column as a feature.
    """
    count = feature_count(model)
    if not count or len(table.without([target, *aside])) >= count:
        return aside
    n_spare = len(table.without([target])) - count
    return aside[:n_spare]
