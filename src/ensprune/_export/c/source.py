"""Put a layout's tables and code together, and count what they take of a device."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import jinja2
import numpy as np

from ensprune import __version__
from ensprune._export.c.code_bytes import code_bytes
from ensprune._export.c.devices import DEFAULT, Device, Platform
from ensprune._export.c.fast import fast_tables, tree_depths
from ensprune._export.c.features import feature_tables
from ensprune._export.c.header import category_constants
from ensprune._export.c.integers import IntegerNetwork
from ensprune._export.c.network import float_tables, integer_tables
from ensprune._export.c.quantise import Quantised
from ensprune._export.c.small import small_tables
from ensprune._export.c.soft import integer_scale, soft_constants
from ensprune._export.c.tables import Definitions, c_type, literal, quoted
from ensprune._export.program import Program
from ensprune._export.templates import templates_of
from ensprune._network import Network
from ensprune._utils.arrays import Array

# The functions of templates/soft_floats.c, and those that each calls.
_SOFT_CALLS = {
    "add": ["pack"],
    "multiply": ["pack", "times"],
    "decay": ["times"],
    "exponential": ["decay", "multiply", "to_int"],
    "sigmoid": ["add", "exponential", "over"],
}
_FRAME_BYTES = {"fast": 2048, "small": 384}  # of stack, beside the arrays


@dataclass(frozen=True, eq=False)
class CLayout:
    """Everything that the templates are filled from."""

    kind: str
    program: Program
    part: Definitions
    array_bytes: int  # on the stack
    platform: Platform = Platform()  # noqa: RUF009

    @property
    def network(self) -> Network | None:
        return self.program.body if isinstance(self.program.body, Network) else None

    @property
    def flash_bytes(self) -> int:
        return self.part.flash_bytes + code_bytes(self)

    @property
    def stack_bytes(self) -> int:
        return int(self.array_bytes) + _FRAME_BYTES[self.kind]

    @property
    def comparisons(self) -> int:
        """The most splits that one row can meet, if no path rules out another."""
        return 0 if self.network else int(tree_depths(self.program.trees).sum())

    @property
    def decays(self) -> bool:
        """Whether probabilities come from the shorter exponential of a small network."""
        return (
            self.kind == "small" and self.network is not None and not self.program.task.regression
        )

    @property
    def exponentiates(self) -> bool:
        if self.decays:
            return False
        curve = self.program.ending.curve
        curved = curve is not None and curve.shape == "exp"
        smooth = self.network is not None and self.network.activation == "tanh"
        curved |= bool(self.operations & {"exp", "sigmoid"})
        return curved or smooth or self.program.link in ("exp", "sigmoid", "logistic", "softmax")

    @property
    def operations(self) -> set[str]:
        """Name those that several outputs need."""
        return {name for one in self.program.ending.outputs for name, _ in one.operations}

    @property
    def soft_inputs(self) -> bool:
        """Whether a row is read without the processor's, or the compiler's, floats."""
        device, takes_integers = self.platform
        return self.kind == "small" and (takes_integers or not device.has_fpu)

    @property
    def soft_answers(self) -> bool:
        """The same for probabilities or values. To choose a class never takes floats."""
        regression = self.program.task.regression
        return self.soft_inputs and (regression or not self.platform.device.has_fpu)

    @property
    def integer_scale(self) -> float | None:
        """What the entry point for integers, if there is one, multiplies its answer by."""
        scale = float(f"{self.part.constants.get('INT_SCALE', 1):g}")
        return scale if self.platform.takes_integers else None

    @cached_property
    def soft_functions(self) -> set[str]:
        """Name the functions of soft_floats.c that the code calls."""
        part = self.part
        called = ["pack"] * self.platform.takes_integers
        if self.soft_inputs:
            called += ["add", "multiply", "to_int"] * ("N_NUMBERS" in part)
            counts = "category_count" in part or ("N_LOOKUPS" in part and "lookup_key" not in part)
            called += ["pack", "to_int"] * counts
        if self.soft_answers:
            called += self._called_for_answers()
        for name in called:  # The list grows on the way.
            called += _SOFT_CALLS.get(name, [])
        return set(called)

    def _called_for_answers(self) -> list[str]:
        link = self.program.link
        if self.program.ending.outputs:
            return (
                ["add", "multiply"]
                + ["sigmoid"] * ("sigmoid" in self.operations)
                + ["exponential"] * self.exponentiates
            )
        if not self.program.task.regression and link != "sigmoid":
            return ["pack", "over"] + ["decay"] * (link in ("logistic", "softmax"))
        called = ["add"] + ["sigmoid"] * (link == "sigmoid") + ["exponential"] * self.exponentiates
        if "TARGET_RATE" in self.part or "UNIT_EXPONENT" not in self.part:
            called.append("multiply")
        return called + ["multiply", "to_int"] * ("INT_SCALE" in self.part)

    def on(self, platform: Platform, rows: Array) -> Self:
        """Suit the code to a platform. `rows` is a sample."""
        if self.program.ending.outputs:
            platform = platform._replace(takes_integers=False)
        n_cells = self.program.inputs.count * platform.takes_integers
        layout = replace(self, platform=platform, array_bytes=self.array_bytes + 4 * n_cells)
        constants: dict[str, Any] = {}
        if layout.soft_answers:
            constants |= soft_constants(self.program, float(self.part.constants["UNIT"]))
        if platform.takes_integers and self.program.task.regression:
            constants["INT_SCALE"] = np.float32(integer_scale(self.program, rows))
        return replace(layout, part=self.part + Definitions(constants))

    def at(self, table: str, index: str) -> str:
        """Spell the reading of one entry of a table."""
        return self.read(f"{table}[{index}]", self.part.table(table).values.dtype)

    def read(self, entry: str, dtype: np.dtype[Any]) -> str:
        """Spell the reading of anything in flash."""
        if not self.platform.device.is_avr:
            return entry
        word = {1: "byte", 2: "word", 4: "dword"}[dtype.itemsize]
        return f"({c_type(dtype)})pgm_read_{word}(&{entry})"

    def render(self, name: str, note: str) -> tuple[str, str]:
        """Return the header, and the source, which begins with the header and so stands alone."""
        context = {
            "layout": self,
            "program": self.program,
            "task": self.program.task,
            "curve": self.program.ending.curve,
            "part": self.part,
            "name": name,
            "NAME": name.upper(),
            "constants": category_constants(self.program.inputs),
            "note": note,
            "version": __version__,
        }
        header = _templates().get_template("header.h").render(context)
        return header, header + _templates().get_template("model.c").render(context)


def fast_layout(program: Program) -> CLayout:
    if isinstance(program.body, Network):
        part = float_tables(program, program.body)
        return CLayout("fast", program, part, _value_bytes(program))
    part, array_bytes = fast_tables(program)
    return CLayout("fast", program, feature_tables(program.features) + part, array_bytes)


def small_layout(program: Program, quantised: Quantised, device: Device = DEFAULT) -> CLayout:
    part = small_tables(program, quantised, in_bytes=device.is_avr)
    if not all(feature.is_plain for feature in program.features):
        part = feature_tables(program.features) + part
    return CLayout("small", program, part, 4 * len(program.trees.base))


def integer_layout(network: IntegerNetwork) -> CLayout:
    """The small layout of a network."""
    program = network.program
    return CLayout("small", program, integer_tables(network), _value_bytes(program))


def _value_bytes(program: Program) -> int:
    """Count a network's inputs and units, and the copy of its scores."""
    assert isinstance(program.body, Network)
    n_units = sum(len(layer.biases) for layer in program.body.layers)
    return 4 * (len(program.features) + n_units + program.body.n_scores)


@cache
def _templates() -> jinja2.Environment:
    environment = templates_of(__package__)
    environment.filters.update(
        literal=literal, quoted=quoted, bits=lambda value: f"{value.view(np.uint32):#010x}u"
    )
    environment.filters.update(single=np.float32)
    environment.tests.update(float32=lambda value: isinstance(value, np.float32))
    return environment
