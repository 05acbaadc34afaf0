"""Fitting and compressing as one scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import ensprune as ep


def failed_by_sampling(_):
    why = "rows are sampled otherwise when they are weighted than when they are repeated"
    return {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::ensprune.EnspruneWarning")  # The checks' data is tiny.
@parametrize_with_checks(
    [
        ep.CompressedClassifier(DecisionTreeClassifier(random_state=0), max_nodes=30),
        ep.CompressedRegressor(DecisionTreeRegressor(random_state=0), max_nodes=30),
    ],
    expected_failed_checks=failed_by_sampling,
)
def test_scikit_learns_checks(estimator, check, quick_compression):
    check(estimator)


@pytest.mark.filterwarnings("ignore::ensprune.EnspruneWarning")
@pytest.mark.parametrize("budget", [{"max_nodes": 30}, {"tolerance": 0.1}])
def test_the_default_parent_takes_text(budget):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=400), "colour": rng.choice(["red", "blue"], 400)})
    y = np.where(X["size"] + 3 * (X.colour == "red") > 1.5, "yes", "no")
    fitted = ep.CompressedClassifier(**budget).fit(X, y)
    assert fitted.score(X, y) > 0.9
    assert fitted.n_nodes_ <= 100
    assert fitted.tolerance_met_ == ("tolerance" in budget or None)
    assert b"ensprune" not in pickle.dumps(fitted.estimator_)
