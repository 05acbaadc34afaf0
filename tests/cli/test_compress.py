import joblib
import numpy as np
import pandas as pd
import pytest

from ensprune._adapters.measure import n_nodes


@pytest.fixture
def compress(cli, files):
    return lambda *flags: cli("compress", files / "model.joblib", files / "train.csv", *flags)


def test_compress_then_predict(compress, cli, files, tmp_path):
    small, page, test = tmp_path / "small.joblib", tmp_path / "page.html", files / "test.csv"
    flags = "--max-nodes", 40, "--test", test, "-o", small, "--report", page
    result = compress(*flags, "--json").json()
    assert result["nodes"] == n_nodes(joblib.load(small)) <= 40
    predicted = cli("predict", small, test, "--proba", "--json").json()["predictions"]
    accuracy = (pd.read_csv(test).label == predicted).mean()
    assert result["report"]["compressed"]["score"]["value"] == pytest.approx(accuracy)
    assert accuracy > 0.75
    assert "Score against size" in page.read_text()


def test_a_tolerance(compress, files):
    done = compress("--tolerance", 0.05, "--validation", files / "val.csv")
    assert (done.code, done.err) == (0, "")
    for words in ("tolerance of 0.05 was met", "It was not scored", "was not saved"):
        assert words in done.out


def test_onnx(compress, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    assert compress("--max-bytes", "10k", "-o", tmp_path / "small.onnx").code == 0
    inputs = runtime.InferenceSession(tmp_path / "small.onnx").get_inputs()
    assert {given.name for given in inputs} == {"size", "colour", "noise"}


def test_mistakes_come_before_the_work(compress, files, monkeypatch):
    monkeypatch.setattr("ensprune._compress.run.make_problem", None)
    train, val = files / "train.csv", files / "val.csv"
    budgets = {"--max-nodes", "--max-bytes", "--max-flash", "--tolerance"}
    assert budgets <= {word.strip(",.") for word in compress().mistake().split()}
    assert "as --validation." in compress("--tolerance", 0.01).mistake()
    assert "are training rows" in compress("--max-nodes", 9, "--test", train).mistake()
    flags = "--tolerance", 0.01, "--validation", val, "--test", val
    assert "are validation rows" in compress(*flags).mistake()
    assert "model.joblib" in compress("--max-nodes", 9, "-o", files / "model.joblib").mistake()


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("named", [True, False])
def test_a_bare_booster_with_weights(cli, tmp_path, library, named):
    module = pytest.importorskip(library)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    y, rows = (X.a + X.b > 0).astype(int), X if named else X.to_numpy()
    if library == "xgboost":
        booster = module.train({"objective": "binary:logistic"}, module.DMatrix(rows, y), 8)
    else:
        booster = module.train({"objective": "binary", "verbose": -1}, module.Dataset(rows, y), 8)
    model, small, data = (tmp_path / name for name in ("big.pkl", "small.pkl", "data.csv"))
    joblib.dump(booster, model)
    X.assign(y=y, w=1 + y).to_csv(data, index=False)
    target = [] if named else ["--target", "y"]
    flags = "--max-nodes", 30, "--weights", "w", "-o", small, *target
    assert cli("compress", model, data, *flags, "--json").json()["nodes"] <= 30
    assert type(joblib.load(small)) is type(booster)
    X.to_csv(data, index=False)
    assert (
        y == cli("predict", small, data, "--proba", "--json").json()["predictions"]
    ).mean() > 0.8


def test_names_that_lightgbm_respells(cli, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a b", "c  d"])
    model, small, data = (tmp_path / name for name in ("big.pkl", "small.pkl", "data.csv"))
    joblib.dump(lightgbm.LGBMRegressor(n_estimators=8, verbose=-1).fit(X, X["a b"]), model)
    X.assign(y=X["a b"]).iloc[:, ::-1].to_csv(data, index=False)
    assert cli("compress", model, data, "--max-nodes", 30, "-o", small).code == 0
    predicted = cli("predict", small, data, "--json").json()["predictions"]
    assert predicted == pytest.approx(joblib.load(small).predict(X))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("bare", [False, True])
def test_boosters_fitted_on_pandas_categories(cli, tmp_path, library, bare):
    module, rng = pytest.importorskip(library), np.random.default_rng(0)
    if library == "xgboost" and not hasattr(module.Booster, "get_categories"):
        pytest.skip("XGBoost records categories from version 3.1 on")
    codes = rng.integers(-1, 3, size=(3, 300))
    X = pd.DataFrame({"x": rng.normal(size=300)}).assign(
        town=pd.Categorical.from_codes(codes[0], ["z", "NA", "b", "unused"]),
        shop=pd.Categorical.from_codes(codes[1], [30, 10, 20]),
        grade=pd.Categorical.from_codes(codes[2], ["low", "mid", "high"], ordered=True),
    )
    y = X.x + (codes == 1).sum(axis=0)
    if library == "xgboost":
        parent = module.XGBRegressor(n_estimators=8, enable_categorical=True).fit(X, y)
        parent = parent.get_booster() if bare else parent
    else:
        parent = module.LGBMRegressor(n_estimators=8, verbose=-1).fit(X, y)
        parent = parent.booster_ if bare else parent
    model, small, data = (tmp_path / name for name in ("big.pkl", "small.pkl", "data.csv"))
    joblib.dump(parent, model)
    X.assign(y=y).to_csv(data, index=False)
    done = cli("compress", model, data, "--max-nodes", 60, "-o", small, "--no-imitate")
    assert done.code == 0
    # scikit-learn 1.6 has a warning of its own for an older LightGBM.
    assert all("_more_tags" in line for line in done.err.splitlines())
    loaded = joblib.load(small)
    expected = getattr(loaded, "inplace_predict", loaded.predict)(X)
    assert cli("predict", small, data, "--json").json()["predictions"] == pytest.approx(expected)
    X.assign(town="new").to_csv(data, index=False)
    assert "'new' is not one of" in " ".join(cli("predict", small, data).err.split())
