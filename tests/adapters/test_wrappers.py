"""Thresholds, target transforms and calibrators: the result answers on the wrapper's scale."""

import pickle

import numpy as np
import pytest
from c_tools import needs
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from sklearn import ensemble as en
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import ensprune as ep
from ensprune._adapters.measure import n_nodes

X, CODES = make_classification(4000, 6, n_informative=4, weights=[0.8], flip_y=0.1, random_state=0)
Y = np.array(["fine", "fraud"])[CODES]
PRICE = np.exp(3 + X[:, 0] / 2 + np.sin(X[:, 1]))
TRAIN = slice(400)
TEST = slice(600, None)
TRANSFORMS = {
    "log": {"func": np.log1p, "inverse_func": np.expm1},
    "root": {"func": np.sqrt, "inverse_func": np.square},
    "scaler": {"transformer": StandardScaler()},
}


def forest():
    return en.RandomForestClassifier(20, random_state=0)


def booster(kind=en.HistGradientBoostingClassifier, **options):
    return kind(max_iter=12, learning_rate=0.2, max_leaf_nodes=8, random_state=0, **options)


def priced(name):
    inner = booster(en.HistGradientBoostingRegressor)
    options = TRANSFORMS.get(name) or {"transformer": QuantileTransformer(n_quantiles=20)}
    return TransformedTargetRegressor(inner, **options).fit(X[TRAIN], PRICE[TRAIN])


THRESHOLDS = {
    "fixed": lambda: FixedThresholdClassifier(forest(), threshold=0.2),
    "first class": lambda: FixedThresholdClassifier(booster(), threshold=0.9, pos_label="fine"),
    "on scores": lambda: FixedThresholdClassifier(
        booster(), threshold=-1.5, response_method="decision_function"
    ),
    "tuned": lambda: make_pipeline(StandardScaler(), TunedThresholdClassifierCV(booster(), cv=2)),
    "calibrated": lambda: FixedThresholdClassifier(
        CalibratedClassifierCV(forest(), cv=2), threshold=0.15
    ),
}


def exported(model, kind, rows):
    """Return what an export predicts."""
    if kind != "onnx":
        return ep.to_c(model, rows[:100], layout=kind).load().predict(rows)
    graph = ep.to_onnx(model, rows[:100]).SerializeToString()
    return optional("onnxruntime").InferenceSession(graph).run(None, {"X": rows})[0]


every_export = pytest.mark.parametrize("kind", ["onnx", pytest.param("fast", marks=needs("cc"))])


@pytest.mark.parametrize("name", ["first class", "tuned", "calibrated"])
def test_a_threshold_keeps_its_operating_point(name):
    parent = THRESHOLDS[name]().fit(X[TRAIN], Y[TRAIN])
    result = ep.compress(parent, X[TRAIN], Y[TRAIN], max_nodes=100)
    assert type(result.model) is type(parent)
    before, after = (np.mean(one.predict(X[TEST]) == "fraud") for one in (parent, result.model))
    at_half = np.mean(result.model.predict_proba(X[TEST])[:, 1] > 0.5)
    assert abs(after - before) < min(0.15 * before, abs(at_half - before))
    report = result.report(X[TEST], Y[TEST]).to_dict()
    assert report["compressed"]["score"]["value"] == pytest.approx(
        result.model.score(X[TEST], Y[TEST])
    )


def test_validation_rows_set_the_threshold_and_judge_its_decisions():
    parent = THRESHOLDS["fixed"]().fit(X[TRAIN], Y[TRAIN])
    result = ep.compress(parent, X[TRAIN], tolerance=0.15, validation=X[TEST])
    before, after = (one.predict(X[TEST]) == "fraud" for one in (parent, result.model))
    assert after.mean() == pytest.approx(before.mean(), rel=0.05)
    assert np.mean(before != after) <= 0.15


def test_a_fitted_template_is_not_carried_along():
    fitted = forest().fit(X[TRAIN], Y[TRAIN])
    for inner in (fitted, FrozenEstimator(fitted)):
        parent = FixedThresholdClassifier(inner, threshold=0.3).fit(X[TRAIN], Y[TRAIN])
        small = ep.compress(parent, X[TRAIN], Y[TRAIN], max_nodes=30).model
        assert len(pickle.dumps(small)) < len(pickle.dumps(fitted)) / 10


