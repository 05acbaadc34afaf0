"""A fitted tree ensemble in; one with far fewer nodes out."""

from typing import Any

from numpy.typing import ArrayLike

from ensprune._adapters.calling import detached
from ensprune._adapters.outputs import outputs_of
from ensprune._compress.budget import Budget
from ensprune._compress.outputs import SeveralRuns
from ensprune._compress.result import CompressResult, result_of
from ensprune._compress.run import Run
from ensprune._evaluate.metrics import MetricLike
from ensprune._report.contestants import opened, with_classes
from ensprune._utils.errors import recording_warnings
from ensprune._utils.parameters import as_seed
from ensprune._utils.threads import LIBRARY_CALLS, check_jobs


def compress(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_flash: int | None = None,
    max_inputs: int | None = None,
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
        search objects, calibrators, thresholds and target transforms. Or an ONNX file, model or
        session, an MLflow model, or a function of rows. It is left as it is.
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
    max_inputs : int, optional
        A limit on how many of the columns of X the result reads.
    tolerance : float, optional
        The loss of `metric` allowed against the parent. The result is the smallest model that
        shows no greater loss on `validation`, allowing for noise. If a limit prevents that, the
        limit wins and there is a warning.
    validation : (X, y) or (X, y, weights), optional
        Rows that the model was not trained on. `tolerance` needs them, and is 0.005 if they come
        with no budget. If `y` is None they may be X alone, and the tolerance then bounds the share
        of rows on which the two models disagree or, for regression, 1 - R² against the parent.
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
    limits = {"max_nodes": max_nodes, "max_bytes": max_bytes, "max_flash": max_flash}
    budget = Budget.of(tolerance, device, max_inputs=max_inputs, **limits)
    budget.checked(validation is not None)  # before the model is read, which may take long
    run = open_run(
        model,
        X,
        y,
        validation=validation,
        metric=metric,
        sample_weight=sample_weight,
        imitate=imitate,
        into=into,
        keep_steps=keep_steps,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    return result_of(run, budget)


def open_run(model: Any, X: Any, y: Any, random_state: Any, **options: Any) -> Run | SeveralRuns:
    """Check a parent and its rows, with the options of `compress`. No model is fitted yet."""
    check_jobs(options["n_jobs"])
    options["seed"] = as_seed(random_state)
    X = detached(X)
    with LIBRARY_CALLS, recording_warnings() as raised:
        model = opened(model, X, y, options["metric"])
        if outputs := outputs_of(model, X):
            run: Run | SeveralRuns = SeveralRuns(outputs, X, y, **options)
        else:
            (model,) = with_classes([model], [X], y, options["metric"])
            run = Run(model, X, y, **options)
    run.warnings = tuple(raised)
    return run
