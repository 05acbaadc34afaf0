import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensprune
from ensprune._io import members, predictions

VERSION_1 = Path(__file__).with_name("selection_v1.json")
CLASSES = np.array(["ant", "bee", "cat"])
RNG = np.random.default_rng(0)
CODES = RNG.integers(3, size=90)
SCORES = np.exp(np.eye(3)[CODES] + RNG.normal(size=(5, 90, 3)))
PROBA = dict(zip("abcde", SCORES / SCORES.sum(axis=2, keepdims=True), strict=True))
Y = CLASSES[CODES]
CHOOSE = ["select", "val", "--truth", "y.csv", "--size", 3]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("val").mkdir()
    save("y.csv", y=Y)
    for name, proba in PROBA.items():
        np.save(f"val/{name}.npy", proba)


def save(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def check_choice(result, pool):
    expected = ensprune.select(pool, size=3)
    assert (result["kind"], result["names"]) == (pool.kind, list(expected.names))
    assert result["weights"] == pytest.approx(expected.weights)
    return pool.combine(expected)


def test_formats_column_orders_and_row_orders_all_agree(cli):
    pytest.importorskip("pyarrow")
    shutil.rmtree("val")
    Path("val").mkdir()
    ids = [f"r{i}" for i in range(90)]
    titles = ["{}", "probability_{}", "P({})", "p_{}", "{}_score"]
    suffixes = ["csv", "csv.gz", "tsv", "parquet", "CSV"]
    for seed, (name, title, suffix) in enumerate(zip(PROBA, titles, suffixes, strict=True)):
        table = pd.DataFrame(PROBA[name], columns=map(title.format, CLASSES)).assign(id=ids)
        table = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        if suffix == "parquet":
            table.to_parquet(f"val/{name}.parquet")
        else:
            table.to_csv(f"val/{name}.{suffix}", index=False, sep="\t" if suffix == "tsv" else ",")
    save("val/truth.csv", id=ids, y=Y)
    arguments = ["select", "val", "--truth", "val/truth.csv", "--size", 3, "--json"]
    outcome = cli(*arguments, "--id", "id", "-o", "s.json")
    mean = check_choice(outcome.json(), ensprune.Pool.from_probabilities(PROBA, Y))
    assert json.loads(Path("s.json").read_text()) == outcome.json()
    assert "--id" in cli(*arguments, "--target", "y").mistake()

    applied = cli("select", "val", "--apply", "s.json", "--id", "id", "--proba")
    table = pd.read_csv(io.StringIO(applied.out), index_col="id").loc[ids]
    np.testing.assert_allclose(table.iloc[:, 1:], mean)
    assert list(table["prediction"]) == list(CLASSES[mean.argmax(axis=1)])


@pytest.mark.parametrize("kind", ["labels", "binary", "values", "grouped"])
def test_a_wide_table_that_holds_its_own_truth(cli, kind):
    first = {name: proba[:, 0] for name, proba in PROBA.items()}
    y = {"binary": CODES == 0, "values": (CODES == 0) + 0.5}.get(kind, Y)
    if kind == "labels":
        columns = {name: CLASSES[proba.argmax(axis=1)] for name, proba in PROBA.items()}
        pool = ensprune.Pool.from_labels(columns, y)
    elif kind == "grouped":
        columns = {f"{n}_{CLASSES[c]}": PROBA[n][:, c] for n in PROBA for c in (2, 0, 1)}
        pool = ensprune.Pool.from_probabilities(PROBA, y)
    else:
        build = ensprune.Pool.from_values if kind == "values" else ensprune.Pool.from_probabilities
        columns, pool = first, build(first, y)
    save("wide.csv", **columns, y=y)
    save("test.csv", **columns)
    arguments = ["--truth", "wide.csv", "--target", "y", "--size", 3, "--apply", "test.csv"]
    result = cli("select", "wide.csv", *arguments, "--json").json()
    output = check_choice(result, pool)
    expected = output if kind == "values" else pool.classes[output.round(9).argmax(axis=1)]
    assert result["applied"]["predictions"] == pytest.approx(expected.tolist())


def test_large_arrays_go_through_disk_to_the_same_result(cli, monkeypatch):
    monkeypatch.setattr(members, "MAP_FROM_BYTES", 0)
    monkeypatch.setattr(predictions, "SPILL_FROM_BYTES", 0)
    np.save("y.npy", Y)
    result = cli(*CHOOSE, "--truth", "y.npy", "--json").json()
    check_choice(result, ensprune.Pool.from_probabilities(PROBA, Y))


def test_version_1_applies_with_only_the_kept_files(cli):
    Path("test").mkdir()
    save("test/a.csv", probability_no=[0.2, 0.6])
    np.save("test/b.npy", [0.4, 0.2])
    Path("test/c.csv").write_bytes(b"\0")
    save("truth.csv", y=["yes", "yes"])
    arguments = ["select", "test", "--apply", VERSION_1, "--proba", "--json"]
    result = cli(*arguments, "--truth", "truth.csv").json()
    np.testing.assert_allclose(result["probabilities"], [[0.3, 0.7], [0.65, 0.35]])
    assert (result["predictions"], result["score"]) == (["yes", "no"], 0.5)
    assert "--size" in cli(*arguments, "--size", 1).mistake()
    Path("test/b.npy").unlink()
    assert "'b'" in cli(*arguments).mistake()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "Upgrade"),
        ({"format": "other"}, "not a selection"),
        ({"weights": [1]}, "'weights'"),
        ({"classes": ["yes", "no"]}, "'classes'"),
        ({"names": ["a", "a"]}, "'names'"),
    ],
)
def test_a_selection_that_cannot_be_trusted(cli, change, words):
    Path("s.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    assert words in cli("select", "val", "--apply", "s.json").mistake()


def test_scoring_the_selection_rows_is_called_out(cli):
    assert "Weight" in cli(*CHOOSE, "-o", "s.json", "--report", "page.html").out
    assert "</html>" in Path("page.html").read_text()
    assert "no estimate" in cli("select", "val", "--apply", "s.json", "--truth", "y.csv").err


def test_predictions_are_alone_on_stdout(cli):
    outcome = cli(*CHOOSE, "--apply", "val")
    assert pd.read_csv(io.StringIO(outcome.out)).shape == (90, 1)
    assert "Weight" in outcome.err


def test_every_kept_member_is_printed(cli):
    save("wide.csv", **{f"model{i}x": PROBA["a"][:, 0] ** (1 + i / 50) for i in range(60)})
    save("y.csv", y=CODES == 0)
    printed = cli("select", "wide.csv", "--truth", "y.csv", "--method", "top", "--size", 55).out
    assert len({word for word in printed.split() if word.startswith("model") and "x" in word}) == 55


def test_strays_are_named(cli):
    Path("val/notes.txt").write_text("hello")
    np.save("val/copy.npy", np.eye(3)[CODES])
    warnings = cli(*CHOOSE).err
    assert "notes.txt" in warnings
    assert "copy.npy" in warnings


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}] * 90), "never unpickled"),
        (PROBA["a"][:80], "80 rows"),
        (PROBA["a"] * 0.8, "sum to 1"),
        (np.log(PROBA["a"]), "between 0 and 1"),
        (PROBA["a"] * np.nan, "row 1"),
        (PROBA["a"][:, :2], "2 columns"),
        (Y, "--kind labels"),
    ],
)
def test_errors_name_the_file(cli, array, words):
    np.save("val/odd.npy", array)
    message = cli(*CHOOSE).mistake()
    assert "odd.npy" in message
    assert words in message


