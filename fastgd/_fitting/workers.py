"""Runs independent fits side by side, where one alone could not keep every thread busy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from .._backends.rows import RowsBackend
from .._futures import result_of
from .._kernels import kernels

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

# Nanoseconds. A smaller job is mostly Python, which threads cannot share. A larger pass has work
# for every thread.
LEAST_JOB, MOST_PASS = 2e6, 3e7


def count_workers(backend: RowsBackend, jobs: int, pass_cost: float, passes: float) -> int:
    suits = LEAST_JOB / passes < pass_cost < MOST_PASS
    return min(backend.threads, jobs, backend.data.most_fits()) if suits else 1


def for_worker(backend: RowsBackend, workers: int) -> RowsBackend:
    """With its share of the threads, and its own count of rows read."""
    return replace(backend, threads=backend.threads // workers, tally=kernels.Tally())


def in_order(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], workers: int
) -> Iterator[Outcome]:
    """Like `map`. Only a few jobs are taken ahead, since each holds its rows."""
    if workers == 1:
        yield from map(work, jobs)
        return
    stop, running = list[bool](), deque[Future[Outcome]]()
    pool = ThreadPoolExecutor(workers, initializer=kernels.stop_when_filled, initargs=(stop,))
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * workers:
                yield result_of(running.popleft())
        while running:
            yield result_of(running.popleft())
    finally:  # Ctrl-C, or one job's error, ends the jobs that have begun
        stop.append(True)
        pool.shutdown(cancel_futures=True)
