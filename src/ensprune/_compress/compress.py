"""A fitted tree ensemble in; one with far fewer nodes out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ensprune._adapters.tree_model import open_trees
from ensprune._compress.report import Record, compression_report
from ensprune._compress.rows import read_rows, read_test_rows
from ensprune._compress.run import Budget, Run, stored_nodes
from ensprune._evaluate.budgets import check_report, warn_if_missed, warn_of_percent
from ensprune._evaluate.metrics import MetricLike
from ensprune._utils.errors import InputError
from ensprune._utils.parameters import as_seed, check_count, check_number

if TYPE_CHECKING:
    from ensprune._report import Report


@dataclass(frozen=True)
class CompressResult:
    """What `compress` returns.

    It refers to the parent and the path, for `report`. Pickling it leaves those behind.

    Attributes
    ----------
    model : estimator or Booster
        The smaller model. It loads and predicts without ensprune.
    n_nodes : int
        Its inner nodes and leaves.
    tolerance_met : bool or None
        False if `max_nodes` or `max_bytes` prevented the tolerance; None if there was no tolerance.
    """

    model: Any
    n_nodes: int
    tolerance_met: bool | None
    _record: Record | None = field(default=None, repr=False, compare=False)

    def report(
        self, X: Any = None, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> "Report":
        """Compare the compressed model with its parent.

        Parameters
        ----------
        X, y, sample_weight : array-like, optional
            Test rows, which are neither the training nor the validation rows. Without them the
            report gives sizes and speeds, but no estimate of the score.
        """
        record = check_report(self._record, X, y, sample_weight)
        return compression_report(record, X, y, sample_weight)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_record": None}


def compress(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    tolerance: float | None = None,
    validation: tuple[Any, ...] | None = None,
    metric: MetricLike = None,
    sample_weight: ArrayLike | None = None,
    random_state: int | None = 0,
    progress: bool = False,
) -> CompressResult:
    """Cut subtrees and trees from a fitted ensemble, and refit the values that remain.

    Parameters
    ----------
    model : estimator or Booster
        A fitted forest, Bagging of trees, GradientBoosting, HistGradientBoosting, XGBoost or
        LightGBM model: bare, or in a Pipeline, a search object or a FrozenEstimator. It is left as
        it is.
    X, y : array-like
        The rows that the model was trained on, in the form that its `predict` takes, and their
        labels.
    max_nodes : int, optional
        A limit on the inner nodes and leaves of the returned model.
    max_bytes : int, optional
        A limit on the pickled model.
    tolerance : float, optional
        The loss of `metric` allowed against the parent. The result is the smallest model that
        shows no greater loss on `validation`, allowing for noise. If a limit prevents that, the
        limit wins and there is a warning.
    validation : (X, y) or (X, y, weights), optional
        Rows that the model was not trained on. `tolerance` needs them.
    metric : str or callable, optional
        As in `select`. It judges the tolerance and heads the report, and does not steer the fit.
    sample_weight : array-like of shape (rows,), optional
        How much each training row counts. Rows of zero weight take no part.
    random_state : int, default=0
        The seed. None is the same as 0.
    progress : bool, default=False
        Show progress bars on a terminal.

    Returns
    -------
    CompressResult
        Its `model` is checked against the refitted trees on X, and has the parent's class, with
        two exceptions. A search object gives way to its best estimator. A forest or Bagging
        classifier comes back inside a StackingClassifier. A parent that is within the limits, or
        that no smaller model matches within the tolerance, comes back as a copy.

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
    budget = Budget(max_nodes, max_bytes, tolerance)
    check_budget(budget, validation is not None)
    run = Run(
        model,
        X,
        y,
        validation=validation,
        metric=metric,
        sample_weight=sample_weight,
        seed=as_seed(random_state),
        progress=progress,
    )
    return result_of(run, budget)


def result_of(run: Run, budget: Budget) -> CompressResult:
    """Serve one budget from a run, and keep only what its report needs."""
    warn_of_percent(budget.tolerance, run.metric)
    outcome = run.serve(budget)
    warn_if_missed(outcome.tolerance_met, budget.tolerance, run.metric)
    rows = run.sample, run.used, run.validation
    record = Record(run.parent, outcome, run.metric, budget.tolerance, *rows)
    return CompressResult(outcome.model, stored_nodes(outcome.model), outcome.tolerance_met, record)


def check_test_rows(
    model: Any, training: tuple[Any, ...], validation: tuple[Any, ...] | None, test: tuple[Any, ...]
) -> None:
    """Refuse, before the work, test rows that the report would refuse after it.

    Each set of rows is (X, y, weights).
    """
    parent = open_trees(model)
    used = [read_rows(parent, "training", *training).hashes]
    if validation is not None:
        used.append(read_rows(parent, "validation", *validation).hashes)
    read_test_rows(parent, used, *test)


def check_budget(budget: Budget, validated: bool) -> None:
    """Refuse a budget that makes no sense, before anything is read."""
    nodes = budget.max_nodes
    if nodes is None and budget.max_bytes is None and budget.tolerance is None:
        raise InputError("compress needs a budget. Give max_nodes, max_bytes or `tolerance`.")
    if nodes is not None:
        check_count("max_nodes", nodes, 1)
    if budget.max_bytes is not None:
        check_number("max_bytes", budget.max_bytes, 1)
    if budget.tolerance is not None:
        check_number("tolerance", budget.tolerance, 0)
        if not validated:
            raise InputError(
                "tolerance needs rows that the model was not trained on, since a score on its "
                "training rows says nothing of the loss. Give validation=(X_val, y_val)."
            )
