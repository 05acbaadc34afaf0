"""What one more vote, or one fewer, does to a tally."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.arrays import Array, Floats
from ensprune._utils.jit import kernel, summing_kernel


@kernel
def winners_after_vote(tally: Floats, codes: Array, weights: Floats, tie: Floats) -> Array:
    """Return (candidates, rows): the winner once each candidate adds its weight to its class."""
    n_rows, n_classes = tally.shape
    winners = np.empty(codes.shape, np.int32)
    first = np.empty(n_rows, np.int32)
    second = np.empty(n_rows, np.int32)
    for i in range(n_rows):
        scores = tally[i].copy()
        first[i] = np.argmax(scores >= scores.max() - tie[0])
        scores[first[i]] = -np.inf
        second[i] = np.argmax(scores >= scores.max() - tie[0])
    for member in range(len(codes)):
        for i in range(n_rows):
            voted = codes[member, i]
            other = second[i] if voted == first[i] else first[i]
            lead = tally[i, voted] + weights[member] - tally[i, other]
            wins = lead >= -tie[member] if voted < other else lead > tie[member]
            winners[member, i] = voted if wins or n_classes == 1 else other
    return winners


@kernel
def winners_after_mean(tally: Floats, block: NDArray[Any], weights: Floats, tie: Floats) -> Array:
    """Like `winners_after_vote`, for candidates that spread their weight over the classes."""
    n_members, n_rows, n_classes = block.shape
    winners = np.empty((n_members, n_rows), np.int32)
    for member in range(n_members):
        for i in range(n_rows):
            winner = 0
            top = -np.inf
            for label in range(n_classes):
                score = tally[i, label] + weights[member] * block[member, i, label]
                if score > top + tie[member]:
                    winner = label
                    top = score
            winners[member, i] = winner
    return winners


@kernel
def add_counts(winners: Array, y: Array, weights: Floats, hits: Floats, predicted: Floats) -> None:
    """Add, for each candidate and class, the weight of rows called so, and rightly called so."""
    for member in range(len(winners)):
        for i in range(len(y)):
            label = winners[member, i]
            predicted[member, label] += weights[i]
            hits[member, label] += weights[i] if label == y[i] else 0.0


@summing_kernel
def add_error_products(errors: Array, weights: Floats | None, gram: Floats) -> None:
    """Add the products of one-hot residuals to the lower triangle of `gram`.

    `errors` is 0 where a member is right, else its class plus 1. Two residuals have product 2 for
    the same mistake, 1 for different mistakes, and 0 otherwise. Give it under 2**15 rows.
    """
    for member in range(len(errors)):
        first = errors[member]
        for other_member in range(member + 1):
            second = errors[other_member]
            if weights is None:
                count = np.uint16(0)
                for i in range(len(first)):
                    both = (first[i] != 0) & (second[i] != 0)
                    same = both & (first[i] == second[i])
                    count = np.uint16(count + np.uint16(both) + np.uint16(same))
                gram[member, other_member] += count
            else:
                total = 0.0
                for i in range(len(first)):
                    shared = 2.0 if first[i] == second[i] else 1.0
                    total += weights[i] * shared if (first[i] != 0) & (second[i] != 0) else 0.0
                gram[member, other_member] += total
