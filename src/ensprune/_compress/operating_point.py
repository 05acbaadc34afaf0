"""Set a small model's threshold so that it flags as many rows as its parent does.

The two models spread their probabilities differently, so the same level would flag other shares.
"""

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._adapters.parent import Parent
from ensprune._compress.guide import Guide
from ensprune._compress.mixing import Mixer, neighbours
from ensprune._compress.rows import GivenRows
from ensprune._compress.settings import Settings
from ensprune._task import Threshold
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Floats
from ensprune._utils.threads import Workers

_MIXED_ROWS = 30_000


class FlaggedShare:
    """Rows that are new to the parent, and the share of them that it flags."""

    def __init__(
        self,
        parent: Parent,
        guide: Guide,
        training: GivenRows,
        validation: GivenRows | None,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        assert parent.task.threshold is not None
        self._threshold = parent.task.threshold
        if validation is None or len(validation.weights) < settings.ample_held_out:
            self._rows, self._weights = _mixed_rows(parent, guide, training, settings, rng)
            codes = self._threshold.codes(parent.inner.predict(self._rows))
        else:
            self._rows = validation.rows
            self._weights = validation.weights
            codes = validation.parent.codes()
        self._share = float(np.average(codes == self._threshold.positive, weights=self._weights))

    def threshold_for(self, student: FlatTrees | FedNetwork) -> Threshold:
        """Return the threshold at which a student flags the parent's share."""
        return self._threshold.flagging(self._share, student.predict(self._rows), self._weights)


def _mixed_rows(
    parent: Parent, guide: Guide, training: GivenRows, settings: Settings, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """The parent is too sure of its training rows, so mix each with a neighbour."""
    rows = training.rows
    first = np.resize(rng.permutation(len(rows)), _MIXED_ROWS)
    with Workers(None) as workers:
        nearest = neighbours(guide, rows, settings, rng, workers)
    second = nearest[first, rng.integers(nearest.shape[1], size=len(first))]
    mixer = Mixer(rows, np.flatnonzero(parent.inner.n_categories == 0), settings)
    return mixer.mix(first, second, rng), training.weights[first]
