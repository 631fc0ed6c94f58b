"""One model at many strengths of the penalty."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend
from .._data.per_row import exposed
from .._data.schema import Schema
from .._selection.alphas import useful_range
from .._selection.path import solve_path
from .._types import Matrix, Vector
from .._warnings import warn
from .base import LinearModel


@dataclass(frozen=True, eq=False)
class Path:
    """What `path` returns.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
    coefs, intercepts : ndarray
        The estimator's `coef_` and `intercept_` at each alpha, along the first axis. For ordered
        classes, `intercepts` has the thresholds.
    names : list of str
        One for each weight of a class.
    """

    alphas: Vector
    coefs: np.ndarray
    intercepts: np.ndarray
    _schema: Schema = field(repr=False)

    @property
    def names(self) -> list[str]:
        return self._schema.model_names


def path(
    estimator: LinearModel,
    X: Any,
    y: Any,
    alphas: Any = 100,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Path:
    """Fit a model at many alphas, each from the one before and each to the estimator's `tol`.

    Parameters
    ----------
    estimator : estimator
        Any of fastgd's that has an `alpha`. It gives every setting but `alpha`. It is not changed.
    X, y, sample_weight, offset, exposure
        As in `fit`.
    alphas : int or array_like
        The values, in any order; or how many to spread evenly on a log scale, falling from where
        the weights vanish to where the penalty hardly binds.

    Returns
    -------
    Path

    Examples
    --------
    >>> import fastgd as fg
    >>> lasso = fg.LinearRegression(l1_ratio=1)
    >>> fg.path(lasso, [[-1], [1]], [-3, 3], alphas=[6, 4, 2]).coefs.round(6)
    array([[0.],
           [1.],
           [2.]])
    """
    require_plain_estimator("path", estimator)
    if getattr(estimator, "firth", False):
        raise ValueError("firth=True has no alpha, and so no path.")
    backend_for(X).require_some_rows("path")
    model = clone(estimator)
    l1_ratio = model._strength()[1]
    backend = model._load(exposed(X, y, sample_weight, offset, exposure), penalised=True)
    grid = alpha_grid(model, backend, alphas, [l1_ratio])
    failures: list[str] = []
    with Progress(len(grid), model.verbose) as advance:
        solutions = trace(model, backend, grid, l1_ratio, failures, advance)
    warn_of(failures)
    coefs, intercepts = model._unpacked(solutions, backend)
    return Path(grid, coefs, intercepts, model._schema())


def require_plain_estimator(who: str, estimator: Any) -> None:
    if not isinstance(estimator, LinearModel) or hasattr(estimator, "cv"):
        raise ValueError(
            f"{who} takes fastgd's LogisticRegression or LinearRegression, GLM, LinearSVC or "
            f"OrdinalRegression; got {estimator!r}."
        )


def alpha_grid(
    model: LinearModel, backend: Backend, alphas: Any, l1_ratios: Iterable[float]
) -> Vector:
    if isinstance(alphas, Integral):
        count = _checks.integer("alphas", alphas, 1)
        grids = []
        for l1_ratio in l1_ratios:  # each has a range of its own
            units = (model._problem(part, 1.0, l1_ratio) for part in model._parts(backend))
            ends = [useful_range(unit.recentred()) for unit in units]
            grids.append(np.geomspace(np.max(ends), np.min(ends), count))
        return grids[0] if len(grids) == 1 else np.unique(grids)[::-1].copy()
    grid = _checks.finite("alphas", alphas, "index").copy()
    if grid.ndim != 1 or len(grid) == 0 or grid.min() < 0:
        raise ValueError(f"alphas must be a count, or a list of numbers from 0 up; got {alphas!r}.")
    return grid


def trace(
    model: LinearModel,
    backend: Backend,
    alphas: Vector,
    l1_ratio: float,
    failures: list[str],
    advance: Callable[[float], object],
) -> Matrix:
    """The model's x at each alpha, a row each. Adds the message of each fit that stops short."""
    order, pieces = np.argsort(-alphas, kind="stable"), []
    falling, parts = alphas[order], model._count_parts()
    for part in model._parts(backend):
        solutions = np.zeros((len(alphas), part.outputs, part.width))
        pieces.append(solutions.reshape(len(alphas), -1))
        present, reduced = model._without_absent(part, solutions) if part.n_rows else (None, None)
        if reduced is None:
            advance(len(alphas) / parts)
            continue
        points = _along(model, reduced, falling, l1_ratio, failures, lambda n: advance(n / parts))
        if reduced is part:
            pieces[-1] = points
        else:
            solutions[:, present] = points.reshape(len(alphas), reduced.outputs, -1)
    joined = pieces[0] if parts == 1 else np.hstack(pieces)
    return joined if np.array_equal(falling, alphas) else joined[order.argsort()]


def _along(
    model: LinearModel,
    part: Backend,
    alphas: Vector,
    l1_ratio: float,
    failures: list[str],
    advance: Callable[[float], object],
) -> Matrix:
    if model._has_fixed_loss():
        unit, start, solver = model._prepare(model._problem(part, 1.0, l1_ratio))
        points, messages = solve_path(unit, alphas, start, solver, model._goal(), advance)
        failures += messages
        return points
    fits: list[Any] = [None]
    for alpha in alphas:
        run = model._solve(model._problem(part, alpha, l1_ratio), fits[-1])[1]
        failures += [f"At alpha={alpha:g}: {run.ending.message}"] * (not run.ending.is_expected)
        fits.append(run.result.x)
        advance(1)
    return np.array(fits[1:])


def warn_of(failures: list[str]) -> None:
    if failures:
        warn(f"{len(failures)} of the fits stopped short. {failures[0]}", ConvergenceWarning)


class Progress:
    """Gives a function that counts finished fits, on a bar if `verbose`."""

    def __init__(self, total: int, verbose: int) -> None:
        self.bar, self.done = None, 0.0
        if verbose:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=total, unit="fit")

    def __enter__(self) -> Callable[[float], None]:
        return self.advance

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def advance(self, fits: float) -> None:
        if self.bar is not None:
            self.done += fits
            self.bar.update(round(self.done) - self.bar.n)
