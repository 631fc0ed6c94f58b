"""Waits for another thread's work in a way that Ctrl-C can end."""

from concurrent.futures import Future, wait
from typing import TypeVar

Outcome = TypeVar("Outcome")

# Seconds. Python misses a signal that comes just before a wait, until that wait ends.
SIGNAL_DELAY = 0.1


def result_of(future: Future[Outcome]) -> Outcome:
    while not future.done():
        wait([future], SIGNAL_DELAY)
    return future.result()
