"""`ensprune.diversity`: the measures and the decomposition of the error, for a pool."""

from pathlib import Path
from typing import Any

import numpy as np

from ensprune._diagnose.decomposition import ambiguity, good_and_bad_diversity
from ensprune._pool.diversity import measure_all
from ensprune._pool.members import member_indices
from ensprune._pool.pool import Pool
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import UnsupportedError, recording_warnings, warn


def diversity(
    pool: Pool, members: Any = None, *, report: str | Path | None = None
) -> dict[str, float]:
    """Measure how differently the members err, and what that does for the ensemble.

    Parameters
    ----------
    pool : Pool
        A predicted class counts as right or wrong. Every row counts by its weight.
    members : Selection, or list of positions or names, optional
        A subset to measure. Member weights play no part.
    report : path, optional
        Also write a web page that draws the decomposition and, for classes, the kappa-error
        diagram. It shows the whole pool, with `members` marked as kept.

    Returns
    -------
    dict
        For classes, the raw value of each measure, and then the terms of `member_error` -
        `good_diversity` + `bad_diversity` = `ensemble_error`. Where a measure's formula gives 0/0,
        the value is that of identical members: 1 for `q`, `correlation` and `interrater_kappa`,
        and 0 for the others. For regression, the terms of `member_error` - `ambiguity` =
        `ensemble_error`, which are mean squares.

    Examples
    --------
    >>> pool = Pool.from_labels([[0, 1, 1, 1], [0, 0, 0, 1]], [0, 0, 1, 1])
    >>> diversity(pool)["disagreement"]
    0.5
    >>> diversity(Pool.from_values([[0.0], [4.0]], [1.0]))
    {'member_error': 5.0, 'ambiguity': 4.0, 'ensemble_error': 1.0}
    """
    if not isinstance(pool, Pool):
        raise UnsupportedError(
            f"diversity takes a Pool, not {type(pool).__name__}. Build one with make_pool or "
            "Pool.from_labels."
        )
    indices = member_indices(members, pool.names)
    with recording_warnings() as warnings:
        if pool.bag_counts is not None:
            warn(
                "These are the training rows, on which members rarely err, so the measures say "
                "little about new rows. Measure diversity on held-out rows."
            )
    if report is None:
        return measure(pool, indices)

    from ensprune._diagnose.page import save_page  # matplotlib is slow to import

    kept = None if members is None else indices
    columns = side_by_side(pool, kept)
    save_page(Path(report), pool, kept, columns, warnings)
    return list(columns.values())[-1]


def measure(pool: Pool, members: Indices) -> dict[str, float]:
    """Return every figure for some members."""
    if pool.classes is None:
        return ambiguity(pool, members)
    return measure_all(pool, members) | good_and_bad_diversity(pool, members)


def side_by_side(pool: Pool, kept: Indices | None) -> dict[str, dict[str, float]]:
    """Return the figures of all members, and then of any kept ones, each under a heading."""
    columns = {f"All {pool.n_members:,}": measure(pool, np.arange(pool.n_members))}
    if kept is not None:
        columns[f"Kept {len(kept):,}"] = measure(pool, kept)
    return columns
