"""Predictions as other tools write them give the same blend as plain arrays."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensprune as ep

RNG = np.random.default_rng(0)
CODES = RNG.integers(2, size=60)
SECOND = {name: np.clip(0.3 + 0.4 * CODES + RNG.normal(0, 0.2, 60), 0.01, 0.99) for name in "abc"}
BY_FOLD = RNG.permutation(60)
CHOOSE = ["select", "p", "--truth", "y.csv", "--method", "top", "--size", 2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p").mkdir()


def layouts(second, classes):
    first = 1 - second
    no, yes = classes
    label = np.where(second > 0.5, yes, no)
    truth = np.array(classes)[CODES]
    numbered = isinstance(no, int)
    h2o = "p" * numbered
    r = "X" * numbered
    row = np.arange(1, 61)
    tidy = {".pred_class": label, f".pred_{no}": first, "id": "Fold1", ".config": "m1"}
    caret = {"pred": label, "obs": truth, f"{r}{no}": first, f"{r}{yes}": second}
    return {
        "tidymodels, first class": {f".pred_{no}": first},
        "tidymodels": {**tidy, ".row": row, f".pred_{yes}": second, "y": truth},
        "tidymodels, label and first class": tidy,
        "h2o": {"predict": label, f"{h2o}{no}": first, f"{h2o}{yes}": second},
        "h2o, first class": {f"{h2o}{no}": first} if numbered else {"predict": label, no: first},
        "caret": {**caret, "rowIndex": row, "mtry": 2, "Resample": "Fold1"},
        "mlr3": {"row_ids": row, "truth": truth, "response": label, f"prob.{no}": first},
        "autogluon": {no: first, yes: second},
        "autogluon, one column": {"y": second},
    }


def write(classes, layout, shuffled=False):
    pd.DataFrame({"y": np.array(classes)[CODES]}).to_csv("y.csv", index=False)
    for name, second in SECOND.items():
        table = pd.DataFrame(layouts(second, classes)[layout])
        (table.iloc[BY_FOLD] if shuffled else table).to_csv(f"p/{name}.csv", index=False)


def check_blend(outcome):
    pool = ep.Pool.from_probabilities(SECOND, CODES)
    expected = pool.combine(ep.select(pool, "top", size=2))
    np.testing.assert_allclose(outcome.json()["applied"]["probabilities"], expected)


@pytest.mark.parametrize("classes", [["bad", "good"], [0, 1]])
@pytest.mark.parametrize("layout", layouts(CODES, [0, 1]))
def test_each_column_gets_its_class(cli, classes, layout):
    write(classes, layout)
    outcome = cli(*CHOOSE, "--apply", "p", "--proba", "--json")
    check_blend(outcome)
    assert outcome.err == ""


@pytest.mark.parametrize("layout", ["tidymodels", "caret", "mlr3"])
def test_rows_listed_fold_by_fold_are_put_in_order(cli, layout):
    write(["bad", "good"], layout, shuffled=True)
    outcome = cli(*CHOOSE, "--apply", "p", "--proba", "--json")
    check_blend(outcome)
    pd.read_csv("y.csv").iloc[BY_FOLD].to_csv("y.csv", index=False)
    advice = outcome.err.rstrip(".\n").split()[-2:]
    followed = cli(*CHOOSE, *advice, "--json")
    assert (followed.json()["names"], followed.err) == (outcome.json()["names"], "")


def test_a_wide_table_of_the_first_class(cli):
    pd.DataFrame({"y": np.array(["bad", "good"])[CODES]}).to_csv("y.csv", index=False)
    (1 - pd.DataFrame(SECOND)).add_suffix("_bad").to_csv("w.csv", index=False)
    check_blend(cli("select", "w.csv", *CHOOSE[2:], "--apply", "w.csv", "--proba", "--json"))


@pytest.mark.parametrize("test_folder", ["p", "t"])
@pytest.mark.parametrize("names", [("oof_{}", "test_{}"), ("{}_val", "{}-test")])
def test_oof_x_is_applied_as_test_x(cli, names, test_folder):
    Path("t").mkdir()
    np.save("y.npy", CODES)
    for name, second in SECOND.items():
        np.save("p/" + names[0].format(name), second)
        np.save(f"{test_folder}/" + names[1].format(name), second[:9])
    result = cli(*CHOOSE, "--truth", "y.npy", "--apply", test_folder, "--proba", "--json").json()
    kept = [SECOND[name][:9] for name in SECOND if names[0].format(name) in result["names"]]
    np.testing.assert_allclose(np.array(result["applied"]["probabilities"])[:, 1], np.mean(kept, 0))


def test_a_blend_far_worse_than_chance_gets_a_warning(cli):
    write(["bad", "good"], "autogluon, one column")
    assert cli(*CHOOSE, "-o", "s.json").err == ""
    pd.DataFrame({"y": np.array(["good", "bad"])[CODES]}).to_csv("y.csv", index=False)
    for command in (CHOOSE, [*CHOOSE[:4], "--apply", "s.json"]):
        assert "together are far worse than chance" in cli(*command).err


def test_a_direction_override_never_reaches_the_terminal(cli):
    odd = "a\u202eb"
    labels = np.array([odd, "z"])
    pd.DataFrame({f"y{odd}": labels[CODES], "id": [f"{odd}{i}" for i in range(60)]}).to_csv(
        "y.csv", index=False
    )
    members = pd.read_csv("y.csv")[["id"]].join(pd.DataFrame(SECOND).add_prefix(odd))
    members.to_csv("w.csv", index=False)
    members.drop(columns="id").assign(**{f"y{odd}": labels[CODES]}).to_csv("d.csv", index=False)
    select = ["select", "w.csv", *CHOOSE[2:], "--id", "id"]
    assert cli(*select, "-o", "s.json").err == ""
    stored = json.loads(Path("s.json").read_text())
    Path("odd.json").write_text(json.dumps(stored | {"metric": odd}))
    for command in [
        [*select, "--apply", "w.csv", "--proba"],
        [*select, "--json"],
        [*select, f"--{odd}"],
        [*select, odd],
        ["select", "w.csv", "--id", "id", "--truth", "y.csv", "--apply", "odd.json"],
        ["train", "d.csv", "--members", 3, "-o", f"{odd}.pkl"],
        ["predict", f"{odd}.pkl", "d.csv", "--proba"],
        ["prune", f"{odd}.pkl", "d.csv", "--size", 1, "--method", "top"],
        ["predict", f"{odd}.pkl", f"{odd}.csv"],
    ]:
        outcome = cli(*command)
        assert "\u202e" not in outcome.out + outcome.err, command
        assert "\\u202e" in outcome.out + outcome.err, command
