"""What every adapter must answer, and what the jobs built on them promise."""

import ast
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from adapters.opened import Opened
from adapters.tree_cases import CASES, FEW, TRAIN, data, fitted
from optional import optional
from scipy import sparse
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

import ensprune as ep
from ensprune._adapters import columns, files
from ensprune._adapters.registry import ADAPTERS, adapter_for
from ensprune._adapters.sklearn.forest import Forest
from ensprune._adapters.tasks import classes_of, is_usable
from ensprune._adapters.writer import Writer
from ensprune._trees import SparseRows

# For each adapter: a module, a classifier in it, and what keeps that small and quiet.
SAMPLES = {
    "sklearn": ("sklearn.ensemble", "RandomForestClassifier", {}),
    "imblearn": ("imblearn.ensemble", "BalancedRandomForestClassifier", {}),
    "xgboost": ("xgboost", "XGBClassifier", {"n_jobs": 1}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"n_jobs": 1, "verbose": -1}),
    "catboost": ("catboost", "CatBoostClassifier", {"verbose": 0, "allow_writing_files": False}),
}
X, Y = data("full", "codes")
every_adapter = pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.package)


def sample(adapter, rows=X):
    module, name, options = SAMPLES[adapter.package]
    return getattr(optional(module), name)(**FEW, **options).fit(rows[:TRAIN], Y[:TRAIN])


@every_adapter
def test_an_adapter_knows_its_models(adapter):
    model = sample(adapter)
    assert adapter_for(model) is adapter
    assert is_usable(model)
    assert classes_of(model).tolist() == [0, 1, 2]
    assert columns.feature_names(model) == list(X)
    assert columns.feature_count(model) == 5
    assert not any(columns.column_kinds(model, 5).values())
    assert columns.feature_names(sample(adapter, X.to_numpy())) is None
    assert bool(adapter.family(model)) == bool(adapter.prunable)
    assert bool(adapter.trees(model)) == bool(adapter.compressible)


@every_adapter
def test_a_model_of_any_library_can_be_a_member(adapter):
    model = sample(adapter)
    small = ep.prune([model, model], X[TRAIN:], Y[TRAIN:], size=1, voting="hard").model
    assert small.predict(X).tolist() == np.ravel(model.predict(X)).tolist()


@pytest.mark.parametrize(
    ("adapter", "suffix"), [(one, suffix) for one in ADAPTERS for suffix in one.suffixes]
)
def test_a_librarys_own_file_is_read_back(adapter, suffix):
    model, path = sample(adapter), Path(f"model{suffix}")
    loaded = files.load(files.dumps(model, path), path)
    assert np.allclose(adapter.estimator(loaded).predict_proba(X), model.predict_proba(X))


def test_adapters_do_not_import_their_libraries():
    script = (
        "import sys, ensprune._adapters.tree_model\n"
        "sys.exit(any(name in sys.modules for name in sys.argv[1:]))"
    )
    subprocess.run([sys.executable, "-c", script, *SAMPLES.keys() - {"sklearn"}], check=True)


