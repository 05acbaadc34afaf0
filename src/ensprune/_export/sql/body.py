"""The scores of trees or of a network, as expressions over the features. Feature j is xj."""

from collections.abc import Iterator

import numpy as np

from ensprune._export.branches import Branches, Test
from ensprune._export.sql.dialects import Dialect
from ensprune._export.sql.features import FeatureWriter
from ensprune._network import Network
from ensprune._utils.errors import UnsupportedError

# SQLite's parser holds 100 symbols, of which a nested CASE takes 6, and allows a depth of 1,000.
_MOST_NESTED = 9
_MOST_TERMS = 40
_MOST_CONDITIONS = 200
# PostgreSQL raises an error if a product underflows, as one with a dead unit's weight may.
_NEGLIGIBLE = 1e-100


def summed(terms: list[str], separator: str = " + ") -> str:
    """Add terms in bracketed groups, so that the depth of the expression stays small."""
    while len(terms) > _MOST_TERMS:
        groups = (terms[at : at + _MOST_TERMS] for at in range(0, len(terms), _MOST_TERMS))
        terms = [f"({separator.join(group)})" for group in groups]
    return separator.join(terms)


def network_steps(network: Network, dialect: Dialect) -> Iterator[dict[str, str]]:
    """Yield each layer's units, which read those of the layer before. The last are the scores."""
    names = [f"x{j}" for j in range(len(network.layers[0].weights))]
    for depth, (weights, biases) in enumerate(network.layers):
        is_last = depth + 1 == len(network.layers)
        units = {}
        for k, bias in enumerate(biases):
            used = np.flatnonzero(np.abs(weights[:, k]) > _NEGLIGIBLE)
            products = [f"{dialect.number(weights[j, k])} * {names[j]}" for j in used]
            total = summed([dialect.typed(bias), *products])
            if is_last:
                units[f"s{k}"] = total
            elif network.activation == "relu":
                units[f"h{depth}_{k}"] = dialect.clipped(total, low=0.0)
            else:
                units[f"h{depth}_{k}"] = f"TANH({total})"
        names = list(units)
        yield units


class TreeWriter:
    """Writes a CASE for each tree and each score that it adds to."""

    def __init__(self, branches: Branches, features: FeatureWriter, dialect: Dialect) -> None:
        self._branches = branches
        self._features = features
        self._dialect = dialect

    def scores(self) -> dict[str, str]:
        trees = self._branches.trees
        terms = [[self._dialect.typed(base)] for base in trees.base]
        for k in range(trees.value.shape[1]):
            # A full-grown tree gives most classes 0 in whole subtrees, which need no tests.
            values = trees.value[:, k] * trees.is_leaf
            empty = set(np.flatnonzero(trees.summed_up(np.abs(values)) == 0).tolist())
            leaves = values.tolist()
            for root, first in zip(trees.starts[:-1].tolist(), trees.column, strict=True):
                if root not in empty:
                    terms[first + k].append(self._case(root, leaves, empty, _MOST_NESTED))
        return {f"s{k}": summed(own, "\n      + ") for k, own in enumerate(terms)}

    def _case(self, node: int, values: list[float], empty: set[int], room: int) -> str:
        whens, last = self._whens(node, values, empty, room, [])
        return f"CASE {' '.join(whens)} ELSE {self._dialect.typed(values[last])} END"

    def _whens(
        self, node: int, values: list[float], empty: set[int], room: int, above: list[str]
    ) -> tuple[list[str], int]:
        """Return a chain's WHENs and its last leaf. With no room to nest, AND joins tests."""
        if len(above) > _MOST_CONDITIONS:
            raise UnsupportedError("Its trees are too deep for SQL. Compress the model first.")
        cases, last = self._branches.chain(node, ends=empty)
        whens = []
        for test, then in cases:
            tests = [*above, self._test(test)]
            if self._branches.is_leaf(then) or then in empty:
                result = self._dialect.number(values[then])
            elif room:
                result = self._case(then, values, empty, room - 1)
            else:
                inner, leaf = self._whens(then, values, empty, room, tests)
                whens += inner
                result = self._dialect.number(values[leaf])
            whens.append(f"WHEN {' AND '.join(tests)} THEN {result}")
        return whens, last

    def _test(self, test: Test) -> str:
        name = f"x{test.slot}"
        if test.relation == "in":
            return self._features.among(self._branches.slots[test.slot], name, test.codes)
        return f"{name} {test.relation} {self._dialect.exact(test.threshold)}"
