"""How a classifier gets from probabilities to labels, as its own `predict` shows it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.copies import without_warnings
from ensprune._adapters.measure import joint_output
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._pool.labels import as_labels, encode_vector
from ensprune._table import Table
from ensprune._task import Task, Threshold
from ensprune._utils.arrays import Array, Floats, spread_over
from ensprune._utils.errors import InputError, UnsupportedError

_PROBED_ROWS = 2000
_NOISE = 0.01  # the share of a class's rows that may depart from a rule, as an SVC's do


def own_codes(model: Any, table: Table, classes: Array) -> Array:
    """Return the position among `classes` of each label that the model's own `predict` gives."""
    parts = unwrap(model)
    view = as_estimator(parts.final)
    with reading_rows():
        if view is parts.final:
            labels = model.predict(shielded(table.data))
        else:  # A bare booster's own `predict` gives no labels.
            labels = view.predict(parts.transform(table.data))
        labels = as_labels(labels).reshape(len(table))
    return encode_vector(labels, as_labels(classes), "The model's prediction")


def check_decisions(model: Any, table: Table, proba: Floats, classes: Array) -> None:
    """Refuse a model whose labels do not follow from `proba` and the threshold that it shows."""
    threshold = _threshold_among(unwrap(model), classes)
    wrong = _departures(threshold, proba, own_codes(model, table, classes))
    if not wrong.any():
        return
    rule = "its most probable class"
    advice = "Give the estimator inside it, and set any threshold with FixedThresholdClassifier."
    if threshold is not None:
        rule = "what its threshold makes of its probabilities"
        advice = (
            "A threshold on a decision_function is kept only if that gives the log odds. Set the "
            "threshold with response_method='predict_proba'."
        )
    raise UnsupportedError(
        f"On {wrong.sum():,} of {len(wrong):,} rows, the predict of this {type(model).__name__} "
        f"does not give {rule}. {advice}"
    )


def with_decision_rule(wrappers: Unwrapped, table: Table) -> Unwrapped:
    """Prepare a model that is only asked, so that what is learned from it decides as it does.

    A threshold that its `predict` hides becomes a wrapper. Under any other rule of its own, its
    labels are learned in place of its probabilities. Its classes are counted in sorted order.
    """
    model = as_estimator(wrappers.final)
    classes = adapter_for(model).classes(model)
    if classes is None or not (hasattr(model, "predict_proba") and hasattr(model, "predict")):
        return wrappers
    check_predictor(wrappers.final)
    classes = np.sort(classes)
    if threshold := _threshold_among(wrappers, classes):
        return wrappers.with_threshold(threshold)
    answers = _probe(model, wrappers, table, classes)
    if answers is None or _explains(None, *answers):
        return wrappers
    if len(classes) == 2 and _explains(found := _best_threshold(*answers), *answers):
        return wrappers.with_threshold(found)
    return replace(wrappers, final=_LabelsAlone(model, classes))


class _LabelsAlone:
    """A view of a classifier without its probabilities."""

    def __init__(self, model: Any, classes: Array) -> None:
        self.predict = model.predict
        self.classes_ = classes


def _threshold_among(wrappers: Unwrapped, classes: Array) -> Threshold | None:
    """Restate the model's threshold for another order of its two classes."""
    if (threshold := wrappers.threshold) is None:
        return None
    model = as_estimator(wrappers.final)
    own = adapter_for(model).classes(model)
    swapped = own is not None and own[0] != classes[0]
    return threshold._replace(positive=1 - threshold.positive) if swapped else threshold


def _probe(
    model: Any, wrappers: Unwrapped, table: Table, classes: Array
) -> tuple[Floats, Array] | None:
    """Return probabilities and labels, or None if the model cannot take these rows at all."""
    rng = np.random.default_rng(0)
    real = wrappers.prepare(table.take(spread_over(len(table), _PROBED_ROWS)))
    model = without_warnings(model)
    try:
        with reading_rows():
            proba = [joint_output(model, real.data, classes)]
    except InputError:  # Opening it will say why, and more exactly.
        return None
    # A model may be too sure of its training rows to show where its threshold lies.
    tables = [real, _crossed(real, rng)] if len(real.shape) == 2 else [real]
    proba += [joint_output(model, one.data, classes) for one in tables[1:]]
    return np.vstack(proba), np.concatenate([own_codes(model, one, classes) for one in tables])


def _crossed(table: Table, rng: np.random.Generator) -> Table:
    """Make rows that take each cell from one of two real rows."""
    first, second = rng.integers(len(table), size=(2, _PROBED_ROWS))
    n_columns = table.shape[1]
    if table.is_sparse:
        rows = sparse.csr_matrix(table.data, dtype=float)
        from_first = sparse.diags(rng.integers(2, size=n_columns).astype(float))
        from_second = sparse.identity(n_columns) - from_first
        return table.mixed(rows[first] @ from_first + rows[second] @ from_second, {})
    sources = {j: np.where(rng.random(len(first)) < 0.5, first, second) for j in range(n_columns)}
    return table.mixed(np.empty((len(first), 0)), sources)


def _departures(threshold: Threshold | None, proba: Floats, codes: Array) -> Array:
    """Mark the rows whose label is not what a rule gives. None means the most probable class."""
    right = Task(np.arange(proba.shape[1]), "mean", threshold=threshold).right_choices(proba)
    return np.asarray(~right[np.arange(len(codes)), codes])


def _explains(threshold: Threshold | None, proba: Floats, codes: Array) -> bool:
    """Whether a rule gives nearly the same rows to each class, however rare, as the model does."""
    n_classes = proba.shape[1]
    ruled = proba.argmax(axis=1) if threshold is None else threshold.codes(proba)
    # Any of tied classes is the most probable, but a level is placed clear of the rows.
    wrong = _departures(None, proba, codes) if threshold is None else ruled != codes
    return all(
        (np.bincount(given, wrong, n_classes) <= _NOISE * np.bincount(given, None, n_classes)).all()
        for given in (codes, ruled)
    )


def _best_threshold(proba: Floats, codes: Array) -> Threshold:
    """Return the level for the second of two classes that gives the most labels."""
    values, group = np.unique(proba[:, 1], return_inverse=True)
    gain_of_passing = np.append(0, np.cumsum(np.bincount(group, 1.0 - 2 * codes)))
    first = int(gain_of_passing.argmax())
    edges = np.concatenate([[0], values, [1]])
    return Threshold(1, float(edges[first] + edges[first + 1]) / 2)
