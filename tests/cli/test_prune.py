import io
import pickle
import shutil
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

import ensprune
from ensprune._cli.options import parse_bytes


@pytest.fixture
def prune(cli, files):
    def call(*arguments, data=files / "val.csv", model=files / "model.joblib"):
        return cli("prune", model, data, "--size", 5, *arguments)

    return call


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_the_figures_are_those_of_the_saved_models(prune, files, tmp_path, voting):
    small = tmp_path / "small.joblib"
    result = prune("--test", files / "test.csv", "--voting", voting, "-o", small, "--json").json()
    test = pd.read_csv(files / "test.csv")
    for key, path, members in [("whole", files / "model.joblib", 20), ("pruned", small, 5)]:
        model, figures = joblib.load(path), result["report"][key]
        assert figures["members"] == members
        assert figures["nodes"] == sum(tree.tree_.node_count for tree in model[-1].estimators_)
        assert figures["bytes"] == pytest.approx(len(pickle.dumps(model)), rel=0.1)
        if voting == "soft" or key == "pruned":
            assert figures["score"]["value"] == pytest.approx(model.score(test, test["label"]))
    assert len(set(result["selection"]["indices"])) == 5


def test_without_test_rows_the_scores_are_cross_validated(prune, tmp_path):
    assert "cross_validation" in str(prune("--json").json()["report"]["evidence"])
    assert "page.html" in prune("--report", tmp_path / "page.html").out
    assert "</html>" in (tmp_path / "page.html").read_text()


def test_max_bytes_bounds_the_saved_model(cli, files, tmp_path):
    small = tmp_path / "small.pkl"
    arguments = ["--max-bytes", "25k", "-o", small]
    assert cli("prune", files / "model.joblib", files / "val.csv", *arguments).code == 0
    assert small.stat().st_size <= 25_000


@pytest.mark.parametrize(("text", "count"), [("500k", 500_000), ("2MB", 2e6), ("1.5 KiB", 1536)])
def test_sizes_in_bytes(text, count):
    assert parse_bytes(text) == count


def test_groups_weights_and_time_reach_the_library(prune, files, tmp_path):
    rows = pd.read_csv(files / "val.csv").assign(site=np.arange(201) // 10)
    rows.assign(w=np.where(rows.index < 60, 9, 0.1)).to_csv(tmp_path / "w.csv", index=False)
    arguments = ["--weights", "w", "--groups", "site", "--cv", 3, "--json"]
    result = prune(*arguments, data=tmp_path / "w.csv").json()
    expected = ensprune.prune(
        joblib.load(files / "model.joblib"),
        rows.drop(columns=["label", "site"]),
        rows["label"],
        size=5,
        sample_weight=np.where(rows.index < 60, 9, 0.1),
        groups=rows["site"],
        cv=3,
    )
    assert result["selection"]["indices"] == expected.selection.indices.tolist()
    assert result["report"]["evidence"] == expected.report().to_dict()["evidence"]
    ordered = prune("--time-ordered", "--cv", 2, "--json").json()
    assert ordered["report"]["evidence"]["rows"] == 134


@pytest.mark.parametrize("pack", [list, lambda models: dict(zip("abc", models, strict=True))])
def test_several_models_in_one_file(cli, tmp_path, pack):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["p", "q"])
    y = np.where(X["p"] + X["q"] > 0, "up", "down")
    models = [RandomForestClassifier(3, random_state=i).fit(X[:60], y[:60]) for i in range(3)]
    path, data = tmp_path / "models.joblib", tmp_path / "data.csv"
    joblib.dump(pack(models), path)
    X.assign(y=y)[60:].to_csv(data, index=False)
    assert len(cli("prune", path, data, "--size", 1, "--json").json()["selection"]["names"]) == 1
    mean = np.mean([model.predict_proba(X[60:]) for model in models], axis=0)
    result = cli("predict", path, data, "--proba", "--json").json()
    np.testing.assert_allclose(result["probabilities"], mean)


def test_predict_refuses_a_workbook_before_it_reads_anything(cli, tmp_path):
    outcome = cli("predict", "absent.joblib", "absent.csv", "-o", tmp_path / "x.xlsx")
    assert "Use .csv" in outcome.mistake()


