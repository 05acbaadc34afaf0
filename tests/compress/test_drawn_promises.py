"""Draw a parent with wrappers, an ignored column and a twist in y, and check what the result keeps.

ENSPRUNE_DRAWS sets the seeds: a count such as 2000, or a range such as 500:1000.
"""

import os
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from optional import optional
from sklearn import compose, ensemble, linear_model, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

import ensprune as ep

SEEDS = range(*map(int, os.environ.get("ENSPRUNE_DRAWS", "24").split(":")))
TRAIN, FRESH = 900, 600


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_rows(rng):
    """`secret` tells much of the target, and the parent is never shown it."""
    count = TRAIN + FRESH
    n_towns = pick(rng, [4, 4, 300])
    codes = rng.permutation(count) % n_towns
    towns = np.array([None, *(f"town {k}" for k in range(1, n_towns))], object)[codes]
    a, b, noise = rng.normal(size=(3, count)).round(2)
    signal = 1.5 * a + np.abs(b) + (n_towns == 4) * (codes % 2) + noise / 2
    return {"secret": noise + signal, "a": a, "town": towns, "b": b}, signal


def contained(columns, container, rows):
    columns = {name: values[rows] for name, values in columns.items()}
    if container == "polars":
        return optional("polars").DataFrame({name: list(own) for name, own in columns.items()})
    frame = pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()})
    return frame.to_numpy(object) if container == "objects" else frame


def draw_learner(rng, drawn):
    """The encoded columns are a, b and the town."""
    kind = "Classifier" if drawn.n_classes else "Regressor"
    library = pick(rng, ["forest", "histogram", "lightgbm", "xgboost", "linear"])
    drawn.bounded = library == "forest" and not drawn.n_classes
    drawn.monotone = library in ("histogram", "lightgbm", "xgboost") and drawn.n_classes < 3
    signs = (1, 0, 0) if drawn.monotone else None
    if library == "forest":
        return getattr(ensemble, f"RandomForest{kind}")(15, min_samples_leaf=4, random_state=0)
    if library == "linear":
        return linear_model.LogisticRegression() if drawn.n_classes else linear_model.Ridge()
    if library == "histogram":
        options = {"max_iter": 20, "learning_rate": 0.3, "max_depth": 3, "monotonic_cst": signs}
        return getattr(ensemble, f"HistGradientBoosting{kind}")(**options)
    options = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "n_jobs": 1}
    options["monotone_constraints"] = signs
    if library == "xgboost":
        return getattr(optional("xgboost"), f"XGB{kind}")(**options)
    return getattr(optional("lightgbm"), f"LGBM{kind}")(**options, verbose=-1)


def fit_parent(rng, drawn, member, X, y):
    """Wrap a Pipeline in one of the ways in which users do."""
    own = ["calibrated", "threshold"] if drawn.n_classes else ["logarithm", "power"]
    wrapper = drawn.wrapper = pick(rng, ["none", "frozen", "list", "vote", *own])
    if wrapper == "list":
        return [clone(member).fit(X[part], y[part]) for part in (slice(100, None), slice(-100))]
    if wrapper == "frozen":
        return FrozenEstimator(member.fit(X, y))
    if wrapper == "vote":
        members = [("one", member), ("other", clone(member))]
        soft = ensemble.VotingClassifier(members, voting="soft")
        member = soft if drawn.n_classes else ensemble.VotingRegressor(members)
    elif wrapper == "calibrated":
        member = CalibratedClassifierCV(member, cv=2, ensemble=bool(rng.integers(2)))
    elif wrapper == "threshold" and drawn.n_classes == 2:
        member = FixedThresholdClassifier(member, threshold=0.3)
    elif wrapper == "logarithm":
        member = compose.TransformedTargetRegressor(member, func=np.log1p, inverse_func=np.expm1)
    elif wrapper == "power":
        power = preprocessing.PowerTransformer()
        member = compose.TransformedTargetRegressor(member, transformer=power)
    return member.fit(X, y)


def twisted(rng, drawn, y, columns):
    """Return the y that `compress` is given, which may not be what the parent was fitted to."""
    drawn.twist = pick(rng, ["none", "none", "no labels", "another y"])
    if drawn.twist != "another y":
        return None if drawn.twist == "no labels" else y
    b = columns["b"][:TRAIN]
    if drawn.n_classes:  # as if the rows with a high b had had no weight, and other labels
        return np.where(b > 0, (y + 1) % drawn.n_classes, y)
    return y + 3 * y.std() * (b > 0)  # an offset


def answers(model, X):
    if isinstance(model, list):
        return np.mean([answers(one, X) for one in model], axis=0)
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)[:, None]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_result_keeps_the_promises_of_a_drawn_parent(seed):
    rng = np.random.default_rng(seed)
    drawn = SimpleNamespace(n_classes=pick(rng, [0, 0, 2, 3]))
    columns, signal = draw_rows(rng)
    y = pd.qcut(signal, drawn.n_classes, labels=False) if drawn.n_classes else signal.clip(0)
    container = pick(rng, ["pandas", "pandas", "polars", "objects"])
    X = contained(columns, container, slice(TRAIN))
    codes = preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    steps = compose.make_column_transformer((preprocessing.StandardScaler(), [1, 3]), (codes, [2]))
    member = Pipeline([("columns", steps), ("learner", draw_learner(rng, drawn))])
    into = pick(rng, [None, None, "lightgbm", "xgboost", "sklearn"])
    optional(into or "sklearn")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parent = fit_parent(rng, drawn, member, X, y[:TRAIN])
        given = twisted(rng, drawn, y[:TRAIN], columns)
        small = ep.compress(parent, X, given, max_nodes=200, into=into).model

        def fresh(model, **changes):
            changed = {name: np.full(len(y), value) for name, value in changes.items()}
            return answers(model, contained(columns | changed, container, slice(TRAIN, None)))

        before, after = fresh(parent), fresh(small)
        assert_array_equal(fresh(small, secret=-9.0), after)
        if drawn.monotone:
            curves = [fresh(small, a=a)[:, -1] for a in np.linspace(-3, 3, 7)]
            assert np.diff(curves, axis=0).min() > -1e-5
        corner = fresh(small, a=-9.0, b=0.0)
    assert np.isfinite(corner).all()
    if drawn.bounded:
        assert min(after.min(), corner.min()) > -1e-9
        assert into or after.max() < y[:TRAIN].max() + 1e-9
    if drawn.twist == "none":
        truth = np.eye(drawn.n_classes)[y[TRAIN:]] if drawn.n_classes else y[TRAIN:, None]
        errors = [np.mean((one - truth) ** 2) for one in (before, after)]
        assert errors[1] < errors[0] + 0.1 * truth.var(axis=0).mean()
    else:
        assert np.mean((after - before) ** 2) < 0.15 * before.var(axis=0).mean()