@every_export
@pytest.mark.parametrize("name", ["fixed", "on scores"])
def test_an_export_carries_the_threshold(name, kind):
    parent = THRESHOLDS[name]().fit(X[TRAIN], Y[TRAIN])
    rows = X[:300].astype(np.float32).astype(float)
    assert_array_equal(exported(parent, kind, rows), parent.predict(rows))


@pytest.mark.parametrize(("name", "into"), [("log", "lightgbm"), ("quantiles", None)])
def test_a_transformed_target_is_judged_in_the_users_units(name, into):
    optional(into or "sklearn")
    parent = priced(name)
    result = ep.compress(parent, X[TRAIN], PRICE[TRAIN], max_nodes=200, into=into)
    score = result.model.score(X[TEST], PRICE[TEST])
    assert score > parent.score(X[TEST], PRICE[TEST]) - 0.03
    assert result.report(X[TEST], PRICE[TEST]).to_dict()["compressed"]["score"][
        "value"
    ] == pytest.approx(score)


@every_export
@pytest.mark.parametrize("name", TRANSFORMS)
def test_an_export_undoes_the_transform(name, kind):
    parent = priced(name)
    rows = X[:300].astype(np.float32).astype(float)
    assert_allclose(exported(parent, kind, rows), parent.predict(rows), 2e-5)


def test_an_export_names_a_transform_that_it_cannot_undo():
    with pytest.raises(ep.EnspruneError, match=r"target \(QuantileTransformer\)"):
        ep.to_c(priced("quantiles"), X[:50])


@needs("cc")
def test_catboost_with_each_class_against_the_rest_is_compressed_and_exported():
    y = np.digitize(PRICE, [15, 30])
    parent = optional("catboost").CatBoostClassifier(
        30, depth=3, loss_function="MultiClassOneVsAll", verbose=False, allow_writing_files=False
    )
    parent.fit(X[TRAIN], y[TRAIN])
    small = ep.compress(parent, X[TRAIN], max_nodes=200).model
    assert type(small) is type(parent)
    assert_allclose(small.predict_proba(X[TEST]).sum(axis=1), 1)
    assert np.mean(small.predict(X[TEST]) == parent.predict(X[TEST])) > 0.9
    rows = X[:100].astype(np.float32).astype(float)
    assert_allclose(exported(parent, "fast", rows), parent.predict(rows).ravel())


@needs("cc")
@pytest.mark.parametrize("objective", ["cross_entropy", "multiclassova"])
def test_sigmoid_links_are_compressed_and_exported(objective):
    lightgbm = optional("lightgbm")
    shares = objective == "cross_entropy"
    y = PRICE / (PRICE + 20) if shares else np.digitize(PRICE, [15, 30])
    model = lightgbm.LGBMRegressor if shares else lightgbm.LGBMClassifier
    parent = model(objective=objective, n_estimators=30, num_leaves=8, verbose=-1).fit(
        X[TRAIN], y[TRAIN]
    )
    small = ep.compress(parent, X[TRAIN], y[TRAIN], max_nodes=200).model
    assert small.score(X[TEST], y[TEST]) > parent.score(X[TEST], y[TEST]) - 0.05
    rows = X[:100].astype(np.float32).astype(float)
    for kind in ("onnx", "fast"):
        assert_allclose(exported(parent, kind, rows), parent.predict(rows), 2e-5)


def test_calibrated_probabilities_stay_calibrated():
    inner = make_pipeline(StandardScaler(), booster(class_weight={0: 1, 1: 10}))
    parent = CalibratedClassifierCV(inner, method="isotonic", cv=3, ensemble=False)
    parent.fit(X[TRAIN], CODES[TRAIN])
    small = ep.compress(parent, X[TRAIN], CODES[TRAIN], max_nodes=100).model
    before, after = (one.predict_proba(X[TEST])[:, 1] for one in (parent, small))
    assert after.mean() == pytest.approx(CODES[TEST].mean(), abs=0.03)
    assert log_loss(CODES[TEST], after) < 1.1 * log_loss(CODES[TEST], before.clip(0.01, 0.99))


