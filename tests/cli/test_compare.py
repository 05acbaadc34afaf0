"""`ensprune compare`, and the options for costs and imitation."""

import json
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import ensprune as ep
from ensprune._cli import app
from ensprune._cli.spelling import as_typed
from ensprune._utils.spelling import spelling_with


@pytest.fixture(scope="module")
def small(files, tmp_path_factory):
    """A model of one split."""
    train = pd.read_csv(files / "train.csv").dropna()
    model = joblib.load(files / "model.joblib")
    result = ep.compress(model, train.drop(columns="label"), max_nodes=3)
    joblib.dump(result.model, path := tmp_path_factory.mktemp("small") / "small.joblib")
    return path


def test_the_report_is_that_of_python(cli, files, small, tmp_path):
    table = pd.read_csv(files / "test.csv").assign(site=["north", "south", ""] * 67)
    table.to_csv(tmp_path / "test.csv", index=False, sep=";")
    flags = "--segment", "site", "--segment", "colour", "--threshold", 0.3, "--json"
    page = tmp_path / "page.html"
    done = cli(
        "compare", files / "model.joblib", small, tmp_path / "test.csv", *flags, "--report", page
    )
    models = map(joblib.load, (files / "model.joblib", small))
    X = table.drop(columns=["label", "site"])
    segments = table[["site", "colour"]]
    with spelling_with(partial(as_typed, app)):  # The verdict's advice names flags.
        expected = ep.compare(*models, X, table.label, segments=segments, threshold=0.3).to_dict()
    for key in ("segments", "decisions", "verdict"):
        assert done.json()["report"][key] == expected[key]
    assert "small.joblib (StackingClassifier in a Pipeline)" in page.read_text()


def test_the_gate_fails_unless_the_whole_interval_is_within_the_loss(cli, files, small):
    given = "compare", files / "model.joblib", small, files / "test.csv"
    change = cli(*given, "--json").json()["report"]["small"]["minus_whole"]
    unsure = cli(*given, "--max-loss", max(-change["value"], 0) + 1e-3)
    assert (unsure.code, unsure.out.splitlines()[-1][:6]) == (3, "Failed")
    assert "More test rows" in unsure.out
    assert cli(*given, "--max-loss", -change["low"] + 1e-3, "--json").json()["within_max_loss"]
    assert "--max-loss must" in cli(*given, "--max-loss", -1).mistake()


def test_a_segment_that_is_a_feature_of_a_model_without_names(cli, tmp_path):
    X = np.random.default_rng(0).integers(3, size=(90, 2))
    y = X[:, 0] > X[:, 1]
    joblib.dump(LogisticRegression().fit(X, y), model := tmp_path / "m.joblib")
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv(tmp_path / "t.csv", index=False)
    done = cli(
        "compare", model, model, tmp_path / "t.csv", "--target", "y", "--segment", "b", "--json"
    )
    assert [part["smaller"] for part in done.json()["report"]["segments"]] == [1, 1, 1]


def test_imitation_needs_no_labels_and_passes_over_any(cli, files, tmp_path):
    for name in ("train", "test"):
        pd.read_csv(files / f"{name}.csv").drop(columns="label").to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    reports = []
    for folder in (files, tmp_path):
        tables = folder / "train.csv", "--test", folder / "test.csv"
        done = cli(
            "compress", files / "model.joblib", *tables, "--max-nodes", 15, "--imitate", "--json"
        )
        reports.append(done.json()["report"])
    assert reports[0]["evidence"]["metric"] == "agreement"
    assert reports[0]["compressed"]["score"] == reports[1]["compressed"]["score"]


@pytest.mark.parametrize(
    "costs",
    [
        "model,ms\na,5\nb,1.5\nc,1\n",
        "a,5\nb,1.5\nc,1\n",
        "cost;name\n1;c\n5;a\n1,5;b\n",
        ",0\na,5\nb,1.5\nc,1\n",
    ],
)
def test_a_file_of_costs(cli, tmp_path, costs):
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    members = {
        name: y + rng.normal(0, spread, 60)
        for name, spread in zip("abc", (0.1, 0.5, 0.5), strict=True)
    }
    pd.DataFrame(members | {"y": y}).to_csv(table := tmp_path / "p.csv", index=False)
    (tmp_path / "costs.csv").write_text(costs)
    flags = "--costs", tmp_path / "costs.csv", "--max-cost", 3, "-o", tmp_path / "s.json"
    assert cli("select", table, "--truth", table, "--target", "y", *flags).code == 0
    assert json.loads((tmp_path / "s.json").read_text())["report"]["pruned"]["cost"] == 2.5
    blend = ep.Selection.load(tmp_path / "s.json")
    blend.save(tmp_path / "again.json")
    applied = cli("select", table, "--apply", tmp_path / "again.json", "--json").json()
    assert applied["predictions"] == pytest.approx(blend.apply(members))
