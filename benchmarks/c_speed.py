"""The speed and size of exported C, beside other tools on the same trees, on one thread.

Usage: python benchmarks/c_speed.py build WORK_FOLDER DATA_FOLDER PEERS_PYTHON [PATTERN]
       python benchmarks/c_speed.py time WORK_FOLDER [PATTERN]
       python benchmarks/c_speed.py forest WORK_FOLDER DATA_FOLDER

`build` compiles the peers that WORK_FOLDER lacks. See c_peers.py for the peers' environment.
"""

import ctypes
import json
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from common import best_times, show_machine
from compression import Task
from sklearn.base import is_regressor
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._adapters.measure import n_nodes, pickled_size

SETS = ("spambase", "magic", "penbased", "california_housing")
MODELS = [("lightgbm", nodes) for nodes in (500, 2000, 20_000)] + [
    ("forest", 500),
    ("forest", 2000),
]
N_ROWS = 4000
HARNESS = """#include <stddef.h>
void each_row(void (*answer)(const char *, char *), const char *rows, size_t n_rows,
              size_t row_bytes, char *out, size_t out_bytes)
{
    for (size_t r = 0; r < n_rows; r++)
        answer(rows + r * row_bytes, out + r * out_bytes);
}
void each_of_ours(void (*predict)(const char *, size_t, char *), const char *rows, size_t n_rows,
                  size_t row_bytes, char *out, size_t out_bytes)
{
    for (size_t r = 0; r < n_rows; r++)
        predict(rows + r * row_bytes, 1, out + r * out_bytes);
}
"""


def load_harness(work):
    (work / "harness.c").write_text(HARNESS)
    command = "gcc -O2 -shared -fPIC harness.c -o harness.so"
    subprocess.run(command.split(), cwd=work, check=True)
    return ctypes.CDLL(str(work / "harness.so"))


