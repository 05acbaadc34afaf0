"""Where the engines differ.

sqlglot is slow to import, and every command loads this module. So it is imported where it is used.
"""

import math
from dataclasses import dataclass

from ensprune._utils.errors import UnsupportedError

_MOST_ARGUMENTS = 100  # SQLite's functions take 127.


@dataclass(frozen=True)
class Dialect:
    """The defaults are those that most engines share."""

    name: str  # sqlglot's
    title: str
    double: str = "DOUBLE"
    string: str = "VARCHAR"
    # These engines order NaN above every number, so it is made NULL first.
    reading: str = "NULLIF(CAST({cell} AS {double}), CAST('NaN' AS {double}))"
    # What keeps the planner from pasting a step's expressions into each of their uses.
    fence: str = ""
    exponent: str = "e0"  # Without one, a number would be read as a decimal, and not a double.
    greatest: str = "GREATEST"
    least: str = "LEAST"
    casts_booleans: bool = True  # straight to doubles
    ignores_case: bool = True  # in quoted names
    most_characters: int = 20_000_000

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        if not name or "\0" in name:
            raise UnsupportedError(f"{self.title} cannot have the name {name!r}. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        from sqlglot import exp

        if "\0" in value:
            raise UnsupportedError(f"A query cannot hold the NUL character in {value!r}.")
        return exp.Literal.string(value).sql(self.name)

    def number(self, value: float) -> str:
        """Spell a double."""
        if not math.isfinite(value):
            return "NULL" if math.isnan(value) else self.infinity("-" * int(value < 0))
        digits = repr(float(value))
        return digits if "e" in digits else digits + self.exponent

    def exact(self, value: float) -> str:
        """Spell a double whose last bit matters."""
        return self.number(value)

    def infinity(self, sign: str) -> str:
        return f"CAST('{sign}inf' AS {self.double})"

    def typed(self, value: float) -> str:
        """Spell the double that settles the type of a CASE."""
        return self.number(value)

    def largest(self, values: list[str]) -> str:
        while len(values) > 1:
            parts = [
                values[at : at + _MOST_ARGUMENTS] for at in range(0, len(values), _MOST_ARGUMENTS)
            ]
            values = [
                f"{self.greatest}({', '.join(part)})" if part[1:] else part[0] for part in parts
            ]
        return values[0]

    def clipped(self, value: str, low: float = -math.inf, high: float = math.inf) -> str:
        if math.isfinite(low):
            value = f"{self.greatest}({value}, {self.exact(low)})"
        return f"{self.least}({value}, {self.exact(high)})" if math.isfinite(high) else value

    def exponential(self, value: str) -> str:
        """Some engines raise an error if the result overflows, or underflows to 0."""
        return f"EXP({self.clipped(value, -600.0, 700.0)})"


class _Sqlite(Dialect):
    def exact(self, value: float) -> str:
        """Give spare digits, since SQLite may read the shortest spelling as the next double."""
        if not math.isfinite(value):
            return self.number(value)
        digits = f"{value:.18g}"
        return digits if set(digits) & set(".e") else f"{digits}.0"

    def infinity(self, sign: str) -> str:
        return f"{sign}9e999"


class _Postgres(Dialect):
    def identifier(self, name: str) -> str:
        if len(name.encode()) > 63:
            raise UnsupportedError(
                f"PostgreSQL would cut the name {name!r} to 63 bytes. Shorten it."
            )
        return super().identifier(name)

    def typed(self, value: float) -> str:
        """Any number is NUMERIC here, until it meets a double."""
        return f"{self.number(value)}::float8"


class _Spark(Dialect):
    """Spark puts the value of a setting in place of ${name}, even inside quotes."""

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise UnsupportedError(f"Spark would read a variable in the name {name!r}. Rename it.")
        return super().identifier(name)

    def text(self, value: str) -> str:
        return super().text(value).replace("${", "$\\u007B")


SQLITE = _Sqlite(
    "sqlite",
    "SQLite",
    double="REAL",
    string="TEXT",
    # It has no NaN. Its .import stores an empty cell as '', which a cast would make 0.
    reading="CAST(NULLIF({cell}, '') AS {double})",
    fence="LIMIT -1 OFFSET 0",
    exponent="",
    greatest="MAX",
    least="MIN",
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("duckdb", "DuckDB"),
        SQLITE,
        _Postgres(
            "postgres",
            "PostgreSQL",
            double="DOUBLE PRECISION",
            string="TEXT",
            fence="OFFSET 0",
            exponent="",
            casts_booleans=False,
            ignores_case=False,
        ),
        _Spark("spark", "Spark", string="STRING", most_characters=4_000_000),
        Dialect(
            "bigquery",
            "BigQuery",
            double="FLOAT64",
            string="STRING",
            reading="IF(IS_NAN(CAST({cell} AS {double})), NULL, CAST({cell} AS {double}))",
            exponent="",
            casts_booleans=False,
            most_characters=1_000_000,
        ),
        Dialect(
            "snowflake",
            "Snowflake",
            casts_booleans=False,
            ignores_case=False,
            most_characters=1_000_000,
        ),
    )
}
