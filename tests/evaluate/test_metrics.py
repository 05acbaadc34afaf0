from functools import partial

import numpy as np
import plain
import pytest
from sklearn import metrics as sk

import ensprune as ep
from ensprune._evaluate.metrics import get_metric
from ensprune._evaluate.uncertainty import Jackknife, difference_interval, score_interval

OF_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "f1": sk.f1_score,
    "f1_macro": partial(sk.f1_score, average="macro"),
}
OF_PROBABILITIES = {
    "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
    "average_precision": sk.average_precision_score,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
}
OF_VALUES = {"r2": sk.r2_score, "rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", [*OF_LABELS, *OF_PROBABILITIES])
def test_classification_metrics_agree_with_scikit_learn(name, n_classes, kind, weighted):
    pool = plain.random_pool(1, kind, n_classes=n_classes, weighted=weighted)
    output, weights = plain.joint(pool, [0, 1]), pool.sample_weight
    if (name, n_classes) == ("f1", 4):
        with pytest.raises(ep.EnspruneError, match="f1_macro"):
            pool.score(metric=name)
        return
    if (name, n_classes) == ("brier", 4):  # scikit-learn has this from 1.7 on
        expected = plain.squared_error(pool, [0, 1])
    elif name in OF_LABELS:
        expected = OF_LABELS[name](pool.y, output.argmax(axis=1), sample_weight=weights)
    else:
        scores = output[:, 1] if n_classes == 2 else output
        expected = OF_PROBABILITIES[name](pool.y, scores, sample_weight=weights)
    assert pool.score([0, 1], name) == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_VALUES)
def test_regression_metrics_agree_with_scikit_learn(name):
    pool = plain.random_pool(0, "values", weighted=True)
    expected = OF_VALUES[name](pool.y, pool.combine(), sample_weight=pool.sample_weight)
    assert pool.score(metric=name) == pytest.approx(expected)
    assert pool.score(metric=OF_VALUES[name]) == pytest.approx(expected)


def mistakes(y_true, y_pred, sample_weight=None):
    assert set(y_pred) <= {"no", "yes"}
    return np.average(y_true != y_pred, weights=sample_weight)


def distance(y_true, y_score, sample_weight=None):
    return np.average((y_score - (y_true == "yes")) ** 2, weights=sample_weight)


@pytest.mark.parametrize(
    ("metric", "same_as"),
    [
        ("neg_log_loss", "log_loss"),
        ("neg_brier_score", "brier"),
        (sk.log_loss, "log_loss"),
        (mistakes, "accuracy"),
        (sk.zero_one_loss, "accuracy"),
        (distance, "brier"),
        (sk.get_scorer("neg_log_loss"), "log_loss"),
        (sk.make_scorer(sk.f1_score, pos_label="yes"), "f1"),
    ],
)
def test_other_spellings_choose_the_same_members_and_a_loss_is_minimised(metric, same_as):
    coded = plain.random_pool(3, "probabilities", n_classes=2, weighted=True)
    y = np.array(["no", "yes"])[coded.y]
    pool = ep.Pool.from_probabilities(coded.predictions, y, sample_weight=coded.sample_weight)
    found = ep.select(pool, "forward", size=3, metric=metric)
    assert found == ep.select(pool, "forward", size=3, metric=same_as)


@pytest.mark.parametrize(
    ("kind", "metric", "message"),
    [
        ("values", "accuracy", "not suit regression.*r2"),
        ("labels", "rmse", "not suit classification"),
        ("labels", lambda a, b: np.nan, "returned nan"),
        ("labels", lambda a: 1, "must take"),
        ("labels", 3, "one of accuracy"),
    ],
)
def test_an_unsuitable_metric_is_refused(kind, metric, message):
    with pytest.raises(ep.EnspruneError, match=message):
        plain.random_pool(0, kind).score(metric=metric)


@pytest.mark.parametrize(
    "name", ["accuracy", "f1_macro", "balanced_accuracy", "log_loss", "roc_auc"]
)
def test_replicates_match_leaving_each_group_out(name):
    pool, metric = plain.random_pool(0, "probabilities", weighted=True), get_metric(name)
    groups, output, weights = np.arange(70) // 10, pool.combine([0, 1]), pool.sample_weight
    kept = [groups != group for group in range(-1, 7)]
    expected = [metric(pool.y[rows], output[rows], weights[rows]) for rows in kept]
    assert Jackknife(metric, pool.y, weights, groups).replicates(output) == pytest.approx(expected)


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, accuracy, y = np.random.default_rng(0), get_metric("accuracy"), np.ones(150, int)
    covered = []
    for _ in range(400):
        luck = rng.random(150)
        better, worse = (np.eye(2)[(luck < p).astype(int)] for p in (0.97, 0.87))
        one, paired = (
            score_interval(accuracy, y, better),
            difference_interval(accuracy, y, better, worse),
        )
        covered.append([one.low <= 0.97 <= one.high, paired.low <= 0.1 <= paired.high])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_repeating_rows_within_groups_does_not_narrow_the_interval():
    pool, metric = plain.random_pool(0), get_metric("accuracy")
    rows, output = np.repeat(np.arange(70), 5), pool.combine([0])
    repeated = score_interval(metric, pool.y[rows], output[rows], groups=rows)
    assert repeated == pytest.approx(score_interval(metric, pool.y, output))
