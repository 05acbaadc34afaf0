"""`train` with a budget, and the files and options that came with it."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune._train.splitting import split_rows
from ensprune._utils.errors import InputError


def test_a_table_becomes_code_and_a_report(cli, files, tmp_path):
    outputs = ["-o", tmp_path / "model.py", "--report", tmp_path / "report.html"]
    options = ["--members", 10, "--max-nodes", 40, "--segment", "colour", "--json"]
    said = cli("train", files / "train.csv", *outputs, *options).json()
    assert (said["training_rows"], said["validation_rows"], said["test_rows"]) == (161, 0, 40)
    assert said["nodes"] <= 40
    module = {}
    exec((tmp_path / "model.py").read_text(), module)
    assert module["predict"]({"size": 3, "colour": "red", "noise": 1}) == "yes"
    assert "Share flagged" in (tmp_path / "report.html").read_text()


def test_a_tolerance_gets_validation_rows(cli, files, tmp_path):
    options = ["--members", 10, "--tolerance", 0.2, "--json"]
    said = cli("train", files / "train.csv", "-o", tmp_path / "model.joblib", *options).json()
    assert (said["training_rows"], said["validation_rows"], said["test_rows"]) == (129, 32, 40)


def test_options_of_the_split_need_a_budget(cli, files, tmp_path):
    outcome = cli("train", files / "train.csv", "-o", tmp_path / "m.joblib", "--time-ordered")
    assert "needs a budget" in outcome.mistake()


@pytest.mark.parametrize("time_ordered", [False, True])
@pytest.mark.parametrize("groups", [None, np.arange(200) // 10])
def test_the_split_keeps_groups_whole_and_time_in_order(groups, time_ordered):
    masks = split_rows(200, np.arange(200) % 2, groups, time_ordered, validated=True, seed=0)
    assert (np.sum(masks, axis=0) == 1).all()
    role = np.argmax(masks, axis=0)
    assert (np.diff(role) >= 0).all() == time_ordered
    assert groups is None or pd.Series(role).groupby(groups).nunique().max() == 1


def test_the_shipped_onnx_file_can_be_checked(cli, files, tmp_path):
    pytest.importorskip("onnxruntime")
    model, shipped = files / "model.joblib", tmp_path / "model.onnx"
    assert cli("export", model, files / "train.csv", "-o", shipped).code == 0
    answers = [cli("predict", one, files / "test.csv").out for one in (model, shipped)]
    assert answers[0] == answers[1] != ""
    assert cli("compare", model, shipped, files / "test.csv").code == 0
    shipped.write_bytes(shipped.read_bytes()[:100])
    assert "damaged" in cli("predict", shipped, files / "test.csv").mistake()


def test_several_outputs(cli, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    rows = X.assign(p=2 * X.a, q=X.b.abs())
    rows[:300].to_csv(tmp_path / "train.csv", index=False)
    rows[300:].to_csv(tmp_path / "test.csv", index=False)
    model, small = tmp_path / "model.joblib", tmp_path / "small.joblib"
    joblib.dump(RandomForestRegressor(5).fit(X[:300], rows[["p", "q"]][:300]), model)
    options = ["--target", "p,q", "--max-nodes", 60, "--test", tmp_path / "test.csv", "--json"]
    said = cli("compress", model, tmp_path / "train.csv", "-o", small, *options).json()
    assert {one["name"] for one in said["report"]["outputs"]} == {"p", "q"}
    assert cli("compare", model, small, tmp_path / "test.csv", "--target", "p,q").code == 0
    assert cli("predict", small, tmp_path / "test.csv").out.splitlines()[1].count(",") == 1


@pytest.mark.parametrize(
    ("command", "rows", "budget"),
    [("compress", "train.csv", ["--max-nodes", 30]), ("prune", "val.csv", ["--size", 3])],
)
def test_segments_and_a_threshold_reach_the_report(cli, files, command, rows, budget):
    options = ["--test", files / "test.csv", "--segment", "colour", "--threshold", 0.3]
    said = cli(command, files / "model.joblib", files / rows, *budget, *options).out
    assert "Share flagged at 0.3" in said
    assert "green" in said


def test_groups_that_overlap_in_time_never_train_on_the_future():
    groups = np.arange(200) // 10
    groups[-1] = 0
    training, _, test = split_rows(200, None, groups, time_ordered=True, validated=False, seed=0)
    assert np.flatnonzero(training).max() < test.argmax()
    with pytest.raises(InputError, match="overlap"):
        split_rows(200, None, np.arange(200) % 10, time_ordered=True, validated=False, seed=0)


def test_the_limit_on_the_loss_holds_for_every_output(cli, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(41, 4)), columns=list("abcd"))
    X = pd.concat([X, X.rename(columns={"c": "d", "d": "c"})])
    X.assign(p=X.a, q=X.b).to_csv(tmp_path / "test.csv", index=False)
    # p loses 0.01 for certain. q loses nothing on these rows, but may lose much on others.
    for name, answers in {"parent": [X.a, X.b + X.c], "small": [0.9 * X.a, X.b + X.d]}.items():
        joblib.dump(LinearRegression().fit(X, np.column_stack(answers)), tmp_path / f"{name}.pkl")
    paths = [tmp_path / name for name in ("parent.pkl", "small.pkl", "test.csv")]
    assert cli("compare", *paths, "--target", "p,q", "--max-loss", 0.03).code == 3


@pytest.mark.parametrize("named", [False, True])
def test_a_step_that_works_in_place_sees_each_row_as_it_was(cli, tmp_path, named):
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, 3, (40, 2)), columns=["a", "b"])
    X = frame if named else frame.to_numpy()
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    joblib.dump(model.fit(X.copy(), frame.a > 5), tmp_path / "model.joblib")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    given = [tmp_path / name for name in ("model.joblib", "rows.csv")]
    assert cli("predict", *given, "--proba", "-o", tmp_path / "out.csv").code == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written.iloc[:, 0]) == list(model.predict(X.copy()))
    assert written.iloc[:, 1:].to_numpy() == pytest.approx(model.predict_proba(X.copy()))
