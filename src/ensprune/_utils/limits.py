"""Refuse what is too large before starting on it: a system out of memory kills without a word."""

import os
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path, PurePosixPath

from ensprune._utils.errors import InputError

_MAX_MEMBERS = 100_000
MAX_CLASSES = 10_000

_FEWER = "Use fewer rows or fewer members"


def check_members(count: int) -> None:
    """Refuse more members than any real ensemble has."""
    if count > _MAX_MEMBERS:
        raise InputError(f"{count:,} members are over the limit of {_MAX_MEMBERS:,}. Use fewer.")


def check_classes(count: int) -> None:
    """Refuse more classes than any real task has."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{count:,} classes are over the limit of {MAX_CLASSES:,}. Check that the target is "
            "not an ID, and treat a quantity as regression."
        )


def check_memory(needed: float, what: str, remedy: str = _FEWER) -> None:
    """Refuse a job of `needed` bytes that could not fit even if it had all the memory."""
    if needed > memory():
        raise InputError(
            f"{what} would take about {_spelt(needed)} of memory, and there is {_spelt(memory())} "
            f"here. {remedy}, or move to a machine with more."
        )


def check_pool(members: int, rows: int, cell_bytes: int, extra_bytes: int = 0) -> None:
    """Refuse predictions of `cell_bytes` for each member and row that cannot fit."""
    what = f"The predictions of {members:,} members on {rows:,} rows"
    check_memory(members * rows * cell_bytes + extra_bytes, what)


def check_pairs(members: int, pair_bytes: int = 24) -> None:
    """Refuse a members × members matrix. Making one of floats takes about three at once."""
    what = f"Comparing every pair of {members:,} members"
    check_memory(members**2 * pair_bytes, what, "Use fewer members or the method 'forward'")


def check_dense(rows: int, columns: int, cell_bytes: int) -> None:
    """Refuse to fill in the zeros of a sparse matrix if they cannot fit."""
    what = f"A dense copy of {rows:,} rows of {columns:,} columns"
    check_memory(rows * columns * cell_bytes, what, "Use fewer rows")


@cache
def memory() -> float:
    """Return the machine's bytes of memory, or the container's if fewer; infinity if unknown."""
    machine = inf
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        machine = max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE") or inf
    return min(machine, _container_memory(Path("/")))


def _container_memory(root: Path) -> float:
    """Return the lowest limit on this process's control group and those above it."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return inf
    names = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # versions 2 and 1
    lowest = inf
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller not in names:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            file = root / "sys/fs/cgroup" / controller / folder / names[controller]
            with suppress(OSError, ValueError):  # absent, or "max"
                lowest = min(lowest, int(file.read_text()))
    return lowest


def _spelt(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
