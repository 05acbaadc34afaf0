"""What `max_flash=4000` links to on each device, and how long a row takes on a simulated Uno.

Usage: python benchmarks/devices.py DATA_FOLDER [NAME ...]

The columns are scaled and rounded to integers, as a sensor would give them. The program that is
measured calls every function of the export. It needs arm-none-eabi-gcc, avr-gcc and simavr.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from compression import Task

import ensprune as ep
from ensprune._compress.budget import Budget
from ensprune._compress.run import Run
from ensprune._export.c.devices import DEVICES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from c_tools import linked_bytes, on_an_uno

BUDGET = 4000
HERTZ = 16e6


def in_integers(task):
    task.X, task.y = task.X[:6000], task.y[:6000]
    is_whole = (np.rint(task.X) == task.X).all(axis=0)
    scale = np.where(is_whole, 1, 1000 / task.X.std(axis=0))
    task.X, task.X_test = (np.rint(X * scale).astype(np.int64) for X in (task.X, task.X_test))
    return task


def milliseconds_on_an_uno(task, code, folder):
    rows = task.X_test[:50]
    cycles, answers = on_an_uno("predict_int" if task.regression else "classify_int", rows, folder)
    expected = code.load().predict(rows)
    if task.regression:
        np.testing.assert_allclose(answers, expected * code._integer_scale, rtol=1e-6, atol=1)
    else:
        assert (code.load().classes_[answers] == expected).all()
    return 1000 * cycles.mean() / HERTZ


def measure(task, forest, into):
    run = Run(forest, task.X, task.y, into=into)
    for device in DEVICES:
        model = run.serve(Budget.of(device=device, max_flash=BUDGET)).model
        code = ep.to_c(model, task.X[:500], layout="small", device=device)
        with tempfile.TemporaryDirectory() as folder:
            code.save(folder)
            linked = linked_bytes(device, Path(folder))
            line = f"{task.name}, {into}, {device}: {linked:,} of {code.flash_bytes:,} bytes"
            if device == "avr":
                line += f", {milliseconds_on_an_uno(task, code, Path(folder)):.1f} ms a row"
        print(f"{line}, score {task.points(code.load()):.2f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[2:] or ["california_housing", "magic", "spambase", "letter"]:
        task = in_integers(Task(Path(sys.argv[1]), name, 0))
        forest = task.forest(100).fit(task.X, task.y)
        for into in "sklearn", "network":
            measure(task, forest, into)
