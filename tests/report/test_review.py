"""What a reviewer looks for in a report."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score

import ensprune as ep

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"])
SIGNAL = (ROWS.a + rng.normal(size=1200)).to_numpy()
X, X_TEST = ROWS[:600], ROWS[600:]


def models(y):
    return [RandomForestClassifier(n, random_state=0).fit(X, y[:600]) for n in (10, 2)]


def test_repeated_rows_in_a_group_do_not_narrow_the_interval():
    y = SIGNAL > 0
    again = np.repeat(np.arange(600, 700), 16)

    def width(**options):
        report = ep.compare(*models(y), ROWS.iloc[again], y[again], **options).to_dict()
        difference = report["small"]["minus_whole"]
        return difference["high"] - difference["low"]

    assert width(groups=again) > 2.5 * width()


def test_rare_positives_bring_average_precision():
    y = SIGNAL > 2.5
    whole, small = models(y)
    expected = average_precision_score(y[600:], small.predict_proba(X_TEST)[:, 1])
    text = " ".join(str(ep.compare(whole, small, X_TEST, y[600:])).split())
    assert f"average precision: {expected:.3f}"[:-1] in text


def test_each_segment_has_its_share_flagged():
    y = SIGNAL > 0
    whole, small = models(y)
    high = (X_TEST.a > 0).to_numpy()
    parts = ep.compare(whole, small, X_TEST, y[600:], segments=high).to_dict()["segments"]
    expected = [small.predict(X_TEST[mask]).mean() for mask in (~high, high)]
    assert sorted(part["smaller_flagged"] for part in parts) == pytest.approx(expected)


def test_fingerprints_tell_models_and_rows_apart():
    y = SIGNAL > 0
    whole, small = models(y)

    def fingerprints(model, rows):
        report = ep.compare(whole, model, ROWS[rows], y[rows]).to_dict()
        return set(report["about"]["fingerprints"].items())

    first = fingerprints(small, slice(600, None))
    assert first == fingerprints(small, slice(600, None))
    assert len(first - fingerprints(whole, slice(600, None))) == 1
    assert len(first - fingerprints(small, slice(601, None))) == 1
