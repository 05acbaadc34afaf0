"""The inputs from which the files in 0.1.0/ were written, and ways to describe an interface."""

import contextlib
import inspect
import io
import json
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import ensprune as ep

COMMANDS = "demo train prune compress select predict diversity methods study".split()  # noqa: SIM905
STORED = Path(__file__).parent / "0.1.0"


def rows(seed, count=60):
    """Two features, a label and a quantity. RandomState's stream is frozen across releases."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame(random.normal(size=(count, 2)).round(2), columns=["a", "b"])
    values = (X["a"] + X["b"] + random.normal(scale=0.3, size=count)).to_numpy()
    return X, np.where(values > 0, "yes", "no"), values


def forest():
    X, labels, _ = rows(0)
    return RandomForestClassifier(4, max_depth=3, random_state=0).fit(X, labels)


def run(*arguments):
    """Run `python -m ensprune` in this process, and return what it printed."""
    printed = io.StringIO()
    words = ["ensprune", *map(str, arguments)]
    with contextlib.redirect_stdout(printed), mock.patch.object(sys, "argv", words):
        try:
            runpy.run_module("ensprune", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
    return printed.getvalue()


def flags(command):
    """The options that a command's help lists."""
    listed = re.findall(r"^  (-.*?)(?:  |$)", run(command, "--help"), flags=re.MULTILINE)
    return sorted(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(listed)))


def parameters(function):
    """Each parameter's name, whether it may be positional, and its default if it has one."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name.startswith("_"):
            continue
        entry = {"name": parameter.name, "positional": parameter.kind < parameter.KEYWORD_ONLY}
        if parameter.default is not parameter.empty:
            entry["default"] = repr(parameter.default)
        found.append(entry)
    return found


def key_paths(value, prefix=""):
    """Every key of nested JSON, as a dotted path."""
    paths = set()
    if isinstance(value, dict):
        for key, item in value.items():
            paths |= {prefix + key} | key_paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            paths |= key_paths(item, prefix)
    return paths


def write_inputs(folder):
    """Write tables, a model and a folder of predictions for the commands to read."""
    for seed, name in enumerate(["train", "val", "test"]):
        X, labels, _ = rows(seed)
        X.assign(label=labels).to_csv(folder / f"{name}.csv", index=False)
    joblib.dump(forest(), folder / "model.joblib")
    (folder / "members").mkdir()
    X, labels, _ = rows(1)
    pd.DataFrame({"label": labels}).to_csv(folder / "truth.csv", index=False)
    for name, signal in {"a": X["a"], "b": X["b"], "minus_a": -X["a"]}.items():
        yes = (1 / (1 + np.exp(-signal))).round(3)
        table = pd.DataFrame({"no": (1 - yes).round(3), "yes": yes})
        table.to_csv(folder / "members" / f"{name}.csv", index=False)


# Each runs in a folder that `write_inputs` filled, and that holds the stored study.
JSON_COMMANDS = {
    "demo": "demo",
    "train": "train train.csv --members 2 -o trained.joblib",
    "prune": "prune model.joblib val.csv --size 2 --test test.csv",
    "compress": "compress model.joblib train.csv --max-nodes 20 --test test.csv",
    "select": "select members --truth truth.csv --size 2",
    "select and apply": "select members --truth truth.csv --size 2 --apply members --proba",
    "apply": "select members --apply selection.json --truth truth.csv --proba",
    "predict": "predict model.joblib test.csv --proba",
    "diversity": "diversity model.joblib val.csv",
    "methods": "methods",
    "study": "study study/spec.toml -o study/finished --jobs 1",
}


def json_keys(line):
    return key_paths(json.loads(run(*line.split(), "--json")))


def results():
    """The result of each of the two main functions, on a tiny forest."""
    X, labels, _ = rows(0)
    X_val, labels_val, _ = rows(1)
    return {
        "prune": ep.prune(forest(), X_val, labels_val, size=2),
        "compress": ep.compress(forest(), X, labels, max_nodes=20),
    }
