"""Compare any two fitted models on test rows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.ensemble import joined, open_ensemble
from ensprune._adapters.members import Members
from ensprune._adapters.nesting import is_dynamic, models_in
from ensprune._adapters.outputs import outputs_of
from ensprune._adapters.registry import as_estimator
from ensprune._adapters.tasks import classes_of, is_usable
from ensprune._adapters.wrappers import unwrap
from ensprune._evaluate.metrics import MetricLike, get_metric
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._pool.labels import as_labels
from ensprune._report.contestants import in_own_order, opened, with_classes
from ensprune._report.costs import measure_costs
from ensprune._report.decisions import check_threshold
from ensprune._report.findings import Contender, Findings
from ensprune._report.outputs import of_all_outputs
from ensprune._report.predictions import labelled_rows, predict
from ensprune._report.report import Report
from ensprune._report.review import about, own_loss, with_evidence, with_note_on_labels
from ensprune._report.segments import read_groups, read_segments
from ensprune._utils.arrays import Array
from ensprune._utils.errors import (
    EnspruneError,
    InputError,
    UnsupportedError,
    listing,
    recording_warnings,
    warn,
)


def compare(
    parent: Any,
    small: Any,
    X: Any,
    y: ArrayLike,
    *,
    metric: MetricLike = None,
    segments: Any = None,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
) -> Report:
    """Gather the evidence for replacing one fitted model with another, whoever made them.

    Parameters
    ----------
    parent : estimator, Booster, or list of estimators
        The original classifier or regressor, in any form that `compress` takes. A list stands
        for the mean of its models.
    small : estimator, Booster, or list of estimators
        The model that might replace it.
    X : array_like
        Test rows, which neither model was trained or chosen on. Each model is given named columns
        in the order that it was fitted on.
    y : array_like
        Their labels or values.
    metric : str or callable, optional
        As in `select`. By default accuracy, or R² for regression.
    segments : array_like, str, list of str, dict or DataFrame, optional
        Groups of rows in which to compare the models too: a value for each row, the names of
        columns of X, or a table of such columns.
    threshold : float, optional
        For two classes, count a row as positive if the second class has at least this probability.
        It applies to precision, each class's recall, the false-positive rate and the flipped
        decisions, which otherwise follow each model's `predict`.
    sample_weight : array_like of shape (rows,), optional
        How much each row counts.
    groups : array_like or str, optional
        Each row's group, such as its patient, or the name of such a column of X. The intervals then
        allow for rows of one group being alike.

    Returns
    -------
    Report
        Both models' scores, sizes and speeds, with a paired interval for the difference in score.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> large, small = (RandomForestClassifier(n).fit(X[::2], y[::2]) for n in (30, 3))
    >>> report = compare(large, small, X[1::2], y[1::2], segments=X[1::2, 0] > 15)
    >>> [segment["name"] for segment in report.to_dict()["segments"]]
    ['False', 'True']
    """
    return Report(
        compared(parent, small, (X, X), y, metric, segments, threshold, sample_weight, groups)
    )


def compared(
    parent: Any,
    small: Any,
    tables: tuple[Any, Any],
    y: ArrayLike,
    metric: MetricLike,
    segments: Any,
    threshold: float | None,
    sample_weight: ArrayLike | None,
    groups: Any = None,
) -> Findings:
    """As `compare`, but each model gets the same rows in a form of its own."""
    parent, small = (
        opened(one, X, y, metric) for one, X in zip((parent, small), tables, strict=True)
    )
    tables = in_own_order(parent, tables[0]), in_own_order(small, tables[1])
    rest = metric, segments, threshold, sample_weight, groups
    first, second = (outputs_of(one, X) for one, X in zip((parent, small), tables, strict=True))
    if first is None and second is None:
        return _of_one_output(parent, small, tables, y, *rest)
    if first is None or second is None or len(first) != len(second):
        raise InputError("The two models have different numbers of outputs. Give two of a kind.")
    first.check_order(tables[0], y)
    each = [
        _of_one_output(first.view(j), second.view(j), tables, first.column(y, j), *rest)
        for j in range(len(first))
    ]
    return of_all_outputs(each, first.names(y), [parent, small], tables)


def _of_one_output(
    parent: Any,
    small: Any,
    tables: tuple[Any, Any],
    y: ArrayLike,
    metric: MetricLike,
    segments: Any,
    threshold: float | None,
    sample_weight: ArrayLike | None,
    groups: Any,
) -> Findings:
    models = [_predictor(parent, "parent"), _predictor(small, "small")]
    with recording_warnings() as raised:
        models = with_classes(models, tables, y, metric)
        classes, own_classes = shared_classes(*models)
        check_threshold(threshold, classes)
        rows = labelled_rows(tables[0], y, classes, sample_weight)
        rows = replace(rows, groups=read_groups(groups, tables[0], len(rows.y)))
        scorer = get_metric(metric, classes is None, classes, rows.y)
        masks = read_segments(segments, tables[0], len(rows.y))
        given = zip(models, tables, own_classes, strict=True)
        predictions = [predict(model, X, own, len(rows.y)) for model, X, own in given]
        for model, X in zip(models, tables, strict=True):
            _check_rows_are_new(model, X, y, rows.weights)
    if small is parent:
        predictions[1] = predictions[0]
    # A list is timed as the vote that it stands for, and a Booster as itself.
    timed = [
        original if hasattr(original, "predict") else model
        for original, model in zip((parent, small), models, strict=True)
    ]
    costs = measure_costs(timed, *tables)
    found = Findings(
        whole=Contender("Parent", "the parent", costs[0]),
        smaller=Contender("Small", "the small model", costs[1]),
        title="Comparison of two models",
        process="comparison",
        about=about([parent, small], [RowHashes.of("test", tables[0], rows.y)]),
        warnings=tuple(raised),
    )
    found = with_note_on_labels(found, scorer, predictions)
    also = own_loss(Members.of(models[0]).loss, rows.y) if classes is None else []
    return with_evidence(found, scorer, rows, predictions, masks, threshold, also)


def _check_rows_are_new(model: Any, X: Any, y: ArrayLike, weights: Array | None) -> None:
    """Refuse or warn of test rows that made the model, as far as it keeps a trace of them."""
    unwrapped = unwrap(model)
    if is_dynamic(unwrapped.final):
        X = unwrapped.transform(X)
        check_apart(RowHashes.of("test", X, y, weights), unwrapped.final._used_rows)
        model = unwrapped.final.estimator_
    with suppress(EnspruneError):  # Not every model is an ensemble that can be opened.
        open_ensemble(model).warn_if_trained_on(X, y)


def _predictor(model: Any, role: str) -> Any:
    members = models_in(model)
    if members and all(is_usable(as_estimator(member)) for member in members):
        return as_estimator(model) if members[0] is model else joined(model)
    raise UnsupportedError(
        f"{role} is a {type(model).__name__}, not a fitted classifier or regressor. "
        "For a result of prune or compress, pass its `model`."
    )


def shared_classes(parent: Any, small: Any) -> tuple[Array | None, list[Array | None]]:
    """Return the classes of the comparison, and each model's own name for each of them."""
    known = [classes_of(model) for model in (parent, small)]
    first, second = known
    if first is None and second is None:
        return None, known
    if first is None or second is None:
        raise InputError("One model is a classifier and the other a regressor. Give two of a kind.")
    labels = [set(first.tolist()), set(second.tolist())]
    if labels[0] <= labels[1] or labels[1] <= labels[0]:
        classes = np.sort(as_labels(max(first, second, key=len)))
        return classes, [classes, classes]
    # XGBoost, and any bare Booster, can only number its classes.
    codes = np.arange(len(first))
    for numbered, named in (0, second), (1, first):
        if len(first) == len(second) and labels[numbered] == set(codes.tolist()):
            classes = np.sort(as_labels(named))
            warn(f"One model numbers its classes from 0. They are taken as {listing(classes)}.")
            return classes, [classes, codes] if numbered else [codes, classes]
    raise InputError(
        f"The parent has the classes {listing(first)}, but the small model has {listing(second)}. "
        "Give two models of the same task."
    )
