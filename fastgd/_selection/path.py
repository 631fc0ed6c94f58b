"""Solves one problem at a falling sequence of penalties.

Where Newton steps are cheap, a compiled loop takes a stretch of the penalties on one working set,
and a single pass over X then checks the other columns for all of them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._kernels import kernels
from .._problem.linear import LinearProblem
from .._solvers.base import DEFAULT_TOL, Goal, Solver
from .._solvers.certificate.gap import newton_cost, newton_price
from .._solvers.driver import CONVERGED, RAN_ALL, solve
from .._solvers.strategies.auto import SMALL, Auto
from .._types import Indices, Matrix, Vector

STRETCH = 15  # penalties on one working set
SPARE = 16  # columns of a working set that are not yet in use, at least
MOST_COLUMNS = 600  # a wider set's Newton step is never cheap, so it is not even packed
MOST_PASSES = 15  # that a Newton step may cost, since its Hessian serves for several
MOST_RESIDUALS = 2**22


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
    is_free = isinstance(solver, Auto) and goal.tol > 0 and goal.max_iter is None
    while path.done < len(alphas):
        count = path.follow() if is_free and unit.differentiable else 0
        if count == 0:
            alpha, guess = alphas[path.done], unit.to_user(path.guess(is_free))
            result = solve(unit.with_penalty(alpha), guess, solver, goal)
            path.points[path.done + 2], path.ratio, count = unit.from_user(result.x), None, 1
            if result.message not in (CONVERGED, RAN_ALL):
                failures.append(f"At alpha={alpha:g}: {result.message}")
        path.done += count
        advance(count)
    points = path.points[2:]
    return points if unit.shift is None else np.array([*map(unit.to_user, points)]), failures


class _Path:
    def __init__(self, unit: LinearProblem, alphas: Vector, start: Vector, goal: Goal) -> None:
        self.unit, self.alphas, self.goal, self.done = unit, alphas, goal, 0
        self.points = np.zeros((len(alphas) + 2, unit.size))  # the start twice, then the fits
        self.points[:2] = unit.from_user(unit.clip(start))
        self.ratio: Vector | None = None  # the alpha at which each column would enter, lately
        # How far each guess goes beyond the last fit, in units of the move before.
        self.leans = np.zeros(len(alphas))
        with np.errstate(all="ignore"):
            moves = np.diff(np.log(alphas))
            self.leans[2:] = np.nan_to_num(moves[1:] / moves[:-1], posinf=0, neginf=0)
        self.leans[(self.leans > 2) | (not unit.differentiable)] = 0
        self.screens = unit.l1 is not None and newton_price(unit) > MOST_PASSES

    def guess(self, lean: bool) -> Vector:
        before, last = self.points[self.done : self.done + 2]
        guess = last + lean * self.leans[self.done] * (last - before)
        if self.unit.l1 is not None:
            guess[(guess * last <= 0) & (self.unit.l1 > 0)] = 0
        return guess

    def follow(self) -> int:
        """Fits the next few alphas in compiled code, and returns how many, which may be none."""
        unit, sums = self.unit, self.unit.sums
        most = min(STRETCH, max(MOST_RESIDUALS // (sums.n_rows * sums.outputs), 1))
        alphas = self.alphas[self.done : self.done + (most if self.screens else 2 * STRETCH)]
        alphas = alphas[alphas > 0]
        if len(alphas) == 0:
            return 0
        if not self.screens:
            return self._fit(unit, slice(None), alphas, None) if _is_cheap(unit) else 0
        columns = self._working_set(alphas[0])
        if sums.outputs * len(columns) > MOST_COLUMNS:
            return 0
        part, entries = unit.take_columns(columns)
        if not _is_cheap(part):
            return 0
        residuals = np.zeros((sums.n_rows, len(alphas), sums.outputs))
        count = self._fit(part, entries, alphas, residuals)
        return self._count_complete(columns, alphas[:count], residuals[:, :count]) if count else 0

    def _working_set(self, alpha: float) -> Indices:
        unit, last = self.unit, self.points[self.done + 1]
        if self.ratio is None:
            with np.errstate(all="ignore"):
                self.ratio = unit.loads(unit.sums.value_gradient(last)[1])
        ratio = np.where(unit.weights(last).any(axis=0), np.inf, self.ratio)
        needed = int(np.count_nonzero(ratio == np.inf))
        likely = min(int(np.count_nonzero(ratio > 0.8 * alpha)), 3 * needed + SPARE)
        count = min(max(needed + max(needed // 2, SPARE), likely), len(ratio))
        return np.sort(np.argpartition(ratio, -count)[-count:])

    def _fit(
        self,
        part: LinearProblem,
        entries: Indices | slice,
        alphas: Vector,
        residuals: Matrix | None,
    ) -> int:
        done, moving = self.done, part.with_penalty(alphas[0])
        points = np.empty((len(alphas) + 2, part.size))
        points[:2] = [part.without_gauge(x) for x in self.points[done : done + 2, entries]]
        stepper = kernels.PathStepper(
            moving.oracle(second_order=True), points[1], *moving.terms, part.threads,
            part.quadratic, part.sums.rows, moving.l2,
        )  # fmt: skip
        stepper.relative = self.goal.tol / (1 + self.goal.tol)
        stepper.polish = self.goal.tol <= DEFAULT_TOL and newton_cost(part) < SMALL / 10
        factors = np.append(1.0, alphas[1:] / alphas[:-1])
        count = stepper.follow(factors, self.leans[done : done + len(alphas)], points, residuals)
        self.points[done + 2 : done + 2 + len(alphas)] = 0
        self.points[done + 2 : done + 2 + count, entries] = points[2 : 2 + count]
        return count

    def _count_complete(self, columns: Indices, alphas: Vector, residuals: Matrix) -> int:
        """How many of the fits, from the first on, no other column would have improved."""
        unit = self.unit
        together = replace(unit.sums.squares(None), outputs=len(alphas) * unit.sums.outputs)
        slopes = together.transposed_product(residuals).reshape(len(alphas), -1)
        loads = unit.loads(slopes)
        loads[:, columns] = 0
        complete = loads.max(axis=1) <= alphas
        count = len(alphas) if complete.all() else int(complete.argmin())
        self.ratio = unit.loads(slopes[min(count + 2, len(alphas) - 1)])
        return count


def _is_cheap(problem: LinearProblem) -> bool:
    return newton_cost(problem) < SMALL or newton_price(problem) <= MOST_PASSES
