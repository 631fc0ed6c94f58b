"""Solves one problem at a falling sequence of penalties.

Where Newton steps are cheap, a compiled loop takes a stretch of the penalties on one working set,
and a single pass over X then checks the other columns for all of them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._backends import costs
from .._backends.cpu import in_memory
from .._kernels import kernels
from .._problem.linear import LinearProblem
from .._solvers.base import DEFAULT_TOL, Goal, Solver
from .._solvers.driver import solve
from .._solvers.methods.coordinate import suits_coordinates
from .._solvers.strategies.auto import leaves_the_method_open
from .._types import Indices, Matrix, Vector

STRETCH = 15  # penalties on one working set
SPARE = 16  # columns of a working set that are not yet in use, at least
MOST_COLUMNS = 1500  # a wider set's Newton step is never cheap, so it is not even packed
MOST_GROUPED = 3500  # the same for groups, which have no cheaper method
MOST_PASSES = 15  # that a Newton step may cost, since its Hessian serves for several
GRAM_ROWS = 2  # for each coefficient; with fewer, a pass is as fast as a product with the Hessian
MOST_DUALS = 2**22  # held at once
MOST_AHEAD = 2  # times the last move: a guess that would go further stays where it is
LIKELY = 0.8  # of alpha: a column whose critical alpha is larger will soon enter
POLISHED_FITS = 10  # go on to rounding level if so many Newton steps together go unnoticed


def solve_path(
    unit: LinearProblem,
    alphas: Vector,
    start: Vector,
    solver: Solver,
    goal: Goal,
    advance: Callable[[int], object],
) -> tuple[Matrix, list[str]]:
    """x at each alpha, a row each, and why any fit stopped short. `unit` is alpha = 1's problem."""
    path, failures = _Path(unit, alphas, start, goal), []
    is_open = leaves_the_method_open(solver, goal)
    is_compiled = unit.differentiable and unit.backend.has_rows
    while path.done < len(alphas):
        count = path.follow() if is_open and is_compiled else 0
        if count == 0:
            alpha = alphas[path.done]
            run = solve(unit.with_penalty(alpha), path.guess(is_open), solver, goal)
            path.points[path.done + 2], path.ratio, count = run.x, None, 1
            if not run.ending.is_expected:
                failures.append(f"At alpha={alpha:g}: {run.ending.message}")
        path.done += count
        advance(count)
    points = path.points[2:]
    return points if unit.shift is None else np.array([*map(unit.to_user, points)]), failures