def test_codes_are_not_taken_for_new_classes(cli):
    np.save("val/codes.npy", CODES)
    assert "codes.npy" in cli(*CHOOSE, "--kind", "labels").mistake()


def test_counts_need_kind(cli):
    save("wide.csv", a=np.arange(90) + 1, b=np.arange(90) + 2, c=np.arange(90) - 1)
    save("y.csv", y=np.arange(90))
    arguments = ["select", "wide.csv", "--truth", "y.csv", "--size", 2, "--json"]
    assert "--kind" in cli(*arguments).mistake()
    assert set(cli(*arguments, "--kind", "values").json()["names"]) == {"a", "c"}


def test_a_row_index_in_another_order_is_refused(cli):
    table = pd.DataFrame(PROBA["a"], columns=CLASSES)
    table.to_csv("val/f.csv")
    table[::-1].to_csv("val/g.csv")
    assert "another order" in cli(*CHOOSE).mistake()


@pytest.mark.parametrize(
    ("ids", "words"), [([1, 2, 2], "repeated"), ([1, 2, 4], "'3'"), ([1, 2, 3, 4], "'4'")]
)
def test_ids_must_match_one_to_one(cli, ids, words):
    save("y.csv", id=[1, 2, 3], y=["p", "q", "p"])
    save("wide.csv", id=ids, a=0.3)
    assert words in cli("select", "wide.csv", "--truth", "y.csv", "--id", "id").mistake()