def test_a_row_of_units_is_never_predicted(cli, files, tmp_path):
    header, rest = (files / "test.csv").read_text().split("\n", 1)
    (tmp_path / "units.csv").write_text(f"{header}\n-,,-,kg\n{rest}")
    assert "line 2" in cli("predict", files / "model.joblib", tmp_path / "units.csv").mistake()


def test_selection_rows_are_refused_as_test_rows(prune, files, tmp_path):
    rows = pd.read_csv(files / "val.csv", dtype=str)
    rows.iloc[::-1, ::-1].to_csv(tmp_path / "copy.csv", index=False)
    assert "are selection rows" in prune("--test", tmp_path / "copy.csv").mistake()
    others = pd.read_csv(files / "test.csv", dtype=str)
    pd.concat([rows.head(100), others]).to_csv(tmp_path / "part.csv", index=False)
    assert "flatters" in prune("--test", tmp_path / "part.csv").err


def test_flags_and_set_mean_the_same(prune):
    def chosen(*arguments):
        return prune("--method", "forward", *arguments, "--json").json()["selection"]

    flags = chosen("--diversity", "disagreement", "--diversity-weight", 5)
    assert flags == chosen("--set", "diversity=disagreement", "--set", "diversity-weight=5")
    assert flags != chosen()


def test_training_rows(prune, files):
    assert "--training-rows" in prune(data=files / "train.csv").err
    outcome = prune("--training-rows", "--json", data=files / "train.csv")
    assert outcome.json()["report"]["pruned"]["members"] == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--diversity", "q"], "diversity"),
        (["--method", "top", "--diversity-weight", 0], "diversity_weight"),
        (["--method", "forward", "--diversity-weight", 0.5], "diversity"),
        (["--method", "forwrd"], "forward"),
        (["--method", "forward", "--diversity", "q", "--set", "diversity=q"], "twice"),
        (["--set", "depth"], "NAME=VALUE"),
        (["--set", "name=x"], "name"),
        (["--metric", "acuracy"], "accuracy"),
        (["--size", 21], "--size must"),
        (["--max-bytes", "lots"], "500k"),
        (["--report", "page.pdf"], ".html"),
        (["--weights", "absent"], "absent"),
        (["--groups", "size", "--time-ordered"], "one of the two"),
        (["--target", "size"], "size"),
        (["--test", "absent.csv"], "absent.csv"),
    ],
)
def test_mistakes(prune, arguments, words):
    assert words in prune(*arguments).mistake()


def test_an_input_is_never_overwritten(prune, files, tmp_path):
    model = shutil.copy(files / "model.joblib", tmp_path / "model.joblib")
    prune("-o", model, model=model).mistake()
    assert model.read_bytes() == (files / "model.joblib").read_bytes()


def test_the_output_is_checked_before_anything_is_read(prune, tmp_path):
    output = tmp_path / "nowhere" / "small.joblib"
    assert "nowhere" in prune("-o", output, model=tmp_path / "absent.joblib").mistake()


def test_asks_for_the_target_if_two_columns_are_spare(prune, files, tmp_path):
    data = tmp_path / "data.csv"
    pd.read_csv(files / "val.csv").assign(other="no").to_csv(data, index=False)
    assert "--target" in prune(data=data).mistake()
    named = prune("--target", "label", "--json", data=data).json()
    assert named["selection"] == prune("--json").json()["selection"]


@pytest.mark.parametrize("thing", [RandomForestClassifier(), {"a": 1}])
def test_a_file_without_a_fitted_classifier(prune, tmp_path, thing):
    joblib.dump(thing, tmp_path / "thing.joblib")
    assert "thing.joblib" in prune(model=tmp_path / "thing.joblib").mistake()


def test_a_search_fitted_on_arrays(cli, prune, tmp_path):
    X = np.random.default_rng(0).normal(size=(120, 2))
    y = (X[:, 0] > 0).astype(int)
    search = GridSearchCV(RandomForestClassifier(8, random_state=0), {"max_depth": [2]}, cv=2)
    model, data = tmp_path / "search.joblib", tmp_path / "data.csv"
    joblib.dump(search.fit(X[:60], y[:60]), model)
    pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1]})[60:].to_csv(data, index=False)
    assert "--target" in prune(model=model, data=data).mistake()
    assert (
        prune("--target", 1, "--json", model=model, data=data).json()["report"]["whole"]["members"]
        == 8
    )
    result = cli("predict", model, data, "--target", "y", "--json").json()
    assert result["predictions"] == search.predict(X[60:]).tolist()