class _Path:
    def __init__(self, unit: LinearProblem, alphas: Vector, start: Vector, goal: Goal) -> None:
        self.unit, self.alphas, self.goal, self.done = unit, alphas, goal, 0
        self.points = np.zeros((len(alphas) + 2, unit.size))  # the start twice, then the fits
        self.points[:2] = unit.penalty.project(start)
        self.ratio: Vector | None = None  # the alpha at which each column would enter, lately
        # How far each guess goes beyond the last fit, in units of the move before.
        self.aheads = np.zeros(len(alphas))
        with np.errstate(all="ignore"):
            moves = np.diff(np.log(alphas))
            self.aheads[2:] = np.nan_to_num(moves[1:] / moves[:-1], posinf=0, neginf=0)
        self.aheads[(self.aheads > MOST_AHEAD) | (not unit.differentiable)] = 0
        # One Hessian serves a quadratic loss at every alpha.
        most = max(MOST_PASSES, len(alphas) * _has_gram(unit))
        self.is_cheap = unit.newton_cost < costs.UNNOTICED or unit.newton_price <= most
        self.screens = unit.penalty.is_sparse and unit.newton_price > most
        self.stepper: kernels.PathStepper | None = None
        self.alpha = 0.0  # of the stepper's penalty

    def guess(self, extrapolates: bool) -> Vector:
        before, last = self.points[self.done : self.done + 2]
        guess = last + extrapolates * self.aheads[self.done] * (last - before)
        if self.unit.penalty.l1 is not None:
            guess[(guess * last <= 0) & (self.unit.penalty.strength > 0)] = 0
        return np.where(self.unit.penalty.active(last), last, guess)

    def follow(self) -> int:
        """Fits the next few alphas in compiled code, and returns how many, which may be none."""
        unit, backend = self.unit, self.unit.backend
        most = min(STRETCH, max(MOST_DUALS // (backend.n_rows * backend.outputs), 1))
        alphas = self.alphas[self.done : self.done + (most if self.screens else 2 * STRETCH)]
        alphas = alphas[alphas > 0]
        if len(alphas) == 0:
            return 0
        if not self.screens:
            return self._fit(unit, slice(None), alphas, None) if self.is_cheap else 0
        columns = self._working_set(alphas[0])
        widest = MOST_COLUMNS if unit.penalty.is_separable else MOST_GROUPED
        if backend.outputs * len(columns) > widest or not backend.can_take(columns):
            return 0
        part, entries = unit.take_columns(columns)
        is_costly = part.newton_cost > costs.UNNOTICED and part.newton_price > MOST_PASSES
        if is_costly and (backend.outputs > 1 or suits_coordinates(part)):
            return 0
        duals = np.zeros((backend.n_rows, len(alphas), backend.outputs))
        count = self._fit(part, entries, alphas, duals)
        return self._count_complete(columns, alphas[:count], duals[:, :count]) if count else 0

    def _working_set(self, alpha: float) -> Indices:
        unit, last = self.unit, self.points[self.done + 1]
        if self.ratio is None:
            with np.errstate(all="ignore"):
                self.ratio = unit.critical_factors(unit.backend.value_gradient(last)[1])
        ratio = np.where(unit.weights(last).any(axis=0), np.inf, self.ratio)
        needed = int(np.count_nonzero(ratio == np.inf))
        likely = min(int(np.count_nonzero(ratio > LIKELY * alpha)), 3 * needed + SPARE)
        count = min(max(needed + max(needed // 2, SPARE), likely), len(ratio))
        chosen = np.zeros(len(ratio), dtype=bool)
        chosen[np.argpartition(ratio, -count)[-count:]] = True
        return np.flatnonzero(unit.with_their_groups(chosen))

    def _fit(
        self,
        part: LinearProblem,
        entries: Indices | slice,
        alphas: Vector,
        duals: Matrix | None,
    ) -> int:
        done, points = self.done, np.empty((len(alphas) + 2, part.size))
        points[:2] = [part.sum_to_zero(x) for x in self.points[done : done + 2, entries]]
        if self.stepper is None or self.screens:
            self.stepper, self.alpha = self._new_stepper(part, alphas[0], points[1]), alphas[0]
        factors = alphas / np.append(self.alpha, alphas[:-1])
        count = self.stepper.follow(factors, self.aheads[done : done + len(alphas)], points, duals)
        self.alpha = alphas[min(count, len(alphas) - 1)]
        self.points[done + 2 : done + 2 + len(alphas)] = 0
        self.points[done + 2 : done + 2 + count, entries] = points[2 : 2 + count]
        return count

    def _new_stepper(self, part: LinearProblem, alpha: float, x: Vector) -> kernels.PathStepper:
        moving = part.with_penalty(alpha)
        oracle = moving.oracle(second_order=True)
        stepper = kernels.PathStepper(
            kernels.GramOracle(oracle, x) if _has_gram(part) and not self.screens else oracle, x,
            moving.penalty.kernel, part.threads, np.inf, part.quadratic,
            in_memory(part.backend, "A path").rows, part.shift,
        )  # fmt: skip
        stepper.relative = self.goal.relative
        is_small = part.newton_cost * POLISHED_FITS < costs.UNNOTICED
        stepper.polish = self.goal.tol <= DEFAULT_TOL and is_small
        return stepper

    def _count_complete(self, columns: Indices, alphas: Vector, duals: Matrix) -> int:
        """How many of the fits, from the first on, have dual points that hold for all columns."""
        unit, rows = self.unit, in_memory(self.unit.backend, "A path")
        together = replace(rows.least_squares(), outputs=len(alphas) * rows.outputs)
        slopes = together.transposed_product(duals).reshape(len(alphas), -1)
        critical = unit.critical_factors(slopes)
        critical[:, columns] = 0
        complete = critical.max(axis=1) <= alphas
        count = len(alphas) if complete.all() else int(complete.argmin())
        self.ratio = unit.critical_factors(slopes[min(count + 2, len(alphas) - 1)])
        return count


def _has_gram(problem: LinearProblem) -> bool:
    return problem.quadratic and problem.backend.n_rows >= GRAM_ROWS * problem.size
