"""Numerical checks of a function's convexity and of its gradient."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks
from ..._data.bounds import finite_box
from ..._storage import stored
from ..._types import TINY, Vector
from .differences import STEP, differences
from .function import Function, as_function
from .problem import problem_for
from .size import size_of

HESSIANS = 20  # points at which the Hessian is searched for downward curvature
MOST_VARIABLES = 200  # beyond which only chords are tried


@stored
@dataclass(frozen=True, eq=False)
class Convexity:
    """The outcome of `check_convexity`.

    Attributes
    ----------
    convex : bool
        True if no counterexample was found, which is evidence and no proof.
    counterexample : tuple of two ndarrays, or None
        Points a and b with ``f((a + b) / 2) > (f(a) + f(b)) / 2``.
    """

    convex: bool
    counterexample: tuple[Vector, Vector] | None


def check_convexity(
    f: Function, bounds: Any, *, n_samples: int = 1000, random_state: Any = 0
) -> Convexity:
    """Look for a chord that passes below the function.

    It tries random chords of all lengths, and chords along the directions in which the Hessian
    curves downwards. A point at which `f` is NaN counts as outside its domain.

    Parameters
    ----------
    f : Function or callable
    bounds : (lower, upper)
        The finite box to look in. If `f` takes any number of variables, give a value for each.
    n_samples : int
        Random chords.
    random_state : int, Generator or None

    Returns
    -------
    Convexity
        With ``convex`` and ``counterexample``.

    Examples
    --------
    >>> import fastgd as fg
    >>> cube = fg.Function(lambda x: x[0] ** 3)
    >>> fg.check_convexity(cube, (0, 1)).convex, fg.check_convexity(cube, (-1, 1)).convex
    (True, False)
    """
    f = as_function(f)
    lower, upper = finite_box(bounds, size_of(f, bounds), "check_convexity")
    count, rng = _checks.integer("n_samples", n_samples, 1), _checks.generator(random_state)
    largest, tested = 0.0, False
    with np.errstate(all="ignore"):
        for a, b in _chords(f, lower, upper, count, rng):
            ends, middle = np.array([f._value(a), f._value(b)]), f._value((a + b) / 2)
            if not np.isfinite(ends).all():
                continue
            # Values near zero may be what is left of larger ones, and carry their rounding.
            tested, largest = True, max(largest, np.abs(ends).min())
            if not middle - ends.mean() <= 1e-13 * max(largest, np.abs(ends).max()):
                return Convexity(False, (a, b))
    if not tested:
        raise ValueError("f is not finite anywhere that was tried. Give bounds inside its domain.")
    return Convexity(True, None)


def _chords(
    f: Function, lower: Vector, upper: Vector, count: int, rng: np.random.Generator
) -> Iterator[tuple[Vector, Vector]]:
    for k in range(count):
        a, b = rng.uniform(lower, upper), rng.uniform(lower, upper)
        yield a, a + (b - a) / 4 ** (4 * k // count)
    if len(lower) > MOST_VARIABLES:
        return
    width, problem = upper - lower, problem_for(f, len(lower), (lower, upper), False)
    for _ in range(HESSIANS):
        x = rng.uniform(lower + width / 100, upper - width / 100)
        matrix = problem.hessian(x) * width * width[:, None]
        if not np.isfinite(matrix).all():
            continue
        curvatures, axes = np.linalg.eigh(matrix)
        for length in 0.5 ** np.arange(1, 12) if curvatures[0] < 0 else ():
            a, b = x - length * width * axes[:, 0], x + length * width * axes[:, 0]
            if (np.minimum(a, b) >= lower).all() and (np.maximum(a, b) <= upper).all():
                yield a, b


def check_gradient(f: Function, x: ArrayLike) -> float:
    """The relative error of the gradient at `x`, against finite differences.

    A right gradient gives 1e-6 or less; a wrong one usually gives 1e-2 or more. Choose a point
    away from kinks and from the minimum, where a relative error means little.

    Parameters
    ----------
    f : Function
    x : array_like of shape (n_variables,)

    Returns
    -------
    float

    Examples
    --------
    >>> import fastgd as fg
    >>> wrong = fg.Function(lambda x: x[0] ** 2, lambda x: x)
    >>> round(fg.check_gradient(wrong, [1.0]), 6)
    0.5
    """
    f = as_function(f)
    x = f._vector(x)
    value, given = f._value_and_gradient(x)
    if not np.isfinite(value):
        raise ValueError(f"f is {value} at x. Choose a point inside its domain.")
    if not np.isfinite(given).all():
        return np.inf
    # No one step suits variables of all units, so each entry takes the one that agrees best.
    errors, sizes = [], []
    for unit in (1.0, 2.0**-7, 2.0**-14, 2.0**7):
        units = unit * np.maximum(np.abs(x), 1)
        slopes = differences(lambda u, units=units: f._value(x + units * u), 0 * x) / units  # type: ignore[misc]
        errors.append(np.abs(slopes - given))
        sizes.append(np.abs(slopes))
    best = np.argmin(np.nan_to_num(errors, nan=np.inf), axis=0), np.arange(len(x))
    error, size = np.linalg.norm(np.array(errors)[best]), np.linalg.norm(np.array(sizes)[best])
    noise = 1e-16 * abs(value) / STEP
    return float(error / np.max([size, np.linalg.norm(given), noise, TINY]))