def test_too_few_rows_for_scores_still_give_a_selection(cli):
    save("wide.csv", a=[0.2, 0.7], b=[0.6, 0.5])
    save("y.csv", y=[0, 1])
    assert cli("select", "wide.csv", "--truth", "y.csv", "--size", 1, "-o", "s.json").code == 0
    assert json.loads(Path("s.json").read_text())["names"] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "s.csv"], ".json"),
        (["--proba"], "--apply"),
        (["--apply", "val", "-o", "y.csv"], "overwrite"),
        (["--apply", "val", "-o", "val/mean.csv"], "elsewhere"),
    ],
)
def test_mistakes(cli, arguments, words):
    assert words in cli(*CHOOSE, *arguments).mistake()


@pytest.mark.parametrize("classes", [["ant", "bee", "cat"], [2, 10, 11]])
def test_classes_name_the_columns_when_the_truth_lacks_one(cli, classes):
    y = np.array(classes)[np.where(CODES == 1, 0, CODES)]
    save("y.csv", y=y)
    listed = list(map(str, classes))
    assert "--classes" in cli(*CHOOSE).mistake()
    result = cli(*CHOOSE, "--classes", ",".join(listed), "--json", "-o", "s.json").json()
    mean = check_choice(result, ensprune.Pool.from_probabilities(PROBA, y, classes=classes))
    applied = cli("select", "val", "--apply", "s.json", "--json").json()
    assert applied["predictions"] == [classes[code] for code in mean.argmax(axis=1)]
    assert "sorted" in cli(*CHOOSE, "--classes", ",".join(listed[::-1])).mistake()
    assert "truth holds" in cli(*CHOOSE, "--classes", ",".join(listed[1:])).mistake()


def test_tolerance_and_metric_reach_the_choice(cli):
    result = cli(*CHOOSE[:4], "--tolerance", 0.2, "--metric", "neg_log_loss", "--json").json()
    pool = ensprune.Pool.from_probabilities(PROBA, Y)
    expected = ensprune.select(pool, tolerance=0.2, metric="log_loss")
    assert len(expected) < 5
    assert result["names"] == list(expected.names)
    assert (result["metric"], result["tolerance_met"]) == ("log_loss", True)


def test_drop_leaves_columns_out_of_a_wide_table(cli):
    first, y = {name: proba[:, 0] for name, proba in PROBA.items()}, CODES == 0
    save("wide.csv", row_id=range(90), **first, fold=np.arange(90) % 5, y=y)
    save("test.csv", **first)
    arguments = ["select", "wide.csv", "--truth", "wide.csv", "--target", "y", "--size", 3]
    arguments += ["--drop", 1, "--apply", "test.csv", "--json"]
    assert "--drop" in cli(*arguments).mistake()
    assert "'fould'" in cli(*arguments, "--drop", "fould").mistake()
    result = cli(*arguments, "--drop", "Fold").json()
    mean = check_choice(result, ensprune.Pool.from_probabilities(first, y))
    assert result["applied"]["predictions"] == (mean[:, 1] > 0.5).tolist()


def test_drop_leaves_columns_out_of_the_files_that_have_them(cli):
    Path("val/a.npy").unlink()
    save("val/a.csv", note=["seen"] * len(Y), **dict(zip(CLASSES, PROBA["a"].T, strict=True)))
    assert "--drop" in cli(*CHOOSE).mistake()
    result = cli(*CHOOSE, "--drop", "note", "--json").json()
    check_choice(result, ensprune.Pool.from_probabilities(PROBA, Y))


@pytest.mark.parametrize("text", [True, False])
def test_the_0_that_pandas_calls_a_column_is_no_row(cli, text):
    Path("labels").mkdir()
    classes = CLASSES if text else np.arange(3)
    labels = {name: classes[proba.argmax(axis=1)] for name, proba in PROBA.items()}
    for name, column in {**labels, "y": classes[CODES]}.items():
        pd.DataFrame(column).to_csv(f"labels/{name}.csv", index=False)
    arguments = ["select", "labels", "--truth", "labels/y.csv", "--size", 3, "--json"]
    if not text:
        assert "--header or --no-header" in cli(*arguments).mistake()
        arguments.append("--header")
    result = cli(*arguments).json()
    assert result["report"]["evidence"]["rows"] == 90
    check_choice(result, ensprune.Pool.from_labels(labels, classes[CODES]))


