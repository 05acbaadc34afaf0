"""Write the folder of the release that this runs against:

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE/src:tests python tests/compat/write_fixtures.py

0.1.0 is commit 704c78f, and 0.2.0 is 17d0b5f.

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
import numpy as np
import pandas as pd
import sklearn
from compat import compat_cases as cases
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import ensprune as ep

RELEASE = ep.__version__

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
    for owner in [name for name, item in found.items() if inspect.isclass(item)]:
        for name, item in inspect.getmembers(found[owner], inspect.isroutine):
            if not name.startswith("_") and item.__module__.startswith("ensprune"):
                found[f"{owner}.{name}"] = item
    # Users get these two from a function or a class method, and never construct them.
    del found["Report"], found["Pool"]
    for name in ep.methods.__all__:
        if name != "Method":
            found[f"methods.{name}"] = getattr(ep.methods, name)
    offered = {path: cases.find(path) for path in offered_by_results()}
    return found | {path: item for path, item in offered.items() if inspect.isroutine(item)}


def offered_by_results():
    """The dotted path of each documented attribute of what the functions return."""
    returned = cases.RETURNED if RELEASE >= "0.2.0" else {}
    return [f"{owner}.{name}" for owner, (_, names) in returned.items() for name in names.split()]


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


def pools():
    """Each way in which a pool holds its predictions, with what using it has left in it."""
    X, labels, values = cases.rows(1, count=12)
    yes = (1 / (1 + np.exp(-X.to_numpy().T))).round(2)
    made = [
        ep.Pool.from_labels(np.where(yes > 0.5, "yes", "no"), labels, member_weights=[1, 3]),
        ep.Pool.from_probabilities(yes, labels, names=["a", "b"]).take(np.arange(10)),
        ep.Pool.from_values(X.to_numpy().T, values.round(2), sample_weight=np.arange(12.0)),
    ]
    for pool in made:
        ep.select(pool, "forward", size=1)
        ep.diversity(pool)
    return made


def reports():
    """Between them, these have every part that a report can have."""
    forest = cases.forest()
    X, labels, values = cases.rows(0)
    X_val, labels_val, values_val = cases.rows(1)
    X_test, labels_test, values_test = cases.rows(2)
    parts = {"segments": X_test["a"] > 0, "threshold": 0.4}
    members = {"forest": forest, "linear": LogisticRegression().fit(X, labels)}
    members["weak"] = LogisticRegression(C=0.001).fit(X, labels)
    blend = ep.prune(members, X_val, labels_val, costs=[4, 2, 1], max_cost=3, metric="log_loss")
    within = ep.prune(forest, X_val, labels_val, tolerance=0.1)
    on_chip = ep.compress(forest, X, labels, max_flash=1000)
    regressor = cases.regression_forest()
    return [
        blend.report(),
        within.report(X_test, labels_test, **parts),
        on_chip.report(X_test, labels_test, **parts),
        ep.compare(regressor, Ridge().fit(X, values), X_test, values_test, segments=X["a"] > 0),
        ep.select(ep.make_pool(regressor, X_val, values_val), size=2).report(),
    ]


def write_described_pickles(folder):
    """Store an object for each of `cases.DESCRIPTIONS`, and return what each shows of itself."""
    X, labels, _ = cases.rows(1)
    X_text, _ = cases.text_rows(1)
    # Members that encode for themselves, so that text reaches the search for neighbours.
    readers = {"one": cases.text_forest(1), "two": cases.text_forest(2)}
    wide = RandomForestClassifier(3, max_depth=2, random_state=0).fit(*cases.sparse_rows(0))
    code = ep.to_c(cases.text_forest(), X_text, name="words", layout="small")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(folder / "study", "study")
        spec = Path("study/searched.toml")
        # Enough methods and data sets for Friedman's test, under the name that brings Table 4.
        shutil.copy("study/tiny.csv", "study/twin.csv")
        wider = SEARCHED.replace('"*"', '"forward", "drep", "uwa"')
        wider = wider.replace('"tiny"', '"tiny", "twin"')
        spec.write_text('name = "ahmed2018"\n' + wider)
        study = ep.run_study(spec, output="results", n_jobs=1)
    classes = [getattr(ep.methods, name) for name in ep.methods.__all__ if name != "Method"]
    frozen = FrozenEstimator(cases.forest())
    objects = {
        "methods": [method() for method in classes if inspect.isclass(method)],
        "pools": pools(),
        "reports": reports(),
        "frozen_classifier": ep.PrunedClassifier(frozen, "caruana", size=2).fit(X, labels),
        "dynamic_meta_des": ep.DynamicClassifier(cases.forest(), "meta_des", 3).fit(X, labels),
        "dynamic_text": ep.DynamicClassifier(readers, "ola", scale=True).fit(X_text, labels),
        "dynamic_sparse": ep.DynamicClassifier(wide).fit(*cases.sparse_rows(1)),
        "c_code": code,
        "c_classifier": ep.to_c(cases.text_forest(), X_text).load(),
        "c_regressor": ep.to_c(cases.regression_forest(), X).load(),
        "study_result": study,
    }
    for name, item in objects.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(item))
    return {name: cases.DESCRIPTIONS[name](item) for name, item in objects.items()}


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
        lines = cases.json_commands(RELEASE)
        keys = {name: sorted(cases.json_keys(line)) for name, line in lines.items()}
        shutil.copy("trained.joblib", folder)
        trained = joblib.load("trained.joblib")
        values["trained"] = trained.predict_proba(cases.rows(2)[0][:8]).tolist()
    return keys


def write_json(content, path):
    """Write one line for each entry of each section, to keep the file short and searchable."""
    lines = [f"{json.dumps(key)}: {json.dumps(item)}" for key, item in content.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    folder = cases.HERE.resolve() / RELEASE
    folder.mkdir()
    write_study(folder / "study")
    values = write_pickles(folder, cases.results())
    write_json(run_commands(folder, values), folder / "json_keys.json")
    values["scikit-learn"] = sklearn.__version__
    values["names"] = ep.__all__
    if RELEASE >= "0.2.0":
        values["pandas"] = pd.__version__
        values["attributes"] = offered_by_results()
        write_json(write_described_pickles(folder), folder / "described.json")
    values["methods"] = list(ep.methods.available())
    write_json(values, folder / "values.json")
    commands = dict.fromkeys(line.split()[0] for line in cases.json_commands(RELEASE).values())
    write_json({name: cases.flags(name) for name in commands}, folder / "flags.json")
    signatures = {name: cases.parameters(item) for name, item in callables().items()}
    write_json(signatures, folder / "signatures.json")


if __name__ == "__main__":
    main()
