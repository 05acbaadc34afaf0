"""Cases small enough to check by hand, and the refusals."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ensprune as ep
from ensprune._adapters import open_ensemble

rng = np.random.default_rng(0)
X_train, X = rng.normal(size=(90, 3)), rng.normal(size=(60, 3))
y_train, y = np.arange(90) % 3, np.arange(60) % 3


class Constant(ClassifierMixin, BaseEstimator):
    calls = 0

    def fit(self, X, y):
        self.classes_, self.answer_ = np.array([0, 2]), [0.25, 0.75]
        return self

    def predict(self, X):
        return np.full(len(X), 2)

    def predict_proba(self, X):
        Constant.calls += 1
        return np.tile(self.answer_, (len(X), 1))

    def __deepcopy__(self, memo):
        Constant.calls += 1
        return pickle.loads(pickle.dumps(self))


def forest(n=5, **params):
    return RandomForestClassifier(n, random_state=0, **params).fit(X_train, y_train)


def test_a_member_that_misses_a_class_is_aligned():
    model = BaggingClassifier(Constant(), 2).fit(X_train, y_train)
    assert np.allclose(ep.make_pool(model, X, y).combine(), [0.25, 0, 0.75])


def test_a_member_that_gives_nan_is_named():
    model = BaggingClassifier(Constant(), 4).fit(X_train, y_train)
    model.estimators_[2].answer_ = [np.nan, 1]
    with pytest.raises(ep.EnspruneError, match="Member 2"):
        ep.make_pool(model, X, y, voting="hard")


def test_dropped_members_are_not_copied_called_or_stored():
    model = BaggingClassifier(Constant(), 100).fit(X_train, y_train)
    Constant.calls = 0
    small = open_ensemble(model).subset(ep.Selection([3, 50]))
    assert Constant.calls == 3  # The two members, and the unfitted template.
    small, Constant.calls = pickle.loads(pickle.dumps(small)), 0
    small.predict(X)
    assert Constant.calls == len(small.estimators_) == 2


@pytest.mark.parametrize(("voting", "label"), [(None, 1), ("soft", 1), ("hard", 0)])
def test_the_mean_decides_unless_voting_is_hard(voting, label):
    model = RandomForestClassifier(3, max_depth=1, random_state=0).fit(X_train, y_train % 2)
    for tree, p in zip(model.estimators_, [0.9, 0.4, 0.4], strict=True):
        tree.tree_.value[:] = [1 - p, p]
    small = ep.prune(model, X, y % 2, size=3, voting=voting).model
    assert set(small.predict(X)) == {label}


def test_verification_lets_a_tie_fall_either_way():
    opened = open_ensemble(forest(), "hard")
    pool, pair = opened.pool(X, y), ep.Selection([0, 1])
    last = pool.labels[:2].max(axis=0)
    assert (last != pool.labels[:2].min(axis=0)).any()
    opened.verify(SimpleNamespace(classes_=[0, 1, 2], predict=lambda _: last), X, pool, pair)


def test_nothing_is_left_that_grows_with_the_training_set():
    rows, labels = rng.normal(size=(5000, 3)), np.arange(5000) % 3
    model = RandomForestClassifier(30, max_depth=1, oob_score=True, random_state=0)
    model.fit(rows, labels, sample_weight=rng.uniform(1, 2, 5000))
    result = ep.prune(model, X, y, size=2)
    assert len(pickle.dumps(result.model)) < 5000
    assert not hasattr(result.model, "oob_score_")
    kept = [model.estimators_[i].feature_importances_ for i in result.selection.indices]
    assert np.allclose(result.model.feature_importances_, np.mean(kept, axis=0))


def test_strings_and_nan_reach_the_pipeline_unconverted():
    frame = pd.DataFrame({"n": np.r_[X_train[:, 0], X[:, 0]], "s": rng.choice(["p", "q"], 150)})
    frame.loc[::7, "n"] = np.nan
    columns = make_column_transformer((SimpleImputer(), ["n"]), (OneHotEncoder(), ["s"]))
    model = make_pipeline(columns, RandomForestClassifier(5)).fit(frame[:90], y_train)
    small = ep.prune(model, frame[90:][["s", "n"]], y, size=5).model
    assert np.allclose(small.predict_proba(frame), model.predict_proba(frame))


def test_weights_that_are_not_small_whole_ratios():
    with pytest.raises(ep.EnspruneError, match="whole number of picks"):
        open_ensemble(forest()).subset(ep.Selection([0, 1], [1 / np.pi, 1 - 1 / np.pi]))


def test_a_pool_of_one_and_a_single_class():
    assert ep.prune(forest(1), X, y, size=1).model.n_estimators == 1
    model = RandomForestClassifier(4).fit(X_train, np.ones(90))
    assert set(ep.prune(model, X, np.ones(60), size=2).model.predict(X)) == {1}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestClassifier(), "not fitted.*Supported"),
        (make_pipeline(SimpleImputer(), BaggingClassifier()), "not fitted.*Supported"),
        (GridSearchCV(RandomForestClassifier(), {}), "best_estimator_"),
        (RandomForestClassifier(2).fit(X, np.c_[y, y]), "multi-output.*Supported"),
        (RandomForestClassifier, "RandomForestClassifier is a class"),
        ([RandomForestClassifier], "RandomForestClassifier is a class"),
        (ensemble.BaggingRegressor(n_estimators=2).fit(X, y).estimators_[0], "no supported"),
        (ensemble.RandomForestRegressor(2).fit(X, np.c_[y, y]), "multi-output"),
        (LogisticRegression(), "LogisticRegression.*RandomForestClassifier"),
        (type("Mine", (RandomForestClassifier,), {})(), "Mine.*Supported"),
        (ensemble.GradientBoostingClassifier(), "GradientBoostingClassifier.*corrects"),
        (ensemble.HistGradientBoostingRegressor(), "HistGradientBoostingRegressor.*corrects"),
        (ensemble.StackingClassifier([]), "StackingClassifier is not fitted"),
        (ensemble.AdaBoostRegressor(), "AdaBoostRegressor.*median"),
    ],
)
def test_refused_models(model, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.prune(model, X, y, size=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": y.astype(str)}, "'0'.*0, 1, 2"),
        ({"y": y[:-1]}, "60 rows"),
        ({"y": [[0, 1], *y[1:]]}, "differ in length"),
        ({"X": X[:, :2]}, "2 features"),
        ({"voting": "hrad"}, "hard, soft"),
        ({"method": "atuo"}, "Supported"),
        ({"metric": "acuracy"}, "Supported"),
        ({"size": 0}, "size"),
        ({"size": 6}, "size"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.prune(forest(), **{"X": X, "y": y, "size": 2, **changes})


def test_soft_voting_needs_probabilities():
    model = BaggingClassifier(RidgeClassifier(), 2).fit(X_train, y_train)
    with pytest.raises(ep.EnspruneError, match="RidgeClassifier has no predict_proba"):
        ep.make_pool(model, X, y, voting="soft")