def test_a_calibrated_booster_keeps_its_library_and_its_constraints():
    lightgbm = optional("lightgbm")
    inner = lightgbm.LGBMClassifier(n_estimators=20, monotone_constraints=[1] * 6, verbose=-1)
    parent = CalibratedClassifierCV(inner, cv=2).fit(X[TRAIN], Y[TRAIN])
    small = ep.compress(parent, X[TRAIN], Y[TRAIN], max_nodes=60).model
    assert type(small) is lightgbm.LGBMClassifier
    for step in np.eye(6):
        assert (small.predict_proba(X + step) >= small.predict_proba(X) - 1e-9)[:, 1].all()


def test_prune_sets_the_threshold_again():
    parent = FixedThresholdClassifier(smooth_vote(), threshold=0.15).fit(X[TRAIN], Y[TRAIN])
    result = ep.prune(parent, X[600:2000], Y[600:2000], size=1)
    before, after = (np.mean(one.predict(X[2000:]) == "fraud") for one in (parent, result.model))
    assert after == pytest.approx(before, rel=0.1)
    assert result.model.threshold != parent.threshold
    assert "no scores without test rows" in str(result.report())
    coarse = THRESHOLDS["fixed"]().fit(X[TRAIN], Y[TRAIN])
    with pytest.warns(ep.EnspruneWarning, match="too few values"):
        ep.prune(coarse, X[TEST], Y[TEST], size=1)


def smooth_vote():
    return en.VotingClassifier(
        [("bayes", GaussianNB()), ("linear", LogisticRegression())], voting="soft"
    )


def test_prune_under_a_transformed_target():
    inner = en.RandomForestRegressor(10, random_state=0)
    parent = TransformedTargetRegressor(inner, **TRANSFORMS["log"]).fit(X[TRAIN], PRICE[TRAIN])
    result = ep.prune(parent, X[600:900], PRICE[600:900], "forward", size=3)
    kept = [parent.regressor_[member].predict(X) for member in result.selection.indices]
    assert_allclose(result.model.predict(X), np.expm1(np.mean(kept, axis=0)))
    score = result.report(X[900:], PRICE[900:]).to_dict()["pruned"]["score"]["value"]
    assert score == pytest.approx(result.model.score(X[900:], PRICE[900:]))
    with pytest.raises(ep.EnspruneError, match="test rows are selection rows"):
        result.report(X[600:900], PRICE[600:900])


def test_prune_points_a_calibrator_to_compress():
    parent = CalibratedClassifierCV(forest(), cv=2).fit(X[TRAIN], Y[TRAIN])
    with pytest.raises(ep.EnspruneError, match="Use compress"):
        ep.prune(parent, X[TEST], Y[TEST], size=3)


def test_one_budget_serves_several_outputs():
    targets = np.column_stack([PRICE, np.exp(X[:, 2] / 3)])
    inner = MultiOutputRegressor(en.RandomForestRegressor(8, random_state=0))
    parent = make_pipeline(StandardScaler(), TransformedTargetRegressor(inner, **TRANSFORMS["log"]))
    parent.fit(X[TRAIN], targets[TRAIN])
    result = ep.compress(parent, X[TRAIN], targets[TRAIN], max_nodes=300, max_bytes=30_000)
    assert 150 < n_nodes(result.model) == result.n_nodes <= 300
    assert len(pickle.dumps(result.model)) <= 30_000
    assert result.model.score(X[TEST], targets[TEST]) > 0.8
    assert "Of its 2 outputs" in str(result.report(X[TEST], targets[TEST]))
    with pytest.raises(ep.EnspruneError, match="has 2 outputs"):
        ep.compress(parent, X[TRAIN], PRICE[TRAIN], max_nodes=300)


@pytest.mark.parametrize("kind", [OneVsRestClassifier, MultiOutputClassifier])
def test_several_labels(kind):
    labels = (X[:, :2] > 0).astype(int)
    parent = kind(forest()).fit(X[TRAIN], labels[TRAIN])
    validation = X[TEST], labels[TEST]
    result = ep.compress(parent, X[TRAIN], labels[TRAIN], tolerance=0.05, validation=validation)
    assert type(result.model) is kind
    assert result.tolerance_met
    assert np.mean(result.model.predict(X[TEST]) == labels[TEST]) > 0.9
