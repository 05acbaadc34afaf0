"""The inputs from which each release's folder was written, and ways to describe an interface."""

import contextlib
import inspect
import io
import json
import re
import runpy
import sys
import zlib
from functools import cache
from operator import attrgetter
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ensprune as ep

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/values.json"))


def rows(seed, count=60):
    """Two features, a label and a quantity. RandomState's stream is frozen across releases."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame(random.normal(size=(count, 2)).round(2), columns=["a", "b"])
    values = (X["a"] + X["b"] + random.normal(scale=0.3, size=count)).to_numpy()
    return X, np.where(values > 0, "yes", "no"), values


def forest():
    X, labels, _ = rows(0)
    return RandomForestClassifier(4, max_depth=3, random_state=0).fit(X, labels)


def regression_forest():
    X, _, values = rows(0)
    return RandomForestRegressor(4, max_depth=3, random_state=0).fit(X, values)


def text_rows(seed):
    """The same rows with the second feature as text, of which some is missing."""
    X, labels, _ = rows(seed)
    words = np.select([X["b"] < -0.5, X["b"] < 0.5], ["very low", "middling"], "très haut")
    return X.assign(b=pd.Series(words, dtype=object).where(X.index % 7 > 0)), labels


def text_forest(n_trees=4):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, ["b"]), ("passthrough", ["a"]))
    trees = RandomForestClassifier(n_trees, max_depth=2, random_state=n_trees)
    return make_pipeline(columns, trees).fit(*text_rows(0))


def sparse_rows(seed):
    """The same rows among so many empty columns that they are never made dense."""
    X, labels, _ = rows(seed)
    return sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 260))], "csr"), labels


def new_rows(form):
    """A few rows that no stored model has seen."""
    forms = {"numbers": rows, "text": text_rows, "sparse": sparse_rows}
    return forms[form](2)[0][:8]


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
    joblib.dump(forest().set_params(n_estimators=2).fit(*rows(0)[:2]), folder / "small.joblib")
    X, labels, _ = rows(2)
    X.assign(label=labels, region=["north", "south"] * 30).to_csv(
        folder / "regions.csv", index=False
    )
    (folder / "costs.csv").write_text("name,cost\na,1\nb,2\nminus_a,4\n")
    (folder / "members").mkdir()
    X, labels, _ = rows(1)
    pd.DataFrame({"label": labels}).to_csv(folder / "truth.csv", index=False)
    for name, signal in {"a": X["a"], "b": X["b"], "minus_a": -X["a"]}.items():
        yes = (1 / (1 + np.exp(-signal))).round(3)
        table = pd.DataFrame({"no": (1 - yes).round(3), "yes": yes})
        table.to_csv(folder / "members" / f"{name}.csv", index=False)


# By the release that first had them. Each runs in a folder that `write_inputs` filled, and that
# holds the stored study and selection.
JSON_COMMANDS = {}
JSON_COMMANDS["0.1.0"] = {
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
JSON_COMMANDS["0.2.0"] = {
    "compare": "compare model.joblib small.joblib regions.csv --target label --segment region "
    "--threshold 0.4 --max-loss 1",
    "export c": "export model.joblib val.csv -o model.c --layout small",
    "export onnx": "export model.joblib val.csv -o model.onnx",
    "compress to c": "compress model.joblib train.csv --max-flash 1k -o model.c",
    "select by cost": "select members --truth truth.csv --costs costs.csv --max-cost 3",
    "diversity of the kept": "diversity model.joblib val.csv --kept small.joblib",
}


def json_commands(release):
    """The command lines that a release could run, by name."""
    known = [lines for since, lines in JSON_COMMANDS.items() if since <= release]
    return {name: line for lines in known for name, line in lines.items()}


def json_keys(line):
    return key_paths(json.loads(run(*line.split(), "--json")))


@cache
def results():
    """The result of each of the two main functions, on a tiny forest."""
    X, labels, _ = rows(0)
    X_val, labels_val, _ = rows(1)
    return {
        "prune": ep.prune(forest(), X_val, labels_val, size=2),
        "compress": ep.compress(forest(), X, labels, max_nodes=20),
    }


# What users get back, though its class has no public name: how to make one, and what it offers.
RETURNED = {
    "prune_result": (lambda: results()["prune"], "model selection tolerance_met report"),
    "compress_result": (lambda: results()["compress"], "model n_nodes tolerance_met report"),
    "code": (
        lambda: ep.to_c(forest(), rows(1)[0], layout="small"),
        "name layout source header flash_bytes stack_bytes comparisons change verified save load "
        "change.leaf_bits change.exact change.largest change.n_labels",
    ),
    "compiled": (lambda: returned("code").load(), "predict predict_proba"),
}


@cache
def returned(name):
    make, _ = RETURNED[name]
    return make()


def find(path):
    """Look up a dotted path that starts with a public name, or with one of `RETURNED`."""
    first, _, rest = path.partition(".")
    return attrgetter(rest)(returned(first)) if first in RETURNED else attrgetter(path)(ep)


def answers(model, form):
    """All that a fitted model says of some new rows."""
    questions = ("predict", "predict_proba", "member_weights")
    X = new_rows(form)
    return {name: getattr(model, name)(X).tolist() for name in questions if hasattr(model, name)}


def attributes(item, names):
    """Some attributes, as JSON would give them back."""
    return {name: np.asarray(attrgetter(name)(item)).tolist() for name in names.split()}


def _describe_pools(pools):
    names = "kind predictions y classes names n_members n_rows sample_weight member_weights"
    return [{**attributes(pool, names), "diversity": ep.diversity(pool)} for pool in pools]


def _describe_code(code):
    names = "name layout flash_bytes stack_bytes comparisons verified change.leaf_bits "
    names += "change.exact change.largest change.n_labels"
    digest = zlib.crc32((code.header + code.source).encode())
    return {**attributes(code, names), "digest": digest, **answers(code.load(), "text")}


def _describe_pruned(model):
    kept = attributes(model.selection_, "indices weights names weighted")
    return {**kept, **answers(model, "numbers")}


def _describe_dynamic(model, form):
    return {**attributes(model, "classes_ member_names_"), **answers(model, form)}


def _describe_study(study):
    figures = study.to_dict()
    del figures["summary"]["table_4"][2:]  # Its 96 cells are all alike.
    return {**figures, "scores": study.results["score"].tolist()}


# What a user can read from each of the pickles that have been stored since 0.2.0.
DESCRIPTIONS = {
    "methods": lambda methods: [{"name": method.name, **vars(method)} for method in methods],
    "pools": _describe_pools,
    "reports": lambda reports: [report.to_dict() for report in reports],
    "frozen_classifier": _describe_pruned,
    "dynamic_meta_des": lambda model: _describe_dynamic(model, "numbers"),
    "dynamic_text": lambda model: _describe_dynamic(model, "text"),
    "dynamic_sparse": lambda model: _describe_dynamic(model, "sparse"),
    "c_code": _describe_code,
    "c_classifier": lambda model: answers(model, "text"),
    "c_regressor": lambda model: answers(model, "numbers"),
    "study_result": _describe_study,
}
