"""A fitted model in; its pool, or a smaller model, out."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters import Ensemble, open_ensemble
from ensprune._adapters.measure import pickled_size
from ensprune._adapters.tree_model import can_compress
from ensprune._evaluate.budgets import check_report
from ensprune._evaluate.metrics import MetricLike, get_metric
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._prune.origin import with_origin
from ensprune._prune.real_loss import RealLoss
from ensprune._prune.select import check_request, choose
from ensprune._report.summary import summary_html
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import InputError, listing, recording_warnings
from ensprune._utils.parameters import check_number
from ensprune._utils.spelling import parameter
from ensprune._utils.text import counted
from ensprune.methods._base import Method, check_size
from ensprune.methods._choice import Choice
from ensprune.methods._registry import get_method

if TYPE_CHECKING:
    from ensprune._report import Report


class _ReportInputs(NamedTuple):
    choice: Choice
    ensemble: Ensemble
    X: Any


@dataclass(frozen=True)
class PruneResult:
    """What `prune` returns.

    For `report`, it keeps a reference to the parent and to the rows that chose the members. A
    pickled result has neither, so call `report` first.

    Attributes
    ----------
    model : estimator
        The smaller model. It loads and predicts without ensprune.
    selection : Selection
        The members that it holds, as positions in the parent.
    tolerance_met : bool or None
        False if a limit on size or cost prevented the tolerance; None if there was no tolerance.
    """

    model: Any
    selection: Selection
    tolerance_met: bool | None
    _evidence: _ReportInputs | None = field(default=None, repr=False, compare=False)

    def report(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        segments: Any = None,
        threshold: float | None = None,
        groups: Any = None,
    ) -> "Report":
        """Compare the pruned model with its parent, and with the same number of its first members.

        Parameters
        ----------
        X : array_like, optional
            Test rows, which neither trained the model nor chose its members. Without them the
            scores are estimates from repeating the whole choice inside cross-validation.
        y : array_like, optional
            Their labels or values.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        segments : array_like, str, list of str, dict or DataFrame, optional
            Groups of rows in which to compare the models too, as in `compare`. They need test rows.
        threshold : float, optional
            The probability from which a row counts as positive, as in `compare`.
        groups : array_like or str, optional
            Each test row's group, such as its patient. The intervals then allow for rows of one
            group being alike.

        Returns
        -------
        Report
            Both models' scores, sizes and speeds, with a verdict.
        """
        from ensprune._prune.report import model_report

        choice, ensemble, rows = check_report(self._evidence, X, y, sample_weight)
        test = None if X is None else (X, y)
        return model_report(
            choice, ensemble, self.model, rows, test, sample_weight, segments, threshold, groups
        )

    def _repr_html_(self) -> str:
        kept = f"{counted(len(self.selection), 'member')}: {listing(self.selection.names)}"
        return summary_html("Pruned model", self.model, {"Keeps": kept}, self.tolerance_met)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_evidence": None}


def make_pool(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    training_rows: bool = False,
    voting: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Pool:
    """Collect the predictions of every member of a fitted ensemble.

    Parameters
    ----------
    model : estimator
        A fitted ensemble, or a list or dict of fitted models, as in `prune`.
    X : array_like
        The rows, in the form that the model's `predict` takes.
    y : array_like
        Their labels or values.
    sample_weight : array_like of shape (rows,), optional
        How much each row counts.
    training_rows : bool, default=False
        Whether X and y are the training rows, as in `prune`.
    voting : str, optional
        "hard" to count votes, or "soft" to average probabilities. By default, the model's own rule.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.
    progress : bool, default=False
        Show progress bars on a terminal.

    Returns
    -------
    Pool
        A regressor's values, or a classifier's probabilities. With hard voting, or members that
        give no probabilities, it holds labels.
    """
    return open_ensemble(model, voting).pool(
        X,
        y,
        sample_weight=sample_weight,
        training_rows=training_rows,
        n_jobs=n_jobs,
        progress=progress,
    )


def prune(
    model: Any,
    X: Any,
    y: ArrayLike,
    method: str | Method = "auto",
    *,
    size: int | None = None,
    tolerance: float | None = None,
    max_bytes: int | None = None,
    costs: Any = None,
    max_cost: float | None = None,
    metric: MetricLike = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    training_rows: bool = False,
    voting: str | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> PruneResult:
    """Keep the members of a fitted ensemble that work best together.

    Parameters
    ----------
    model : estimator
        A fitted forest, Bagging, Voting, Stacking or AdaBoostClassifier model: bare, or inside
        Pipelines, search objects, FrozenEstimator, thresholds and target transforms. Or a list or
        dict of fitted models. It is left as it is.
    X : array_like
        Rows that the model was not fitted on, in the form that its `predict` takes.
    y : array_like
        Their labels or values.
    method : str or Method, default="auto"
        A name from `ensprune.methods.available()`, or a method object.
    size : int, optional
        How many members to keep, as in `select`.
    tolerance : float, optional
        How much of `metric` may be lost against the whole ensemble, as in `select`.
    max_bytes : int, optional
        A limit on the size of the pickled model. Given alone, it keeps as many members as fit. A
        member that is too large by itself is skipped.
    costs : sequence or mapping, optional
        What each member costs to run, as in `select`.
    max_cost : float, optional
        A limit on the sum of the kept members' costs.
    metric : str or callable, optional
        A name, a scorer or a function, as in `select`. By default accuracy, or R² for regression.
    cv : int or scikit-learn splitter, optional
        How to split the rows for cross-validation. By default, into five folds.
    groups : array_like of shape (rows,), optional
        Rows of one group stay on one side of every split.
    sample_weight : array_like of shape (rows,), optional
        How much each row counts.
    training_rows : bool, default=False
        Whether X and y are the training rows, all of them and in their original order. Each member
        is then judged on its out-of-bag rows.
    voting : str, optional
        "hard" to count votes, or "soft" to average probabilities, both in the selection and in the
        returned model. By default, the model's own rule.
    random_state : int, default=0
        Seeds the folds, and methods that draw at random. None is the same as 0.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.
    progress : bool, default=False
        Show progress bars on a terminal.

    Returns
    -------
    PruneResult
        Its `model` is checked against its `selection` on X. It has the parent's class, with these
        exceptions: a search object is replaced by its best estimator, a list or dict becomes a
        voting ensemble, and bagged learners other than trees become a VotingClassifier if their
        probabilities must be turned into hard votes.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[:600], y[:600])
    >>> len(prune(forest, X[600:], y[600:], size=5).model.estimators_)
    5
    """
    ensemble = open_ensemble(model, voting)
    method = get_method(method)
    _check_early(ensemble, method, size, tolerance, max_bytes, metric, training_rows)
    eligible = None if max_bytes is None else _fitting_alone(ensemble, max_bytes)
    with recording_warnings() as raised:
        pool = ensemble.pool(
            X,
            y,
            sample_weight=sample_weight,
            training_rows=training_rows,
            n_jobs=n_jobs,
            progress=progress,
        )
        ensemble = replace(ensemble, held_out=(X, y, pool.sample_weight))
    choice = choose(
        pool,
        method,
        size=size,
        tolerance=tolerance,
        costs=costs,
        max_cost=max_cost,
        metric=metric,
        cv=cv,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        fits=None if max_bytes is None else partial(_fits, ensemble, max_bytes),
        eligible=eligible,
        real_loss=RealLoss(ensemble) if ensemble.stand_in else None,
    )
    choice.warnings.extend(raised)
    choice.budget.update(max_bytes=max_bytes)
    small = _build_and_verify(ensemble, choice, X, max_bytes)
    evidence = _ReportInputs(choice, ensemble, X)
    return PruneResult(small, with_origin(choice), choice.tolerance_met, evidence)


def _check_early(
    ensemble: Ensemble,
    method: Method,
    size: int | None,
    tolerance: float | None,
    max_bytes: int | None,
    metric: MetricLike,
    training_rows: bool,
) -> None:
    """Refuse what cannot work before the members predict, which may take long."""
    check_size(size, ensemble.n_members)
    check_request(method, tolerance, training_rows, ensemble.regression)
    if isinstance(metric, str):
        get_metric(metric, ensemble.regression)
    if max_bytes is not None:
        check_number("max_bytes", max_bytes, 1)


def _build_and_verify(ensemble: Ensemble, choice: Choice, X: Any, max_bytes: int | None) -> Any:
    """Build the model of the chosen members, and check its size and its predictions on X."""
    small = ensemble.subset(choice.selection)
    if max_bytes is not None and (needed := pickled_size(small)) > max_bytes:
        raise _too_big(ensemble, max_bytes, "the model that the method chooses", needed)
    with recording_warnings() as raised:
        ensemble.warn_if_operating_point_moved(small)
    choice.warnings.extend(raised)
    ensemble.verify(small, X, choice.pool, choice.selection)
    return small


def _fits(ensemble: Ensemble, max_bytes: int, selection: Selection) -> bool:
    return pickled_size(ensemble.subset(selection)) <= max_bytes


def _fitting_alone(ensemble: Ensemble, max_bytes: int) -> Indices | None:
    """Return the members that are each within the limit; None if all are."""

    def needed(member: int) -> int:
        return pickled_size(ensemble.subset(Selection([member])))

    # Sort the members without the Pipeline's steps, which add the same to each and may be slow to
    # copy. A binary search then measures only a few complete models.
    rising = sorted(
        range(ensemble.n_members),
        key=lambda member: pickled_size(ensemble.family.subset(Selection([member]))),
    )
    count = bisect_right(rising, max_bytes, key=needed)
    if not count:
        raise _too_big(ensemble, max_bytes, "the smallest model, of one member,", needed(rising[0]))
    return None if count == len(rising) else np.sort(rising[:count])


def _too_big(ensemble: Ensemble, max_bytes: int, what: str, needed: int) -> InputError:
    cut = ", or learn smaller trees with compress" if can_compress(ensemble.given) else ""
    return InputError(
        f"{parameter('max_bytes')} is {max_bytes:,}, but {what} takes {needed} bytes. "
        f"Raise {parameter('max_bytes')}{cut}."
    )
