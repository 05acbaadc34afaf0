"""Files of predictions into a pool, and a saved selection onto other such files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ensprune._evaluate.metrics import winners
from ensprune._io import predictions
from ensprune._io.members import MemberOutput, MemberReader, entries, member_name
from ensprune._io.options import ReadOptions
from ensprune._io.output import PredictedRows, check_outputs, check_table_path
from ensprune._io.suspects import warn_if_far_worse_than_chance, warn_of_suspects
from ensprune._io.tables import read_table
from ensprune._io.truth import Truth, line_up, read_truth
from ensprune._pool.pool import Pool
from ensprune._pool.saved import SavedSelection, digest, is_selection_name
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing, warn


@dataclass(frozen=True)
class PredictionFiles:
    """A folder or a table of predictions, the truth's file, and the columns that the user named."""

    source: Path
    truth: Path | None
    options: ReadOptions
    target: str | None = None
    id: str | None = None
    weights: str | None = None
    groups: str | None = None
    drop: Sequence[str] = ()

    def read_pool(self, kind: str | None, classes: str | None) -> tuple[Pool, Array | None, str]:
        """Return the pool, each row's group, and the name of the target."""
        declared = None if classes is None else [label.strip() for label in classes.split(",")]
        truth, members = self._read(None if declared is None else np.array(declared, object))
        assert truth is not None
        kind = kind or predictions.detect_kind(list(members.values()), truth)
        table = truth.table
        if kind == "values" and declared is not None:
            raise InputError("A regression has no classes. Leave out --classes, or check --kind.")
        y = table.numbers(truth.target) if kind == "values" else table.labels(truth.target)
        known = None if kind == "values" else np.array(sorted(set(y.tolist())))
        if known is not None and len(known) < 2:
            raise InputError(
                f"{table.path}: column {truth.target!r} has one class. Choosing needs two."
            )
        if known is not None and declared is not None:
            known = predictions.declared_classes(declared, known)
        pool = predictions.stack(members, kind, known).pool(y, table.weights(self.weights))
        warn_of_suspects(members.values(), pool)
        return pool, table.groups(self.groups), truth.target

    def apply(self, saved: SavedSelection, proba: bool) -> tuple[PredictedRows, float | None]:
        """Combine the kept members' predictions, and score them if there is a truth."""
        if proba and saved.classes is None:
            raise InputError("A regression has no probabilities. Leave out --proba.")
        classes = None if saved.classes is None else np.array(saved.classes)
        truth, members = self._read(classes, saved)
        if truth is not None and saved.kind == "labels" and classes is not None:
            classes = predictions.all_classes([truth.rows], saved.kind, classes)
        stacked = predictions.stack(members, saved.kind, classes)
        classes = stacked.classes
        kept = Selection(np.arange(len(members)), saved.weights)
        blend = stacked.pool().combine(kept)
        labels = blend if classes is None else classes[winners(blend)]
        ids = None if self.id is None else members[saved.names[0]].keys
        predicted = PredictedRows(labels, blend if proba else None, classes, self.id, ids)
        if truth is None:
            return predicted, None

        if digest(blend) == saved.digest:
            warn("These look like the rows that chose the members, so the score is no estimate.")
        table = truth.table
        y = table.numbers(truth.target) if classes is None else table.labels(truth.target, classes)
        pool = stacked.pool(y, table.weights(self.weights))
        warn_if_far_worse_than_chance(blend, pool)
        if saved.metric.endswith("()"):
            warn(f"The metric {saved.metric} is a Python function, so there is no score here.")
            return predicted, None
        return predicted, pool.score(kept, saved.metric)

    def _read(
        self, classes: Array | None, saved: SavedSelection | None = None
    ) -> tuple[Truth | None, dict[str, MemberOutput]]:
        """Read the truth and the members, with their rows lined up."""
        reader = MemberReader(self.options, self.id, self.drop)
        aside = [name for name in (self.weights, self.groups) if name is not None]
        truth = None if self.truth is None else read_truth(self.truth, reader, self.target, aside)
        if truth is not None:
            aside = [truth.target, *map(truth.table.find, aside)]
        if truth is not None and saved is None and classes is None:
            classes = np.array(sorted(set(truth.rows.values[:, 0])), object)
        if saved is not None and saved.target is not None:
            aside.append(saved.target)
        reader = MemberReader(self.options, self.id, self.drop, aside, classes)
        members = reader.read(self.source, self.truth, None if saved is None else saved.names)
        # The rows keep the order of the truth or, without one, of the first member by name.
        first = min(members, key=lambda name: (members[name].keys is None, name))
        reference = members[first] if truth is None else truth.rows
        return truth, line_up(members, reference, by_id=self.id is not None)


def read_cost_file(path: Path, options: ReadOptions) -> dict[str, float]:
    """Read a table of two columns: each member's name, and what it costs."""
    options = replace(options, drop=None, header=True, sheet=None)
    table = read_table(path, options)
    # No column of costs has a number for its title, unless pandas wrote a Series without a name.
    if re.fullmatch(r"[\d.,eE+-]+", table.names[-1]) and not table.names[0].startswith("Unnamed"):
        table = read_table(path, replace(options, header=False))
    titles = [name for name in table.names if name in table.columns or len(table.columns) < 2]
    if len(titles) != 2:
        raise InputError(
            f"{path} must have two columns, a member's name and its cost, but it has "
            f"{listing(titles)}."
        )
    name, cost = titles
    if "cost" in name.lower() or (table.column(cost).raw.is_text > table.column(name).raw.is_text):
        name, cost = cost, name
    names = table.texts(name).tolist()
    if repeated := [one for one, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} gives more than one cost for {listing(repeated)}. Keep one.")
    return dict(zip(names, table.numbers(cost).tolist(), strict=True))


def check_select_outputs(
    output: Path | None, page: Path | None, sources: Sequence[Path | None]
) -> None:
    """Refuse outputs that would replace an input, or be taken for a member next time."""
    given = [source for source in sources if source is not None]
    files = [path for source in given for path in entries(source) if member_name(path)]
    check_outputs(output, page, [*given, *files])
    if output is not None and not is_selection_name(output):
        check_table_path(output)
        if member_name(output) and output.resolve().parent in [path.resolve() for path in given]:
            raise InputError(f"{output} would pass for a model's predictions. Save it elsewhere.")
