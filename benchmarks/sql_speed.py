"""How many rows a second the SQL scores in each engine, and beside orbital's in DuckDB.

Usage: python benchmarks/sql_speed.py DATA_FOLDER duckdb ORBITAL_PYTHON
       python benchmarks/sql_speed.py DATA_FOLDER sqlite|postgres|spark

ORBITAL_PYTHON is the Python of an environment with orbital and ibis-framework[duckdb], and the same
scikit-learn. The trees are boosted on california_housing. Each engine has one thread, except that
Spark has two. It sums the predictions of a stored table, so that no row is sent to Python.
"""

import pickle
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from compression import Task
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline

import ensprune as ep

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sql_engines import postgres_server, spark_session

SIZES = {500: 16, 2000: 16, 20_000: 32}  # nodes, and the leaves of each tree
N_ROWS = {"duckdb": 200_000, "sqlite": 50_000, "postgres": 50_000, "spark": 10_000_000}
ORBITAL = """
import pickle, sys, orbital, orbital.types
sys.setrecursionlimit(100_000)
model = pickle.load(sys.stdin.buffer)
features = dict.fromkeys(model.feature_names_in_, orbital.types.DoubleColumnType())
print(orbital.export_sql("data", orbital.parse_pipeline(model, features), dialect="duckdb"))
"""


@contextmanager
def in_duckdb(rows):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("CREATE TABLE data AS SELECT * FROM rows")
        yield lambda query: connection.execute(query).fetchone()[0]


@contextmanager
def in_sqlite(rows):
    connection = sqlite3.connect(":memory:")
    rows.to_sql("data", connection)
    yield lambda query: connection.execute(query).fetchone()[0]


@contextmanager
def in_postgres(rows):
    with postgres_server() as cursor:
        cursor.execute(f"CREATE TABLE data ({', '.join(f'{name} FLOAT8' for name in rows)})")
        cursor.execute(
            "COPY data FROM STDIN (FORMAT csv, HEADER)", stream=[rows.to_csv(index=False)]
        )
        cursor.execute("SET jit = off")
        yield lambda query: cursor.execute(query) or cursor.fetchone()[0]


@contextmanager
def in_spark(rows):
    with tempfile.TemporaryDirectory() as folder, spark_session(threads=2) as session:
        rows.to_parquet(f"{folder}/rows.parquet", row_group_size=500_000)
        session.read.parquet(f"{folder}/rows.parquet").createOrReplaceTempView("data")
        yield lambda query: session.sql(query).first()[0]


def rate(ask, query, rows, repeats):
    """Return the rows a second of the quickest run, planning included, and the mean answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        total = ask(f"SELECT SUM(answer) FROM ({query}) AS answers")
        times.append(time.perf_counter() - start)
    return len(rows) / min(times), total / len(rows)


def orbital_query(python, model):
    done = subprocess.run([python, "-c", ORBITAL], input=pickle.dumps(model), capture_output=True)
    return done.stdout.decode() if done.returncode == 0 else None


if __name__ == "__main__":
    folder, engine, *orbital_python = sys.argv[1:]
    task = Task(Path(folder), "california_housing", 0)
    X, X_test = (pd.DataFrame(one).add_prefix("x") for one in (task.X, task.X_test))
    picked = np.random.default_rng(0).integers(len(X_test), size=N_ROWS[engine])
    rows = X_test.iloc[picked].reset_index(drop=True)
    repeats = 1 if engine == "spark" else 3
    with globals()[f"in_{engine}"](rows) as ask:
        for n_nodes, leaves in SIZES.items():
            n_trees = n_nodes // (2 * leaves - 1)
            trees = GradientBoostingRegressor(
                n_estimators=n_trees, max_leaf_nodes=leaves, max_depth=None, random_state=0
            )
            model = make_pipeline(trees).fit(X[:4000], task.y[:4000])
            source = ep.to_sql(model, X[:100], dialect=engine).source
            query = f"SELECT prediction AS answer FROM ({source}) AS scored"
            speed, mean = rate(ask, query, rows, repeats)
            assert np.isclose(mean, model.predict(X_test)[picked].mean(), rtol=1e-9)
            line = f"{engine}, {n_nodes:,} nodes: {speed:,.0f} rows a second, {len(source):,} bytes"
            if orbital_python and (other := orbital_query(*orbital_python, model)):
                query = f"SELECT answer FROM ({other}) AS scored(answer)"
                their_speed, their_mean = rate(ask, query, rows, repeats)
                assert np.isclose(mean, their_mean, rtol=1e-3)
                line += f"; {speed / their_speed:.2f} times orbital's speed"
                line += f", {len(source) / len(other):.2f} of its size"
            print(line, flush=True)
