"""Compare two saved models on a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ensprune._adapters.tasks import classes_of
from ensprune._io.matching import features_for, find_targets, truth_for, unless_needed
from ensprune._io.models import load_fitted
from ensprune._io.options import ReadOptions
from ensprune._io.tables import read_table
from ensprune._report.compare import compared, shared_classes
from ensprune._report.report import Report
from ensprune._utils.errors import muted_warnings


class ColumnRoles(NamedTuple):
    """The columns that have a use other than as features."""

    target: str | None
    weights: str | None
    segments: Sequence[str]
    groups: str | None = None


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
    named = [*filter(None, [columns.weights, columns.groups]), *segments]
    targets, aside = find_targets(table, models, columns.target, named)
    tables = [
        features_for(table, model, [*targets, *unless_needed(table, model, aside, targets)])
        for model in models
    ]
    if len(targets) == 1 and all(classes_of(model) is not None for model in models):
        with muted_warnings():
            y = table.labels(targets[0], shared_classes(parent, small)[0])
    else:  # A model that lists its classes knows best how to read them.
        own = int(len(targets) == 1 and classes_of(small) is not None)
        y = truth_for(table, models[own], tables[own], targets)
    found = compared(
        parent,
        small,
        (tables[0], tables[1]),
        y,
        metric,
        segments,
        threshold,
        table.weights(columns.weights),
        table.groups(columns.groups),
    )
    assert found.about is not None
    names = [f"{path.name} ({kind})" for path, kind in zip(paths, found.about.models, strict=True)]
    return Report(replace(found, about=replace(found.about, models=names)))
