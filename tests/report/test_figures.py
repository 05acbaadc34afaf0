"""The report's figures, from real pools and models, against scikit-learn's."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

import ensprune as ep
from ensprune._adapters import open_ensemble
from ensprune._evaluate.metrics import get_metric
from ensprune._prune.report import model_report, selection_report
from ensprune._prune.select import choose
from ensprune._report.costs import measure_costs
from ensprune._report.estimates import Predicted, ScoringRows, score_contenders
from ensprune._report.members import member_map

X, CODES = make_classification(900, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
Y = np.array(["a", "b", "c"])[CODES]
TRAIN, PICK, TEST = slice(300), slice(300, 600), slice(600, None)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(20, random_state=0).fit(X[TRAIN], Y[TRAIN])


def pruned(model, X, y, training_rows=False):
    """Return five members as a model, and a function that reports on it."""
    ensemble = open_ensemble(model)
    choice = choose(ensemble.pool(X, y, training_rows=training_rows), "auto", size=5)
    small = ensemble.subset(choice.selection)
    return small, lambda *args: model_report(choice, ensemble, small, X, *args).to_dict()


def test_classification_on_weighted_test_rows(forest):
    small, report = pruned(forest, X[PICK], Y[PICK])
    rows, y, weights = X[TEST], Y[TEST], np.random.default_rng(0).uniform(0.1, 2, 300)
    found = report((rows, y), weights)
    first = RandomForestClassifier(5, random_state=0).fit(X[TRAIN], Y[TRAIN])
    for key, model in [("whole", forest), ("pruned", small), ("baseline", first)]:
        labels, ours = model.predict(rows), found[key]
        recall = metrics.recall_score(y, labels, average=None, sample_weight=weights)
        loss = metrics.log_loss(y, model.predict_proba(rows), sample_weight=weights)
        assert ours["score"]["value"] == pytest.approx(np.average(labels == y, weights=weights))
        assert list(ours["recall"].values()) == pytest.approx(recall)
        assert ours["other_metrics"]["log_loss"] == pytest.approx(loss)
        assert ours["nodes"] == sum(tree.tree_.node_count for tree in model.estimators_)
        assert ours["bytes"] == pytest.approx(len(pickle.dumps(model)), rel=0.05)
    ours, same = found["pruned"], small.predict(rows) == forest.predict(rows)
    assert ours["agreement"] == pytest.approx(np.average(same, weights=weights))
    for other in ("whole", "baseline"):
        gap = ours["score"]["value"] - found[other]["score"]["value"]
        assert ours[f"minus_{other}"]["value"] == pytest.approx(gap)
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_regression():
    X, y = make_regression(900, 5, noise=10, random_state=0)
    forest = RandomForestRegressor(12, random_state=0).fit(X[TRAIN], y[TRAIN])
    small, report = pruned(forest, X[PICK], y[PICK])
    found, values = report((X[TEST], y[TEST]))["pruned"], small.predict(X[TEST])
    assert found["score"]["value"] == pytest.approx(metrics.r2_score(y[TEST], values))
    assert found["other_metrics"] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y[TEST], values),
            "mae": metrics.mean_absolute_error(y[TEST], values),
        }
    )
    assert found["distance"] == pytest.approx(np.abs(values - forest.predict(X[TEST])).mean())
    assert not {"recall", "agreement"} & set(found)


@pytest.mark.parametrize(("rows", "source"), [(PICK, "cross_validation"), (TRAIN, "out_of_bag")])
def test_source_without_test_rows(forest, rows, source):
    found = pruned(forest, X[rows], Y[rows], rows is TRAIN)[1]()
    assert found["evidence"]["source"] == source
    assert ("pessimistic" in found["verdict"]) == (rows is TRAIN)
    assert "groups" not in found["evidence"]
    assert found["whole"]["score"]["value"] < 0.9  # in the bag, it would be near 1


def test_one_class_leaves_undefined_figures_out(forest):
    only = Y[TEST] == "a"
    found = pruned(forest, X[PICK], Y[PICK])[1]((X[TEST][only], Y[TEST][only]))["pruned"]
    assert list(found["recall"]) == ["a"]
    assert "roc_auc" not in found["other_metrics"]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ([(X[PICK], Y[PICK])], "are selection rows"),
        ([(X[PICK][::-1].tolist(), Y[PICK][::-1])], "are selection rows"),
        ([(X[TEST], Y[:7])], "300 rows, but y_test has 7"),
        ([(X[TEST], CODES[TEST])], "y_test holds the label"),
        ([(X[TEST, :2], Y[TEST])], "could not predict"),
        ([(X[TEST], None)], "both"),
        ([(X[TEST], Y[TEST]), [1.0]], "sample_weight"),
        ([None, np.ones(300)], "none were given"),
    ],
)
def test_bad_test_rows_are_refused(forest, given, said):
    with pytest.raises(ep.EnspruneError, match=said):
        pruned(forest, X[PICK], Y[PICK])[1](*given)


@pytest.mark.parametrize("container", [sparse.coo_matrix, pd.DataFrame])
def test_other_containers(forest, container):
    report = pruned(forest, container(X[PICK]), Y[PICK])[1]
    assert report((container(X[TEST]), Y[TEST]))["pruned"]["batch_rows"] == 300
    with pytest.raises(ep.EnspruneError, match="are selection rows"):
        report((container(X[PICK]), Y[PICK]))


def test_training_rows_as_test_rows_warn(forest):
    with pytest.warns(ep.EnspruneWarning, match="train"):
        pruned(forest, X[PICK], Y[PICK])[1]((X[TRAIN], Y[TRAIN]))


def test_a_test_pool_is_matched_by_name():
    pool = ep.Pool.from_labels({"bad": list("ccab"), "good": list("abcc")}, list("abcc"))
    choice = choose(pool, "top", size=1)
    test = ep.Pool.from_labels({"good": list("bcc"), "bad": list("ccb")}, list("bcc"))
    found = selection_report(choice, test).to_dict()
    assert found["pruned"]["recall"] == {"b": 1, "c": 1}
    assert found["baseline"]["recall"] == {"b": 0, "c": 0.5}
    assert not {"nodes", "bytes", "row_seconds"} & set(found["pruned"])
    with pytest.raises(ep.EnspruneError, match="are selection rows"):
        selection_report(choice, pool)
    with pytest.raises(ep.EnspruneError, match="lacks the members 'bad'"):
        selection_report(choice, ep.Pool.from_labels({"good": ["a"]}, ["a"]))


def test_rows_too_few_to_cross_validate():
    report = selection_report(choose(ep.Pool.from_labels([[0], [1]], [0]), "top", size=1))
    assert "not scored" in report.verdict
    assert "too few" in report.to_html()


def test_label_metrics_follow_the_models_own_labels():
    rows, tied = ScoringRows("test", np.array([1, 1, 0]), np.array([0, 1])), np.full((3, 2), 0.5)
    own = Predicted(tied, np.array([1, 1, 0]), graded=False)
    _, (plain, ours) = score_contenders(get_metric("accuracy"), rows, [Predicted(tied), own])
    assert (plain.score.value, ours.score.value) == pytest.approx((1 / 3, 1))
    assert plain.other_metrics["log_loss"] == pytest.approx(np.log(2))
    assert not ours.other_metrics


def test_member_diversity_equals_a_plain_count():
    rng = np.random.default_rng(0)
    labels, y = rng.integers(3, size=(6, 40)), rng.integers(3, size=40)
    found = member_map(ep.Pool.from_labels(labels, y))
    others = [np.delete(labels, i, axis=0) for i in range(6)]
    assert found.scores == pytest.approx((labels == y).mean(axis=1))
    assert found.diversity == pytest.approx([(labels[i] != others[i]).mean() for i in range(6)])
    gaps = [np.abs(labels[i] - others[i].mean(axis=0)).mean() for i in range(6)]
    assert member_map(ep.Pool.from_values(labels, y)).diversity == pytest.approx(gaps)


def test_a_slow_model_is_timed_once_after_warming_up(monkeypatch):
    calls = []

    class Slow(DecisionTreeClassifier):  # local, so it cannot be pickled either
        def predict(self, X):
            calls.append(len(X))

    monkeypatch.setattr("ensprune._report.costs.perf_counter", lambda: 2.0 * len(calls))
    (costs,) = measure_costs([Slow().fit(X, Y)], np.zeros((5000, 8)))
    assert calls == [1000, 1000, 1, 1]
    assert (costs.batch_seconds, costs.row_seconds, costs.bytes) == (2, 2, None)


def test_a_constant_target_has_no_r2():
    rows, predictions = ScoringRows("test", np.ones(4), None), [Predicted(np.arange(4.0))] * 2
    _, scores = score_contenders(get_metric("rmse", True), rows, predictions)
    assert scores[0].other_metrics == {"mae": 1}
    with pytest.raises(ep.EnspruneError, match="r2 is undefined"):
        score_contenders(get_metric("r2", True), rows, predictions)


def test_keeping_everyone_needs_no_baseline(forest):
    found = ep.prune(forest, X[PICK], Y[PICK], size=20).report(X[TEST], Y[TEST]).to_dict()
    assert "Nothing was pruned" in found["verdict"]
    assert "baseline" not in found
