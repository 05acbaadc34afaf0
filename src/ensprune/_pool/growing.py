"""The joint predictions of ever larger subsets, on rows that must score them fairly."""

from collections.abc import Iterator, Sequence

import numpy as np

from ensprune._pool.pool import Pool, add_member, output_shape, own_weights
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Floats, Indices


def joint_predictions(
    pool: Pool, path: Sequence[Selection], order: Indices | None = None
) -> Iterator[Floats]:
    """Yield the joint prediction of each selection on the path.

    On training rows only about 37% of a subset may vote on a row, so it would score as a smaller
    one. There, each member that saw the row is replaced by the next in `order` that did not, which
    restores the size at the price of slightly worse members.
    """
    if pool.bag_counts is None:
        return _held_out(pool, path)
    ahead = path[-1].indices if order is None else order
    everyone = np.concatenate([ahead, np.setdiff1d(np.arange(pool.n_members), ahead)])
    return _out_of_bag(pool, [len(selection) for selection in path], everyone)


def _held_out(pool: Pool, path: Sequence[Selection]) -> Iterator[Floats]:
    total, inside, weights = np.zeros(output_shape(pool)), np.empty(0, np.intp), own_weights(pool)
    for selection in path:
        extends = np.array_equal(selection.indices[: len(inside)], inside)
        if selection.weighted or not extends or not weights[selection.indices].any():
            yield pool.combine(selection)
            continue
        for member in selection.indices[len(inside) :]:
            add_member(total, pool, member, weights[member])
        inside = selection.indices
        yield total / weights[inside].sum()


def _out_of_bag(pool: Pool, sizes: Sequence[int], order: Indices) -> Iterator[Floats]:
    assert pool.bag_counts is not None
    total, mass, weights = np.zeros(output_shape(pool)), np.zeros(pool.n_rows), own_weights(pool)
    unseen, rows = np.ascontiguousarray((pool.bag_counts[order] == 0).T), np.arange(pool.n_rows)
    for size, before in zip(sizes, [0, *sizes], strict=False):
        for _ in range(before, size):
            position = unseen.argmax(axis=1)
            share = weights[order[position]] * unseen[rows, position]
            if not share.any():
                break
            add_member(total, pool, order[position], share)
            mass += share
            unseen[rows, position] = False
        yield (total.T / np.where(mass > 0, mass, 1)).T
