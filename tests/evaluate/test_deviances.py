from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import ensprune as ep
from ensprune._evaluate.metrics import get_metric

RNG = np.random.default_rng(0)
MEAN = RNG.uniform(0.3, 3, 200)
COUNTS = RNG.poisson(MEAN).astype(float)
WEIGHTS = RNG.random(200)


@pytest.mark.parametrize(
    ("name", "function", "keywords", "y"),
    [
        ("poisson_deviance", metrics.mean_poisson_deviance, {}, COUNTS),
        ("gamma_deviance", metrics.mean_gamma_deviance, {}, COUNTS + 0.5),
        ("tweedie_deviance:1.3", metrics.mean_tweedie_deviance, {"power": 1.3}, COUNTS),
        ("pinball:0.9", metrics.mean_pinball_loss, {"alpha": 0.9}, COUNTS - 1),
    ],
)
def test_a_name_a_function_and_a_scorer_are_one_loss(name, function, keywords, y):
    scorer = metrics.make_scorer(function, greater_is_better=False, **keywords)
    expected = function(y, MEAN, sample_weight=WEIGHTS, **keywords)
    for given in (name, partial(function, **keywords), scorer):
        metric = get_metric(given, regression=True, y=y)
        assert (metric.name, metric.greater_is_better) == (name, False)
        assert metric(y, MEAN, WEIGHTS) == pytest.approx(expected)


def test_any_other_scorer_keeps_its_name_and_takes_counts():
    scorer = metrics.make_scorer(metrics.d2_tweedie_score, power=1)
    metric = get_metric(scorer, regression=True, y=COUNTS)
    assert (metric.name, metric.greater_is_better) == ("d2_tweedie_score()", True)
    negated = get_metric(metrics.get_scorer("neg_mean_squared_error"), regression=True, y=COUNTS)
    assert negated.name == "neg_mean_squared_error()"


def test_a_scorer_of_ones_own_is_not_taken_for_its_namesake():
    def mean_pinball_loss(y_true, y_pred):
        return metrics.mean_pinball_loss(y_true, y_pred, alpha=0.9)

    scorer = metrics.make_scorer(mean_pinball_loss, greater_is_better=False)
    metric = get_metric(scorer, regression=True, y=COUNTS)
    assert metric.name == "neg_mean_pinball_loss()"
    assert metric(COUNTS, MEAN, np.ones(len(MEAN))) == -mean_pinball_loss(COUNTS, MEAN)


def test_a_quantile_loss_chooses_the_high_member():
    pool = ep.Pool.from_values({"mean": MEAN, "high": MEAN + 1.5}, COUNTS)
    assert ep.select(pool, "forward", size=1, metric="pinball:0.9").names == ("high",)
    assert ep.select(pool, "forward", size=1, metric="poisson_deviance").names == ("mean",)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gamma_deviance", "targets that are positive"),
        ("pinball:90", "between 0 and 1"),
        ("pinball:high", "pinball:0.5"),
        ("r2:3", "Unknown metric"),
    ],
)
def test_a_loss_outside_its_domain_is_refused(name, message):
    with pytest.raises(ep.EnspruneError, match=message):
        get_metric(name, regression=True, y=COUNTS)
