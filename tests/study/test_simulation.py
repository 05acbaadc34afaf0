import pytest

from ensprune._study.simulation import measure_correlations
from ensprune._utils.errors import InputError


def test_correlations_match_theory():
    table = measure_correlations(repeats=300)
    assert table.shape == (10, 10)
    assert table.notna().all(axis=None)
    # For one pair, both are multiples of disagreement.
    assert table.loc["disagreement", ["kohavi_wolpert", "entropy"]].tolist() == pytest.approx(
        [1, 1]
    )
    assert table.loc["disagreement", "interrater_kappa"] < -0.99
    # Cells of a multinomial, with chances 1/2 and 1/4.
    assert table.loc["disagreement", "double_fault"] == pytest.approx(-(3**-0.5), abs=0.1)


def test_the_seed_decides_the_table():
    assert measure_correlations(1).equals(measure_correlations(1))
    assert not measure_correlations(1).equals(measure_correlations(2))


def test_too_few_repeats_are_refused():
    with pytest.raises(InputError, match="3 repeats"):
        measure_correlations(repeats=1)
