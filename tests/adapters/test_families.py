"""The checks that every adapter passes, whatever its task and its rule."""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from optional import optional
from sklearn import ensemble as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ensprune as ep
from ensprune._adapters import open_ensemble
from ensprune._adapters.measure import joint_output, n_members
from ensprune._pool.selection import resolve

_X, _codes = make_classification(300, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
_X = pd.DataFrame(_X, columns=list("abcdef"))
LABELS, VALUES = np.array(["a", "b", "c"])[_codes], (_X.a * _X.b + _X.c).to_numpy() * 1e-9
TRAIN, NEW = slice(180), slice(180, None)
X, FOUR = _X[NEW], {"n_estimators": 4, "random_state": 0}


def classifiers():
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in (2, 5)]
    models = [make_pipeline(StandardScaler(), LogisticRegression()), GaussianNB(), *trees]
    return list(zip("wxyz", models, strict=True))


def regressors():
    trees = [DecisionTreeRegressor(max_depth=depth, random_state=0) for depth in (1, 3, 6)]
    return list(zip("wxyz", [Ridge(), *trees], strict=True))


def balanced(name, **params):
    return getattr(optional("imblearn.ensemble"), name)(**FOUR, **params)


def boosters(task):
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    return [
        model
        for n in (2, 5)
        for model in (
            getattr(xgboost, f"XGB{task}")(n_estimators=n, n_jobs=1),
            getattr(lightgbm, f"LGBM{task}")(n_estimators=n, n_jobs=1, verbose=-1),
        )
    ]


WEIGHTS = {"weights": [9, 1.1, 2.3, 0.7, 1.6]}
DROP = [("gone", "drop")]
# Each has four members.
MODELS = {
    "forest": (lambda: sk.RandomForestClassifier(**FOUR), LABELS),
    "bagging": (lambda: sk.BaggingClassifier(GaussianNB(), max_features=0.5, **FOUR), LABELS),
    "hard vote": (lambda: sk.VotingClassifier(DROP + classifiers(), **WEIGHTS), LABELS),
    "soft vote": (
        lambda: sk.VotingClassifier(DROP + classifiers(), voting="soft", **WEIGHTS),
        LABELS,
    ),
    "adaboost": (lambda: sk.AdaBoostClassifier(**FOUR), LABELS),
    "binary adaboost": (lambda: sk.AdaBoostClassifier(**FOUR), LABELS == "a"),
    "balanced forest": (lambda: balanced("BalancedRandomForestClassifier", max_depth=4), LABELS),
    "balanced bagging": (lambda: balanced("BalancedBaggingClassifier", max_features=0.5), LABELS),
    "balanced bayes": (
        lambda: balanced("BalancedBaggingClassifier", estimator=GaussianNB()),
        LABELS,
    ),
    "dict": (lambda: dict(classifiers()), LABELS),
    "no proba": (lambda: [RidgeClassifier(), *dict(classifiers()[1:]).values()], _codes + 1),
    "boosters": (lambda: boosters("Classifier"), _codes),
    "value forest": (lambda: sk.RandomForestRegressor(**FOUR), VALUES * 1e9),
    "value extra": (lambda: sk.ExtraTreesRegressor(bootstrap=True, **FOUR), VALUES * 1e12),
    "value bagging": (lambda: sk.BaggingRegressor(max_features=0.5, **FOUR), VALUES * 1e9),
    "value ridges": (lambda: sk.BaggingRegressor(Ridge(), max_features=0.5, **FOUR), VALUES),
    "value vote": (lambda: sk.VotingRegressor(DROP + regressors(), **WEIGHTS), VALUES * 1e9),
    "value dict": (lambda: dict(regressors()), VALUES * 1e9 + 1e7),
    "value boosters": (lambda: boosters("Regressor"), VALUES * 1e9),
}
CASES = [(n, v) for n in MODELS for v in (None, "hard") if not (v and n.startswith("value"))]
every_case = pytest.mark.parametrize(("name", "voting"), CASES)


