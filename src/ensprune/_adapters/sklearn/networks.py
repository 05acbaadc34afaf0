"""Read scikit-learn's MLPs and linear models as networks."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model as linear
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import LinearSVR
from sklearn.utils.validation import validate_data

from ensprune._adapters.predictor import Encoding, NetworkReader
from ensprune._adapters.promises import Promises
from ensprune._adapters.tasks import check_predictor
from ensprune._network import Dense, Network
from ensprune._table import Table
from ensprune._task import Link, Task
from ensprune._trees import Rows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

# Classes are matched exactly: a subclass may predict otherwise.
_MLPS = (MLPClassifier, MLPRegressor)
_GENERALISED = (linear.PoissonRegressor, linear.GammaRegressor, linear.TweedieRegressor)
_LINEAR = (
    *_GENERALISED,
    LinearDiscriminantAnalysis,
    LinearSVR,
    linear.ARDRegression,
    linear.BayesianRidge,
    linear.ElasticNet,
    linear.ElasticNetCV,
    linear.HuberRegressor,
    linear.Lars,
    linear.LarsCV,
    linear.Lasso,
    linear.LassoCV,
    linear.LassoLars,
    linear.LassoLarsCV,
    linear.LassoLarsIC,
    linear.LinearRegression,
    linear.LogisticRegression,
    linear.LogisticRegressionCV,
    linear.OrthogonalMatchingPursuit,
    linear.OrthogonalMatchingPursuitCV,
    linear.QuantileRegressor,
    linear.Ridge,
    linear.RidgeCV,
    linear.SGDClassifier,
    linear.SGDRegressor,
    linear.TheilSenRegressor,
)
NETWORKS = (*_MLPS, *_LINEAR)


class ScikitNetwork(NetworkReader):
    """An MLP or a linear model with one output."""

    def __init__(self, model: Any) -> None:
        check_predictor(model)
        self.model = model
        self.network = _read_mlp(model) if type(model) in _MLPS else _read_linear(model)
        if self.network.link != "softmax" and self.network.n_scores > 1:
            raise UnsupportedError("It has several outputs. Fit one model for each.")
        self.task = Task(model.classes_ if is_classifier(model) else None, self.network.link)
        n_columns = len(self.network.layers[0].weights)
        self.promises = Promises.unconstrained(n_columns)
        self.n_categories = np.zeros(n_columns, int)

    def encode(self, table: Table) -> Rows:
        rows = validate_data(self.model, table.data, reset=False, accept_sparse="csr", dtype=float)
        return _dense(rows)

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float64)

    def output(self, model: Any, X: Any) -> Array:
        answers = super().output(model, X)
        return answers.ravel() if self.task.regression else answers  # y may have been a column.


def _read_mlp(model: Any) -> Network:
    pairs = zip(model.coefs_, model.intercepts_, strict=True)
    layers = [Dense(_dense(weights), _dense(biases)) for weights, biases in pairs]
    link = model.out_activation_
    if model.activation == "relu" or len(layers) == 1:
        return Network(tuple(layers), link)
    if model.activation == "identity":
        return Network((reduce(_joined, layers),), link)
    return Network(
        tuple(layers if model.activation == "tanh" else _with_tanh(layers)), link, "tanh"
    )


def _joined(first: Dense, second: Dense) -> Dense:
    return Dense(first.weights @ second.weights, first.biases @ second.weights + second.biases)


def _with_tanh(layers: list[Dense]) -> list[Dense]:
    """Rewrite logistic units, by logistic(x) = (1 + tanh(x / 2)) / 2."""
    fed = [Dense(w / 2, b + w.sum(axis=0) / 2) for w, b in layers[1:]]
    *hidden, last = layers[0], *fed
    return [*(Dense(w / 2, b / 2) for w, b in hidden), last]


def _read_linear(model: Any) -> Network:
    weights = np.atleast_2d(_dense(model.coef_)).T
    biases = np.zeros(weights.shape[1]) + model.intercept_
    return Network((Dense(weights, biases),), _linear_link(model))


def _linear_link(model: Any) -> Link:
    if type(model) in _GENERALISED:
        return "exp" if type(model._base_loss.link).__name__ == "LogLink" else "identity"
    if not is_classifier(model):
        return "identity"
    binary = len(model.classes_) == 2
    if type(model) is linear.SGDClassifier and not (binary and model.loss == "log_loss"):
        raise UnsupportedError(
            "Its probabilities follow from its scores only with two classes and loss='log_loss'. "
            "Use LogisticRegression."
        )
    return "logistic" if binary else "softmax"


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, float)