@pytest.mark.parametrize("adapter", [one for one in ADAPTERS if one.compressible])
def test_sparse_rows_stay_sparse(adapter):
    rows = sparse.csr_matrix(X.clip(0).to_numpy())
    model = sample(adapter, rows)
    opened = Opened(model)
    encoded = opened.encode(rows)
    assert isinstance(encoded, SparseRows)
    assert encoded.matrix.nnz == rows.nnz
    assert np.allclose(opened.trees.predict(encoded), model.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("name", ["forest-categories", "extra-categories"])
def test_a_forest_with_its_own_categories_is_pruned(name):
    model, rows = fitted(name)
    y = data(*CASES[name][1:3])[1]
    small = ep.prune(model, rows[TRAIN:], y[TRAIN:], "first", size=5).model
    assert np.allclose(small.predict_proba(rows), model.predict_proba(rows))
    assert columns.column_kinds(model, 5)[3][0] == "kind 0"


def test_the_likely_cause_of_a_misreading_is_named():
    opened = Opened(fitted("xgboost")[0])
    assert "trained on a sparse matrix, pass one" in opened.likely_misreading(X)
    assert "pass X.toarray()" in opened.likely_misreading(sparse.csr_matrix(X.to_numpy()))
    assert "Pass a DataFrame" in Opened(fitted("lightgbm")[0]).likely_misreading(X.to_numpy())
    assert "same columns as in training" in Opened(fitted("forest")[0]).likely_misreading(X)


@pytest.mark.parametrize("adapter", [one for one in ADAPTERS if one.compressible])
def test_a_timestamp_does_not_swamp_the_values(adapter):
    rows = X.assign(a=1.7e15 + 1e13 * X.a)
    model = sample(adapter, rows)
    assert np.abs(Opened(model).trees.value).max() < 10
    small = ep.compress(model, rows[:TRAIN], Y[:TRAIN], max_nodes=60).model
    assert np.mean(small.predict(rows) == model.predict(rows)) > 0.6


def test_compress_returns_no_model_that_differs_from_its_trees(monkeypatch):
    build = Writer.build
    monkeypatch.setattr(
        Writer, "build", lambda self, trees: build(self, replace(trees, base=trees.base + 0.01))
    )
    model, rows = fitted("gradient-huber")
    with pytest.raises(ep.EnspruneError, match="differs from its trees"):
        ep.compress(model, rows[:TRAIN], data("full", "value")[1][:TRAIN], max_nodes=20)


def test_compress_refuses_a_parent_that_it_reads_wrongly(monkeypatch):
    model, rows = fitted("gradient-huber")
    predict = type(model).predict
    monkeypatch.setattr(type(model), "predict", lambda self, X: predict(self, X) + (self is model))
    with pytest.raises(ep.EnspruneError, match="differs from its trees"):
        ep.compress(model, rows[:TRAIN], data("full", "value")[1][:TRAIN], max_nodes=20)


def test_prune_returns_no_model_that_differs_from_its_selection(monkeypatch):
    subset = Forest.subset
    monkeypatch.setattr(Forest, "subset", lambda self, _: subset(self, ep.Selection([3, 4])))
    with pytest.raises(ep.EnspruneError, match="differs from its selected members"):
        ep.prune(sample(ADAPTERS[0]), X[TRAIN:], Y[TRAIN:], "first", size=2)


def advice(call, *arguments, **options):
    with pytest.raises(ep.EnspruneError) as caught:
        call(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("module", "name", "options"),
    [
        ("sklearn.ensemble", "GradientBoostingRegressor", {"init": LinearRegression()}),
        ("xgboost", "XGBRegressor", {"booster": "gblinear"}),
        ("lightgbm", "LGBMRegressor", {"linear_tree": True, "verbose": -1}),
        ("lightgbm", "LGBMClassifier", {"pred_early_stop": True, "verbose": -1}),
    ],
)
def test_compress_is_not_advised_where_it_would_refuse(module, name, options):
    model = getattr(optional(module), name)(**FEW, **options).fit(X, Y)
    assert "Use compress" not in advice(ep.prune, model, X, Y)
    assert "into='sklearn'" in advice(ep.compress, model, X, Y, max_nodes=10)
    assert ep.compress(model, X, max_nodes=10, into="sklearn").n_nodes <= 10


def test_advice_between_prune_and_compress_can_be_followed():
    train, held_out = (X[:TRAIN], Y[:TRAIN]), (X[TRAIN:], Y[TRAIN:])
    forest = sample(ADAPTERS[0])
    neighbours = ensemble.BaggingClassifier(KNeighborsClassifier(), **FEW).fit(*train)
    for model in (forest, neighbours, [forest, forest]):
        assert "compress" in advice(ep.prune, model, *held_out, max_bytes=100)
        assert ep.compress(model, *train, max_nodes=10).n_nodes <= 10


def test_no_job_on_a_model_touches_the_warning_filters():
    """They belong to the whole process, so one thread would undo another's."""
    package = Path(ep.__file__).parent
    users = {
        function.name
        for folder in ("_adapters", "_compress", "_export", "_prune", "_trees")
        for path in (package / folder).rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(function, ast.FunctionDef) and "catch_warnings" in ast.unparse(function)
    }
    # Only the command line calls the first, and the second holds the lock on library calls.
    assert users == {"takes_arrays", "outputs"}
