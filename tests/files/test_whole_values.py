"""Values and labels come out of a file as they went in, or the command refuses."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import ensprune as ep
from ensprune._cli import main
from ensprune._io.conventions import model_columns
from ensprune._io.matching import features_for
from ensprune._io.models import load_model, save_model
from ensprune._io.options import ReadOptions
from ensprune._io.tables import read_table

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["a", "b"])


def table_of(frame, folder, name="rows.csv"):
    (frame.to_csv if name.endswith("csv") else frame.to_parquet)(folder / name, index=False)
    return read_table(folder / name, ReadOptions())


@pytest.mark.filterwarnings("ignore:The model knows no column names")
@pytest.mark.parametrize("form", ["frame", "array", "gap", "parquet"])
def test_long_codes_stay_apart(form, tmp_path):
    y = np.arange(40) % 2
    codes = pd.DataFrame({"code": 2**62 + np.arange(40) % 4, "small": np.arange(40) // 20})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    model.fit(codes.to_numpy() if form == "array" else codes, y)
    if form == "gap":
        codes = codes.astype("Int64")
        codes.loc[0, "code"] = None
    if form == "parquet":
        optional("pyarrow")
    table = table_of(codes, tmp_path, "rows.parquet" if form == "parquet" else "rows.csv")
    assert_array_equal(model.predict(features_for(table, model))[1:], y[1:])


def test_an_empty_column_is_named_only_if_the_model_takes_it(tmp_path):
    steps = make_column_transformer(("passthrough", ["a"]))
    model = make_pipeline(steps, DecisionTreeClassifier()).fit(X, X.a > 0)
    features_for(table_of(X.assign(b=None), tmp_path), model)
    with pytest.warns(ep.EnspruneWarning, match="no value at all in 'a'"):
        features_for(table_of(X.assign(a=None), tmp_path), model)


@pytest.mark.parametrize(
    ("classes", "titles"),
    [(["x", "y"], ["x", "y"]), ([0, 1], ["p1"]), ([0, 1, 2], ["net_0", "net_1", "net_2"])],
)
def test_predicted_labels_are_known_by_their_cells(classes, titles, tmp_path):
    proba = pd.DataFrame(RNG.dirichlet(np.ones(len(classes)), 30)[:, -len(titles) :], None, titles)
    table = table_of(proba.assign(guess=RNG.choice(classes, 30)), tmp_path)
    assert model_columns(table, list(table.columns), np.array(classes)) == titles


@pytest.mark.parametrize("flags", [[], ["--into", "xgboost"]])
def test_a_conversion_does_not_renumber_labels_into_a_file(flags, tmp_path, capsys):
    optional("xgboost")
    model, rows, output = (str(tmp_path / name) for name in ("m.joblib", "rows.csv", "m.ubj"))
    X.assign(y=1 + (X.a > 0)).to_csv(rows, index=False)
    joblib.dump(DecisionTreeClassifier().fit(X, 1 + (X.a > 0)), model)
    assert main(["compress", model, rows, "--max-nodes", "9", "-o", output, *flags]) == 2
    assert "labels 1, 2" in capsys.readouterr().err


def test_a_rankers_file_stops_where_the_ranker_does(tmp_path):
    ranker = optional("xgboost").XGBRanker(n_estimators=9, n_jobs=1)
    ranker.fit(X, (X.a > 0) * 1, qid=np.arange(200) // 10).get_booster().set_attr(best_iteration=2)
    ranker.save_model(tmp_path / "first.json")
    save_model(load_model(tmp_path / "first.json"), tmp_path / "again.ubj")
    assert_allclose(load_model(tmp_path / "again.ubj").predict(X), ranker.predict(X))


def test_dumps_are_named(tmp_path):
    booster = optional("xgboost").XGBRegressor(n_estimators=1).fit(X, X.a).get_booster()
    booster.dump_model(tmp_path / "x.json", dump_format="json")
    booster.dump_model(tmp_path / "x.txt")
    other = optional("lightgbm").LGBMRegressor(n_estimators=1, verbose=-1).fit(X, X.a).booster_
    (tmp_path / "l.json").write_text(json.dumps(other.dump_model()))
    for name, what in [("x.json", "XGBoost's JSON"), ("x.txt", "text"), ("l.json", "GBM's JSON")]:
        with pytest.raises(ep.EnspruneError, match=f"{what} dump"):
            load_model(tmp_path / name)


def test_a_split_on_missing_values_is_written_as_valid_json():
    rows = X.assign(a=X.a.where(X.b > 0))[["a"]]
    parent = optional("xgboost").XGBRegressor(n_estimators=9, n_jobs=1).fit(rows, X.b > 0)
    small = ep.compress(parent, rows, max_nodes=3).model
    json.loads(small.get_booster().save_raw("json"), parse_constant=pytest.fail)
    assert_allclose(small.predict(rows), X.b > 0, atol=0.1)
