"""Export a model as one C file."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from ensprune._export.backend import Approximation, Backend, Rendered, Runner
from ensprune._export.c.compiled import (
    CompiledClassifier,
    CompiledLabels,
    CompiledRegressor,
    replies,
)
from ensprune._export.c.compiler import find_compiler
from ensprune._export.c.devices import DEFAULT, DEVICES, Device, Platform, device_named
from ensprune._export.c.integers import in_integers
from ensprune._export.c.quantise import Change, WeightChange, is_large, narrowest
from ensprune._export.c.source import CLayout, fast_layout, integer_layout, small_layout
from ensprune._export.ending import Output
from ensprune._export.export import export
from ensprune._export.inputs import Inputs
from ensprune._export.names import check_name, name_after
from ensprune._export.program import Program
from ensprune._network import Network
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.atomic import write_into
from ensprune._utils.errors import InputError, UnsupportedError, unknown, warn
from ensprune._utils.spelling import parameter

LAYOUTS = ("fast", "small")


@dataclass(frozen=True, eq=False)
class CCode:
    """A model as C code.

    Attributes
    ----------
    name : str
        The prefix of the names of the files, the functions and the macros.
    layout : str
        "fast" or "small".
    source : str
        The text of the C file. It begins with a copy of the header, so it compiles alone.
    header : str
        The text of the header.
    flash_bytes : int
        An upper bound on what the code and tables add to a program for `device`, at -Os.
    stack_bytes : int
        The most stack that a call takes.
    comparisons : int
        The most splits that a row can meet: the sum of the trees' depths. A network has 0.
    change : object or None
        What the small layout's rounding did on the sample: `leaf_bits`, `exact`, the `largest`
        change in a probability or value, and the `n_labels` that changed. For a network,
        `leaf_bits` and `exact` describe its weights.
    verified : bool
        Whether it was compiled here and compared with the model.
    device : str
        The chip that the code is written for.
    inputs : tuple
        The columns that it reads: names, or positions.
    """

    name: str
    layout: str
    source: str = field(repr=False)
    header: str = field(repr=False)
    flash_bytes: int
    stack_bytes: int
    comparisons: int
    change: Change | None
    verified: bool
    _inputs: Inputs = field(repr=False)
    _classes: Array | None = field(repr=False)
    device: str = DEFAULT.name
    inputs: tuple[object, ...] | None = field(default=None, repr=False)
    _outputs: tuple[Output, ...] = field(default=(), repr=False)  # if there are several
    # What the entry point for integers multiplies a value by, if there is one.
    _integer_scale: float | None = field(default=None, repr=False)

    def __str__(self) -> str:
        sentences = [
            f"C code in the {self.layout} layout: at most {self.flash_bytes:,} bytes of flash on "
            f"{DEVICES[self.device].title}, and {self.stack_bytes:,} of stack.",
            str(self.change or ""),
            "It was compiled and verified." if self.verified else "It is unverified.",
        ]
        return " ".join(filter(None, sentences))

    def save(self, folder: str | Path) -> None:
        """Write NAME.c and NAME.h into a folder, which is made if need be."""
        files = {f"{self.name}.c": self.source, f"{self.name}.h": self.header}
        write_into(folder, {name: text.encode() for name, text in files.items()})

    def load(self) -> Any:
        """Compile the code here. The result has `predict` and, for classes, `predict_proba`."""
        if self._outputs and self._outputs[0].classes:
            return CompiledLabels(self.source, self.name, self._inputs, self._outputs)
        if self._classes is None:
            return CompiledRegressor(self.source, self.name, self._inputs, len(self._outputs) or 1)
        return CompiledClassifier(self.source, self.name, self._inputs, self._classes)


def to_c(
    model: Any,
    X_sample: Any,
    *,
    name: str = "model",
    layout: str = "fast",
    device: str = "cortex-m4",
) -> CCode:
    """Write a tree ensemble, a network or a linear model as one C file, and check it.

    Parameters
    ----------
    model : fitted model
        A tree ensemble, or one of scikit-learn's MLPs or linear models; bare or in a Pipeline of
        scalers, imputers and encoders. It may be pruned, compressed or neither.
    X_sample : array or DataFrame of shape (rows, columns)
        Rows as the model takes them; a few hundred varied ones will do. They set the order of the
        columns. The code is compared with the model on them, on copies with missing values and
        unseen text, and on copies moved to the splits' thresholds.
    name : str, default="model"
        The prefix of the names of the files, the functions and the macros.
    layout : str, default="fast"
        "fast" gives the model's own answers. "small" rounds the leaves to the fewest bits that move
        a probability by under 0.02 and a small one in proportion, or a value by under 1% of the
        predictions' spread. It rounds a network's weights to 8 bits, and adds them as integers.
    device : str, default="cortex-m4"
        The chip that `flash_bytes` counts for. "cortex-m0" and "avr" always get the small layout,
        in code that calls no routine for floats.

    Returns
    -------
    CCode
        With `source`, `header`, `flash_bytes`, `save(folder)` and `load()`.

    Raises
    ------
    EnspruneError
        If the model or a step cannot be converted, or the code predicts anything else.
    """
    return export(CBackend(name, layout, device), model, X_sample).code


class CBackend(Backend[CCode]):
    """One C file and its header."""

    title = "C"
    suffixes = (".c",)
    companions = (".h",)
    options = ("name", "layout", "device")
    precision = np.float32
    has_one_null = False

    def __init__(
        self, name: str = "model", layout: str = "fast", device: str = DEFAULT.name
    ) -> None:
        check_name(name)
        if layout not in LAYOUTS:
            raise unknown("layout", layout, LAYOUTS)
        self._name = name
        self._device = device_named(device)
        self._layout = layout if self._device is DEFAULT else "small"

    @classmethod
    def for_file(cls, path: Path, **options: Any) -> Self:
        return cls(**{"name": name_after(path)} | options)

    def render(self, program: Program, sample: Table) -> Rendered[CCode]:
        program = program.with_margins()
        approximation = change = None
        rows = program.inputs.rows(sample)
        if self._layout == "small":
            layout, approximation, change = _rounded(program, rows, self._device)
        else:
            layout = fast_layout(program)
        layout = layout.on(Platform.of(self._device, sample), rows)
        self._check_room(layout.flash_bytes)
        header, source = layout.render(self._name, str(change or ""))
        code = CCode(
            name=self._name,
            layout=self._layout,
            source=source,
            header=header,
            flash_bytes=layout.flash_bytes,
            stack_bytes=layout.stack_bytes,
            comparisons=layout.comparisons,
            change=change,
            verified=_why_unverified() is None,
            _inputs=program.inputs,
            _classes=program.task.classes,
            device=self._device.name,
            inputs=program.inputs.named(program.read),
            _outputs=program.ending.outputs,
            _integer_scale=layout.integer_scale,
        )
        names = ("name", "layout", "device", "inputs", "flash_bytes", "stack_bytes", "verified")
        facts = {name: getattr(code, name) for name in names} | {"change": change and vars(change)}
        files = [source.encode(), header.encode()]
        return Rendered(code, files, approximation, remark=str(code), summary={"c": facts})

    def runner(self, rendered: Rendered[CCode], program: Program) -> Runner | None:
        if rendered.code.verified:
            return partial(
                map, partial(replies, rendered.code.load(), rendered.code._integer_scale)
            )
        warn(f"The C code is unverified: it was not compiled and run. {_why_unverified()}")
        return None

    def _check_room(self, flash_bytes: int) -> None:
        device = self._device
        if flash_bytes > device.most_flash:
            raise UnsupportedError(
                f"This model takes {flash_bytes:,} bytes, which is too large for {device.title}. "
                f"Compress it with {parameter('max_flash', int(device.most_flash // 1000 * 1000))} "
                f"or less, and {parameter('device', device.name)}."
            )


def _rounded(
    program: Program, rows: Array, device: Device
) -> tuple[CLayout, Approximation, Change]:
    """Return the small layout, what it computes, and how that differs on some rows."""
    if not isinstance(program.body, Network):
        quantised, change = narrowest(program, rows)
        layout = small_layout(program, quantised, device)
        return layout, replace(program, body=quantised.trees), change
    network = in_integers(program, program.body, rows)
    expected = program.predict(rows)
    change = WeightChange.between(program.task, expected, network.predict(rows), 8, network.exact)
    if is_large(change, expected):
        warn(
            f"This model loses much in 8-bit weights. {change} Check its score through `load()`, "
            f"or use {parameter('layout', 'fast')}."
        )
    return integer_layout(network), network, change


def _why_unverified() -> str | None:
    try:
        find_compiler()
    except InputError as error:
        return str(error)
    return None
