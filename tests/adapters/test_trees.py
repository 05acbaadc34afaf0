import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from adapters.new_trees import random_trees
from adapters.opened import Opened
from adapters.tree_cases import CASES, FEW, HIST, data, fitted
from optional import optional
from scipy import sparse
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV

import ensprune as ep
from ensprune._adapters.measure import n_members, n_nodes, pickled_size
from ensprune._adapters.sklearn import cart
from ensprune._utils.errors import InputError, UnsupportedError

every_case = pytest.mark.parametrize("name", CASES)


def altered(trees, seed, kept=0.7):
    """Cut at random, and draw new values. A forest's mean becomes a sum of scores."""
    rng = np.random.default_rng(seed)
    trees = trees.cut(rng.random(trees.n_nodes) < 0.8, rng.random(trees.n_trees) < kept)
    link, width, scores = trees.link, trees.value.shape[1], len(trees.base)
    if link == "mean":
        link, width, scores = ("logistic", 1, 1) if scores == 2 else ("softmax", width, scores)
    value = rng.normal(size=(trees.n_nodes, width))
    return replace(trees, link=link, value=value, base=rng.normal(size=scores))


def assert_same(name, opened, model, trees, X):
    tolerance = 1e-5 if name.startswith("xgboost") else 1e-10
    expected = trees.predict(opened.encode(X))
    np.testing.assert_allclose(opened.output(model, X), expected, tolerance, tolerance)
    opened.verify(model, trees, X)


@every_case
def test_round_trip(name):
    model, X = fitted(name)
    opened = Opened(model)
    built = opened.build(opened.trees)
    assert_same(name, opened, model, opened.trees, X)
    assert_same(name, opened, built, opened.trees, X)
    assert type(built) is type(model)
    assert n_nodes(built) == n_nodes(model) == opened.trees.n_nodes
    assert n_members(built) == n_members(model) == opened.trees.n_trees


@every_case
@pytest.mark.parametrize(("seed", "kept"), [(0, 0.7), (1, 0.4), (2, 1), (3, 0)])
def test_cut_trees_are_built_exactly_and_read_back(name, seed, kept):
    model, X = fitted(name)
    for _ in range(2):  # The second pass opens what the first one built.
        opened = Opened(model)
        trees = altered(opened.trees, seed, kept)
        model = opened.build(trees)
        assert_same(name, opened, model, trees, X)
        assert_same(name, opened, model, Opened(model).trees, X)
        assert opened.count_nodes(trees) == n_nodes(model)
        if opened.classes is not None:
            chosen = opened.classes[trees.predict(opened.encode(X)).argmax(axis=1)]
            assert np.array_equal(np.ravel(model.predict(X)), chosen)


@pytest.mark.parametrize("name", ["gradient", "hist", "lightgbm", "xgboost-categories"])
def test_classes_with_unequal_numbers_of_trees(name):
    model, X = fitted(name)
    opened = Opened(model)
    whole = opened.trees
    kept = (whole.column == 2) | (np.arange(whole.n_trees) == 3)
    trees = whole.cut(np.ones(whole.n_nodes, bool), kept)
    built = opened.build(trees)
    assert_same(name, opened, built, trees, X)
    assert opened.count_nodes(trees) == n_nodes(built) > trees.n_nodes


@every_case
def test_any_new_splits_are_built_exactly_and_read_back(name):
    model, X = fitted(name)
    opened = Opened(model)
    for seed in range(2):
        trees = random_trees(opened, opened.encode(X), np.random.default_rng(seed))
        built = pickle.loads(pickle.dumps(opened.build(trees)))
        assert_same(name, opened, built, trees, X)
        again = Opened(built)
        assert_same(name, again, built, again.trees, X)
        if name.startswith("catboost"):  # It has no split that sends every row one way.
            assert opened.count_nodes(trees) >= n_nodes(built)
        else:
            assert opened.count_nodes(trees) == n_nodes(built)


