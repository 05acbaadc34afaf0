"""A full disk, Ctrl-C, and places that cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import ensprune

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
y = (X.a > 0).astype(int)
TRAIN, PREDICT = "train data.csv --members 2 -o", "predict forest.joblib data.csv -o"
PRUNE = "prune forest.joblib data.csv --method first --size 2"
SELECT = "select votes.csv --truth y.csv --method first --size 2"
OUTPUTS = {
    "out.joblib": TRAIN,
    "out.pkl": TRAIN,
    "out.skops": TRAIN,
    "out.onnx": f"{PRUNE} -o",
    "out.html": f"{PRUNE} --report",
    "out.json": "compress xgboost.joblib data.csv --max-nodes 3 -o",
    "out.ubj": "compress xgboost.joblib data.csv --max-nodes 3 -o",
    "out.txt": "compress lightgbm.joblib data.csv --max-nodes 3 -o",
    "out.csv": PREDICT,
    "out.csv.gz": PREDICT,
    "selection.json": f"{SELECT} -o",
    "applied.tsv": f"{SELECT} --apply votes.csv -o",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_inputs(name):
    X.assign(y=y).to_csv("data.csv", index=False)
    y.to_csv("y.csv", index=False)
    (X.assign(c=X.a + X.b) > 0.3).astype(int).add_prefix("m").to_csv("votes.csv", index=False)
    joblib.dump(RandomForestClassifier(3, random_state=0).fit(X, y), "forest.joblib")
    if "xgboost" in OUTPUTS[name]:
        model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
        joblib.dump(model.fit(X, y), "xgboost.joblib")
    if "lightgbm" in OUTPUTS[name]:
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=2, verbose=-1)
        joblib.dump(model.fit(X, y), "lightgbm.joblib")
    if name.endswith(".onnx"):
        pytest.importorskip("onnxruntime")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_failed_write_changes_nothing(cli, monkeypatch, name):
    resource = pytest.importorskip("resource")
    write_inputs(name)
    command = [*OUTPUTS[name].split(), name]
    assert cli(*command).code == 0
    Path(name).write_text("an older result")
    before = contents()

    # The system then fails each write after 40 bytes, as on a full disk. A thread lock takes 32.
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, usual[1]))
    try:
        full = cli(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert full.code == 2
    assert f"Cannot write {name}" in full.err
    assert contents() == before

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli(*command).code == 130
    assert contents() == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_unwritable_output_is_found_before_any_input_is_read(cli, name):
    assert f"Cannot write absent/{name}" in cli(*OUTPUTS[name].split(), f"absent/{name}").mistake()


def test_running_out_of_memory_is_one_message(cli, monkeypatch):
    write_inputs("out.csv")
    monkeypatch.setattr(RandomForestClassifier, "predict", lambda *_: np.empty(2**60, np.uint8))
    assert "Out of memory" in cli(*PREDICT.split(), "out.csv").mistake()


SCRIPT = """
import ensprune as ep
from ensprune._pool.kernels.bits import pack_equal
from ensprune._report.svg import chart

pool = ep.Pool.from_labels([[0, 1, 1], [0, 0, 1]], [0, 1, 1])
print(ep.__file__, round(ep.diversity(pool)["disagreement"], 2), sep="\\n")
print(len(pack_equal.signatures), pack_equal.stats.cache_path)
print(chart("", "", lambda axes: axes.plot([0, 1])).source[:14])
"""


def test_a_read_only_install_with_no_cache(tmp_path):
    """A file stands where each cache's folder would go, which stops even the root user."""
    package, skipped = tmp_path / "ensprune", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ensprune.__file__).parent, package, ignore=skipped)
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    (tmp_path / "file").touch()
    places = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR"]
    env = os.environ | dict.fromkeys(places, str(tmp_path / "file" / "cache"))
    env["PYTHONPATH"], before = str(tmp_path), set(tmp_path.rglob("*"))
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)
    expected = [str(package / "__init__.py"), "0.33", "1 None", "data:image/svg"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert set(tmp_path.rglob("*")) == before
