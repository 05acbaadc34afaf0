"""Networks of the shape that `compress` returns, with weights that are drawn and not fitted."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, TargetEncoder

NUMBERS = ["a", "b", "c", "d"]


def mixed_rows(n_rows=200):
    """Return numbers with gaps, two columns of text, one of numeric categories, and a target."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, 4))
    X = pd.DataFrame(numbers * [1, 10, 100, 0.1] + [0, 50, -300, 2], columns=NUMBERS)
    X = X.mask(rng.random(X.shape) < 0.05)
    X["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    X["town"] = rng.choice(list("pqrstuv"), n_rows)
    X["grade"] = rng.choice([-3.0, 0.0, 2.5, 40.0], n_rows)
    return X, numbers @ [1, -1, 0.5, 0] + (X["colour"] == "red") + (X["town"] > "r")


def fit_quietly(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is given too few rounds to converge.
        return model.fit(X, y)


def labels(y, n_classes):
    return pd.qcut(y, n_classes, labels=False) if n_classes else y


def student(X, y, n_classes=0, hidden=(6,), numbers=NUMBERS, **columns):
    """`columns` may name those for `missing`, `categories` and `effects`."""
    scaler = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler((-8, 8), clip=True))
    steps = {
        "numbers": scaler,
        "missing": MissingIndicator(features="all"),
        "categories": OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        "effects": TargetEncoder(target_type="continuous"),
    }
    parts = [(name, steps[name], own) for name, own in ({"numbers": numbers} | columns).items()]
    kind = MLPClassifier if n_classes else MLPRegressor
    mlp = kind(hidden_layer_sizes=hidden, max_iter=1, random_state=0)
    model = Pipeline([("inputs", ColumnTransformer(parts)), ("model", mlp)])
    fit_quietly(model, X, labels(y, n_classes))
    if numbers:
        imputer, scaler = model[0].named_transformers_["numbers"]
        imputer.statistics_ = np.round(X[numbers].median().to_numpy() / 2) * 2
        scaler.scale_ = 2 ** -np.round(np.log2(X[numbers].std().to_numpy()))
        scaler.min_ = -imputer.statistics_ * scaler.scale_
    for weights in mlp.coefs_:
        step = np.abs(weights).max() / 127
        weights[:] = np.rint(weights / step) * step
    return model


def with_target(model, X, y, **transform):
    """Put a fitted regressor inside a transform of the target."""
    wrapper = TransformedTargetRegressor(model, check_inverse=False, **transform)
    fit_quietly(wrapper, X, np.abs(y) + 1).regressor_ = model
    return wrapper
