"""Data and checks that the XGBoost and LightGBM tests share."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse

from ensprune._table import Table
from ensprune._trees import SparseRows

rng = np.random.default_rng(0)
# Rounded, so that rows fall on thresholds and on zero.
FULL = rng.normal(size=(400, 4)).round(1)
X = np.where(rng.random(FULL.shape) < 0.1, np.nan, FULL)
SIGNAL = FULL[:, 0] + FULL[:, 1] * FULL[:, 2] + (FULL[:, 3] == 0) + np.isnan(X[:, 1])
TARGETS = {
    "value": SIGNAL + 5,
    "positive": np.exp(SIGNAL / 2),
    "two": (SIGNAL > 0.8).astype(int),
    "three": np.digitize(SIGNAL, [-0.5, 1]),
}


def frame():
    """Return rows with categories of text and of numbers, and three classes that follow them."""
    rng = np.random.default_rng(1)
    town, size = rng.integers(40, size=len(X)), rng.choice([5, 30, 7], len(X))
    rows = pd.DataFrame({"größe": X[:, 0], "town": [f"t{i}" for i in town], "size": size})
    rows = rows.astype({"town": "category", "size": "category"})
    rows.loc[::17, "town"] = np.nan
    return rows, (town + (size == 7) + (FULL[:, 0] > 1)) % 3


def cuts(trees):
    """Yield refitted cuts: a random one, one with no trees for the first score, and no trees."""
    rng = np.random.default_rng(2)
    some = rng.random(trees.n_trees) < 0.7
    for kept in (some, some & (trees.column > 0), np.zeros_like(some)):
        cut = trees.cut(rng.random(trees.n_nodes) < 0.8, kept)
        value, base = rng.normal(0, 0.3, cut.value.shape), rng.normal(size=cut.base.shape)
        yield replace(cut, value=value, base=base)


def check(adapter, model, rows, count_nodes, tolerance):
    """The flat trees predict as the parent, and each built model as its flat trees."""
    close = {"rtol": tolerance, "atol": tolerance}
    encoded, expected = adapter.encode(Table.of(rows)), adapter.output(model, rows)
    assert isinstance(encoded, SparseRows) if sparse.issparse(rows) else encoded.flags.c_contiguous
    assert np.ptp(expected, axis=0).max() > 0.01
    assert_allclose(adapter.trees.predict(encoded), expected, **close)
    for trees in (adapter.trees, *cuts(adapter.trees)):
        built = pickle.loads(pickle.dumps(adapter.builder().build(trees)))
        assert type(built) is type(model)
        assert_allclose(adapter.output(built, rows), trees.predict(encoded), **close)
        assert adapter.builder().count_nodes(trees) == count_nodes(built)
        again = type(adapter)(built)
        assert_allclose(
            again.trees.predict(again.encode(Table.of(rows))), trees.predict(encoded), **close
        )
    assert_allclose(adapter.output(model, rows), expected, rtol=0)
