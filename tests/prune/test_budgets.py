import pickle
import re
import tracemalloc
from functools import partial

import numpy as np
import plain
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

import ensprune as ep
from ensprune._adapters.measure import pickled_size
from ensprune._evaluate.metrics import get_metric
from ensprune._evaluate.uncertainty import score_interval
from ensprune._pool.folds import Folds
from ensprune._pool.gram import gram
from ensprune._pool.growing import joint_predictions
from ensprune._pool.pool import only
from ensprune._prune.select import choose
from ensprune._report.findings import Estimate
from ensprune.methods._auto import _Grams, simplex_weights


@pytest.fixture(scope="module")
def forest():
    X, y = make_classification(8400, n_informative=8, flip_y=0.05, random_state=0)
    return RandomForestClassifier(80, random_state=0).fit(X[:400], y[:400]), X[400:], y[400:]


@pytest.fixture(scope="module")
def pool(forest):
    return ep.make_pool(*forest)


def estimate(choice):
    held = choice.held_out()
    return choice.metric(choice.pool.y[held.rows], held.pruned)


def test_a_tolerance_holds_on_other_rows_and_a_looser_one_keeps_fewer(pool):
    chosen_on, tested = pool.take(range(3000)), pool.take(range(3000, 8000))
    sizes = []
    for tolerance in (0.01, 0.03, 0.3):
        selection = ep.select(chosen_on, tolerance=tolerance)
        assert tested.score() - tested.score(selection) <= tolerance
        sizes.append(len(selection))
    assert 40 > sizes[0] > sizes[1] > sizes[2] == 1


def test_a_few_hundred_rows_never_yield_a_lucky_handful(pool):
    draws = (pool.take(range(start, start + 200)) for start in range(0, 4000, 200))
    assert min(len(ep.select(draw, tolerance=0.005)) for draw in draws) > 10


def test_no_budget_is_a_tolerance_of_half_a_point(pool):
    few = pool.take(range(500))
    assert ep.select(few) == ep.select(few, tolerance=0.005) == ep.methods.Auto().select(few)
    with pytest.raises(ep.EnspruneError, match="target's units"):
        ep.select(plain.random_pool(0, "values"), metric="rmse")


@pytest.mark.parametrize("method", ["auto", "forward", "spectral", "caruana"])
def test_threads_change_nothing(pool, method):
    few = only(pool.take(range(200)), np.arange(24))
    one, two = (choose(few, method, tolerance=0.03, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.selection == two.selection
    assert estimate(one) == estimate(two)


def test_size_is_a_hard_limit_and_a_missed_tolerance_is_told(forest):
    with pytest.warns(ep.EnspruneWarning, match="tolerance of 0.001 was missed"):
        result = ep.prune(*forest, size=3, tolerance=0.001)
    assert (len(result.selection), result.tolerance_met) == (3, False)
    result = ep.prune(*forest, size=70, tolerance=0.05)
    assert result.tolerance_met
    assert len(result.selection) < 20


class Unordered:
    def select(self, pool, *, size, metric, random_state):
        return ep.Selection(range(size, 2 * size) if 2 * size <= pool.n_members else range(size))


@pytest.mark.parametrize("method", ["auto", Unordered()])
def test_max_bytes_keeps_as_many_as_fit(forest, method):
    limit = len(pickle.dumps(forest[0])) // 10
    result = ep.prune(*forest, method, max_bytes=limit)
    one_more = ep.prune(*forest, method, size=len(result.selection) + 1)
    assert len(pickle.dumps(result.model)) <= limit < pickled_size(one_more.model)


def test_a_pickled_result_leaves_the_parent_behind(forest):
    result = ep.prune(*forest, size=2)
    assert len(pickle.dumps(result)) < len(pickle.dumps(result.model)) + 2000


@pytest.mark.parametrize("budget", [{"size": 10}, {"tolerance": 0.01}])
@pytest.mark.parametrize("training_rows", [False, True])
def test_coin_flips_are_estimated_near_a_half(training_rows, budget):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 5)), rng.integers(2, size=2000)
    model = RandomForestClassifier(60, random_state=0).fit(X[:1000], y[:1000])
    rows = slice(1000) if training_rows else slice(1000, None)
    pool = ep.make_pool(model, X[rows], y[rows], training_rows=training_rows)
    assert estimate(choose(pool, **budget)) == pytest.approx(0.5, abs=0.04)


def test_the_estimate_is_not_the_score_on_the_rows_that_chose():
    rng = np.random.default_rng(0)
    pool = ep.Pool.from_labels(rng.integers(2, size=(400, 300)), rng.integers(2, size=300))
    choice = choose(pool, "forward", size=15)
    assert pool.score(choice.selection) > 0.7
    assert estimate(choice) == pytest.approx(0.5, abs=0.07)


