"""Work spread over threads, which suffices because the hot loops release the GIL."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Self, TypeVar

from ensprune._utils.errors import InputError
from ensprune._utils.progress import track
from ensprune._utils.spelling import parameter

T = TypeVar("T")
R = TypeVar("R")

# scikit-learn swaps the process's warning filters in and out while it checks its input, and two
# threads that do so at once leave the wrong ones behind. So calls into libraries take turns.
LIBRARY_CALLS = threading.RLock()


def check_jobs(n_jobs: object) -> None:
    """Refuse what is not a count of threads."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"{parameter('n_jobs')} must be a count of threads, or -1 for all; got {n_jobs!r}."
        )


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


class Workers:
    """Threads for many short jobs. With one thread, and within a job, work runs on the spot."""

    def __init__(self, n_jobs: int | None) -> None:
        from joblib import effective_n_jobs

        count = effective_n_jobs(n_jobs or 1)
        self._inside = threading.local()
        self._pool = ThreadPoolExecutor(count, initializer=self._enter) if count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def submit(self, work: Callable[[], R]) -> Future[R]:
        """Start a job."""
        if pool := self._available():
            return pool.submit(work)
        done: Future[R] = Future()
        done.set_result(work())
        return done

    def imap(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `work(item)` for each item, in order."""
        items = list(items)
        pool = self._available()
        return pool.map(work, items) if pool and len(items) > 1 else map(work, items)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Return `work(item)` for each item, in order."""
        return list(self.imap(work, items))

    def _enter(self) -> None:
        self._inside.working = True

    def _available(self) -> ThreadPoolExecutor | None:
        """A job that waited for jobs of its own could wait for ever."""
        return None if hasattr(self._inside, "working") else self._pool
