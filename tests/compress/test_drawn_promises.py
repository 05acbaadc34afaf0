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
from optional import optional, table_for_sklearn
from sklearn import compose, ensemble, impute, linear_model, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

import ensprune as ep
from ensprune._compress.settings import Settings

SEEDS = range(*map(int, os.environ.get("ENSPRUNE_DRAWS", "32").split(":")))
TRAIN, FRESH = 900, 400
# Every stage still runs, with less effort. Nothing here bears on a promise or on the aim.
QUICK = Settings(
    mixed_per_real=2,
    mixed_rows=(2000, 2000),
    forest_trees=8,
    learning_rate=0.3,
    booster_depth=3,
    max_rounds=25,
    teacher_epochs=10,
    teacher_steps=(100, 100),
    teacher_width=16,
    trial_width=16,
    growth=3,
    patience=2,
    extra_rounds_under=(),
)


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_rows(rng, drawn):
    """`secret` tells much of the target, and the parent is never shown it."""
    count = TRAIN + FRESH
    drawn.n_towns = pick(rng, [4, 4, 300])
    codes = rng.permutation(count) % drawn.n_towns
    towns = np.array([None, *(f"town {k}" for k in range(1, drawn.n_towns))], object)[codes]
    a, b, noise = rng.normal(size=(3, count)).round(2)
    signal = 1.5 * a + np.abs(b) + codes % 2 + noise / 2
    b[rng.random(count) < pick(rng, [0, 0.1])] = np.nan
    return {"secret": noise + signal, "a": a, "town": towns, "b": b}, signal


def contained(columns, container):
    if container in ("polars", "arrow"):  # Their missing value is null, not NaN.
        lists = {name: np.where(pd.isna(own), None, own).tolist() for name, own in columns.items()}
        return table_for_sklearn(container, lists)
    frame = pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()})
    return frame.to_numpy(object) if container == "objects" else frame


def draw_labels(rng, drawn):
    """Name the classes, from the lowest signal to the highest. XGBoost takes only 0, 1, 2."""
    names = [[0, 1, 2]] if "xgboost" in (drawn.library, drawn.into) else [[7, -1, 3], list("bca")]
    return np.array(pick(rng, [[0, 1, 2], *names])[: drawn.n_classes])


def draw_learner(rng, drawn):
    """The encoded columns are a, b and the town."""
    library = drawn.library
    kind = "Classifier" if drawn.n_classes else "Regressor"
    options = {}
    if drawn.twist == "class weights":
        drawn.labels = np.arange(drawn.n_classes)  # Some wrappers recode the labels so.
        options = {"class_weight": dict(enumerate([1, 8, 1][: drawn.n_classes]))}
        if library in ("xgboost", "catboost"):
            of_three = {"class_weights": (1, 8, 1)}
            options = {"scale_pos_weight": 8} if drawn.n_classes == 2 else of_three
    if library == "catboost" and drawn.n_classes and drawn.wrapper in ("none", "frozen"):
        options["class_names"] = drawn.labels.tolist()  # So its classes_ are not sorted.
    if library == "forest":
        forest = getattr(ensemble, f"RandomForest{kind}")
        return forest(10, min_samples_leaf=8, max_features=None, random_state=0, **options)
    if library == "linear":
        return (linear_model.LogisticRegression if drawn.n_classes else linear_model.Ridge)(
            **options
        )
    drawn.monotone = drawn.n_classes < 3
    rises = "class_names" in options or not drawn.n_classes or drawn.labels[1] > drawn.labels[0]
    signs = (1 if rises else -1, 0, 0) if drawn.monotone else None
    options |= {"learning_rate": 0.4, "max_depth": 3}
    if library == "histogram":
        booster = getattr(ensemble, f"HistGradientBoosting{kind}")
        return booster(max_iter=15, monotonic_cst=signs, **options)
    options |= {"n_estimators": 15}
    if library == "catboost":
        if drawn.monotone:
            options["monotone_constraints"] = f"0:{signs[0]}"
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        return getattr(optional("catboost"), f"CatBoost{kind}")(**options, **quiet)
    options |= {"monotone_constraints": signs, "n_jobs": 1}
    if library == "xgboost":
        return getattr(optional("xgboost"), f"XGB{kind}")(**options)
    if rng.integers(2):
        options |= {"categorical_feature": "2", "min_data_per_group": 1, "cat_smooth": 1}
    return getattr(optional("lightgbm"), f"LGBM{kind}")(**options, verbose=-1)


