"""Finds columns that depend on each other, and the shortest weights that fit as well."""

from typing import NamedTuple

import numpy as np

from .._backends.base import Backend
from .._kernels import kernels
from .._penalties import Penalty
from .._problem.base import Point
from .._problem.conjugate_gradients import conjugate_gradients
from .._problem.inverse import MANY, Inverse
from .._problem.linear import LinearProblem
from .._types import Indices, Mask, Matrix, Vector

MOST_EXAMINED = 4000  # columns
MOST_ITERATIONS = 10_000  # of conjugate gradients


class Dependence(NamedTuple):
    columns: Indices  # whose coefficients are not determined
    with_intercept: bool
    directions: Matrix | None  # that change no score, a row each; None if they are too many


def unpenalised(problem: LinearProblem, x: Vector) -> Mask:
    """For each entry of a block of x, whether nothing but the data decides it."""
    loose = (problem.penalty.strength == 0) & ~problem.penalty.active(x)
    return np.asarray(problem.blocks(loose).all(axis=0))


def find_dependence(problem: LinearProblem, free: Mask) -> Dependence | None:
    """Among the `free` entries of a block of x, on the rows of positive weight."""
    backend, first = problem.backend, int(problem.backend.intercept)
    columns = np.flatnonzero(free[first:])
    if len(columns) > min(MOST_EXAMINED, backend.n_rows + MANY):
        return Dependence(columns, False, None) if free.sum() > backend.n_rows else None
    if len(columns) == backend.extras:
        return None
    part = backend if len(columns) == backend.n_columns else backend.take_columns(columns)
    places, origin = np.concatenate([np.arange(first), columns + first]), np.zeros(part.width)
    shift = None if problem.shift is None else problem.shift[columns]
    inverse = Inverse(part.least_squares(), origin, origin, free[places], shift)
    if inverse.nullity == 0:
        return None
    flat = np.concatenate([inverse.null_space(), np.eye(part.width)[inverse.empty]])
    involved, directions = np.asarray(flat.any(axis=0)), np.zeros((len(flat), backend.width))
    directions[:, places] = flat
    return Dependence(
        columns[involved[first:]],
        bool(involved[:first].any()),
        directions if len(flat) <= MANY else None,
    )


def shortest(backend: Backend, x: Vector, dependence: Dependence) -> Vector:
    """The point with the same scores as x whose weights have the least Euclidean length."""
    first = int(backend.intercept)
    if dependence.directions is None:
        return _by_conjugate_gradients(backend, x, dependence.columns)
    directions = dependence.directions / np.abs(dependence.directions[:, first:]).max(1)[:, None]
    places = dependence.columns + first
    amounts = np.linalg.lstsq(directions[:, places].T, x[places], rcond=kernels.sum_error)[0]
    return x - np.einsum("a,aj->j", amounts, directions)


def _by_conjugate_gradients(backend: Backend, x: Vector, columns: Indices) -> Vector:
    """Refits the scores from zero, which never leaves the span of the centred rows."""
    rows, first = backend.least_squares(), int(backend.intercept)
    origin, movable = np.zeros(len(x)), np.isin(np.arange(len(x)), columns + first)
    totals = rows.moments(origin)[0]
    means = first * movable * totals / totals[0] if first else origin

    def centred(v: Vector, *_: Mask) -> Vector:
        return np.concatenate([[-kernels.dot(means, v)], v[1:]]) if first else v

    old = centred(movable * x)
    start = Point(origin, 0.0, -rows.hessian_product(origin, old) * movable)
    most = min(20 * min(backend.n_rows, len(columns)), MOST_ITERATIONS)
    for at in conjugate_gradients(
        LinearProblem(rows, Penalty(origin)), start, movable, centred, most
    ):
        if at.residual <= kernels.sum_error**2:
            break
    return x - old + at.step