def test_out_of_bag_each_row_gets_the_full_number_of_voters():
    bags = np.random.default_rng(0).poisson(1, (30, 70))
    pool = plain.random_pool(0, "probabilities", n_members=30, bag_counts=bags)
    order = np.random.default_rng(1).permutation(30)
    path = [ep.Selection(order[:size]) for size in (1, 4, 30)]
    for selection, output in zip(path, joint_predictions(pool, path, order), strict=True):
        voters = [[m for m in order if not bags[m, row]][: len(selection)] for row in range(70)]
        expected = [pool.predictions[voters[row], row].mean(axis=0) for row in range(70)]
        assert output == pytest.approx(np.array(expected))


def test_with_empty_bags_the_out_of_bag_gram_is_the_plain_one_less_a_constant():
    plain_pool = plain.random_pool(0, weighted=True)
    bagged = plain.random_pool(0, weighted=True, bag_counts=np.zeros((7, 70), int))
    assert np.ptp(gram(plain_pool) - gram(bagged)) < 1e-12


GROUPS = np.arange(70) // 7


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (None, None),
        (2, None),
        (2, GROUPS),
        (GroupKFold(4), GROUPS.astype(str)),
        (TimeSeriesSplit(3), None),
        (ShuffleSplit(3, test_size=0.3, random_state=0), None),
    ],
)
def test_every_level_of_splits_keeps_rows_groups_and_time_apart(cv, groups):
    pool = plain.random_pool(0, "probabilities", weighted=True)
    folds = Folds(pool, cv, groups, 0)
    grams, units = _Grams(pool, folds), np.arange(70) if groups is None else groups
    for outer in folds.splits:
        assert folds.inside(outer.train)
        for train, test in [outer, *folds.inside(outer.train)]:
            assert not set(units[train]) & set(units[test])
            assert set(train) <= set(outer.train)
            assert not isinstance(cv, TimeSeriesSplit) or train.max() < test.min()
            assert grams.on(train) == pytest.approx(gram(pool.take(train)))
        assert all(set(test) <= set(outer.train) for _, test in folds.inside(outer.train))
    assert 0 < estimate(choose(pool, tolerance=0.05, cv=cv, groups=groups)) <= 1


