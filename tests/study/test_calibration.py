import numpy as np
import pytest

from ensprune._study import calibration
from ensprune._utils.errors import InputError

Y = np.arange(120) % 2
X = np.column_stack([Y, np.arange(120)]).astype(float)
COMMON = {"n_classes": 2, "members": 2, "seed": 0}


def test_members_are_ranked_and_scored_on_different_rows():
    y = np.array([0, 1, 0, 1, 0, 1])
    labels = np.array([[1, 0, 0, 1, 0, 1], [0, 1, 0, 1, 0, 0]])
    assert calibration.halves(labels, y, 2) == (0.75, 1)


def test_the_widest_gap_wins(monkeypatch):
    def predict(kind, X_train, y_train, X_other, *, hidden_units, **_):
        truth = X_other[:, 0].astype(int)
        return np.array([truth, 1 - truth if (len(y_train), hidden_units) == (48, 12) else truth])

    monkeypatch.setattr(calibration.learners, "predict", predict)
    found = calibration.search("mlp", X, Y, **COMMON)
    assert (found["train_share"], found["hidden_units"]) == (0.4, 12)
    assert {"train_share": 0.4, "hidden_units": 12, "best": 1, "worst": 0} in found["curves"]
    kept = calibration.search("mlp", X, Y, **COMMON, hidden_units=5)
    assert (kept["train_share"], kept["hidden_units"]) == (0.02, 5)


def test_the_search_starts_at_one_percent_and_averages_its_bags():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = y[:, None] + rng.normal(size=(300, 2))

    def curves(**changes):
        return calibration.search("knn", X, y, **COMMON | changes)["curves"]

    first = curves()[0]
    one_bag = calibration.SearchGrid((0.01,), bags=1)
    each = [curves(grid=one_bag, seed=seed)[0]["best"] for seed in range(5)]
    assert len(set(each)) > 1
    assert (first["train_share"], first["best"]) == (0.01, pytest.approx(np.mean(each)))
    assert curves(neighbors=7)[0]["train_share"] == 0.05


def test_shares_that_leave_a_part_empty_are_passed_over():
    assert calibration.search("knn", X[:6], Y[:6], **COMMON)["train_share"] >= 0.3
    with pytest.raises(InputError, match="too few"):
        calibration.search("knn", X[:2], Y[:2], **COMMON)
