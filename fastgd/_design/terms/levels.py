"""A category. Its one-hot columns are never built: the kernels read its codes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.frames import Table
from ..._data.series import Entries, Factor, Level, places_of
from ..._data.table import Column
from ..._types import Matrix, Vector
from ..._warnings import warn
from ..term import Term

MOST_SHOWN = 5
FEW_CODES = 12  # so few whole numbers as text are labels
NUMBER = re.compile(r"\s*[-+]?[$€£]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?%?\s*")
UNSEEN = -2  # a code, until it has been reported
EFFECTS = {"zero": "add nothing to the score", "average": "get the average of the other levels"}


@dataclass(frozen=True, eq=False)
class Levels(Term):
    """A column for each level, but for the one at `first` if the term `has_baseline`.

    A level that the fit never saw is `unseen`: its effect is "zero", the "average" over the fit's
    rows or "nan", or it is "refused". One that is "expected" has no effect, and gives no warning.
    If the term `takes_missing`, a missing value is the level None.
    """

    levels: list[Any]
    has_baseline: bool = False
    first: int = 0
    unseen: str = "zero"
    by_text: bool = False
    takes_missing: bool = False

    takes_levels = True

    @classmethod
    def of(cls, name: str, variable: Any, factor: Factor, **options: Any) -> Levels:
        levels = factor.occurring()
        if not factor.is_declared:
            _refuse_numbers(name, levels)
        return cls(name, variable, levels, by_text=factor.by_text, **options)

    @property
    def suffixes(self) -> list[Any]:
        levels = ["missing" if level is None else level for level in self.levels]
        return levels[: self.first] + levels[self.first + 1 :] if self.has_baseline else levels

    @property
    def width(self) -> int:
        return len(self.levels) - self.has_baseline

    @property
    def spans_constant(self) -> bool:
        return not self.has_baseline

    def reduced(self) -> Levels:
        return replace(self, has_baseline=True)

    @property
    def reference(self) -> str | None:
        return f"{self.name}[{self.levels[self.first]}]" if self.has_baseline else None

    def variances(self, weights: Matrix, moments: Matrix) -> Vector:
        return (weights * moments[0] * (weights - (weights @ moments[0])[:, None])).sum(axis=1)

    def taking_missing(self, means: Any, has_missing: bool) -> Levels:
        return replace(self, levels=self.levels + [None] * has_missing, takes_missing=True)

    def _factor(self, table: Table) -> Factor:
        factor = table.factor(self.variable)
        if not (self.takes_missing and factor.codes.min() < 0):
            return factor
        codes = np.where(factor.codes < 0, np.int32(len(factor.levels)), factor.codes)
        return replace(factor, codes=codes, levels=[*factor.levels, None], has_order=True)  # type: ignore[list-item]

    def _new(self, factor: Factor) -> list[Level]:
        return self._checked([level for level in factor.occurring() if level not in self.places])

    def extended(self, table: Table) -> Levels:
        new = self._new(self._factor(table))
        return replace(self, levels=self.levels + new) if new else self

    @cached_property
    def places(self) -> dict[Any, int]:
        return places_of(self.levels, self.by_text)

    def codes(self, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's place among the levels; and the rows, if any, whose level is not there."""
        factor = self._factor(table)
        is_same = factor.levels == self.levels
        codes = (
            factor.codes.astype(np.int32) if is_same else factor.places_among(self.places, UNSEEN)
        )
        if codes.min() >= 0:
            return codes, None
        if (lacks := codes == -1).any():
            raise ValueError(
                f"X has a missing value (NaN or null) at row {lacks.argmax()}, column "
                f"{self.name!r}. Pass missing='indicator', drop the row or impute it."
            )
        new = self._new(factor)
        told = f"The column {self.name!r} has levels that were unseen in the fit: {_listed(new)}."
        if self.unseen == "refused":
            raise ValueError(f"{told} Leave those rows out, or fit the model with them.")
        if self.unseen in EFFECTS:
            warn(f"{told} They {EFFECTS[self.unseen]}.")
        return np.maximum(codes, -1), codes == UNSEEN

    def encode(self, table: Table) -> list[Column | Entries]:
        codes, unseen = self.codes(table)
        if self.has_baseline and self.first:
            codes = np.where(codes == self.first, -1, codes - (codes > self.first))
        elif self.has_baseline:
            codes = codes - 1 if unseen is None else np.maximum(codes - 1, -1)
        return [Column(codes, self.width, unseen)]

    def _checked(self, new: list[Level]) -> list[Level]:
        """Codes that have changed between text and numbers would all pass for new levels."""
        kinds = {isinstance(level, str) for level in new if level is not None}
        known = (isinstance(level, str) for level in self.levels if level is not None)
        if len(kinds) == 1 and self.levels[:1] not in ([], [None]) and kinds.isdisjoint(known):
            now, then = ("text", "numbers") if True in kinds else ("numbers", "text")
            raise ValueError(
                f"The column {self.name!r} holds {now}, such as {new[0]!r}, but held {then} in the "
                f"fit, such as {self.levels[0]!r}. Convert it."
            )
        return new


def _listed(levels: list[Level]) -> str:
    more = f" and {len(levels) - MOST_SHOWN} more" if len(levels) > MOST_SHOWN else ""
    return ", ".join(map(repr, levels[:MOST_SHOWN])) + more


def _refuse_numbers(name: str, levels: list[Any]) -> None:
    odd = [level for level in levels if not NUMBER.fullmatch(level)]
    count = len(levels) - len(odd)
    if count < len(odd):
        return
    if count > FEW_CODES or any("." in level for level in {*levels} - {*odd}):
        raise ValueError(
            f"The column {name!r} holds numbers as text"
            + f", beside {_listed(odd)}" * bool(odd)
            + ". Convert it to numbers or, if they are codes, give it a categorical type or write "
            "C() around it in a formula."
        )
