"""What was written against release 0.1.0, or stored by it, keeps working."""

import json
import shutil
from operator import attrgetter

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from compat import compat_cases as cases
from sklearn.ensemble import StackingClassifier

import ensprune as ep

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def stored(name):
    return json.loads((cases.STORED / f"{name}.json").read_text())


def load(name):
    pytest.importorskip("numpy._core", reason="these pickles hold arrays of NumPy 2")
    return joblib.load(cases.STORED / name)


VALUES = stored("values")
X_TEST, LABELS_TEST, _ = cases.rows(2)
same_trees = pytest.mark.skipif(
    sklearn.__version__.split(".")[:2] != VALUES["scikit-learn"].split(".")[:2],
    reason=f"these pickles hold trees of scikit-learn {VALUES['scikit-learn']}",
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    cases.write_inputs(tmp_path)
    shutil.copytree(cases.STORED / "study", tmp_path / "study")
    shutil.copy(cases.STORED / "selection.json", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_names():
    assert set(VALUES["names"]) <= set(ep.__all__) & set(dir(ep))
    assert all(hasattr(ep, name) for name in VALUES["names"])
    assert set(VALUES["methods"]) <= set(ep.methods.available())


@pytest.mark.parametrize(("name", "before"), stored("signatures").items())
def test_old_calls_mean_the_same(name, before):
    now = {entry["name"]: entry for entry in cases.parameters(attrgetter(name)(ep))}
    old_order = [entry["name"] for entry in before if entry["positional"]]
    new_order = [key for key, entry in now.items() if entry["positional"]]
    assert new_order[: len(old_order)] == old_order
    for entry in before:
        current = now.pop(entry["name"])
        if "default" in entry:
            assert current["default"] == entry["default"]
    assert all("default" in added for added in now.values())


@pytest.mark.parametrize(("command", "before"), stored("flags").items())
def test_flags(command, before):
    assert set(before) <= set(cases.flags(command))


@pytest.mark.parametrize(("name", "before"), stored("json_keys").items())
def test_json_keys(name, before, workspace):
    assert set(before) - cases.json_keys(cases.JSON_COMMANDS[name]) == set()


def test_report_keys():
    results = cases.results()
    for name, key in [("prune", "report"), ("compress", "compress_report")]:
        now = results[name].report(X_TEST, LABELS_TEST).to_dict()
        assert cases.key_paths(VALUES[key]) - cases.key_paths(now) == set()


def test_a_selection_file_gives_the_same_blend(workspace):
    cases.run("select", "members", "--apply", "selection.json", "--proba", "-o", "blend.csv")
    np.testing.assert_allclose(pd.read_csv("blend.csv")["probability_yes"][:8], VALUES["blend"])


@pytest.mark.parametrize(("name", "left"), [("finished", 0), ("stopped", 1)])
def test_a_study_resumes(name, left, workspace):
    study = ep.run_study("study/spec.toml", output=f"study/{name}", n_jobs=1)
    assert study.computed == left
    expected = pd.read_csv(cases.STORED / "study/finished/results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(f"study/{name}/results.csv"), expected)


def test_pickled_estimators_predict_and_fit_again():
    classifier = load("classifier.pkl")
    regressor = load("regressor.pkl")
    assert isinstance(classifier, ep.PrunedClassifier)
    assert isinstance(regressor, ep.PrunedRegressor)
    np.testing.assert_allclose(classifier.predict_proba(X_TEST[:8]), VALUES["classifier"])
    np.testing.assert_allclose(regressor.predict(X_TEST[:8]), VALUES["regressor"])
    assert len(classifier.fit(X_TEST, LABELS_TEST).selection_.indices) == 2


def test_a_pickled_pool_selection_and_method_work_together():
    pool = load("pool.pkl")
    selection = load("selection.pkl")
    method = load("method.pkl")
    assert isinstance(pool, ep.Pool)
    assert isinstance(selection, ep.Selection)
    assert list(selection.indices) == VALUES["indices"]
    np.testing.assert_allclose(selection.weights, VALUES["weights"])
    assert pool.score(selection) == pytest.approx(VALUES["score"])
    assert method == ep.methods.Forward(diversity="disagreement", diversity_weight=0.3)
    assert list(ep.select(pool, method, size=2).indices) == VALUES["method"]


@pytest.mark.parametrize("name", ["report", "compress_report"])
def test_a_pickled_report_keeps_its_figures(name):
    report = load(f"{name}.pkl")
    assert isinstance(report, ep.Report)
    figures = json.loads(json.dumps(report.to_dict()))
    assert cases.key_paths(VALUES[name]) <= cases.key_paths(figures)
    assert VALUES[name]["whole"].items() <= figures["whole"].items()
    assert report.verdict.split()[0] in str(report)
    assert "<html" in report.to_html()


@same_trees
def test_pickled_results():
    pruned = load("prune_result.pkl")
    compressed = load("compress_result.pkl")
    np.testing.assert_allclose(pruned.model.predict_proba(X_TEST[:8]), VALUES["pruned"])
    np.testing.assert_allclose(compressed.model.predict_proba(X_TEST[:8]), VALUES["compressed"])
    assert len(pruned.selection.indices) == 2
    assert compressed.n_nodes == VALUES["n_nodes"]
    assert pruned.tolerance_met is None
    assert compressed.tolerance_met is None


@same_trees
@pytest.mark.parametrize("name", ["trained", "pruned", "compressed"])
def test_a_saved_model_predicts_exports_and_compresses(name, workspace):
    path = cases.STORED / f"{name}.joblib"
    printed = json.loads(cases.run("predict", path, "test.csv", "--proba", "--json"))
    np.testing.assert_allclose(printed["probabilities"][:8], VALUES[name])
    model = joblib.load(path)
    assert isinstance(model, StackingClassifier) == (name == "compressed")
    X, labels, _ = cases.rows(0)
    assert ep.compress(model, X, labels, max_nodes=9).n_nodes <= 9
    pytest.importorskip("onnxruntime")
    assert ep.to_onnx(model, X_TEST).graph.node
