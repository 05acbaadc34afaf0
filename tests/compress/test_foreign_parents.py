"""Parents without scikit-learn's interface. `make test-automl` installs the rarer ones."""

import ctypes

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

import ensprune as ep

X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
VALUES = (2 * X.a + X.b.abs()).to_numpy()
LABELS = np.where(VALUES > 1, "yes", "no")
FOREST = RandomForestClassifier(10, random_state=0).fit(X, LABELS)


def assert_learned(parent, y, **options):
    result = ep.compress(parent, X, y, max_nodes=80, **options)
    assert result.n_nodes <= 80
    assert result.model.score(X, y) > 0.9
    assert f"{result.n_nodes}" in str(result.report())
    return result


@pytest.mark.parametrize(
    ("function", "y"),
    [
        (FOREST.predict, LABELS),
        (FOREST.predict_proba, LABELS),
        (lambda rows: FOREST.predict_proba(rows)[:, 1], LABELS),
        (lambda rows: 2 * rows.a + rows.b.abs(), VALUES),
    ],
)
def test_a_function_of_rows(function, y):
    assert_learned(function, y)


def test_whole_numbers_may_be_labels_or_values_and_the_error_says_how_to_tell():
    with pytest.raises(ep.EnspruneError, match="metric"):
        ep.compress(lambda rows: (rows.a > 0) + 2 * (rows.b > 0), X, max_nodes=20)


@pytest.mark.parametrize("form", ["file", "model", "session"])
def test_onnx(form, tmp_path):
    onnx = pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    path = tmp_path / "model.onnx"
    onnx.save(ep.to_onnx(FOREST, X), path)
    parent = {"file": str, "model": onnx.load, "session": onnxruntime.InferenceSession}[form](path)
    assert list(assert_learned(parent, LABELS).model.classes_) == ["no", "yes"]


@pytest.mark.filterwarnings("ignore")
def test_mlflow(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    mlflow.sklearn.save_model(
        FOREST, tmp_path / "model", pip_requirements=[], serialization_format="cloudpickle"
    )
    assert_learned(mlflow.pyfunc.load_model(str(tmp_path / "model")), LABELS)
    assert_learned(tmp_path / "model", LABELS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("task", "y"), [("classification", LABELS), ("regression", VALUES)])
def test_flaml(task, y):
    automl = pytest.importorskip("flaml").AutoML()
    automl.fit(X, pd.Series(y), task=task, max_iter=12, estimator_list=["rf"], verbose=0)
    assert_learned(automl, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("y", [LABELS, VALUES])
def test_autogluon(y, tmp_path):
    tabular = pytest.importorskip("autogluon.tabular")
    predictor = tabular.TabularPredictor("y", path=tmp_path / "models", verbosity=0)
    predictor.fit(X.assign(y=y), hyperparameters={"RF": {"n_estimators": 20}})
    assert_learned(predictor, y)


def test_a_function_may_squeeze_its_answers_and_hold_what_cannot_be_pickled():
    class Native:
        def __init__(self):
            self.handle = ctypes.pointer(ctypes.c_int(1))

        def __call__(self, rows):
            return np.squeeze((2 * rows.a + rows.b.abs()).to_numpy())

    assert_learned(Native(), VALUES)


@pytest.mark.filterwarnings("ignore:The model is imitated")
def test_a_metric_of_values_makes_a_function_a_regressor():
    result = ep.compress(lambda rows: expit(rows.a), X, X.a > 0, max_nodes=9, metric="r2")
    assert not hasattr(result.model, "classes_")


@pytest.mark.parametrize(
    ("y", "cause"),
    [(np.ones(400, int), "2 probabilities"), (pd.Series(LABELS).mask(X.index == 5), "row 5")],
)
def test_probabilities_are_never_given_to_guessed_classes(y, cause):
    with pytest.raises(ep.EnspruneError, match=cause):
        ep.compare(FOREST.predict_proba, FOREST.predict_proba, X, y)


def test_onnx_columns_with_other_names_are_not_taken_by_position():
    pytest.importorskip("onnxruntime")
    with pytest.raises(ep.EnspruneError, match="'c'"):
        ep.compress(ep.to_onnx(FOREST, X), X.rename(columns={"c": "d"}), LABELS, max_nodes=9)
