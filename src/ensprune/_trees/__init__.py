"""The one form that every library's trees are read into, and written from."""

from ensprune._trees.flat import FlatTrees, Link, apply_link
from ensprune._trees.sparse import Rows, SparseRows, as_dense

__all__ = ["FlatTrees", "Link", "Rows", "SparseRows", "apply_link", "as_dense"]
