"""What a result keeps of its parent, and when it learns from y."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional, table_for_sklearn
from scipy import sparse
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import Lasso, LogisticRegression, QuantileRegressor, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler

import ensprune as ep
from ensprune._compress.kept import check_promises
from ensprune._compress.run import Run
from ensprune._compress.scale import tame_range
from ensprune._compress.settings import Settings

pytestmark = pytest.mark.usefixtures("quick_compression")

rng = np.random.default_rng(0)
X, FRESH = rng.normal(size=(2, 600, 3))
SIGNAL = 2 * X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=600) / 3
FOREST = ensemble.RandomForestRegressor(10, random_state=0).fit(X, SIGNAL)


def booster(**options):
    return ensemble.HistGradientBoostingRegressor(max_iter=30, learning_rate=0.3, **options)


def test_a_label_that_the_parent_never_split_on_is_not_learned():
    parent = booster().fit(np.c_[X, np.zeros(600)], SIGNAL)
    result = ep.compress(parent, np.c_[X, SIGNAL], SIGNAL, max_nodes=60)
    assert_array_equal(*(result.model.predict(np.c_[FRESH, FRESH[:, j]]) for j in (0, 1)))
    learning = result.report().to_dict()["learning"]
    assert learning["from_y"] is True
    assert learning["promises"] == ["clear of the 1 column that the parent ignores"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_probes_find_a_rare_flag_and_no_more(container):
    rows = np.c_[X, np.arange(600) % 200 == 7]
    parent = Lasso().fit(rows, SIGNAL)
    parent.coef_ = np.array([1.0, 0, 0, 5])
    promises = Run(parent, container(rows)).parent.promises
    assert promises.columns.tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    "wrap", [list, lambda models: ensemble.VotingRegressor(list(zip("ab", models, strict=True)))]
)
def test_members_that_predict_a_quantile_are_imitated(wrap):
    members = [booster(loss="quantile", quantile=0.6), QuantileRegressor(quantile=0.6, alpha=0)]
    parent = wrap([member.fit(X, SIGNAL) for member in members])
    parent = parent if isinstance(parent, list) else parent.fit(X, SIGNAL)
    assert not Run(parent, X, SIGNAL).aim.learns_from_y


def test_class_weights_inside_a_vote_are_seen():
    members = [("a", LogisticRegression(class_weight={True: 1.1})), ("b", LogisticRegression())]
    vote = ensemble.VotingClassifier(members, voting="soft").fit(X, SIGNAL > 1)
    assert "other than the mean" in Run(vote, X, SIGNAL > 1).aim.reason


def test_weights_that_lean_to_a_common_class_are_seen():
    y = SIGNAL > 0.8
    weights = np.where(y, 2.5, 1)
    parent = LogisticRegression().fit(X, y, weights)
    with pytest.warns(ep.EnspruneWarning, match="off on average"):
        assert not Run(parent, X, y).aim.learns_from_y
    assert Run(parent, X, y, sample_weight=weights).aim.learns_from_y


def test_a_parent_that_does_worse_than_a_constant_is_imitated():
    y = np.digitize(SIGNAL, np.quantile(SIGNAL, [1 / 3, 2 / 3]))
    parent = LogisticRegression(C=0.02).fit(X, y)
    recoded = np.where(X[:, 2] > -0.25, (y + 1) % 3, y)
    with pytest.warns(ep.EnspruneWarning) as caught:
        run = Run(parent, X, recoded, settings=Settings(max_plain_signal=1))
    assert not run.aim.learns_from_y
    assert "worse than a constant" in str(caught[-1].message)


def test_an_offset_with_no_mean_is_seen_and_imitate_overrules():
    y = SIGNAL + 2 * (X[:, 1] - X[:, 1].mean())
    with pytest.warns(ep.EnspruneWarning, match="stumps remove.*offset.*imitate=False"):
        run = Run(FOREST, X, y, validation=(FRESH, FRESH[:, 0]))
    assert not run.aim.learns_from_y
    assert_allclose(run.validation.truth, FOREST.predict(FRESH))
    learned = ep.compress(FOREST, X, y, max_nodes=80, imitate=False).model
    assert learned.score(X, y) > FOREST.score(X, y) + 0.2


def test_with_imitate_y_only_scores():
    with_y = ep.compress(FOREST, X, SIGNAL, max_nodes=30, imitate=True)
    without = ep.compress(FOREST, X, max_nodes=30)
    assert_array_equal(with_y.model.predict(FRESH), without.model.predict(FRESH))
    assert "imitates the parent, since that was asked for" in with_y.report().verdict
    with pytest.raises(ep.EnspruneError, match="imitate=False needs labels"):
        ep.compress(FOREST, X, max_nodes=30, imitate=False)


def test_counts_with_zeros_can_be_learned_from():
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0] / 2 + X[:, 1] / 2))
    parent = booster(loss="poisson").fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=60, imitate=False).model
    assert r2_score(np.exp(FRESH[:, 0] / 2 + FRESH[:, 1] / 2), small.predict(FRESH)) > 0.6


@pytest.mark.parametrize(
    "parent", [FOREST, KNeighborsRegressor(), ensemble.AdaBoostRegressor(n_estimators=20)]
)
def test_a_range_is_kept(parent):
    y = SIGNAL.clip(0, 2)
    parent = type(parent)(**parent.get_params(deep=False)).fit(X, y)
    predicted = ep.compress(parent, X, max_nodes=100).model.predict(3 * FRESH)
    assert 0 <= predicted.min() < predicted.max() <= 2


def test_a_clipped_result_loads_without_ensprune_and_compresses_again():
    small = ep.compress(FOREST, X, SIGNAL, max_nodes=90).model
    script = (
        "import pickle, sys; pickle.load(sys.stdin.buffer); assert 'ensprune' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(small), check=True)
    again = ep.compress(small, X, max_nodes=30).model
    assert type(again.regressor_) is ensemble.RandomForestRegressor
    assert again.transformer_.inv_kw_args == small.transformer_.inv_kw_args


@pytest.mark.parametrize("shift", [0, 1000])
def test_a_bare_result_keeps_the_sign(shift):
    y = SIGNAL.clip(0) + shift
    parent = ensemble.RandomForestRegressor(10, random_state=0).fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=150, into="sklearn").model
    assert type(small) is ensemble.HistGradientBoostingRegressor
    assert small.predict(3 * FRESH).min() >= 0
    assert r2_score(parent.predict(FRESH), small.predict(FRESH)) > 0.92


@pytest.mark.parametrize("transformer", [StandardScaler(), PowerTransformer("box-cox")])
def test_a_black_box_keeps_its_sign_through_a_transform(transformer):
    y = 8 + 2 * X[:, 0] + X[:, 1] / 2
    parent = TransformedTargetRegressor(Ridge(), transformer=transformer).fit(X, y)
    small = ep.compress(parent, X, max_nodes=20).model
    assert small.regressor_.transformer_.inv_kw_args["a_min"] > -np.inf
    assert small.predict(9 * FRESH).min() >= 0


@pytest.mark.parametrize("shift", [0, 0.3, 0.6, 0.9])
def test_rounding_in_a_transform_takes_no_value_below_zero(shift):
    optional("xgboost")
    forest = ensemble.RandomForestRegressor(5, random_state=0)
    parent = TransformedTargetRegressor(forest, transformer=PowerTransformer())
    parent.fit(X, (SIGNAL - shift).clip(0))
    small = ep.compress(parent, X, max_nodes=5, into="xgboost").model
    floor = np.float32([[small.regressor_.transformer_.inv_kw_args["a_min"]]])
    assert 0 <= small.transformer_.inverse_transform(floor) < 1e-4


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("n_rows", [2, 3])
def test_a_region_of_a_few_rows_is_not_wild(n_rows, labels):
    inside = X[:, 2] >= np.sort(X[:, 2])[-n_rows]
    y = SIGNAL + 1000 * inside
    parent = ensemble.ExtraTreesRegressor(10, random_state=0).fit(X, y)
    small = ep.compress(parent, X, y if labels else None, max_nodes=100).model
    assert small.predict(X[inside]).min() > 400  # Clipped, they would be under 10.


def test_wild_values_that_lie_apart_harm_no_other_row_of_an_imitation():
    y = np.where(np.isin(np.arange(600), [3, 4]), -1e6, SIGNAL)
    parent = ensemble.RandomForestRegressor(10, random_state=0).fit(X, y)
    with pytest.warns(ep.EnspruneWarning, match="of the predictions"):
        small = ep.compress(parent, X, max_nodes=150).model
    assert np.median(np.abs(small.predict(FRESH) - parent.predict(FRESH))) < 0.3


def test_a_wild_value_harms_no_other_row():
    y = np.where(np.arange(600) == 3, -1e6, SIGNAL)
    parent = ensemble.RandomForestRegressor(10, random_state=0).fit(X, y)
    with pytest.warns(ep.EnspruneWarning, match=r"1 of the values of y, such as -1e\+06"):
        small = ep.compress(parent, X, y, max_nodes=150).model
    assert np.median(np.abs(small.predict(FRESH) - 2 * FRESH[:, 0] - np.abs(FRESH[:, 1]))) < 0.3


@pytest.mark.parametrize(
    "values", [np.exp(2 * X[:, 0]), 1e6 * (X[:, 0] > 2.3), X[:, 0] + 1e4 * (X[:, 1] > 2)]
)
def test_a_long_tail_or_a_rare_regime_is_not_wild(values):
    assert tame_range(values) == (-np.inf, np.inf)


@pytest.mark.parametrize("into", [None, "sklearn", "lightgbm"])
def test_hundreds_of_categories_cost_nothing(into):
    optional(into or "sklearn")
    draw = np.random.default_rng(2)
    codes, effects = np.arange(1600) % 400, draw.normal(size=400)
    rows = pd.DataFrame({"x": draw.normal(size=1600), "shop": [f"s{code}" for code in codes]})
    steps = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    parent = [make_pipeline(steps, Ridge(0.01)).fit(rows, effects[codes] + rows.x / 3)] * 2
    small = ep.compress(parent, rows, max_nodes=150, into=into).model
    assert r2_score(parent[0].predict(rows), small.predict(rows)) > 0.97


@pytest.mark.parametrize("into", [None, "lightgbm", "xgboost"])
def test_a_black_box_takes_an_arrow_table_with_text_and_nulls(into):
    optional(into or "sklearn")
    towns = np.where(X[:, 1] > 0, "north", None)
    cells = {"a": X[:, 0], "town": towns, "flag": np.where(X[:, 2] > 1, None, X[:, 2] > 0)}
    rows = table_for_sklearn("arrow", {name: own.tolist() for name, own in cells.items()})
    steps = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(), ["town"]))
    parent = [make_pipeline(steps, Ridge()).fit(rows, X[:, 0] + 2 * (X[:, 1] > 0))] * 2
    small = ep.compress(parent, rows, max_nodes=40, into=into).model
    assert r2_score(parent[0].predict(rows), small.predict(rows)) > 0.95


def test_constraints_hold_behind_the_steps_of_members():
    y = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 0] + np.sin(3 * X[:, 2])
    steps = make_column_transformer((StandardScaler(), [2, 1, 0]))
    inner = booster(monotonic_cst=[1, 0, 0], interaction_cst=[[0], [1, 2]])
    promises = Run([make_pipeline(steps, inner).fit(X, y)] * 2, X).parent.promises
    assert promises.monotone.tolist() == [0, 0, 1]
    assert sorted(map(sorted, promises.interactions)) == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": np.array([False, True, True])}, "reads a column"),
        ({"monotone": np.array([-1, 0, 0])}, "monotone"),
        ({"interactions": [{0}, {1, 2}]}, "interaction"),
    ],
)
def test_a_broken_promise_is_caught(changes, message):
    parent = Run(FOREST, X).parent
    check_promises(parent.trees, parent.promises)
    with pytest.raises(ep.EnspruneError, match=message):
        check_promises(parent.trees, replace(parent.promises, **changes))


class ByName(RegressorMixin, BaseEstimator):
    def __init__(self, use_index=False):
        self.use_index = use_index

    def fit(self, X, y):
        self.feature_names_in_ = np.array(["b", "a"], object)
        return self

    def predict(self, X):
        return X.a.to_numpy() + self.use_index * X.index.to_numpy()


def test_a_parent_is_checked_as_it_is_asked():
    rows = pd.DataFrame(X[:, :2], columns=["a", "b"], index=np.arange(600)[::-1])
    assert Run(ByName().fit(rows, None), rows).parent.promises.columns.tolist() == [True, False]
    with pytest.raises(ep.EnspruneError, match="read the index"):
        Run(ByName(use_index=True).fit(rows, None), rows)


@pytest.mark.parametrize("package", ["polars", "pyarrow"])
def test_columnar_tables(package):
    library = optional(package)
    make = library.DataFrame if package == "polars" else library.table
    rows = make({"a": X[:, 0], "b": [None if value > 1 else value for value in X[:, 1].tolist()]})
    forest = ensemble.RandomForestRegressor(5, random_state=0).fit(rows, SIGNAL)
    for parent in (forest, [forest, forest]):
        small = ep.compress(parent, rows, SIGNAL, max_nodes=80).model
        assert small.score(rows, SIGNAL) > 0.85


@pytest.mark.parametrize("options", [{}, {"loss": "quantile", "quantile": 0.8}])
def test_y_on_another_scale_never_judges_a_tolerance(options):
    parent = booster(**options).fit(X, SIGNAL)
    assert Run(parent, X, SIGNAL, imitate=True).aim.y_can_judge
    assert not Run(parent, X, np.exp(SIGNAL) + 3, imitate=True).aim.y_can_judge
