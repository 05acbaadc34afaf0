"""The models that every check in test_trees.py runs on. Add a row to CASES for another."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from optional import optional
from sklearn import ensemble as en
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ensprune._adapters.ensemble import open_ensemble
from ensprune._pool.selection import Selection

TRAIN = 200
FEW = {"n_estimators": 5, "random_state": 0}
HIST = {"max_iter": 4, "min_samples_leaf": 4, "max_leaf_nodes": 9, "random_state": 0}
CAT = {"depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1, **FEW}


def data(columns, target):
    """Return X and y. The rows after TRAIN hold NaN, or a category, where training had none."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(TRAIN + 100, 5)), columns=list("abcde"))
    codes = rng.integers(40, size=len(X))
    signal = (X.a + X.b * X.c + 2.0 * (codes % 3 == 0)).to_numpy()
    if columns != "full":
        X.loc[rng.random(len(X)) < 0.2, "a"] = np.nan
        X.loc[TRAIN::4, "b"] = np.nan
        X.loc[::9, "c"] = 0
    if "categories" in columns:
        names = np.array([f"kind {code}" for code in codes], object)
        names[::11] = None
        if columns == "categories":
            names[TRAIN::7] = "unseen"
        X["d"] = pd.Categorical(names)
    three = np.digitize(signal, [0, 1.5])
    targets = {
        "two": np.where(signal > 0.5, "yes", "no"),
        "three": np.array([30, -1, 7])[three],
        "rare": np.where(np.arange(len(X)) == 0, "aa", np.array(["b", "c", "d"], object)[three]),
        "codes": three,
        "value": 100 + signal,
        "share": 1 / (1 + np.exp(-signal)),
        "positive": np.exp(signal / 2),
    }
    return X, targets[target]


def repeated(model, voting=None):
    """Prune a model so that members stand in it several times."""
    selection = Selection(np.array([3, 0, 4]), weights=np.array([3, 1, 2]) / 6)
    return open_ensemble(model, voting).subset(selection)


def outside(module, name, **options):
    return lambda: getattr(optional(module), name)(**options)


def native(kind):
    def make():
        if "categorical_features" not in kind().get_params():
            pytest.skip("forests take categories from scikit-learn 1.10 on")
        return kind(categorical_features="from_dtype", **FEW)

    return make


