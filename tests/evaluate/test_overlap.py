"""One rule decides whether rows are new, in every container and for every function."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

import ensprune as ep
from ensprune._evaluate.overlap import RowHashes, check_apart
from ensprune._prune.report import selection_report
from ensprune._prune.select import choose

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 5)).clip(-0.5) * (RNG.random((1200, 5)) < 0.9)
Y = (X[:, 0] + RNG.normal(size=1200) > 0).astype(int)
FOREST = RandomForestClassifier(8, min_samples_leaf=9, random_state=0).fit(X[:400], Y[:400])


@pytest.mark.parametrize(
    "container", [pd.DataFrame, sparse.coo_array, np.ndarray.tolist, np.asfortranarray, np.float32]
)
def test_the_container_does_not_change_a_hash(container):
    hashes = RowHashes.of("test", container(X)).features
    assert np.array_equal(hashes, RowHashes.of("test", X).features)


def test_text_hashes_alike_as_categories_and_swapped_cells_differ():
    table = pd.DataFrame({"a": ["x", "y", None], "b": ["y", "x", "x"], "c": [1, 1, 1]})
    hashes = RowHashes.of("test", table).features
    assert len(set(hashes)) == 3
    for other in (table.astype("category"), table.to_numpy()):
        assert np.array_equal(RowHashes.of("test", other).features, hashes)


@pytest.mark.parametrize("n_values", [2, 20, 300, 3000])
def test_rows_that_repeat_by_chance_are_accepted(n_values):
    for seed in range(30):
        used, new = np.random.default_rng(seed).integers(n_values, size=(2, 300))
        check_apart(RowHashes.of("test", new[: 10 + 9 * seed]), RowHashes.of("training", used))


def pruned(rows):
    return ep.prune(FOREST, X[400:800], Y[400:800], size=3).report(X[rows], Y[rows])


def compressed(rows):
    validation = X[400:800], Y[400:800]
    result = ep.compress(FOREST, X[:400], Y[:400], max_nodes=10**6, validation=validation)
    return result.report(X[rows], Y[rows])


def selected(rows):
    choice = choose(ep.make_pool(FOREST, X[400:800], Y[400:800]), size=3)
    return selection_report(choice, ep.make_pool(FOREST, X[rows], Y[rows]))


@pytest.mark.parametrize("report", [pruned, compressed, selected])
def test_every_report_follows_the_rule(report):
    assert "warnings" not in report(slice(800, None)).to_dict()
    with pytest.raises(ep.EnspruneError, match="would flatter"):
        report(slice(799, 400, -1))
    with pytest.warns(ep.EnspruneWarning, match="of the test rows .* are also"):
        assert "are also" in report(slice(550, None)).verdict


def test_reordered_columns_and_lists_of_texts_are_known_again():
    table = pd.DataFrame(X, columns=list("edcba"))
    texts = [["word"] * (1 + row % 3) + [str(row)] for row in range(50)]
    for new, used in (table[list("abcde")], table), (texts[::-1], texts):
        with pytest.raises(ep.EnspruneError, match="are training rows"):
            check_apart(RowHashes.of("test", new), RowHashes.of("training", used))
