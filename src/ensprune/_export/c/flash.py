"""Measure many similar models in the small layout, without compiling any."""

from typing import Any

from ensprune._adapters.tree_model import open_trees
from ensprune._export.c.program import Folder, fold_steps
from ensprune._export.c.quantise import narrowest
from ensprune._export.c.source import small_layout
from ensprune._export.sample import as_sample
from ensprune._table import Table

_CHECKED_ROWS = 50  # on which the leaves are rounded


class FlashMeter:
    """Counts the flash of models that have the same steps as `like`, which needs no splits."""

    def __init__(self, like: Any, sample: Table) -> None:
        X = as_sample(sample.dense().data)
        self._columns = fold_steps(open_trees(like, for_export=True), X)
        self._sample = X[:_CHECKED_ROWS]

    def bytes_of(self, model: Any) -> int:
        """Return `to_c(model, sample, layout="small").flash_bytes`."""
        opened = open_trees(model, for_export=True)
        program = Folder(opened, self._sample, self._columns).fold(opened.trees)
        quantised, _ = narrowest(program, program.inputs.rows(self._sample))
        return small_layout(program, quantised).flash_bytes
