"""How each rule weighs the members, given how they did on a row's neighbours.

Every function returns whole-number weights of shape (rows, members). A row of zeros means that no
member qualifies.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ensprune._utils.arrays import Array, Indices

_SIMILAR = 0.7  # MCB keeps a neighbour on which more than this share of members answer the same.


@dataclass(frozen=True)
class Record:
    """How the members did on the validation rows."""

    labels: Array  # (validation rows, members)
    hits: Array  # the same shape: 1 where the member is right, else 0
    y: Array
    n_classes: int


@dataclass(frozen=True)
class Regions:
    """Some rows to predict, each with its region of competence."""

    record: Record
    labels: Array  # (rows, members)
    neighbours: Indices  # (rows, k), nearest first

    @property
    def k(self) -> int:
        """The number of neighbours in a region."""
        return int(self.neighbours.shape[1])

    def hits(self) -> Iterator[Array]:
        """Yield which members are right on each row's nearest neighbour, then on the next."""
        return (self.record.hits.take(neighbour, axis=0) for neighbour in self.neighbours.T)

    def counter(self) -> Array:
        """Return zeros for each row and member, in the smallest type that can count to k."""
        return np.zeros(self.labels.shape, np.min_scalar_type(self.k))


def hit_counts(regions: Regions) -> Array:
    """Count each member's right answers in the region. These are KNORA-U's weights."""
    counts = regions.counter()
    for hits in regions.hits():
        counts += hits
    return counts


def ola(regions: Regions) -> Array:
    """Overall local accuracy."""
    return _best(hit_counts(regions))


def lca(regions: Regions) -> Array:
    """Local accuracy on the neighbours whose true class is the one that the member predicts."""
    labels = np.ascontiguousarray(regions.labels)
    right = regions.counter()
    asked = regions.counter()
    for neighbour, hits in zip(regions.neighbours.T, regions.hits(), strict=True):
        of_that_class = labels == regions.record.y[neighbour, None]
        asked += of_that_class
        right += hits & of_that_class
    return _best(np.divide(right, np.maximum(asked, 1), dtype=np.float32))


def rank(regions: Regions) -> Array:
    """The longest run of right answers."""
    return _best(_runs(regions))


def mcb(regions: Regions) -> Array:
    """Local accuracy on the neighbours that the members treat like the row, or else on all."""
    labels = np.ascontiguousarray(regions.labels)
    n_members = labels.shape[1]
    similar = np.empty(regions.neighbours.T.shape, bool)
    for position, neighbour in enumerate(regions.neighbours.T):
        same = regions.record.labels.take(neighbour, axis=0) == labels
        agreeing = same.view(np.uint8).sum(axis=1, dtype=np.min_scalar_type(n_members))
        similar[position] = agreeing / n_members > _SIMILAR
    similar[:, ~similar.any(axis=0)] = True
    counts = regions.counter()
    for kept, hits in zip(similar, regions.hits(), strict=True):
        counts += hits & kept[:, None]
    return _best(counts)


def knora_e(regions: Regions) -> Array:
    """Shrinking the region until some member is right on all of it leaves the longest runs."""
    runs = _runs(regions)
    return np.asarray(runs == runs.max(axis=1, keepdims=True)).view(np.uint8)


def des_p(regions: Regions) -> Array:
    """The members that beat a random guess in the region."""
    by_chance = regions.k // regions.record.n_classes
    return (hit_counts(regions) > by_chance).view(np.uint8)


def _runs(regions: Regions) -> Array:
    """Count right answers from the nearest neighbour outwards, up to the first mistake."""
    runs = regions.counter()
    unbroken = np.ones(runs.shape, np.uint8)
    for hits in regions.hits():
        unbroken &= hits
        runs += unbroken
    return runs


def _best(competence: Array) -> Array:
    """Give all the weight to the most competent member; of equals, to the first."""
    weights = np.zeros(competence.shape, np.uint8)
    weights[np.arange(len(weights)), competence.argmax(axis=1)] = 1
    return weights
