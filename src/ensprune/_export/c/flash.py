"""Measure many similar models in the small layout, without compiling any."""

from typing import Any

from ensprune._adapters.sklearn.steps import transformed
from ensprune._adapters.tree_model import open_trees
from ensprune._adapters.wrappers import unwrap
from ensprune._export.c.devices import DEFAULT, Device, Platform
from ensprune._export.c.integers import in_integers
from ensprune._export.c.quantise import narrowest
from ensprune._export.c.source import integer_layout, small_layout
from ensprune._export.ending import ending_of
from ensprune._export.export import lowered
from ensprune._export.folding import FoldedSteps
from ensprune._export.lowering import Lowering, lower
from ensprune._export.original import open_original
from ensprune._export.sample import as_sample
from ensprune._export.to_c import CBackend, CCode
from ensprune._network import Network
from ensprune._table import Table

_CHECKED_ROWS = 50  # on which the leaves are rounded


def small_code(model: Any, X: Any, device: str) -> CCode:
    """Return `to_c(model, X, layout="small", device=device)` to measure, without verifying it."""
    backend = CBackend(layout="small", device=device)
    original, program = lowered(backend, model, X)
    return backend.render(program, original.sample).code


def network_flash(model: Any, sample: Table, device: Device = DEFAULT) -> int:
    """Return `to_c(model, sample.data, layout="small", ...).flash_bytes` for a network.

    That depends on its steps and its shape, and not on the values of its weights.
    """
    backend = CBackend()
    original = open_original(model, sample.dense().data, backend.title)
    program = lower(original, backend)
    assert isinstance(program.body, Network)
    rows = program.inputs.rows(original.sample)
    layout = integer_layout(in_integers(program, program.body, rows))
    return layout.on(Platform.of(device, original.sample), rows).flash_bytes


class FlashMeter:
    """Counts the flash of models that have the same steps as `like`, which needs no splits."""

    def __init__(self, like: Any, sample: Table, device: Device = DEFAULT) -> None:
        opened = open_trees(like, for_export=True)
        sample = as_sample(sample.dense(), "X")
        self._platform = Platform.of(device, sample)
        few = sample.take(slice(_CHECKED_ROWS))
        self._encoded = opened.encode(few)
        self._transformed = transformed(opened.wrappers.steps, few)
        self._steps = FoldedSteps(opened.wrappers.steps, sample, CBackend())
        self._rows = Lowering(self._steps, opened.encoding(few)).inputs.rows(few)

    def bytes_of(self, model: Any) -> int:
        """Return `to_c(model, sample, layout="small").flash_bytes`."""
        wrappers = unwrap(model)
        final = open_trees(wrappers.final, for_export=True)
        # How a library reads a column can depend on the splits, so this is not taken from `like`.
        lowering = Lowering(self._steps, final.encoding(self._transformed))
        ending = ending_of(final.task, wrappers, final.trees, self._encoded)
        program = lowering.program(final.trees, ending).with_margins()
        layout = small_layout(program, narrowest(program, self._rows)[0], self._platform.device)
        return layout.on(self._platform, self._rows).flash_bytes
