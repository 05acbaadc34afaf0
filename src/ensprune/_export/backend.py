"""What a target supplies: its suffixes, a renderer and a runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ensprune._export.program import Program
from ensprune._table import Table
from ensprune._utils.arrays import Array, Floats

Code = TypeVar("Code")


class Approximation(Protocol):
    """A Program after a backend has rounded it."""

    def predict(self, rows: Array) -> Floats:
        """Work out in NumPy what the code answers on (rows, inputs)."""


@dataclass(frozen=True)
class Rendered(Generic[Code]):
    """A Program, written out."""

    code: Code  # what Python's user is given
    files: list[bytes]  # the main one, and then one for each of the backend's `companions`
    approximation: Approximation | None = None  # what the code computes, if the backend rounded it
    remark: str = ""  # for a command to print
    summary: dict[str, Any] = field(default_factory=dict)  # for its JSON


class Replies(NamedTuple):
    """What an export gave for some of a table's rows."""

    rows: slice | Array
    answers: Array  # (rows, classes) probabilities, or (rows,) values
    labels: Array | None = None  # (rows,) for a classifier


# Runs an export on tables of the user's columns. Each has replies for each way through the code.
Runner = Callable[[Sequence[Table]], Iterable[Iterable[Replies]]]


class Backend(ABC, Generic[Code]):
    """One target of an export. Its class attributes say how a model is lowered for it."""

    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]  # of the outputs that pick it
    companions: ClassVar[tuple[str, ...]] = ()  # the suffixes of files that are written beside it
    options: ClassVar[tuple[str, ...]] = ()  # its keywords that commands have flags for
    precision: ClassVar[type] = np.float64  # of the numbers that it takes
    missing_text: ClassVar[str | None] = None  # a string that it must read as missing
    has_one_null: ClassVar[bool] = True  # It cannot tell None from NaN among text.
    refuses_unseen: ClassVar[bool] = False  # It raises an error at `Program.refusals`.
    runs_steps: ClassVar[bool] = False  # It runs `Program.unfolded`.
    # It takes `Feature.values`. Otherwise each split on an encoded column gets a set of categories.
    looks_up_values: ClassVar[bool] = False

    @classmethod
    def for_file(cls, path: Path, **options: Any) -> Self:
        """Make the backend that writes a command's output."""
        return cls(**options)

    @abstractmethod
    def render(self, program: Program, sample: Table) -> Rendered[Code]:
        """Write a Program, or say why it cannot be written."""

    @abstractmethod
    def runner(self, rendered: Rendered[Code], program: Program) -> Runner | None:
        """Load what was written. None means that this machine cannot run it."""
