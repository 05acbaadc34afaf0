"""Blends under a limit on cost, and selections that outlive their pool."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import ensprune as ep


def predictions(n_members, seed=0, n_rows=400):
    """Return probabilities by name, the truth, and costs that are higher for better members."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    noise = rng.uniform(1, 3, n_members)
    logits = 2 * y - 1 + rng.normal(size=(n_members, n_rows)) * noise[:, None]
    named = {f"m{i}": 1 / (1 + np.exp(-row)) for i, row in enumerate(logits)}
    return named, y, rng.uniform(5, 15, n_members) / noise**2


@pytest.mark.parametrize("method", ["auto", "forward", "caruana"])
@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
@pytest.mark.parametrize("seed", range(2))
def test_no_affordable_subset_scores_better(method, metric, seed):
    named, y, costs = predictions(8, seed)
    pool = ep.Pool.from_probabilities(named, y)
    limit = costs.sum() / 3
    blend = ep.select(pool, method, costs=costs, max_cost=limit, metric=metric)
    subsets = (list(one) for size in range(1, 9) for one in combinations(range(8), size))
    sign = 1 if metric == "accuracy" else -1
    best = max(sign * pool.score(one, metric) for one in subsets if costs[one].sum() <= limit)
    assert costs[blend.indices].sum() <= limit
    assert sign * pool.score(blend, metric) >= best - 1e-9


@pytest.mark.parametrize("method", ["auto", "forward", "caruana"])
def test_many_cheap_members_beat_one_dear_one(method):
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    pool = ep.Pool.from_values(y + rng.normal(size=(30, 300)) * np.r_[0.8, [1] * 29][:, None], y)
    blend = ep.select(pool, method, costs=[10] + [1] * 29, max_cost=10)
    assert len(blend) == 10
    assert 0 not in blend.indices


@pytest.mark.parametrize("method", ["top", "spectral", "genetic", "auto"])
@pytest.mark.parametrize("budget", [{}, {"size": 2}])
def test_every_method_keeps_to_the_limit(method, budget):
    named, y, costs = predictions(6)
    by_name = dict(reversed(list(zip(named, costs, strict=True))))
    pool = ep.Pool.from_probabilities(named, y)
    blend = ep.select(pool, method, costs=by_name, max_cost=costs.sum() / 2, **budget)
    assert sum(by_name[name] for name in blend.names) <= costs.sum() / 2
    assert len(blend) <= budget.get("size", 6)


def test_prune_takes_costs_and_rounding_is_no_excess():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X.sum(axis=1)
    models = {
        name: Ridge().fit(X[:200] * mask, 3 * X[:200] @ mask)
        for name, mask in zip("abc", np.eye(3), strict=True)
    }
    costs = pd.Series({"c": 5.0, "b": 0.2, "a": 0.1})
    result = ep.prune(models, X[200:], y[200:], costs=costs, max_cost=0.3)
    assert sorted(result.selection.names) == ["a", "b"]
    assert result.report().to_dict()["pruned"]["cost"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_cost": 1}, "needs costs"),
        ({"costs": [1, 2]}, "there are 3 members"),
        ({"costs": {"m0": 1, "m1": 1}}, "no cost for 'm2'"),
        ({"costs": [1, -2, 3]}, "member 'm1' is -2"),
        ({"costs": [1, np.nan, 3]}, "member 'm1' is nan"),
        ({"costs": [4, 2, 3], "max_cost": 1}, "cheapest member, 'm1', costs 2"),
    ],
)
def test_mistaken_costs_are_named(keywords, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.select(ep.Pool.from_probabilities(*predictions(3)[:2]), **keywords)


def test_the_report_plots_cost_and_names_the_best_single_model():
    named, y, costs = predictions(6, n_rows=1000)
    pool = ep.Pool.from_probabilities(named, y)
    report = ep.select(pool, costs=costs, max_cost=costs.sum() / 2).report()
    found = report.to_dict()
    single = max(named, key=lambda name: pool.score([name]))
    assert f"the best single model, {single!r}" in found["verdict"]
    assert found["best_single"]["score"]["value"] == pytest.approx(pool.score([single]), abs=0.03)
    curve = found["cost_curve"]
    at = curve["sizes"].index(found["pruned"]["cost"])
    assert curve["scores"][at] == pytest.approx(found["pruned"]["score"]["value"])
    assert curve["scores"][0] < curve["scores"][-1]
    assert "Score against cost" in report.to_html()


def test_a_selection_applies_alike_when_fresh_saved_or_pickled(tmp_path):
    named, y, _ = predictions(5)
    blend = ep.select(ep.Pool.from_probabilities(named, y), "caruana", size=3, metric="log_loss")
    blend.save(tmp_path / "s.json")
    new = predictions(5, seed=1)[0]
    expected = blend.weights @ [new[name] for name in blend.names]
    assert len(pickle.dumps(blend)) < 2000
    for one in (blend, ep.Selection.load(tmp_path / "s.json"), pickle.loads(pickle.dumps(blend))):
        assert one == blend
        for given in (dict(reversed(new.items())), np.array([*new.values()]), pd.DataFrame(new)):
            assert_allclose(one.apply(given), expected)
        both = {name: np.column_stack([1 - p, p]) for name, p in new.items()}
        assert_allclose(one.apply(both), np.column_stack([1 - expected, expected]))
    with pytest.raises(ep.EnspruneError, match="no longer has the predictions"):
        one.report()
    with pytest.raises(ep.EnspruneError, match="first axis"):
        blend.apply(np.array([*new.values()]).T)
    with pytest.raises(ep.EnspruneError, match=f"{blend.names[0]}.*NaN"):
        blend.apply(new | {blend.names[0]: np.full(400, np.nan)})


def test_labels_are_voted_on_and_an_older_file_goes_by_name(tmp_path):
    votes = {"a": ["x", "y", "y", "x"], "b": ["x", "y", "x", "y"], "c": ["y", "y", "y", "y"]}
    ep.select(ep.Pool.from_labels(votes, ["x", "y", "y", "y"]), "first", size=3).save(
        tmp_path / "s"
    )
    stored = json.loads((tmp_path / "s").read_text())
    del stored["indices"], stored["n_members"]
    (tmp_path / "s").write_text(json.dumps(stored))
    loaded = ep.Selection.load(tmp_path / "s")
    assert_array_equal(
        loaded.apply({"c": ["x", "z"], "b": ["y", "z"], "a": ["y", "x"]}), ["y", "z"]
    )
    with pytest.raises(ep.EnspruneError, match="only by name"):
        loaded.apply([["x"], ["x"], ["x"]])


def test_a_tolerance_that_the_cost_prevents_is_reported_as_missed():
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    pool = ep.Pool.from_values(y + rng.normal(0, 0.1, (8, 60)), y)
    with pytest.warns(ep.EnspruneWarning, match="was missed"):
        ep.select(pool, tolerance=0.007, costs=np.ones(8), max_cost=1)


@pytest.mark.parametrize("classes", [["a", "b", "c"], [3, 5, 9]])
def test_labels_of_fewer_rows_than_classes_are_voted_on_without_a_warning(classes):
    y = classes * 2
    selection = ep.select(ep.Pool.from_labels({"m": y, "n": y}, y), "first", size=2)
    for rows in (classes[:1], classes[2:], classes[1:]):
        assert_array_equal(selection.apply({"m": rows, "n": rows}), rows)
