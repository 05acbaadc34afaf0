"""Write the folder 0.1.0/. It must run against that release, commit 704c78f:

    PYTHONPATH=CHECKOUT_OF_704c78f/src:tests python tests/compat/write_fixtures.py

The files stand for what users have stored, so a failing test is never a reason to write them anew.
"""

import contextlib
import inspect
import json
import pickle
import shutil
import tempfile
from pathlib import Path

import joblib
import pandas as pd
import sklearn
from compat import compat_cases as cases
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import ensprune as ep

SPEC = """runs = 2
members = 4
sizes = [2]
learners = ["knn"]
datasets = ["tiny"]
methods = ["forward", "top"]
"""

SEARCHED = """\
runs = 2
members = 4
sizes = ["own"]
train_share = "search"
learners = ["knn"]
datasets = ["tiny"]
methods = ["*"]
"""


def callables():
    found = {name: getattr(ep, name) for name in ep.__all__ if name != "methods"}
    found = {name: item for name, item in found.items() if not name.startswith("Ensprune")}
    for owner in ("Pool", "Selection", "Report", "PrunedClassifier", "PrunedRegressor"):
        for name, item in inspect.getmembers(found[owner], inspect.isroutine):
            if not name.startswith("_") and item.__module__.startswith("ensprune"):
                found[f"{owner}.{name}"] = item
    # Users get these two from a function or a class method, and never construct them.
    del found["Report"], found["Pool"]
    for name in ep.methods.__all__:
        if name != "Method":
            found[f"methods.{name}"] = getattr(ep.methods, name)
    return found


def write_study(folder):
    folder.mkdir()
    X, labels, _ = cases.rows(3)
    X.assign(label=labels).to_csv(folder / "tiny.csv", index=False)
    (folder / "spec.toml").write_text(SPEC)
    ep.run_study(folder / "spec.toml", output=folder / "finished", n_jobs=1)
    ep.run_study(folder / "spec.toml", output=folder / "stopped", runs=1, n_jobs=1)
    # A study with "*" and a search: its whole results, and a folder stopped after the first run.
    (folder / "searched.toml").write_text(SEARCHED)
    ep.run_study(folder / "searched.toml", output=folder / "searched", n_jobs=1)
    (folder / "searched" / "results.csv").rename(folder / "searched.csv")
    for name in ("tasks/tiny/knn/2.json", "comparisons.csv", "timings.csv"):
        (folder / "searched" / name).unlink()
    for pattern in ("*/*.html", "*/*.svg", "*/.lock"):  # made again by every run
        for path in folder.glob(pattern):
            path.unlink()


def write_pickles(folder, results):
    X, labels, values = cases.rows(0)
    X_test, labels_test, _ = cases.rows(2)
    # Linear members, because their pickles load under other versions of scikit-learn too.
    classifiers = BaggingClassifier(LogisticRegression(), 4, random_state=0)
    regressors = BaggingRegressor(Ridge(), 4, random_state=0)
    pool = ep.make_pool(cases.forest(), X_test, labels_test)
    objects = {
        "classifier": ep.PrunedClassifier(classifiers, ep.methods.Top(), size=2).fit(X, labels),
        "regressor": ep.PrunedRegressor(regressors, size=2).fit(X, values),
        "pool": pool,
        "selection": ep.select(pool, "caruana", size=3),
        "method": ep.methods.Forward(diversity="disagreement", diversity_weight=0.3),
        "report": results["prune"].report(X_test, labels_test),
        "compress_report": results["compress"].report(X_test, labels_test),
        "prune_result": results["prune"],
        "compress_result": results["compress"],
    }
    for name, item in objects.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(item))
    joblib.dump(results["prune"].model, folder / "pruned.joblib")
    joblib.dump(results["compress"].model, folder / "compressed.joblib")
    selection = objects["selection"]
    return {
        "classifier": objects["classifier"].predict_proba(X_test[:8]).tolist(),
        "regressor": objects["regressor"].predict(X_test[:8]).tolist(),
        "pruned": results["prune"].model.predict_proba(X_test[:8]).tolist(),
        "compressed": results["compress"].model.predict_proba(X_test[:8]).tolist(),
        "n_nodes": results["compress"].n_nodes,
        "indices": [int(index) for index in selection.indices],
        "weights": [float(weight) for weight in selection.weights],
        "score": pool.score(selection),
        "method": ep.select(pool, objects["method"], size=2).indices.tolist(),
        "report": objects["report"].to_dict(),
        "compress_report": objects["compress_report"].to_dict(),
    }


def run_commands(folder, values):
    """Store what the commands write, and return the keys that they print."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        cases.write_inputs(Path(scratch))
        shutil.copytree(folder / "study", "study")
        choice = ["--truth", "truth.csv", "--method", "caruana"]
        cases.run("select", "members", *choice, "-o", "selection.json")
        cases.run("select", "members", "--apply", "selection.json", "--proba", "-o", "blend.csv")
        shutil.copy("selection.json", folder)
        values["blend"] = pd.read_csv("blend.csv")["probability_yes"][:8].tolist()
        keys = {name: sorted(cases.json_keys(line)) for name, line in cases.JSON_COMMANDS.items()}
        shutil.copy("trained.joblib", folder)
        trained = joblib.load("trained.joblib")
        values["trained"] = trained.predict_proba(cases.rows(2)[0][:8]).tolist()
    return keys


def write_json(content, path):
    """Write one line for each entry of each section, to keep the file short and searchable."""
    lines = [f"{json.dumps(key)}: {json.dumps(item)}" for key, item in content.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    folder = cases.STORED.resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    write_study(folder / "study")
    values = write_pickles(folder, cases.results())
    write_json(run_commands(folder, values), folder / "json_keys.json")
    values["scikit-learn"] = sklearn.__version__
    values["names"] = ep.__all__
    values["methods"] = list(ep.methods.available())
    write_json(values, folder / "values.json")
    write_json({name: cases.flags(name) for name in cases.COMMANDS}, folder / "flags.json")
    signatures = {name: cases.parameters(item) for name, item in callables().items()}
    write_json(signatures, folder / "signatures.json")


if __name__ == "__main__":
    main()
