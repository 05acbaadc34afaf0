"""A network together with the way in which encoded rows become its inputs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ensprune._network import Network
from ensprune._trees import Rows, dense_columns
from ensprune._utils.arrays import Array, Floats

INPUT_LIMIT = 8  # A scaled number is clipped to this, either way.

InputKind = Literal["numbers", "missing", "categories", "effects"]
INPUT_KINDS: tuple[InputKind, ...] = ("numbers", "missing", "categories", "effects")


class NetworkInput(NamedTuple):
    """One input, which is read from one encoded column."""

    kind: InputKind
    column: int
    centre: float = 0.0  # of a number, which is also what a missing one becomes
    scale: float = 1.0
    code: int = 0  # the category for which the input is 1
    effects: tuple[float, ...] = ()  # the input for each code of a column with many

    def read(self, values: Array) -> Array:
        """Turn (rows,) values into inputs. An infinity may stand for a missing value."""
        known = np.isfinite(values)
        if self.kind == "numbers":
            scaled = (values.astype(float) - self.centre) * self.scale
            return np.where(known, scaled.clip(-INPUT_LIMIT, INPUT_LIMIT), 0)
        if self.kind == "effects":
            known &= (values >= 0) & (values < len(self.effects))
            return np.append(self.effects, 0)[np.where(known, values, -1).astype(np.intp)]
        return np.asarray(~known if self.kind == "missing" else values == self.code)


def read_inputs(inputs: list[NetworkInput], rows: Rows) -> Array:
    """Return (rows, inputs) in single precision."""
    columns, places = np.unique([one.column for one in inputs], return_inverse=True)
    values = dense_columns(rows, columns)
    table = np.empty((len(inputs), len(rows)), np.float32)
    for j, (one, place) in enumerate(zip(inputs, places, strict=True)):
        table[j] = one.read(values[place])
    return np.ascontiguousarray(table.T)


@dataclass(frozen=True, eq=False)
class FedNetwork:
    """Answers on encoded rows, as flat trees do."""

    inputs: list[NetworkInput]
    network: Network

    @property
    def n_nodes(self) -> int:
        return self.network.n_nodes

    def predict(self, rows: Rows) -> Floats:
        """Return (rows, classes) probabilities, or (rows,) values."""
        return self.network.predict(read_inputs(self.inputs, rows)).astype(float)
