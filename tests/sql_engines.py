"""Real engines, each as a function that runs a query over a DataFrame, called `data` by default."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager

import pandas as pd
import pytest
from optional import optional

from ensprune._export.sql.engines import postgres_programs


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def load(connection, frame, table, mark):
    """Make a table with the frame's own types. Its missing numbers are NULL and NaN by turns."""
    types = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}
    columns = [f"{quoted(name)} {types.get(frame[name].dtype.kind, 'TEXT')}" for name in frame]
    connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
    connection.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")
    rows = cells_of(frame)
    places = ", ".join(["(" + ", ".join([mark] * frame.shape[1]) + ")"] * len(rows))
    cells = [cell for row in rows for cell in row]
    connection.execute(f"INSERT INTO {quoted(table)} VALUES {places}", cells)


def cells_of(frame):
    cells = frame.astype(object).where(frame.notna(), None).to_numpy(copy=True)
    for j, name in enumerate(frame):
        if frame[name].dtype.kind == "f":
            cells[::2, j] = frame[name].to_numpy()[::2]
    return cells.tolist()


def asking(connection, mark):
    def ask(query, frame, table="data"):
        load(connection, frame, table, mark)
        connection.execute(query)
        names = [column[0] for column in connection.description]
        return pd.DataFrame(list(connection.fetchall()), columns=names)

    return ask


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("SELECT EXP(0)")
        except sqlite3.OperationalError:
            pytest.skip("this SQLite was built without its mathematical functions")
        yield asking(connection.cursor(), "?")


@contextmanager
def duckdb():
    with optional("duckdb").connect() as connection:
        yield asking(connection, "?")


@contextmanager
def postgres_server():
    """Start a server of the tests' own, which listens only on a socket in its own folder."""
    driver = optional("pg8000.dbapi")
    if (programs := postgres_programs()) is None:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = f"--no-sync --no-locale -A trust -E UTF8 -U tester -D {folder}"
        subprocess.run([programs / "initdb", *initdb.split()], **options)
        control = [programs / "pg_ctl", "-D", folder, "-l", f"{folder}/log"]
        subprocess.run([*control, "-o", f"-F -h '' -p 5432 -k {folder}", "start"], **options)
        try:
            socket = f"{folder}/.s.PGSQL.5432"
            with closing(driver.connect("tester", database="postgres", unix_sock=socket)) as one:
                one.autocommit = True
                yield one.cursor()
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)


@contextmanager
def postgres():
    with postgres_server() as cursor:
        yield asking(cursor, "%s")


@contextmanager
def spark_session(threads=1):
    builder = optional("pyspark.sql").SparkSession.builder.master(f"local[{threads}]")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
    }
    with tempfile.TemporaryDirectory() as folder:
        settings["spark.sql.warehouse.dir"] = folder
        with builder.config(map=settings).getOrCreate() as session:
            yield session


@contextmanager
def spark():
    def ask(query, frame, table="data"):
        types = {"b": "boolean", "i": "long", "f": "double"}
        schema = ", ".join(
            f"c{j} {types.get(dtype.kind, 'string')}" for j, dtype in enumerate(frame.dtypes)
        )
        rows = session.createDataFrame(cells_of(frame), schema).toDF(*frame.columns)
        rows.createOrReplaceTempView(f"`{table}`")
        result = session.sql(query)
        return pd.DataFrame(result.collect(), columns=result.columns)

    with spark_session() as session:
        yield ask