@pytest.mark.parametrize(
    "name", ["forest-value", "gradient-huber", "hist-two", "xgboost", "lightgbm-zero", "lightgbm"]
)
def test_shap_values_of_new_trees_add_up_even_where_no_row_arrives(name):
    shap = optional("shap")
    model, X = fitted(name)
    opened = Opened(model)
    rows = opened.encode(X)
    trees = random_trees(opened, rows, np.random.default_rng(0)).with_cover(rows[:10])
    assert not trees.cover.all()
    if name.startswith("forest"):  # SHAP 0.46 sends every NaN left in scikit-learn's trees.
        complete = ~np.isnan(rows).any(axis=1)
        X, rows = X[complete], rows[complete]
    explainer = shap.TreeExplainer(opened.build(trees))
    values = explainer.shap_values(X[:40], check_additivity=False)
    total = (np.sum(values, axis=1) + explainer.expected_value).reshape(40, -1)
    np.testing.assert_allclose(total, trees.scores(rows[:40]), atol=1e-4)


@pytest.mark.parametrize("name", ["forest-value", "gradient-huber", "xgboost", "lightgbm-zero"])
def test_importances_describe_the_new_trees(name):
    model, X = fitted(name)
    opened = Opened(model)
    rows = opened.encode(X)
    trees = random_trees(opened, rows, np.random.default_rng(0), n_trees=1, depth=1)
    stump = replace(trees, feature=np.full(3, 4, np.int32), threshold=np.zeros(3))
    importances = opened.build(stump.with_cover(rows)).feature_importances_
    assert importances.tolist() == [0, 0, 0, 0, 1]


@every_case
def test_verify_notices_one_wrong_leaf(name):
    model, X = fitted(name)
    opened = Opened(model)
    trees, rows = opened.trees, opened.encode(X)
    value = trees.value.copy()
    value[trees.leaves(0, rows)[7], 0] += 1e-3
    with pytest.raises(InputError, match="differs from its trees"):
        opened.verify(model, replace(trees, value=value), X)


@every_case
def test_the_parent_is_untouched(name):
    model, X = fitted(name)
    opened = Opened(model)
    answer, before = opened.output(model, X), pickle.dumps(model)
    again = Opened(model)
    again.build(altered(again.trees, 0))
    assert pickle.dumps(model) == before
    assert np.array_equal(opened.output(model, X), answer)


