"""Exported C gives the model's answers, in code that a strict build accepts.

`to_c` compares its code with the model on rows at the thresholds, so each call here is a test too.
"""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from c_tools import cortex_m4_bytes, needs, run
from optional import optional
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import ensprune as ep
from ensprune._cli import main
from ensprune._export import floats
from ensprune._export.c import fast, small
from ensprune._export.c.flash import FlashMeter
from ensprune._export.columns import FoldedColumn
from ensprune._table import Table

pytestmark = needs("cc")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5)).astype(np.float32)
X[:, 4] = RNG.integers(7, size=len(X))
VALUES = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 4] % 2 + RNG.normal(scale=0.3, size=len(X))
TWO = (VALUES > 0.5).astype(int)
THREE = np.digitize(VALUES, [0, 1])
HOLED = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
ZEROED = np.where(RNG.random(X.shape) < 0.2, 0, HOLED)
NAMES = ["*/ int x;", 'a "b"\nc\\', "??/", "é /*"]
TABLE = pd.DataFrame(HOLED[:, :2].astype(float), columns=NAMES[:2])
TABLE["text"] = np.array([*NAMES, "p", "q", np.nan], object)[X[:, 4].astype(int)]
TABLE["grade"] = 10.5 * THREE[::-1]
CATEGORIES = TABLE.set_axis(list("abcd"), axis=1).astype({"c": "category"})
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch, tmp_path_factory):
    """Build strictly, and without the optimisation and the headers that take most of a second."""
    script = tmp_path_factory.mktemp("compiler") / "cc"
    script.write_text(f'#!/bin/sh\nexec cc "$@" -O0 -U__AVX2__ -std=c99 {" ".join(STRICT)}\n')
    script.chmod(0o755)
    monkeypatch.setenv("CC", str(script))


def forest(n=3, **settings):
    return ensemble.RandomForestClassifier(n, random_state=0, **settings)


def lightgbm(kind="Classifier", **settings):
    settings |= {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "min_child_samples": 5}
    return getattr(optional("lightgbm"), f"LGBM{kind}")(n_estimators=4, **settings)


def xgboost(kind="Classifier", **settings):
    return getattr(optional("xgboost"), f"XGB{kind}")(n_estimators=3, n_jobs=1, **settings)


def encoded(encoder, columns):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler())
    return make_pipeline(make_column_transformer((encoder, columns), remainder=numbers), forest())


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


ONE_HOT = pre.OneHotEncoder(handle_unknown="ignore")
ORDINAL = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
CASES = {
    "votes": (forest, HOLED, TWO),
    "adaboost": (lambda: ensemble.AdaBoostClassifier(n_estimators=5), X, THREE),
    "many classes": (lambda: forest(max_depth=1), X, np.arange(len(X)) % 12),
    "no splits": (lambda: ensemble.RandomForestRegressor(2), X, 0 * VALUES + 3),
    "poisson": (lambda: lightgbm("Regressor", objective="poisson"), X, np.exp(VALUES / 3)),
    "zero is missing": (lambda: lightgbm(zero_as_missing=True), ZEROED, TWO),
    "pandas categories": (lightgbm, CATEGORIES, THREE),
    "imputed and marked": (
        lambda: make_pipeline(SimpleImputer(), xgboost("Regressor", missing=0)),
        ZEROED,
        VALUES,
    ),
    "numeric categories": (
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[4]),
        HOLED,
        TWO,
    ),
    "clipped": (lambda: make_pipeline(pre.MinMaxScaler(clip=True), forest()), X, TWO),
    "one-hot": (lambda: encoded(ONE_HOT, ["text", "grade"]), TABLE, np.array(NAMES)[THREE]),
    "ordinal": (lambda: encoded(ORDINAL, ["text"]), TABLE, TWO),
}


def fitted(case):
    make, rows, y = CASES[case]
    return make().fit(rows, y), rows


@pytest.mark.parametrize("case", CASES)
def test_both_layouts_answer_as_the_model_does(case):
    model, rows = fitted(case)
    expected = answers(model, rows)
    assert answers(ep.to_c(model, rows[:50]).load(), rows) == pytest.approx(expected, abs=1e-5)
    code = ep.to_c(model, rows, layout="small")
    moved = np.abs(answers(code.load(), rows) - expected).max()
    assert moved <= (0.02 if expected.ndim == 2 else 0.01 * expected.std()) + 1e-5
    assert moved == pytest.approx(code.change.largest, abs=1e-5)


