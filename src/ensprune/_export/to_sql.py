"""Export a model as one SELECT."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ensprune._export.backend import Rendered
from ensprune._export.export import export
from ensprune._export.program import Program
from ensprune._export.sql.dialects import DIALECTS
from ensprune._export.sql.engines import TABLE, Rows, engine_for, in_sqlite
from ensprune._export.sql.query import Query
from ensprune._export.text import Cell, SourceCode, TextBackend, labels_of, too_large
from ensprune._network import Network
from ensprune._table import Table
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, unknown
from ensprune._utils.spelling import parameter

_CHARACTERS_A_NODE = 45  # at most, for each score. It sizes a model that is too large to write out.


def to_sql(
    model: Any,
    X_sample: Any,
    *,
    dialect: str = "duckdb",
    table: str | Iterable[str] = "data",
    keep: str | Iterable[str] = (),
) -> SourceCode:
    """Write a tree ensemble, a network or a linear model as one SELECT, and check it.

    Parameters
    ----------
    model : fitted model
        Any model that `to_c` takes.
    X_sample : array or DataFrame of shape (rows, columns)
        Rows as the model takes them; a few hundred varied ones will do. They name the columns,
        which are x0, x1... for an array. The query is compared with the model on them, on copies
        with missing values and unseen text, and on copies moved to the splits' thresholds.
    dialect : str, default="duckdb"
        "duckdb", "sqlite", "postgres", "spark", "bigquery" or "snowflake".
    table : str or list of str, default="data"
        The table or view to read. Dots part its name, as in "sales.customers". If a part holds a
        dot, give a list of the parts.
    keep : list of str, default=()
        Columns of the table to return beside the answers, such as an ID.

    Returns
    -------
    SourceCode
        With `source`, `verified` and `save(folder)`. The query returns `prediction` and, for a
        classifier, `probability_CLASS` for each class.

    Raises
    ------
    EnspruneError
        If the model or a step cannot be converted, the model is too large for the engine, or the
        query predicts anything else.
    """
    return export(SqlBackend(dialect, table, keep), model, X_sample).code


class SqlBackend(TextBackend):
    """One query. Where its own engine is absent, a translation of it is run in SQLite."""

    title = "SQL"
    suffixes = (".sql",)
    options = ("dialect", "table", "keep")

    def __init__(
        self,
        dialect: str = "duckdb",
        table: str | Iterable[str] = "data",
        keep: str | Iterable[str] = (),
    ) -> None:
        if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
            raise unknown("dialect", dialect, DIALECTS)
        self._dialect = DIALECTS[dialect.lower()]
        self._table = _names("table", table.split(".") if isinstance(table, str) else table)
        self._keep = _names("keep", [keep] if isinstance(keep, str) else keep)
        if not self._table:
            raise InputError(f"{parameter('table')} needs a name.")
        self._engine = engine_for(self._dialect)

    def render(self, program: Program, sample: Table) -> Rendered[SourceCode]:
        program = program.with_margins()
        dialect = self._dialect
        body = program.body
        n_values = body.n_nodes
        if not isinstance(body, Network):  # Subtrees that add nothing to a score are left out.
            n_values = max(n_values, 2 * int(np.count_nonzero(body.value[body.is_leaf])))
        estimate = _CHARACTERS_A_NODE * n_values
        if estimate > 4 * dialect.most_characters:
            raise too_large(program, dialect.title, dialect.most_characters / estimate)
        self._query = Query(program, sample, dialect)
        source = self._query.text(self._table, self._keep)
        if len(source) > dialect.most_characters:
            raise too_large(
                program, dialect.title, dialect.most_characters / max(len(source), estimate)
            )
        checks = f"It was run in {dialect.title} and verified."
        if self._engine is None:
            checks = (
                f"It is unverified: it was not run in {dialect.title}, but only parsed, "
                "transpiled to SQLite, and checked there."
            )
        code = SourceCode(
            target=f"SQL for {dialect.title}",
            file_name="model.sql",
            source=source,
            inputs=program.inputs.named(program.read),
            verified=self._engine is not None,
            checks=checks,
        )
        return self.rendered(code, program)

    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        """Run the same query over a table of its own, which keeps the number of each row."""
        names = self._query.names
        for row, j in product(rows, self._query.booleans):
            row[j] = None if pd.isna(row[j]) else row[j]  # A real column of booleans holds no NaN.
        position = "_" + "_" * min(max(map(len, names.values())), 40) + "row"
        is_text = {name: j in program.inputs.categories for j, name in names.items()}
        cells: list[list[Cell]] = [
            [float(i), *(row[j] for j in names)] for i, row in enumerate(rows)
        ]
        table = Rows({position: False} | is_text, cells)
        query = self._query.text([TABLE], [position])
        if self._engine is None:
            from ensprune._export.sql.translation import translated

            result = in_sqlite(translated(query, self._dialect), table)
        else:
            result = self._engine(query, table)
        result = sorted(result, key=lambda row: row[0])
        if program.task.regression:
            return np.array([row[-program.task.n_outputs :] for row in result], float)
        index = {label: k for k, label in enumerate(labels_of(program.task))}
        return np.array(
            [[*row[2:], index[row[1]] if row[1] is not None else 0] for row in result], float
        )


def _names(option: str, names: Iterable[str]) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) and name for name in listed):
        raise InputError(f"{parameter(option)} takes names, and was given {listed!r}.")
    return listed
