"""One set of checks that every model family, in every wrapper, must pass."""

import pickle
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import ensprune as ep
from ensprune._adapters import open_ensemble
from ensprune._adapters.wrappers import unwrap

N = 12
SEEDED = {"n_estimators": N, "random_state": 0}
MODELS = {
    "forest": lambda: RandomForestClassifier(**SEEDED),
    "shallow": lambda: RandomForestClassifier(max_depth=4, class_weight="balanced", **SEEDED),
    "extra": lambda: ExtraTreesClassifier(bootstrap=True, min_samples_leaf=2, **SEEDED),
    "bagged trees": lambda: BaggingClassifier(max_features=0.5, **SEEDED),
    "knn": lambda: BaggingClassifier(KNeighborsClassifier(), bootstrap_features=True, **SEEDED),
    "no proba": lambda: BaggingClassifier(RidgeClassifier(), max_features=0.5, **SEEDED),
    "nested": lambda: make_pipeline(
        MaxAbsScaler(), "passthrough", make_pipeline(MaxAbsScaler(), MODELS["forest"]())
    ),
    "search": lambda: GridSearchCV(
        make_pipeline(MaxAbsScaler(), MODELS["forest"]()), {"maxabsscaler__copy": [True]}, cv=2
    ),
}
_X, _codes = make_classification(300, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
_X, _y = pd.DataFrame(_X, columns=list("abcdefgh")), np.array(["a", "b", "c"])[_codes]
X_train, y_train, X, y = _X[:180], _y[:180], _X[180:], _y[180:]

every_model = pytest.mark.parametrize("name", [*MODELS, "frozen"])
every_vote = pytest.mark.parametrize("voting", [None, "hard"])


@cache
def fitted(name):
    if name == "frozen":
        return FrozenEstimator(fitted("nested"))
    return MODELS[name]().fit(X_train, y_train)


def keep(indices, weights=None):
    return SimpleNamespace(select=lambda pool, **_: ep.Selection(indices, weights))


def plain_member(model, index):
    """One member's probabilities on X, the slow and obvious way."""
    parts = unwrap(model)
    member, rows = parts.final.estimators_[index], np.asarray(parts.transform(X))
    if hasattr(parts.final, "estimators_features_"):
        rows = rows[:, parts.final.estimators_features_[index]]
    if hasattr(member, "predict_proba"):
        return member.predict_proba(rows)
    return np.eye(3)[member.predict(rows)]


@every_model
def test_keeping_every_member_gives_the_parent(name):
    model = fitted(name)
    small = ep.prune(model, X, y, "first", size=N).model
    assert type(small) is type(getattr(model, "best_estimator_", model))
    assert np.array_equal(small.predict(X), model.predict(X))
    assert np.allclose(small.predict_proba(X), model.predict_proba(X))
    assert np.allclose(ep.make_pool(model, X, y, n_jobs=2).combine(), model.predict_proba(X))


@every_model
@pytest.mark.parametrize("weights", [None, [0.75, 0.25]])
def test_two_members_give_their_mean(name, weights):
    model = fitted(name)
    small = ep.prune(model, X, y, keep([7, 2], weights)).model
    mean = np.average([plain_member(model, 7), plain_member(model, 2)], axis=0, weights=weights)
    assert np.allclose(small.predict_proba(X), mean)
    final = unwrap(pickle.loads(pickle.dumps(small))).final
    assert final.n_estimators == len(final.estimators_) == (4 if weights else 2)
    assert len({id(member) for member in final.estimators_}) == 2


@every_model
@pytest.mark.parametrize("picks", [[7, 2, 4, 1], [7, 7, 2, 4]])
def test_hard_voting_is_a_majority_with_ties_to_the_first_class(name, picks):
    model, (indices, counts) = fitted(name), np.unique(picks, return_counts=True)
    small = ep.prune(model, X, y, keep(indices, counts / 4), voting="hard").model
    votes = sum(np.eye(3)[plain_member(model, i).round(9).argmax(axis=1)] for i in picks)
    assert np.array_equal(small.predict(X), model.classes_[votes.argmax(axis=1)])
    assert isinstance(small, VotingClassifier) == (name == "knn")


@every_model
@every_vote
def test_the_parent_is_untouched_and_shares_nothing(name, voting):
    model = fitted(name)
    before = model.predict_proba(X)
    small = unwrap(ep.prune(model, X, y, size=5, voting=voting).model)
    assert len(small.final.estimators_) == 5
    for part in [*small.final.estimators_, small.final, *(step for _, step in small.steps)]:
        for value in vars(part).values():
            if isinstance(value, np.ndarray):
                value[...] = 0
        if hasattr(part, "tree_"):
            part.tree_.value[:] = 0
        vars(part).clear()
    assert len(unwrap(model).final.estimators_) == N
    assert np.array_equal(model.predict_proba(X), before)


@every_model
@every_vote
def test_verification_fails_for_other_members(name, voting):
    ensemble = open_ensemble(fitted(name), voting)
    wrong = ensemble.subset(ep.Selection([0, 1, 2]))
    with pytest.raises(ep.EnspruneError, match="differs from its selected members"):
        ensemble.verify(wrong, X, ensemble.pool(X, y), ep.Selection([3, 4, 5]))


@every_model
def test_reordered_columns_are_an_error_before_and_after(name):
    reordered = X[X.columns[::-1]]
    with pytest.raises(ep.EnspruneError, match="feature names") as caught:
        ep.prune(fitted(name), reordered, y, size=3)
    assert isinstance(caught.value.__cause__, ValueError)
    with pytest.raises(ValueError, match="feature names"):
        ep.prune(fitted(name), X, y, size=3, voting="hard").model.predict(reordered)


@every_model
def test_rows_may_lack_a_class_but_not_add_one(name):
    small = ep.prune(fitted(name), X[y != "b"], y[y != "b"], size=3).model
    assert list(small.classes_) == ["a", "b", "c"]
    with pytest.raises(ep.EnspruneError, match=r"'z'.*'a', 'b', 'c'"):
        ep.prune(fitted(name), X, np.where(y == "b", "z", y), size=3)


@every_model
def test_training_rows_give_the_real_bags_and_a_shuffle_is_an_error(name):
    model = fitted(name)
    bags = [np.bincount(bag, minlength=180) for bag in unwrap(model).final.estimators_samples_]
    assert np.array_equal(
        ep.make_pool(model, X_train, y_train, training_rows=True).bag_counts, bags
    )
    within_classes = np.arange(180)
    within_classes[y_train == "a"] = within_classes[y_train == "a"][::-1]
    for order in (np.random.default_rng(0).permutation(180), within_classes):
        with pytest.raises(ep.EnspruneError, match="shuffled"):
            ep.make_pool(model, X_train.iloc[order], y_train[order], training_rows=True)


@every_model
def test_estimators_samples_is_true_or_absent(name):
    small = unwrap(ep.prune(fitted(name), X, y, keep([7, 2])).model).final
    bags = unwrap(fitted(name)).final.estimators_samples_
    assert name == "shallow" or hasattr(small, "estimators_samples_")
    assert np.array_equal(getattr(small, "estimators_samples_", bags[7:1:-5]), bags[7:1:-5])


@pytest.mark.parametrize("name", ["forest", "bagged trees", "knn", "no proba", "nested"])
def test_sparse_rows_and_any_labels_choose_the_same_members(name):
    rows, chosen = sparse.csr_matrix(_X.to_numpy()), set()
    for labels in ([0, 1, 2], [1, 2, 3], ["a", "b", "c"]):
        target = np.array(labels)[_codes]
        model = MODELS[name]().fit(rows[:180], target[:180])
        result = ep.prune(model, rows[180:], target[180:], size=4)
        assert set(result.model.predict(rows)) == set(labels)
        chosen.add(tuple(result.selection.indices))
    assert len(chosen) == 1


@pytest.mark.parametrize("name", ["forest", "extra", "bagged trees"])
def test_missing_values(name):
    holes = _X.mask(np.random.default_rng(0).random(_X.shape) < 0.2)
    model = MODELS[name]().fit(holes[:180], y_train)
    assert np.allclose(
        ep.make_pool(model, holes[180:], y).combine(), model.predict_proba(holes[180:])
    )


def test_a_step_that_writes_into_its_input_cannot_reach_x():
    model = make_pipeline(StandardScaler(copy=False), MODELS["forest"]())
    model.fit(X_train.to_numpy(copy=True), y_train)
    rows = X.to_numpy(copy=True)
    ep.prune(model, rows, y, size=3)
    assert np.array_equal(rows, X)


def test_pruned_models_load_without_ensprune(tmp_path):
    names = [*MODELS, "frozen"]
    models = [
        ep.prune(fitted(n), X, y, size=3, voting=v).model for n in names for v in (None, "hard")
    ]
    path = tmp_path / "models.pickle"
    path.write_bytes(pickle.dumps([(model, X, model.predict(X)) for model in models]))
    script = (
        "import pickle, sys; sys.modules['ensprune'] = None\n"
        "for model, X, labels in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    assert (model.predict(X) == labels).all()"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0