def draw_member(rng, drawn):
    codes = preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    numbers = (
        impute.SimpleImputer() if drawn.library == "linear" else preprocessing.StandardScaler()
    )
    steps = compose.make_column_transformer((numbers, [1, 3]), (codes, [2]))
    return Pipeline([("columns", steps), ("learner", draw_learner(rng, drawn))])


def fit_parent(rng, drawn, X, y, weights):
    """Wrap a Pipeline in one of the ways in which users do."""
    member = draw_member(rng, drawn)
    y = drawn.labels[y] if drawn.n_classes else y
    wrapper = drawn.wrapper
    weighted = {} if weights is None else {"learner__sample_weight": weights}
    if wrapper == "list":
        other = clone(member).set_params(columns__transformer_weights={"ordinalencoder": 0})
        return [one.fit(X, y, **weighted) for one in (member, other)]
    if wrapper == "frozen":
        return FrozenEstimator(member.fit(X, y, **weighted))
    if wrapper in ("vote", "threshold") and weighted:  # These hand no weights to a Pipeline.
        member, weighted = FrozenEstimator(member.fit(X, y, **weighted)), {}
    if wrapper == "vote":
        members = [("one", member), ("other", clone(member))]
        soft = ensemble.VotingClassifier(members, voting="soft")
        member = soft if drawn.n_classes else ensemble.VotingRegressor(members)
    elif wrapper == "calibrated":
        member = CalibratedClassifierCV(member, cv=2, ensemble=bool(rng.integers(2)))
        weighted["sample_weight"] = weights
    elif wrapper == "threshold" and drawn.n_classes == 2:
        member = FixedThresholdClassifier(member, threshold=0.3)
    elif wrapper == "logarithm":
        member = compose.TransformedTargetRegressor(member, func=np.log1p, inverse_func=np.expm1)
    elif wrapper == "power":
        power = preprocessing.PowerTransformer()
        member = compose.TransformedTargetRegressor(member, transformer=power)
    return member.fit(X, y, **weighted)


def given_y(drawn, y, b):
    """Return the y that `compress` is given, which may not be what the parent was fitted to."""
    if drawn.twist == "no labels":
        return None
    if drawn.twist == "another y" and drawn.n_classes:  # recoded, where b is high
        y = np.where(b > 0, (y + 1) % drawn.n_classes, y)
    elif drawn.twist == "another y":
        y = y + 3 * y.std() * (b > 0)  # an offset
    return drawn.labels[y] if drawn.n_classes else y


def answers(model, X, labels):
    """Return (rows, outputs), with the classes in the order of `labels`."""
    if isinstance(model, list):
        return np.mean([answers(one, X, labels) for one in model], axis=0)
    if not len(labels):
        return model.predict(X)[:, None]
    return model.predict_proba(X)[:, [list(model.classes_).index(label) for label in labels]]


def draw_case(rng):
    drawn = SimpleNamespace(n_classes=pick(rng, [0, 0, 2, 2, 3]), monotone=False)
    wrappers = ["calibrated", "threshold"] if drawn.n_classes else ["logarithm", "power"]
    twists = ["none", "no labels", "another y", "weights", "weights not passed"]
    drawn.library = pick(rng, ["forest", "histogram", "lightgbm", "xgboost", "catboost", "linear"])
    drawn.wrapper = pick(rng, ["none", "frozen", "list", "vote", *wrappers])
    drawn.twist = pick(rng, [*twists, "class weights" if drawn.n_classes else "none"])
    if (drawn.twist, drawn.library, drawn.n_classes) == ("class weights", "xgboost", 3):
        drawn.twist = "none"  # It weighs only two classes.
    drawn.container = pick(rng, ["pandas", "polars", "arrow", "objects"])
    drawn.into = pick(rng, [None, None, "lightgbm", "xgboost", "sklearn"])
    drawn.labels = draw_labels(rng, drawn)
    optional(drawn.into or "sklearn")
    return drawn