@pytest.mark.parametrize("y", [TWO, THREE], ids=["one value a leaf", "several"])
def test_the_optimised_build_agrees_for_any_number_of_rows(y, monkeypatch):
    # All of -ffast-math would change how this whole process rounds, once the library is loaded.
    monkeypatch.setenv("CC", f"cc -ffinite-math-only {' '.join(STRICT)}" if y is TWO else "cc")
    model = forest(9).fit(HOLED, y)
    compiled = ep.to_c(model, HOLED).load()
    for n_rows in (0, 1, 7, 47, 128, 131, 300):
        expected = model.predict_proba(HOLED)[:n_rows]
        assert compiled.predict_proba(HOLED[:n_rows]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("limit", ["_MOST_MASK_BYTES", "_MOST_BLOCK_LEAVES"])
def test_large_models_walk_their_trees(limit, monkeypatch):
    monkeypatch.setattr(fast, "_MOST_MASK_BYTES", 0)
    monkeypatch.setattr(fast, limit, 0)
    monkeypatch.setattr(fast, "_EDGES_A_RANKING", 8)
    for case in ("one-hot", "pandas categories"):
        assert "descend(" in ep.to_c(*fitted(case)).source


def test_large_packed_trees_store_their_counts(monkeypatch):
    monkeypatch.setattr(small, "_MOST_SPLITS_TO_SCAN", 0)
    assert "on_left" in ep.to_c(*fitted("votes"), layout="small").source


def test_a_wild_leaf_costs_the_others_no_precision():
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(X, np.r_[1e12, VALUES[1:]])
    assert ep.to_c(model, X).load().predict(X) == pytest.approx(model.predict(X), rel=1e-6)


def test_a_tie_goes_to_the_first_class():
    model = forest(6).fit(X, TWO[::-1])
    assert (model.predict_proba(X + 1)[:, 0] == 0.5).any()
    for layout in ("fast", "small"):
        labels = ep.to_c(model, X, layout=layout).load().predict(X + 1)
        assert np.array_equal(labels, model.predict(X + 1))


def test_thresholds_are_carried_back_to_the_last_float_that_goes_left():
    limits = np.r_[RNG.normal(size=50), 0, 1e300, -1e300]
    for rising in (lambda x: x, lambda x: (x - 0.3) / 7):
        found = floats.last_where(rising, limits, np.float32)
        assert (rising(found.astype(float)) <= limits).all()
        with np.errstate(over="ignore"):
            assert (rising(np.nextafter(found, np.float32(np.inf)).astype(float)) > limits).all()


def test_a_threshold_that_is_one_float_off_is_caught(monkeypatch):
    exact = FoldedColumn.last_input_up_to
    monkeypatch.setattr(
        FoldedColumn,
        "last_input_up_to",
        lambda *given: exact(*given) + np.abs(np.spacing(exact(*given).astype(np.float32))),
    )
    with pytest.raises(ep.EnspruneError, match="rows at thresholds"):
        ep.to_c(forest().fit(X, TWO), X[:1])


def test_without_a_compiler_the_code_is_unverified(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(ep.EnspruneWarning, match="unverified"):
        code = ep.to_c(*fitted("votes"))
    assert not code.verified
    with pytest.raises(ep.EnspruneError, match="No C compiler"):
        code.load()


def test_the_loaded_model_checks_its_rows():
    model, rows = fitted("ordinal")
    code = ep.to_c(model, rows, layout="small")
    compiled = pickle.loads(pickle.dumps(code.load()))
    assert np.array_equal(compiled.predict(rows.iloc[:, ::-1]), model.predict(rows))
    for wrong, message in [
        (rows.iloc[:, 1:], "has 3 columns"),
        (rows.rename(columns={"grade": "mark"}), "lacks the columns 'grade'"),
        (rows.assign(text=1.0), "takes text"),
        (rows.assign(grade="high"), "must hold numbers"),
    ]:
        with pytest.raises(ep.EnspruneError, match=message):
            compiled.predict(wrong)
    with pytest.raises(ep.EnspruneError, match="on purpose"):
        replace(code, source="#error on purpose\n").load()


def test_what_cannot_be_written_is_refused_by_name():
    with pytest.raises(ep.EnspruneError, match=r"'pca' \(PCA\) cannot be converted to C"):
        ep.to_c(make_pipeline(PCA(2), forest()).fit(X, TWO), X)
    for options in ({"name": "my model"}, {"name": "x\n"}, {"layout": "tiny"}):
        with pytest.raises(ep.EnspruneError, match=re.escape(repr(*options.values()))):
            ep.to_c(forest().fit(X, TWO), X, **options)


@needs("gcc", "g++")
def test_two_models_link_into_one_sanitised_program(tmp_path):
    model, rows = fitted("one-hot")
    first = ep.to_c(model, rows, name="first")
    first.save(tmp_path)
    ep.to_c(model, rows, name="second", layout="small").save(tmp_path)
    assert re.search(r'\[2\] "text"\n( \* +\d = ".*"\n){6} \* +\[3\] "grade"', first.header)
    (tmp_path / "main.c").write_text("""#include <math.h>
#include <stdio.h>
#include "first.h"
#include "second.h"
int main(void) {
    const char *names[] = FIRST_CLASS_NAMES;
    const float odd[] = {NAN, INFINITY, -INFINITY, -1, 3e38f, 0.5f, 2};
    float rows[179 * FIRST_N_FEATURES], out[179 * FIRST_N_OUTPUTS];
    for (int i = 0; i < 179 * FIRST_N_FEATURES; i++) rows[i] = odd[i % 7];
    first_predict(rows, 179, out);
    second_predict(rows, 179, out);
    printf("%s|%s|%s", names[0], names[1], names[2]);
    return first_classify(rows) != second_classify(rows);
}
""")
    checks = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    run("g++", *STRICT, *checks, "-c", "first.c", cwd=tmp_path)
    run("gcc", "-std=c99", *STRICT, *checks, "main.c", "first.o", "second.c", cwd=tmp_path)
    assert run("./a.out", cwd=tmp_path) == "|".join(model.classes_)


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("case", ["poisson", "zero is missing", "one-hot", "adaboost"])
def test_flash_and_stack_are_bounded_on_a_cortex_m4(case, tmp_path):
    code = ep.to_c(*fitted(case), layout="small")
    code.save(tmp_path)
    floating = "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"
    assert 0 <= code.flash_bytes - cortex_m4_bytes(tmp_path, *floating, "-fstack-usage") < 300
    frames = [int(line.split()[1]) for line in (tmp_path / "m4.su").read_text().splitlines()]
    assert sum(frames) <= code.stack_bytes
    assert run("arm-none-eabi-nm", "--undefined-only", "m4.o", cwd=tmp_path) == ""


@pytest.mark.parametrize("case", ["zero is missing", "pandas categories", "one-hot", "poisson"])
def test_flash_is_measured_from_a_model_without_splits(case):
    model, rows = fitted(case)
    like = ep.compress(model, rows, max_nodes=3 if case == "pandas categories" else 1).model
    meter = FlashMeter(like, Table.of(rows))
    for one in (like, model):
        assert meter.bytes_of(one) == ep.to_c(one, rows[:50], layout="small").flash_bytes


def test_the_commands_write_c(tmp_path, monkeypatch, capsys, quick_compression):
    monkeypatch.chdir(tmp_path)
    CATEGORIES.assign(c=np.array(list("pqrstuv"))[X[:, 4].astype(int)], y=TWO).to_csv(
        "rows.csv", index=False
    )
    assert main(["train", "rows.csv", "--members", "4", "-o", "model.joblib"]) == 0
    capsys.readouterr()
    given = ["model.joblib", "rows.csv", "--json", "-o"]
    for command, name, layout in [
        (["export", *given, "2-spam.c"], "model_2_spam", "fast"),
        (["prune", *given, "cut.c", "--size", "2", "--training-rows"], "cut", "fast"),
        (["compress", *given, "tiny.c", "--max-flash", "1k"], "tiny", "small"),
    ]:
        assert main(command) == 0
        summary = json.loads(capsys.readouterr().out)["c"]
        assert (summary["name"], summary["layout"]) == (name, layout)
        assert f"{name}_predict(" in (tmp_path / command[5]).with_suffix(".h").read_text()
    assert summary["flash_bytes"] <= 1000

    for command, message in [
        (["export", *given, "model.pkl"], "End the name in .c, .onnx"),
        (
            ["export", *given, "model.onnx", "--layout", "small"],
            "--layout needs -o with a name that ends in .c",
        ),
        (["compress", *given, "x.c", "--max-flash", "1k", "--layout", "fast"], "small layout"),
    ]:
        assert main(command) != 0
        assert message in "".join(capsys.readouterr())
