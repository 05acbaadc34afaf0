"""What the reader and writer of one library's trees provides."""

from abc import ABC, abstractmethod
from typing import Any

from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array


class TreeAdapter(ABC):
    """One fitted tree ensemble, without its wrappers. No method changes the user's model."""

    trees: FlatTrees
    classes: Array | None  # None for regression
    # The scores estimate the target's mean, or class probabilities, so y itself can refit them.
    # A quantile or an absolute-error model can only be imitated.
    fits_mean: bool = True
    # The trees are averaged, as in a forest, and neither boosted nor refitted together.
    averaged: bool = False

    @abstractmethod
    def __init__(self, model: Any) -> None:
        """Read the model, or refuse by name what cannot be represented."""

    @abstractmethod
    def encode(self, X: Any) -> Array:
        """Check X as the model does, and return the C-ordered floats that `trees` route.

        Categories become codes, and whatever the model treats as missing becomes NaN.
        """

    @abstractmethod
    def build(self, trees: FlatTrees) -> Any:
        """Write a cut and refitted `self.trees` with the parent library's own classes.

        Any trees may be gone, even all, and `base` and the values are new. The link is the same,
        except that "mean" may have become "logistic" (two classes) or "softmax".
        """

    def count_nodes(self, trees: FlatTrees) -> int:
        """Count the nodes of `build(trees)`, with any one-leaf trees that the library needs."""
        return max(trees.n_nodes, 1)

    @abstractmethod
    def output(self, model: Any, X: Any) -> Array:
        """Ask the parent, or a built model, for (rows, classes) probabilities or (rows,) values."""
