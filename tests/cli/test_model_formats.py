import pickle
import re
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ensprune._io.models import load_model, save_model
from ensprune._utils.errors import InputError

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)).round(3), columns=list("abc"))
y = np.digitize(X.a + X.b, [-0.5, 0.5])
every_format = pytest.mark.parametrize("suffix", [".json", ".ubj", ".txt"])


def booster(suffix, regression=False, **options):
    options = {"n_estimators": 4, "n_jobs": 1, **options}
    if suffix == ".txt":
        kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
        return kind(verbose=-1, **options)
    return (xgboost.XGBRegressor if regression else xgboost.XGBClassifier)(**options)


def save_natively(model, path):
    getattr(model, "booster_", model).save_model(path)
    return path


@pytest.fixture
def data(tmp_path):
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@every_format
@pytest.mark.parametrize("regression", [False, True])
def test_compress_from_and_to_a_native_file(cli, data, tmp_path, suffix, regression):
    def predicted(path):
        result = cli("predict", path, data, "--json", *["--proba"][regression:]).json()
        return np.array(result["predictions" if regression else "probabilities"])

    model, ask = booster(suffix, regression).fit(X, y), "predict" if regression else "predict_proba"
    parent = save_natively(model, tmp_path / f"parent{suffix}")
    assert predicted(parent) == pytest.approx(getattr(model, ask)(X))
    small, twin = tmp_path / f"small{suffix}", tmp_path / "small.joblib"
    for path in (small, twin):
        assert cli("compress", parent, data, "--max-nodes", 20, "-o", path, "--json").json()
    assert predicted(small) == pytest.approx(predicted(twin))
    if suffix == ".txt":
        theirs = lightgbm.Booster(model_file=small).predict(X)
    else:
        (fresh := type(model)()).load_model(small)
        theirs = getattr(fresh, ask)(X)
    assert theirs == pytest.approx(predicted(twin))


def test_a_wrappers_file_stops_at_its_best_iteration(tmp_path):
    model = booster(".json", True, n_estimators=9, early_stopping_rounds=3)
    model.fit(X, y, eval_set=[(X, -y)], verbose=False)
    loaded = load_model(save_natively(model, tmp_path / "wrapper.json"))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    save_model(model.get_booster(), tmp_path / "bare.ubj")
    whole = load_model(tmp_path / "bare.ubj").inplace_predict(X)
    assert np.array_equal(whole, model.get_booster().inplace_predict(X))
    assert not np.allclose(whole, model.predict(X))


@every_format
def test_categories_survive(tmp_path, suffix):
    rows = X.assign(c=pd.Categorical(np.array(["z", "é", "m"])[y]))
    options = {"min_data_per_group": 5} if suffix == ".txt" else {"enable_categorical": True}
    model = booster(suffix, True, **options).fit(rows, y)
    save_model(model, tmp_path / f"m{suffix}")
    assert np.array_equal(load_model(tmp_path / f"m{suffix}").predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    ("model", "labels", "suffix", "message"),
    [
        (booster(".txt"), y + 1, ".txt", "labels 1, 2, 3"),
        (booster(".txt"), y > 0, ".txt", "labels False, True"),
        (make_pipeline(StandardScaler(), booster(".ubj")), y, ".ubj", "'standardscaler'"),
        (booster(".json", missing=0), y, ".json", "missing value"),
        (RandomForestClassifier(2), y + 1, ".txt", "labels 1, 2, 3"),
    ],
)
def test_a_lossy_format_is_refused_first(cli, data, monkeypatch, model, labels, suffix, message):
    monkeypatch.setattr(
        "ensprune._compress.compress.result_of", lambda *_: pytest.fail("It began.")
    )
    X.assign(y=labels).to_csv(data, index=False)
    joblib.dump(model.fit(X, labels), parent := data.with_name("m.joblib"))
    output = data.with_suffix(suffix)
    assert message in cli("compress", parent, data, "--max-nodes", 20, "-o", output).mistake()
    assert not output.exists()


def test_train_refuses_a_boosters_format(cli, data):
    assert ".skops" in cli("train", data, "-o", data.with_suffix(".json")).mistake()


@every_format
def test_a_cut_or_foreign_file_gives_a_message(tmp_path, suffix):
    path = save_natively(booster(suffix).fit(X, y), tmp_path / f"m{suffix}")
    whole = path.read_bytes().removesuffix(b"\n")
    ends = [*range(0, len(whole) - 30, 53), *range(len(whole) - 15, len(whole))]
    ends += [found.start() for found in re.finditer(b"Tree=|end of", whole)]
    foreign = [pickle.dumps(X), b"a,b\n1,2\n", b"[]", b'{"learner":1,"version":2}', b"{" * 9999]
    holed = [whole[:1500] + whole[1900:]] if suffix == ".txt" else []
    for content in [*(whole[:end] for end in ends), *foreign, *holed]:
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut short, damaged or not a model"):
            load_model(path)


def test_windows_line_ends(tmp_path):
    model = booster(".txt", True).fit(X, y)
    path = save_natively(model, tmp_path / "m.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert np.array_equal(load_model(path).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["m.json", "m.joblib", "m.skops"])
def test_a_missing_extra_is_named(cli, data, monkeypatch, name):
    save_model(booster(".json").fit(X, y), data.with_name(name))
    for module in [module for module in sys.modules if module.startswith("xgboost.")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert "[boosters]" in cli("predict", data.with_name(name), data).mistake()


@pytest.mark.parametrize("command", ["prune", "diversity"])
def test_a_booster_has_no_members_to_judge(cli, data, command):
    path = save_natively(booster(".txt").fit(X, y), data.with_name("m.txt"))
    assert "Use compress" in cli(command, path, data).mistake()


@pytest.mark.filterwarnings("ignore:To load")
@pytest.mark.parametrize("command", ["predict", "diversity", "prune", "compress"])
def test_the_listed_flags_load_the_file(cli, data, command):
    model = make_pipeline(FunctionTransformer(np.nan_to_num), RandomForestClassifier(3))
    save_model(model.fit(X, y), path := data.with_name("m.skops"))
    arguments = [command, path, data, *{"compress": ["--max-nodes", 20]}.get(command, [])]
    flags = cli(*arguments).mistake().partition("add: ")[2].split()
    assert cli(*arguments, *flags).code == 0
    assert "is for .skops" in cli("predict", "m.pkl", data, *flags).mistake()
