"""The decompositions of the error, the kappa-error diagram, and their page."""

import base64
import re
from itertools import combinations

import numpy as np
import plain
import pytest
from sklearn.metrics import cohen_kappa_score

import ensprune as ep
from ensprune._diagnose.kappa_error import lowest_kappa, pair_points
from ensprune._pool.outcomes import Outcomes


@pytest.mark.parametrize("seed", range(12))
def test_good_and_bad_diversity_add_up_to_the_votes_error(seed):
    pool = plain.random_pool(seed, n_classes=2 + seed % 3, weighted=seed % 2)
    members = list(range(1 + seed % 7))
    found = ep.diversity(pool, members)
    alone = [1 - pool.score([member]) for member in members]
    assert found["member_error"] == pytest.approx(np.mean(alone))
    assert found["ensemble_error"] == pytest.approx(1 - pool.score(members))
    net = found["bad_diversity"] - found["good_diversity"]
    assert found["member_error"] + net == pytest.approx(found["ensemble_error"])


def test_for_two_classes_they_are_the_disagreement_with_the_vote():
    pool = plain.random_pool(0, n_classes=2)
    vote = pool.labels.mean(axis=0) > 0.5
    disagreeing = (pool.labels != vote).mean(axis=0)
    found = ep.diversity(pool)
    assert found["good_diversity"] == pytest.approx(np.mean(disagreeing * (vote == pool.y)))
    assert found["bad_diversity"] == pytest.approx(np.mean(disagreeing * (vote != pool.y)))


@pytest.mark.parametrize("seed", range(6))
def test_ambiguity_is_what_averaging_gains(seed):
    pool = plain.random_pool(seed, "values", weighted=seed % 2)
    members = [6, 0, 3, 2, 5, 1][: 1 + seed]
    found = ep.diversity(pool, members)
    variance = pool.predictions[members].var(axis=0)
    assert found["ambiguity"] == pytest.approx(np.average(variance, weights=pool.sample_weight))
    assert found["ensemble_error"] == pytest.approx(pool.score(members, "rmse") ** 2)
    assert found["member_error"] - found["ambiguity"] == pytest.approx(found["ensemble_error"])


@pytest.mark.parametrize("seed", range(4))
def test_a_pairs_point_is_cohens_kappa_and_keeps_to_the_bound(seed):
    pool = plain.random_pool(seed, weighted=seed % 2)
    members = np.array([5, 1, 2, 6])
    kappas, errors = pair_points(Outcomes(pool), members)
    pairs = list(combinations(plain.right_of(pool)[members], 2))
    weights = pool.sample_weight
    assert kappas == pytest.approx(
        [cohen_kappa_score(*two, sample_weight=weights) for two in pairs]
    )
    right = [np.average(np.mean(two, axis=0), weights=weights) for two in pairs]
    assert 1 - errors == pytest.approx(right)
    assert (kappas >= lowest_kappa(errors)).all()


@pytest.mark.parametrize("n_wrong", range(1, 10))
def test_members_whose_mistakes_overlap_least_reach_the_bound(n_wrong):
    right = (np.arange(10) >= n_wrong).astype(int)
    pool = ep.Pool.from_labels([right, right[::-1]], np.ones(10, int), classes=[0, 1])
    kappas, errors = pair_points(Outcomes(pool), np.arange(2))
    assert kappas == pytest.approx(lowest_kappa(errors))


@pytest.mark.parametrize(
    ("kind", "n_members", "members", "drawn"),
    [
        ("labels", 7, [1, 4, 5], ["Kept pairs", "Lowest possible", "Kept 3"]),
        ("labels", 1, None, ["All 1"]),
        ("values", 7, [2], ["Kept members", "ambiguity"]),
    ],
)
def test_the_page_draws_the_figures(kind, n_members, members, drawn, tmp_path):
    pool = plain.random_pool(0, kind, n_members)
    found = ep.diversity(pool, members, report=tmp_path / "page.html")
    assert found == ep.diversity(pool, members)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f">{found['ensemble_error']:#.4g}</td>" in page
    assert ("no estimate" in page) == (members is not None)
    pictures = "".join(base64.b64decode(p).decode() for p in re.findall('base64,([^"]+)', page))
    assert [label for label in drawn if label not in pictures] == []
