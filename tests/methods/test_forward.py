import numpy as np
import plain
import pytest

import ensprune as ep
from ensprune._pool.diversity import MEASURES
from ensprune._pool.kernels.plurality import transpose
from ensprune.methods import Forward
from ensprune.methods._base import metric_for
from ensprune.methods._objectives import metric_objective

# Between them these reach the bit kernels (whole words and a tail) and both general ones.
POOLS = [
    {"n_classes": 2, "n_rows": 64},
    {"n_classes": 3, "n_rows": 9},
    {"n_classes": 10, "n_rows": 1100},
    {"n_classes": 300},
    {"weighted": True},
    {"member_weights": [1, 2, 3, 1, 2, 0.5, 4]},
    {"kind": "probabilities"},
    {"kind": "probabilities", "weighted": True, "member_weights": [1, 2, 3, 1, 2, 0.5, 4]},
]


@pytest.mark.parametrize("measure", [None, *MEASURES])
@pytest.mark.parametrize("case", range(len(POOLS)))
def test_every_pick_maximises_the_brute_force_objective(case, measure):
    seed = case + len(measure or "")
    pool = plain.random_pool(seed, **POOLS[case])
    weight = [0.2, 0.5, 0.7, -0.5][seed % 4] if measure else 0

    def objective(members):
        bonus = plain.signed_diversity(pool, members, measure) if weight and members[1:] else 0
        return plain.accuracy(pool, members) + weight * bonus

    found = ep.select(pool, Forward(measure, weight), size=6)
    assert found.indices.tolist() == plain.forward(7, 6, objective)


@pytest.mark.parametrize("case", [*POOLS, {"n_classes": 1}, {"n_classes": 1, "weighted": True}])
@pytest.mark.parametrize("seed", range(3))
def test_scores_stay_right_as_members_come_and_go(case, seed):
    pool = plain.random_pool(seed, **case)
    objective, inside = metric_objective(pool, metric_for(pool, None)), []
    for member in np.random.default_rng(seed).integers(7, size=12):
        step = -1 if member in inside else 1
        inside = [m for m in inside if m != member] if step < 0 else [*inside, member]
        objective.update(member, step)
        added = [plain.accuracy(pool, [*inside, m]) for m in range(7)]
        assert objective.scores(np.arange(7), 1) == pytest.approx(added)
        if len(inside) > 1:
            removed = [plain.accuracy(pool, set(inside) - {m}) for m in inside]
            assert objective.scores(np.array(inside), -1) == pytest.approx(removed)


@pytest.mark.parametrize("n_classes", [2, 3, 10, 300])
@pytest.mark.parametrize(("n_members", "n_rows"), [(5, 1), (9, 64), (37, 530)])
def test_weighted_votes_match_a_plain_count_when_adding_and_removing(n_members, n_rows, n_classes):
    rng = np.random.default_rng(n_classes)
    weights = rng.lognormal(0, 2, n_rows) * (np.arange(n_rows) % 7 != 1)
    y = rng.integers(n_classes, size=n_rows)
    # Mistakes fall on few classes, so that rivals often tie with each other and with the truth.
    labels = (y + rng.choice([0, 0, 1, -1], (n_members, n_rows))) % n_classes
    pool = ep.Pool.from_labels(labels, y, classes=range(n_classes), sample_weight=weights)
    objective, everyone = metric_objective(pool, metric_for(pool, None)), np.arange(n_members)
    tally, rows, inside = np.zeros((n_rows, n_classes), int), np.arange(n_rows), []

    def accuracy(member, step):
        after = tally.copy()
        after[rows, labels[member]] += step
        return np.average(after.argmax(axis=1) == y, weights=weights)

    for step in [1, 1, 1, 1, -1, 1, 1, -1, -1, 1, 1, 1]:
        member = rng.integers(n_members) if step > 0 else inside.pop(rng.integers(len(inside)))
        inside += [member] * (step > 0)
        objective.update(member, step)
        tally[rows, labels[member]] += step
        for change, members in [(1, everyone), (-1, np.array(inside))]:
            expected = [accuracy(one, change) for one in members]
            assert objective.scores(members, change) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", [Forward(), Forward("disagreement")])
@pytest.mark.parametrize("seed", range(5))
def test_no_size_gives_the_shortest_best_prefix(method, seed):
    pool = plain.random_pool(seed, n_members=12)
    order = ep.select(pool, method, size=12).indices.tolist()
    size = plain.first_best(range(1, 13), lambda k: plain.accuracy(pool, order[:k]))
    assert ep.select(pool, method).indices.tolist() == order[:size]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"diversity": "disagrement"}, "Did you mean 'disagreement'.*double_fault"),
        ({"diversity_weight": 0.5}, "Name a measure with diversity"),
        ({"diversity": "q", "diversity_weight": np.nan}, "finite number"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ep.EnspruneError, match=message):
        Forward(**parameters)


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (9, 511), (33, 513), (70, 1030)])
def test_transposing_by_words_matches_numpy(shape):
    codes = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert np.array_equal(transpose(codes)[:, : shape[0]], codes.T)
