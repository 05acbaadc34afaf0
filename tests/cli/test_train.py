import pickle
import re
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from rich.progress import Progress
from sklearn.neural_network import MLPClassifier

BASES = ["forest", "tree", "knn", "mlp"]


@pytest.fixture
def train(cli, tmp_path):
    """Train on a DataFrame, into model.joblib."""

    def call(table, *arguments):
        table.to_csv(tmp_path / "data.csv", index=False)
        output = tmp_path / "model.joblib"
        return cli("train", tmp_path / "data.csv", "-o", output, "--members", 4, *arguments)

    return call


@pytest.fixture
def table(files):
    return pd.read_csv(files / "train.csv")


@pytest.mark.parametrize("base", BASES)
def test_every_base_learns_from_text_and_empty_cells(cli, train, table, files, tmp_path, base):
    result = train(table, "--base", base, "--json").json()
    assert (result["rows"], result["features"], result["classes"]) == (201, 3, 2)
    path = tmp_path / "model.joblib"
    assert b"ensprune" not in pickle.dumps(joblib.load(path))

    arguments = ["--size", 2, "--test", files / "test.csv", "--json"]
    pruned = cli("prune", path, files / "val.csv", *arguments).json()["report"]
    assert pruned["whole"]["score"]["value"] > 0.75
    assert ("nodes" not in pruned["pruned"]) == (base == "knn")

    for colour in ["mauve", "", "7"]:
        (tmp_path / "new.csv").write_text(f"size,colour,noise\n4,{colour},\n")
        assert cli("predict", path, tmp_path / "new.csv").out == "prediction\nyes\n"


@pytest.mark.parametrize("base", ["forest", "tree"])
def test_the_bar_counts_members_and_changes_nothing(train, table, tmp_path, monkeypatch, base):
    train(table, "--base", base, "--jobs", 1)
    plain = joblib.load(tmp_path / "model.joblib")
    steps = []
    monkeypatch.setattr(Progress, "advance", lambda _, task: steps.append(task))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert train(table, "--base", base, "--jobs", 2, "--json").json()["members"] == len(steps)
    watched = joblib.load(tmp_path / "model.joblib")
    assert (watched[-1].verbose, watched[-1].n_jobs) == (0, None)
    np.testing.assert_array_equal(watched[-1].estimators_samples_, plain[-1].estimators_samples_)
    np.testing.assert_array_equal(watched.predict_proba(table), plain.predict_proba(table))


def test_target_and_drop_by_name_or_position(train, table, tmp_path):
    result = train(table[["label", "size", "noise"]], "--target", 1, "--drop", "noise", "--json")
    assert result.json()["target"] == "label"
    assert list(joblib.load(tmp_path / "model.joblib").feature_names_in_) == ["size"]


@pytest.mark.parametrize("ids", [np.arange(201)[::-1], [f"row{i}" for i in range(201)]])
def test_warns_of_a_row_id(train, table, ids):
    outcome = train(table.assign(key=ids), "--target", "label")
    assert outcome.code == 0
    assert outcome.err.startswith("Warning: Column 'key' looks like a row ID")
    assert train(table.assign(key=ids).dropna(), "--target", "label", "--drop", "key").err == ""


@pytest.mark.parametrize(("base", "width"), [("forest", 1), ("knn", 33)])
def test_many_distinct_strings_stay_narrow(train, tmp_path, base, width):
    table = pd.DataFrame({"note": [f"note {i}" for i in range(5000)], "label": [0, 1] * 2500})
    train(table, "--base", base)
    encoder = joblib.load(tmp_path / "model.joblib")[0]
    assert encoder.transform(table).shape == (5000, width)
    assert len(set(re.findall(rb"note \d+", pickle.dumps(encoder)))) <= 1000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "lable"], "label"),
        (["--drop", "label"], "is the target"),
        (["--drop", 1, "--drop", 2, "--drop", 3], "no columns left"),
        (["--target", "size"], "--task regression"),
        (["--base", "svm"], "knn"),
        (["--members", 0], "--members"),
        (["--jobs", 0], "--jobs"),
        (["--seed", -1], "--seed"),
    ],
)
def test_mistakes(train, table, tmp_path, arguments, words):
    assert words in train(table.dropna(), *arguments).mistake()
    assert not (tmp_path / "model.joblib").exists()


@pytest.mark.parametrize("base", BASES)
def test_regression_from_training_to_predictions(cli, train, tmp_path, base):
    x = np.random.default_rng(0).normal(size=160)
    table = pd.DataFrame({"x": x, "price": 5000 + 300 * x})
    assert train(table[:80], "--task", "regression", "--base", base, "--json").json()["rows"] == 80
    val, small = tmp_path / "val.csv", tmp_path / "small.joblib"
    table[80:].to_csv(val, index=False)
    assert cli("prune", tmp_path / "model.joblib", val, "--size", 2, "-o", small).code == 0
    predictions = cli("predict", small, val, "--json").json()["predictions"]
    assert np.median(abs(predictions - table["price"][80:])) < 50
    assert "--proba" in cli("predict", small, val, "--proba").mistake()


def test_a_target_with_one_class_or_one_a_row(train, table):
    assert "an ID" in train(table.assign(label=[f"row{i}" for i in table.index])).mistake()
    assert "two classes" in train(table.assign(label="yes")).mistake()


def test_ctrl_c_inside_a_network_is_quiet_and_saves_nothing(train, table, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    outcome = train(table, "--base", "mlp", "--jobs", 1)
    assert (outcome.code, outcome.out, outcome.err.strip()) == (130, "", "")
    assert not (tmp_path / "model.joblib").exists()


def test_warns_of_a_label_that_was_cut_short(train, table):
    table = table.astype({"label": str})
    table.loc[table.index[-1], "label"] = "ye"
    outcome = train(table, "--target", "label")
    assert outcome.code == 0
    assert "Only one row has the class 'ye'" in outcome.err
