"""One SELECT gives the model's answers, on real engines. `make test-spark` adds Spark."""

import re
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sql_engines
import sqlglot
from sklearn import ensemble, linear_model
from text_cases import CASES, SAMPLE, expected_of, fitted

import ensprune as ep
from ensprune._export import to_sql
from ensprune._export.sql import body, dialects


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "spark"])
def engine(request):
    with getattr(sql_engines, request.param)() as ask:
        yield request.param, ask


@pytest.fixture
def quick(monkeypatch):
    """Spare each export a cluster of its own, where the test runs the query on a server anyway."""
    real = to_sql.engine_for
    monkeypatch.setattr(
        to_sql, "engine_for", lambda one: real(one) if one.name != "postgres" else None
    )


def as_frame(X):
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return frame.assign(id=np.arange(len(frame)))


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize("case", CASES)
def test_an_engine_answers_as_the_model_does(case, engine):
    dialect, ask = engine
    model, X = fitted(case)
    code = ep.to_sql(model, X[SAMPLE], dialect=dialect, table="our rows", keep=["id"])
    result = ask(code.source, as_frame(X), "our rows").sort_values("id")
    chances = [f"probability_{label}" for label in getattr(model, "classes_", ())]
    assert list(result) == ["id", "prediction", *chances]
    answers = result[chances or "prediction"].to_numpy(float)
    assert answers == pytest.approx(expected_of(model, X), rel=1e-9, abs=1e-12)
    assert not chances or (result.prediction.to_numpy() == model.predict(X)).all()


@pytest.mark.usefixtures("quick")
def test_a_row_that_the_model_would_refuse_gets_null(engine):
    dialect, ask = engine
    model, X = fitted("strict")
    rows = as_frame(X[:4]).assign(town=["p", "nowhere", None, "p"], b=[1, 1, 1, np.nan])
    result = ask(ep.to_sql(model, X, dialect=dialect, keep="id").source, rows).sort_values("id")
    assert result.drop(columns="id").isna().to_numpy().mean(axis=1).tolist() == [0, 1, 1, 1]


@pytest.mark.usefixtures("quick")
def test_extreme_scores_raise_no_error(engine):
    dialect, ask = engine
    X = np.linspace(-1, 1, 30)[:, None]
    model = linear_model.LogisticRegression().fit(X, np.digitize(X[:, 0], [-0.3, 0.3]))
    result = ask(ep.to_sql(model, X, dialect=dialect, keep="id").source, as_frame(X[[0, -1]] * 1e9))
    assert result.sort_values("id").prediction.tolist() == [0, 2]


@pytest.mark.parametrize("dialect", dialects.DIALECTS)
def test_only_a_run_in_its_own_engine_verifies_a_query(dialect):
    code = ep.to_sql(*fitted("odd names"), dialect=dialect, table="sales.rows")
    has_engine = to_sql.engine_for(dialects.DIALECTS[dialect]) is not None
    assert code.verified == has_engine
    assert has_engine or "only parsed, transpiled" in str(code)
    assert not code.verified or dialect in ("duckdb", "sqlite", "postgres")
    (statement,) = sqlglot.parse(code.source, read=dialect)
    assert ("sales", "rows") in {
        (one.db, one.name) for one in statement.find_all(sqlglot.exp.Table)
    }


@pytest.mark.parametrize("dialect", ["sqlite", "bigquery"])
def test_a_wrong_query_is_not_exported(dialect, monkeypatch):
    real = body.TreeWriter._test
    monkeypatch.setattr(body.TreeWriter, "_test", lambda *both: real(*both).replace(" > ", " >= "))
    with pytest.raises(ep.EnspruneError, match="differs"):
        ep.to_sql(*fitted("odd names"), dialect=dialect)


def test_sqlite_takes_a_tree_that_nests_too_deeply_for_its_parser():
    X = np.arange(60.0)[:, None]
    y = np.arange(60) % 2 * 1.2 ** np.arange(60)
    for rows in X, -X:  # One of the two has its long side in each THEN.
        model = ensemble.GradientBoostingRegressor(n_estimators=1, max_depth=None).fit(rows, y)
        assert ep.to_sql(model, rows, dialect="sqlite").verified


def test_sqlite_reads_an_empty_cell_as_missing_and_misses_no_column():
    X = pd.DataFrame({"size": [np.nan, 0, 1, 2] * 5})
    model = ensemble.RandomForestRegressor(1, bootstrap=False).fit(X, X["size"].fillna(9))
    query = ep.to_sql(model, X, dialect="sqlite").source
    connection = sqlite3.connect(":memory:")
    connection.executescript("CREATE TABLE data (size); INSERT INTO data VALUES (''), ('2');")
    assert np.ravel(connection.execute(query).fetchall()) == pytest.approx([9, 2])
    connection.execute("ALTER TABLE data RENAME size TO other")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(query)
    connection.close()


def test_a_query_that_is_too_long_is_refused_with_a_budget_that_fits(monkeypatch):
    model, X = fitted("deep")
    monkeypatch.setitem(dialects.DIALECTS, "sqlite", replace(dialects.SQLITE, most_characters=3000))
    with pytest.raises(ep.EnspruneError, match="too large for SQLite") as refusal:
        ep.to_sql(model, X, dialect="sqlite")
    budget = int(re.search(r"max_nodes=(\d+)", str(refusal.value))[1])
    assert (
        len(ep.to_sql(ep.compress(model, X, max_nodes=budget).model, X, dialect="sqlite").source)
        > 1000
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"dialect": "oracle"}, "oracle"),
        ({"keep": ["Prediction"]}, "are the same in DuckDB"),
        ({"table": "a..b"}, "takes names"),
        ({"keep": ["x" * 64], "dialect": "postgres"}, "63 bytes"),
    ],
)
def test_bad_options_are_named(options, said):
    with pytest.raises(ep.EnspruneError, match=said):
        ep.to_sql(*fitted("deep"), **options)