def test_built_models_load_without_ensprune(tmp_path):
    jobs = []
    for name in (
        name for name in CASES if not name.startswith(("balanced", "xgboost", "lightgbm"))
    ):
        model, X = fitted(name)
        opened = Opened(model)
        built = opened.build(altered(opened.trees, 0))
        jobs.append((built, X, built.predict(X)))
    (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
    script = (
        "import pickle, sys; sys.modules['ensprune'] = None\n"
        "for model, X, y in pickle.load(open('jobs', 'rb')): assert (model.predict(X) == y).all()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["forest", "forest-two", "bagging"])
def test_the_stacking_form(name):
    model, X = fitted(name)
    opened = Opened(model)
    trees = altered(opened.trees, 0)
    built = opened.build(trees)
    (forest,) = built.estimators_
    assert (type(built), type(forest)) == (en.StackingClassifier, type(model))
    assert list(built.feature_names_in_) == list(X)
    assert n_members(built) == trees.n_trees
    assert pickled_size(built) < pickled_size(forest) + 1500
    values = np.concatenate([tree.tree_.value[:, 0] for tree in forest.estimators_])
    assert values.min() >= 0
    np.testing.assert_allclose(values.sum(axis=1), 1)
    assert "StackingClassifier" in repr(built)
    with pytest.raises(ValueError, match="feature names"):
        built.predict(X[X.columns[::-1]])


@pytest.mark.parametrize("name", ["forest-value", "forest"])
def test_importances_survive(name):
    model, _ = fitted(name)
    opened = Opened(model)
    built = opened.build(opened.trees)
    np.testing.assert_allclose(built.feature_importances_, model.feature_importances_)


def test_nothing_of_the_training_run_remains():
    X, y = data("full", "value")
    forest = en.RandomForestRegressor(30, max_depth=2, oob_score=True, random_state=0)
    for model in (forest, en.GradientBoostingRegressor(subsample=0.5, **FEW)):
        opened = Opened(model.fit(X, y, sample_weight=np.ones(len(y))))
        built = opened.build(altered(opened.trees, 0, kept=0))
        assert not [
            name
            for name in vars(built)
            if name.startswith(("oob_", "train_")) and name.endswith("_")
        ]
        assert pickled_size(built) < 3000
        assert clone(built).fit(X, y).predict(X).shape == y.shape


def test_a_base_that_no_prior_can_hold():
    model, X = fitted("gradient-two")
    opened = Opened(model)
    trees = replace(opened.trees, base=np.array([50.0]), value=opened.trees.value - 10)
    assert_same("gradient-two", opened, opened.build(trees), trees, X)


def test_sparse_rows_in_a_search():
    X, y = data("full", "three")
    X = sparse.csr_matrix(X.clip(0).to_numpy())
    for model in (en.RandomForestClassifier, en.BaggingClassifier, en.GradientBoostingClassifier):
        opened = Opened(GridSearchCV(model(**FEW), {}, cv=2).fit(X, y))
        trees = altered(opened.trees, 0)
        assert_same("sparse", opened, opened.build(trees), trees, X)


@pytest.mark.parametrize("name", ["forest", "bagging", "gradient", "hist", "pipeline"])
def test_wrong_columns(name):
    model, X = fitted(name)
    with pytest.raises(InputError, match="could not predict on X"):
        Opened(model).encode(X.drop(columns="c"))


@pytest.mark.parametrize(
    ("model", "target", "link", "fits_mean"),
    [
        (en.RandomForestRegressor(criterion="poisson", **FEW), "positive", "identity", True),
        (en.RandomForestRegressor(criterion="absolute_error", **FEW), "value", "identity", False),
        (en.RandomForestClassifier(class_weight="balanced", **FEW), "two", "mean", False),
        (en.GradientBoostingRegressor(loss="quantile", **FEW), "value", "identity", False),
        (en.GradientBoostingClassifier(loss="exponential", **FEW), "two", "logistic", True),
        (en.HistGradientBoostingRegressor(loss="gamma", **HIST), "positive", "exp", True),
        (
            en.HistGradientBoostingRegressor(loss="absolute_error", **HIST),
            "value",
            "identity",
            False,
        ),
    ],
)
def test_losses(model, target, link, fits_mean):
    opened = Opened(model.fit(*data("full", target)))
    assert (opened.trees.link, opened.promises.fits_mean) == (link, fits_mean)


@pytest.mark.parametrize(
    ("module", "kind", "options", "loss"),
    [
        ("sklearn.ensemble", "RandomForestRegressor", {}, None),
        ("sklearn.ensemble", "RandomForestRegressor", {"criterion": "poisson"}, ("poisson", None)),
        ("sklearn.ensemble", "GradientBoostingRegressor", {"loss": "quantile"}, ("pinball", 0.9)),
        ("sklearn.ensemble", "HistGradientBoostingRegressor", {"loss": "gamma"}, ("gamma", None)),
        ("lightgbm", "LGBMRegressor", {"objective": "quantile", "alpha": 0.2}, ("pinball", 0.2)),
        ("lightgbm", "LGBMRegressor", {"objective": "l1"}, ("mae", None)),
        ("lightgbm", "LGBMRegressor", {"objective": "tweedie"}, ("tweedie", 1.5)),
        ("xgboost", "XGBRegressor", {"objective": "count:poisson"}, ("poisson", None)),
        (
            "xgboost",
            "XGBRegressor",
            {"objective": "reg:tweedie", "tweedie_variance_power": 1.3},
            ("tweedie", 1.3),
        ),
        (
            "xgboost",
            "XGBRegressor",
            {"objective": "reg:quantileerror", "quantile_alpha": 0.2},
            ("pinball", 0.2),
        ),
    ],
)
def test_the_objectives_own_loss(module, kind, options, loss):
    model = getattr(optional(module), kind)(max_depth=1, **options).fit(*data("full", "positive"))
    assert Opened(model).promises.loss == loss


SIGNS = [1, 0, -1, 0, 0]


@pytest.mark.parametrize(
    ("module", "kind", "options", "interactions"),
    [
        ("sklearn.ensemble", "RandomForestClassifier", {"monotonic_cst": SIGNS}, None),
        (
            "sklearn.ensemble",
            "HistGradientBoostingClassifier",
            {"monotonic_cst": {"a": 1, "c": -1}, "interaction_cst": [[0, 1], [1, 2]]},
            [{0, 1}, {1, 2}, {3, 4}],
        ),
        (
            "lightgbm",
            "LGBMClassifier",
            {"monotone_constraints": SIGNS, "interaction_constraints": [[0, 1], [1, 2]]},
            [{0, 1}, {1, 2}],
        ),
        (
            "xgboost",
            "XGBClassifier",
            {
                "monotone_constraints": {"a": 1, "c": -1},
                "interaction_constraints": [["a", "b"], ["b", "c"]],
            },
            [{0, 1}, {1, 2}, {3}, {4}],
        ),
    ],
)
def test_constraints_are_read_and_kept(module, kind, options, interactions):
    X, y = data("full", "two")
    model = getattr(optional(module), kind)(max_depth=2, **options).fit(X, y == "yes")
    opened = Opened(model)
    built = pickle.loads(pickle.dumps(opened.build(altered(opened.trees, 0))))
    for promises in (opened.promises, Opened(built).promises):
        assert promises.monotone.tolist() == SIGNS
        assert promises.interactions == interactions


def test_histogram_constraints_follow_the_reordered_columns():
    model = en.HistGradientBoostingRegressor(monotonic_cst=SIGNS, **HIST)
    adapter = Opened(model.fit(*data("categories", "value"))).parent.inner
    assert adapter.promises.monotone.tolist() == [0, 1, 0, -1, 0]
    assert adapter.n_categories.tolist() == [41, 0, 0, 0, 0]


def test_an_unknown_layout_of_nodes_is_refused(monkeypatch):
    model, X = fitted("forest")
    future = np.dtype([(name, float) for name in (*cart.NODE_DTYPE.names, "slope")])
    monkeypatch.setattr(cart, "NODE_DTYPE", future)
    with pytest.raises(UnsupportedError, match=r"layout .*'slope'.* Upgrade ensprune"):
        ep.compress(model, X, model.predict(X), max_nodes=20)


def test_refusals():
    X, y = data("full", "value")
    stack = en.StackingClassifier([("a", LogisticRegression())], cv=2)
    for model, reason in [
        (en.RandomForestRegressor(**FEW).fit(X, np.c_[y, y]), "multi-output"),
        (en.GradientBoostingRegressor(init=LinearRegression(), **FEW).fit(X, y), "init=Linear"),
        (en.BaggingRegressor(LinearRegression(), **FEW).fit(X, y), "LinearRegression members"),
        (en.AdaBoostRegressor(**FEW).fit(X, y), "AdaBoostRegressor is not"),
        (stack.fit(X, y > 100), "Use compress"),
    ]:
        with pytest.raises(UnsupportedError, match=reason):
            Opened(model)
    for model in (en.ExtraTreesClassifier(), en.HistGradientBoostingRegressor()):
        with pytest.raises(InputError, match="not fitted"):
            Opened(model)


def test_boosters_are_counted():
    (wrapper, _), (other, _) = fitted("xgboost"), fitted("lightgbm")
    assert n_nodes(wrapper) == len(wrapper.get_booster().trees_to_dataframe())
    assert n_nodes(other) == len(other.booster_.trees_to_dataframe())
    for model, booster in [(wrapper, wrapper.get_booster()), (other, other.booster_)]:
        assert (n_members(booster), n_nodes(booster)) == (n_members(model), n_nodes(model))
    assert (
        n_nodes(clone(wrapper).set_params(booster="gblinear").fit(*data("full", "value"))) is None
    )


@pytest.mark.parametrize("name", ["gradient", "hist", "xgboost", "lightgbm"])
def test_prune_points_a_booster_to_compress(name):
    model, X = fitted(name)
    with pytest.raises(UnsupportedError, match="Use compress"):
        ep.prune(model, X, np.arange(len(X)) % 2)
