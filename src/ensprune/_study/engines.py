"""Where jobs run: in this process, in local processes, or on a Dask cluster.

An engine starts jobs in the order given, and yields each with its result or error as it ends.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from typing import Any, Protocol, TypeVar

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from ensprune._study.datasets import Data
from ensprune._utils.errors import InputError, require

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_DIED = "Its worker process died, perhaps for want of memory."


class StudyJob(Protocol):
    @property
    def dataset(self) -> str: ...

    def __call__(self, data: Data) -> dict[str, Any]: ...


J = TypeVar("J", bound=StudyJob)
FinishedJobs = Generator[tuple[J, dict[str, Any] | BaseException], None, None]


def execute(
    jobs: Sequence[J], data: Mapping[str, Data], n_jobs: int | None, scheduler: str | None
) -> FinishedJobs[J]:
    """Run the jobs. Close the generator to stop those that are left."""
    if not jobs:
        return
    if scheduler is not None:
        yield from _on_cluster(jobs, data, scheduler)
    elif n_jobs in (None, 1):
        yield from _here(jobs, data)
    else:
        yield from _in_processes(jobs, data, effective_n_jobs(n_jobs))


def _here(jobs: Sequence[J], data: Mapping[str, Data]) -> FinishedJobs[J]:
    with threadpool_limits(1):
        for job in jobs:
            try:
                yield job, job(data[job.dataset])
            except Exception as error:
                yield job, error


def _in_processes(jobs: Sequence[J], data: Mapping[str, Data], count: int) -> FinishedJobs[J]:
    # A worker's death breaks its whole executor, so each has its own and takes just one job down.
    waiting = deque(jobs)
    idle: list[Any] = []
    running: dict[Any, tuple[J, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < count:
                worker = idle.pop() if idle else _new_worker()
                try:
                    future = worker.submit(waiting[0], data[waiting[0].dataset])
                except BrokenExecutor:  # it died between two jobs
                    worker.shutdown()
                else:
                    running[future] = waiting.popleft(), worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, worker) = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenExecutor):
                    worker.shutdown()
                    error = InputError(_DIED)
                else:
                    idle.append(worker)
                yield job, future.result() if error is None else error
    finally:
        for worker in idle:
            worker.shutdown()
        for _, worker in running.values():
            worker.shutdown(kill_workers=True)


def _new_worker() -> Any:
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, however it ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(jobs: Sequence[J], data: Mapping[str, Data], address: str) -> FinishedJobs[J]:
    distributed = require("distributed", "dask", "A scheduler")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Check that one runs there."
        ) from error
    with client:
        # The scheduler can repeat a task, whereas scattered data dies with the worker that has it.
        names = dict.fromkeys(job.dataset for job in jobs)
        sent = {name: client.submit(_same, data[name], pure=False) for name in names}
        futures = {
            client.submit(_on_one_thread, job, sent[job.dataset], pure=False, priority=-turn): job
            for turn, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = InputError(_DIED)
            except Exception as error:
                outcome = error
            yield futures.pop(future), outcome
            future.release()


def _same(data: Data) -> Data:
    return data


def _on_one_thread(job: StudyJob, data: Data) -> dict[str, Any]:
    threadpool_limits(1)  # never lifted, since the worker's other threads may be mid-job
    return job(data)
