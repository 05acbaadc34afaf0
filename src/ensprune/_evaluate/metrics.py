"""Scores of a joint prediction: (rows, classes) probabilities or vote shares, or (rows,) values.

They take codes and skip input checks, because a search calls them thousands of times.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ensprune._evaluate.custom_metric import Score, custom_metric, takes_labels, underlying_function
from ensprune._evaluate.deviances import pinball, tweedie_deviance
from ensprune._utils.arrays import Array, Floats, Indices, ratio
from ensprune._utils.errors import InputError, UnsupportedError, listing, unknown
from ensprune._utils.spelling import parameter

_EPS = float(np.finfo(float).eps)  # log loss clips probabilities here, as scikit-learn does
TIE = 1e-9  # shares of the vote that differ by less are tied

CountScore = Callable[[Floats, Floats, Floats], Floats]


def winners(output: Array) -> Indices:
    """Return the class with the highest share; of tied classes, the first."""
    found: Indices = (output >= output.max(axis=-1, keepdims=True) - TIE).argmax(axis=-1)
    return found


@dataclass(frozen=True)
class Metric:
    """A score with a direction. Call it with y as codes, a joint prediction and weights."""

    name: str
    function: Score
    greater_is_better: bool = True
    regression: bool = False
    # For metrics of the predicted label: the same score from each class's hits, predictions and
    # support, with candidates on the first axis.
    from_counts: CountScore | None = None
    by_row: Callable[[Array, Floats], Floats] | None = None  # for metrics that are a mean of these
    proportion: bool = False  # lies between 0 and 1
    in_target_units: bool = False
    of_labels: bool = False  # a user's own metric of the predicted label
    targets: Literal["any", "zero or positive", "positive"] = "any"  # where it is defined

    @property
    def sign(self) -> int:
        """Multiply by this to make higher better."""
        return 1 if self.greater_is_better else -1

    def __call__(self, y: Array, output: Floats, sample_weight: Floats | None = None) -> float:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        return float(self.function(y, output, weights))

    def reordered(self, order: Indices) -> "Metric":
        """Return the metric for classes that come otherwise: its k-th is found at `order[k]`."""
        code = np.argsort(order)
        from_counts, by_row = self.from_counts, self.by_row
        return replace(
            self,
            function=lambda y, output, weights: self.function(code[y], output[..., order], weights),
            from_counts=from_counts and (lambda *sums: from_counts(*(n[..., order] for n in sums))),
            by_row=by_row and (lambda y, output: by_row(code[y], output[..., order])),
        )


MetricLike = str | Metric | Callable[..., float] | None


def class_counts(y: Array, labels: Array, weights: Floats, n_classes: int) -> tuple[Array, ...]:
    """Return each class's hits, predictions and support."""
    return (
        np.bincount(y, weights * (labels == y), n_classes),
        np.bincount(labels, weights, n_classes),
        np.bincount(y, weights, n_classes),
    )


def _of_labels(name: str, formula: CountScore) -> Metric:
    def score(y: Array, output: Floats, weights: Floats) -> float:
        return float(formula(*class_counts(y, winners(output), weights, output.shape[1])))

    return Metric(name, score, from_counts=formula, proportion=True)


