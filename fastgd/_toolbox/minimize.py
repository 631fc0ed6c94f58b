"""The public entry to the solvers."""

from typing import Any

import numpy as np

from .. import _checks
from .._problem.base import Problem
from .._problem.linear import LinearProblem
from .._solvers.base import DEFAULT_TOL, Goal, Solver
from .._solvers.driver import Callback, Run, solve
from .._solvers.methods.accelerated import Accelerated
from .._solvers.methods.descent import GradientDescent
from .._solvers.methods.grid import GridSearch
from .._solvers.methods.lbfgs import LBFGS
from .._solvers.methods.newton import Newton
from .._solvers.methods.sgd import SGD
from .._solvers.registry import as_solver, checked_goal
from .._solvers.results import Result, Status
from .._solvers.strategies.auto import Auto
from .._types import Vector
from .functions.constraints import as_list, checked_constraint
from .functions.function import Function, as_function
from .functions.lagrangian import Lagrangian
from .functions.problem import FunctionProblem, problem_for
from .methods.constrained import Multipliers
from .methods.rounding_off import RoundedOff, can_be_rounded
from .methods.safeguard import Safeguarded
from .starts import best_run, starting_points

OTHER_WAY = "The function is {}: to find its {} point, use fg.{}."
TURNED = {1: ("concave", "highest", "maximize"), -1: ("convex", "lowest", "minimize")}


