"""Each kind of limit on a result: how much of it a model uses, and how it shapes the search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.network import FedNetwork
from ensprune._adapters.sklearn.mlp import NetworkWriter
from ensprune._adapters.wrappers import unwrap
from ensprune._adapters.writer import Writer
from ensprune._compress.path import Plan, Round
from ensprune._compress.problem import Problem
from ensprune._compress.rows import GivenRows
from ensprune._export.c.devices import Device
from ensprune._report.findings import Costs
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._utils.errors import InputError, muted_warnings
from ensprune._utils.parameters import check_count, check_number
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS, Workers

Meter = Callable[[FlatTrees], int]  # how much of a limit trees will use, once they are written


class NoRoomError(InputError):
    """Not even the smallest student of some form is within a limit."""


class LimitContext(NamedTuple):
    """What a limit may use of a run."""

    writer: Writer
    sample: Table  # some training rows, as the user gave them
    training: GivenRows
    rng: np.random.Generator
    workers: Workers
    rounds_of: Callable[[Problem], list[Round] | None]  # that earlier paths from `rng` worked out


@dataclass(frozen=True)
class Limit(ABC):
    """At most `amount` of something."""

    amount: int
    keyword: ClassVar[str]  # of `compress`
    unit: ClassVar[str]  # follows a number in a message
    rounds_weights: ClassVar[bool] = False  # of a network, to 8 bits

    @classmethod
    def of(cls, amount: int, device: Device) -> Self:
        """Read an amount that a user gave, for a model that is to run on some device."""
        return cls(amount)

    def check(self) -> None:
        """Refuse an amount that makes no sense."""
        check_number(self.keyword, self.amount, 1)

    @abstractmethod
    def admits(self, model: Any) -> bool:
        """Whether a fitted model, such as the parent, could be returned as it is."""

    @abstractmethod
    def meter(self, context: LimitContext) -> Meter:
        """Prepare to measure a student's trees, which a run does dozens of times."""

    @abstractmethod
    def used_by_network(self, student: FedNetwork, writer: NetworkWriter, sample: Table) -> int:
        """Measure a network, once it is written. Its shape alone decides that."""

    def shape(self, plan: Plan, context: LimitContext) -> Plan:
        """Change what the student may choose from, or how its trees are finished."""
        return plan

    def add_costs(self, costs: Costs, model: Any, sample: Table) -> Costs:
        """Add to what a report says of the result's size and speed."""
        return costs

    def check_room(self, needed: int, network: bool = False) -> None:
        """Refuse an amount under what the smallest trees, or the smallest network, need."""
        if self.amount < needed:
            name = parameter(self.keyword)
            smallest = "reads one input" if network else "has no splits"
            raise NoRoomError(
                f"{name} is {self.amount:,}, but the smallest model possible, which {smallest}, "
                f"takes {needed} {self.unit}. Raise {name}."
            )


class MaxNodes(Limit):
    """Splits and leaves, or weights and biases."""

    keyword = "max_nodes"
    unit = "nodes"

    def check(self) -> None:
        check_count(self.keyword, self.amount, 1)

    def admits(self, model: Any) -> bool:
        return stored_nodes(model) <= self.amount

    def meter(self, context: LimitContext) -> Meter:
        return context.writer.count_nodes

    def used_by_network(self, student: FedNetwork, writer: NetworkWriter, sample: Table) -> int:
        return student.n_nodes


class MaxBytes(Limit):
    """The size of the pickle."""

    keyword = "max_bytes"
    unit = "bytes with any steps before it"

    def admits(self, model: Any) -> bool:
        return pickled_size(model) <= self.amount

    def meter(self, context: LimitContext) -> Meter:
        return measuring_built(context.writer, pickled_size)

    def used_by_network(self, student: FedNetwork, writer: NetworkWriter, sample: Table) -> int:
        return pickled_size(writer.build(student))

    def shape(self, plan: Plan, context: LimitContext) -> Plan:
        # Where a library stores numbers as text, even the nodes' covers count towards the bytes.
        return replace(plan, finishers=(*plan.finishers, context.training.covering))


def measuring_built(writer: Writer, measure: Callable[[Any], int]) -> Meter:
    """Make a meter of a function that measures the model which trees are built into."""

    def meter(trees: FlatTrees) -> int:
        with LIBRARY_CALLS, muted_warnings():  # The last build gives any warning, once.
            return measure(writer.build(trees))

    return meter


def stored_nodes(model: Any) -> int:
    """Count the nodes that a tree ensemble or a network holds."""
    return n_nodes(unwrap(model).final) or 0
