"""Budgets, checks, the result and its report."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import log_loss

import ensprune as ep
from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._compress.budget import Budget
from ensprune._compress.compress import result_of
from ensprune._compress.run import Run
from ensprune._compress.settings import Settings
from ensprune._compress.tolerance import within_tolerance

_X, _Y = make_classification(900, 6, n_informative=4, random_state=0)
(X, y), VALIDATION, TEST = ((_X[at : at + 300], _Y[at : at + 300]) for at in (0, 300, 600))
FOREST = RandomForestClassifier(10, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def run():
    return Run(FOREST, X, y, validation=VALIDATION)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr("ensprune._compress.run.make_problem", None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_nodes": None}, "max_nodes, max_flash, max_bytes, max_inputs, or validation"),
        ({"max_nodes": 0.5}, "whole number"),
        ({"max_nodes": True}, "whole number"),
        ({"max_bytes": "1MB"}, "max_bytes must"),
        ({"tolerance": 0.01}, "labels as validation"),
        ({"tolerance": -1, "validation": VALIDATION}, "tolerance must"),
        ({"validation": VALIDATION[0]}, "validation must"),
        ({"validation": (X[::-1], y[::-1])}, "validation rows are training rows"),
        ({"validation": (X[:40].tolist(), y[:40])}, "validation rows are training rows"),
        ({"validation": (VALIDATION[0], y[1:])}, "validation X has 300 rows"),
        ({"validation": (VALIDATION[0], y + 1)}, "validation y holds the label 2"),
        ({"validation": VALIDATION, "metric": lambda y_true, y_pred: np.nan}, "(?i)undefined|nan"),
        ({"y": y[1:]}, "y has 299"),
        ({"y": y.astype(str)}, "Text and numbers"),
        ({"X": X[:, 1:]}, "could not predict"),
        ({"metric": "rmse"}, "does not suit"),
        ({"sample_weight": -np.ones(300)}, "not negative"),
        ({"random_state": "a"}, "random_state"),
        ({"model": RandomForestClassifier()}, "not fitted"),
        ({"model": RandomForestClassifier(2).fit(X, 0 * y), "y": 0 * y}, "only one class"),
    ],
)
def test_mistakes_are_refused_before_the_work(no_work, changes, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.compress(**{"model": FOREST, "X": X, "y": y, "max_nodes": 50} | changes)


def test_too_few_nodes_for_the_classes():
    three = np.arange(len(X)) % 3
    model = GradientBoostingClassifier(n_estimators=2).fit(X, three)
    with pytest.raises(ep.EnspruneError, match="has no splits, takes 3 nodes"):
        ep.compress(model, X, three, max_nodes=2)
    assert ep.compress(model, X, three, max_nodes=3).n_nodes == 3


def test_a_parent_within_the_limit_is_copied(no_work):
    result = ep.compress(FOREST, X, y, max_nodes=n_nodes(FOREST), max_bytes=10**7)
    assert result.model.estimators_[0] is not FOREST.estimators_[0]
    assert_array_equal(result.model.predict_proba(TEST[0]), FOREST.predict_proba(TEST[0]))
    assert result.report(*TEST).to_dict()["compressed"]["minus_whole"]["high"] == 0


def test_one_run_serves_every_budget(run):
    for limit in (1, 2, 3, 10, 100, n_nodes(FOREST) - 1):
        assert result_of(run, Budget.of(max_nodes=limit)).n_nodes <= limit
    both = result_of(run, Budget.of(max_nodes=100, max_bytes=6000))
    assert both.n_nodes <= 100
    assert pickled_size(both.model) <= 6000
    alone = ep.compress(FOREST, X, y, max_nodes=100, max_bytes=6000)
    assert_array_equal(alone.model.predict_proba(X), both.model.predict_proba(X))


def test_the_seed_decides_and_the_parent_is_untouched():
    before = pickle.dumps(FOREST)
    results = [ep.compress(FOREST, X, y, max_nodes=50, random_state=seed) for seed in (1, 1, 2)]
    first, again, other = (result.model.predict_proba(X) for result in results)
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert pickle.dumps(FOREST) == before


def test_rows_of_zero_weight_take_no_part():
    weights = np.arange(len(X)) % 3
    kept = weights > 0
    one = ep.compress(FOREST, X, np.where(kept, y, 1 - y), max_nodes=50, sample_weight=weights)
    other = ep.compress(FOREST, X[kept], y[kept], max_nodes=50, sample_weight=weights[kept])
    assert_array_equal(one.model.predict_proba(X), other.model.predict_proba(X))


def test_a_wider_tolerance_gives_a_smaller_model(run):
    tight, wide = (result_of(run, Budget.of(tolerance=loss)) for loss in (0.04, 0.2))
    assert wide.n_nodes < tight.n_nodes < n_nodes(FOREST)
    for result, loss in (tight, 0.04), (wide, 0.2):
        assert result.tolerance_met is True
        assert result.model.score(*VALIDATION) >= FOREST.score(*VALIDATION) - loss
    assert (
        result_of(run, Budget.of(max_nodes=4 * tight.n_nodes, tolerance=0.04)).tolerance_met is True
    )


def test_the_limit_wins_over_the_tolerance(run):
    with pytest.warns(ep.EnspruneWarning, match="was missed"):
        result = result_of(run, Budget.of(max_nodes=3, tolerance=0.001))
    assert (result.n_nodes, result.tolerance_met) == (3, False)
    assert "was not met" in result.report().verdict


def test_the_parent_is_copied_if_nothing_is_tolerable():
    forest = RandomForestRegressor(3, random_state=0).fit(X, X[:, 0])
    validation = TEST[0], forest.predict(TEST[0])
    result = ep.compress(forest, X, X[:, 0], tolerance=0, validation=validation, metric="rmse")
    assert result.tolerance_met is True
    assert_array_equal(result.model.predict(TEST[0]), validation[1])


@pytest.mark.parametrize(
    ("losses", "error", "expected"),
    [
        ([0.02, 0.005, 0.0], 0, [False, True, True]),
        ([0.006, 0.005], 0.003, [False, True]),
        ([0.0, 0.0], 9, [False, False]),  # the margin has no cap
        ([0.0, 0.0, 0.02, 0.0], 0, [False, False, False, True]),  # the first two were lucky
        ([np.nan, 0.0], 0, [False, True]),
    ],
)
def test_within_tolerance(losses, error, expected):
    errors = np.full(len(losses), error)
    assert within_tolerance(np.array(losses), errors, 0.01, Settings()).tolist() == expected


@pytest.mark.parametrize("n_rows", [20, 100])
def test_the_parent_is_kept_if_the_rows_cannot_show_the_loss(n_rows):
    few = VALIDATION[0][:n_rows]
    with pytest.warns(ep.EnspruneWarning, match=r"cannot show a loss.*about [\d,]+ rows"):
        result = ep.compress(FOREST, X, tolerance=0.1 if n_rows < 30 else 0.04, validation=few)
    assert result.n_nodes == n_nodes(FOREST)


def test_the_report_on_test_rows(run):
    result, weights = result_of(run, Budget.of(max_nodes=60)), np.arange(300) % 3
    report = result.report(*TEST, weights)
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for key, model in ("whole", FOREST), ("compressed", result.model):
        assert found[key]["score"]["value"] == pytest.approx(model.score(*TEST, weights))
        loss = log_loss(TEST[1], model.predict_proba(TEST[0]), sample_weight=weights)
        assert found[key]["other_metrics"]["log_loss"] == pytest.approx(loss)
        assert (found[key]["nodes"], found[key]["bytes"]) == (n_nodes(model), pickled_size(model))
    curve = found["curve"]
    at = curve["sizes"].index(result.n_nodes)
    assert curve["scores"][at] == pytest.approx(result.model.score(*VALIDATION))
    assert (curve["sizes"][0], curve["log_scale"], curve["may_have_chosen"]) == (1, True, True)
    assert "Compression report" in report.to_html()


def test_the_report_without_test_rows_has_no_estimate(run):
    found = result_of(run, Budget.of(tolerance=0.05)).report().to_dict()
    assert "score" not in found["compressed"]
    assert found["curve"]["source"] == "On the validation rows, which chose the size"


def test_test_rows_must_be_new(run):
    result = result_of(run, Budget.of(tolerance=0.05))
    for rows, role in ((X, y), "training"), (VALIDATION, "validation"):
        with pytest.raises(ep.EnspruneError, match=f"test rows are {role} rows"):
            result.report(*rows)
    with pytest.warns(ep.EnspruneWarning, match="33% of the test rows"):
        result.report(_X, _Y)
    with pytest.raises(ep.EnspruneError, match="both X and y"):
        result.report(X)


def test_a_pickled_result_holds_no_more_than_it_needs(run):
    result = result_of(run, Budget.of(max_nodes=30))
    assert len(pickle.dumps(result)) < pickled_size(result.model) + 300
    with pytest.raises(ep.EnspruneError, match="pickled"):
        pickle.loads(pickle.dumps(result)).report()
