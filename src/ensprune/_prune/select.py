"""Choose members from their predictions alone."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ensprune._evaluate.budgets import warn_if_missed, warn_of_percent
from ensprune._evaluate.metrics import MetricLike
from ensprune._pool.folds import Folds
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._prune.costs import read_costs, under_cost
from ensprune._prune.origin import with_origin
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import InputError, UnsupportedError, recording_warnings
from ensprune._utils.parameters import as_seed, check_number
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import check_jobs
from ensprune.methods._base import (
    BuiltIn,
    Method,
    check_size,
    default_tolerance,
    is_ordered,
    metric_for,
    name_of,
)
from ensprune.methods._choice import Choice
from ensprune.methods._registry import get_method


def select(
    pool: Pool,
    method: str | Method = "auto",
    *,
    size: int | None = None,
    tolerance: float | None = None,
    costs: Any = None,
    max_cost: float | None = None,
    metric: MetricLike = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Selection:
    """Choose the members of a pool that work best together.

    Parameters
    ----------
    pool : Pool
        The members' predictions on rows that they were not trained on, with the true labels.
    method : str or method, default="auto"
        A name from `ensprune.methods.available()`, or a method object.
    size : int, optional
        How many distinct members to keep. It is only an upper limit if you also give `tolerance`,
        or if the method weights its members.
    tolerance : float, optional
        The loss of `metric` allowed against the whole pool. The size is then the smallest at which
        cross-validation of the selection shows no greater loss, allowing for noise. If `size`
        prevents that, there is a warning. With no budget, a method uses its own stopping rule, and
        "auto" a tolerance of 0.005.
    costs : sequence or mapping, optional
        What each member costs to run, in any unit that adds up: latency, bytes or price. A mapping
        goes by the members' names. The report then plots score against cost.
    max_cost : float, optional
        A limit on the sum of the kept members' costs. "auto", "forward" and "caruana" search for
        the best blend that fits. Other methods keep as many members as fit, in their own order.
    metric : str or callable, optional
        By default "accuracy", or "r2" for regression. Also "balanced_accuracy", "f1", "f1_macro",
        "roc_auc", "average_precision", "log_loss", "brier", "rmse", "mae", "poisson_deviance",
        "gamma_deviance", "tweedie_deviance:POWER", "pinball:QUANTILE"; a scikit-learn scorer; or a
        function of (y_true, y_pred), or of (y_true, y_score) for probabilities.
    cv : int or scikit-learn splitter, optional
        How to split the rows for cross-validation. By default, into five folds. Use TimeSeriesSplit
        for rows in time order.
    groups : array_like of shape (rows,), optional
        Rows of one group stay on one side of every split.
    random_state : int, default=0
        Seeds the folds, and methods that draw at random. None is the same as 0.
    n_jobs : int, optional
        The number of threads, or -1 for one on each core. The result does not depend on it.
    progress : bool, default=False
        Show progress bars on a terminal.

    Returns
    -------
    Selection
        The chosen members and their weights. Its `report` estimates their score on new rows.

    Examples
    --------
    >>> pool = Pool.from_values({"a": [1, 3], "b": [5, 5], "c": [3, 1]}, [2, 2])
    >>> select(pool, size=2).names
    ('a', 'c')
    """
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
    )
    return with_origin(choice)


def choose(
    pool: Pool,
    method: str | Method = "auto",
    *,
    size: int | None = None,
    tolerance: float | None = None,
    costs: Any = None,
    max_cost: float | None = None,
    metric: MetricLike = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
    fits: Callable[[Selection], bool] | None = None,
    eligible: Indices | None = None,
    real_loss: Callable[[Choice, Selection], float] | None = None,
) -> Choice:
    """Like `select`, but keep what a report needs. `fits` and `eligible` are further limits."""
    if not isinstance(pool, Pool):
        raise UnsupportedError(
            f"select takes a Pool, not {type(pool).__name__}. Build one with Pool.from_labels, "
            "Pool.from_probabilities or Pool.from_values; for a fitted model, use prune."
        )
    method = get_method(method)
    scorer = metric_for(pool, metric)
    seed = as_seed(random_state)
    size = check_size(size, pool.n_members)
    check_request(method, tolerance, pool.bag_counts is not None, pool.classes is None)
    check_jobs(n_jobs)
    warn_of_percent(tolerance, scorer)
    prices = read_costs(costs, max_cost, pool.names)
    if (size, tolerance, fits, max_cost) == (None, None, None, None):
        tolerance = default_tolerance(method, scorer)
    folds = Folds(pool, cv, groups, seed)
    choice = Choice(
        pool,
        method,
        scorer,
        folds,
        seed,
        size=size,
        tolerance=tolerance,
        fits=fits,
        n_jobs=n_jobs,
        progress=progress,
        eligible=eligible,
        costs=prices,
        real_loss=real_loss,
    )
    choice.budget.update(size=size, tolerance=tolerance, max_cost=max_cost)
    if max_cost is not None:
        choice = under_cost(choice, max_cost)
    with recording_warnings() as raised:
        warn_if_missed(choice.tolerance_met, tolerance, scorer)
        choice.warn_of_hidden_losses()
    choice.warnings.extend(raised)
    return choice


def check_request(
    method: Method, tolerance: float | None, training_rows: bool, regression: bool
) -> None:
    """Refuse what cannot work, before any member is asked to predict."""
    if isinstance(method, BuiltIn):
        method.check(training_rows=training_rows, regression=regression)
    if tolerance is None:
        return
    check_number("tolerance", tolerance, 0)
    if not is_ordered(method):
        raise InputError(
            f"{parameter('tolerance')} needs a method that orders its members, such as 'auto' "
            f"or 'forward', and {name_of(method)} does not. Give {parameter('size')}."
        )
