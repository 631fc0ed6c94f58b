"""A formula's parts, each with its source in the table, and the columns that they make."""

from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu import CpuBackend
from .._data import Data
from .._data.frames import Table
from .._data.per_row import Inputs
from .._design import Term, language
from .._design.terms.absorbed import Absorbed, Cross
from .._design.terms.contrasts import Contrasts
from .._design.terms.offset import Offset
from .._design.terms.shrunk import Shrunk
from .._design.terms.smooth import Smooth
from .._fitting.spec import Spec
from .._inference.aliasing import Aliasing, aliasing_of
from .._losses import Squared
from .._problem.base import require_hessian_fits
from .._types import Mask
from . import columns
from .factors import Source, source_of
from .missing import learn_filled
from .parsing import Parsed, combined, parse
from .rows import some_of
from .smooths import aliasing_among_free


class Reading(NamedTuple):
    parsed: Parsed  # without the offsets
    factors: dict[str, Source]  # by their code
    targets: list[Source]
    offsets: list[Source]
    absorbed: list[Source]
    random: list[Source]
    takes_missing: bool = False

    @property
    def sources(self) -> list[Source]:
        return [*self.targets, *self.factors.values(), *self.random, *self.offsets, *self.absorbed]

    @property
    def needed(self) -> list[Source]:
        """Those without which a row is dropped."""
        return (
            [*self.targets, *self.offsets, *self.absorbed] if self.takes_missing else self.sources
        )

    def learn_offsets(self, table: Table, used: Mask) -> list[Term]:
        return [source.learn(table, used, some_of(table, used)) for source in self.offsets]

    def learn(self, table: Table, used: Mask, inputs: Inputs, spec: Spec) -> tuple[Data, Aliasing]:
        """All columns that have a coefficient, in the `used` rows, with their design."""
        some, weights = some_of(table, used), inputs.sample_weight

        def learnt(source: Source) -> Term:
            rows, own = used, weights
            if source.kind is Smooth and weights is not None:  # no knot for a row of no weight
                rows, own = used.copy(), weights[weights > 0]
                rows[used] = weights > 0
            if self.takes_missing:
                return learn_filled(source, table, rows, own)
            return source.learn(table, rows, some if rows is used else some_of(table, rows))

        factors = {code: learnt(source) for code, source in self.factors.items()}
        absorbed: list[Term] = [_learn_absorbed(own, table, used, some) for own in self.absorbed]
        for source in self.random:
            own = _learn_absorbed(source, table, used, some)
            term: Term = Shrunk(own.name, own.variable, own.levels, by_text=own.by_text)
            has_missing = bool(some.factor(own.variable).codes.min() < 0)
            absorbed.append(term.taking_missing(0, has_missing) if self.takes_missing else term)
        names = (name for source in self.sources[len(self.targets) :] for name in source.inputs)
        design = columns.design_of(self.parsed, factors, absorbed, list(dict.fromkeys(names)))
        design = columns.under_penalty(design, spec) if spec.alpha > 0 else design
        require_hessian_fits(int(design.widths[: len(self.parsed.terms)].sum()))
        data = design.encode(some)
        if spec.alpha > 0:
            return data, Aliasing(np.ones(design.width, dtype=bool))
        if design.penalties:
            return data, aliasing_among_free(least_squares(data, weights, spec))
        y = inputs.y * 1.0 if absorbed and spec.loss.is_quadratic else None
        return data, aliasing_of(least_squares(data, inputs.sample_weight, spec, y))


def least_squares(data: Data, weights: Any, spec: Spec, y: Any = None) -> CpuBackend:
    y = np.zeros(data.n_rows) if y is None else y
    return CpuBackend(data, Squared(), y, weights, None, spec.intercept, 1, spec.threads)


def read_formula(
    formula: str, table: Table, callers: dict[str, Any], absorb: Any, taken: Any = ()
) -> Reading:
    parsed = parse(formula, table, taken)
    given = absorb if isinstance(absorb, (list, tuple)) else [absorb] * (absorb is not None)
    effects = [*parsed.absorbed, *(_as_effect(name, table) for name in given)]
    by_parts = {frozenset(codes): _absorbed(codes, table, callers) for codes in effects}
    absorbed = list({source.name: source for source in by_parts.values()}.values())
    random = [*{frozenset(own): _absorbed(own, table, callers) for own in parsed.random}.values()]
    if not (parsed.terms or parsed.has_intercept or absorbed):
        raise ValueError("The formula needs an intercept or a term.")
    codes = [parsed.target, *[parsed.failures] * (parsed.failures is not None)]
    targets = [source_of(str(code), table, callers) for code in codes]
    own = {code: source_of(code, table, callers) for term in parsed.terms for code in term.factors}
    offsets, terms, variables = [], [], [source.variable for source in absorbed]
    for term in parsed.terms:
        first, is_alone = own[term.factors[0]], len(term.factors) == 1 == term.scale
        if is_alone and first.kind is Offset:
            offsets.append(first)
        elif any(own[code].kind is Offset for code in term.factors):
            raise ValueError("offset() is a term of its own. Put any product inside it.")
        elif not is_alone and any(own[code].kind is Smooth for code in term.factors):
            raise ValueError("s() is a term of its own. For an interaction, use bs() or ns().")
        elif not (is_alone and _is_bare(first) and first.variable in variables):
            terms.append(term)
    smooths = [term for term in terms if own[term.factors[0]].kind is Smooth]
    if absorbed and (smooths or random):
        raise ValueError("s() and (1 | g) cannot go with absorbed effects. Write those as C(g).")
    terms = [term for term in terms if term not in smooths] + smooths
    parsed = parsed._replace(
        terms=tuple(terms), has_intercept=parsed.has_intercept or any(absorbed)
    )
    factors = {code: own[code] for term in terms for code in term.factors}
    return Reading(parsed, factors, targets, offsets, absorbed, random)


def _is_bare(source: Source) -> bool:
    """Whether it is a variable as it is, or its levels."""
    return source.kind is None or (issubclass(source.kind, Contrasts) and not any(source.arguments))


def _as_effect(name: Any, table: Table) -> tuple[str, ...]:
    if not isinstance(name, str):
        raise ValueError(f"absorb takes the name of a column, or a list of names; got {name!r}.")
    if name in table.positions or ":" not in name:
        return (language.as_identifier(name),)
    return combined(":".join(map(language.as_identifier, name.split(":"))))


def _absorbed(codes: tuple[str, ...], table: Table, callers: dict[str, Any]) -> Source:
    parts = [source_of(code, table, callers, True) for code in codes]
    for part in (part for part in parts if not _is_bare(part)):
        raise ValueError(f"{part.name} cannot be absorbed. Absorb its column.")
    variables = [part.variable for part in parts]
    names = (own if isinstance(own := part.variable, str) else part.name for part in parts)
    return Source(":".join(names), variables[0] if len(parts) == 1 else Cross(variables))


def _learn_absorbed(source: Source, table: Table, used: Mask, some: Table) -> Absorbed:
    """A row of another level is predicted as NaN, since the fit itself leaves such rows out."""

    def learnt(own: Any) -> Any:
        return own if isinstance(own, str) else own.learn(table, used)[0]

    parts = getattr(source.variable, "parts", ())
    is_learnt = parts and all(isinstance(part, str) for part in parts)
    variable = source.variable
    if not is_learnt:
        variable = Cross([*map(learnt, parts)]) if parts else learnt(variable)
    factor = some.factor(variable)
    return Absorbed(source.name, variable, factor.occurring(), True, 0, "nan", factor.by_text)
