"""The limits on a compressed model's size, and the loss allowed."""

from dataclasses import dataclass
from typing import Any

from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.tree_model import TreeModel
from ensprune._adapters.wrappers import unwrap
from ensprune._trees import FlatTrees
from ensprune._utils.errors import InputError, muted_warnings
from ensprune._utils.parameters import check_count, check_number
from ensprune._utils.threads import LIBRARY_CALLS


@dataclass(frozen=True)
class Budget:
    """Hard limits on size, and the loss allowed. Any may be absent."""

    max_nodes: int | None = None
    max_bytes: int | None = None
    tolerance: float | None = None
    max_flash: int | None = None  # which flash.py measures

    def check(self, validated: bool) -> None:
        """Refuse a budget that makes no sense, before anything is read."""
        if self == Budget():
            raise InputError(
                "compress needs a budget. Give max_nodes, max_bytes, max_flash or `tolerance`."
            )
        if self.max_nodes is not None:
            check_count("max_nodes", self.max_nodes, 1)
        if self.max_bytes is not None:
            check_number("max_bytes", self.max_bytes, 1)
        if self.max_flash is not None:
            check_number("max_flash", self.max_flash, 1)
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, 0)
            if not validated:
                raise InputError(
                    "tolerance needs rows that the model was not trained on, since a score on its "
                    "training rows says nothing of the loss. Give validation=(X_val, y_val)."
                )

    def check_possible(self, writer: TreeModel, constant: FlatTrees) -> None:
        """Refuse limits that even a model without splits would exceed."""
        if self.max_nodes is not None and self.max_nodes < (needed := writer.count_nodes(constant)):
            raise InputError(
                f"max_nodes is {self.max_nodes}, but the smallest model possible has {needed} "
                "nodes: a leaf for each class. Raise max_nodes."
            )
        if self.max_bytes is not None and self.max_bytes < (needed := _bytes(writer, constant)):
            raise InputError(
                f"max_bytes is {self.max_bytes:,}, but the smallest model possible, which has "
                f"no splits, takes {needed} bytes with any steps before it. Raise max_bytes."
            )

    def admits(self, model: Any) -> bool:
        """Whether a model is within the hard limits."""
        if self.max_flash is not None:  # Its leaves would have to be rounded already.
            return False
        if self.max_nodes is not None and stored_nodes(model) > self.max_nodes:
            return False
        return self.max_bytes is None or pickled_size(model) <= self.max_bytes

    def shares(self, writer: TreeModel, trees: FlatTrees) -> list[float]:
        """Return the share of each limit that trees would take, once they are written."""
        shares = []
        if self.max_nodes is not None:
            shares.append(writer.count_nodes(trees) / self.max_nodes)
        if self.max_bytes is not None:
            shares.append(_bytes(writer, trees) / self.max_bytes)
        return shares


def _bytes(writer: TreeModel, trees: FlatTrees) -> int:
    with LIBRARY_CALLS, muted_warnings():  # The last build gives any warning, once.
        return pickled_size(writer.build(trees))


def stored_nodes(model: Any) -> int:
    """Count the nodes that a tree ensemble holds."""
    return n_nodes(unwrap(model).final) or 0
