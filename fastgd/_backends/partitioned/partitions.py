"""Reads a source. Each read may answer many questions, and is held to the first one's rows."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..._data.files import naming_damage, written_since
from ..._data.lazy import Lazy
from ..._data.per_row import Inputs
from .batches import LazySource
from .fingerprint import Fingerprint
from .sharing import answer_of
from .source import Combine, Part, Source, add, visit

CLOCK_TICK = 0.02  # seconds by which a file's time may lag
Step = Callable[[Any], Any]


class Reordered(ValueError):
    """A read that needs the order of the first has met another."""


class WithPart(NamedTuple):
    """A step that is given the partition too, after the value of the step before."""

    function: Callable[[Any, Part], Any]


class Question(NamedTuple):
    """The steps lead from a `Part` to its answer. One that gives None leaves the part out."""

    name: str
    steps: Sequence[Step | WithPart]
    combine: Combine


def source_of(inputs: Inputs, threads: int, trusting: bool = True) -> Source:
    """If `trusting`, Dask's collections with as many partitions as X are taken to be cut alike."""
    if isinstance(inputs.X, Lazy):
        return LazySource.of(inputs)
    from .dask.source import DaskSource

    return DaskSource.of(inputs, threads, trusting)


@dataclass(eq=False)
class Partitions:
    source: Source
    threads: int
    verbose: int = 0
    lengths: Sequence[int] = ()  # this and the next two are known after the first read
    fingerprint: Fingerprint | None = None
    first_read: float = math.inf
    needs_order: bool = False

    @property
    def count(self) -> int:
        """Of those that have rows."""
        return sum(map(bool, self.lengths))

    def read(self, name: str, function: Callable[[Part], Any], combine: Combine) -> Any:
        source, since = self.source, self.first_read
        with self._progress(name) as advance, naming_damage(source.name, source.places, since):
            return source.total(name, function, combine, self.threads, advance)

    def surveyed(
        self, function: Callable[[Part], Any], combine: Combine
    ) -> tuple[Partitions | None, Any]:
        """The first read. There are no partitions if the arguments are not cut alike."""
        started, combines = time.time() - CLOCK_TICK, (add, Fingerprint.merged, combine, min)
        found = self.read("survey", partial(_survey, function), partial(_each_joined, combines))
        lengths, fingerprint, findings, is_aligned = found or ([], None, None, True)
        if not is_aligned:
            return None, None
        if findings is None:
            raise ValueError("X is empty: it has 0 sample(s) while a minimum of 1 is required.")
        source = self.source.with_lengths(lengths)
        return Partitions(
            source, self.threads, self.verbose, lengths, fingerprint, started
        ), findings

    def total(self, name: str, steps: Sequence[Any], combine: Combine | None = None) -> Any:
        """By default the partitions' answers are added."""
        return answer_of(self, Question(name, steps, combine or add))

    def answers(self, questions: list[Question]) -> list[Any]:
        """A step that several questions begin with is taken once."""
        tree = _branches(list(enumerate(each.steps for each in questions)))
        task = partial(_answer, tree, len(questions))
        combines = Fingerprint.merged, _earlier, *(each.combine for each in questions)
        found = self.read(questions[0].name, task, partial(_each_joined, combines))
        fingerprint, error, *answers = found or (None, None)
        self._require_same(fingerprint)
        if error is not None:
            raise error
        return answers

    def _require_same(self, now: Fingerprint | None) -> None:
        if (first := self.fingerprint) is None:
            return
        if now is not None and "groups" not in first.names:  # this may be their first read
            now, with_groups = now.without_groups(), now
            if "groups" in with_groups.names and not first.change(now):
                self.fingerprint = with_groups
        if change := "it has no rows now" if now is None else first.change(now):
            files = written_since(self.source.places, self.first_read)
            raise ValueError(
                f"{self.source.name} changed between two reads: {change}. "
                + (f"The file {files[0]!r} was written meanwhile. " if files else "")
                + "Every read must give the same rows, so write them to files that stay as they "
                "are, and give any sample a seed."
            )
        if self.needs_order and now is not None and not first.is_in_order_of(now):
            raise Reordered(f"{self.source.name} gives its rows in another order at each read.")

    @contextmanager
    def _progress(self, name: str) -> Iterator[Callable[[], Any] | None]:
        if not self.verbose:
            yield None
            return
        from tqdm.auto import tqdm

        with tqdm(desc=name, total=self.count or None, unit="partition", leave=False) as bar:
            yield bar.update


def _survey(function: Callable[[Part], Any], part: Part) -> tuple[Any, ...]:
    if not (part.n_rows and part.is_aligned):
        return [part.n_rows], None, None, part.is_aligned
    findings = function(part)  # first, since its errors are the clearer
    return [part.n_rows], Fingerprint.of(part), findings, True


def _answer(tree: list[Any], count: int, part: Part) -> tuple[Any, ...]:
    """An error is kept until the read ends, since a change of the source may be its cause."""
    answers, fingerprint = [None] * count, Fingerprint.unreadable(part.n_rows)
    if not part.n_rows:
        return None, None, *answers
    try:
        fingerprint = Fingerprint.of(part)
        visit(partial(_descend, tree, part, answers), part)
    except (ValueError, Warning) as error:
        return fingerprint, error, *[None] * count
    return fingerprint, None, *answers


def _branches(chains: list[tuple[int, Sequence[Any]]]) -> list[Any]:
    """For each distinct first step: that, the questions that end there, and its own branches."""
    by_step: dict[int, list[Any]] = {}
    for k, steps in chains:
        by_step.setdefault(id(steps[0]), []).append((k, steps))
    return [
        (
            own[0][1][0],
            [k for k, steps in own if len(steps) == 1],
            _branches([(k, steps[1:]) for k, steps in own if len(steps) > 1]),
        )
        for own in by_step.values()
    ]


def _descend(tree: list[Any], value: Any, answers: list[Any], part: Part) -> None:
    for step, ends, branches in tree:
        own = step.function(value, part) if isinstance(step, WithPart) else step(value)
        for k in ends:
            answers[k] = own
        if own is not None:
            _descend(branches, own, answers, part)


def _each_joined(combines: Sequence[Combine], first: Any, second: Any) -> tuple[Any, ...]:
    return tuple(
        b if a is None else a if b is None else combine(a, b)
        for combine, a, b in zip(combines, first, second, strict=True)
    )


def _earlier(first: Any, second: Any) -> Any:
    return first