def fit(task, kind, nodes):
    """The peers cannot read a compressed forest's final softmax, so the forests are plain ones."""
    if kind == "forest":
        n_trees = round((nodes / 2) ** 0.5)
        return task.forest(n_trees, max_leaf_nodes=(nodes // n_trees + 1) // 2).fit(task.X, task.y)
    if nodes <= 2000:
        parent = task.lightgbm(100).fit(task.X, task.y)
        return ep.compress(parent, task.X, task.y, max_nodes=nodes).model
    return task.lightgbm(nodes // 61 // task.n_scores).fit(task.X, task.y)


def build(work, data, peers, pattern="*"):
    for name in SETS:
        task = Task(data, name)
        for kind, nodes in MODELS:
            case = work / f"{name}-{kind}-{nodes}"
            if not case.match(pattern):
                continue
            case.mkdir(parents=True, exist_ok=True)
            X = np.vstack([task.X_test, task.X])[:N_ROWS]
            if not (case / "model.pkl").exists():
                saved = fit(task, kind, nodes), X, nodes <= 2000
                (case / "model.pkl").write_bytes(pickle.dumps(saved))
            script = Path(__file__).with_name("c_peers.py")
            subprocess.run([peers, script, case], check=True)


def compiled_calls(library, real, X, n_outputs, harness):
    """Return a call for all rows at once, one for each row in turn, and where both write."""
    rows = np.ascontiguousarray(X, {"float": np.float32, "double": np.float64}[real])
    out = np.zeros((len(X), n_outputs), rows.dtype)
    given = rows.ctypes.data_as(ctypes.c_void_p)
    written = out.ctypes.data_as(ctypes.c_void_p)
    count, row_bytes, out_bytes = map(ctypes.c_size_t, (len(X), rows.strides[0], out.strides[0]))
    arguments = given, count, row_bytes, written, out_bytes
    if hasattr(library, "model_predict"):
        whole = partial(library.model_predict, given, count, written)
        return whole, partial(harness.each_of_ours, library.model_predict, *arguments), out
    each = partial(harness.each_row, library.answer, *arguments)
    whole = partial(library.batch, given, count, written) if hasattr(library, "batch") else each
    return whole, each, out


def python_calls(model, compiled, X):
    """Return each Python predictor, as a function of rows."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(ep.to_onnx(model, X[:50]).SerializeToString(), options)
    method = "predict" if is_regressor(model) else "predict_proba"
    return {
        "library": getattr(model, method),
        "onnxruntime": lambda rows: session.run(None, {"X": rows}),
        "load()": getattr(compiled, method),
    }


def row_by_row(predict, rows):
    for row in rows:
        predict(row)


def time_case(case, harness):
    model, X, _ = pickle.loads((case / "model.pkl").read_bytes())
    compiled = ep.to_c(model, X[:50]).load()
    predictors = python_calls(model, compiled, X)
    expected = predictors["library"](X).reshape(len(X), -1)
    calls = {("batch", name): partial(predictors[name], X) for name in ("library", "onnxruntime")}
    found = {}
    small = ep.to_c(model, X[:1000], layout="small")
    tools = {"ensprune": (compiled._library, {"real": "float", "flash": small.flash_bytes})}
    for record in sorted(case.glob("*/peer.json")):
        library = ctypes.CDLL(str(record.with_suffix(".so")))
        tools[record.parent.name] = library, json.loads(record.read_text())
    for name, (library, peer) in tools.items():
        whole, each, out = compiled_calls(library, peer["real"], X, expected.shape[1], harness)
        each()
        # With two classes, some tools write only the second's probability.
        error = min(np.abs(out - expected).max(), np.abs(out[:, 0] - expected[:, -1]).max())
        found["error", name] = error / np.abs(expected).max()
        found["flash", name] = peer["flash"]
        calls |= {("batch", name): whole, ("row", name): each}
    found |= zip(calls, best_times(*calls.values(), repeats=5) / len(X) * 1e9, strict=True)
    rows = [X[i : i + 1] for i in range(200)]
    names = ("onnxruntime", "load()")
    times = best_times(*(partial(row_by_row, predictors[name], rows) for name in names))
    return found | {
        ("python", name): t / len(rows) * 1e6 for name, t in zip(names, times, strict=True)
    }


def time_all(work, pattern="*"):
    harness = load_harness(work)
    cases = [path.parent for path in sorted(work.glob(f"{pattern}/model.pkl"))]
    table = pd.DataFrame({case.name: pd.Series(time_case(case, harness)) for case in cases}).T
    for key, title in [
        ("batch", "Nanoseconds a row, in a batch"),
        ("row", "Nanoseconds a row, one at a time from C"),
        ("python", "Microseconds a row, one at a time from Python"),
        ("flash", "Bytes of flash for a Cortex-M4"),
    ]:
        part = table[key].astype(float)
        ours = "load()" if key == "python" else "ensprune"
        part["best peer / ours"] = part.drop(columns=ours).min(axis=1) / part[ours]
        print(title, part.round(1).to_string(), sep="\n", end="\n\n")
    print("Largest error", table["error"].max().to_string(), sep="\n")


def forest(work, data):
    """A 300-tree forest, against 8 kB of C made from it."""
    task = Task(data, "spambase")
    parent = task.forest(300).fit(task.X, task.y)
    small = ep.compress(parent, task.X, task.y, max_flash=8000).model
    harness = load_harness(work)
    X = np.vstack([task.X_test, task.X])[:N_ROWS]
    seconds = best_times(partial(parent.predict_proba, X[:1]))[0]
    print(f"forest: {n_nodes(parent)} nodes, {pickled_size(parent)} bytes pickled,", end=" ")
    print(f"{seconds * 1e3:.1f} ms a row, {task.points(parent):.2f} points")
    for title, model, layout in [
        ("whole", parent, "fast"),
        ("compressed", small, "fast"),
        ("compressed", small, "small"),
    ]:
        code = ep.to_c(model, task.X, layout=layout)
        whole, each, _ = compiled_calls(code.load()._library, "float", X, 2, harness)
        batch, row = best_times(whole, each, repeats=3) / len(X) * 1e6
        print(f"{title}, {layout}: {code.flash_bytes} bytes, {row:.2f} µs a row,", end=" ")
        print(f"{batch:.3f} in a batch, {task.points(code.load()):.2f} points")


if __name__ == "__main__":
    show_machine()
    work = Path(sys.argv[2]).resolve()
    work.mkdir(exist_ok=True)
    with threadpool_limits(1):
        {"build": build, "time": time_all, "forest": forest}[sys.argv[1]](work, *sys.argv[3:])
