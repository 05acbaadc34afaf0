"""What each member costs, and a choice of members under a limit on the sum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ensprune._pool import validation
from ensprune._pool.selection import Selection
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, listing
from ensprune._utils.parameters import check_number
from ensprune._utils.spelling import parameter
from ensprune.methods._choice import Choice
from ensprune.methods._costs import WithinCost, searches_by_cost, within


def read_costs(costs: Any, max_cost: float | None, names: Sequence[str]) -> Floats | None:
    """Return a cost for each member, from a sequence or from a mapping by name."""
    if costs is None:
        if max_cost is not None:
            raise InputError(
                f"{parameter('max_cost')} needs {parameter('costs')}: what each member costs, "
                "in the same unit."
            )
        return None
    if isinstance(costs, Mapping) or _is_labelled_series(costs, names):
        by_name = {str(name): cost for name, cost in costs.items()}
        if missing := [name for name in names if name not in by_name]:
            raise InputError(f"There is no cost for {listing(missing)}. Give one for each member.")
        costs = [by_name[name] for name in names]
    values = validation.numbers(np.asarray(costs), "costs").astype(float)
    if values.shape != (len(names),):
        raise InputError(
            f"{parameter('costs')} has the shape {values.shape}, but there are "
            f"{len(names)} members."
        )
    if faulty := np.flatnonzero(~(np.isfinite(values) & (values >= 0))).tolist():
        raise InputError(
            f"The cost of member {names[faulty[0]]!r} is {values[faulty[0]]:g}. A cost must be a "
            "finite number from 0 up."
        )
    if max_cost is not None:
        check_number("max_cost", max_cost, 0)
        if not within(values.min(), max_cost):
            cheapest = names[int(values.argmin())]
            raise InputError(
                f"{parameter('max_cost')} is {max_cost:g}, but the cheapest member, {cheapest!r}, "
                f"costs {values.min():g}. Raise {parameter('max_cost')}."
            )
    return values


def _is_labelled_series(costs: Any, names: Sequence[str]) -> bool:
    """Whether a Series goes by name. With an integer index, it does only if those are the names."""
    if not hasattr(costs, "iloc") or costs.ndim != 1:
        return False
    return costs.index.dtype.kind not in "iu" or set(map(str, costs.index)) == set(names)


def under_cost(choice: Choice, max_cost: float) -> Choice:
    """Return the same choice, under a limit on the sum of its members' costs."""
    costs = choice.costs
    assert costs is not None
    offered = np.arange(len(costs)) if choice.eligible is None else choice.eligible
    eligible = offered[within(costs[offered], max_cost)]
    if not len(eligible):
        raise InputError(
            f"No member is within both {parameter('max_cost')} and {parameter('max_bytes')}. "
            "Raise one of them."
        )
    # A tolerance must not be judged at sizes that no blend can reach.
    most = int(within(np.cumsum(np.sort(costs[eligible])), max_cost).sum())
    limited = replace(
        choice,
        eligible=eligible if len(eligible) < len(costs) else None,
        unlimited=choice,
        size=min(choice.size or most, most),
    )
    if searches_by_cost(choice.method):
        method = WithinCost(choice.method, costs[eligible], max_cost)
        return replace(limited, method=method)

    def affordable(selection: Selection) -> bool:
        return bool(within(costs[selection.indices].sum(), max_cost))

    return replace(limited, affordable=affordable)
