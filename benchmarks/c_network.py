"""Compare a network in C with emlearn's export of the same network.

    pip install emlearn
    python benchmarks/c_network.py DATA

The target is that ensprune's code is no larger and no slower. The rows are standardised beforehand,
since emlearn takes no Pipeline. Every export gives probabilities or values, one row at a time.
"""

import ctypes
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from c_peers import INCLUDE, flash_bytes, shell
from common import best_times, load, show_machine
from emlearn.net import c_generate_net_loadable
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

import ensprune as ep

NETWORKS = [
    ("kin8nm", MLPRegressor, (8,)),
    ("kin8nm", MLPRegressor, (32, 32)),
    ("magic", MLPClassifier, (12,)),
    ("magic", MLPClassifier, (64, 32)),
    ("letter", MLPClassifier, (32,)),
    ("letter", MLPClassifier, (96, 48)),
]
N_ROWS = 4000  # to train on, and again to test on
CALLS = """
void answer(const float *row, float *out) {{ {call}; }}
void answer_all(const float *rows, long n_rows, float *out)
{{
    for (long r = 0; r < n_rows; r++)
        answer(rows + r * {n_columns}, out + r * {n_outputs});
}}
"""


def exports(model, sample, n_outputs):
    """Return each export's source, and the call that answers one row."""
    activations = [model.activation] * (len(model.coefs_) - 1) + [model.out_activation_]
    # This is the text that `emlearn.convert(model).save()` gives, without its test build.
    peer = c_generate_net_loadable(activations, model.coefs_, model.intercepts_, "net")
    function = "eml_net_predict_proba" if is_classifier(model) else "eml_net_regress"
    own = "model_predict(row, 1, out)"
    return {
        "emlearn": (peer, f"{function}(&net, row, {sample.shape[1]}, out, {n_outputs})"),
        "fast": (ep.to_c(model, sample).source, own),
        "small": (ep.to_c(model, sample, layout="small").source, own),
    }


def built(folder, name, rows, out):
    """Compile an export for this machine, and return a function that fills `out`."""
    flags = f"-O3 -march=native -fno-semantic-interposition -shared -fPIC -w {INCLUDE}"
    shell(f"cc {flags} {name}.c -o {name}.so -lm", folder)
    function = ctypes.CDLL(str(folder / f"{name}.so")).answer_all
    function.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_void_p]
    return partial(function, rows.ctypes.data, len(rows), out.ctypes.data)


def score(model, y, out):
    if is_classifier(model):
        return 100 * accuracy_score(y, model.classes_[out.argmax(axis=1)])
    return 100 * r2_score(y, out[:, 0])


def compare(data, name, kind, hidden, folder):
    """Print a row of the table, and return (size and time, layouts): whether the target holds."""
    X, y = load(data / "large" / f"{name}.csv.gz")
    X = np.ascontiguousarray(StandardScaler().fit_transform(X))
    split = train_test_split(X, y, train_size=N_ROWS, test_size=N_ROWS, random_state=0)
    X_train, X_test, y_train, y_test = split
    model = kind(hidden_layer_sizes=hidden, learning_rate_init=0.01, max_iter=30, random_state=0)
    model.fit(X_train, y_train)
    n_outputs = len(getattr(model, "classes_", [0]))
    sizes, outs, functions = [], [], []
    for tool, (source, call) in exports(model, X_train[:300], n_outputs).items():
        calls = CALLS.format(call=call, n_columns=X.shape[1], n_outputs=n_outputs)
        (folder / f"{tool}.c").write_text(source + calls)
        sizes.append(flash_bytes(folder, f"{tool}.c"))
        outs.append(np.zeros((N_ROWS, n_outputs), np.float32))
        functions.append(built(folder, tool, X_test, outs[-1]))
    times = best_times(*functions) / N_ROWS * 1e9
    cells = [f"{figure:,.0f}" for figure in (*sizes, *times)]
    cells += [f"{score(model, y_test, out):.2f}" for out in outs]
    print(f"| `{name}` | {', '.join(map(str, hidden))} | {' | '.join(cells)} |")
    return np.array([sizes[1:], times[1:]]) <= [[sizes[0]], [times[0]]]


def main(data):
    warnings.simplefilter("ignore", ConvergenceWarning)
    np.seterr(under="ignore")  # Importing emlearn makes it an error.
    show_machine()
    print("Set, units; then flash, nanoseconds a row and test score, each for emlearn, fast, small")
    held = 0
    for network in NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            held += compare(Path(data), *network, Path(folder))
    for layout, (smaller, quicker) in zip(("fast", "small"), held.T, strict=True):
        print(f"{layout}: no larger in {smaller} and no slower in {quicker} of {len(NETWORKS)}")


if __name__ == "__main__":
    main(sys.argv[1])
