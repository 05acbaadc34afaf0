import pickle

import numpy as np
import pandas as pd
import pytest
from adapters.booster_checks import FULL, TARGETS, X, check, cuts, frame
from numpy.testing import assert_allclose
from scipy import sparse

import ensprune as ep
from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError

lgb = pytest.importorskip("lightgbm")
from ensprune._adapters.lightgbm.trees import LightGBMTrees  # noqa: E402

SMALL = {"n_estimators": 6, "num_leaves": 10, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}


def fit(target, rows=X, kind=None, **options):
    kind = kind or (lgb.LGBMClassifier if target in ("two", "three") else lgb.LGBMRegressor)
    return kind(**SMALL | options).fit(rows, TARGETS[target])


def count_nodes(model):
    trees = getattr(model, "booster_", model).dump_model()["tree_info"]
    return sum(2 * tree["num_leaves"] - 1 for tree in trees)


def agrees(model, rows=X):
    adapter = LightGBMTrees(model)
    check(adapter, model, rows, count_nodes, 1e-12)
    return adapter


@pytest.mark.parametrize(
    ("target", "options", "fits_mean"),
    [
        ("two", {}, True),
        ("two", {"sigmoid": 0.7}, True),
        ("two", {"is_unbalance": True}, False),
        ("two", {"scale_pos_weight": 3}, False),
        ("three", {}, True),
        ("three", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, True),
        ("three", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}, True),
        ("value", {}, True),
        ("value", {"boosting_type": "rf", "colsample_bytree": 0.6}, True),
        *[("value", {"objective": name}, False) for name in ("l1", "huber", "fair", "mape")],
        ("value", {"objective": "quantile", "alpha": 0.8}, False),
        *[("positive", {"objective": name}, True) for name in ("poisson", "gamma", "tweedie")],
    ],
    ids=str,
)
def test_wrappers_and_boosters(target, options, fits_mean):
    model = fit(target, **options)
    assert (
        agrees(model).promises.fits_mean == agrees(model.booster_).promises.fits_mean == fits_mean
    )


def test_labels_and_class_weights():
    y = np.array(["b", "c", "a"])[TARGETS["three"]]
    model = lgb.LGBMClassifier(**SMALL, class_weight="balanced").fit(X, y)
    adapter = agrees(model)
    assert adapter.task.classes.tolist() == ["a", "b", "c"]
    assert not adapter.promises.fits_mean
    assert (adapter.builder().build(adapter.trees).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("options", [{}, {"zero_as_missing": True}, {"use_missing": False}])
@pytest.mark.parametrize("training", [X, FULL])
def test_missing_types_and_forms_of_rows(training, options):
    model = fit("value", training, **options)
    tiny = np.where(X == 0, -float(np.float32(1e-35)), X)
    forms = X, tiny, X.astype(np.float32), FULL.astype(int), X.tolist(), sparse.csr_matrix(X)
    for form in forms:
        agrees(model, form)


@pytest.mark.parametrize("options", [{}, {"max_cat_to_onehot": 100}, {"zero_as_missing": True}])
def test_categories(options):
    rows, y = frame()
    model = lgb.LGBMClassifier(**SMALL, min_data_per_group=2, cat_smooth=1, **options).fit(rows, y)
    adapter = agrees(model, rows)
    assert (adapter.trees.category_set >= 0).any()
    assert adapter.builder().build(adapter.trees).feature_name_ == list(rows)
    town = rows.town.cat.reorder_categories(rows.town.cat.categories[::-1])
    agrees(model, rows.assign(town=town.cat.rename_categories({"t1": "new"})))
    codes = np.column_stack([X[:, 0], np.arange(400) / 4 - 3, np.arange(400) % 9 / 2 - 1])
    agrees(model.booster_, codes)


def test_early_stopping():
    y = TARGETS["three"]
    booster = lgb.train(
        {"objective": "multiclass", "num_class": 3, "learning_rate": 1, "verbose": -1, "n_jobs": 1},
        lgb.Dataset(X[:200], y[:200]),
        valid_sets=[lgb.Dataset(X[200:], y[200:])],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert agrees(booster).trees.n_trees == 3 * booster.best_iteration < booster.num_trees()
    model = lgb.LGBMClassifier(**SMALL | {"n_estimators": 99}, learning_rate=1)
    stop = lgb.early_stopping(3, verbose=False)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], callbacks=[stop])
    adapter = agrees(model)
    built = adapter.builder().build(adapter.trees)
    assert model.best_iteration_ > 0
    assert not built.best_iteration_
    assert not built.evals_result_


def test_built_models_are_ordinary(tmp_path):
    adapter = LightGBMTrees(fit("three"))
    for trees in cuts(adapter.trees):
        built, scores = adapter.builder().build(trees), trees.scores(adapter.encode(Table.of(X)))
        assert b"ensprune" not in pickle.dumps(built)
        built.booster_.save_model(tmp_path / "model.txt")
        loaded = lgb.Booster(model_file=tmp_path / "model.txt")
        assert_allclose(loaded.predict(X, raw_score=True), scores, atol=1e-12)
        shares = built.predict(X, pred_contrib=True).reshape(len(X), 3, -1)
        assert_allclose(shares.sum(axis=-1), scores, atol=1e-12)
        assert built.feature_importances_.sum() == (trees.right >= 0).sum()


def test_a_model_without_splits():
    model = fit("three", min_child_samples=999)
    adapter = LightGBMTrees(model)
    assert_allclose(adapter.trees.predict(adapter.encode(Table.of(X))), model.predict_proba(X))
    assert_allclose(adapter.builder().build(adapter.trees).predict_proba(X), model.predict_proba(X))


def squared(y, predicted):
    return predicted - y, np.ones_like(y)


def read_in_two_ways():
    first = fit("value", zero_as_missing=True)
    return lgb.LGBMRegressor(**SMALL).fit(X, TARGETS["value"], init_model=first)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: fit("value", linear_tree=True), "linear_tree"),
        (lambda: fit("value", reg_sqrt=True), "reg_sqrt"),
        (lambda: fit("value", objective=squared), "custom objective"),
        (lambda: fit("two", kind=lgb.LGBMRegressor, objective="binary"), "LGBMRegressor"),
        (read_in_two_ways, "two ways"),
    ],
)
def test_refusals(make, name):
    with pytest.raises(UnsupportedError, match=name):
        LightGBMTrees(make())


def test_bad_input():
    with pytest.raises(InputError, match="not fitted"):
        LightGBMTrees(lgb.LGBMRegressor())
    model = fit("value")
    for parent in (model, model.booster_):
        with pytest.raises(InputError, match="could not predict on X"):
            LightGBMTrees(parent).encode(Table.of(X[:, :3]))


@pytest.mark.parametrize("bare", [False, True])
def test_reordered_columns_are_refused_wherever_rows_are_given(bare):
    table, y = pd.DataFrame(X).add_prefix("column "), TARGETS["value"]
    model, reordered = fit("value", table), table[table.columns[::-1]]
    model = model.booster_ if bare else model
    result = ep.compress(model, table, y, max_nodes=10_000)
    for call in (
        lambda: ep.compress(model, reordered, y, max_nodes=20),
        lambda: ep.compress(model, table, y, tolerance=0.1, validation=(reordered, y)),
        lambda: result.report(reordered, y),
        lambda: ep.make_pool([model], reordered, y),
    ):
        with pytest.raises(InputError, match="another order: 'column_0'"):
            call()
