"""`ensprune diversity`: kept members, regressors and the page."""

import joblib
import pandas as pd
import pytest
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

import ensprune as ep


@pytest.mark.parametrize("method", ["top", "caruana"])  # The second repeats members.
def test_kept_members_come_from_a_pruned_model_or_a_selection(cli, files, tmp_path, method):
    model = joblib.load(files / "model.joblib")
    X = pd.read_csv(files / "val.csv")
    y = X.pop("label")
    pruned = ep.prune(model, X, y, method, size=4)
    joblib.dump(pruned.model, tmp_path / "small.joblib")
    pruned.selection.save(tmp_path / "small.json")
    expected = ep.diversity(ep.make_pool(model, X, y), pruned.selection)
    for name in ("small.joblib", "small.json"):
        arguments = (files / "model.joblib", files / "val.csv", "--kept", tmp_path / name)
        kept = cli("diversity", *arguments, "--json").json()["kept"]
        assert kept["indices"] == pruned.selection.indices.tolist()
        assert kept["diversity"] == pytest.approx(expected)


def test_a_regressor_gets_its_ambiguity_and_a_page(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_regression(120, 3, noise=5, random_state=0)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    for seed, name in enumerate(["model.joblib", "other.joblib"]):
        joblib.dump(RandomForestRegressor(5, random_state=seed).fit(table[:60], y[:60]), name)
    table[60:].assign(price=y[60:]).to_csv("val.csv", index=False)
    command = ("diversity", "model.joblib", "val.csv")

    error = ((joblib.load("model.joblib").predict(table[60:]) - y[60:]) ** 2).mean()
    assert cli(*command, "--json").json()["diversity"]["ensemble_error"] == pytest.approx(error)
    assert "Saved page.html" in cli(*command, "--report", "page.html").out
    assert "Ambiguity decomposition" in (tmp_path / "page.html").read_text(encoding="utf-8")

    assert "predicts like none" in cli(*command, "--kept", "other.joblib").mistake()
    assert ".html" in cli(*command, "--report", "page.png").mistake()
    ep.select(ep.Pool.from_values([y, y + 1], y), "first", size=1).save("other.json")
    assert "chosen from 2 members" in cli(*command, "--kept", "other.json").mistake()
