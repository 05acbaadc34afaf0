"""Set a small model's threshold so that it flags as many rows as its parent does.

The two models spread their probabilities differently, so the same level would flag other shares.
"""

import numpy as np

from ensprune._adapters.tree_model import TreeModel
from ensprune._compress.mixing import Mixer, neighbour_pairs
from ensprune._compress.rows import GivenRows
from ensprune._task import Threshold
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats
from ensprune._utils.threads import Workers

_MIXED_ROWS = 30_000
_FEWEST_HELD_OUT = 1000  # Fewer validation rows set the level less well than mixed rows do.


class OperatingPoint:
    """Rows that are new to the parent, and the share of them that it flags."""

    def __init__(
        self,
        parent: TreeModel,
        training: GivenRows,
        validation: GivenRows | None,
        rng: np.random.Generator,
    ) -> None:
        assert parent.wrappers.threshold is not None
        self._threshold = parent.wrappers.threshold
        if validation is None or len(validation.weights) < _FEWEST_HELD_OUT:
            self._rows, self._weights = _mixed_rows(parent, training, rng)
            codes = self._threshold.codes(parent.adapter.predict(self._rows))
        else:
            self._rows = validation.rows
            self._weights = validation.weights
            codes = validation.parent.codes()
        self._share = float(np.average(codes == self._threshold.positive, weights=self._weights))

    def threshold_for(self, trees: FlatTrees) -> Threshold:
        """Return the threshold at which these trees flag the parent's share."""
        return self._threshold.flagging(self._share, trees.predict(self._rows), self._weights)


def _mixed_rows(
    parent: TreeModel, training: GivenRows, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """The parent is too sure of its training rows, so mix each with a neighbour."""
    rows = training.rows
    trees = parent.trees
    worth = np.where(trees.is_split, trees.cover, 0)
    importance = np.bincount(trees.feature, worth, rows.shape[1]).astype(float)
    first = np.resize(rng.permutation(len(rows)), _MIXED_ROWS)
    with Workers(None) as workers:
        second = neighbour_pairs(trees, rows, importance, first, rng, workers)
    mixer = Mixer(rows, np.arange(rows.shape[1]), (parent.adapter.n_categories > 0).tolist())
    return mixer.mix(first, second, rng), training.weights[first]
