"""A tree model with its writer, for tests that hold rows as a user would."""

from ensprune._adapters.tree_model import open_trees
from ensprune._adapters.writer import Writer
from ensprune._table import Table


class Opened:
    def __init__(self, model):
        self.parent = open_trees(model)
        self.trees = self.parent.trees
        self.promises = self.parent.promises
        self.classes = self.parent.task.classes
        self.writer = Writer(self.parent.wrappers, self.parent.inner.builder())
        self.build = self.writer.build
        self.count_nodes = self.writer.count_nodes

    def encode(self, X):
        return self.parent.encode(Table.of(X))

    def output(self, model, X):
        return self.parent.output(model, Table.of(X))

    def verify(self, model, trees, X):
        self.writer.verify(model, trees, Table.of(X))

    def likely_misreading(self, X):
        return self.parent.likely_misreading(Table.of(X))
