"""Networks as students, and the choice between a network and trees."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from scipy import sparse
from scipy.special import log_softmax
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import ensprune as ep
from ensprune._adapters.measure import pickled_size
from ensprune._adapters.sklearn.mlp import HAS_LOG_LINK
from ensprune._compress.budget import Budget
from ensprune._compress.compress import result_of
from ensprune._compress.network.training import Examples, backpropagate, new_network
from ensprune._compress.run import Run
from ensprune._compress.settings import Settings
from ensprune._network import Dense

QUICK = Settings(trial_steps=100, student_steps=700)
_X, _Y = make_friedman1(1600, 6, noise=0.3, random_state=0)
X, y, FRESH, FRESH_Y = _X[:600], _Y[:600], _X[600:], _Y[600:]
FOREST = ensemble.RandomForestRegressor(20, random_state=0).fit(X, y)


def compress(parent, X, y=None, *, into="network", validation=None, **budget):
    run = Run(parent, X, y, into=into, validation=validation, settings=QUICK)
    return result_of(run, Budget.of(**budget))


@pytest.mark.parametrize("n_outputs", [1, 2, 4])
def test_the_gradient_is_that_of_the_loss(n_outputs):
    rng = np.random.default_rng(0)
    examples = Examples(rng.normal(size=(9, 3)), rng.dirichlet(np.ones(n_outputs), 9), np.ones(9))
    network = new_network(examples, [4, 3], rng)
    found = [Dense(*map(np.zeros_like, layer)) for layer in network.layers]
    targets = examples.targets[:, -examples.n_scores :]
    backpropagate(list(network.layers), network.link, examples.inputs, targets, found)

    def loss():
        scores = network.scores(examples.inputs)
        if n_outputs == 1:
            return ((scores - targets) ** 2).sum() / 2
        scores = np.c_[0 * scores, scores] if n_outputs == 2 else scores
        return -(examples.targets * log_softmax(scores, axis=1)).sum()

    for layer, gradient in zip(network.layers, found, strict=True):
        for values, expected in zip(layer, gradient, strict=True):
            for place in np.ndindex(values.shape):
                before = loss()
                values[place] += 1e-7
                assert (loss() - before) / 1e-7 == pytest.approx(expected[place], abs=1e-4)


def test_a_network_is_a_plain_pipeline_that_keeps_the_range():
    result = ep.compress(FOREST, X, y, max_nodes=300, into="network")
    small = result.model
    assert (type(small), type(small[-1])) == (Pipeline, MLPRegressor)
    assert result.n_nodes == sum(one.size for one in small[-1].coefs_ + small[-1].intercepts_)
    assert 200 < result.n_nodes <= 300
    assert small.score(FRESH, FRESH_Y) > FOREST.score(FRESH, FRESH_Y) + 0.05
    far = small.predict(20 * (FRESH - 0.5))
    assert y.min() <= far.min() < far.max() <= y.max()
    script = (
        "import pickle, sys; pickle.load(sys.stdin.buffer); assert 'ensprune' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(small), check=True)
    assert result.report(FRESH, FRESH_Y).to_dict()["compressed"]["nodes"] == result.n_nodes


@pytest.mark.parametrize("library", ["histogram", "lightgbm", "list"])
def test_missing_values_and_categories(library):
    rng = np.random.default_rng(0)
    codes, shops = rng.integers(-1, 3, 900), rng.integers(40, size=900)
    rows = pd.DataFrame({"x": np.where(rng.random(900) < 0.2, np.nan, rng.normal(size=900))})
    rows["town"] = pd.Categorical.from_codes(codes, ["west", "east", "north"])
    rows["size"] = pd.Categorical(rng.choice([30, 5, 7], 900), [30, 5, 7])
    rows["shop"] = pd.Categorical([f"s{shop}" for shop in shops])
    score = rows.x.fillna(2) + 2 * (codes == 1) + (rows["size"] == 5) + 2 * (shops % 2)
    labels = np.array(["c", "a", "b"])[np.digitize(score, [1.5, 3])]
    parent = ensemble.HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3)
    if library == "lightgbm":
        parent = optional("lightgbm").LGBMClassifier(verbose=-1, n_jobs=1, min_data_per_group=5)
    parent.fit(rows, labels)
    small = compress([parent] if library == "list" else parent, rows, max_nodes=300).model
    assert type(small[-1]) is MLPClassifier
    assert np.mean(small.predict(rows) == parent.predict(rows)) > 0.88
    unseen = rows.assign(town="nowhere", shop="new")
    assert_allclose(small.predict_proba(unseen).sum(axis=1), 1, atol=1e-5)


def test_an_ignored_column_and_a_threshold_are_kept():
    blind = np.c_[X, np.zeros(600)]
    forest = ensemble.RandomForestClassifier(20, random_state=0)
    parent = FixedThresholdClassifier(forest, threshold=0.25).fit(blind, y > 17)
    small = compress(parent, np.c_[X, y], y > 17, max_nodes=100).model
    answers = [small.predict_proba(np.c_[FRESH, column]) for column in (FRESH_Y, 0 * FRESH_Y)]
    assert_array_equal(*answers)
    flagged = [model.predict(np.c_[FRESH, FRESH_Y]).mean() for model in (parent, small)]
    assert flagged[1] == pytest.approx(flagged[0], abs=0.07)


def test_sparse_rows():
    rows = sparse.csr_matrix(X * (X > 0.3))
    small = compress(FOREST, rows, max_nodes=150).model
    assert r2_score(FOREST.predict(rows), small.predict(rows.toarray())) > 0.85


def test_constraints_are_refused_or_get_trees():
    parent = ensemble.HistGradientBoostingRegressor(monotonic_cst=[0, 0, 0, 1, 0, 0]).fit(X, y)
    with pytest.raises(ep.EnspruneError, match="monotone constraints, which a network cannot keep"):
        compress(parent, X, y, max_nodes=50)
    assert "cannot keep" in compress(parent, X, into="any", max_nodes=50).report().verdict


def test_every_budget():
    run = Run(FOREST, X, y, into="network", validation=(FRESH, FRESH_Y), settings=QUICK)
    assert 5000 < pickled_size(run.serve(Budget.of(max_bytes=6000)).model) <= 6000
    small = run.serve(Budget.of(max_flash=1000)).model
    assert 900 < (code := ep.to_c(small, X, layout="small")).flash_bytes <= 1000
    assert code.change.largest < 0.01 * y.std()
    within = result_of(run, Budget.of(tolerance=0.01))
    assert within.tolerance_met
    assert within.n_nodes <= 100
    with pytest.raises(ep.EnspruneError, match="smallest model possible"):
        run.serve(Budget.of(max_nodes=2))


def test_any_takes_the_form_that_suits_the_target():
    smooth = compress(FOREST, X, y, into="any", max_nodes=200)
    assert "It is a network: on rows that neither" in smooth.report().verdict
    steps = (X[:, 0] > 0.5) + 2.0 * (X[:, 1] > 0.3) * (X[:, 2] < 0.6)
    parent = ensemble.RandomForestRegressor(20, random_state=0).fit(X, steps)
    stepped = compress(parent, X, steps, into="any", max_nodes=40)
    assert type(stepped.model.regressor_) is ensemble.RandomForestRegressor
    assert "It is made of trees" in stepped.report().verdict


def test_trees_learn_from_a_network_and_the_report_advises_one():
    result = ep.compress(FOREST, X, y, max_nodes=200)
    assert result.model.score(FRESH, FRESH_Y) > FOREST.score(FRESH, FRESH_Y) + 0.05
    assert "A network would probably do clearly better" in result.report().verdict


def test_threads_change_nothing():
    models = [
        Run(FOREST, X, y, into="any", n_jobs=n_jobs, settings=QUICK).serve(Budget.of(max_nodes=90))
        for n_jobs in (1, 2)
    ]
    assert_array_equal(*(one.model.predict(FRESH) for one in models))


def test_a_log_link_is_kept():
    if not HAS_LOG_LINK:
        pytest.skip("the MLP has a log link from scikit-learn 1.7 on")
    costs = np.exp(6 * X[:, 3] + 3 * X[:, 4])
    parent = ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=60).fit(X, costs)
    small = compress(parent, X, max_nodes=60).model
    assert np.abs(np.log(small.predict(FRESH) / parent.predict(FRESH))).mean() < 0.4


def test_many_categories_keep_their_interactions():
    codes = np.arange(600) % 30
    rows = pd.DataFrame({"x": X[:, 0] - 0.5, "shop": [f"s{code}" for code in codes]})
    steps = make_column_transformer((OrdinalEncoder(), ["shop"]), remainder="passthrough")
    forest = ensemble.ExtraTreesRegressor(10, random_state=0)
    parent = [make_pipeline(steps, forest).fit(rows, rows.x * (-1.0) ** codes)]
    small = compress(parent, rows, max_nodes=900).model
    assert r2_score(parent[0].predict(rows), small.predict(rows)) > 0.85


def test_an_infinity_is_refused_or_gets_trees():
    rows = np.where(np.arange(600)[:, None] == 1, np.inf, X)
    parent = ensemble.HistGradientBoostingRegressor(max_iter=30).fit(rows, y)
    with pytest.raises(ep.EnspruneError, match="Column 0 holds an infinity"):
        compress(parent, rows, max_nodes=50)
    assert "infinity" in compress(parent, rows, into="any", max_nodes=50).report().verdict


def test_any_form_is_a_network_where_no_trees_fit():
    labels = y > np.median(y)
    forest = ensemble.RandomForestClassifier(5, random_state=0).fit(X, labels)
    with pytest.raises(ep.EnspruneError, match="has no splits"):
        compress(forest, X, into=None, max_flash=520)
    small = compress(forest, X, into="any", max_flash=520).model
    assert ep.to_c(small, X, layout="small").flash_bytes <= 520
    assert small.score(FRESH, np.median(y) < FRESH_Y) > 0.7
    with pytest.raises(ep.EnspruneError, match="smallest model possible"):
        compress(forest, X, into="any", max_flash=100)


def test_trees_stop_growing_where_the_rest_is_noise():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 4))
    labels = rng.random(1000) < np.where(rows[:, 0] > 0, 0.7, 0.3)
    forest = ensemble.RandomForestClassifier(30, random_state=0).fit(rows, labels)
    result = compress(forest, rows, labels, into=None, max_nodes=3000)
    assert result.n_nodes < 600
    assert result.model.score(rows, rows[:, 0] > 0) > 0.93