def test_predict_with_or_without_the_target(cli, files, tmp_path):
    model, rows = files / "model.joblib", pd.read_csv(files / "test.csv")
    rows[["noise", "colour", "size"]].to_csv(tmp_path / "new.csv", index=False, sep=";")
    printed = cli("predict", model, files / "test.csv", "--proba").out
    cli("predict", model, tmp_path / "new.csv", "--proba", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == printed
    table, fitted = pd.read_csv(io.StringIO(printed)), joblib.load(model)
    assert list(table["prediction"]) == list(fitted.predict(rows))
    proba = table[["probability_no", "probability_yes"]]
    np.testing.assert_allclose(proba, fitted.predict_proba(rows))


def test_predict_reports_rows_that_the_model_refuses(cli, files, tmp_path):
    (tmp_path / "new.csv").write_text("size,colour,noise\n1e300,red,1\n")
    assert "new.csv" in cli("predict", files / "model.joblib", tmp_path / "new.csv").mistake()


def test_a_terminal_gets_no_control_characters(cli, tmp_path, monkeypatch):
    data, model = tmp_path / "data.csv", tmp_path / "model.joblib"
    data.write_text("x,[b]\x1b[2J\n" + "0,[/red]\n1,a\x1b[31m\n" * 5)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = cli("train", data, "-o", model, "--members", 3).out + cli("predict", model, data).out
    assert "\x1b" not in text
    assert "[b]" in text
    assert "[/red]" in text


def test_diversity_agrees_with_the_library(cli, files):
    model, rows = files / "model.joblib", pd.read_csv(files / "val.csv")
    pool = ensprune.make_pool(joblib.load(model), rows.drop(columns="label"), rows["label"])
    expected = ensprune.diversity(pool)
    result = cli("diversity", model, files / "val.csv", "--json").json()
    assert result["diversity"] == pytest.approx(expected)
    lines = cli("diversity", model, files / "val.csv").out.splitlines()
    assert ["q", f"{expected['q']:#.4g}", "lower"] in [line.split() for line in lines]


def test_adult_from_training_to_predictions(cli, shared_data, tmp_path):
    adult = pd.read_csv(shared_data / "large" / "adult.csv.gz").sample(9000, random_state=0)
    train, val, test = (tmp_path / f"{name}.csv.gz" for name in ["train", "val", "test"])
    for start, path in enumerate([train, val, test]):
        adult[start::3].to_csv(path, index=False)
    model, small = tmp_path / "model.joblib", tmp_path / "small.joblib"
    assert cli("train", train, "--members", 40, "-o", model, "--json").json()["features"] == 14

    forward = ["forward", "--diversity", "disagreement", "--diversity-weight", 0.5]
    for method in [["auto"], forward, ["spectral"]]:
        arguments = ["--size", 15, "--test", test, "-o", small, "--json", "--method", *method]
        after = cli("prune", model, val, *arguments).json()["report"]["pruned"]
        predictions = cli("predict", small, test, "--json").json()["predictions"]
        assert after["members"] == 15
        assert after["score"]["value"] == pytest.approx(
            np.mean(adult["class"][2::3] == predictions)
        )
        assert after["score"]["value"] > 0.82


def test_the_column_that_was_taken_for_the_target_is_named(cli, files):
    arguments = ["prune", files / "model.joblib", files / "val.csv", "--size", 2]
    assert "to predict 'label'" in cli(*arguments).out
    assert "--method forward" in cli(*arguments, "--diversity", "q").mistake()


@pytest.mark.parametrize(("name", "words"), [("other.joblib", ".csv"), ("-", "leave out -o")])
def test_predictions_go_under_no_misleading_name(cli, files, tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    assert words in cli("predict", files / "model.joblib", files / "val.csv", "-o", name).mistake()
    assert not list(tmp_path.iterdir())
