import numpy as np
import pytest

from ensprune._study.splits import split
from ensprune._utils.errors import InputError


@pytest.mark.parametrize("seed", range(20))
def test_parts_are_disjoint_stratified_and_train_on_every_class(seed):
    rng = np.random.default_rng(seed)
    counts = np.array([1, 2, 5, *rng.integers(30, 400, size=3)])
    y = rng.permutation(np.repeat(np.arange(6), counts))
    share = rng.uniform(0.1, 0.7)
    parts = split(y, share, share / 3, seed)
    assert sorted(np.concatenate(parts)) == list(range(len(y)))
    assert [len(part) for part in parts[:2]] == [round(share * len(y)), round(share / 3 * len(y))]
    assert set(y[parts[0]]) == set(y)
    for part in parts:
        assert np.abs(np.bincount(y[part], minlength=6) - counts * len(part) / len(y)).max() < 3


def test_the_seed_decides_the_split():
    y = np.arange(100) % 3
    first, again, other = (split(y, 0.6, 0.2, seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ((0.01, 0.2), "no training rows"),
        ((0.5, 0.01), "no validation rows"),
        ((0.7, 0.29), "no test rows"),
        ((0.8, 0.3), "sum to less than 1"),
        ((np.nan, 0.3), "above 0"),
    ],
)
def test_an_empty_part_is_refused(shares, message):
    with pytest.raises(InputError, match=message):
        split(np.arange(10) % 2, *shares, 0)
