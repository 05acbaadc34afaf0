"""The one greedy loop. A method supplies an objective, and this does the searching."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Protocol

import numpy as np

from ensprune._utils.arrays import Array, Floats, Indices, best, tie_margin


class Objective(Protocol):
    """The worth of a subset that changes a member at a time. It starts empty; higher is better.

    An objective may also offer `ceilings(candidates)`: cheap upper bounds on the worth after
    adding each. The search then scores only the candidates that could still win.
    """

    def update(self, member: int, step: int) -> None:
        """Add a member (step 1) or remove it (step -1)."""

    def scores(self, candidates: Indices, step: int) -> Floats:
        """Return the worth after adding, or removing, each candidate alone."""


def allowed(mass: float, changes: Floats, step: int) -> Array:
    """Mark the changes to a subset's weight that deserve a score; the others get -inf.

    A subset needs some weight. And adding a member of weight 0 must not win by changing nothing.
    """
    return changes > 0 if step > 0 else mass + changes > 0


def fork(objective: Objective) -> Objective:
    """Copy an objective whose state is numbers and writeable arrays. The rest is shared."""
    twin = copy(objective)
    for name, value in vars(objective).items():
        if isinstance(value, np.ndarray) and value.flags.writeable:
            setattr(twin, name, value.copy())
    return twin


def best_addition(objective: Objective, candidates: Indices) -> tuple[int, float]:
    """Return the best candidate to add, the first listed of any tied, and the worth with it."""
    if hasattr(objective, "ceilings") and len(candidates) > 1:
        ceilings = objective.ceilings(candidates)
        floor = objective.scores(candidates[[ceilings.argmax()]], 1)[0]
        candidates = candidates[ceilings >= floor - 2 * tie_margin(floor)]
        if len(candidates) == 1:
            return int(candidates[0]), float(floor)
    scores = objective.scores(candidates, 1)
    winner = best(scores)
    return int(candidates[winner]), float(scores[winner])


def grow(
    objective: Objective, n_members: int, start: Sequence[int] = (), last: Sequence[int] = ()
) -> Iterator[int]:
    """Yield `start`, then the unused member that scores best until none is left, then `last`."""
    unused = np.ones(n_members, bool)
    unused[list(last)] = False
    for turn in range(n_members - len(last)):
        if turn < len(start):
            member = start[turn]
        else:
            member, _ = best_addition(objective, np.flatnonzero(unused))
        yield member
        unused[member] = False
        objective.update(member, 1)
    yield from last


def shrink(objective: Objective, n_members: int, last: Sequence[int] = ()) -> list[int]:
    """Drop the member that is least missed, again and again. List the longest survivor first.

    Those in `last` take no part, and end the list.
    """
    left = [member for member in range(n_members) if member not in last]
    for member in left:
        objective.update(member, 1)
    dropped = []
    while len(left) > 1:
        dropped.append(left.pop(best(objective.scores(np.array(left), -1))))
        objective.update(dropped[-1], -1)
    return [*left, *reversed(dropped), *last]


def backfit(empty: Objective, n_members: int, size: int, afresh: bool) -> list[int]:
    """Add the best member, then swap members for unused ones while that gains; up to `size`.

    `afresh` sums the objective anew after a swap, for the reason that `Rebuilt` gives.
    """
    objective = fork(empty)
    unused = np.arange(n_members)
    chosen: list[int] = []
    for _ in range(size):
        member, worth = best_addition(objective, unused)
        chosen.append(member)
        unused = unused[unused != member]
        objective.update(member, 1)
        # The latest arrival is already the best for its place, so only the others need a trial.
        place = 0
        settled = 1
        while settled < len(chosen) and len(unused):
            without = fork(objective)
            without.update(chosen[place], -1)
            if swap := _better_addition(without, unused, worth):
                member, worth = swap
                unused = np.sort(np.where(unused == member, chosen[place], unused))
                chosen[place] = member
                settled = 0
                without.update(member, 1)
                objective = _filled(empty, chosen) if afresh else without
            place = (place + 1) % len(chosen)
            settled = settled + 1
    return chosen


def _better_addition(
    objective: Objective, candidates: Indices, worth: float
) -> tuple[int, float] | None:
    """Like `best_addition`, but None unless it strictly beats `worth`."""
    bar = worth + tie_margin(worth)
    if hasattr(objective, "ceilings"):
        candidates = candidates[objective.ceilings(candidates) > bar]
        if not len(candidates):
            return None
    scores = objective.scores(candidates, 1)
    winner = best(scores)
    return (int(candidates[winner]), float(scores[winner])) if scores[winner] > bar else None


def _filled(empty: Objective, members: Sequence[int]) -> Objective:
    objective = fork(empty)
    for member in members:
        objective.update(member, 1)
    return objective


class Rebuilt:
    """An objective summed afresh after each removal.

    Subtracting a member with huge errors, or a huge weight, leaves rounding that swamps the rest.
    """

    def __init__(self, empty: Objective) -> None:
        self._empty = empty
        self._current = fork(empty)
        self._members: list[int] = []

    def update(self, member: int, step: int) -> None:
        if step > 0:
            self._members.append(member)
            self._current.update(member, 1)
        else:
            self._members.remove(member)
            self._current = _filled(self._empty, self._members)

    def scores(self, candidates: Indices, step: int) -> Floats:
        return self._current.scores(candidates, step)


def prefix_scores(objective: Objective, order: Sequence[int]) -> Floats:
    """Return the worth of the first member, the first two, and so on."""
    scores = np.empty(len(order))
    for turn, member in enumerate(order):
        scores[turn] = objective.scores(np.array([member]), 1)[0]
        objective.update(member, 1)
    return scores