@pytest.mark.parametrize("kind", ["labels", "probabilities", "values"])
def test_a_truth_in_another_order_gets_a_warning(cli, kind):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=200)
    noisy = signal / 2 + rng.normal(scale=0.5, size=(3, 200))
    outputs = {"labels": noisy > 0, "probabilities": 1 / (1 + np.exp(-noisy)), "values": noisy}
    save("wide.csv", **dict(zip("abc", outputs[kind], strict=True)))
    y = signal if kind == "values" else signal > 0
    for truth, warned in [(y, False), (np.sort(y), True)]:
        save("y.csv", y=truth)
        outcome = cli("select", "wide.csv", "--truth", "y.csv", "--size", 1, "--json")
        assert (outcome.json()["kind"], "same order" in outcome.err) == (kind, warned)


def test_reversed_probabilities_and_a_stray_quantity_are_named(cli):
    save("wide.csv", good=PROBA["a"][:, 0], turned=1 - PROBA["b"][:, 0])
    save("y.csv", y=CODES == 0)
    arguments = ["select", "wide.csv", "--truth", "y.csv", "--size", 1]
    assert re.fullmatch("Warning: [^\n]*'turned'.*worse than chance.*\n", cli(*arguments).err)
    save("wide.csv", good=CODES + PROBA["a"][:, 0], customer=np.arange(90) + 5000)
    save("y.csv", y=CODES + 0.5)
    outcome = cli(*arguments)
    assert re.fullmatch("Warning: [^\n]*'customer'.*--drop.*\n", outcome.err)
    r2 = 1 - np.mean((PROBA["a"][:, 0] - 0.5) ** 2) / CODES.var()
    assert f"its R2 is {r2:.4f}," in outcome.out


def test_one_array_is_no_folder(cli):
    assert "a folder" in cli("select", "val/a.npy", "--truth", "y.csv").mistake()


def test_kept_columns_are_found_in_another_case(cli):
    save("test.csv", B=[0.4, 0.2], A=[0.8, 0.4])
    result = cli("select", "test.csv", "--apply", VERSION_1, "--proba", "--json").json()
    np.testing.assert_allclose(result["probabilities"], [[0.3, 0.7], [0.65, 0.35]])


@pytest.mark.parametrize("titles", [["NO"], ["no_proba"], ["P(No)"], ["p_NO", "p_YES"]])
def test_a_title_names_its_class_in_any_case(cli, titles):
    Path("test").mkdir()
    save("test/a.csv", **dict(zip(titles, [[0.2, 0.6], [0.8, 0.4]], strict=False)))
    np.save("test/b.npy", [0.4, 0.2])
    result = cli("select", "test", "--apply", VERSION_1, "--proba", "--json").json()
    np.testing.assert_allclose(result["probabilities"], [[0.3, 0.7], [0.65, 0.35]])


def test_a_member_that_knows_only_some_classes_is_aligned(cli):
    saved = {"classes": [0, 1, 2], "names": ["a"], "weights": [1]}
    Path("s.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | saved))
    Path("test").mkdir()
    arguments = ["select", "test", "--apply", "s.json", "--proba", "--json"]
    save("test/a.csv", p_2=[0.75], p_0=[0.25])
    assert cli(*arguments).json()["probabilities"] == [[0.25, 0, 0.75]]
    pd.DataFrame([[0.25, 0.75]]).to_csv("test/a.csv", index=False)  # 0 and 1 name no classes
    assert "2 columns" in cli(*arguments, "--header").mistake()


@pytest.mark.parametrize(("heavy", "light"), ["ab", "ba"])
def test_repeated_picks_weigh_the_right_file(cli, heavy, light):
    Path("values").mkdir()
    y = CODES + 0.5
    save("y.csv", y=y)
    # Only three parts of the one to one part of the other cancel their errors.
    np.save(f"values/{heavy}.npy", y + 0.1)
    np.save(f"values/{light}.npy", y - 0.3)
    arguments = ["--truth", "y.csv", "--method", "caruana", "--set", "steps=4", "--json"]
    result = cli("select", "values", *arguments).json()
    assert (result["names"], result["weights"]) == ([heavy, light], [0.75, 0.25])
