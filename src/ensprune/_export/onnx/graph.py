"""Assemble an ONNX graph, and follow a table's columns through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ensprune._utils.errors import UnsupportedError, listing

OPSETS = {"": 19, "ai.onnx.ml": 4}
_IR_VERSION = 9
MISSING_TEXT = ""  # A string tensor has no NaN.
TEXT = np.dtype(object)


@dataclass(frozen=True)
class GraphColumn:
    """One column of a (rows, width) tensor."""

    tensor: str
    position: int
    width: int
    dtype: np.dtype[Any]
    missing_is_none: bool = False  # MISSING_TEXT stands for None here, and not for NaN

    @property
    def is_text(self) -> bool:
        return self.dtype == TEXT


GraphColumns = list[GraphColumn]


def columns_of(tensor: str, width: int, dtype: Any = np.float64) -> GraphColumns:
    """List every column of a tensor."""
    return [GraphColumn(tensor, position, width, np.dtype(dtype)) for position in range(width)]


@dataclass
class Graph:
    """The nodes so far. A method that adds one returns the name of its result."""

    prefix: str = "_"  # begins the names that we make up
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    outputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    numbers: "count[int]" = field(default_factory=count)

    def name(self, hint: str) -> str:
        return f"{self.prefix}{hint}_{next(self.numbers)}"

    def input(self, name: str, width: int, dtype: Any) -> GraphColumns:
        self.inputs.append(helper.make_tensor_value_info(name, _type(dtype), ["rows", width]))
        return columns_of(name, width, dtype)

    def output(self, name: str, tensor: str, dtype: Any, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _type(dtype), ["rows", *shape]))

    def add(self, operator: str, *inputs: Any, title: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a tensor's name becomes a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = self.name(title or operator)
        domain = "ai.onnx.ml" if operator in ("LabelEncoder", "TreeEnsembleRegressor") else ""
        self.nodes.append(
            helper.make_node(operator, names, [result], result, domain=domain, **attributes)
        )
        return result

    def cast(self, tensor: str, dtype: Any) -> str:
        return self.add("Cast", tensor, to=_type(dtype))

    def matrix(self, columns: Sequence[GraphColumn], dtype: Any = np.float64) -> str:
        """Put columns side by side in one tensor."""
        parts = []
        for tensor, group in groupby(columns, lambda column: column.tensor):
            run = list(group)
            if run[0].is_text and dtype != TEXT:
                raise UnsupportedError("it is given text where it needs numbers")
            positions = [column.position for column in run]
            if positions != list(range(run[0].width)):
                tensor = self.add("Gather", tensor, np.array(positions, np.int64), axis=1)
            parts.append(tensor if run[0].dtype == dtype else self.cast(tensor, dtype))
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=1)

    def numbered(self, column: GraphColumn, numbers: Mapping[Any, int], default: int) -> str:
        """Give each row the number of its key, as (rows, 1) integers."""
        dtype = TEXT if column.is_text else np.dtype(np.float64)
        keys = [str(key) if column.is_text else key for key in numbers]  # as for an interval
        if len(set(keys)) < len(keys):
            raise UnsupportedError(f"Two of the categories {listing(keys, 4)} are spelt alike.")
        return self.add(
            "LabelEncoder",
            self.matrix([column], dtype),
            keys_tensor=numpy_helper.from_array(np.array(keys, dtype)),
            values_tensor=numpy_helper.from_array(np.array(list(numbers.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def join(self, other: onnx.ModelProto, tensor: str) -> str:
        """Feed a tensor to another model with one input, and return its first output."""
        inner = onnx.compose.add_prefix(other, self.name("step") + "_").graph
        self.nodes += [helper.make_node("Identity", [tensor], [inner.input[0].name]), *inner.node]
        self.constants += inner.initializer
        return str(inner.output[0].name)

    def model(self) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "trees", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="ensprune"
        )

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name("constant")))
        return str(self.constants[-1].name)


def _type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
