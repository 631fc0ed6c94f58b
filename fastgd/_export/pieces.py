"""The one form that every term is exported in: its columns are a sum of pieces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._types import Vector
from .graph import ONE, Node, steps, where


class Piece(NamedTuple):
    """A row's `factor` times a row of the `basis`.

    `pick` takes a value for each row of the basis, and gives the one that a row of the table gets.
    A basis of one row needs none.
    """

    factor: Node
    basis: Any
    pick: Callable[[Vector], Node] | None = None

    def times(self, other: Piece) -> Piece:
        """The products of their columns, in which ours vary fastest."""
        basis = sparse.kron(sparse.csr_array(other.basis), self.basis, "csr")
        pick = self.pick or other.pick
        if self.pick and other.pick:
            count, others = self.basis.shape[0], other.basis.shape[0]
            code = self.pick(np.arange(count)) + other.pick(count * np.arange(others))

            def pick(values: Vector) -> Node:
                return steps(code, np.arange(1, len(values)), values)

        return Piece(self.factor * other.factor, basis, pick)

    def placed(self, start: int, width: int) -> Piece:
        """Among so many columns, with ours from `start` on. A negative start drops some."""
        place = sparse.eye_array(self.basis.shape[1], width, k=start)
        return self._replace(basis=sparse.csr_array(self.basis) @ place)

    def only_if(self, condition: Node) -> Piece:
        """Zero in the other rows."""
        factor = ONE if self.factor is ONE and self.pick else where(condition, self.factor, 0)
        pick = self.pick and (lambda values: where(condition, self.pick(values), 0))  # type: ignore[misc]
        return Piece(factor, self.basis, pick)


def side_by_side(columns: list[Node]) -> list[Piece]:
    units = np.eye(len(columns))
    return [Piece(column, unit[None]) for column, unit in zip(columns, units, strict=True)]


def piecewise(x: Node, knots: Any, degree: int, columns: Callable[[Vector], Any]) -> list[Piece]:
    """A function whose `columns` are polynomials between the knots, and beyond both ends.

    They are read off its values, so that no kind of spline is written twice. The last knot is a
    piece by itself, since the kinds differ in the side that it belongs to.
    """
    knots = np.unique(knots)
    widths = np.diff(knots) if len(knots) > 1 else np.ones(1)
    edges = np.append(knots, np.nextafter(knots[-1], np.inf))
    widths = np.array([widths[0], *np.diff(knots), 0, widths[-1]])
    centres = np.append(knots[0] - widths[0], edges) + widths / 2
    units, tables = np.where(widths > 0, widths / 2, 1), []
    nodes = np.polynomial.chebyshev.chebpts1(degree + 1)
    for centre, width, unit in zip(centres, widths, units, strict=True):
        points = centre + nodes * width / 2
        powers = np.vander((points - centre) / unit, degree + 1, increasing=True)
        table = np.linalg.pinv(powers) @ columns(points)
        table[abs(table) < 1e-13 * abs(table).max(initial=0)] = 0  # far out, rounding would grow
        tables.append(table)
    t, factors = (x - steps(x, edges, centres)) / steps(x, edges, units), [ONE]
    for _ in range(degree):
        factors.append(factors[-1] * t)
    return [
        Piece(factor, basis, lambda values: steps(x, edges, values))
        for factor, basis in zip(factors, np.swapaxes(tables, 0, 1), strict=True)
    ]
