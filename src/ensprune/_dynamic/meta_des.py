"""META-DES: a naive Bayes classifier that tells whether a member will be right on a row."""

from collections.abc import Iterator

import numpy as np

from ensprune._dynamic.competence import Regions, hit_counts
from ensprune._pool.pool import Pool
from ensprune._utils.arrays import Array, Indices

OUTPUT_NEIGHBOURS = 5
_TENTHS = np.linspace(0.1, 1, 10)


class MetaClassifier:
    """Multinomial naive Bayes, with one example for each validation row and member.

    Its log odds are linear in the meta-features, so it takes those one at a time, and the table of
    rows × members × meta-features is never built.
    """

    def __init__(self, pool: Pool, regions: Regions, output_neighbours: Indices) -> None:
        """Learn from the validation rows, none of which may be its own neighbour."""
        self._support = _tenths(_probability_of(pool, pool.y[None]))
        right = regions.record.hits.astype(bool)
        totals = np.array(
            [
                (feature[~right].sum(), feature[right].sum())
                for feature in self._meta_features(pool, regions, output_neighbours)
            ]
        )
        smoothed = totals + 1.0
        log_shares = np.log(smoothed / smoothed.sum(axis=0))
        self._coefficients = log_shares[:, 1] - log_shares[:, 0]
        with np.errstate(divide="ignore"):  # Members that are always right have infinite odds.
            self._prior = np.log(right.sum()) - np.log((~right).sum())

    def competent(self, pool: Pool, regions: Regions, output_neighbours: Indices) -> Array:
        """Mark, as (rows, members), where a right answer is likelier than a wrong one."""
        log_odds = np.full(regions.labels.shape, self._prior)
        features = self._meta_features(pool, regions, output_neighbours)
        for coefficient, feature in zip(self._coefficients, features, strict=True):
            log_odds += np.multiply(feature, coefficient, dtype=float)
        return (log_odds > 0).view(np.uint8)

    def _meta_features(
        self, pool: Pool, regions: Regions, output_neighbours: Indices
    ) -> Iterator[Array]:
        """Yield each meta-feature as (rows, members), in tenths from 0 to 10."""
        for hits in regions.hits():
            yield 10 * hits
        for neighbour in regions.neighbours.T:
            yield self._support.take(neighbour, axis=0)
        local_accuracy = _tenths(np.arange(regions.k + 1) / regions.k)
        yield local_accuracy[hit_counts(regions)]
        for neighbour in output_neighbours.T:
            yield 10 * regions.record.hits.take(neighbour, axis=0)
        yield _tenths(_probability_of(pool, pool.labels))


def _probability_of(pool: Pool, codes: Array) -> Array:
    """Return the probability, as (rows, members), that each member gives to a class."""
    if pool.kind == "labels":
        return np.asarray(pool.labels == codes).T
    return np.take_along_axis(pool.block(), codes[..., None], axis=2)[..., 0].T


def _tenths(shares: Array) -> Array:
    return np.ascontiguousarray(np.digitize(shares, _TENTHS), np.uint8)
