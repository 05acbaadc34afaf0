"""Training rows: declared and checked, or undeclared and noticed."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import ensprune as ep
from ensprune._adapters import open_ensemble

X, y = make_classification(300, 8, flip_y=0.2, random_state=0)


class EveryRowTwice(BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X

    def fit_resample(self, X, y):
        return np.r_[X, X], np.r_[y, y]


def forest(n=10, **params):
    return RandomForestClassifier(n, random_state=0, **params)


def declared(model, X=X, y=y):
    return ep.make_pool(model, X, y, training_rows=True)


@pytest.mark.parametrize(
    "model",
    [
        forest(class_weight="balanced_subsample"),
        forest(max_samples=0.3),
        forest(monotonic_cst=[1] + [0] * 7),
        forest(ccp_alpha=0.01),
        make_pipeline(PCA(4), forest()),
        BaggingClassifier(bootstrap=False, max_samples=0.5, random_state=0),
    ],
)
def test_true_training_rows_are_accepted(model):
    assert declared(model.fit(X, y)).bag_counts.shape == (10, 300)


def test_rows_that_were_weighted_in_training_are_accepted():
    model = forest().fit(X, y, sample_weight=np.arange(300) % 3)
    assert declared(model).bag_counts.sum() == np.size(model.estimators_samples_)


def test_other_rows():
    with pytest.raises(ep.EnspruneError, match=r"300 rows.*got 100"):
        declared(forest().fit(X, y), X[:100], y[:100])


def test_no_bootstrap():
    with pytest.raises(ep.EnspruneError, match="bootstrap=True"):
        declared(ExtraTreesClassifier(3).fit(X, y))


def test_a_resampling_step():
    with pytest.raises(ep.EnspruneError, match="resampling step 'everyrowtwice'"):
        declared(make_pipeline(EveryRowTwice(), forest()).fit(X, y))


@pytest.mark.parametrize(
    "step", [SelectKBest(k=3), make_column_transformer((TargetEncoder(), [0]))]
)
def test_a_step_that_saw_y(step):
    with pytest.warns(ep.EnspruneWarning, match="saw y"):
        declared(make_pipeline(step, forest()).fit(X.round(), y), X.round())


@pytest.mark.parametrize("kind", [RandomForestClassifier, BaggingClassifier])
def test_warm_start_on_other_rows(kind):
    model = kind(n_estimators=4, warm_start=True, random_state=0).fit(X[::-1], y[::-1])
    model.set_params(n_estimators=8).fit(X, y)
    with pytest.raises(ep.EnspruneError, match="warm_start"):
        declared(model)
    small = ep.prune(model, X[:50] + 1, y[:50], size=2).model
    assert not hasattr(small, "estimators_samples_")


def test_a_class_with_no_out_of_bag_rows():
    bags = forest(3).fit(X, y).estimators_samples_
    labels = np.array(["no", "yes", "rare"])[y]
    labels[min(set.intersection(*map(set, bags)))] = "rare"
    with pytest.warns(ep.EnspruneWarning, match="'rare' has no out-of-bag rows"):
        declared(forest(3).fit(X, labels), y=labels)


SHUFFLED = np.random.default_rng(0).permutation(300)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (forest(max_depth=2), slice(None)),
        (BaggingClassifier(KNeighborsClassifier(), 20, random_state=0), slice(None)),
        (BaggingClassifier(KNeighborsClassifier(), random_state=0), slice(None, None, -1)),
        (
            BaggingClassifier(KNeighborsClassifier(), max_features=0.5, random_state=0),
            SHUFFLED[:99],
        ),
        (BaggingClassifier(LogisticRegression(), random_state=0), slice(None)),
        (BaggingClassifier(RidgeClassifier(), random_state=0), slice(None)),
        (VotingClassifier([("a", LogisticRegression()), ("b", forest())]), slice(None)),
        (forest(60), SHUFFLED),
        (forest(60), SHUFFLED[:150]),
        (BaggingClassifier(n_estimators=60, random_state=0), SHUFFLED[:150]),
        (ExtraTreesClassifier(10, random_state=0), SHUFFLED[:150]),
        (AdaBoostClassifier(n_estimators=8, learning_rate=0.3), SHUFFLED),
        (VotingClassifier([("a", LogisticRegression()), ("b", AdaBoostClassifier())]), SHUFFLED),
    ],
)
def test_training_rows_passed_as_held_out(model, rows):
    with pytest.warns(ep.EnspruneWarning, match="training_rows"):
        ep.make_pool(model.fit(X, y), X[rows], y[rows])


@pytest.mark.parametrize(
    "data",
    [
        load_iris(return_X_y=True),
        load_digits(n_class=2, return_X_y=True),
        make_blobs(300, n_features=30, random_state=0),
    ],
)
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier, AdaBoostClassifier])
def test_easy_held_out_rows_raise_no_alarm(data, kind, recwarn):
    X_train, X_new, y_train, y_new = train_test_split(*data, test_size=0.5, random_state=0)
    ep.make_pool(kind(n_estimators=60, random_state=0).fit(X_train, y_train), X_new, y_new)
    assert not [w for w in recwarn if w.category is ep.EnspruneWarning]


VALUES = X[:, 0] * 3 + np.random.default_rng(0).normal(size=300)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (RandomForestRegressor(5, max_depth=2, random_state=0), slice(None)),
        (RandomForestRegressor(5, random_state=0), SHUFFLED[:150]),
        (BaggingRegressor(Ridge(), random_state=0), slice(None)),
        (BaggingRegressor(KNeighborsRegressor(), random_state=0), SHUFFLED),
    ],
)
def test_a_regressors_training_rows_passed_as_held_out_or_test_rows(model, rows):
    ensemble = open_ensemble(model.fit(X, VALUES))
    with pytest.warns(ep.EnspruneWarning, match="training_rows"):
        ensemble.pool(X[rows], VALUES[rows])
    with pytest.warns(ep.EnspruneWarning, match="test rows look like"):
        ensemble.warn_if_trained_on(X[rows], VALUES[rows])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("weights", [None, np.arange(300) % 3])
def test_a_regressors_rows_are_accepted_and_other_values_are_not(criterion, weights):
    values = VALUES - VALUES.min() + 1
    model = RandomForestRegressor(10, criterion=criterion, random_state=0).fit(X, values, weights)
    assert declared(model, y=values).bag_counts.shape == (10, 300)
    with pytest.raises(ep.EnspruneError, match="do not match"):
        declared(model, y=values[::-1])


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_rows_with_missing_values_are_accepted_only_in_their_order(kind):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X.round(1))
    model = kind(10, random_state=0).fit(holed, y)
    assert declared(model, holed).bag_counts.shape == (10, 300)
    with pytest.raises(ep.EnspruneError, match="do not match"):
        declared(model, holed[::-1])


@pytest.mark.parametrize("levels", [2, 4, 1000])
@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(),
        RidgeClassifier(),
        KNeighborsClassifier(),
        DummyClassifier(),
        LinearRegression(),
        KNeighborsRegressor(),
        None,
    ],
)
def test_new_rows_that_repeat_old_ones_or_their_labels_raise_no_alarm(learner, levels, recwarn):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 150)
    old, new = rng.integers(levels, size=(2, 300, 4)) + levels * labels[:, None]
    if hasattr(learner, "predict_proba") or isinstance(learner, RidgeClassifier):
        ep.make_pool(BaggingClassifier(learner, random_state=0).fit(old, labels), new, labels)
    else:
        model = BaggingRegressor(learner, random_state=0).fit(old, old.sum(axis=1) / 7)
        ep.make_pool(model, new, new.sum(axis=1) / 7)
    assert not [w for w in recwarn if w.category is ep.EnspruneWarning]


def test_a_method_that_needs_held_out_rows_is_refused_before_x_is_read():
    with pytest.raises(ep.EnspruneError, match="cannot work out of bag"):
        ep.prune(forest().fit(X, y), None, None, "forward", size=3, training_rows=True)


def test_pruning_on_training_rows():
    result = ep.prune(forest().fit(X, y), X, y, size=3, training_rows=True)
    assert result.model.n_estimators == 3
