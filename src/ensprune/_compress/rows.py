"""Check the rows that compression is given, and that their sets are apart."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._compress.job import Job
from ensprune._evaluate.metrics import get_metric
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._pool import validation
from ensprune._pool.labels import encode_known
from ensprune._report.estimates import Predicted
from ensprune._table import Table
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Array, Floats, spread_over
from ensprune._utils.errors import InputError, warn
from ensprune._utils.limits import check_classes
from ensprune._utils.spelling import parameter

_CHECKED_ROWS = 6000


@dataclass(frozen=True, eq=False)
class GivenRows:
    """The rows that have any weight, as the trees route them."""

    rows: Rows
    y: Array | None  # codes, or values; None if the rows came without labels
    weights: Floats
    positions: Array  # among the rows given
    hashes: RowHashes
    asked: Predicted | None  # the parent's answers, except on the training rows

    @property
    def parent(self) -> Predicted:
        """The parent's answers on validation or test rows."""
        assert self.asked is not None
        return self.asked

    @property
    def truth(self) -> Array:
        """The labels or, if there are none, what the parent predicts."""
        if self.y is not None:
            return self.y
        return self.parent.output if self.parent.output.ndim == 1 else self.parent.codes()

    def sampled(self, count: int) -> "GivenRows":
        """Keep so many rows from all over these, without the parent's answers."""
        some = spread_over(len(self.rows), count)
        y = None if self.y is None else self.y[some]
        return GivenRows(
            self.rows[some], y, self.weights[some], self.positions[some], self.hashes, asked=None
        )

    def covering(self, trees: FlatTrees) -> FlatTrees:
        """Count the cover of some trees' nodes on these rows."""
        return trees.with_cover(self.rows, self.weights)


def read_rows(
    job: Job, role: str, table: Table, y: Any = None, sample_weight: Any = None
) -> GivenRows:
    """Check and encode the "training", "validation" or "test" rows."""
    prefix = "" if role == "training" else f"The {role} "
    check_classes(job.parent.task.n_classes)
    unlabelled = y is None or job.parent.promises.ranks  # A ranker's scores do not estimate y.
    truth = None if unlabelled else _read_labels(y, job.parent.task.classes, f"{prefix}y")
    rows = job.writer.encode(table)
    if truth is not None and len(rows) != len(truth):
        raise InputError(f"{prefix}X has {len(rows)} rows, but y has {len(truth)}. Give one a row.")
    if not len(rows):
        raise InputError(f"{prefix}X has no rows.")
    weights = validation.weights(sample_weight, len(rows), "sample_weight", f"{role} rows")
    weights = np.ones(len(rows)) if weights is None else weights
    kept = np.flatnonzero(weights)
    return GivenRows(
        rows=rows if len(kept) == len(rows) else rows[kept],
        y=None if truth is None else truth[kept],
        weights=weights[kept],
        positions=kept,
        hashes=RowHashes.of(role, table.data, truth, weights),
        asked=None if role == "training" else job.ask_parent(table, kept),
    )


def _read_labels(y: Any, classes: Array | None, name: str) -> Array:
    labels = validation.target(y)
    if classes is not None:
        return np.asarray(encode_known(labels[None], classes, [name])[0], np.intp)
    values = validation.numbers(labels, name).astype(float)
    validation.finite(values, name)
    return values


def as_parts(given: Any) -> tuple[Any, ...]:
    """Tell (X, y) and (X, y, weights) from X alone."""
    return tuple(given) if isinstance(given, tuple | list) and 1 <= len(given) <= 3 else (given,)


def read_validation_rows(job: Job, given: Any, training: GivenRows, imitate: bool) -> GivenRows:
    """Read (X, y) or (X, y, weights). Where the parent is only imitated, X alone will do."""
    parts = as_parts(given)
    if training.y is not None and not imitate and (len(parts) == 1 or parts[1] is None):
        raise InputError(
            f"{parameter('validation')} must be (X, y) or (X, y, weights), of held-out rows. It "
            f"can do without labels only with {parameter('imitate', True)}."
        )
    rows = read_rows(job, "validation", Table.of(parts[0]), *parts[1:])
    check_apart(rows.hashes, training.hashes)
    return rows


class Answered(NamedTuple):
    """Some training rows, with their labels and the answers of the parent's final estimator."""

    rows: Rows
    y: Array
    weights: Floats
    answers: Floats


def ask_about_sample(parent: Parent, training: GivenRows) -> Answered | None:
    """Draw rows from all over the training rows, if they have labels."""
    if training.y is None:
        return None
    some = spread_over(len(training.y), _CHECKED_ROWS)
    rows = training.rows[some]
    answers = parent.inner.predict(rows)
    bounds = parent.wrappers.bounds
    answers = answers.clip(*bounds) if bounds else answers
    return Answered(rows, training.y[some], training.weights[some], answers)


def warn_if_misread(parent: Parent, sample: Answered, table: Table) -> None:
    """A model that does no better than a constant on its training rows is reading them wrongly."""
    _, y, weights, answers = sample
    output = parent.wrappers.answer(answers)
    varies = np.ptp(output, axis=0) if parent.trees is None else parent.trees.is_split
    beats_constant = _beats_mean if parent.task.regression else _beats_prior
    if np.any(varies) and np.ptp(y) and not beats_constant(y, output, weights):
        warn(
            "On its training rows the model does no better than a constant, so it may be reading "
            f"them otherwise than it did in training. {parent.likely_misreading(table)}"
        )


def _beats_mean(y: Array, output: Floats, weights: Floats) -> bool:
    """A quantile, or a model with an offset, has a poor R² and yet follows y."""
    if get_metric("r2", regression=True)(y, output, weights) > 0:
        return True
    return bool(np.ptp(output) and np.corrcoef(y, output)[0, 1] > 0.3)


def _beats_prior(y: Array, output: Floats, weights: Floats) -> bool:
    """Rare classes defeat accuracy, and class weights the Brier score, so any of three will do."""
    shares = np.bincount(y, weights, output.shape[1]) / weights.sum()
    prior = np.tile(shares, (len(y), 1))
    noise = {"accuracy": len(y) ** -0.5, "balanced_accuracy": len(y) ** -0.5, "brier": 0}
    for name, margin in noise.items():
        metric = get_metric(name)
        if metric.sign * (metric(y, output, weights) - metric(y, prior, weights)) > margin:
            return True
    return False
