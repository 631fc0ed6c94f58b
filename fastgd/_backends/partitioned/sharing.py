"""Lets many fits share each read of the partitions.

Each job runs on a thread of its own, as if it were alone. When it asks for a sum, it waits. Once
all jobs wait, one read answers them all.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from ..._futures import SIGNAL_DELAY
from ..._kernels import kernels

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
_here = threading.local()


class _CalledOff(BaseException):
    """Ends a job, once another has failed."""


class _Readers:
    """A reader is anything with ``answers(questions)``. Only the first caller's thread reads."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.busy = 0  # jobs that wait neither for a read nor for jobs of their own
        self.waiting: list[tuple[Any, Any, Future[Any]]] = []
        self.errors: list[BaseException] = []
        self.stop: list[bool] = []

    def ask(self, reader: Any, question: Any) -> Any:
        with self.changed:
            if self.stop:
                raise _CalledOff
            self.waiting.append((reader, question, answer := Future[Any]()))
            self.busy -= 1
            self.changed.notify()
        return answer.result()

    def run(self, work: Callable[[Any], Any], jobs: list[Any]) -> list[Any]:
        """Within a job, which counts as busy again when the last of these ends."""
        outcomes, left = [None] * len(jobs), [len(jobs)]

        def run_one(k: int) -> None:
            _here.readers = self
            kernels.stop_when_filled(self.stop)
            try:
                outcomes[k] = work(jobs[k])
            except BaseException as error:
                self.fail(error)
            with self.changed:
                left[0] -= 1
                self.busy -= left[0] > 0
                self.changed.notify()

        threads = [threading.Thread(target=run_one, args=(k,)) for k in range(len(jobs))]
        with self.changed:
            self.busy += len(jobs) - 1
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if self.stop:
            raise _CalledOff
        return outcomes

    def serve(self, work: Callable[[Any], Any], jobs: list[Any]) -> list[Any]:
        outcomes, self.busy, asked = list[Any](), 1, list[Any]()

        def run_all() -> None:
            try:
                outcomes.extend(self.run(work, jobs))
            except BaseException as error:
                self.fail(error)
            with self.changed:
                self.busy -= 1
                self.changed.notify()

        (first := threading.Thread(target=run_all)).start()
        try:
            while asked := self._next_questions():
                answers = asked[0][0].answers([question for _, question, _ in asked])
                with self.changed:
                    self.busy += len(asked)
                for (*_, future), answer in zip(asked, answers, strict=True):
                    future.set_result(answer)
        except BaseException as error:
            self.fail(error)
        with self.changed:
            for *_, future in asked + self.waiting:
                with suppress(Exception):  # it has its answer
                    future.set_exception(_CalledOff())
        first.join()
        if self.errors:
            raise self.errors[0]
        return outcomes

    def _next_questions(self) -> list[Any]:
        """Those for one reader. None are left when all jobs have ended, or one has failed."""
        with self.changed:
            while self.busy and not self.stop:
                self.changed.wait(SIGNAL_DELAY)
            if self.stop or not self.waiting:
                return []
            reader = self.waiting[0][0]
            asked = [each for each in self.waiting if each[0] is reader]
            self.waiting = [each for each in self.waiting if each[0] is not reader]
            return asked

    def fail(self, error: BaseException) -> None:
        with self.changed:
            self.errors.append(error)
            self.stop.append(True)
            self.changed.notify()


def together(work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
    """Like `map`. A job may call this too."""
    if len(jobs := list(jobs)) < 2:
        return [work(job) for job in jobs]
    readers = getattr(_here, "readers", None)
    return _Readers().serve(work, jobs) if readers is None else readers.run(work, jobs)


def answer_of(reader: Any, question: Any) -> Any:
    readers = getattr(_here, "readers", None)
    return reader.answers([question])[0] if readers is None else readers.ask(reader, question)
