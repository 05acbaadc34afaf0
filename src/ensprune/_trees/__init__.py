"""The one form that every library's trees are read into, and written from."""

from ensprune._trees.flat import FlatTrees
from ensprune._trees.sparse import Rows, SparseRows, as_dense, dense_columns

__all__ = ["FlatTrees", "Rows", "SparseRows", "as_dense", "dense_columns"]
