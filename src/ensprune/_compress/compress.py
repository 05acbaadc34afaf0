"""A fitted tree ensemble in; one with far fewer nodes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ensprune._adapters.nesting import has_several_outputs
from ensprune._adapters.wrappers import unwrap
from ensprune._compress.budget import Budget
from ensprune._compress.job import open_job
from ensprune._compress.limits import stored_nodes
from ensprune._compress.outputs import Outputs, SeveralRecords
from ensprune._compress.report import RunRecord, compression_report
from ensprune._compress.rows import as_parts, read_rows, read_test_rows
from ensprune._compress.run import Run
from ensprune._evaluate.budgets import check_report, warn_if_missed, warn_of_percent
from ensprune._evaluate.metrics import MetricLike
from ensprune._report.contestants import with_classes
from ensprune._table import Table
from ensprune._utils.errors import UnsupportedError, muted_warnings, recording_warnings
from ensprune._utils.parameters import as_seed
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import check_jobs

if TYPE_CHECKING:
    from ensprune._report import Report


@dataclass(frozen=True)
class CompressResult:
    """What `compress` returns.

    For `report`, it keeps a reference to the parent and to the smaller models that were built on
    the way. A pickled result has neither, so call `report` first.

    Attributes
    ----------
    model : estimator or Booster
        The smaller model. It loads and predicts without ensprune.
    n_nodes : int
        Its number of nodes, counting both splits and leaves.
    tolerance_met : bool or None
        False if a limit on size prevented the tolerance; None if there was no tolerance.
    """

    model: Any
    n_nodes: int
    tolerance_met: bool | None
    _record: RunRecord | SeveralRecords | None = field(default=None, repr=False, compare=False)

    def report(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        segments: Any = None,
        threshold: float | None = None,
    ) -> "Report":
        """Compare the compressed model with its parent.

        Parameters
        ----------
        X : array_like, optional
            Test rows, which are neither the training nor the validation rows. Without them the
            report gives sizes and speeds, but no estimate of the score.
        y : array_like, optional
            Their labels or values. If `compress` was given none, X alone will do, and the report
            shows how far the two models agree.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        segments : array_like, str, list of str, dict or DataFrame, optional
            Groups of rows in which to compare the models too, as in `compare`. They need test rows.
        threshold : float, optional
            The probability from which a row counts as positive, as in `compare`.

        Returns
        -------
        Report
            Both models' scores, sizes and speeds, with a verdict.
        """
        imitated = self._record is not None and self._record.imitated
        record = check_report(self._record, X, y, sample_weight, needs_labels=not imitated)
        if isinstance(record, SeveralRecords):
            return record.report(X, y, sample_weight, segments, threshold)
        return compression_report(
            record, None if X is None else Table.of(X), y, sample_weight, segments, threshold
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_record": None}


def compress(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_flash: int | None = None,
    tolerance: float | None = None,
    validation: Any = None,
    metric: MetricLike = None,
    sample_weight: ArrayLike | None = None,
    imitate: bool | None = None,
    into: str | None = None,
    keep_steps: bool = True,
    device: str = "cortex-m4",
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CompressResult:
    """Replace a fitted model with the best small trees, or network, that can be learned from it.

    Parameters
    ----------
    model : estimator or Booster
        Any fitted classifier or regressor, or a list or dict of them: bare, or inside Pipelines,
        search objects, calibrators, thresholds and target transforms. It is left as it is.
    X : array_like
        The rows that the model was trained on, in the form that its `predict` takes.
    y : array_like, optional
        Their labels. With them, the aim is the best score for the size. Without them, the aim is to
        imitate `model`, the parent, and X may be any rows like those that it will see in use.
    max_nodes : int, optional
        A limit on the number of nodes in the returned model: its splits and leaves, or a network's
        weights and biases.
    max_bytes : int, optional
        A limit on the size of the pickled model.
    max_flash : int, optional
        A limit on the bytes of code and tables that `to_c(..., layout="small")` takes on
        `device`. The result's leaves are rounded already, so that layout writes it exactly.
    tolerance : float, optional
        The loss of `metric` allowed against the parent. The result is the smallest model that
        shows no greater loss on `validation`, allowing for noise. If a limit prevents that, the
        limit wins and there is a warning.
    validation : (X, y) or (X, y, weights), optional
        Rows that the model was not trained on. `tolerance` needs them. If `y` is None they may be
        X alone, and the tolerance then bounds the share of rows on which the two models disagree
        or, for regression, 1 - R² against the parent.
    metric : str or callable, optional
        As in `select`. It is used for the tolerance and the report, and does not affect the fit.
    sample_weight : array_like of shape (rows,), optional
        How much each training row counts. Rows of zero weight are ignored.
    imitate : bool, optional
        True learns from the parent alone, and `y` only scores. False learns from `y` too. By
        default `y` is learned from only if the parent shows that it was fitted to this `y`.
    into : str, optional
        "lightgbm", "xgboost" or "sklearn", to get that library's ordinary estimator. For "sklearn"
        that is HistGradientBoosting. The limits on size apply to the converted model. "network"
        gives a Pipeline that ends in scikit-learn's MLP, and "any" whichever of trees and a
        network is better within the budget.
    keep_steps : bool, default=True
        False leaves out the steps of the parent's Pipeline. The result then learns straight from
        the columns of X, and can be exported whatever those steps were.
    device : str, default="cortex-m4"
        The chip that `max_flash` counts for; or "cortex-m0" or "avr".
    random_state : int, default=0
        The seed. None is the same as 0.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.
    progress : bool, default=False
        Show progress bars on a terminal.

    Returns
    -------
    CompressResult
        Its `model` is checked against the fitted trees on X. Without `into`, a tree ensemble keeps
        its class, except that a forest or Bagging classifier comes back inside a
        StackingClassifier, and any other model becomes HistGradientBoosting. A regressor whose
        range is kept comes back inside a TransformedTargetRegressor that clips. A parent that is
        within the limits, or that no smaller model matches within the tolerance, comes back as a
        copy.

    Raises
    ------
    EnspruneError
        If no model can meet a limit. The message gives the smallest size possible.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    >>> compress(forest, X, y, max_nodes=50).n_nodes <= 50
    True
    """
    budget = Budget.of(
        tolerance, device, max_nodes=max_nodes, max_bytes=max_bytes, max_flash=max_flash
    )
    budget.check(validation is not None)
    check_jobs(n_jobs)
    options = {
        "metric": metric,
        "sample_weight": sample_weight,
        "imitate": imitate,
        "keep_steps": keep_steps,
        "seed": as_seed(random_state),
        "n_jobs": n_jobs,
        "progress": progress,
    }
    (model,) = with_classes([model], [X], y, metric)
    wrappers = unwrap(model)
    if has_several_outputs(wrappers.final):
        if wrappers.steps and not keep_steps:
            raise UnsupportedError(f"{parameter('keep_steps', False)} needs a model of one output.")
        return _compress_outputs(Outputs(wrappers), X, y, budget, validation, into, options)
    return _compress_one(model, X, y, budget, validation=validation, into=into, **options)


def _compress_one(model: Any, X: Any, y: Any, budget: Budget, **options: Any) -> CompressResult:
    with recording_warnings() as raised:
        run = Run(model, X, y, **options)
    return result_of(run, budget, raised)


def _compress_outputs(
    outputs: Outputs,
    X: Any,
    y: Any,
    budget: Budget,
    validation: Any,
    into: str | None,
    options: dict[str, Any],
) -> CompressResult:
    rows = outputs.model.wrappers.transform(X)
    options = options | {"into": outputs.model.library(into)}

    def serve(parent: Any, output: int, share: Budget) -> CompressResult:
        held_out = None if validation is None else outputs.rows_for(output, *as_parts(validation))
        truth = outputs.column(y, output)
        return _compress_one(parent, rows, truth, share, validation=held_out, **options)

    parts = outputs.compress_each(budget, serve)
    met = None if budget.tolerance is None else all(one.tolerance_met for one in parts.values())
    n_nodes = sum(one.n_nodes for one in parts.values())
    records = {output: one._record for output, one in parts.items() if one._record}
    return CompressResult(outputs.joined(parts), n_nodes, met, SeveralRecords(outputs, records))


def result_of(run: Run, budget: Budget, earlier_warnings: Sequence[str] = ()) -> CompressResult:
    """Serve one budget from a run, and keep only what its report needs."""
    with recording_warnings() as raised:
        warn_of_percent(budget.tolerance, run.metric)
        outcome = run.serve(budget)
        if budget.limits:  # Without a limit, the run has said why.
            warn_if_missed(outcome.tolerance_met, budget.tolerance, run.metric)
    record = RunRecord(
        job=run.job,
        outcome=outcome,
        metric=run.metric,
        budget=budget,
        sample=run.sample,
        used=[rows.hashes for rows in (run.training, run.validation) if rows],
        validation=run.validation,
        aim=run.aim,
        imitated=run.training.y is None or not run.aim.learns_from_y,
        warnings=(*earlier_warnings, *raised),
    )
    return CompressResult(outcome.model, stored_nodes(outcome.model), outcome.tolerance_met, record)


def preview(
    model: Any,
    into: str | None,
    keep_steps: bool,
    training: tuple[Any, ...],
    validation: tuple[Any, ...] | None,
    test: tuple[Any, ...] | None,
) -> Any:
    """Return a model of the kind that will come back, so that a caller can check it beforehand.

    Test rows that the report would refuse after the work are refused now. Each set of rows is
    (X, y, weights).
    """
    table = Table.of(training[0])
    with muted_warnings():  # compress gives them
        job = open_job(model, table, into, keep_steps)
        if test is not None:
            used = [read_rows(job, "training", table, *training[1:]).hashes]
            if validation is not None:
                X, *rest = validation
                used.append(read_rows(job, "validation", Table.of(X), *rest).hashes)
            read_test_rows(job, used, Table.of(test[0]), *test[1:])
    return job.example()
