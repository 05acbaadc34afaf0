"""Results that are within their budget, and would mislead without a word more."""

import threading

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import ensprune as ep
from ensprune._prune.report import selection_report
from ensprune._prune.select import choose


def rare_pool(n_rows=6000):
    """One member never predicts fraud. The others find half of it, with as many false alarms."""
    rng = np.random.default_rng(0)
    suspect = rng.random(n_rows) < 0.02
    y = np.where(suspect & (rng.random(n_rows) < 0.45), "fraud", "fine")
    finders = [np.where(suspect, 0.9, 0.02) + rng.uniform(0, 0.05, n_rows) for _ in range(4)]
    return ep.Pool.from_probabilities([np.full(n_rows, 0.01), *finders], y)


def test_a_tolerance_that_gives_up_a_class_names_it():
    with pytest.warns(ep.EnspruneWarning, match="given up the class 'fraud'.*average_precision"):
        choice = choose(rare_pool(), "forward", tolerance=0.01)
    assert "given up the class 'fraud'" in selection_report(choice).verdict


def test_a_tolerance_on_few_positives_says_what_the_rows_cannot_show():
    rng = np.random.default_rng(1)
    y = rng.random(3000) < 0.01
    members = 1 / (1 + np.exp(3 - 3 * y - rng.normal(0, 1.5, (30, 3000))))
    pool = ep.Pool.from_probabilities(members, y)
    with pytest.warns(ep.EnspruneWarning, match="cannot show a loss as small.*class True"):
        ep.select(pool, "first", tolerance=0.04, metric="f1")


@pytest.mark.parametrize("method", ["auto", "caruana"])
def test_a_blend_of_all_members_is_weighted(method):
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    pool = ep.Pool.from_values(y + rng.normal(size=(3, 500)) * [[0.1], [2], [2]], y)
    blend = ep.select(pool, method, size=3)
    assert blend.indices[0] == 0
    assert blend.weights[0] > 0.9


def test_jobs_run_on_other_threads():
    seen = set()

    class Watched(ep.methods.Top):
        def select(self, pool, **keywords):
            seen.add(threading.get_ident())
            return super().select(pool, **keywords)

    X = np.random.default_rng(0).normal(size=(300, 3))
    forest = RandomForestClassifier(5, random_state=0).fit(X[:100], X[:100, 0] > 0)
    ep.prune(forest, X[100:], X[100:, 0] > 0, Watched(), tolerance=0.1, n_jobs=2)
    assert seen - {threading.get_ident()}


def test_a_blend_far_worse_than_chance_is_not_reported_in_silence():
    y = np.arange(200) % 2
    first_class = 0.8 - 0.6 * y + np.random.default_rng(0).uniform(-0.1, 0.1, (3, 200))
    blend = ep.select(ep.Pool.from_probabilities(first_class, y), size=2)
    with pytest.warns(ep.EnspruneWarning, match="far worse than chance.*which class"):
        assert "far worse than chance" in blend.report().verdict


def test_a_tolerance_holds_for_a_stack_whose_blend_hides_what_it_needs():
    X = np.random.default_rng(0).normal(size=(900, 4))
    y = X.sum(axis=1)
    members = [
        (str(j), make_pipeline(make_column_transformer(("passthrough", [j])), LinearRegression()))
        for j in range(4)
    ]
    stack = StackingRegressor(members).fit(X[:300], y[:300])
    result = ep.prune(stack, X[300:600], y[300:600], "forward", tolerance=0.1)
    assert result.tolerance_met
    assert result.model.score(X[600:], y[600:]) > 0.9
    with pytest.warns(ep.EnspruneWarning, match="tolerance"):
        limited = ep.prune(stack, X[300:600], y[300:600], "forward", tolerance=0.1, size=3)
    assert limited.tolerance_met is False


@pytest.mark.parametrize("training_rows", [False, True])
def test_a_tolerance_holds_on_the_scale_of_a_transformed_target(training_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(9000, 3))
    # The values span so many powers of ten that their noise is all but lost in a logarithm.
    y = np.exp(np.where(X[:, 0] < 0.2, -40, 0) + X[:, 1] + rng.normal(0, 0.3, len(X)))
    forest = RandomForestRegressor(20, min_samples_leaf=2, random_state=0)
    parent = TransformedTargetRegressor(forest, func=np.log, inverse_func=np.exp)
    parent.fit(X[:2000], y[:2000])
    rows = slice(2000) if training_rows else slice(2000, 4000)
    small = ep.prune(parent, X[rows], y[rows], tolerance=0.03, training_rows=training_rows).model
    assert parent.score(X[4000:], y[4000:]) - small.score(X[4000:], y[4000:]) < 0.04
