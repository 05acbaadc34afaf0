"""A fitted model in; its pool, or a smaller model, out."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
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
from ensprune._prune.select import check_request, choose
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import InputError, recording_warnings, warn
from ensprune._utils.parameters import check_number
from ensprune.methods._base import Method, check_size
from ensprune.methods._choice import Choice
from ensprune.methods._registry import get_method

if TYPE_CHECKING:
    from ensprune._report import Report


class _Evidence(NamedTuple):
    choice: Choice
    ensemble: Ensemble
    X: Any


@dataclass(frozen=True)
class PruneResult:
    """What `prune` returns.

    It refers to the parent and the rows, for `report`. Pickling it leaves those behind.

    Attributes
    ----------
    model : estimator
        The smaller model. It loads and predicts without ensprune.
    selection : Selection
        The members that it holds, as positions in the parent.
    tolerance_met : bool or None
        False if `size` or `max_bytes` prevented the tolerance; None if there was no tolerance.
    """

    model: Any
    selection: Selection
    tolerance_met: bool | None
    _evidence: _Evidence | None = field(default=None, repr=False, compare=False)

    def report(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        segments: Any = None,
        threshold: float | None = None,
    ) -> "Report":
        """Compare the pruned model with its parent, and with as many of the first members.

        Parameters
        ----------
        X, y, sample_weight : array-like, optional
            Test rows, which neither trained the model nor chose its members. Without them the
            scores are estimates from repeating the whole choice inside cross-validation.
        segments, threshold : optional
            As in `compare`. Segments need test rows.
        """
        from ensprune._prune.report import model_report

        choice, ensemble, rows = check_report(self._evidence, X, y, sample_weight)
        test = None if X is None else (X, y)
        return model_report(
            choice, ensemble, self.model, rows, test, sample_weight, segments, threshold
        )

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
    model, X, y, sample_weight, training_rows, voting, n_jobs, progress
        As in `prune`.

    Returns
    -------
    Pool
        Probabilities; or labels, with hard voting or members that give nothing else.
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
    X, y : array-like
        Rows that the model was not fitted on, in the form that its `predict` takes, and their
        labels.
    method, size, tolerance, costs, max_cost, metric, cv, groups, random_state, n_jobs, progress
        As in `select`.
    max_bytes : int, optional
        A limit on the pickled model. Alone, it keeps as many members as fit. A member that is too
        large by itself is passed over.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    training_rows : bool, default=False
        X and y are the training rows, all of them and in their order. Each member is then judged
        on the rows that it did not draw.
    voting : {"hard", "soft"}, optional
        A majority vote or a mean of probabilities, both in the selection and in the returned
        model. By default, the model's own rule.

    Returns
    -------
    PruneResult
        Its `model` is checked against its `selection` on X, and has the parent's class, with two
        exceptions. A search object gives way to its best estimator. Bagged learners other than
        trees need a VotingClassifier to turn their probabilities into hard votes.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[:600], y[:600])
    >>> len(prune(forest, X[600:], y[600:], size=5).model.estimators_)
    5
    """
    ensemble, method = open_ensemble(model, voting), get_method(method)
    # Refuse what cannot work before the members predict, which may take long.
    check_size(size, ensemble.n_members)
    check_request(method, tolerance, training_rows, ensemble.regression)
    if isinstance(metric, str):
        get_metric(metric, ensemble.regression)
    if max_bytes is not None:
        check_number("max_bytes", max_bytes, 1)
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
        if tolerance is not None and ensemble.stand_in:
            warn(
                f"The tolerance is judged on {ensemble.stand_in}, so it does not bound the pruned "
                "model's loss. Check that on test rows, or use compress, which does bound it."
            )

    def fits(selection: Selection) -> bool:
        return max_bytes is None or pickled_size(ensemble.subset(selection)) <= max_bytes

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
        fits=None if max_bytes is None else fits,
        eligible=eligible,
    )
    choice.warnings.extend(raised)
    choice.budget.update(max_bytes=max_bytes)
    small = ensemble.subset(choice.selection)
    if max_bytes is not None and (needed := pickled_size(small)) > max_bytes:
        raise _too_big(ensemble, max_bytes, "the model that the method chooses", needed)
    with recording_warnings() as raised:
        ensemble.warn_if_operating_point_moved(small)
    choice.warnings.extend(raised)
    ensemble.verify(small, X, pool, choice.selection)
    return PruneResult(
        small, with_origin(choice), choice.tolerance_met, _Evidence(choice, ensemble, X)
    )


def _fitting_alone(ensemble: Ensemble, max_bytes: int) -> Indices | None:
    """Return the members that are each within the limit; None if all are."""

    def needed(member: int) -> int:
        return pickled_size(ensemble.subset(Selection([member])))

    # A Pipeline's steps add the same to every member, and may be slow to copy so many times.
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
        f"max_bytes is {max_bytes:,}, but {what} takes {needed} bytes. Raise max_bytes{cut}."
    )