@cache
def opened(name, voting):
    make, y = MODELS[name]
    model = make()
    parts = model.values() if isinstance(model, dict) else model if type(model) is list else [model]
    for part in parts:
        part.fit(_X[TRAIN], y[TRAIN])
    ensemble = open_ensemble(model, voting)
    return ensemble, ensemble.pool(X, y[NEW])


def assert_predicts(model, pool, selection):
    joint = pool.combine(selection)
    if pool.classes is None:
        assert np.allclose(model.predict(X), joint, rtol=1e-9, atol=1e-6 * joint.std())
        return
    clear = np.diff(np.sort(joint)[:, -2:])[:, 0] > 1e-6
    assert clear.any()
    assert np.array_equal(model.predict(X)[clear], pool.classes[joint.argmax(axis=1)][clear])
    if pool.kind == "probabilities":
        assert np.allclose(joint_output(model, X, pool.classes), joint, atol=1e-6)


@every_case
def test_the_whole_and_every_member_kept_predict_as_the_pool(name, voting):
    ensemble, pool = opened(name, voting)
    collection = isinstance(ensemble.given, list | dict)
    assert voting or collection or ensemble.whole() is ensemble.given
    assert_predicts(ensemble.whole(), pool, None)
    small = ep.prune(ensemble.given, X, MODELS[name][1][NEW], "first", size=4, voting=voting).model
    assert_predicts(small, pool, None)
    assert voting or collection or type(small) is type(ensemble.given)


@every_case
@pytest.mark.parametrize("weighted", [False, True])
def test_a_subset_keeps_its_weights_and_only_its_members(name, voting, weighted):
    ensemble, pool = opened(name, voting)
    weights = [3, 1, 3] if ensemble.family.equal_weights else [np.pi, 1, np.e]
    selection = resolve(pool, ep.Selection([3, 0, 1], weights if weighted else None))
    small = pickle.loads(pickle.dumps(ensemble.subset(selection)))
    assert_predicts(small, pool, selection)
    assert n_members(small) == 3
    assert n_members(ensemble.given) == 4
    ensemble.verify(small, X, pool, selection)
    with pytest.raises(ep.EnspruneError, match="differs from its selected members"):
        ensemble.verify(small, X, pool, ep.Selection([2]))


@every_case
def test_reordered_columns_are_an_error(name, voting):
    with pytest.raises(ep.EnspruneError, match="feature names"):
        opened(name, voting)[0].pool(X[X.columns[::-1]], MODELS[name][1][NEW])


@pytest.mark.parametrize("name", ["value forest", "value extra", "value bagging", "value ridges"])
def test_a_regressors_training_rows_give_its_bags_and_a_shuffle_is_an_error(name):
    ensemble, y = opened(name, None)[0], MODELS[name][1][TRAIN]
    bags = [np.bincount(bag, minlength=180) for bag in ensemble.given.estimators_samples_]
    assert np.array_equal(ensemble.pool(_X[TRAIN], y, training_rows=True).bag_counts, bags)
    with pytest.raises(ep.EnspruneError, match="shuffled"):
        ensemble.pool(_X[TRAIN][::-1], y[::-1], training_rows=True)


@pytest.mark.parametrize("name", ["forest", "bagging", "balanced forest", "value forest"])
def test_forests_and_bagging_ask_for_equal_weights(name):
    assert opened(name, None)[1]._equal_weights
    assert not opened("dict", None)[1]._equal_weights


def test_subsets_load_without_ensprune(tmp_path):
    for library in ("imblearn", "xgboost", "lightgbm"):
        optional(library)
    models = [opened(*case)[0].subset(ep.Selection([0, 2])) for case in CASES]
    path = tmp_path / "models.pickle"
    path.write_bytes(pickle.dumps([(model, X, model.predict(X)) for model in models]))
    script = (
        "import pickle, sys; sys.modules['ensprune'] = None\n"
        "for model, X, predicted in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    assert (model.predict(X) == predicted).all()"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0
