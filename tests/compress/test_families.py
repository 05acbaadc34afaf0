"""`compress` on every family of models."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from adapters.opened import Opened
from adapters.tree_cases import CASES, TRAIN, data, fitted
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, StackingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ensprune as ep
from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.wrappers import unwrap
from ensprune._compress import run

pytestmark = pytest.mark.usefixtures("quick_compression")


def case(name):
    model, X = fitted(name)
    y = data(*CASES[name][1:3])[1]
    return model, X[:TRAIN], y[:TRAIN], X[TRAIN:], y[TRAIN:]


def output(model, X):
    return Opened(model).output(model, X)


@pytest.mark.parametrize("name", CASES)
def test_half_the_nodes(name):
    model, X, _, X_test, y_test = case(name)
    before, limit = output(model, X_test), n_nodes(model) // 2
    result = ep.compress(model, X, max_nodes=limit)
    small = pickle.loads(pickle.dumps(result.model))
    assert 0.5 * limit < result.n_nodes == n_nodes(small) <= limit
    assert type(unwrap(small).final) in (type(unwrap(model).final), StackingClassifier)
    after = output(small, X_test)
    assert np.abs(after - before).mean() < np.abs(before - before.mean(axis=0)).mean()
    if after.ndim == 2:
        assert_array_equal(small.classes_, model.classes_)
        assert after.min() >= 0
        assert_allclose(after.sum(axis=1), 1, rtol=1e-6)
    assert_array_equal(output(model, X_test), before)
    report = result.report(X_test, y_test).to_dict()
    assert report["compressed"]["nodes"] == report["curve"]["chosen"] == result.n_nodes


@pytest.mark.parametrize("name", ["pipeline", "forest-value", "hist", "xgboost", "lightgbm"])
def test_a_limit_on_bytes_is_kept_and_used(name, monkeypatch):
    # The stop on noisy labels could end a model's growth before the limit does.
    monkeypatch.setattr(run, "Settings", partial(run.Settings, noisy_split_gain=0))
    model, X, y, *_ = case(name)
    with pytest.raises(ep.EnspruneError, match="smallest model possible") as refusal:
        ep.compress(model, X, y, max_bytes=10)
    least = int(str(refusal.value).split("takes ")[1].split()[0])
    assert pickled_size(ep.compress(model, X, y, max_bytes=least).model) <= least
    limit = (least + pickled_size(model)) // 2
    assert 0.8 * limit < pickled_size(ep.compress(model, X, y, max_bytes=limit).model) <= limit


@pytest.mark.parametrize("name", ["forest", "forest-two", "gradient", "xgboost", "hist-two"])
def test_export_to_onnx(name):
    runtime = pytest.importorskip("onnxruntime")
    model, X, y, X_test, _ = case(name)
    small = ep.compress(model, X, y, max_nodes=30).model
    session = runtime.InferenceSession(ep.to_onnx(small, X).SerializeToString())
    (given,) = session.get_inputs()
    rows = X_test.to_numpy(float if "double" in given.type else np.float32)
    expected = output(small, X_test)
    answer = session.run(None, {given.name: rows})[-1]
    assert_allclose(answer.reshape(expected.shape), expected, rtol=1e-4, atol=1e-5)


def test_a_bare_xgboost_booster():
    xgb = pytest.importorskip("xgboost")
    X, y = data("gaps", "three")
    y = np.unique(y, return_inverse=True)[1]
    options = {"objective": "multi:softprob", "num_class": 3, "nthread": 1}
    booster = xgb.train(options, xgb.DMatrix(X[:TRAIN], y[:TRAIN]), 4)
    result = ep.compress(booster, X[:TRAIN], y[:TRAIN], max_nodes=60)
    right = result.model.predict(xgb.DMatrix(X[TRAIN:])).argmax(axis=1) == y[TRAIN:]
    figures = result.report(X[TRAIN:], y[TRAIN:]).to_dict()["compressed"]
    assert figures["score"]["value"] == pytest.approx(right.mean())
    assert figures["row_seconds"] > 0


def test_a_copy_stops_at_the_best_iteration():
    lgb = pytest.importorskip("lightgbm")
    X, y = data("gaps", "value")
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(X, y), 6)
    booster.best_iteration = 3
    copy = ep.compress(booster, X, y, max_nodes=10**6).model
    assert_array_equal(copy.predict(X), booster.predict(X))


def test_a_searched_pipeline_with_text_loads_without_ensprune(tmp_path):
    X, y = data("categories", "two")
    X["d"] = X.d.astype(object)
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["d"]
    steps = make_column_transformer(text, remainder="passthrough")
    pipeline = make_pipeline(steps, RandomForestClassifier(5, random_state=0))
    search = GridSearchCV(pipeline, {}, cv=2).fit(X[:TRAIN], y[:TRAIN])
    small = ep.compress(search, X[:TRAIN], y[:TRAIN], max_nodes=60).model
    assert small.score(X[TRAIN:], y[TRAIN:]) > 0.55
    (tmp_path / "saved").write_bytes(pickle.dumps((small, X)))
    script = (
        "import pickle, sys; sys.modules['ensprune'] = None\n"
        "model, X = pickle.load(open(sys.argv[1], 'rb')); print(*model.predict(X))"
    )
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path / "saved"], text=True)
    assert said.split() == list(small.predict(X))


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist])
def test_the_container_of_the_rows_does_not_matter(container):
    X, y = data("full", "value")
    X = X.to_numpy().clip(0)
    forest = RandomForestRegressor(3, max_depth=4, random_state=0).fit(X, y)
    one, other = (ep.compress(forest, rows, y, max_nodes=30) for rows in (X, container(X)))
    assert_array_equal(one.model.predict(X), other.model.predict(X))
    assert other.report().to_dict()["compressed"]["batch_rows"] == len(X)


@pytest.mark.parametrize("labels", [[False, True], [-1.0, 1.0], ["é", "a b"], [10**12, 5]])
def test_any_labels(labels):
    X = data("full", "two")[0]
    y = np.array(labels)[(X.a > 0).to_numpy(int)]
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    predicted = ep.compress(forest, X, y, max_nodes=9).model.predict(X)
    assert predicted.dtype == y.dtype
    assert (predicted == y).mean() > 0.9


@pytest.mark.parametrize("name", ["forest", "hist"])
def test_a_class_missing_from_the_rows(name):
    model, X, y, X_test, _ = case(name)
    small = ep.compress(model, X[y != 7], y[y != 7], max_nodes=50, imitate=False).model
    assert small.predict_proba(X_test).shape == (len(X_test), 3)
    assert_array_equal(small.classes_, model.classes_)


@pytest.mark.filterwarnings("error")
def test_a_forest_predicts_quietly_where_steps_give_data_frames():
    model, X, y, X_test, _ = case("forest")
    expected = ep.compress(model, X, y, max_nodes=30).model.predict_proba(X_test)
    with config_context(transform_output="pandas"):
        small = ep.compress(model, X, y, max_nodes=30).model
        assert_array_equal(small.predict_proba(X_test), expected)


def test_what_xgboost_offers_besides_trained_models():
    xgb = pytest.importorskip("xgboost")
    X, y = data("full", "value")
    for empty in (xgb.Booster(), xgb.XGBRegressor(n_estimators=0).fit(X, y)):
        with pytest.raises(ep.EnspruneError, match="has no trees"):
            ep.compress(empty, X, y, max_nodes=9)
    with pytest.raises(ep.EnspruneError, match="DMatrix has no predict method"):
        ep.compress(xgb.DMatrix(X), X, y, max_nodes=9)
