"""The code of `to_code` beside m2cgen's, on the same trees: its time for a row, and its size.

Usage: python benchmarks/code_speed.py DATA_FOLDER [LANGUAGE ...]

It needs m2cgen, and each language's toolchain. Each program answers the same 4,000 test rows, as
arrays, again and again for two seconds. Its time is that of its quickest pass.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import m2cgen
import numpy as np
from compression import Task

import ensprune as ep

SIZES = {500: 16, 2000: 16, 20_000: 32}  # nodes, and the leaves of each tree
SETS = ["california_housing", "spambase"]
N_ROWS = 4000

DRIVERS = {
    "javascript": """
import { readFileSync } from "node:fs";
import { FUNCTION } from "./model.mjs";
const rows = JSON.parse(readFileSync("rows.json", "utf8"));
function pass() { let sum = 0; for (const row of rows) sum += FUNCTION(row)INDEX; return sum; }
let best = Infinity, sum;
for (const end = performance.now() + 2000; performance.now() < end;) {
  const start = performance.now();
  sum = pass();
  best = Math.min(best, performance.now() - start);
}
console.log(best * 1e6 / rows.length, sum);
""",
    "python": """
import json, time
from model import FUNCTION
rows = json.load(open("rows.json"))
best, end = 1e99, time.perf_counter() + 2
while (start := time.perf_counter()) < end:
    total = sum([FUNCTION(row)INDEX for row in rows])
    best = min(best, time.perf_counter() - start)
print(best * 1e9 / len(rows), total)
""",
    "java": """
public class Run {
    static double pass(double[][] rows) {
        double sum = 0;
        for (double[] row : rows) sum += Model.FUNCTION(row)INDEX;
        return sum;
    }
    public static void main(String[] arguments) throws Exception {
        double[][] rows = java.nio.file.Files.lines(java.nio.file.Paths.get("rows.txt"))
            .map(line -> java.util.Arrays.stream(line.split(" ")).mapToDouble(Double::parseDouble))
            .map(cells -> cells.toArray()).toArray(double[][]::new);
        double best = 1e99, sum = 0;
        long end = System.nanoTime() + 2000000000L;
        for (long start; (start = System.nanoTime()) < end;) {
            sum = pass(rows);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(best / rows.length + " " + sum);
    }
}
""",
    "go": """
package main
import ("encoding/json"; "fmt"; "math"; "os"; "time")
func main() {
    var rows [][]float64
    text, _ := os.ReadFile("rows.json")
    json.Unmarshal(text, &rows)
    best, sum := 1e99, 0.0
    for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
        start := time.Now()
        sum = 0
        for _, row := range rows { sum += FUNCTION(row)INDEX }
        best = math.Min(best, float64(time.Since(start).Nanoseconds()))
    }
    fmt.Println(best/float64(len(rows)), sum)
}
""",
}
# The files of the model and the driver, the command that builds them, and the one that runs them.
FILES = {
    "javascript": ("model.mjs", "run.mjs", "true", "node run.mjs"),
    "python": ("model.py", "run.py", "true", f"{sys.executable} run.py"),
    "java": ("Model.java", "Run.java", "javac -J-Xss64m Model.java Run.java", "java Run"),
    "go": ("model.go", "run.go", "go build -o run model.go run.go", "./run"),
}


def ours(model, task, language):
    """Return the source, the function to call, and what picks one number from its answer."""
    source = ep.to_code(model, task.X[:100], language).source
    if language in ("java", "go"):
        function = "output" if language == "java" else "Output"
        return source.replace("package model", "package main"), function, "[0]"
    if task.regression:
        return source, "predict", ""
    return source, "predict_proba" if language == "python" else "predictProba", "[0]"


def theirs(model, task, language):
    source = getattr(m2cgen, f"export_to_{language}")(model)
    source = {"go": "package main\n", "javascript": "export "}.get(language, "") + source
    return source, "score", "" if task.regression else "[0]"


def nanoseconds(language, written, rows):
    """Return the time for a row, and the sum of the answers."""
    source, function, index = written
    model_file, driver_file, build, command = FILES[language]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, model_file).write_text(source)
        driver = DRIVERS[language].replace("FUNCTION", function).replace("INDEX", index)
        Path(folder, driver_file).write_text(driver)
        Path(folder, "rows.json").write_text(json.dumps(rows.tolist()))
        np.savetxt(Path(folder, "rows.txt"), rows)
        subprocess.run(build.split(), cwd=folder, check=True)
        return map(float, subprocess.check_output(command.split(), cwd=folder).split())


def compare(task, n_nodes, languages):
    leaves = SIZES[n_nodes]
    model = task.lightgbm(n_nodes // (2 * leaves - 1), num_leaves=leaves, min_child_samples=5)
    model.fit(task.X, task.y)
    rows = np.resize(task.X_test, (N_ROWS, task.X.shape[1])) if task.regression else task.X[:N_ROWS]
    for language in languages:
        own, other = ours(model, task, language), theirs(model, task, language)
        (time, total), (their_time, their_total) = (
            nanoseconds(language, written, rows) for written in (own, other)
        )
        assert np.isclose(total, their_total)
        print(
            f"| `{task.name}` | {n_nodes:,} | {language} | {time:,.0f} | {their_time / time:.2f} "
            f"| {len(own[0]) / 1000:,.0f} | {len(own[0]) / len(other[0]):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(100_000)  # for m2cgen
    print("| Set | Nodes | Language | ns a row | Times as fast | kB | Share of its size |")
    for name in SETS:
        for size in SIZES:
            compare(Task(Path(sys.argv[1]), name, 0), size, sys.argv[2:] or list(DRIVERS))
