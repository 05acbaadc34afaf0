"""Random small models, which between them have every part that an export can have."""

import warnings

import numpy as np
import pandas as pd
from network_cases import NUMBERS, mixed_rows, student, with_target
from optional import optional
from sklearn import ensemble, linear_model, neural_network
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

N_ROWS = 200


def draw_model(seed):
    """Return a fitted model, and its rows."""
    rng = np.random.default_rng(seed)

    def one_of(*options):
        return options[rng.integers(len(options))]

    if seed % 4 == 3:
        return _like_a_result(rng, one_of)
    X, signal = _rows(rng, one_of)
    n_classes = one_of(0, 0, 0, 2, 2, 3, 9)
    y = pd.qcut(signal, n_classes, labels=False) if n_classes else np.exp(signal / 3)
    y = y if n_classes else y * one_of(1, 1, 300)
    is_network = seed % 2
    final = (_network if is_network else _trees)(one_of, n_classes, y)
    model = make_pipeline(_steps(one_of, X, is_network or rng.random() < 0.3), final)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A network is given too few rounds to converge.
        return _wrapped(one_of, model, n_classes, y).fit(X, y), X


def _like_a_result(rng, one_of):
    """A network as `compress` makes them, with any mix of its kinds of input."""
    X, y = mixed_rows(N_ROWS)
    X = one_of(X, X, X.fillna(0).round().astype(dict.fromkeys([*NUMBERS, "grade"], int)))

    def some(names):
        return [name for name in names if rng.random() < 0.5] * one_of(0, 1, 1)

    others = ["colour", "town", "grade"]
    columns = {"missing": some(NUMBERS), "categories": some(others), "effects": some(others)}
    numbers = one_of(NUMBERS, some(NUMBERS)) if any(columns.values()) else NUMBERS
    n_classes = one_of(0, 0, 2, 3, 9)
    model = student(X, y, n_classes, one_of((), (6,), (40,), (12, 12)), numbers, **columns)
    if n_classes == 2:
        return one_of(model, FixedThresholdClassifier(FrozenEstimator(model)).fit(X, y > 0)), X
    scaled = {"transformer": pre.StandardScaler()}
    transform = one_of(None, scaled, {"func": np.log1p, "inverse_func": np.expm1})
    return (model if n_classes or not transform else with_target(model, X, y, **transform)), X


def _rows(rng, one_of):
    n_numbers = one_of(1, 3, 8, 20, 70, 130)
    spreads = one_of(np.ones(n_numbers), 10 ** rng.uniform(0, 3, n_numbers))
    numbers = rng.normal(size=(N_ROWS, n_numbers))
    X = pd.DataFrame((numbers + one_of(0, 3)) * spreads * 10).add_prefix("x")
    X = one_of(X.round().astype(int), X.round().astype(int), X, X.mask(rng.random(X.shape) < 0.05))
    signal = numbers[:, :4].sum(axis=1) + rng.normal(scale=0.3, size=N_ROWS)
    for j in range(one_of(0, 0, 0, 1, 3)):
        codes = rng.integers(one_of(2, 5, 30), size=N_ROWS)
        values = one_of(codes, codes * 7 - 3, np.char.add("kind ", codes.astype(str)))
        X.insert(rng.integers(X.shape[1]), f"category{j}", values)
        signal += 2 * (codes % 2)
    return X, signal - signal.mean()


def _steps(one_of, X, scales):
    encoders = [
        pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ]
    parts = [(one_of(*encoders), [name]) for name in X.filter(like="category")]
    numbers = list(X.filter(regex="^x"))
    if not scales:
        return make_column_transformer(("passthrough", numbers), *parts)
    has_gaps = X[numbers].isna().any(axis=None)
    marked = SimpleImputer(missing_values=np.nan if has_gaps else 0, add_indicator=True)
    imputer = one_of(SimpleImputer(), marked, SimpleImputer() if has_gaps else None)
    clipped = pre.MinMaxScaler((-8, 8), clip=True)
    scaled = make_pipeline(imputer, one_of(clipped, clipped, pre.StandardScaler()))
    return make_column_transformer((scaled, numbers), *parts)


def _network(one_of, n_classes, y):
    settings = {"hidden_layer_sizes": one_of((), (1,), (6,), (30,), (12, 12)), "max_iter": 3}
    if n_classes:
        return neural_network.MLPClassifier(random_state=0, **settings)
    mlp = neural_network.MLPRegressor(random_state=0, **settings)
    return one_of(mlp, mlp, linear_model.PoissonRegressor(max_iter=3))


def _trees(one_of, n_classes, y):
    n_trees = one_of(1, 3, 8, 20)
    kind = "Classifier" if n_classes else "Regressor"
    forest = getattr(ensemble, f"ExtraTrees{kind}")(n_trees, max_depth=one_of(1, 4, None))
    settings = {"num_leaves": one_of(2, 6, 60), "min_child_samples": 2, "verbose": -1, "n_jobs": 1}
    settings["zero_as_missing"] = one_of(False, False, False, True)
    if not n_classes:
        settings["objective"] = one_of("l2", "poisson")
    booster = getattr(optional("lightgbm"), f"LGBM{kind}")(n_estimators=n_trees, **settings)
    return one_of(forest, booster, booster).set_params(random_state=0)


def _wrapped(one_of, model, n_classes, y):
    if n_classes == 2:
        return one_of(model, FixedThresholdClassifier(model, threshold=one_of(0.1, 0.7)))
    if n_classes:
        return model
    limits = {"a_min": one_of(y.min(), np.median(y)), "a_max": one_of(y.max(), np.inf)}
    clip = pre.FunctionTransformer(inverse_func=np.clip, inv_kw_args=limits, check_inverse=False)
    if one_of(True, False):
        model = TransformedTargetRegressor(model, transformer=clip, check_inverse=False)
    transform = one_of(
        None,
        None,
        {"transformer": pre.MaxAbsScaler()},
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": np.sqrt, "inverse_func": np.square},
    )
    return model if transform is None else TransformedTargetRegressor(model, **transform)
