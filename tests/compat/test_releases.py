"""What was written against a release, or stored by it, keeps working."""

import json
import pickle
import shutil
from importlib import import_module

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from compat import compat_cases as cases
from sklearn.ensemble import StackingClassifier

import ensprune as ep

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

X_TEST, LABELS_TEST, _ = cases.rows(2)
PROSE = {"headline", "verdict", "notes", "warnings"}  # whose wording is free to change


class Release:
    """The folder of what one release stored."""

    def __init__(self, version):
        self.version = version
        self.folder = cases.HERE / version
        self.values = self.read("values")

    def read(self, name):
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def load(self, name):
        pytest.importorskip("numpy._core", reason="these pickles hold arrays of NumPy 2")
        return joblib.load(self.folder / name)

    def needs_its_own(self, library, installed):
        if installed.split(".")[:2] != self.values[library].split(".")[:2]:
            pytest.skip(f"this pickle holds objects of {library} {self.values[library]}")


RELEASES = [Release(version) for version in cases.RELEASES]
each_release = pytest.mark.parametrize("release", RELEASES, ids=cases.RELEASES)


def each_entry(file):
    """Run a test on every entry that any release has in one of its JSON files."""
    entries = [
        pytest.param(release, name, before, id=f"{release.version}-{name}")
        for release in RELEASES
        for name, before in release.read(file).items()
    ]
    return pytest.mark.parametrize(("release", "name", "before"), entries)


def needs_a_compiler():
    if not shutil.which("cc"):
        pytest.skip("this needs a C compiler")


