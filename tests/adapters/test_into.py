"""Compression into another library: the rows are read as the parent read them, or it is refused."""

import warnings

import numpy as np
import pandas as pd
import pytest
from adapters.new_trees import random_trees
from adapters.tree_cases import TRAIN, data, fitted
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from scipy import sparse
from sklearn import ensemble as en
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ensprune as ep
from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._cli import main
from ensprune._compress.job import open_job
from ensprune._io.models import save_model
from ensprune._table import Table

lightgbm = optional("lightgbm")
xgboost = optional("xgboost")
KINDS = {"lightgbm": "LGBM", "xgboost": "XGB", "sklearn": "HistGradientBoosting"}
# One model for each way of reading rows. The differential test draws the others.
READINGS = [
    "pipeline",
    "forest-categories",
    "hist-poisson",
    "xgboost-categories",
    "lightgbm-zero",
    "lightgbm",
    "lightgbm-share",
    "catboost-leafwise",
]
QUIET = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
relabelling = pytest.mark.filterwarnings("ignore:XGBoost cannot hold the labels")


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def forest(target="three", columns="gaps"):
    X, y = data(columns, target)
    kind = en.RandomForestRegressor if target == "value" else en.RandomForestClassifier
    return kind(8, random_state=0).fit(X, y), X, y


@relabelling
@pytest.mark.parametrize("into", KINDS)
@pytest.mark.parametrize("name", READINGS)
def test_any_trees_route_rows_as_they_would_in_the_parent(name, into):
    model, X = fitted(name)
    X = X[:TRAIN] if into == "xgboost" else X  # It refuses a category that it never saw.
    if (name, into) == ("lightgbm-zero", "sklearn"):
        with pytest.raises(ep.EnspruneError, match="cannot read 0 as a missing value"):
            open_job(model, Table.of(X), into)
        return
    job = open_job(model, Table.of(X[:TRAIN]), into)
    rows = job.writer.encode(Table.of(X))
    trees = random_trees(job, rows, np.random.default_rng(0))
    assert_allclose(answers(job.writer.build(trees), X), trees.predict(rows), 2e-5, 2e-5)


@relabelling
@pytest.mark.parametrize(
    ("into", "target"),
    [("lightgbm", "three"), ("xgboost", "value"), ("sklearn", "two")],
)
def test_the_result_is_an_ordinary_estimator(into, target):
    parent, X, y = forest(target)
    result = ep.compress(parent, X, y, max_nodes=90, into=into)
    small = result.model
    assert type(small).__name__ == KINDS[into] + (
        "Regressor" if target == "value" else "Classifier"
    )
    assert 45 < n_nodes(small) == result.n_nodes <= 90
    names = small.feature_name_ if into == "lightgbm" else small.feature_names_in_
    assert list(names) == list(X)
    assert np.corrcoef(answers(small, X).ravel(), answers(parent, X).ravel())[0, 1] > 0.6
    contributions = optional("shap").TreeExplainer(small)(X)
    scores = {
        "lightgbm": lambda: small.predict(X, raw_score=True),
        "xgboost": lambda: small.predict(X, output_margin=True),
        "sklearn": lambda: small._raw_predict(X).squeeze(),
    }[into]()
    assert_allclose(contributions.values.sum(axis=1) + contributions.base_values, scores, atol=1e-4)
    treelite = optional("treelite")
    imported = {
        "lightgbm": lambda: treelite.frontend.from_lightgbm(small.booster_),
        "xgboost": lambda: treelite.frontend.from_xgboost(small.get_booster()),
        "sklearn": lambda: treelite.sklearn.import_model(small),
    }[into]()
    theirs = treelite.gtil.predict(imported, X.to_numpy(), nthread=1).squeeze()
    assert_allclose(theirs, answers(small, X)[:, 1] if target == "two" else answers(small, X), 1e-4)


def test_xgboost_gives_the_mapping_of_labels():
    parent, X, y = forest()
    with pytest.warns(ep.EnspruneWarning, match="predicts 0 for -1, 1 for 7, 2 for 30"):
        result = ep.compress(parent, X[:TRAIN], y[:TRAIN], max_nodes=90, into="xgboost")
    accuracy = np.mean(parent.classes_[result.model.predict(X[TRAIN:])] == y[TRAIN:])
    assert accuracy > 0.4
    assert f"{accuracy:.4f}" in str(result.report(X[TRAIN:], y[TRAIN:]))


def test_bytes_are_counted_on_the_result():
    parent, X, y = forest("two")
    small = ep.compress(parent, X, y, max_bytes=12_000, into="lightgbm").model
    assert 9000 < pickled_size(small) <= 12_000


@relabelling
@pytest.mark.parametrize("into", KINDS)
@pytest.mark.parametrize("name", ["forest-value", "hist", "catboost"])
def test_a_parent_within_the_limits_is_converted_exactly(name, into):
    model, X = fitted(name)
    small = ep.compress(model, X[:TRAIN], max_nodes=10**5, into=into).model
    assert type(small).__name__.startswith(KINDS[into])
    assert_allclose(answers(small, X[:TRAIN]), answers(model, X[:TRAIN]), 1e-5, 1e-6)


