"""Warn of files that were read without fault, but may not be what they were taken for."""

from collections.abc import Iterable

import numpy as np

from ensprune._io.members import MemberOutput
from ensprune._pool.pool import Pool
from ensprune._utils.arrays import Array
from ensprune._utils.errors import listing, warn

# On fewer rows, a useful model may well look like chance.
_MIN_ROWS = 100


def warn_of_suspects(members: Iterable[MemberOutput], pool: Pool) -> None:
    """Name members that look like something else, and doubt a truth that none of them follows."""
    suspects: dict[str, list[str]] = {}
    for position, member in enumerate(members):
        if problem := _problem(pool.block(slice(position, position + 1))[0], pool):
            suspects.setdefault(problem, []).append(member.where)
    for problem, found in suspects.items():
        warn(f"The predictions in {listing(found, 5)} are {problem}.")
    if pool.n_rows >= _MIN_ROWS and _lead(pool.combine(), pool.y) < 2:
        warn(
            "Together the members are not clearly better than chance. Check that the truth is for "
            "the same rows in the same order, or match the rows with --id."
        )


def warn_if_far_worse_than_chance(blend: Array, pool: Pool) -> None:
    """Doubt a joint prediction that goes against the truth, however few the rows."""
    contrary = _lead(blend, pool.y) < -2
    if contrary or (pool.classes is None and _is_far_off(blend, pool.y)):
        cause = "the truth's units" if pool.classes is None else "which class each column holds"
        warn(
            f"The kept members together are far worse than chance. Check {cause}, and that the "
            "truth is for the same rows in the same order."
        )


def _is_far_off(values: Array, y: Array) -> bool:
    """Whether R² is below -1."""
    return bool(np.mean((values - y) ** 2) > 2 * y.var())


def _problem(output: Array, pool: Pool) -> str | None:
    y = pool.y
    if (output[np.arange(len(y)), y] == 1 if output.ndim == 2 else output == y).all():
        return "equal to the truth on every row. Move out or --drop a copy of the truth"
    if (output == output[0]).all():
        return "the same on every row. Move out or --drop what is not a model's predictions"
    if pool.classes is not None and _lead(output, y) < -3:
        return "far worse than chance. Name each column's class, as in probability_CLASS"
    if pool.classes is None and _is_far_off(output, y):
        return (
            "far worse than the truth's mean. Check the units, and move out or --drop what is not "
            "a model's predictions"
        )
    return None


def _lead(output: Array, y: Array) -> float:
    """Count the standard errors by which `output` follows `y` better than shuffled rows would."""
    centred = output - output.mean(axis=0)
    if output.ndim == 1:
        terms = centred * (y - y.mean())
    else:
        shares = np.bincount(y, minlength=output.shape[1]) / len(y)
        terms = centred[np.arange(len(y)), y] - centred @ shares
    return float(terms.sum() / (np.linalg.norm(terms) or 1))
