"""Waits for another thread's work in a way that Ctrl-C can end."""

from concurrent.futures import Future, wait
from typing import TypeVar

Outcome = TypeVar("Outcome")


def result_of(future: Future[Outcome]) -> Outcome:
    """Python misses a signal that comes just before a wait without a time limit."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