def check_draw(seed):
    """Assert the promises, and return the result's loss as a share of what is allowed."""
    rng = np.random.default_rng(seed)
    drawn = draw_case(rng)
    columns, signal = draw_rows(rng, drawn)
    print(drawn)
    y = pd.qcut(signal, drawn.n_classes, labels=False) if drawn.n_classes else signal.clip(0)
    weights = None
    if drawn.twist.startswith("weights"):  # They favour the rows whose noise is positive.
        weights = np.where(columns["secret"] > signal, 2.0, 0.2)
    fitted_weights = None if weights is None else weights[:TRAIN]
    X = contained({name: own[:TRAIN] for name, own in columns.items()}, drawn.container)

    def fresh(**changes):
        """Return the fresh rows, once for each value of the changed columns."""
        times = len(next(iter(changes.values()), [None]))
        rows = {name: np.tile(own[TRAIN:], times) for name, own in columns.items()}
        changed = {name: np.repeat(values, FRESH) for name, values in changes.items()}
        return contained(rows | changed, drawn.container)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parent = fit_parent(rng, drawn, X, y[:TRAIN], fitted_weights)
        small = ep.compress(
            parent,
            X,
            given_y(drawn, y[:TRAIN], columns["b"][:TRAIN]),
            sample_weight=fitted_weights if drawn.twist == "weights" else None,
            max_nodes=120,
            into=drawn.into,
        ).model
        before, after = (answers(one, fresh(), drawn.labels) for one in (parent, small))
        if not drawn.n_classes:  # Trees cannot follow a line beyond the rows that they were shown.
            seen = answers(parent, X, drawn.labels)
            before = before.clip(seen.min(), seen.max())
        assert_array_equal(answers(small, fresh(secret=[-9.0]), drawn.labels), after)
        swept = answers(small, fresh(a=[-9.0, -2, -1, 0, 1, 2, 9]), drawn.labels)
        decided = np.ravel(small.predict(fresh()))
    assert np.isfinite(swept).all()
    if drawn.monotone:
        assert np.diff(swept[:, -1].reshape(-1, FRESH), axis=0).min() > -1e-5
    if drawn.n_classes and not (drawn.wrapper == "threshold" and drawn.n_classes == 2):
        assert_array_equal(decided, drawn.labels[after.argmax(axis=1)])
    elif drawn.n_classes:
        assert np.mean(decided == parent.predict(fresh())) > 0.8
    elif drawn.library == "forest":
        assert min(after.min(), swept.min()) > -1e-9
        assert drawn.into or swept.max() < y[:TRAIN].max() + 1e-9
    # A calibrator undoes class weights, so its probabilities are those of y again.
    recalibrated = (drawn.twist, drawn.wrapper) == ("class weights", "calibrated")
    if drawn.twist in ("none", "weights") or recalibrated:
        truth = np.eye(drawn.n_classes)[y[TRAIN:]] if drawn.n_classes else y[TRAIN:, None]
        shares = None if weights is None else weights[TRAIN:]
        errors = [np.average((one - truth) ** 2, 0, shares).mean() for one in (before, after)]
        return (errors[1] - errors[0]) / (0.1 * truth.var(axis=0).mean())
    return np.mean((after - before) ** 2) / (0.15 * before.var(axis=0).mean())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_result_keeps_the_promises_of_a_drawn_parent(seed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ensprune._compress.run.Settings", lambda: QUICK)
        loss = check_draw(seed)
    # A hasty fit may stop far short of its budget, so then the default settings are judged.
    assert loss < 1 or check_draw(seed) < 1
