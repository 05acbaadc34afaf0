import numpy as np
import plain
import pytest

import ensprune as ep
from ensprune._pool.diversity import MEASURES, Diversity, measure_all
from ensprune._pool.outcomes import Outcomes


def pool_of(right):
    right = np.asarray(right, int)
    return ep.Pool.from_labels(right, np.ones(right.shape[1], int), classes=[0, 1])


def test_a_case_worked_on_paper():
    rows = ["111", "111", "111", "110", "110", "101", "011", "100", "001", "000"]
    found = ep.diversity(pool_of(np.array([list(row) for row in rows]).T))
    expected = [4 / 15, 0.144642636, 2 / 5, 1 / 6, 2 / 15, 29 / 209, 3 / 5, 89 / 900, 6 / 11, 5 / 7]
    expected.append(np.var([0.3, 0.4, 0.5]))
    assert list(found.values()) == pytest.approx([*expected, 11 / 30, 2 / 15, 1 / 15, 3 / 10])


@pytest.mark.parametrize("seed", range(24))
def test_every_measure_matches_its_formula(seed):
    kind, n_rows = ["labels", "probabilities"][seed % 2], [3, 64, 131][seed % 3]
    pool = plain.random_pool(seed, kind, n_rows=n_rows, weighted=seed % 4 > 1)
    members = np.random.default_rng(seed).permutation(7)[: 2 + seed % 5]
    expected = plain.measures(plain.right_of(pool)[members], pool.sample_weight)
    assert measure_all(pool, members) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("name", MEASURES)
def test_removing_a_member_matches_the_formula(name):
    pool = plain.random_pool(1, weighted=True)
    state = Diversity(Outcomes(pool), MEASURES[name])
    for member in range(7):
        state.update(member, 1)
    state.update(6, -1)
    right = plain.right_of(pool)[:6]
    expected = [plain.measures(np.delete(right, i, 0), pool.sample_weight)[name] for i in range(6)]
    assert state.scores(np.arange(6), -1) == pytest.approx(expected)


@pytest.mark.parametrize("n_members", [1, 2, 7])
@pytest.mark.parametrize("row", [[1, 1, 1], [0, 0, 0], [1, 0, 1]])
def test_identical_members_have_no_diversity(row, n_members):
    p = np.mean(row)
    expected = dict.fromkeys(MEASURES, 0.0)
    expected.update(q=1, correlation=1, interrater_kappa=1)
    expected.update(double_fault=1 - p, difficulty=p * (1 - p))
    assert measure_all(pool_of([row] * n_members)) == pytest.approx(expected)


def test_members_go_by_name_position_or_selection():
    pool = plain.random_pool(0, names=list("abcdefg"))
    expected = ep.diversity(pool, [2, 0])
    assert ep.diversity(pool, ["c", "a"]) == ep.diversity(pool, ep.Selection([2, 0])) == expected
    for members, message in [(["z"], "named 'z'"), ([7], "no member 7"), ([], "at least one")]:
        with pytest.raises(ep.EnspruneError, match=message):
            ep.diversity(pool, members)
