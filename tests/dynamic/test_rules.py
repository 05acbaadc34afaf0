"""Each rule against a plain version of its definition, one row at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

import ensprune as ep
from ensprune._dynamic.features import FeatureSpace
from ensprune._dynamic.neighbours import FeatureNeighbours, without_self
from ensprune._dynamic.rules import RULES, Selector, dynamic_predict

N_VALIDATION = 40


def nearest(references, point, k, leave_out=None):
    order = np.argsort(((references - point) ** 2).sum(axis=1), kind="stable")
    return [row for row in order if row != leave_out][:k]


class Plain:
    """The first rows of a pool validate, and the rest are predicted."""

    def __init__(self, pool, X, k):
        self.X = X
        self.k = k
        self.y = pool.y
        self.labels = pool.labels.T
        self.right = self.labels == pool.y[:, None]
        self.proba = plain.outputs(pool).transpose(1, 0, 2)
        self.profiles = self.proba.reshape(pool.n_rows, -1)
        self.members = range(pool.n_members)

    def region(self, space, row, k):
        return nearest(space[:N_VALIDATION], space[row], k, leave_out=row)

    def meta_features(self, row):
        near = self.region(self.X, row, self.k)
        alike = self.region(self.profiles, row, 5)
        features = [
            *self.right[near],
            *self.proba[near, :, self.y[near]],
            self.right[near].mean(axis=0),
            *self.right[alike],
            self.proba[row].max(axis=1),
        ]
        return np.digitize(np.transpose(features), np.linspace(0.1, 1, 10))

    def meta_des(self, rows):
        examples = np.vstack([self.meta_features(row) for row in range(N_VALIDATION)])
        bayes = MultinomialNB().fit(examples, self.right[:N_VALIDATION].ravel())
        return [bayes.predict(self.meta_features(row)) for row in rows]

    def weights(self, rule, row):
        near = self.region(self.profiles if rule == "knop" else self.X, row, self.k)
        if rule == "mcb":
            near = [n for n in near if np.mean(self.labels[n] == self.labels[row]) > 0.7] or near
        right = self.right[near]
        if rule == "knora_e":
            while not right.all(axis=0).any():
                right = right[:-1]
            return right.all(axis=0)
        if rule == "des_p":
            return right.mean(axis=0) > 1 / self.proba.shape[2]
        if rule in ("knora_u", "knop"):
            return right.sum(axis=0)
        scores = right.mean(axis=0)
        if rule == "rank":
            scores = [[*right[:, m], False].index(False) for m in self.members]
        if rule == "lca":
            asked = [right[self.y[near] == self.labels[row, m], m] for m in self.members]
            scores = [hits.mean() if len(hits) else 0 for hits in asked]
        return np.arange(len(scores)) == np.argmax(scores)


def case(seed, kind, n_classes=3):
    """Small whole numbers, so that tied distances are common and exact."""
    pool = plain.random_pool(seed, kind, n_classes=n_classes)
    X = np.random.default_rng(seed).integers(4, size=(pool.n_rows, 5))
    return pool, X, np.arange(N_VALIDATION), np.arange(N_VALIDATION, pool.n_rows)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("kind", "n_classes", "k"),
    [("labels", 3, 7), ("probabilities", 2, 4), ("probabilities", 3, 6), ("labels", 4, 1)],
)
def test_a_rule_follows_its_definition(rule, kind, n_classes, k):
    pool, X, old, new = case(k, kind, n_classes)
    twin = Plain(pool, X, k)
    found = twin.meta_des(new) if rule == "meta_des" else [twin.weights(rule, row) for row in new]
    weights = np.array(found, float)
    weights[~weights.any(axis=1)] = 1
    weights /= weights.sum(axis=1, keepdims=True)

    answers = {"hard": np.eye(n_classes)[twin.labels[new]], "soft": twin.proba[new]}
    for voting, each in answers.items():
        selector = Selector(rule, pool.take(old), X[old], k, voting=voting)
        assert selector.member_weights(pool.take(new), X[new]) == pytest.approx(weights)
        shares = (weights[..., None] * each).sum(axis=1)
        assert selector.shares(pool.take(new), X[new]) == pytest.approx(shares)
        labels = selector.labels(pool.take(new), X[new])
        assert labels.tolist() == shares.round(9).argmax(axis=1).tolist()


@pytest.mark.parametrize("rule", RULES)
def test_the_truth_of_the_test_rows_is_never_read(rule):
    pool, X, old, new = case(0, "probabilities")
    test = pool.take(new)
    shares = dynamic_predict(rule, pool.take(old), X[old], test, X[new])
    relabelled = replace(test, y=(test.y + 1) % 3)
    assert (dynamic_predict(rule, pool.take(old), X[old], relabelled, X[new]) == shares).all()


def test_pools_and_features_must_match():
    pool, X, old, new = case(0, "labels")
    with pytest.raises(ep.EnspruneError, match="X has 40 rows, but the pool has 30"):
        dynamic_predict("ola", pool, X, pool.take(new), X[old])
    with pytest.raises(ep.EnspruneError, match="X has 2 columns"):
        dynamic_predict("ola", pool, X, pool, X[:, :2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_search_is_exact_across_tiles_and_batches(form):
    rng = np.random.default_rng(0)
    references = rng.integers(3, size=(2100, 7)).astype(float)
    queries = rng.integers(3, size=(40, 7)).astype(float)
    found = FeatureNeighbours(form(references)).nearest(form(queries), 9)
    assert found.tolist() == [nearest(references, query, 9) for query in queries]


def test_a_row_among_copies_is_not_its_own_neighbour():
    found = without_self(FeatureNeighbours(np.zeros((4, 1))).nearest(np.zeros((4, 1)), 3))
    assert found.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_numbers_gaps_dates_and_text_become_coordinates():
    days = pd.to_datetime(["2020-01-01", "2020-01-03", None])
    table = pd.DataFrame({"size": [1, np.inf, 5], "day": days, "colour": ["red", "blue", None]})
    space = FeatureSpace(table, scale=False)
    expected = [[-2, -1, 0, 0, 1], [0, 1, 0, 1, 0], [2, 0, 1, 0, 0]]
    assert space.points(table).tolist() == expected
    assert space.points(table[["colour", "day", "size"]]).tolist() == expected
    assert not space.points(table.assign(colour="green"))[:, 2:].any()
    assert FeatureSpace(table, scale=True).points(table)[:, 0].tolist() == [-1, 0, 1]


def test_another_column_cannot_stand_in_for_a_missing_one():
    table = pd.DataFrame({"id": [1, 2], "size": [3, 4]})
    with pytest.raises(ep.EnspruneError, match=r"lacks columns .* 'id'"):
        FeatureSpace(table, scale=False).points(table[["size"]].assign(other=0))


def test_each_category_has_a_coordinate_of_its_own():
    table = pd.DataFrame({"grade": pd.Categorical([-1, 1, 1.5, 5.1])})
    assert FeatureSpace(table, scale=False).points(table).tolist() == np.eye(4).tolist()


def test_dates_count_in_days_in_any_form():
    texts = pd.Series(["2020-01-01", "2020-01-03", "2020-02-02"])
    dates = pd.to_datetime(texts)
    for known in (dates, dates.dt.date):
        space = FeatureSpace(known, scale=False)
        for form in (dates, dates.dt.date, texts):
            assert space.points(form).ravel().tolist() == [-2, 0, 30]


@pytest.mark.parametrize("constant", [1.7e9, np.nan])
def test_a_column_that_was_constant_does_not_drown_the_others(constant):
    old = np.column_stack([np.arange(20.0), np.full(20, constant)])
    new = np.column_stack([np.arange(20.0), np.full(20, 1.8e9)])
    space = FeatureSpace(old, scale=False)
    found = FeatureNeighbours(space.points(old)).nearest(space.points(new), 1)
    assert found.ravel().tolist() == list(range(20))


def test_a_large_offset_does_not_hide_small_differences():
    times = 1.7e9 + np.arange(20.0)[:, None]
    points = FeatureSpace(times, scale=False).points(times)
    assert FeatureNeighbours(points).nearest(points, 1).ravel().tolist() == list(range(20))


@pytest.mark.parametrize("scale", [False, True])
def test_wide_sparse_rows_have_the_neighbours_of_their_dense_form(scale):
    rng = np.random.default_rng(0)
    dense = rng.random((30, 300)) * (rng.random((30, 300)) < 0.2)
    found = []
    for X in (dense, sparse.coo_matrix(dense)):
        points = FeatureSpace(X, scale).points(X)
        assert sparse.issparse(points) == sparse.issparse(X)
        found.append(FeatureNeighbours(points).nearest(points, 3).tolist())
    assert found[0] == found[1]


def test_huge_values_and_missing_ones_still_give_distinct_neighbours():
    X = np.array([[1e300], [-1e300], [np.nan], [0], [1]])
    points = FeatureSpace(X, scale=False).points(X)
    found = FeatureNeighbours(points).nearest(points, 5)
    assert found[:, 0].tolist() == list(range(5))
    assert (np.sort(found) == np.arange(5)).all()
