"""A formula's design, whose columns are independent wherever the formula alone can tell."""

from collections import Counter
from dataclasses import replace
from itertools import compress, product

import numpy as np

from .._design import Design, Term
from .._design.per_column import per_input
from .._design.terms.interaction import Interaction
from .._design.terms.levels import Levels
from .._design.terms.numbers import Number
from .._design.terms.shrunk import Shrunk
from .._design.terms.smooth import Bends
from .._fitting.spec import Spec
from .._types import Mask
from .parsing import Parsed

# A product of some of a term's factors, each of which is either reduced by a constant or whole.
Coding = tuple[tuple[str, bool], ...]


def design_of(
    parsed: Parsed, factors: dict[str, Term], absorbed: list[Term], names: list[str]
) -> Design:
    """`factors` has the term of each factor's code, and `names` the table's columns in use."""
    spanned, terms = {frozenset[tuple[str, bool]]()} if parsed.has_intercept else set(), []
    for codes, scale in parsed.terms:
        # A category's columns span a constant and its contrasts, so a term spans every subset.
        options = [[(c, True), None] if factors[c].spans_constant else [(c, False)] for c in codes]
        subsets = [tuple(filter(None, chosen)) for chosen in product(*options)]
        new = [subset for subset in subsets if frozenset(subset) not in spanned]
        spanned.update(map(frozenset, new))
        products = [
            [factors[code].reduced() if is_reduced else factors[code] for code, is_reduced in own]
            for own in _merged(new)
        ]
        if len(codes) == 1 == len(products) and scale == 1:
            terms.append(products[0][0])
        else:
            own = [factors[code].name for code in codes]
            name = ":".join([f"{scale:g}"] * (scale != 1) + own)
            terms.append(Interaction(name, own, products, scale))
    return Design(len(names), names, None, terms + absorbed)


def _merged(codings: list[Coding]) -> list[Coding]:
    """A product with and without a reduced factor is one product with the whole factor."""
    done: list[Coding] = []
    for coding in sorted(codings, key=len):
        for shorter in done:
            added = set(coding) - set(shorter)
            if len(coding) - len(shorter) == len(added) == 1 and min(added)[1]:
                whole = tuple((code, own and (code, own) not in added) for code, own in coding)
                done = _merged([*(each for each in done if each != shorter), whole])
                break
        else:
            done.append(coding)
    return done


def _lone_categories(design: Design) -> list[int]:
    """The plain categories that are in no interaction."""
    uses = Counter(factor.name for term in design.terms for factor in term.factors)
    own = design.categories.items()
    lone = [j for j, t in own if uses[t.name] == 1 and type(t) is Levels and not t.first]
    return lone + design.absorbed


def estimators_design(design: Design, kept: Mask) -> Design:
    """The `kept` columns as an estimator would find them in a table that held them."""
    lone, terms = _lone_categories(design), list[Term]()
    for j, term in enumerate(design.terms):
        own = kept[design.span(j)].tolist()
        if j in lone and isinstance(term, Levels):
            is_kept = [True] * term.has_baseline + own
            levels = list(compress(term.levels, is_kept))
            terms.append(replace(term, variable=len(terms), levels=levels))
            continue
        if isinstance(term, Shrunk):
            terms.append(replace(term, variable=len(terms)))
            continue
        names = [name for name, keep in zip(term.column_names, own, strict=True) if keep]
        for count in (len(penalty.weights) for penalty in term.penalties):
            terms.append(Bends(term.name, len(terms), list(range(1, count + 1))))
            names = names[count:]
        terms += [Number(name, k) for k, name in enumerate(names, len(terms))]
    return Design(
        len(terms), [term.name for term in terms], None, terms if lone or design.penalties else None
    )


def with_unknown_levels(design: Design) -> Design:
    """A level that the fit lacks gives NaN, wherever it is in no interaction."""
    lone = _lone_categories(design)
    own = [
        replace(design.categories[j], unseen="nan") if j in lone else t
        for j, t in enumerate(design.terms)
    ]
    return replace(design, own_terms=own)


def under_penalty(design: Design, spec: Spec) -> Design:
    """As in an estimator, a penalised category has no baseline."""
    flat, terms = estimators_design(design, np.ones(design.width, bool)), design.terms.copy()
    factors = per_input(flat, "penalty_factor", spec.per_column.penalty_factor, 1.0)
    for j, factor in zip(_lone_categories(design), factors[list(flat.categories)], strict=True):
        terms[j] = replace(design.categories[j], has_baseline=False) if factor else terms[j]
    return replace(design, own_terms=terms)
