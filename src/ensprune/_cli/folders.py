"""For `select`: files of predictions into a pool, and a saved selection onto other files."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensprune._cli import inputs
from ensprune._cli.printing import print_json, say
from ensprune._evaluate.metrics import get_metric, winners
from ensprune._io import predictions
from ensprune._io.members import Layout, Member, entries, line_up, member_name, read_members
from ensprune._io.output import check_table_path, prediction_table, table_text, write_table
from ensprune._io.selections import SavedSelection, digest
from ensprune._io.source import ReadOptions
from ensprune._io.suspects import warn_of_suspects
from ensprune._io.truth import Truth, read_truth
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, warn
from ensprune._utils.text import counted


@dataclass(frozen=True)
class Request:
    """The truth's file, and the columns that the user named."""

    reading: ReadOptions
    truth: Path | None
    target: str | None
    id: str | None
    weights: str | None
    groups: str | None
    drop: Sequence[str]

    def unlabelled(self) -> "Request":
        """Give the same request for rows whose truth is unknown."""
        return replace(self, truth=None)

    def read_truth(self) -> Truth | None:
        """Read the truth, if there is one."""
        if self.truth is None:
            return None
        others = filter(None, [self.weights, self.groups])
        return read_truth(self.truth, Layout(self.reading, self.id), self.target, others)

    def layout(self, truth: Truth | None, target: str | None = None) -> Layout:
        """Set aside the truth's own columns wherever they appear among predictions."""
        named = list(filter(None, [self.weights, self.groups]))
        if truth is not None:
            named = [truth.target, *map(truth.table.find, named)]
        return Layout(self.reading, self.id, {*named, target or ""}, self.drop)


def is_selection_name(path: Path) -> bool:
    """Whether a file of this name is JSON."""
    return path.name.lower().endswith((".json", ".json.gz"))


def is_selection(path: Path) -> bool:
    """Whether this is a saved selection rather than predictions."""
    if not path.is_file() or is_selection_name(path):  # a pipe can be read only once
        return is_selection_name(path) and not path.is_dir()
    with path.open("rb") as file:
        return file.read(64).lstrip().startswith(b"{")


def check_outputs(output: Path | None, page: Path | None, sources: Sequence[Path | None]) -> None:
    """Refuse outputs that would replace an input, or be taken for a member next time."""
    given = [source for source in sources if source is not None]
    files = [path for source in given for path in entries(source) if member_name(path)]
    inputs.check_outputs(output, page, [*given, *files])
    if output is not None and not is_selection_name(output):
        check_table_path(output)
        if member_name(output) and output.resolve().parent in [path.resolve() for path in given]:
            raise InputError(f"{output} would pass for a model's predictions. Save it elsewhere.")


def read_pool(
    source: Path, request: Request, kind: str | None, declared: str | None
) -> tuple[Pool, Array | None, str]:
    """Return the pool, each row's group, and the name of the target."""
    truth = request.read_truth()
    assert truth is not None
    labels = None if declared is None else [label.strip() for label in declared.split(",")]
    spelt = np.array(labels or sorted(set(truth.rows.values[:, 0])), object)
    members = read_members(source, request.layout(truth), truth=request.truth, classes=spelt)
    members = line_up(members, truth.rows, by_id=request.id is not None)
    kind = kind or predictions.detect_kind(members, truth)
    table, column = truth.table, truth.target
    y = table.numbers(column) if kind == "values" else table.labels(column)
    classes = None if kind == "values" else np.array(sorted(set(y.tolist())))
    if classes is not None and len(classes) < 2:
        raise InputError(f"{table.path}: column {column!r} has one class. Choosing needs two.")
    if labels is not None:
        if classes is None:
            raise InputError("A regression has no classes. Leave out --classes, or check --kind.")
        classes = predictions.declared_classes(labels, classes)
    weights = inputs.sample_weights(table, request.weights)
    pool = predictions.stack(members, kind, classes).pool(y, weights)
    warn_of_suspects(members, pool)
    return pool, inputs.row_groups(table, request.groups), column


