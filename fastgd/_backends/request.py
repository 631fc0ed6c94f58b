"""How a back end is to read its inputs."""

from typing import Any, NamedTuple

from .._data.frames import Table
from .._design.design import Design, constants
from .._design.per_column import per_input
from .targets import TargetReader


class Request(NamedTuple):
    targets: TargetReader
    intercept: bool
    penalised: bool
    penalty_factor: Any
    threads: int
    design: Design | None = None  # of a fitted model; otherwise it is learnt

    def design_of(self, table: Table) -> Design:
        if self.design is not None:
            return self.design
        if (design := Design.learn(table)).own_terms is None:
            return design
        factors = per_input(design, "penalty_factor", self.penalty_factor, 1.0)
        is_free = (factors == 0) | (not self.penalised)
        return design.with_baselines(is_free, not (self.intercept or constants(table).any()))
