"""Which of the user's columns a student reads, and the limit on how many it may."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._adapters.origins import MOST_TRACED_COLUMNS, origins
from ensprune._adapters.sklearn.mlp import NetworkWriter
from ensprune._adapters.wrappers import Unwrapped
from ensprune._compress.job import Job
from ensprune._compress.limits import Limit, LimitContext, Meter
from ensprune._compress.rows import GivenRows
from ensprune._table import Table
from ensprune._trees import FlatTrees, Rows
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import muted_warnings
from ensprune._utils.parameters import check_count
from ensprune._utils.threads import LIBRARY_CALLS


class MaxInputs(Limit):
    """It is kept before the search starts, by a problem that has no other columns."""

    keyword = "max_inputs"
    unit = "columns"

    def check(self) -> None:
        check_count(self.keyword, self.amount, 1)

    def admits(self, model: Any) -> bool:
        return False  # A run drops this limit if the parent is within it.

    def meter(self, context: LimitContext) -> Meter:
        return lambda trees: 0

    def used_by_network(self, student: FedNetwork, writer: NetworkWriter, sample: Table) -> int:
        return 0


def columns_read(student: FlatTrees | FedNetwork) -> Indices:
    """List the encoded columns that a student reads."""
    if isinstance(student, FedNetwork):
        return np.unique([one.column for one in student.inputs])
    return np.unique(student.feature[student.is_split])


@dataclass(frozen=True, eq=False)
class InputTracer:
    """Finds the user's columns behind encoded ones, and remembers them."""

    job: Job
    table: Table
    shared: Unwrapped  # any steps between `table` and the job, which is then one of several outputs
    training: GivenRows
    known: dict[int, set[int]]

    def origins(self, columns: Indices) -> dict[int, set[int]]:
        """Map encoded columns to positions in X."""
        new = np.setdiff1d(columns, list(self.known)).astype(np.intp)
        if len(new):
            self.known.update(self._traced(new))
        return {column: self.known[column] for column in columns.tolist()}

    def positions(self, columns: Indices) -> list[int]:
        """List the positions in X that some encoded columns need."""
        return sorted(set().union(*self.origins(columns).values()))

    def names(self, positions: list[int]) -> list[Any]:
        """Name some positions in X, if it has names."""
        names = self.table.names
        return [j if names is None else names[j] for j in positions]

    def _traced(self, columns: Indices) -> dict[int, set[int]]:
        parent = self.job.parent
        shape = self.table.shape
        if not parent.wrappers.steps and not self.shared.steps:
            return {column: {int(parent.inner.positions[column])} for column in columns.tolist()}
        if len(shape) == 1 or shape[1] > MOST_TRACED_COLUMNS:  # Documents are one column.
            every = set(range(shape[1] if shape[1:] else 1))
            return dict.fromkeys(columns.tolist(), every)
        table = self.table.take(self.training.positions)
        with LIBRARY_CALLS, muted_warnings():
            return origins(self._encode, table, self.training.rows, columns)

    def _encode(self, table: Table) -> Rows:
        prepared = Table.of(self.shared.transform(table.data)) if self.shared.steps else table
        return self.job.writer.encode(prepared)