def _accuracy(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    return ratio(hits.sum(axis=-1), support.sum(axis=-1))


def _balanced_accuracy(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    return ratio(ratio(hits, support).sum(axis=-1), (support > 0).sum(axis=-1))


def _f1(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    return ratio(2 * hits[..., -1], (predicted + support)[..., -1])


def _f1_macro(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    seen = predicted + support
    return ratio(ratio(2 * hits, seen).sum(axis=-1), (seen > 1e-12 * seen.max()).sum(axis=-1))


def _of_ranks(name: str, area: Callable[[Floats, Floats], float]) -> Metric:
    """Make a metric from the area under a curve of true against false positives.

    With two classes, the second is the positive one. With more, it is the mean over the classes
    that the rows hold, each against the rest.
    """

    def score(y: Array, output: Floats, weights: Floats) -> float:
        present = np.flatnonzero(np.bincount(y, weights)).tolist()
        if len(present) < 2:  # in a fold that lacks a class, no ranking is better than another
            return 0.5
        scored = [1] if output.shape[1] == 2 else present
        curves = (_positive_counts(y == code, output[:, code], weights) for code in scored)
        return float(np.mean([area(true, false) for true, false in curves]))

    return Metric(name, score, proportion=True)


def _positive_counts(positive: Array, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the true and false positives as the threshold falls through each distinct score."""
    order = np.argsort(-scores)
    last = np.append(np.diff(scores[order]) != 0, True)
    true = (weights * positive)[order].cumsum()[last]
    false = (weights * ~positive)[order].cumsum()[last]
    return np.append(0, true), np.append(0, false)


def _roc_auc(true: Floats, false: Floats) -> float:
    return float(np.diff(false) @ (true[1:] + true[:-1]) / (2 * true[-1] * false[-1]))


def _average_precision(true: Floats, false: Floats) -> float:
    return float(np.diff(true) @ ratio(true, true + false)[1:] / true[-1])


def _mean_loss(name: str, loss: Callable[[Array, Floats], Floats], values: bool = False) -> Metric:
    def score(y: Array, output: Floats, weights: Floats) -> float:
        return float(ratio(loss(y, output) @ weights, weights.sum()))

    return Metric(name, score, False, regression=values, by_row=loss, in_target_units=values)


def _log_loss(y: Array, output: Floats) -> Floats:
    return np.asarray(-np.log(output[np.arange(len(y)), y].clip(_EPS, 1 - _EPS)))


def _brier(y: Array, output: Floats) -> Floats:
    """Halved for two classes, as in scikit-learn."""
    errors = np.einsum("ij,ij->i", output, output) - 2 * output[np.arange(len(y)), y] + 1
    return np.asarray(errors.clip(0) / (2 if output.shape[1] == 2 else 1))


def _pinball(quantile: float) -> Metric:
    if not 0 < quantile < 1:
        raise InputError(f"The quantile of pinball must lie between 0 and 1, not {quantile:g}.")
    return _mean_loss(f"pinball:{quantile:g}", partial(pinball, quantile=quantile), values=True)


def _deviance(power: float) -> Metric:
    if not 1 <= power <= 3:
        raise InputError(f"The power of tweedie_deviance must be from 1 to 3, not {power:g}.")
    named = {1.0: "poisson_deviance", 2.0: "gamma_deviance"}
    name = named.get(power, f"tweedie_deviance:{power:g}")
    metric = _mean_loss(name, partial(tweedie_deviance, power=power), values=True)
    return replace(metric, targets="positive" if power >= 2 else "zero or positive")


def _rmse(y: Array, output: Floats, weights: Floats) -> float:
    return float(np.sqrt(ratio((output - y) ** 2 @ weights, weights.sum())))


def _r2(y: Array, output: Floats, weights: Floats) -> float:
    error = (output - y) ** 2 @ weights
    spread = (y - ratio(y @ weights, weights.sum())) ** 2 @ weights
    return float(1 - error / spread if spread else error == 0)


def _spearman(y: Array, output: Floats, weights: Floats) -> float:
    from scipy.stats import rankdata

    ranks = np.array([rankdata(y), rankdata(output)])
    ranks -= ratio(ranks @ weights, weights.sum())[:, None]
    moments = ranks * weights @ ranks.T
    return float(ratio(moments[0, 1], np.sqrt(moments[0, 0] * moments[1, 1])))


RANK_AGREEMENT = Metric("rank_agreement", _spearman, regression=True)  # for rankers alone

_METRICS = {
    metric.name: metric
    for metric in (
        _of_labels("accuracy", _accuracy),
        _of_labels("balanced_accuracy", _balanced_accuracy),
        _of_labels("f1", _f1),
        _of_labels("f1_macro", _f1_macro),
        _of_ranks("roc_auc", _roc_auc),
        _of_ranks("average_precision", _average_precision),
        _mean_loss("log_loss", _log_loss),
        _mean_loss("brier", _brier),
        Metric("r2", _r2, regression=True),
        Metric("rmse", _rmse, greater_is_better=False, regression=True, in_target_units=True),
        _mean_loss("mae", lambda y, output: np.abs(output - y), values=True),
        _deviance(1),
        _deviance(2),
    )
}
# These take a parameter after a colon, as in "pinball:0.9".
_FAMILIES = {"pinball": (_pinball, 0.5), "tweedie_deviance": (_deviance, 1.5)}

# scikit-learn's scorers and functions. A loss stays a loss: its sign is never flipped for show.
_ALIASES = {
    "roc_auc_ovr": "roc_auc",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_poisson_deviance": "poisson_deviance",
    "neg_mean_gamma_deviance": "gamma_deviance",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    "mean_tweedie_deviance": "tweedie_deviance",
    "mean_pinball_loss": "pinball",
    "pinball_loss": "pinball",
}
_FUNCTIONS = {
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced_accuracy",
    "roc_auc_score": "roc_auc",
    "average_precision_score": "average_precision",
    "log_loss": "log_loss",
    "brier_score_loss": "brier",
    "r2_score": "r2",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
}


def get_metric(
    metric: MetricLike,
    regression: bool = False,
    classes: Array | None = None,
    y: Array | None = None,
) -> Metric:
    """Look a metric up, and check that it suits the task, and the classes and y if given."""
    metric = _built_in_name(metric) or metric
    if metric is None:
        metric = "r2" if regression else "accuracy"
    if isinstance(metric, Metric):
        return metric
    if classes is not None and (np.diff(order := np.argsort(classes)) < 0).any():
        # The positive class, and the columns that scikit-learn expects, go by sorted order.
        codes = None if y is None else np.argsort(order)[y]
        return get_metric(metric, regression, classes[order], codes).reordered(order)
    if callable(metric):
        described = custom_metric(metric, classes, y, winners)
        return Metric(*described, regression=regression, of_labels=takes_labels(metric))
    if not isinstance(metric, str):
        raise UnsupportedError(
            f"{parameter('metric')} must be a function or one of {', '.join(_METRICS)}."
        )
    found = _named(metric)
    _check_task(found, regression, classes, y)
    return found


def _built_in_name(metric: Any) -> str | None:
    """Name a function or a scorer of scikit-learn's, if a built-in metric computes the same."""
    function, keywords = underlying_function(metric)
    if not str(getattr(function, "__module__", "")).startswith("sklearn.metrics"):
        return None
    name = getattr(function, "__name__", "")
    if name in ("mean_poisson_deviance", "mean_gamma_deviance"):
        return name
    if name == "mean_pinball_loss":
        return f"pinball:{keywords.get('alpha', 0.5)}"
    if name == "mean_tweedie_deviance" and 1 <= keywords.get("power", 0) <= 3:
        return f"tweedie_deviance:{keywords['power']}"
    return _FUNCTIONS.get(name) if function is metric else None


def _named(text: str) -> Metric:
    name, colon, parameter = text.partition(":")
    name = _ALIASES.get(name, name)
    if name in _METRICS and not colon:
        return _METRICS[name]
    if name not in _FAMILIES:
        raise unknown("metric", text, [*_METRICS, "pinball:QUANTILE", "tweedie_deviance:POWER"])
    family, default = _FAMILIES[name]
    try:
        value = float(parameter) if colon else default
    except ValueError:
        raise InputError(f"Write the metric as in '{name}:{default}', not {text!r}.") from None
    return family(value)


def _check_task(metric: Metric, regression: bool, classes: Array | None, y: Array | None) -> None:
    if metric.regression != regression:
        suitable = [name for name, other in _METRICS.items() if other.regression == regression]
        task = "regression" if regression else "classification"
        raise InputError(f"{metric.name} does not suit {task}. Use one of {', '.join(suitable)}.")
    if metric.targets != "any" and y is not None:
        lowest = y.min()
        if lowest < 0 or (lowest == 0 and metric.targets == "positive"):
            raise InputError(
                f"{metric.name} needs targets that are {metric.targets}, but y holds {lowest:g}. "
                "Use another metric."
            )
    if metric.name == "f1" and classes is not None and len(classes) != 2:
        raise InputError(f"f1 needs two classes, not {listing(classes)}. Use f1_macro.")
    if metric.name in ("roc_auc", "average_precision") and y is not None and np.ptp(y) == 0:
        raise InputError(f"{metric.name} is undefined on rows of one class. Use another metric.")
