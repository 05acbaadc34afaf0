"""Parents whose own predictions are not on the scale of y."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor

import ensprune as ep

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
SIGNAL = X[:, 0] + np.abs(X[:, 1])


@pytest.mark.parametrize("max_nodes", [1, 40])
def test_a_base_margin_can_still_be_given(max_nodes):
    xgb = pytest.importorskip("xgboost")
    offset = np.log(np.resize([0.5, 2, 5], len(X)))
    y = np.exp(SIGNAL / 2 + offset).round()
    parent = xgb.XGBRegressor(n_estimators=10, max_depth=3, objective="count:poisson", n_jobs=1)
    small = ep.compress(parent.fit(X, y, base_margin=offset), X, y, max_nodes=max_nodes).model
    whole, cut = (model.predict(X, base_margin=offset).sum() for model in (parent, small))
    assert cut == pytest.approx(whole, rel=0.05)


def test_values_far_below_the_base_score():
    xgb = pytest.importorskip("xgboost")
    y = SIGNAL / 1000
    parent = xgb.XGBRegressor(n_estimators=20, learning_rate=0.5, base_score=0.5, n_jobs=1)
    small = ep.compress(parent.fit(X, y), X, y, max_nodes=1).model
    assert_allclose(small.predict(X), y.mean(), rtol=0.1)


@pytest.mark.parametrize("y", [SIGNAL + 10, np.exp(SIGNAL)], ids=["offset", "logarithm"])
def test_a_y_on_another_scale_plays_no_part(y):
    parent = RandomForestRegressor(5, max_depth=5, random_state=0).fit(X, SIGNAL)
    with pytest.warns(ep.EnspruneWarning, match="offset or weights, or on a transformed y"):
        small = ep.compress(parent, X, y, max_nodes=60).model
    imitation = ep.compress(parent, X, max_nodes=60).model
    assert_array_equal(small.predict(X), imitation.predict(X))
