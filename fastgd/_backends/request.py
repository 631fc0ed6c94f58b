"""How a back end is to read its inputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._data.frames import Table
from .._design.design import Design, constants
from .._design.per_column import per_input
from .._types import Matrix
from .targets import TargetReader


class Request(NamedTuple):
    targets: TargetReader
    intercept: bool
    penalised: bool
    penalty_factor: Any
    threads: int
    design: Design | None = None  # of a fitted model; otherwise it is learnt
    takes_missing: bool = False
    verbose: int = 0

    @property
    def has_terms(self) -> bool:
        """Whether even a matrix is to be read column by column."""
        return self.takes_missing if self.design is None else self.design.own_terms is not None

    def design_of(self, table: Table, gaps: Callable[[], Matrix]) -> Design:
        if self.design is not None:
            return self.design
        design = Design.learn(table)
        if not (
            design := design.taking_missing(gaps()) if self.takes_missing else design
        ).categories:
            return design
        factors = per_input(design, "penalty_factor", self.penalty_factor, 1.0)
        is_free = (factors == 0) | (not self.penalised)
        return design.with_baselines(is_free, not (self.intercept or constants(table).any()))
