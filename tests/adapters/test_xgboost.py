import pickle

import numpy as np
import pytest
from adapters.booster_checks import FULL, TARGETS, X, check, cuts, frame
from numpy.testing import assert_allclose
from scipy import sparse

from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError

xgb = pytest.importorskip("xgboost")
from ensprune._adapters.xgboost.trees import XGBoostTrees  # noqa: E402

SMALL = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1}


def fit(target, rows=X, kind=None, **options):
    kind = kind or (xgb.XGBClassifier if target in ("two", "three") else xgb.XGBRegressor)
    return kind(**SMALL | options).fit(rows, TARGETS[target])


def count_nodes(model):
    booster = model if isinstance(model, xgb.Booster) else model.get_booster()
    return sum(tree.count("\n") for tree in booster.get_dump())


def agrees(model, rows=X):
    adapter = XGBoostTrees(model)
    check(adapter, model, rows, count_nodes, 2e-5)
    return adapter


@pytest.mark.parametrize(
    ("target", "options", "fits_mean"),
    [
        ("two", {}, True),
        ("two", {"scale_pos_weight": 3}, False),
        ("two", {"kind": xgb.XGBRFClassifier}, True),
        ("three", {}, True),
        ("three", {"objective": "multi:softmax"}, True),
        ("three", {"num_parallel_tree": 2, "subsample": 0.7}, True),
        ("three", {"booster": "dart", "rate_drop": 0.5}, True),
        ("value", {"tree_method": "exact", "gamma": 5}, True),  # leaves deleted nodes behind
        ("value", {"kind": xgb.XGBRFRegressor}, True),
        ("value", {"objective": "reg:absoluteerror"}, False),
        ("value", {"objective": "reg:pseudohubererror", "base_score": 5}, False),
        ("value", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}, False),
        ("positive", {"objective": "reg:squaredlogerror"}, False),
        ("positive", {"objective": "count:poisson"}, True),
        ("positive", {"objective": "reg:gamma"}, True),
        ("positive", {"objective": "reg:tweedie"}, True),
    ],
    ids=str,
)
def test_wrappers_and_boosters(target, options, fits_mean):
    model = fit(target, **options)
    assert agrees(model).promises.fits_mean == fits_mean
    adapter = agrees(model.get_booster())
    assert_allclose(
        adapter.output(model.get_booster(), X), adapter.output(model, X), rtol=1e-5, atol=1e-6
    )


def test_raw_logits_are_read_as_probabilities():
    booster = fit("two", objective="binary:logitraw").get_booster()
    adapter = agrees(booster)
    assert adapter.task.classes.tolist() == [0, 1]
    assert_allclose(
        adapter.trees.scores(adapter.encode(Table.of(X)))[:, 0],
        booster.predict(xgb.DMatrix(X)),
        atol=1e-5,
    )


def test_missing_marker_and_sparse_rows():
    agrees(fit("value", missing=0.0))
    agrees(fit("value", FULL))
    rows = sparse.csr_matrix(FULL)
    model = fit("value", rows)
    for form in (rows, rows.tocsc(), FULL, FULL.astype(int), FULL.tolist(), FULL - 1e-9):
        agrees(model, form)


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categories(one_hot):
    rows, y = frame()
    model = xgb.XGBClassifier(**SMALL, enable_categorical=True, max_cat_to_onehot=one_hot)
    adapter = agrees(model.fit(rows, y), rows)
    assert (adapter.trees.category_set >= 0).any()
    assert list(adapter.builder().build(adapter.trees).feature_names_in_) == list(rows)
    turned = rows.assign(
        town=rows.town.cat.reorder_categories(rows.town.cat.categories[::-1]),
        size=rows["size"].cat.set_categories([30, 5]),
    )
    agrees(model, turned)
    agrees(model.get_booster(), turned)
    agrees(model, np.column_stack([X[:, 0], np.arange(400) / 4 - 3, np.arange(400) % 5]))
    if hasattr(xgb.Booster, "get_categories"):
        unseen = rows.town.cat.rename_categories({"t1": "unseen"})
        with pytest.raises(InputError, match="could not predict on X"):
            adapter.encode(Table.of(rows.assign(town=unseen)))


def test_only_a_wrapper_stops_at_its_best_iteration():
    y = TARGETS["three"]
    model = xgb.XGBClassifier(n_estimators=99, learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    adapter = agrees(model)
    assert adapter.trees.n_trees == 3 * (model.best_iteration + 1)
    assert agrees(model.get_booster()).trees.n_trees == adapter.trees.n_trees + 9
    built = adapter.builder().build(adapter.trees)
    assert not hasattr(built, "best_iteration")
    assert not hasattr(built, "evals_result_")


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_built_models_are_ordinary(tmp_path, suffix):
    adapter = XGBoostTrees(fit("three", base_score=0.3))
    for trees in cuts(adapter.trees):
        built, scores = adapter.builder().build(trees), trees.scores(adapter.encode(Table.of(X)))
        assert b"ensprune" not in pickle.dumps(built)
        built.set_params(n_jobs=2).save_model(tmp_path / f"model.{suffix}")
        loaded = xgb.XGBClassifier()
        loaded.load_model(tmp_path / f"model.{suffix}")
        assert_allclose(loaded.predict(X, output_margin=True), scores, atol=1e-5)
        shares = built.get_booster().predict(xgb.DMatrix(X), pred_contribs=True)
        assert_allclose(shares.sum(axis=-1), scores, atol=1e-5)
        assert built.feature_importances_.sum() == pytest.approx(min(trees.n_trees, 1))


def test_an_intercept_far_from_base_score_is_kept():
    adapter = XGBoostTrees(fit("two"))
    trees = next(cuts(adapter.trees))
    trees.base[:] = 25
    margin = adapter.builder().build(trees).predict(X, output_margin=True)
    assert_allclose(margin, trees.scores(adapter.encode(Table.of(X)))[:, 0], rtol=1e-5)


def squared(y, predicted):
    return predicted - y, np.ones_like(y)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: fit("value", booster="gblinear", max_depth=None), "gblinear"),
        (lambda: fit("value", objective=squared), "custom objective"),
        (lambda: fit("positive", objective="survival:cox"), "survival:cox"),
        (lambda: fit("two", objective="binary:hinge"), "binary:hinge"),
        (lambda: fit("two", objective="binary:logitraw"), "logitraw.*get_booster"),
        (lambda: fit("two", kind=xgb.XGBRegressor, objective="binary:logistic"), "XGBRegressor"),
        (lambda: fit("three", multi_strategy="multi_output_tree"), "vector leaves"),
        (lambda: xgb.XGBRegressor(**SMALL).fit(X, FULL), "multi-output"),
    ],
)
def test_refusals(make, name):
    with pytest.raises(UnsupportedError, match=name):
        XGBoostTrees(make())


def test_bad_input():
    with pytest.raises(InputError, match="not fitted"):
        XGBoostTrees(xgb.XGBRegressor())
    model = fit("value")
    for parent in (model, model.get_booster()):
        with pytest.raises(InputError, match="could not predict on X"):
            XGBoostTrees(parent).encode(Table.of(X[:, :3]))