# For each name: a maker of the unfitted model, the columns, the target, and any step after fit.
CASES = {
    "forest": (lambda: en.RandomForestClassifier(**FEW), "gaps", "three"),
    "forest-two": (lambda: en.RandomForestClassifier(max_depth=4, **FEW), "gaps", "two"),
    "forest-value": (lambda: en.RandomForestRegressor(**FEW), "gaps", "value"),
    "forest-repeated": (lambda: en.RandomForestClassifier(**FEW), "gaps", "three", repeated),
    "forest-hard": (
        lambda: en.RandomForestClassifier(max_depth=3, **FEW),
        "gaps",
        "two",
        lambda model: repeated(model, "hard"),
    ),
    "extra-best-first": (lambda: en.ExtraTreesClassifier(max_leaf_nodes=20, **FEW), "gaps", "rare"),
    "extra-value": (lambda: en.ExtraTreesRegressor(**FEW), "gaps", "value", repeated),
    "forest-categories": (native(en.RandomForestClassifier), "categories", "two"),
    "forest-categories-value": (native(en.RandomForestRegressor), "categories", "value"),
    "extra-categories": (native(en.ExtraTreesClassifier), "categories", "three"),
    "bagging": (
        lambda: en.BaggingClassifier(max_features=3, bootstrap_features=True, **FEW),
        "gaps",
        "two",
    ),
    "bagging-rare": (
        lambda: en.BaggingClassifier(DecisionTreeClassifier(), max_samples=0.2, **FEW),
        "gaps",
        "rare",
        lambda model: without_a_class(model),
    ),
    "bagging-value": (
        lambda: en.BaggingRegressor(DecisionTreeRegressor(max_depth=5), max_features=4, **FEW),
        "gaps",
        "value",
        repeated,
    ),
    "balanced": (
        outside("imblearn.ensemble", "BalancedRandomForestClassifier", **FEW),
        "gaps",
        "two",
    ),
    "balanced-bagging": (
        outside("imblearn.ensemble", "BalancedBaggingClassifier", max_features=4, **FEW),
        "gaps",
        "two",
    ),
    "pipeline": (
        lambda: make_pipeline(SimpleImputer(), StandardScaler(), en.RandomForestClassifier(**FEW)),
        "gaps",
        "three",
    ),
    "gradient": (lambda: en.GradientBoostingClassifier(subsample=0.7, **FEW), "full", "three"),
    "gradient-two": (lambda: en.GradientBoostingClassifier(init="zero", **FEW), "full", "two"),
    "gradient-exponential": (
        lambda: en.GradientBoostingClassifier(loss="exponential", **FEW),
        "full",
        "two",
    ),
    "gradient-huber": (
        lambda: en.GradientBoostingRegressor(loss="huber", max_leaf_nodes=6, **FEW),
        "full",
        "value",
    ),
    "hist": (lambda: en.HistGradientBoostingClassifier(**HIST), "categories", "three"),
    "hist-two": (
        lambda: en.HistGradientBoostingClassifier(early_stopping=True, **HIST),
        "gaps",
        "two",
    ),
    "hist-scored": (
        lambda: en.HistGradientBoostingRegressor(early_stopping=True, scoring="r2", **HIST),
        "gaps",
        "value",
    ),
    "hist-poisson": (
        lambda: en.HistGradientBoostingRegressor(loss="poisson", **HIST),
        "categories",
        "positive",
    ),
    "hist-gamma": (
        lambda: en.HistGradientBoostingRegressor(loss="gamma", **HIST),
        "gaps",
        "positive",
    ),
    "xgboost": (outside("xgboost", "XGBRegressor", n_jobs=1, **FEW), "gaps", "value"),
    "xgboost-categories": (
        outside("xgboost", "XGBClassifier", n_jobs=1, enable_categorical=True, **FEW),
        "known categories",
        "codes",
    ),
    "lightgbm-zero": (
        outside("lightgbm", "LGBMClassifier", zero_as_missing=True, n_jobs=1, verbose=-1, **FEW),
        "gaps",
        "two",
    ),
    "lightgbm-booster": (
        outside("lightgbm", "LGBMRegressor", objective="poisson", n_jobs=1, verbose=-1, **FEW),
        "categories",
        "positive",
        lambda model: model.booster_,
    ),
    "lightgbm": (
        outside("lightgbm", "LGBMClassifier", n_jobs=1, verbose=-1, **FEW),
        "categories",
        "three",
    ),
    "lightgbm-share": (
        outside("lightgbm", "LGBMRegressor", objective="cross_entropy", verbose=-1, **FEW),
        "gaps",
        "share",
    ),
    "xgboost-share": (
        outside("xgboost", "XGBRegressor", objective="reg:logistic", n_jobs=1, **FEW),
        "gaps",
        "share",
    ),
    "catboost": (outside("catboost", "CatBoostClassifier", **CAT), "gaps", "three"),
    "catboost-leafwise": (
        outside("catboost", "CatBoostRegressor", grow_policy="Lossguide", nan_mode="Max", **CAT),
        "gaps",
        "value",
    ),
    "catboost-poisson": (
        outside(
            "catboost", "CatBoostRegressor", grow_policy="Depthwise", objective="Poisson", **CAT
        ),
        "gaps",
        "positive",
    ),
}


def without_a_class(bagging):
    """Refit a member on rows that lack the first class, as a bag without weights may."""
    X, y = data("gaps", "rare")
    codes, columns = np.searchsorted(bagging.classes_, y[1:]), bagging.estimators_features_[1]
    bagging.estimators_[1].fit(X.to_numpy()[1:, columns], codes)
    return bagging


@cache
def fitted(name):
    """Return a case's fitted model, and rows to ask it about."""
    make, columns, target, *after = CASES[name]
    X, y = data(columns, target)
    model = make().fit(X[:TRAIN], y[:TRAIN])
    return after[0](model) if after else model, X
