"""Each fast objective against the metric of a plainly computed mean."""

from dataclasses import replace

import numpy as np
import plain
import pytest

import ensprune as ep
from ensprune._pool.kernels.means import EPSILON, sum_of_logs
from ensprune._pool.storage import Coded
from ensprune.methods import _objectives
from ensprune.methods._base import metric_for
from ensprune.methods._driver import best_addition, fork
from ensprune.methods._objectives import metric_objective

EVERYONE = np.arange(7)
STORAGES = [
    "labels",
    "eighths",
    "binary",
    "mapped",
    "shuffled classes",
    "row view",
    "leaves",
    "reversed binary view",
]


def stored(storage, folder, **extra):
    if storage in ("labels", "values"):
        return plain.random_pool(0, storage, **extra)
    pool = plain.random_pool(0, "probabilities", **extra)
    rng, y = np.random.default_rng(1), pool.y
    weights = {"sample_weight": pool.sample_weight, "member_weights": pool.member_weights}
    smooth = rng.dirichlet([0.3] * 3, (7, 70))
    if storage == "binary":
        return ep.Pool.from_probabilities(smooth[..., 0].astype(np.float32), y % 2, **weights)
    if storage == "reversed binary view":
        pool = ep.Pool.from_probabilities(smooth[..., 0], y % 2, classes=[1, 0], **weights)
        return pool.take(rng.permutation(70)[:50])
    if storage == "mapped":
        np.save(folder / "pool.npy", smooth.astype(np.float32))
        return ep.Pool.from_probabilities(np.load(folder / "pool.npy", mmap_mode="r"), y, **weights)
    if storage == "shuffled classes":
        return ep.Pool.from_probabilities(smooth, y, classes=[2, 0, 1], **weights)
    if storage == "leaves":
        table = np.vstack([np.eye(3), smooth[0, :2]])
        return replace(pool, _storage=Coded(rng.integers(5, size=(7, 70)), table))
    return pool.take(rng.permutation(70)[:50]) if storage == "row view" else pool


def check_against_plain(pool, name):
    metric = metric_for(pool, name)

    def worth(members):
        return metric.sign * metric(pool.y, plain.joint(pool, members), pool.sample_weight)

    objective, inside = metric_objective(pool, metric), []
    for member in [3, 0, 3, 5, 6, 1]:
        added = [worth([*inside, m]) for m in EVERYONE]
        assert objective.scores(EVERYONE, 1) == pytest.approx(added, rel=1e-11, abs=1e-12)
        assert best_addition(objective, EVERYONE)[0] == plain.first_best(
            range(7), added.__getitem__
        )
        objective.update(member, 1)
        inside.append(member)
    objective.update(5, -1)
    removed = [worth([3, 3, 6, 1]), worth([3, 0, 3, 1])]
    assert objective.scores(np.array([0, 6]), -1) == pytest.approx(removed, rel=1e-3)


WEIGHTS = [{}, {"weighted": True}, {"member_weights": [1, 2, 3, 1, 2, 0.5, 4]}]


@pytest.mark.parametrize("extra", WEIGHTS)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", ["accuracy", "log_loss", "brier"])
def test_classification(name, storage, extra, tmp_path):
    check_against_plain(stored(storage, tmp_path, **extra), name)


@pytest.mark.parametrize("extra", WEIGHTS)
@pytest.mark.parametrize("name", ["rmse", "r2", "mae"])
def test_regression(name, extra):
    check_against_plain(stored("values", None, **extra), name)


def test_r2_of_a_constant_target():
    check_against_plain(ep.Pool.from_values(np.arange(21.0).reshape(7, 3), [4, 4, 4]), "r2")


@pytest.mark.parametrize("name", ["accuracy", "log_loss", "brier"])
def test_pools_too_large_for_tables(name, monkeypatch, tmp_path):
    monkeypatch.setattr(_objectives, "_MOST_ROUNDED", 0)
    monkeypatch.setattr(_objectives, "_MOST_IN_GRAM", 0)
    monkeypatch.setattr(_objectives, "_MOST_COPIED", 0)
    check_against_plain(stored("mapped", tmp_path), name)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 10])
def test_upper_bounds_lie_just_above_the_scores(n_classes, weighted):
    rng, members = np.random.default_rng(n_classes), np.arange(40)
    pool = ep.Pool.from_probabilities(
        rng.dirichlet([0.5] * n_classes, (40, 900)),
        rng.integers(n_classes, size=900),
        sample_weight=rng.random(900) if weighted else None,
    )
    objective = metric_objective(pool, metric_for(pool, "accuracy"))
    for member in range(8):
        slack = objective.upper_bounds(members) - objective.scores(members, 1)
        assert -1e-12 < slack.min() <= slack.max() < 0.03
        objective.update(member, 1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("spread", [0.01, 1, 1e5])
def test_upper_bounds_on_log_loss_are_never_too_low(spread, weighted):
    rng, members = np.random.default_rng(0), np.arange(19)[::-1].copy()  # not a multiple of four
    pool = ep.Pool.from_probabilities(
        rng.beta(spread, spread, (20, 3000)),
        rng.integers(2, size=3000),
        sample_weight=rng.random(3000) if weighted else None,
    )
    objective = metric_objective(pool, metric_for(pool, "log_loss"))
    for member in members:
        slack = objective.upper_bounds(members) - objective.scores(members, 1)
        assert slack.min() > 0
        objective.update(member, 1)
    assert slack.min() < 1e-3  # only the leading candidates get the tight bound
    assert slack.max() < 1e-2


def test_a_difference_too_small_for_float32_decides():
    pool = ep.Pool.from_probabilities([[0.5 - 1e-8, 0], [0.5, 0], [0.5 + 1e-8, 0]], [1, 0])
    assert ep.select(pool, "forward", size=1).indices.tolist() == [2]


@pytest.mark.parametrize("n_rows", [1, 255, 4096, 9001])
@pytest.mark.parametrize("power", [0, 1, 200])
def test_the_log_of_a_product_never_underflows(n_rows, power):
    total, member = np.random.default_rng(0).random((2, n_rows)) ** power
    expected = np.log(np.clip((total + member) / 2, EPSILON, 1 - EPSILON)).sum()
    found = sum_of_logs(total, member, 1.0, 0.5)
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-11)


@pytest.mark.parametrize("kind", ["labels", "probabilities"])
@pytest.mark.parametrize("name", ["accuracy", "f1_macro", "log_loss", "brier", "roc_auc"])
def test_a_fork_leaves_the_original_alone(name, kind):
    pool = plain.random_pool(0, kind, n_classes=2)
    objective = metric_objective(pool, metric_for(pool, name))
    objective.update(0, 1)
    before = objective.scores(EVERYONE, 1)
    fork(objective).update(1, 1)
    assert np.array_equal(objective.scores(EVERYONE, 1), before)


@pytest.mark.parametrize("method", ["forward", ep.methods.Auto(weights="never")])
@pytest.mark.parametrize("name", ["accuracy", "log_loss", "brier", "roc_auc"])
def test_members_without_weight_come_last(method, name):
    y = np.arange(10) % 2
    pool = ep.Pool.from_labels([y, y, 1 - y, 1 - y], y, member_weights=[0, 1, 2, 2])
    assert 0 not in ep.select(pool, method, size=3, metric=name).indices