def minimize(
    f: Function,
    x0: Any = None,
    *,
    solver: str | Solver = "auto",
    tol: float = DEFAULT_TOL,
    atol: float = 0.0,
    max_iter: int | None = None,
    bounds: Any = None,
    constraints: Any = (),
    starts: int = 1,
    callback: Callback | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Result:
    """Find the minimum of a function.

    Parameters
    ----------
    f : Function, Objective or callable
        A plain Python function of a vector is taken as ``Function(f)``.
    x0 : array_like or "random", optional
        The start, which is moved inside `bounds`. By default zeros. An `Objective` starts at
        its best constant if it overflows there, or if it has the Poisson loss and no fixed step.
    solver : str or solver object
        "auto", "gd", "accelerated", "sgd", "lbfgs", "newton" or "grid".
    tol : float
        A converged run has ``F − F* ≤ tol·|F*|``. For a `Function`, F* is the nearby minimum. The
        manual's page on the certificate says what counts where F* is about zero. With ``tol=0`` no
        gap ends the run. It takes `max_iter` iterations, unless it diverges or, like a grid search,
        has nothing left to try.
    atol : float
        Also stop at this absolute gap.
    max_iter : int, optional
        By default, the solver's own bound.
    bounds : (lower, upper), optional
        Each side is None, a scalar or a value for each entry of x. SciPy's `Bounds` is taken too,
        and so is its list of a pair for each variable.
    constraints : LinearConstraint, NonlinearConstraint, dict or a list of them
        As `scipy.optimize.minimize` takes them. The result's multipliers satisfy
        ``∇F + Σ Jᵀλ = 0``.
    starts : int
        Run from `x0` and from ``starts − 1`` points spread over `bounds`, and return the best.
    callback : callable, optional
        Called after each iteration with an object that has ``x``, ``value``, ``gap``, ``n_iter``
        and ``n_passes``. Returning true stops the run.
    random_state : int or numpy.random.Generator, optional
        Seeds the starts and SGD's shuffling. None is a fixed seed.
    verbose : int
        1 shows a progress bar.

    Returns
    -------
    Result

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If the run stops short. The message says why, and what to do.

    Examples
    --------
    >>> import fastgd as fg
    >>> result = fg.minimize(fg.quadratic([[2, 0], [0, 4]], [-2, -8]))
    >>> result.x.round(6).tolist(), result.is_global
    ([1.0, 2.0], True)
    """
    goal = checked_goal(tol, atol, max_iter, random_state)
    best = run(f, x0, as_solver(solver), goal, bounds, constraints, starts, callback, verbose)
    best.warn_if_short()
    return best.result


def maximize(
    f: Function,
    x0: Any = None,
    *,
    solver: str | Solver = "auto",
    tol: float = DEFAULT_TOL,
    atol: float = 0.0,
    max_iter: int | None = None,
    bounds: Any = None,
    constraints: Any = (),
    starts: int = 1,
    callback: Callback | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Result:
    """Find the maximum of a function: `minimize`, uphill.

    The values in the result, in its history and in the callback's argument are those of `f`. The
    multipliers satisfy ``∇f = Σ Jᵀλ``.

    Parameters
    ----------
    f, x0, solver, tol, atol, max_iter, bounds, constraints, starts, callback, random_state, verbose
        As in `minimize`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import fastgd as fg
    >>> round(fg.maximize(fg.quadratic([[-2.0]], [4.0]), solver="gd").value, 6)
    4.0
    """
    goal = checked_goal(tol, atol, max_iter, random_state)._replace(sign=-1)
    f, method = -as_function(f), as_solver(solver)
    best = run(f, x0, method, goal, bounds, constraints, starts, callback, verbose)
    best.warn_if_short()
    return best.result


def run(
    f: Function,
    x0: Any,
    method: Solver,
    goal: Goal,
    bounds: Any = None,
    constraints: Any = (),
    starts: int = 1,
    callback: Callback | None = None,
    verbose: int = 0,
) -> Run:
    """`minimize` without its warning."""
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of one argument; got {callback!r}.")
    constraints = [] if constraints is None else as_list(constraints)
    count = _checks.integer("starts", starts, 1)
    points = starting_points(f := as_function(f), x0, bounds, count, goal.random_state)
    runs: list[Run] = []
    for x in points:
        problem = problem_for(f, len(x), bounds, method._own_coordinates and not constraints)
        x = problem.from_user(x)
        if count > 1 and not _is_finite(problem, x):
            continue
        if x0 is None and isinstance(problem, LinearProblem):
            x = _default_start(problem, x, method)
        if constraints:
            solver = _constrained(method, problem, x, constraints)
            runs.append(solver.with_multipliers(solve(problem, x, solver, goal, callback, verbose)))
        else:
            runs.append(solve(problem, x, _suited(method, problem, goal), goal, callback, verbose))
        if runs[-1].ending.status is Status.STOPPED:
            break
    if not runs:
        raise ValueError("f is not finite at any of the starts. Give bounds inside its domain.")
    best = runs[0] if count == 1 else best_run(runs, bool(constraints), goal.sign)
    if best.ending.is_expected or f.curvature != "concave":
        return best
    hint = OTHER_WAY.format(*TURNED[goal.sign])
    return best.ended(best.ending._replace(message=f"{best.ending.message} {hint}"))


def _is_finite(problem: Problem, x: Vector) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.isfinite(problem.at(problem.penalty.project(x)).value))


def _default_start(problem: LinearProblem, zeros: Vector, method: Solver) -> Vector:
    """The best constant, where zeros would start the loss badly or make it overflow."""
    is_poor = method._own_coordinates and not problem.backend.loss.starts_at_zero
    if is_poor or (problem.backend.offset_range is not None and not _is_finite(problem, zeros)):
        return problem.null_start()
    return zeros


def _suited(method: Solver, problem: Problem, goal: Goal) -> Solver:
    if not isinstance(problem, FunctionProblem):
        return method
    if isinstance(method, SGD):
        raise ValueError(
            "solver='sgd' draws rows of data, so it needs a plain fg.Objective. For other "
            "functions use solver='gd' or 'accelerated'."
        )
    is_auto = isinstance(method, Auto)
    may_round = is_auto or (problem.differentiable and method._own_coordinates)
    if may_round and not goal.is_exhaustive and can_be_rounded(problem):
        return RoundedOff(method)
    if problem.differentiable or not isinstance(method, (Auto, Accelerated, LBFGS, Newton)):
        return Safeguarded(method)
    if is_auto:
        return Safeguarded(GradientDescent())
    raise ValueError(
        f"{method!r} needs a smooth function, with an L1 term at most, and this one has other "
        "kinks. Use solver='auto', or solver='gd' for subgradient steps."
    )


def _constrained(method: Solver, problem: Problem, x: Vector, given: list[Any]) -> Multipliers:
    if isinstance(method, (SGD, GridSearch)):
        raise ValueError(f"{method!r} takes bounds, but no constraints. Use solver='auto'.")
    if not problem.differentiable:
        raise ValueError("constraints need a smooth function, with an L1 term at most.")
    with np.errstate(all="ignore"):
        constraints = [
            checked_constraint(constraint, f"constraints[{k}]", problem, problem.penalty.project(x))
            for k, constraint in enumerate(given)
        ]
    return Multipliers(method, Lagrangian(problem, constraints))
