"""What is particular to CatBoost: its statistics of categories, and its files."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from adapters.new_trees import random_trees
from adapters.opened import Opened
from numpy.testing import assert_allclose
from optional import optional

import ensprune as ep
from ensprune._adapters.catboost import to_file_bytes
from ensprune._cli import main
from ensprune._io.models import load_model

catboost = optional("catboost")
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
RNG = np.random.default_rng(0)
X = pd.DataFrame({
    "shop": RNG.choice([f"shop {i}" for i in range(12)], 1200),
    "price": np.where(RNG.random(1200) < 0.2, np.nan, RNG.normal(size=1200)),
    "paid": RNG.choice(["cash", "card"], 1200),
    "floor": RNG.integers(6, size=1200),
    "age": RNG.normal(size=1200),
})  # fmt: skip
CATEGORIES = ["shop", "paid", "floor"]
SIGNAL = (
    (X.shop < "shop 4") * (X.floor % 2) + 1.0 * X.price.isna() + (X.paid == "cash") * (X.age > 0)
)
Y = np.array(["no", "some", "many"])[SIGNAL.clip(0, 2).astype(int)]
NEW = X[900:].assign(shop=X.shop[900:].where(X.age < 1, "unseen"))


@cache
def parent(policy="SymmetricTree", classes=3):
    options = {"grow_policy": policy, "cat_features": CATEGORIES, "max_ctr_complexity": 3}
    model = catboost.CatBoostClassifier(40, 0.3, 4, **options, **QUIET)
    return model.fit(X[:900], Y[:900] if classes == 3 else Y[:900] == "no")


@pytest.mark.parametrize(
    ("policy", "classes"), [("SymmetricTree", 3), ("SymmetricTree", 2), ("Lossguide", 2)]
)
def test_splits_on_categories_are_read_and_written(policy, classes):
    model = parent(policy, classes)
    opened = Opened(model)
    rows = opened.encode(NEW[NEW.columns[::-1]])
    assert_allclose(opened.trees.predict(rows), model.predict_proba(NEW), atol=1e-12)
    trees = random_trees(opened, rows, RNG, n_trees=12)
    built = opened.build(trees)
    assert_allclose(built.predict_proba(NEW), trees.predict(rows), atol=1e-12)
    assert built.classes_.tolist() == model.classes_.tolist()


def test_the_result_drops_the_tables_that_it_does_not_use():
    result = ep.compress(parent(), X[:900], Y[:900], max_nodes=60)
    small = result.model
    assert type(small) is catboost.CatBoostClassifier
    assert small.n_features_in_ == 5
    assert small.score(X[900:], Y[900:]) > 0.9
    before, after = (to_file_bytes(model, "json").count(b"hash_map") for model in (parent(), small))
    assert 0 < after < before
    assert "Compressed" in str(result.report(X[900:], Y[900:]))


@pytest.mark.parametrize("mode", ["Min", "Max"])
def test_missing_values_can_be_set_apart(mode):
    rows = X[["price", "age"]]
    model = catboost.CatBoostRegressor(20, 0.5, nan_mode=mode, **QUIET).fit(
        rows, 1.0 * X.price.isna()
    )
    for into in (None, "sklearn"):
        small = ep.compress(model, rows, max_nodes=3, into=into).model
        assert_allclose(small.predict(rows), X.price.isna(), atol=0.05)


def test_monotone_constraints_hold():
    rows = X[["price", "age"]].fillna(0)
    model = catboost.CatBoostRegressor(20, monotone_constraints=[0, 1], **QUIET).fit(
        rows, np.sin(3 * X.age)
    )
    assert Opened(model).promises.monotone.tolist() == [0, 1]


def test_an_export_names_the_column_and_its_advice_works():
    for export in (ep.to_c, ep.to_onnx):
        with pytest.raises(ep.EnspruneError, match=r"column 'shop'.*into='lightgbm'"):
            export(parent(), X)
    optional("lightgbm")
    optional("onnxruntime")
    small = ep.compress(parent(), X[:900], Y[:900], max_nodes=150, into="lightgbm").model
    assert small.score(X[900:], Y[900:]) > 0.9
    assert ep.to_onnx(small, X[:50]).graph.output


def test_cbm_files_keep_their_labels(tmp_path):
    files = [str(tmp_path / name) for name in ("big.cbm", "train.csv", "small.cbm", "out.csv")]
    parent().save_model(files[0])
    X.assign(label=Y).to_csv(files[1], index=False)
    assert main(["compress", *files[:2], "--max-nodes", "60", "-o", files[2]]) == 0
    assert main(["predict", files[2], files[1], "-o", files[3]]) == 0
    small = catboost.CatBoostClassifier().load_model(files[2])
    assert pd.read_csv(files[3]).iloc[:, 0].tolist() == small.predict(X).ravel().tolist()
    (tmp_path / "small.cbm").write_bytes((tmp_path / "big.cbm").read_bytes()[:5000])
    assert main(["predict", files[2], files[1]]) != 0


NUMBERS = X[["floor", "age"]]
VALUE = X.floor / 3 + X.age


def regressor(rows=NUMBERS, target=VALUE, **options):
    return catboost.CatBoostRegressor(20, 0.3, 3, **options, **QUIET).fit(rows, target)


def without(model, *names):
    for name in names:
        del model.get_metadata()[name]
    return model


def trained(loss, target):
    pool = catboost.Pool(NUMBERS, target, group_id=np.arange(1200) // 10)
    return catboost.train(pool, {"loss_function": loss, "iterations": 20, "depth": 3, **QUIET})


ORDINARY = {
    "older": lambda: without(regressor(), "output_options"),
    "no parameters": lambda: without(regressor(), "output_options", "params"),
    "sum": lambda: catboost.sum_models([regressor(), regressor(random_seed=1)], [0.5, 0.5]),
    "sum of two losses": lambda: catboost.sum_models([regressor(), regressor(loss_function="MAE")]),
    "sum of counts": lambda: catboost.sum_models([trained("Poisson", X.floor)] * 2),
    "sum of classifiers": lambda: catboost.sum_models([trained("Logloss", VALUE > 1)] * 2),
    "ranker": lambda: trained("PairLogit", (VALUE > 1) * 1),
    "focal": lambda: trained("Focal:focal_alpha=0.5;focal_gamma=2", (VALUE > 1) * 1),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_models_compress_and_so_do_their_files(kind, tmp_path):
    model = ORDINARY[kind]()
    model.save_model(str(tmp_path / "model.cbm"))
    loaded = load_model(tmp_path / "model.cbm")
    assert hasattr(loaded, "predict_proba") == (kind in ("sum of classifiers", "focal"))
    for one in (model, loaded):
        small = ep.compress(one, NUMBERS, max_nodes=60).model
        assert type(small) is type(one)
        scores = (catboost.CatBoost.predict(each, NUMBERS) for each in (model, small))
        assert np.corrcoef(*scores)[0, 1] > 0.95


@pytest.mark.parametrize(("weight", "sign"), [(1, 1), (-2, 0)])
def test_a_sum_is_monotone_only_if_its_weights_allow(weight, sign):
    models = [regressor(monotone_constraints=[0, 1], random_seed=seed) for seed in range(2)]
    assert Opened(catboost.sum_models(models, [1, weight])).promises.monotone.tolist() == [0, sign]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_border_of_minus_infinity(gaps):
    rows = X[["shop", "age"]].assign(age=X.age.where(X.age > 0, -np.inf), same=1.0)
    if gaps:
        rows["age"] = rows.age.mask(X.age < -1).mask(X.age > 1, np.inf)
    target = (X.age > 0) * (1 + 2 * (X.shop < "shop 4"))
    model = regressor(rows, target, cat_features=["shop"])
    assert -np.inf in model.get_borders()[1]
    assert ep.compress(model, rows, max_nodes=40).model.score(rows, model.predict(rows)) > 0.95


def test_statistics_of_mean_values_are_read_and_written():
    statistics = ["BinarizedTargetMeanValue:TargetBorderCount=5"]
    options = {"simple_ctr": statistics, "combinations_ctr": statistics}
    model = regressor(X, SIGNAL + X.age / 9, cat_features=CATEGORIES, **options)
    opened = Opened(model)
    assert_allclose(opened.trees.predict(opened.encode(NEW)), model.predict(NEW), atol=1e-12)
    assert_allclose(opened.build(opened.trees).predict(NEW), model.predict(NEW), atol=1e-12)


def test_a_json_dump_is_named(tmp_path):
    regressor().save_model(str(tmp_path / "model.json"), format="json")
    with pytest.raises(ep.EnspruneError, match=r"is CatBoost's JSON dump.*\.cbm"):
        load_model(tmp_path / "model.json")
