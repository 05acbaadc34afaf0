"""Rewrite a query for SQLite, so that it can be tried where its own engine is absent."""

import sqlglot
from sqlglot import exp

from ensprune._export.sql.dialects import SQLITE, Dialect


def translated(query: str, dialect: Dialect) -> str:
    """Parse a query as its dialect, and write it for SQLite."""
    tree = sqlglot.parse_one(query, read=dialect.name)
    for step in tree.find_all(exp.CTE):
        step.this.limit(-1, copy=False).offset(0, copy=False)
    return tree.transform(_for_sqlite, copy=False).sql("sqlite", copy=False)


def _for_sqlite(node: exp.Expression) -> exp.Expression:
    """Mend what sqlglot leaves as it is: SQLite has no NaN, and misreads some numbers."""
    if isinstance(node, exp.IsNan):
        return exp.false()
    if isinstance(node, exp.Cast) and node.this.is_string:
        return exp.var(SQLITE.exact(float(node.this.name)))
    if isinstance(node, exp.Literal) and node.is_number and not node.name.lstrip("-").isdigit():
        return exp.var(SQLITE.exact(float(node.name)))
    return node
