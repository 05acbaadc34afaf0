"""Folders that were started when "*" and the search meant less than they do today."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import ensprune as ep
from ensprune._study import summary
from ensprune._study.calibration import UNRECORDED_GRID
from ensprune._study.spec import load
from ensprune._study.store import _digest
from ensprune.methods import _registry

COMPAT = Path(__file__).parents[1] / "compat"
STORED = COMPAT / "0.1.0" / "study"

pytestmark = pytest.mark.filterwarnings("ignore:The rows are too few")


@pytest.fixture
def resume(tmp_path, monkeypatch):
    monkeypatch.setattr(summary.Summary, "write", lambda self, folder: None)  # drawing is slow
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "study"))
    return lambda output="searched": ep.run_study("searched.toml", output=output, n_jobs=1)


@pytest.mark.parametrize("lost", [None, "study.json", "tasks/tiny/knn/search.json"])
def test_a_folder_resumes_with_its_own_methods_and_search(resume, lost):
    if lost:
        Path("searched", lost).unlink()
    study = resume()
    assert study.computed == 1
    expected = pd.read_csv("searched.csv")
    pd.testing.assert_frame_equal(pd.read_csv("searched/results.csv"), expected)
    assert "would also get 'ballot'" in study.summary.notes[-2]
    assert "keeps the search" in study.summary.notes[-1]


@dataclass(frozen=True)
class Newcomer(ep.methods.Forward):
    name = "newcomer"


@pytest.mark.parametrize("lost", [None, "study.json"])
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_method_added_later_strands_no_folder(resume, monkeypatch, release, lost):
    monkeypatch.setitem(_registry._METHODS, "newcomer", Newcomer)
    stored = COMPAT / release / "study"
    shutil.copytree(stored / "searched", "old")
    if lost:
        Path("old", lost).unlink()
    study = resume("old")
    assert study.computed == 1
    expected = pd.read_csv(stored / "searched.csv")
    pd.testing.assert_frame_equal(pd.read_csv("old/results.csv"), expected)
    assert any("'newcomer'" in note for note in study.summary.notes)
    assert resume("old").computed == 0
    assert "newcomer" in set(resume("new").results["method"])


def test_a_wildcard_that_the_user_adds_is_refused(resume):
    spec = Path("searched.toml")
    spec.write_text(spec.read_text().replace('"*"', '"*", "dynamic"'))
    with pytest.raises(ep.EnspruneError, match=r"methods\.ola was added"):
        resume()


def test_a_folder_stopped_before_its_first_task_keeps_them_too(resume):
    shutil.rmtree("searched/tasks")
    resume()
    pd.testing.assert_frame_equal(pd.read_csv("searched/results.csv"), pd.read_csv("searched.csv"))


def test_a_folder_that_cannot_be_dated_is_left_alone(resume):
    Path("searched/study.json").unlink()
    Path("searched/tasks/tiny").rename("searched/tasks/another")
    with pytest.raises(ep.EnspruneError, match=r"lost its study\.json"):
        resume()
    assert not Path("searched/study.json").exists()


def test_a_new_folder_gets_todays_and_keeps_them(resume):
    study = resume("new")
    assert {"ballot", "dea", "kappa_hull"} <= set(study.results["method"])
    assert study.summary.searches[0].curves[0]["train_share"] < 0.1
    again = resume("new")
    assert again.computed == 0
    assert again.results.equals(study.results)


def test_a_real_change_is_still_refused_by_name(resume):
    spec = Path("searched.toml")
    spec.write_text(spec.read_text().replace("members = 4", "members = 5"))
    with pytest.raises(ep.EnspruneError, match=r"this one: members was 4 and is now 5\. Undo"):
        resume()


@pytest.mark.parametrize(
    ("name", "digest"), [("survey", "f80b344a190bb3ff"), ("ahmed2018", "334175ffdea93e92")]
)
def test_a_built_in_study_can_still_be_read_as_0_1_stored_it(name, digest):
    methods = json.loads((STORED.parent / "values.json").read_text())["methods"]
    assert _digest(load(name).as_started(methods, UNRECORDED_GRID).meaning()).startswith(digest)
