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
from .._solvers.methods.coordinate import NEARLY, Screened, suits_coordinates
from .._solvers.strategies.auto import leaves_the_method_open
from .._types import Indices, Matrix, Vector

# What one alpha costs: by Newton's method in Hessians and in passes over the working set, and by
# coordinate descent in sweeps and in passes over X beyond those that Newton's method needs.
HESSIANS, KEPT_HESSIAN, FEW_PASSES, USUAL_SWEEPS, CHECK = 1.0, 0.4, 3, 20, 0.4
GROUP_HESSIANS = 2.5
STAYING = 1.5  # times the cost of Newton's method, from which descent gives way to it
MOST_ROUNDS = 12  # of descent at one alpha
LEAST_SCREEN = 0.95  # of its L1 weight: a column with a larger slope always takes part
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
        count = (path.descend() or path.follow()) if is_open and is_compiled else 0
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
        self.descent: Screened | None = None
        self.may_descend = self.screens and suits_coordinates(unit)
        self.sweeps: float = USUAL_SWEEPS  # of descent at the last alpha that it took
        self.failures = self.resumes_at = 0
        self.alpha = 0.0  # of the stepper's penalty

    def guess(self, extrapolates: bool) -> Vector:
        before, last = self.points[self.done : self.done + 2]
        guess = last + extrapolates * self.aheads[self.done] * (last - before)
        if self.unit.penalty.l1 is not None:
            guess[(guess * last <= 0) & (self.unit.penalty.strength > 0)] = 0
        return np.where(self.unit.penalty.active(last), last, guess)

    def descend(self) -> int:
        """Fits the next alpha by coordinate descent, unless Newton steps would be cheaper."""
        alpha, goal = self.alphas[self.done], self.goal
        if not (self.may_descend and alpha > 0 and self._prefers_descent()):
            self.descent = None
            return 0
        fall = self.alphas[self.done - 1] / alpha if self.descent else 1.0
        if self.descent is not None:
            self.descent.move_on(1 / fall, self.aheads[self.done])
        elif (columns := in_memory(self.unit.backend, "A path").data.by_columns()) is not None:
            self.descent = Screened(self.unit.with_penalty(alpha), self.guess(True), columns)
        else:
            self.may_descend = False
            return 0
        descent, model = self.descent, self.descent.model
        # The strong rule: a slope seldom changes faster than the penalty does.
        nearly, model.spent = min(max(2 - fall, NEARLY), LEAST_SCREEN), 0
        for count in range(MOST_ROUNDS):
            goes_on = descent.round(goal.relative, NEARLY if count else nearly, not count)
            self.sweeps = model.spent / (model.sweep_cost + descent.rows.n_rows)
            if descent.certificate.gap <= goal.allowed(descent.value):
                self.points[self.done + 2], self.ratio, self.stepper = descent.kernel.x, None, None
                return 1
            if not goes_on or model.products > kernels.many_products:
                break
        self.descent, self.sweeps, self.failures = None, 2 * self.sweeps, self.failures + 1
        self.resumes_at = self.done + 2**self.failures
        return 0

    def _prefers_descent(self) -> bool:
        unit, rows = self.unit, in_memory(self.unit.backend, "A path")
        if self.done < self.resumes_at or rows.data.is_sparse:
            return self.done >= self.resumes_at
        last = self.points[self.done + 1]
        used = self.descent.used if self.descent else int(np.count_nonzero(last))
        size = min(used + max(used // 2, SPARE), unit.size)
        # A lasso's least squares keeps its Hessian and its factor from one alpha to the next.
        is_kept = unit.quadratic and unit.penalty.is_separable and not unit.penalty.ridge.any()
        hessians = (
            KEPT_HESSIAN if is_kept else HESSIANS if unit.penalty.is_separable else GROUP_HESSIANS
        )
        newton = hessians * (costs.of_gram(rows.n_rows, size) + costs.of_factor(size))
        newton += (FEW_PASSES if unit.quadratic else 2 * FEW_PASSES) * rows.n_rows * (size / 2 + 8)
        descent = self.sweeps * costs.of_sweep(rows.n_rows, used) + rows.pass_cost * CHECK
        return descent < newton * (STAYING if self.descent else 1)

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
        is_sparse = in_memory(backend, "A path").data.is_sparse
        if is_costly and (backend.outputs > 1 or (is_sparse and suits_coordinates(part))):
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