def to_saved(
    pool: Pool, kept: Selection, method: str, metric: str | None, target: str
) -> SavedSelection:
    """Describe a selection so that it stands without its pool."""
    return SavedSelection(
        pool.kind,
        None if pool.classes is None else pool.classes.tolist(),
        list(kept.names),
        kept.weights.tolist(),
        method,
        get_metric(metric, pool.classes is None, pool.classes, pool.y).name,
        target,
        digest(pool.combine(kept)),
    )


@dataclass(frozen=True)
class Applied:
    """A selection's predictions on other rows, and their score if the truth was given."""

    predictions: Array
    probabilities: Array | None
    classes: Array | None
    ids: tuple[str, Array] | None
    metric: str
    score: float | None

    def table(self) -> Any:
        """Give the predictions as `predict` writes them, after the IDs."""
        table = prediction_table(self.predictions, self.probabilities, self.classes)
        if self.ids is not None:
            table.insert(0, *self.ids, allow_duplicates=True)
        return table

    def save(self, output: Path | None) -> dict[str, Any]:
        """Write the table and return a summary; with no `output`, the summary holds the rows."""
        summary: dict[str, Any] = {
            "rows": len(self.predictions),
            "classes": self.classes,
            "output": output,
        }
        summary |= {"metric": self.metric, "score": self.score}
        if output is not None:
            write_table(self.table(), output)
            return summary
        rows = {"ids": self.ids and self.ids[1], "predictions": self.predictions}
        return summary | rows | {"probabilities": self.probabilities}

    def deliver(self, output: Path | None, as_json: bool) -> None:
        """Save or print the predictions, and the score."""
        summary = self.save(output)
        if as_json:
            print_json(summary)
            return
        if output is None:
            sys.stdout.write(table_text(self.table()))
        else:
            say(f"Saved {counted(len(self.predictions), 'prediction')} to {output}")
        if self.score is not None:
            line = f"{self.metric}: {self.score:.4f} on {counted(len(self.predictions), 'row')}"
            print(line, file=sys.stderr if output is None else sys.stdout)


def apply(saved: SavedSelection, source: Path, request: Request, proba: bool) -> Applied:
    """Combine the kept members' predictions in `source`."""
    if proba and saved.classes is None:
        raise InputError("A regression has no probabilities. Leave out --proba.")
    truth = request.read_truth()
    classes = None if saved.classes is None else np.array(saved.classes)
    layout = request.layout(truth, saved.target)
    members = read_members(source, layout, truth=request.truth, classes=classes, names=saved.names)
    # The rows keep the order of the truth or, without one, of the first kept member by name.
    reference = truth.rows if truth else min(members, key=lambda m: (m.keys is None, m.name))
    members = line_up(members, reference, by_id=request.id is not None)
    if truth is not None and saved.kind == "labels" and classes is not None:
        classes = predictions.all_classes([truth.rows], saved.kind, classes)
    stacked = predictions.stack(members, saved.kind, classes)
    output = stacked.pool().combine(Selection(np.arange(len(members)), saved.weights))
    classes = stacked.classes
    return Applied(
        output if classes is None else classes[winners(output)],
        output if proba else None,
        classes,
        _ids(reference, request),
        saved.metric,
        None if truth is None else _score(saved, stacked, output, truth, request),
    )


def _ids(reference: Member, request: Request) -> tuple[str, Array] | None:
    return None if request.id is None or reference.keys is None else (request.id, reference.keys)


def _score(
    saved: SavedSelection,
    stacked: predictions.Predictions,
    output: Array,
    truth: Truth,
    request: Request,
) -> float:
    if digest(output) == saved.digest:
        warn("These look like the rows that chose the members, so the score is no estimate.")
    table, classes = truth.table, stacked.classes
    y = table.numbers(truth.target) if classes is None else table.labels(truth.target, classes)
    pool = stacked.pool(y, inputs.sample_weights(table, request.weights))
    return pool.score(Selection(np.arange(pool.n_members), saved.weights), saved.metric)
