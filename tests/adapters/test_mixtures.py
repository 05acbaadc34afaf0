"""Votes, AdaBoost, lists and dicts of models, and the measures of a model."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import ensprune as ep
from ensprune._adapters import open_ensemble
from ensprune._adapters.measure import joint_output, n_members, n_nodes, pickled_size

X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)


class Duck:
    calls = 0

    def __init__(self, classes, proba):
        self.classes_, self.proba = classes, proba

    def predict_proba(self, X):
        Duck.calls += 1
        return np.tile(self.proba, (len(X), 1))

    def predict(self, X):
        return np.array(self.classes_)[self.predict_proba(X).argmax(axis=1)]


def everyone(models, X=X, y=y, **options):
    return ep.prune(models, X, y, "first", size=len(models), **options).model


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], [0.0, 1.0, 2.0], ["a", "b", "c"]])
def test_unlike_and_unsorted_classes_are_aligned(labels):
    a, b, c = labels
    ducks = [Duck([a, c], [0.25, 0.75]), Duck([c, b, a], [0.5, 0.25, 0.25])]
    target = np.array(labels)[y]
    assert everyone(ducks, y=target).predict_proba(X[:1]).tolist() == [[0.25, 0.125, 0.625]]
    assert everyone(ducks, y=target, voting="hard").predict(X[:1]).tolist() == [c]


def test_two_of_a_hundred_are_called_and_stored():
    ducks = [Duck([0, 1, 2], np.random.default_rng(i).dirichlet([1] * 3)) for i in range(100)]
    small = pickle.loads(pickle.dumps(ep.prune(ducks, X, y, "first", size=2).model))
    Duck.calls = 0
    small.predict(X)
    assert Duck.calls == len(
        {id(m) for m in [*small.estimators_, *dict(small.estimators).values()]}
    )
    assert Duck.calls == 2


def test_pipelines_get_the_table_unchanged_and_are_not_refitted():
    table = pd.DataFrame({"size": np.where(y == 1, np.nan, X[:, 0]), "kind": list("xyz") * 50})
    steps = {"size": SimpleImputer(), "kind": OneHotEncoder()}
    models = {
        name: make_pipeline(make_column_transformer((step, [name])), LogisticRegression())
        for name, step in steps.items()
    }
    mean = np.mean([m.fit(table[:50], y[:50]).predict_proba(table) for m in models.values()], 0)
    small = everyone(models, table[["kind", "size"]])
    assert list(small.named_estimators_) == ["size", "kind"]
    assert np.allclose(small.predict_proba(table), mean)


def test_a_member_that_writes_into_its_input_cannot_reach_x():
    models = [make_pipeline(StandardScaler(copy=False), Ridge()).fit(X.copy(), y)]
    rows = X.copy()
    everyone(models, rows)
    assert np.array_equal(rows, X)


def test_reordered_columns_are_refused_for_lightgbm():
    table = pd.DataFrame(X, columns=list("abcdef"))
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1)
    with pytest.raises(ep.EnspruneError, match="another order"):
        everyone([model.fit(table, y)], table[list("bacdef")])


def test_a_soft_vote_of_frozen_members_can_become_a_hard_one():
    labels = np.array(["a", "b", "c"])[y]
    member = LogisticRegression().fit(X, labels)
    vote = VotingClassifier([("m", FrozenEstimator(member))], voting="soft").fit(X, labels)
    small = ep.prune(vote, X, labels, "first", size=1, voting="hard").model
    assert np.array_equal(small.predict(X), member.predict(X))


def test_names_and_weights_skip_dropped_entries():
    members = [("a", LogisticRegression()), ("b", "drop"), ("c", RidgeClassifier())]
    pool = ep.make_pool(VotingClassifier(members, weights=[1, 2, 3]).fit(X, y), X, y)
    assert (pool.names, pool.member_weights.tolist()) == (("a", "c"), [1, 3])


def test_adaboost_that_stopped_early():
    model = AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=9).fit(X, y)
    assert np.allclose(ep.prune(model, X, y, size=1).model.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "empty"),
        ([X], {}, "no predict method"),
        ({"new": LogisticRegression()}, {}, "'new'.*not fitted"),
        ({"new": Ridge()}, {}, "'new'.*not fitted"),
        ([Ridge().fit(X, y), RidgeClassifier().fit(X, y)], {}, "one task"),
        ([Ridge().fit(X, np.c_[y, y])], {}, "Multi-output"),
        ([Ridge().fit(X, y)], {"voting": "hard"}, "for classifiers"),
        ([RidgeClassifier().fit(X, y)], {"voting": "soft"}, "no predict_proba"),
        ([RidgeClassifier().fit(X, y)], {"training_rows": True}, "held-out"),
        ({"bad": Duck([0, 1, 2], [np.nan, 0, 1])}, {}, "'bad'.*nan"),
        ([Duck([0, 1, 2], [0.5, 0.5])], {}, "3 classes"),
        ([Duck([0], [1]), Duck(["0"], [1])], {}, "different types"),
        (AdaBoostClassifier(n_estimators=2).fit(X, y), {"voting": "soft"}, "weighted votes"),
    ],
)
def test_mistakes(models, options, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.make_pool(models, X, y, **options)


def test_measures_count_a_repeated_member_once():
    parent = RandomForestClassifier(5, random_state=0).fit(X, y)
    small = open_ensemble(parent).subset(ep.Selection.from_picks([1, 1, 3]))
    assert n_members(small) == 2
    assert n_nodes(small) == sum(parent.estimators_[i].tree_.node_count for i in (1, 3))
    assert n_nodes([parent, Ridge()]) is None
    assert pickled_size(small) == max(len(pickle.dumps(small, protocol)) for protocol in (4, 5))


def test_joint_output_follows_the_given_classes():
    classes = np.array(["a", "b", "c"])
    assert joint_output(Duck(["c", "a"], [0.75, 0.25]), X[:1], classes).tolist() == [
        [0.25, 0, 0.75]
    ]
    model = RidgeClassifier().fit(X, classes[y])
    assert np.array_equal(joint_output(model, X, classes), model.predict(X)[:, None] == classes)


def test_imbalanced_learn_is_not_imported():
    script = "import sys, ensprune._adapters; sys.exit('imblearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
