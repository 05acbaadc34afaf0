"""Put a layout's tables and code together, and count what they take of a device."""

from dataclasses import dataclass
from functools import cache

import jinja2

from ensprune import __version__
from ensprune._export.c.fast import fast_tables, tree_depths
from ensprune._export.c.features import feature_tables
from ensprune._export.c.integers import IntegerNetwork
from ensprune._export.c.network import float_tables, integer_tables
from ensprune._export.c.network_code import network_code_bytes
from ensprune._export.c.quantise import Quantised
from ensprune._export.c.small import small_tables
from ensprune._export.c.tables import Definitions, literal, quoted
from ensprune._export.program import Program
from ensprune._network import Network

# Upper bounds on the instructions for a Cortex-M4 at -Os, in bytes: of each link with the rest of
# the small layout, and of the code that comes with each of some tables or constants.
_LINK_CODE = {
    "identity": 400,
    "exp": 540,
    "sigmoid": 620,
    "vote": 500,
    "logistic": 590,
    "mean": 590,
    "softmax": 730,
}
_FURTHER_CODE = {
    "feature_input": 24,
    "gap_low": 80,
    "category_count": 140,
    "category_keys": 90,
    "category_sets": 60,
    "TARGET_RATE": 220,
    "THRESHOLD": 120,
    "FIRST_SUM": 12,
    "LEAST": 40,
    "MOST": 40,
    "TARGET_LEAST": 40,
    "TARGET_MOST": 40,
    "masks": 200,
    "splits": 750,
    "nodes": 600,
}
_FRAME_BYTES = {"fast": 2048, "small": 384}  # of stack, beside the arrays


@dataclass(frozen=True, eq=False)
class CLayout:
    """Everything that the templates are filled from."""

    kind: str
    program: Program
    part: Definitions
    array_bytes: int  # on the stack

    @property
    def network(self) -> Network | None:
        return self.program.body if isinstance(self.program.body, Network) else None

    @property
    def flash_bytes(self) -> int:
        if self.network:
            code = network_code_bytes(self.program, self.network, self.part, self.kind)
            return self.part.flash_bytes + code
        further = sum(size for name, size in _FURTHER_CODE.items() if name in self.part)
        return self.part.flash_bytes + _LINK_CODE[self.program.link] + further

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
        return curved or smooth or self.program.link in ("exp", "sigmoid", "logistic", "softmax")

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


def small_layout(program: Program, quantised: Quantised) -> CLayout:
    part = small_tables(program, quantised)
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
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=literal, quoted=quoted)
    return environment
