"""A minimum with the coefficients of some categorical columns eliminated."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._backends.cpu import CpuBackend, in_memory
from .._data.dense import DenseData
from .._problem.absorption import Absorption, by_size
from .._problem.connections import Factors
from .._problem.inverse import STRONG
from .._problem.linear import LinearProblem
from .._types import Indices, Mask, Matrix, Vector
from .estimates import expected_curvatures
from .options import Options

FIRST_LOOK = 10_000  # rows, which nearly always show that a factor is not nested


@dataclass(eq=False)
class Absorbed:
    names: list[str]  # in the order of the `factors`
    whole: CpuBackend  # the rows with all their columns
    absorption: Absorption
    curvature: Vector  # each row's expected one
    singletons: Mask  # rows that a level of their own fits, and that so tell nothing

    @property
    def factors(self) -> Factors:
        return self.absorption.factors

    @cached_property
    def has_weight(self) -> Mask:
        return self.whole.row_weights > 0

    @cached_property
    def counts(self) -> list[int]:
        """Of each factor's levels that have weight."""
        return [int(own.sum()) for own in self.factors.occurring(self.has_weight)]

    @cached_property
    def n_parameters(self) -> int:
        return self.absorption.rank(self.has_weight)[0]

    def n_parameters_beside(self, ways: list[Indices]) -> int:
        """As in fixest, all factors that lie inside the clusters count as one coefficient."""
        each = range(len(self.names))
        nested = [k for k in each if any(self.is_nested(k, groups) for groups in ways)]
        if len(nested) in (0, len(each)):
            return 1 if nested else self.n_parameters
        return self.n_parameters + 1 - self.factors.take(nested).rank(self.has_weight)[0]

    def is_nested(self, k: int, groups: Indices) -> bool:
        """Whether each level of factor k has its rows in one group."""
        rows = slice(None) if self.has_weight.all() else self.has_weight
        codes, groups = self.factors.codes[k][rows], groups[rows]
        of_level = np.zeros(self.factors.counts[k], np.intp)
        for some in (slice(FIRST_LOOK), slice(None)):
            of_level[codes[some]] = groups[some]
            if (of_level[codes[some]] != groups[some]).any():
                return False
        return True

    @cached_property
    def leverage(self) -> Vector:
        """Each row's, from its levels alone."""
        return self.absorption.leverages(self.curvature) + self.singletons

    def without_singletons(self, rows: Any) -> Any:
        return _without(rows, self.singletons)


def _without(rows: Any, dropped: Mask) -> Any:
    return replace(rows, weights=rows.row_weights * ~dropped) if dropped.any() else rows


@dataclass(eq=False)
class _Complement(CpuBackend):
    """The other columns as they are, with the Hessian that the levels leave them. Errors that
    read no single row need no more, so one-hot columns stay codes.
    """

    gram: Any = field(kw_only=True)

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        return self.gram.copy()


def eliminated(
    problem: LinearProblem, x: Vector, options: Options, counts: Vector | None, by_rows: bool
) -> tuple[LinearProblem, Vector, Absorbed]:
    """The problem in the other columns' weights, which has the same scores at its minimum.

    Each row stands for so many `counts` of observations, or else for one. `by_rows` says that
    single rows will be read.
    """
    rows = in_memory(problem.backend, "absorb")
    design, known = rows.design, {term.name: j for j, term in rows.design.categories.items()}
    known |= {design.terms[j].name: j for j in design.absorbed}
    for name in options.absorbed:
        if name not in known:
            raise ValueError(
                f"absorb must name categorical columns of a table, and {name!r} is not one. "
                + (f"X has {list(known)}." if known else "X has none.")
            )
        if problem.weights(problem.penalty.ridge)[0, design.span(known[name])].any():
            raise ValueError(f"absorb needs {name!r} unpenalised: give it a penalty_factor of 0.")
    if not rows.intercept:
        raise ValueError("absorb needs an intercept.")
    absorption = Absorption.of(rows, terms := [known[name] for name in options.absorbed])
    has_weight = rows.row_weights > 0
    sizes = has_weight * (1.0 if counts is None else counts)
    singletons = has_weight & (absorption.factors.uninformative(sizes) > 0)
    if (singletons == has_weight).all():
        raise ValueError(f"Each row has a level of {options.absorbed} to itself.")
    rows = _without(rows, singletons)
    names = [design.terms[j].name for j in by_size(design, terms)]
    absorbed = Absorbed(names, rows, absorption, own := expected_curvatures(x, rows), singletons)
    absorption.weigh(own)
    entries, others = absorption.entries, [t for j, t in enumerate(design.terms) if j not in terms]
    is_strong = absorption.kept.all() and absorption.factor.least_pivot > 100 * STRONG
    if absorption.is_dummy.any() and is_strong and not by_rows:
        data = rows.data.take_columns(entries - 1)
        kind: Any = partial(_Complement, gram=absorption.gram)
    else:
        data, kind = DenseData(absorption.left()), CpuBackend
    data.design = replace(design, n_inputs=len(others), own_terms=others)
    rest = kind(data, rows.loss, rows.y, rows.weights, None, False, 1, rows.threads)
    offset = rows.scores(x)[:, 0] - rest.scores(x[entries])[:, 0]
    penalty = problem.penalty.take(entries)
    return LinearProblem(replace(rest, offset=offset), penalty), x[entries], absorbed
