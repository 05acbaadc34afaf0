"""Work spread over threads, which suffices because the hot loops release the GIL."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import TypeVar

from ensprune._utils.errors import InputError
from ensprune._utils.progress import track

T = TypeVar("T")
R = TypeVar("R")


def check_jobs(n_jobs: object) -> None:
    """Refuse what is not a count of threads."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a count of threads, or -1 for all; got {n_jobs!r}.")


def spread(
    work: Callable[[T], R], items: Sequence[T], n_jobs: int | None, description: str, show: bool
) -> Iterable[R]:
    """Yield `work(item)` for each item, in order."""
    results: Iterable[R] = map(work, items)
    if n_jobs not in (None, 1):
        from joblib import Parallel, delayed

        threads = Parallel(n_jobs, require="sharedmem", return_as="generator")
        results = threads(delayed(work)(item) for item in items)
    return track(results, description, show, total=len(items))
