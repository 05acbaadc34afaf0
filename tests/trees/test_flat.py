from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from adapters.new_trees import plain_path, random_trees_like
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ensprune._trees import SparseRows, as_dense, flat, routing
from ensprune._trees.assemble import assemble, statistics
from ensprune._utils.errors import InputError


def drawn(seed, width=1):
    """Return trees over a numeric, a categorical and another numeric column, and rows for them."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(70, 3)).round(1)
    rows[:, 1] = rng.integers(-1, 8, len(rows))
    rows[rng.random(rows.shape) < 0.3] = 0
    rows[rng.random(rows.shape) < 0.1] = np.nan
    parent = SimpleNamespace(link="softmax", value=np.zeros((1, width)), base=np.zeros(3))
    return random_trees_like(parent, np.array([0, 6, 0]), rows, rng), rows


@pytest.mark.parametrize("seed", range(6))
def test_routing_agrees_with_a_plain_walk(seed, monkeypatch):
    monkeypatch.setattr(flat, "_BLOCK_CELLS", 100)  # several blocks
    trees, rows = drawn(seed, width=1 if seed % 2 else 3)
    weights = np.random.default_rng(seed).random(len(rows))
    scores = np.tile(trees.base, (len(rows), 1))
    cover = np.zeros(trees.n_nodes)
    for tree, column in enumerate(trees.column):
        paths = [plain_path(trees, tree, row) for row in rows]
        leaves = np.array([path[-1] for path in paths])
        assert_array_equal(trees.leaves(tree, rows), leaves - trees.starts[tree])
        scores[:, column : column + trees.value.shape[1]] += trees.value[leaves]
        for path, weight in zip(paths, weights, strict=True):
            cover[path] += weight
    assert_allclose(trees.scores(rows), scores)
    assert_allclose(trees.with_cover(rows, weights).cover, cover)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_rows_are_routed_as_their_dense_form(seed):
    trees, rows = drawn(seed)
    matrix = sparse.csr_matrix(rows)
    matrix.data[::5] = 0  # A stored zero is a zero, even where an absent cell is missing.
    stored = sparse.csr_matrix((np.ones(matrix.nnz), matrix.indices, matrix.indptr)).toarray() > 0
    absent = np.array([np.nan, 0, 0])
    dense = np.where(stored, matrix.toarray(), absent)
    given = SparseRows(matrix, absent)
    assert (len(given), given.shape) == (70, (70, 3))
    assert_array_equal(as_dense(given[np.array([4, 4, 1])]), dense[[4, 4, 1]])
    assert_array_equal(given[5:20].columns(np.array([2, 0])), dense[5:20, [2, 0]])
    assert_array_equal(trees.scores(given), trees.scores(dense))
    for tree in range(trees.n_trees):
        assert_array_equal(trees.leaves(tree, given), trees.leaves(tree, dense))


def test_every_form_of_rows_shares_one_compiled_kernel_for_each_precision():
    trees, rows = drawn(0)
    frozen = rows.copy()
    frozen.flags.writeable = False
    for form in (rows, rows.astype(np.float32), np.asfortranarray(rows), frozen):
        replace(trees, value=trees.value.astype(np.float32)).scores(form)
    assert len(routing.route.signatures) == 2


def stump(left=(1, -1, -1), cover=(4, 1, 3)):
    return assemble(
        sizes=[3],
        left=np.array(left),
        right=np.array([2, -1, -1]),
        feature=np.zeros(3, int),
        threshold=np.zeros(3),
        missing_left=np.zeros(3, bool),
        cover=np.array(cover),
        value=np.array([99.0, 2, 6]),
        column=np.zeros(1),
        base=np.zeros(1),
        link="identity",
    )


def test_statistics_of_a_stump():
    derived = statistics(stump())
    assert_allclose(derived.value[:, 0], [5, 2, 6])
    assert_allclose(derived.gain, [12, 0, 0])
    assert_allclose(derived.impurity, [3, 0, 0])
    assert derived.count.tolist() == [4, 1, 3]
    assert statistics(stump(cover=(0.004, 0.001, 0.003))).count.tolist() == [4, 1, 3]
    unreached = statistics(stump(cover=(0, 0, 0)))
    assert_allclose(unreached.value[0], 4)
    assert unreached.cover.min() > 0


def test_a_loop_is_refused():
    with pytest.raises(InputError, match="loop"):
        stump(left=(0, -1, -1))
