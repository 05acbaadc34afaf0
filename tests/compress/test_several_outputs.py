"""One model with several outputs, from compression to reports and exports."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from c_tools import needs
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score

import ensprune as ep
from ensprune._adapters.measure import n_nodes

LEVELS = [0.1, 0.5, 0.9]


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    Y = pd.DataFrame({"step": 100.0 * (X.a > 0), "slope": X.b + X.c})
    return X, Y, (X.a + rng.normal(size=400)).to_numpy()


X, Y, NOISY = table(0)
X_TEST, Y_TEST, NOISY_TEST = table(1)


def targets(case, Y, noisy):
    if "quantiles" in case:
        return noisy
    return (Y > 0).astype(int) if "labels" in case else Y


def unfitted(case):
    if case.startswith("forest"):
        kind = RandomForestClassifier if "labels" in case else RandomForestRegressor
        return kind(10, random_state=0)
    if case.startswith("xgboost"):
        xgboost = pytest.importorskip("xgboost")
        quantiles = {"objective": "reg:quantileerror", "quantile_alpha": LEVELS}
        kind = xgboost.XGBClassifier if "labels" in case else xgboost.XGBRegressor
        return kind(n_estimators=20, max_depth=3, **(quantiles if "quantiles" in case else {}))
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 30, "depth": 4, "verbose": 0, "allow_writing_files": False}
    if "labels" in case:
        return catboost.CatBoostClassifier(loss_function="MultiLogloss", **quiet)
    loss = "MultiQuantile:alpha=0.1,0.5,0.9" if "quantiles" in case else "MultiRMSE"
    return catboost.CatBoostRegressor(loss_function=loss, learning_rate=0.3, **quiet)


@cache
def compressed(case):
    parent = unfitted(case).fit(X, targets(case, Y, NOISY))
    return parent, ep.compress(parent, X, targets(case, Y, NOISY), max_nodes=120)


@pytest.mark.parametrize("library", ["forest", "xgboost", "catboost"])
def test_values_share_the_budget_where_it_gains_most(library):
    parent, result = compressed(library)
    assert result.n_nodes <= 120
    assert r2_score(Y_TEST, result.model.predict(X_TEST), multioutput="raw_values").min() > 0.85
    step, slope = map(n_nodes, result.model.estimators_)
    assert step < slope
    for report in result.report(X_TEST, Y_TEST), ep.compare(parent, result.model, X_TEST, Y_TEST):
        assert {one["name"] for one in report.to_dict()["outputs"]} == {"step", "slope"}


@pytest.mark.parametrize("library", ["forest", "xgboost", "catboost"])
def test_labels_stay_labels(library):
    answers = compressed(f"{library} labels")[1].model.predict(X_TEST)
    assert (answers == (Y_TEST > 0).to_numpy()).mean() > 0.9


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_quantiles_keep_their_coverage_and_never_cross(library):
    parent, result = compressed(f"{library} quantiles")
    assert (np.diff(result.model.predict(pd.concat([X_TEST, 5 * X_TEST]))) >= 0).all()
    covered = [(NOISY_TEST[:, None] <= m.predict(X_TEST)).mean(0) for m in (parent, result.model)]
    assert covered[1] == pytest.approx(covered[0], abs=0.06)
    reported = result.report(X_TEST, NOISY_TEST).to_dict()["coverage"]
    by_level = {one["quantile"]: one["smaller"] for one in reported}
    assert [by_level[level] for level in LEVELS] == pytest.approx(covered[1])


@pytest.mark.parametrize("case", ["forest", "forest labels", "xgboost quantiles"])
@pytest.mark.parametrize(
    "target",
    [
        "python",
        "sqlite",
        "onnx",
        pytest.param("small", marks=needs("cc")),
        pytest.param("fast", marks=needs("cc")),
        pytest.param("javascript", marks=needs("node")),
        pytest.param("java", marks=needs("javac", "java")),
        pytest.param("go", marks=needs("go")),
    ],
)
def test_every_export_is_run_against_the_model(case, target):
    model = compressed(case)[1].model
    if target == "onnx":
        pytest.importorskip("onnxruntime")
        assert ep.to_onnx(model, X).graph.output
    elif target in ("small", "fast"):
        assert ep.to_c(model, X, layout=target).verified
    elif target == "sqlite":
        assert ep.to_sql(model, X, dialect=target).verified
    else:
        assert ep.to_code(model, X, target).verified


def test_flash_is_shared_too():
    result = compressed("forest")[1].at(max_flash=1500)
    assert 1000 < ep.to_c(result.model, X, layout="small").flash_bytes <= 1500


@needs("cc")
def test_compiled_labels_are_the_models():
    model = compressed("forest labels")[1].model
    assert np.array_equal(ep.to_c(model, X).load().predict(X_TEST), model.predict(X_TEST))


def test_the_columns_of_y_are_matched_by_name():
    result = compressed("forest")[1]
    usual, swapped = (result.report(X_TEST, y).to_dict() for y in (Y_TEST, Y_TEST.iloc[:, ::-1]))
    assert usual["outputs"] == swapped["outputs"]


def test_quantiles_take_y_as_a_table_of_one_column():
    report = compressed("xgboost quantiles")[1].report(X_TEST, pd.DataFrame({"y": NOISY_TEST}))
    assert len(report.to_dict()["coverage"]) == len(LEVELS)
