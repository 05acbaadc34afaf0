"""Under max_flash the result fits its budget, and the small layout writes it exactly."""

import numpy as np
import pytest
from c_tools import cortex_m4_bytes, needs
from optional import optional
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import ensprune as ep
from ensprune._adapters.tree_model import open_trees

pytestmark = needs("cc")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 4)).astype(np.float32)
X[:, 3] = 1  # A column may have no threshold at all.
VALUES = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(scale=0.2, size=len(X))
TWO = VALUES > 0
THREE = np.digitize(VALUES, [-0.5, 0.5])
TRAIN = slice(600)
HELD_OUT = slice(600, None)


def forest(y):
    kind = RandomForestRegressor if y.dtype.kind == "f" else RandomForestClassifier
    return kind(5, random_state=0).fit(X[TRAIN], y[TRAIN])


@pytest.mark.parametrize(
    ("y", "into"), [(THREE, None), (VALUES, "xgboost")], ids=["classes", "values"]
)
def test_the_result_fills_its_budget_and_is_written_exactly(y, into):
    if into:
        optional(into)
    small = ep.compress(forest(y), X[TRAIN], y[TRAIN], max_flash=1300, into=into).model
    code = ep.to_c(small, X, layout="small")
    assert 1100 < code.flash_bytes <= 1300
    assert code.change.exact
    assert "#define WIDTH 1\n" in code.source
    assert ep.to_c(small, X[-1:], layout="small").source == code.source
    method = "predict" if into else "predict_proba"
    assert getattr(code.load(), method)(X) == pytest.approx(getattr(small, method)(X), abs=1e-5)
    assert small.score(X[HELD_OUT], y[HELD_OUT]) > 0.7


@needs("arm-none-eabi-gcc")
def test_splits_share_thresholds_and_the_report_gives_the_cost(tmp_path):
    parent = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0))
    result = ep.compress(parent.fit(X[TRAIN], TWO[TRAIN]), X[TRAIN], TWO[TRAIN], max_flash=2500)
    trees = open_trees(result.model).trees
    tests = np.c_[trees.feature, trees.threshold][trees.right >= 0]
    assert len(np.unique(tests, axis=0)) <= min(2500**0.7, 0.7 * len(tests))
    code = ep.to_c(result.model, X, layout="small")
    code.save(tmp_path)
    assert cortex_m4_bytes(tmp_path) <= code.flash_bytes <= 2500
    report = result.report()
    costs = report.to_dict()["compressed"]
    assert costs["flash_bytes"] == code.flash_bytes
    depths = [tree.get_depth() for tree in result.model[-1].estimators_[0].estimators_]
    assert costs["comparisons"] == sum(depths)
    assert costs["compiled_seconds"] > 0
    assert f"{code.flash_bytes:,}" in str(report)


def test_a_tolerance_is_met_by_the_rounded_model():
    parent = forest(TWO)
    held_out = X[HELD_OUT], TWO[HELD_OUT]
    options = {"max_flash": 1500, "tolerance": 0.04, "validation": held_out}
    result = ep.compress(parent, X[TRAIN], TWO[TRAIN], **options)
    code = ep.to_c(result.model, X, layout="small")
    assert result.tolerance_met
    assert code.change.exact
    accuracy = np.mean(code.load().predict(held_out[0]) == held_out[1])
    assert accuracy >= parent.score(*held_out) - 0.04


def test_what_cannot_be_met_is_refused():
    with pytest.raises(ep.EnspruneError, match=r"takes \d+ bytes of code and tables"):
        ep.compress(forest(TWO), X[TRAIN], TWO[TRAIN], max_flash=400)
    parent = make_pipeline(PolynomialFeatures(), RandomForestClassifier(2)).fit(X, TWO)
    with pytest.raises(ep.EnspruneError, match="PolynomialFeatures"):
        ep.compress(parent, X, TWO, max_flash=2000)