def test_groups_stop_repeated_rows_from_flattering_the_estimate():
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    pool = ep.Pool.from_labels(rng.integers(2, size=(300, 60)), rng.integers(2, size=60)).take(rows)
    assert estimate(choose(pool, "forward", size=9)) > 0.75
    assert estimate(choose(pool, "forward", size=9, groups=rows)) < 0.65


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tolerance": -0.1}, "tolerance must be"),
        ({"tolerance": 0.1, "method": Unordered()}, "orders its members"),
        ({"cv": 1}, "at least 2"),
        ({"cv": "five"}, "count or a scikit-learn splitter"),
        ({"cv": GroupKFold(3)}, "could not split"),
        ({"cv": KFold(3), "groups": np.arange(70) % 5}, "both sides"),
        ({"groups": [1, 2]}, "70 rows"),
        ({"n_jobs": "x"}, "n_jobs"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_requests(keywords, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.select(plain.random_pool(0), **keywords)


def regressors(noise, n_rows=600):
    rng = np.random.default_rng(0)
    y = rng.normal(size=n_rows)
    return ep.Pool.from_values(
        y + np.array(noise)[:, None] * rng.normal(size=(len(noise), n_rows)), y
    )


def test_unlike_models_get_weights_and_like_ones_do_not():
    unlike = regressors([3, 0.5, 1, 3, 3, 3])
    found = ep.select(unlike, size=2)
    assert found.indices.tolist() == [1, 2]
    assert found.weights == pytest.approx([0.8, 0.2], abs=0.04)  # as the inverse variances
    assert not ep.select(unlike, ep.methods.Auto(weights="never"), size=2).weighted
    assert ep.select(unlike, size=6).weighted
    assert not ep.select(regressors([1] * 12), size=4).weighted


@pytest.mark.parametrize("seed", range(5))
def test_fitted_weights_are_optimal_on_the_simplex(seed):
    residuals = np.random.default_rng(seed).normal(1, 1, (6, 9))
    matrix = residuals @ residuals.T
    weights = simplex_weights(matrix)
    slopes = matrix @ weights - weights @ matrix @ weights
    assert slopes.min() > -1e-8
    assert slopes[weights > 0] == pytest.approx(0, abs=1e-8)


def test_a_memory_mapped_pool_is_never_loaded_whole(tmp_path):
    shape, rng = (150, 15_000, 5), np.random.default_rng(0)
    proba = np.lib.format.open_memmap(tmp_path / "p.npy", "w+", np.float32, shape)
    for member in proba:
        member[:] = rng.dirichlet(np.ones(5), shape[1])
    y = rng.integers(5, size=shape[1])
    ep.select(ep.Pool.from_probabilities(proba[:3, :100], y[:100]))  # compiling takes memory too
    tracemalloc.start()
    ep.select(ep.Pool.from_probabilities(proba, y), tolerance=0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < proba.nbytes / 2


@pytest.mark.parametrize("budget", [{"size": 80}, {"tolerance": 0.0}])
@pytest.mark.parametrize("tested", [False, True])
def test_keeping_every_member_changes_exactly_nothing(forest, budget, tested):
    model, X, y = forest
    result = ep.prune(model, X[:100], y[:100], **budget)
    report = result.report(X[100:200], y[100:200]) if tested else result.report()
    assert report.verdict.startswith("Nothing was pruned")
    assert "95% confidence" not in report.verdict
    assert report._found.smaller.scores.minus_whole == Estimate(0, 0, 0)


@pytest.mark.parametrize("method", ["auto", "forward", "caruana", Unordered()])
def test_max_bytes_passes_over_a_model_that_is_too_big_alone(forest, method):
    model, X, y = forest
    small = {str(depth): DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (1, 2, 3)}
    request = {"X": X[:300], "y": y[:300], "method": method, "size": 2}
    result = ep.prune({"forest": model, **small}, max_bytes=20_000, **request)
    expected = ep.prune(small, **request).selection
    assert result.selection.names == expected.names
    assert result.selection.indices.tolist() == (expected.indices + 1).tolist()
    assert result.selection.weights == pytest.approx(expected.weights)


def test_a_tolerance_is_against_the_members_that_do_not_fit_too(forest):
    model, X, y = forest
    models = {"guess": DummyClassifier().fit(X, y), "forest": model}
    with pytest.warns(ep.EnspruneWarning, match="tolerance of 0.01 was missed"):
        result = ep.prune(models, X[:300], y[:300], max_bytes=5000, tolerance=0.01)
    assert result.selection.names == ("guess",)
    assert result.report()._found.smaller.scores.minus_whole.high < -0.01


@pytest.mark.parametrize("training_rows", [False, True])
def test_the_smallest_size_that_an_error_names_is_the_smallest_trees(training_rows):
    X, y = make_classification(400, flip_y=0.2, random_state=0)
    model = RandomForestClassifier(20, random_state=0).fit(X[:200], y[:200])
    rows = slice(200) if training_rows else slice(200, None)
    prune = partial(ep.prune, model, X[rows], y[rows], training_rows=training_rows)
    with pytest.raises(ep.EnspruneError, match="smallest model") as caught:
        prune(max_bytes=100)
    smallest = int(re.search(r"takes (\d+) bytes", str(caught.value))[1])
    result = prune(max_bytes=smallest)
    (kept,) = result.model.estimators_
    assert kept.tree_.node_count == min(tree.tree_.node_count for tree in model.estimators_)
    assert result.report()._found.smaller.scores.minus_whole.value < 0
    with pytest.raises(ep.EnspruneError, match=f"takes {smallest} bytes"):
        prune(max_bytes=smallest - 1)


def test_rows_without_weight_do_not_narrow_an_interval():
    metric, y = get_metric("mae", True), np.arange(200.0)
    padded = score_interval(metric, y, np.full(200, -50.0), (y < 4) * 1.0)
    alone = score_interval(metric, y[:4], np.full(4, -50.0))
    assert padded.value == pytest.approx(alone.value)
    assert 1 <= (padded.high - padded.low) / (alone.high - alone.low) < 1.2


@pytest.mark.parametrize(("method", "rows"), [("auto", slice(20)), ("caruana", slice(180, None))])
def test_a_side_of_cv_without_weight_is_a_clear_error(forest, method, rows):
    model, X, y = forest
    weights = np.zeros(200)
    weights[rows] = 1
    options = {"size": 3, "cv": TimeSeriesSplit(3), "sample_weight": weights}
    with pytest.raises(ep.EnspruneError, match="sample weight of 0"):
        ep.prune(model, X[:200], y[:200], method, **options).report()


def test_a_tolerance_that_looks_like_a_percentage_gets_a_warning(forest):
    model, X, y = forest
    with pytest.warns(ep.EnspruneWarning, match="For 1%, give 0.01"):
        ep.prune(model, X[:300], y[:300], tolerance=1)
    X_train, y_train = make_classification(100, random_state=0)
    small = RandomForestClassifier(3, random_state=0).fit(X_train, y_train)
    with pytest.warns(ep.EnspruneWarning, match="For 0.5%, give 0.005"):
        ep.compress(small, X_train, y_train, tolerance=0.5, validation=(X[:99], y[:99]))
    assert len(ep.prune(model, X[:300], y[:300], tolerance=9, metric="log_loss").selection) < 9
