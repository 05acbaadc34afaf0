"""Code in four languages gives the model's answers.

`to_code` runs its code on rows at the thresholds, so each call with a toolchain is a test too.
"""

import html
import json
import os
import re
import shutil

import joblib
import numpy as np
import pytest
from c_tools import needs, run
from sklearn import ensemble
from text_cases import CASES, ROWS, SAMPLE, VALUES, expected_of, fitted, records

import ensprune as ep
from ensprune._cli import main
from ensprune._export.code import languages, syntax

TOOLCHAINS = [
    "python",
    pytest.param("javascript", marks=needs("node")),
    pytest.param("java", marks=needs("javac", "java")),
    pytest.param("go", marks=needs("go", "gofmt")),
]


def imported(code):
    module = {}
    exec(code.source, module)
    return module


@pytest.mark.parametrize("language", TOOLCHAINS)
@pytest.mark.parametrize("case", CASES)
def test_each_language_runs_each_kind_of_model(case, language, tmp_path):
    code = ep.to_code(*fitted(case), language)
    assert code.verified
    assert "</script" not in code.source or language != "javascript"
    if language == "go":
        code.save(tmp_path)
        assert run("gofmt", "-d", "model.go", cwd=tmp_path) == ""


@pytest.mark.parametrize("case", CASES)
def test_python_is_exact_by_name_and_by_position(case):
    model, X = fitted(case)
    code = ep.to_code(model, X[SAMPLE], "python")
    module = imported(code)
    answer = module.get("predict_proba", module["predict"])
    rows = records(X)
    assert list(map(answer, rows)) == pytest.approx(expected_of(model, X), rel=1e-9, abs=1e-12)
    assert [answer(list(row.values())) for row in rows] == list(map(answer, rows))
    assert list(map(module["predict"], rows)) == pytest.approx(model.predict(X).tolist())
    assert re.findall("^import .*|^from .*", code.source, re.MULTILINE) == ["import math"]


def test_a_row_that_the_model_would_refuse_is_an_error():
    model, X = fitted("strict")
    predict = imported(ep.to_code(model, X, "python"))["predict"]
    row = records(X)[0]
    for change, column in ({"town": "nowhere"}, "town"), ({"b": None}, "b"), ({"a": "x"}, "a"):
        with pytest.raises((ValueError, TypeError), match=f"'{column}'"):
            predict(row | change)
    with pytest.raises(ValueError, match="has 2 cells"):
        predict([1, 2])


@needs("chromium")
def test_javascript_runs_in_a_browser(tmp_path):
    model, X = fitted("odd names")
    source = ep.to_code(model, X[SAMPLE], "javascript").source
    rows = json.dumps(records(X)).replace("<", "\\u003c")
    script = f"{source}\ndocument.body.textContent = JSON.stringify("
    script += f"{rows}.map((row) => [predict(row), predictProba(row)]));"
    page = tmp_path / "page.html"
    page.write_text(f'<meta charset="utf-8"><body><script type="module">{script}</script>', "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    shown = run("chromium", *flags.split(), profile, page.as_uri(), cwd=tmp_path)
    labels, chances = zip(
        *json.loads(html.unescape(re.search("<body>(.*)</body>", shown)[1])), strict=True
    )
    assert np.array(chances) == pytest.approx(model.predict_proba(X), abs=1e-12)
    assert list(labels) == model.predict(X).tolist()


@needs("javac", "java")
def test_java_holds_a_large_forest_without_a_warning(tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 4))
    model = ensemble.ExtraTreesRegressor(2, random_state=0).fit(X, X.sum(axis=1))
    ep.to_code(model, X[:5], "java", name="big_one").save(tmp_path)
    run("javac", "-Xlint:all", "-Werror", "--release", "11", "BigOne.java", cwd=tmp_path)
    listing = run("javap", "-c", "-p", "BigOne.class", cwd=tmp_path)
    assert max(map(int, re.findall(r"^ +(\d+): ", listing, re.MULTILINE))) < 8000  # or no JIT


def test_a_model_that_is_too_large_is_refused_with_a_budget_that_fits(monkeypatch):
    model, X = fitted("deep")
    monkeypatch.setattr(languages.Python, "most_tree_nodes", 100)
    with pytest.raises(ep.EnspruneError, match="too large for Python") as refusal:
        ep.to_code(model, X, "python")
    budget = int(re.search(r"max_nodes=(\d+)", str(refusal.value))[1])
    assert 50 < budget <= 100


def test_wrong_code_is_not_exported(monkeypatch):
    real = syntax.Syntax.number
    monkeypatch.setattr(
        syntax.PythonSyntax,
        "number",
        lambda self, value: real(self, value * (1 + 1e-12) if value % 1 else value),
    )
    with pytest.raises(ep.EnspruneError, match=r"differs .* at thresholds"):
        ep.to_code(*fitted("odd names"), "python")


def test_without_a_toolchain_the_code_is_marked_unverified(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.warns(ep.EnspruneWarning, match="go was not found"):
        code = ep.to_code(*fitted("booster"), "go")
    assert not code.verified
    assert "unverified" in str(code)


@pytest.mark.parametrize(
    ("language", "name"), [("rust", "model"), ("go", "func"), ("java", "string"), ("python", "a b")]
)
def test_a_name_that_would_not_compile_is_refused(language, name):
    with pytest.raises(ep.EnspruneError, match=f"(?i){name}|{language}"):
        ep.to_code(*fitted("deep"), language, name=name)


def test_the_suffix_picks_the_target_in_each_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = ROWS[["a", "b"]]
    joblib.dump(ensemble.RandomForestRegressor(3, random_state=0).fit(X[:99], VALUES[:99]), "m.pkl")
    X.assign(y=VALUES)[99:].to_csv("rows.csv", index=False)
    assert main(["export", "m.pkl", "rows.csv", "-o", "whole.py", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["code"]["inputs"] == ["a", "b"]
    prune = "prune m.pkl rows.csv --size 1 -o one.sql --dialect sqlite --table sales --keep id"
    assert main(prune.split()) == 0
    assert 't."id"' in (tmp_path / "one.sql").read_text()
    assert "def predict(row)" in (tmp_path / "whole.py").read_text()
    capsys.readouterr()
    for output, said in ("my-model.java", "Model.java"), ("x.py --dialect sqlite", "ends in .sql"):
        assert main(f"export m.pkl rows.csv -o {output}".split()) != 0
        assert said in capsys.readouterr().err
