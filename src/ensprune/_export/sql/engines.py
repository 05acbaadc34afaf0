"""Run a query on some rows, in an engine on this machine."""

import json
import math
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from ensprune._export.sql.dialects import DIALECTS, SQLITE, Dialect
from ensprune._export.text import Cell
from ensprune._export.toolchain import run
from ensprune._utils.errors import UnsupportedError

TABLE = "data"


@dataclass(frozen=True)
class Rows:
    """What the table holds."""

    is_text: dict[str, bool]  # for each column, by its name
    cells: list[list[Cell]]

    def creation(self, dialect: Dialect) -> str:
        columns = (
            f"{dialect.identifier(name)} {dialect.string if is_text else dialect.double}"
            for name, is_text in self.is_text.items()
        )
        return f"CREATE TABLE {TABLE} ({', '.join(columns)})"

    def as_text(self) -> list[list[str | None]]:
        """Spell the numbers, so that NaN and NULL stay apart on their way into an engine."""
        return [[None if cell is None else str(cell) for cell in row] for row in self.cells]


Engine = Callable[[str, Rows], list[Any]]  # It returns the rows of a query's result.


def engine_for(dialect: Dialect) -> Engine | None:
    """Find a dialect's own engine, if it is installed."""
    if dialect.name == "duckdb" and find_spec("duckdb"):
        return in_duckdb
    if dialect.name == "postgres" and postgres_programs():
        return in_postgres
    return in_sqlite if dialect is SQLITE else None


def in_sqlite(query: str, rows: Rows) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as connection:
        # Not every build has the mathematical functions.
        for function in math.exp, math.tanh, math.pow, math.floor:
            connection.create_function(
                function.__name__.replace("pow", "power"), -1, _of_finite(function)
            )
        try:
            connection.execute(rows.creation(SQLITE))
            places = ", ".join("?" * len(rows.is_text))
            connection.executemany(f"INSERT INTO {TABLE} VALUES ({places})", rows.cells)
            return connection.execute(query).fetchall()
        except sqlite3.Error as error:
            raise UnsupportedError(f"SQLite cannot run the query: {error}.") from error


def _of_finite(function: Callable[..., float]) -> Callable[..., float | None]:
    def safely(value: float | None, *others: float) -> float | None:
        if value is None or (function is math.floor and math.isinf(value)):
            return value
        return float(function(value, *others))

    return safely


def in_duckdb(query: str, rows: Rows) -> list[Any]:
    import duckdb

    with duckdb.connect() as connection:
        try:
            connection.execute(rows.creation(DIALECTS["duckdb"]))
            connection.register(
                "spelt", pd.DataFrame(rows.as_text(), dtype=object).rename(columns=str)
            )
            connection.execute(f"INSERT INTO {TABLE} SELECT * FROM spelt")
            return list(connection.execute(query).fetchall())
        except duckdb.Error as error:
            raise UnsupportedError(f"DuckDB cannot run the query: {error!s:.500}") from error


def postgres_programs() -> Path | None:
    """Find the folder of PostgreSQL's server. Debian keeps it off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


_POSTGRES_SCRIPT = """
DO $$ DECLARE folder TEXT := current_setting('data_directory'); BEGIN
  EXECUTE pg_read_file('creation.sql');
  EXECUTE format('COPY {table} FROM %L (FORMAT csv)', folder || '/rows.csv');
  EXECUTE format('COPY (SELECT row_to_json(answers) FROM (%s) AS answers) TO %L (FORMAT csv)',
    pg_read_file('query.sql'), folder || '/answers.csv');
END $$
"""


def in_postgres(query: str, rows: Rows) -> list[Any]:
    """Use a throwaway cluster in single-user mode, which listens on no socket."""
    programs = postgres_programs()
    assert programs is not None
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    failure = "PostgreSQL cannot run the query"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options: dict[str, Any] = {"cwd": folder}
        if is_root:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        run(
            [programs / "initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-D", folder],
            failure,
            **options,
        )
        lines = (",".join(map(_csv_cell, row)) + "\n" for row in rows.as_text())
        files = {
            "creation.sql": rows.creation(DIALECTS["postgres"]),
            "rows.csv": "".join(lines),
            "query.sql": query,
        }
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode())
            Path(folder, name).chmod(0o644)
        settings = [
            "-F",
            "-j",
            "-c",
            "exit_on_error=on",
            "-c",
            "jit=off",
            "-c",
            "log_min_error_statement=panic",
        ]
        script = _POSTGRES_SCRIPT.format(table=TABLE)
        run(
            [programs / "postgres", "--single", "-D", folder, *settings, "postgres"],
            failure,
            script,
            **options,
        )
        answers = pd.read_csv(Path(folder, "answers.csv"), header=None)[0]
    return [list(json.loads(row).values()) for row in answers]


def _csv_cell(cell: str | None) -> str:
    return "" if cell is None else '"' + cell.replace('"', '""') + '"'
