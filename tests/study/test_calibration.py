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
    assert calibration.halves_gap(labels, y, 2) == pytest.approx(0.75 - 1)


def test_the_widest_gap_wins(monkeypatch):
    def predict(kind, X_train, y_train, X_other, *, hidden_units, **_):
        truth = X_other[:, 0].astype(int)
        return np.array([truth, 1 - truth if (len(y_train), hidden_units) == (48, 12) else truth])

    monkeypatch.setattr(calibration.learners, "predict", predict)
    assert calibration.search("mlp", X, Y, **COMMON) == {"train_share": 0.4, "hidden_units": 12}
    kept = calibration.search("mlp", X, Y, **COMMON, hidden_units=5)
    assert kept == {"train_share": 0.1, "hidden_units": 5}


def test_shares_that_leave_a_part_empty_are_passed_over():
    assert calibration.search("knn", X[:6], Y[:6], **COMMON)["train_share"] >= 0.3
    with pytest.raises(InputError, match="too few"):
        calibration.search("knn", X[:2], Y[:2], **COMMON)