def test_a_forests_probabilities_cannot_be_converted_exactly():
    X, y = data("gaps", "two")
    parent = en.RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, y)
    with pytest.warns(ep.EnspruneWarning, match="cannot be converted exactly"):
        small = ep.compress(parent, X, max_nodes=60, into="lightgbm").model
    assert np.mean(small.predict(X) == parent.predict(X)) > 0.9


@pytest.mark.parametrize("into", KINDS)
def test_constraints_hold_and_are_recorded(into):
    X, y = data("known categories", "value")
    options = {
        "monotone_constraints": [1, -1, 0, 0, 0],
        "interaction_constraints": [[0, 3], [1, 2]],
    }
    parent = lightgbm.LGBMRegressor(**QUIET | options | {"n_estimators": 20}).fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=80, into=into).model
    step = small.predict(X.assign(b=X.b + 1)) - small.predict(X)
    assert step.max() <= 1e-4
    elsewhere = X.assign(a=X.a.to_numpy()[::-1])
    assert_allclose(
        small.predict(elsewhere.assign(b=X.b + 1)) - small.predict(elsewhere), step, atol=1e-4
    )
    parent = open_job(small, Table.of(X), None).parent
    positions = parent.inner.positions
    monotone = parent.promises.monotone[np.argsort(positions)]
    groups = [set(positions[list(group)]) for group in parent.promises.interactions]
    assert_array_equal(monotone, options["monotone_constraints"])
    assert groups[:2] == [{0, 3}, {1, 2}]


@pytest.mark.parametrize("into", KINDS)
@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_sparse_rows(absent, into):
    X, y = data("full", "value")
    X = sparse.csr_matrix(X.where(X.abs() > 0.5, 0))
    kind = en.RandomForestRegressor if absent == "zero" else xgboost.XGBRegressor
    parent = kind(n_estimators=3, random_state=0, n_jobs=1).fit(X, y)
    if into == "sklearn":
        with pytest.raises(ep.EnspruneError, match="takes no sparse rows"):
            ep.compress(parent, X, max_nodes=10**5, into=into)
        return
    small = ep.compress(parent, X, max_nodes=10**5, into=into).model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # LightGBM makes up names for its columns.
        assert_allclose(small.predict(X), parent.predict(X), 1e-5)


def test_a_pipelines_sparse_rows_are_filled_in_for_scikit_learn():
    X = pd.DataFrame({"kind": np.resize(list("abcdefg"), 140)})
    y = X.kind.isin(["a", "d"])
    parent = make_pipeline(OneHotEncoder(), en.RandomForestClassifier(9, random_state=0)).fit(X, y)
    assert ep.compress(parent, X, y, max_nodes=20, into="sklearn").model.score(X, y) == 1


def test_text_that_only_the_parent_can_take_is_numbered_by_a_step():
    X, y = data("known categories", "two")
    X = X.astype({"d": object})
    parent = en.HistGradientBoostingClassifier(max_iter=20, categorical_features=["d"]).fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=60, into="lightgbm").model
    assert type(small[-1]) is lightgbm.LGBMClassifier
    assert small.score(X, y) > 0.8


def test_refusals():
    X, y = data("full", "value")
    marked = xgboost.XGBRegressor(n_estimators=3, missing=-999, n_jobs=1).fit(X, y)
    with pytest.raises(ep.EnspruneError, match="cannot read -999 as a missing value"):
        ep.compress(marked, X, y, max_nodes=20, into="lightgbm")
    assert ep.compress(marked, X, y, max_nodes=20, into="xgboost").model.missing == -999
    with pytest.raises(ep.EnspruneError, match="Did you mean 'lightgbm'"):
        ep.compress(marked, X, y, max_nodes=20, into="lightgb")
    X["a"] += 1e9
    precise = lightgbm.LGBMRegressor(**QUIET).fit(X, y)
    with pytest.raises(ep.EnspruneError, match="merges values in column 'a'"):
        ep.compress(precise, X, y, max_nodes=20, into="xgboost")


@pytest.mark.parametrize("name", ["small.txt", "small.json"])
def test_the_output_implies_its_library(name, tmp_path):
    parent, X, y = forest("codes")
    save_model(parent, tmp_path / "forest.joblib")
    X.assign(label=y).to_csv(tmp_path / "train.csv", index=False)
    files = [str(tmp_path / one) for one in ("forest.joblib", "train.csv", name, "out.csv")]
    assert main(["compress", *files[:2], "--max-nodes", "90", "-o", files[2]]) == 0
    assert main(["predict", files[2], files[1], "-o", files[3]]) == 0
    assert np.mean(pd.read_csv(files[3]).iloc[:, 0] == y) > 0.6
