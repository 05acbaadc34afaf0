"""The small layout's error is small against the answers, whatever the sample."""

import numpy as np
import pytest
from c_tools import needs
from sklearn import ensemble

import ensprune as ep

pytestmark = needs("cc")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8000, 3)).astype(np.float32)
SIGNAL = (X[:, 0] + X[:, 1] / 2).astype(float)
NOISE = RNG.logistic(size=len(X))


def small(model, sample=X[:1]):
    return ep.to_c(model, sample, layout="small")


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(12, min_samples_leaf=150, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=15, min_samples_leaf=150),
    ],
)
def test_a_rare_events_probability_changes_in_proportion(model):
    model.fit(X[:4000], (SIGNAL + NOISE)[:4000] > 5)
    before, after = (one.predict_proba(X)[:, 1] for one in (model, small(model).load()))
    assert after == pytest.approx(before, rel=0.1, abs=3e-4)


def test_probabilities_that_lie_close_together_stay_apart():
    model = ensemble.GradientBoostingClassifier(n_estimators=10, learning_rate=1e-3)
    model.fit(X[:1000], (SIGNAL + NOISE)[:1000] > 0)
    before, after = (one.predict_proba(X)[:, 1] for one in (model, small(model).load()))
    assert np.abs(after - before).max() < 0.06 * before.std()


@pytest.mark.parametrize("wild", [0, 1e4, 1e6, -1e6])
def test_an_outlier_leaves_the_other_answers_whole(wild):
    y = np.r_[wild, SIGNAL[1:500]]
    model = ensemble.RandomForestRegressor(8, random_state=0).fit(X[:500], y)
    before, after = (one.predict(X) for one in (model, small(model).load()))
    assert after == pytest.approx(before, abs=0.015 if abs(wild) < 1e6 else 0.04, rel=1e-6)


def test_an_outlier_that_no_step_can_span_is_refused():
    model = ensemble.RandomForestRegressor(8, random_state=0)
    with pytest.raises(ep.EnspruneError, match="wild values"):
        small(model.fit(X[:500], np.r_[2.0**34, SIGNAL[1:500]]), X[:500])


@pytest.mark.parametrize("y", [SIGNAL, np.digitize(SIGNAL + NOISE, [-1, 1])])
def test_the_size_of_the_sample_does_not_set_the_step(y):
    kind = "Regressor" if y is SIGNAL else "Classifier"
    model = getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=10).fit(X[:500], y[:500])
    one, many = small(model), small(model, X[:500])
    assert (one.change.leaf_bits, one.flash_bytes) == (many.change.leaf_bits, many.flash_bytes)