def assert_still_holds(now, before, where="it"):
    """Every stored figure is there and the same, though more may have been added."""
    if isinstance(before, dict):
        for key in before.keys() - PROSE:
            assert key in now, f"{where} has lost {key}"
            assert_still_holds(now[key], before[key], f"{where}.{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), where
        for position, (ours, theirs) in enumerate(zip(now, before, strict=True)):
            assert_still_holds(ours, theirs, f"{where}[{position}]")
    elif isinstance(before, float):
        assert now == pytest.approx(before, rel=1e-5, nan_ok=True), where
    else:
        assert now == before, where


@pytest.fixture
def workspace(release, tmp_path, monkeypatch):
    cases.write_inputs(tmp_path)
    shutil.copytree(release.folder / "study", tmp_path / "study")
    shutil.copy(release.folder / "selection.json", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@each_release
def test_names(release):
    assert set(release.values["names"]) <= set(ep.__all__) & set(dir(ep))
    assert all(hasattr(ep, name) for name in release.values["names"])
    assert set(release.values["methods"]) <= set(ep.methods.available())


def test_results_keep_their_attributes():
    needs_a_compiler()
    paths = {path for release in RELEASES for path in release.values.get("attributes", [])}
    unset = {path for path in paths if cases.find(path) is None}
    assert unset == {"prune_result.tolerance_met", "compress_result.tolerance_met"}


@each_entry("signatures")
def test_old_calls_mean_the_same(release, name, before):
    if name.startswith(("code.", "compiled.")):
        needs_a_compiler()
    now = {entry["name"]: entry for entry in cases.parameters(cases.find(name))}
    old_order = [entry["name"] for entry in before if entry["positional"]]
    new_order = [key for key, entry in now.items() if entry["positional"]]
    assert new_order[: len(old_order)] == old_order
    for entry in before:
        current = now.pop(entry["name"])
        if "default" in entry:
            assert current["default"] == entry["default"]
    assert all("default" in added for added in now.values())


@each_entry("flags")
def test_flags(release, name, before):
    assert set(before) <= set(cases.flags(name))


@pytest.mark.parametrize("release", RELEASES[-1:], ids=cases.RELEASES[-1:])
@pytest.mark.parametrize(("name", "line"), cases.json_commands(cases.RELEASES[-1]).items())
def test_json_keys(name, line, workspace, quick_compression):
    if "model.c" in line:
        needs_a_compiler()
    if "model.onnx" in line:
        pytest.importorskip("onnxruntime")
    before = {key for release in RELEASES for key in release.read("json_keys").get(name, [])}
    assert before
    assert before - cases.json_keys(line) == set()


@pytest.mark.parametrize(("name", "key"), [("prune", "report"), ("compress", "compress_report")])
def test_report_keys(name, key):
    now = cases.results()[name].report(X_TEST, LABELS_TEST).to_dict()
    for release in RELEASES:
        assert cases.key_paths(release.values[key]) - cases.key_paths(now) == set()


@each_release
def test_a_selection_file_gives_the_same_blend(release, workspace):
    cases.run("select", "members", "--apply", "selection.json", "--proba", "-o", "blend.csv")
    blend = pd.read_csv("blend.csv")["probability_yes"][:8]
    np.testing.assert_allclose(blend, release.values["blend"])


@each_release
@pytest.mark.filterwarnings("ignore:The rows are too few")
@pytest.mark.parametrize(
    ("spec", "folder", "left", "whole"),
    [
        ("spec", "finished", 0, "finished/results.csv"),
        ("spec", "stopped", 1, "finished/results.csv"),
        ("searched", "searched", 1, "searched.csv"),
    ],
)
def test_a_study_resumes(release, spec, folder, left, whole, workspace):
    study = ep.run_study(f"study/{spec}.toml", output=f"study/{folder}", n_jobs=1)
    assert study.computed == left
    expected = pd.read_csv(release.folder / "study" / whole)
    pd.testing.assert_frame_equal(pd.read_csv(f"study/{folder}/results.csv"), expected)


class Anything:
    """Stands in for any class or function that a pickle names."""

    def __init__(self, *arguments):
        pass

    def __setstate__(self, state):
        pass

    def __setitem__(self, key, value):
        pass

    def extend(self, items):
        pass


def names_in(path):
    """The module and name of each class and function in a pickle, found without importing any."""
    names = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return Anything

    with path.open("rb") as file:
        Reader(file).load()
    return names


@each_release
def test_every_class_that_a_pickle_names_is_found(release):
    """This holds even for the pickles that need another version of scikit-learn."""
    names = {name for path in release.folder.glob("*.pkl") for name in names_in(path)}
    ours = [(module, name) for module, name in names if module.startswith("ensprune")]
    assert ours
    assert [
        (module, name) for module, name in ours if not hasattr(import_module(module), name)
    ] == []


@each_release
def test_pickled_estimators_predict_and_fit_again(release):
    classifier = release.load("classifier.pkl")
    regressor = release.load("regressor.pkl")
    assert isinstance(classifier, ep.PrunedClassifier)
    assert isinstance(regressor, ep.PrunedRegressor)
    np.testing.assert_allclose(classifier.predict_proba(X_TEST[:8]), release.values["classifier"])
    np.testing.assert_allclose(regressor.predict(X_TEST[:8]), release.values["regressor"])
    assert len(classifier.fit(X_TEST, LABELS_TEST).selection_.indices) == 2


@each_release
def test_a_pickled_pool_selection_and_method_work_together(release):
    pool = release.load("pool.pkl")
    selection = release.load("selection.pkl")
    method = release.load("method.pkl")
    assert isinstance(pool, ep.Pool)
    assert isinstance(selection, ep.Selection)
    assert list(selection.indices) == release.values["indices"]
    np.testing.assert_allclose(selection.weights, release.values["weights"])
    assert pool.score(selection) == pytest.approx(release.values["score"])
    np.testing.assert_allclose(selection.apply(pool.predictions), pool.combine(selection))
    assert method == ep.methods.Forward(diversity="disagreement", diversity_weight=0.3)
    assert list(ep.select(pool, method, size=2).indices) == release.values["method"]


@each_release
@pytest.mark.parametrize("name", ["report", "compress_report"])
def test_a_pickled_report_keeps_its_figures(release, name):
    report = release.load(f"{name}.pkl")
    assert isinstance(report, ep.Report)
    assert_still_holds(report.to_dict(), release.values[name])
    assert report.verdict.split()[0] in str(report)
    assert "<html" in report.to_html()


@each_entry("described")
def test_a_pickle_shows_what_it_did(release, name, before):
    modules = {module for module, _ in names_in(release.folder / f"{name}.pkl")}
    packages = {module.partition(".")[0] for module in modules}
    if "sklearn" in packages:
        release.needs_its_own("scikit-learn", sklearn.__version__)
    if "pandas" in packages:
        release.needs_its_own("pandas", pd.__version__)
    if name.startswith("c_"):
        needs_a_compiler()
    item = release.load(f"{name}.pkl")
    for each in item, pickle.loads(pickle.dumps(item)):
        assert_still_holds(cases.DESCRIPTIONS[name](each), before)
    assert str(item)


@each_release
def test_pickled_results(release):
    release.needs_its_own("scikit-learn", sklearn.__version__)
    pruned = release.load("prune_result.pkl")
    compressed = release.load("compress_result.pkl")
    for name, result in {"pruned": pruned, "compressed": compressed}.items():
        np.testing.assert_allclose(result.model.predict_proba(X_TEST[:8]), release.values[name])
        assert result.tolerance_met is None
    assert len(pruned.selection.indices) == 2
    assert compressed.n_nodes == release.values["n_nodes"]


@each_release
@pytest.mark.parametrize("name", ["trained", "pruned", "compressed"])
def test_a_saved_model_predicts_exports_and_compresses(release, name, workspace):
    release.needs_its_own("scikit-learn", sklearn.__version__)
    path = release.folder / f"{name}.joblib"
    printed = json.loads(cases.run("predict", path, "test.csv", "--proba", "--json"))
    np.testing.assert_allclose(printed["probabilities"][:8], release.values[name])
    model = joblib.load(path)
    assert isinstance(model, StackingClassifier) == (name == "compressed")
    X, labels, _ = cases.rows(0)
    assert ep.compress(model, X, labels, max_nodes=9).n_nodes <= 9
    pytest.importorskip("onnxruntime")
    assert ep.to_onnx(model, X_TEST).graph.node
