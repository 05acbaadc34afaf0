"""A student of a quantile covers the share of new rows that its parent does."""

from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import ensprune as ep


def rows(count, seed):
    """The signal is far larger than the noise, so a small student's errors blur the quantile."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(count, 3))
    return X, 10 + np.sin(4 * X).sum(axis=1) + 0.3 * rng.normal(size=count)


TRAINING, VALIDATION, TEST = rows(3000, 0), rows(3000, 1), rows(20_000, 2)


@cache
def parent():
    settings = {"quantile": 0.9, "max_depth": 2, "learning_rate": 0.3, "early_stopping": False}
    return HistGradientBoostingRegressor("quantile", **settings).fit(*TRAINING)


def coverage(model):
    return np.mean(TEST[1] <= model.predict(TEST[0]))


@pytest.mark.parametrize(
    "budget", [{"max_nodes": 30}, {"max_flash": 600}, {"max_nodes": 16, "into": "network"}]
)
def test_validation_rows_set_the_level(budget):
    small = ep.compress(parent(), *TRAINING, validation=VALIDATION, **budget).model
    assert coverage(small) == pytest.approx(coverage(parent()), abs=0.02)


def test_training_rows_undo_most_of_the_drift():
    without_y, with_y = (
        ep.compress(parent(), TRAINING[0], y, max_nodes=30).model for y in (None, TRAINING[1])
    )
    drift, left = (abs(coverage(one) - coverage(parent())) for one in (without_y, with_y))
    assert drift > 0.08
    assert left < drift / 3


def test_ties_in_y_move_nothing_far():
    X, y = TRAINING
    mostly_zero = np.where(X[:, 0] > 0.5, y, 0)
    model = HistGradientBoostingRegressor("quantile", quantile=0.9, max_iter=60)
    small = ep.compress(model.fit(X, mostly_zero), X, mostly_zero, max_nodes=60).model
    assert np.abs(small.predict(TEST[0]) - model.predict(TEST[0])).mean() < 0.2


def test_rows_at_a_common_value_stay_covered():
    (X, y), (X_new, y_new) = ((X, (y - 9.7).clip(0)) for X, y in (TRAINING, TEST))
    model = HistGradientBoostingRegressor("quantile", quantile=0.5, max_iter=60).fit(X, y)
    small = ep.compress(model, X, y, max_nodes=200).model
    before, after = (np.mean(y_new <= one.predict(X_new)) for one in (model, small))
    assert after == pytest.approx(before, abs=0.03)
