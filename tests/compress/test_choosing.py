"""Choosing a size afterwards, and limiting the columns that a result reads."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ensprune as ep


def table(n_rows, seed):
    """`a` matters most, `copy` repeats it, and `b` adds what neither has."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["a", "copy", "b", "n1", "n2"])
    X["copy"] = X.a + 0.01 * X["copy"]
    return X, (3 * X.a + X.b).to_numpy()


X, VALUES = table(400, 0)
X_VAL, VALUES_VAL = table(300, 1)
FOREST = RandomForestRegressor(20, max_features=0.5, random_state=0).fit(X, VALUES)


@pytest.fixture(scope="module")
def result():
    return ep.compress(FOREST, X, VALUES, max_nodes=120, validation=(X_VAL, VALUES_VAL))


@pytest.mark.parametrize("budget", [{"max_nodes": 40}, {"max_nodes": 200}, {"max_flash": 900}])
def test_at_returns_what_a_new_run_would(result, budget):
    anew = ep.compress(FOREST, X, VALUES, validation=(X_VAL, VALUES_VAL), **budget)
    assert np.array_equal(result.at(**budget).model.predict(X_VAL), anew.model.predict(X_VAL))


def test_the_curve_scores_the_validation_rows_and_says_that_they_chose(result):
    curve = result.curve()
    assert list(curve) == ["nodes", "flash_bytes", "inputs", "score"]
    assert curve.nodes.is_monotonic_increasing
    (own,) = curve[curve.nodes == result.n_nodes].itertuples()
    assert own.score == pytest.approx(result.model.score(X_VAL, VALUES_VAL), abs=1e-5)
    assert own.inputs == len(result.inputs)
    assert "chose" in str(curve)


def test_without_validation_rows_the_curve_has_no_scores():
    assert ep.compress(FOREST, X, VALUES, max_nodes=20).curve().score.isna().all()


def test_validation_rows_alone_mean_a_tolerance_of_half_a_point():
    result = ep.compress(FOREST, X, VALUES, validation=(X_VAL, VALUES_VAL))
    assert result.tolerance_met
    assert result.n_nodes == result.at(tolerance=0.005).n_nodes


def test_a_loss_in_the_targets_units_has_no_default_tolerance():
    with pytest.raises(ep.EnspruneError, match="target's units"):
        ep.compress(FOREST, X, VALUES, validation=(X_VAL, VALUES_VAL), metric="rmse")


def test_a_pickle_keeps_the_inputs_but_not_the_rows(result):
    stored = pickle.loads(pickle.dumps(result))
    assert stored.inputs == result.inputs
    assert f"{result.n_nodes} nodes" in stored._repr_html_()
    with pytest.raises(ep.EnspruneError, match="pickled"):
        stored.at(max_nodes=20)


@pytest.mark.parametrize("into", [None, "network"])
@pytest.mark.parametrize("scaled", [False, True])
def test_inputs_are_chosen_for_what_they_add_together(into, scaled):
    assert set(X.columns[FOREST.feature_importances_.argsort()[-2:]]) == {"a", "copy"}
    parent = FOREST
    if scaled:
        parent = make_pipeline(StandardScaler(), RandomForestRegressor(10, random_state=0))
        parent.fit(X, VALUES)
    result = ep.compress(parent, X, VALUES, max_inputs=2, max_nodes=100, into=into)
    assert result.inputs in (["a", "b"], ["copy", "b"])
    unread = dict.fromkeys(X.columns.difference(result.inputs), 7.0)
    assert result.model.predict(X.assign(**unread)) == pytest.approx(result.model.predict(X))


def test_exports_and_the_report_need_only_the_inputs(result):
    few = result.at(max_inputs=1, max_nodes=30)
    (name,) = few.inputs
    assert f"It reads 1 column: {name!r}" in " ".join(str(few.report()).split())
    module = {}
    exec(ep.to_code(few.model, X, "python").source, module)
    assert module["predict"]({name: X[name][0]}) == pytest.approx(few.model.predict(X[:1])[0])
    assert '"n1"' not in ep.to_sql(few.model, X, dialect="sqlite").source


def test_a_limit_on_inputs_is_a_budget_by_itself():
    forest = RandomForestClassifier(3, max_depth=4, random_state=0).fit(X.to_numpy(), VALUES > 0)
    assert ep.compress(forest, X.to_numpy(), VALUES > 0, max_inputs=1).inputs in ([0], [1])


def test_a_result_outlives_changes_to_the_users_frame():
    own = X.copy()
    parent = make_pipeline(StandardScaler(), RandomForestRegressor(5)).fit(own, VALUES)
    result = ep.compress(parent, own, VALUES, max_nodes=30, max_inputs=1)
    own.insert(0, "predicted", result.model.predict(own))
    assert {*result.inputs, *result.at(max_nodes=20, max_inputs=1).inputs} <= {"a", "copy"}


def any_alarm(rows):
    return rows.filter(like="alarm").max(axis=1).to_frame()


def test_inputs_name_every_rare_column_behind_a_feature():
    alarms = pd.DataFrame({f"alarm{j}": np.arange(300) // 2 == 7 * j for j in range(12)}) * 1.0
    y = any_alarm(alarms)[0]
    parent = make_pipeline(FunctionTransformer(any_alarm), RandomForestRegressor(5)).fit(alarms, y)
    assert ep.compress(parent, alarms, y, max_nodes=5).inputs == list(alarms)
