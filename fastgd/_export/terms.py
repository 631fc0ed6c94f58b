"""Each kind of term as `Piece`s. A new kind registers its own function here."""

import math
from dataclasses import replace
from functools import reduce, singledispatch
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from .._data.frames import Columns
from .._design import Term
from .._design.terms.binned import Binned
from .._design.terms.coded import Coded
from .._design.terms.contrasts import Contrasts
from .._design.terms.filled import Filled
from .._design.terms.grouped import Grouped
from .._design.terms.interaction import Interaction
from .._design.terms.levels import Levels
from .._design.terms.natural_spline import NaturalSpline
from .._design.terms.numbers import Basis, Number
from .._design.terms.smooth import Smooth
from .._types import Vector
from .graph import ONE, Node, is_present, lookup, steps, where
from .pieces import Piece, piecewise
from .variables import Reader


@singledispatch
def pieces_of(term: Term, reader: Reader, means: Vector | None = None) -> list[Piece]:
    """`means` are those of its columns. A TypeError says why it cannot be exported."""
    raise TypeError("SQL and ONNX have no such term")


@pieces_of.register
def _number(term: Number, reader: Reader, means: Any = None) -> list[Piece]:
    return [Piece(reader.number(term.variable), np.ones((1, 1)))]


@pieces_of.register
def _basis(term: Basis, reader: Reader, means: Any = None) -> list[Piece]:
    return [piece.placed(-term.skipped, term.width) for piece in reader.read(term.variable)[0]]


@pieces_of.register
def _levels(term: Levels, reader: Reader, means: Any = None) -> list[Piece]:
    """The basis has one more row, for the levels that the fit never saw."""
    basis: Any = sparse.eye_array(len(term.levels), format="csc")
    if term.has_baseline:
        kept = np.arange(len(term.levels)) != term.first
        basis = term.coding if isinstance(term, Contrasts) else basis[:, kept]
    is_average = term.unseen == "average" and means is not None
    unseen = means if is_average else np.zeros(term.width)
    basis = sparse.vstack([sparse.csr_array(basis), sparse.csr_array(unseen[None])], "csr")
    return [Piece(ONE, basis, _by_level(term, reader, is_average))]


def _by_level(term: Levels, reader: Reader, is_average: bool = False) -> Any:
    x, is_complete, places = reader.levels(term.variable, term.levels, term.by_text)

    def pick(values: Vector) -> Node:
        unseen = values[-1] if is_average or term.unseen in ("zero", "expected") else np.nan
        missing = values[term.places[None]] if None in term.places else unseen
        found = lookup(x, list(places), values[list(places.values())], unseen)
        found = found if x.op == "column" else where(is_present(x), found)
        return where(is_complete, found, missing if term.takes_missing else np.nan)

    return pick


@pieces_of.register
def _filled(term: Filled, reader: Reader, means: Any = None) -> list[Piece]:
    is_complete = reader.read(term.variable)[1]
    pieces = [
        own.only_if(is_complete).placed(0, term.width) for own in pieces_of(term.term, reader)
    ]
    return [*pieces, Piece(where(is_complete, 0, 1), np.append(term.means, 1)[None, : term.width])]


@pieces_of.register
def _coded(term: Coded, reader: Reader, means: Any = None) -> list[Piece]:
    basis = term.basis if term.width else np.zeros((len(term.shares), 0))
    return [Piece(ONE, basis, _by_code(term, reader))]


def _by_code(term: Any, reader: Reader) -> Any:
    if isinstance(term, Grouped):
        return _by_level(term.listed, reader)
    if isinstance(term, Binned):
        x, is_complete = reader.read(term.variable)
        return lambda values: where(is_complete, steps(x, term.edges, values[:-1]), values[-1])
    cells, down = np.unique(term.cells, axis=0, return_inverse=True)  # of a pair
    cells, across = np.unique(cells, axis=1, return_inverse=True)
    first, second = (_by_code(side, reader) for side in term.sides)
    code = first(down.ravel() * cells.shape[1]) + second(across.ravel())
    return lambda values: steps(code, np.arange(1, cells.size), values[cells.ravel()])


@pieces_of.register
def _natural_spline(term: NaturalSpline, reader: Reader, means: Any = None) -> list[Piece]:
    return _cubic(term, term.knots, reader)


@pieces_of.register
def _smooth(term: Smooth, reader: Reader, means: Any = None) -> list[Piece]:
    return _cubic(term, np.linspace(term.ends[0], term.ends[1], len(term.mixing) - 2), reader)


def _cubic(term: Term, knots: Vector, reader: Reader) -> list[Piece]:
    def columns(points: Vector) -> Any:
        found = replace(term, variable=0).encode(Columns({0: points}, len(points)))
        return np.column_stack([each.values for each in found])

    return piecewise(reader.number(term.variable), knots, 3, columns)


@pieces_of.register
def _interaction(term: Interaction, reader: Reader, means: Any = None) -> list[Piece]:
    pieces, start, scale = [], 0, Piece(ONE, np.full((1, 1), float(term.scale)))
    for factors in term.products:
        for chosen in product(*(pieces_of(factor, reader) for factor in factors)):
            pieces.append(reduce(Piece.times, chosen, scale).placed(start, term.width))
        start += math.prod(factor.width for factor in factors)
    return pieces
