import os

import pandas as pd
import pytest
from studies import SPEC, lay_out


def test_a_study_writes_its_tables_and_resumes(cli, tmp_path):
    spec, out = lay_out(tmp_path), tmp_path / "new" / "out"
    command = ("study", spec, "-o", out, "--jobs", 1, "--dataset", "two", "--learner", "knn")
    first = cli(*command, "--runs", 1)
    assert (first.code, first.err) == (0, "")
    assert "selection was" in first.out
    result = cli(*command, "--json").json()
    assert (result["tasks"], result["computed"], result["failures"]) == (2, 1, [])
    assert len(pd.read_csv(out / "results.csv")) == 2 * 5
    assert {"report.html", "comparisons.csv", "timings.csv"} <= {p.name for p in out.iterdir()}


def test_failed_tasks_set_the_exit_code_and_the_rest_go_on(cli, tmp_path):
    spec = lay_out(tmp_path, SPEC)
    (tmp_path / "one.csv").write_text("size,label\n1.5,a\n2.5,b\n")
    outcome = cli("study", spec, "-o", tmp_path / "out", "--jobs", 1)
    assert outcome.code == 1
    assert "In 2 tasks: 'one/knn/run 1', 'one/knn/run 2'" in outcome.err
    assert "Traceback" not in outcome.err
    assert set(pd.read_csv(tmp_path / "out" / "results.csv")["dataset"]) == {"two"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ahmed"], "one of ahmed2018, survey"),
        (["survey", "--data", "."], "holds none of the data sets"),
        (["spec.toml", "--learner", "mlp"], "Unknown learner"),
        (["spec.toml", "--dataset", "on"], "Did you mean 'one'"),
        (["spec.toml", "--jobs", "0"], "-1 for one a core"),
        (["spec.toml", "-o", "one.csv"], "as the output folder"),
    ],
)
def test_mistakes(cli, tmp_path, monkeypatch, arguments, message):
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert message in cli("study", "-o", "out", *arguments).mistake()
    assert not (tmp_path / "out").exists()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_rewritten_study_keeps_no_older_diagram_or_report(cli, tmp_path):
    spec, out = lay_out(tmp_path, SPEC + "[[methods]]\nname = 'first'\n"), tmp_path / "out"
    command = ("study", spec, "-o", out, "--jobs", 1, "--runs", 1)
    assert cli(*command).code == 0
    assert {path.name for path in out.glob("*.svg")} == {"ranks-knn-2.svg", "ranks-knn-5.svg"}
    (out / "ranks-mine.svg").touch()
    assert cli(*command, "--dataset", "one").code == 0  # one set gives no ranking
    assert {path.name for path in out.glob("*.svg")} == {"ranks-mine.svg"}


def test_no_older_report_stands_beside_results_that_have_none(cli, tmp_path, monkeypatch):
    out = tmp_path / "out"
    command = ("study", lay_out(tmp_path), "-o", out, "--jobs", 1, "--runs", 1, "--dataset")
    assert cli(*command, "one").code == 0
    monkeypatch.setattr("ensprune.methods.Forward.select", lambda *_, **__: 1 / 0)
    assert "nothing to compare" in cli(*command, "two").out
    assert {path.name for path in out.glob("[!.]*.*")} == {
        "results.csv",
        "timings.csv",
        "study.json",
    }


@pytest.mark.parametrize("name", ["results.csv", "timings.csv", "comparisons.csv", "report.html"])
def test_an_unwritable_output_is_found_before_any_task_runs(cli, tmp_path, name):
    (tmp_path / "out" / name).mkdir(parents=True)
    outcome = cli("study", lay_out(tmp_path), "-o", tmp_path / "out", "--jobs", 1)
    assert f"{name} is a folder" in outcome.mistake()
    assert not (tmp_path / "out" / "tasks").exists()


# With one run, every task is stored and a table fails. With two, storing a task fails.
@pytest.mark.parametrize(("runs", "failing"), [(1, "results.csv"), (2, "study.json")])
def test_a_full_disk_or_ctrl_c_damages_nothing(cli, tmp_path, monkeypatch, runs, failing):
    resource = pytest.importorskip("resource")
    out = tmp_path / "out"
    command = ("study", lay_out(tmp_path), "-o", out, "--jobs", 1, "--runs")
    assert cli(*command, 1).code == 0
    before = contents(out)

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, usual[1]))
    try:
        full = cli(*command, runs)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert f"Cannot write {out / failing}" in full.mistake()
    assert contents(out) == before

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", interrupt)
        assert cli(*command, runs).code == 130
    assert contents(out) == before
    assert cli(*command, runs, "--json").json()["computed"] == 2 * (runs - 1)
