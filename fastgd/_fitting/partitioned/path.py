"""Fits many alphas and folds side by side, so that they share their reads.

A fold's minimum lies near that of all rows. So each alpha is first fitted roughly to those. The
Hessians there of the held-out rows cost one Hessian together, and give each fold its own. The folds
then need only gradients, and the certificate judges each.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.partitioned.backend import PartitionedBackend
from ..._backends.partitioned.folds import Folds
from ..._backends.partitioned.sharing import together
from ..._kernels import kernels
from ..._problem.base import Curvature, Point
from ..._problem.linear import LinearProblem
from ..._solvers.base import Goal
from ..._solvers.certificate import certify
from ..._solvers.driver import Run, solve
from ..._solvers.strategies.rounds import is_hessian_costly, sample_goal
from ..._solvers.strategies.shared import CARRIED, carried
from ..._types import Matrix, Vector
from ..outer import solve_one
from ..path import Advance
from ..spec import Spec
from ..training import Training

MOST_NUMBERS, MOST_FITS = 2**22, 512  # in one partition's answers; that run side by side
QUADRATIC_ROOM = 8  # times as many, where the Hessians are only held and never sent
WORKING_SET = 200  # columns, as a guess
LEAST_CUT = (
    30  # of the decrement, by a step on an old Hessian; below it a new one takes fewer reads
)
MARGIN = (
    4  # by which the decrement must undercut the allowed gap, before a read is spent on a proof
)
Sums = tuple[float, Vector, Matrix]  # the loss, its gradient and its Hessian


class Found(NamedTuple):
    x: Vector  # in the user's coordinates
    failure: str | None = None

    @classmethod
    def of(cls, run: Run, alpha: float) -> "Found":
        failure = None if run.ending.is_expected else f"At alpha={alpha:g}: {run.ending.message}"
        return cls(run.result.x, failure)


def trace_together(
    training: Training, folds: Folds | None, alphas: Vector, ratios: list[float], advance: Advance
) -> tuple[np.ndarray, list[str]]:
    """x by fold, l1_ratio and alpha, and why any fit stopped short. No folds count as one."""
    whole: Any = training.backend
    sides = folds or Folds([whole], [])
    parts: Any = [[list(training.parts(own)) for own in side] for side in ([whole], *sides)]
    order, count = np.argsort(-alphas, kind="stable"), training.n_parts
    jobs = [(ratio, k) for ratio in ratios for k in range(count)]

    def run(job: tuple[float, int]) -> tuple[np.ndarray, list[str]]:
        (own,), *both = ([each[job[1]] for each in side] for side in parts)
        unit = training.spec.at(1.0, job[0])._replace(verbose=0)
        path = _Path(unit, own, Folds(*both), len(jobs), lambda fits: advance(fits / count))
        return path.traced(training, alphas[order])

    points, failures = zip(*together(run, jobs), strict=True)
    shape = len(ratios), count, len(sides.training), len(alphas), -1
    joined = np.reshape(points, shape).transpose(2, 0, 3, 1, 4)[:, :, order.argsort()]
    return joined.reshape(*joined.shape[:3], -1), [each for own in failures for each in own]


class _Path:
    """One of so many `paths` that run side by side. `unit` has alpha = 1."""

    def __init__(
        self, unit: Spec, whole: PartitionedBackend, folds: Folds, paths: int, advance: Advance
    ) -> None:
        self.unit, self.whole, self.folds, self.advance = unit, whole, folds, advance
        size, fits = whole.outputs * whole.width, paths * len(folds.training)
        takes_hessians = not is_hessian_costly(whole)
        self.has_anchors = unit.is_open and takes_hessians
        self.has_anchors &= whole.loss.is_quadratic or bool(folds.held_out)
        numbers = size**2 if takes_hessians else size + WORKING_SET**2 * (unit.l1_ratio > 0)
        room = MOST_NUMBERS * QUADRATIC_ROOM ** (self.has_anchors and whole.loss.is_quadratic)
        self.stretch = max(min(room // numbers, MOST_FITS) // fits, 1)

    def traced(self, training: Training, alphas: Vector) -> tuple[np.ndarray, list[str]]:
        """x by fold and alpha. The alphas fall."""
        sides, whole = self.folds.training, self.whole
        points = np.zeros((len(sides), len(alphas), whole.outputs, whole.width))
        reduced = [training.without_absent(*own) for own in zip(sides, points, strict=True)]
        near = [k for k, own in enumerate(sides) if self.has_anchors and reduced[k][1] is own]
        apart = [k for k, (_, own) in enumerate(reduced) if own is not None and k not in near]
        self.advance(len(alphas) * (len(sides) - len(near) - len(apart)))
        jobs = [partial(self._alone, reduced[k][1], alphas) for k in apart]
        jobs += [partial(self._from_anchors, near, alphas)] * bool(near)
        paths = [path for own in together(lambda job: job(), jobs) for path in own]
        for k, path in zip(apart + near, paths, strict=True):
            x = np.reshape([found.x for found in path], (len(alphas), -1, whole.width))
            points[k][:, reduced[k][0]] = x
        return points, [found.failure for path in paths for found in path if found.failure]

    def _in_stretches(self, fit: Callable[[float, Any], Any], alphas: Vector) -> list[Any]:
        """``fit(alpha, last)`` of each, where `last` ended the stretch before, or is None."""
        fits: list[Any] = [None]
        for start in range(0, len(alphas), self.stretch):
            own = alphas[start : start + self.stretch]
            fits += together(partial(fit, last=fits[-1]), own)  # type: ignore[call-arg]
        return fits[1:]

    def _alone(self, rows: Any, alphas: Vector) -> list[list[Found]]:
        def fit(alpha: float, last: Found | None) -> Found:
            run = solve_one(self.unit._replace(alpha=alpha), rows.forked(), last and last.x).run
            self.advance(1)
            return Found.of(run, alpha)

        return [self._in_stretches(fit, alphas)]

    def _from_anchors(self, numbers: list[int], alphas: Vector) -> list[list[Found]]:
        unit, folds = self.unit, self.folds
        problem, null = unit.prepare(self.whole)
        null, shift = problem.sum_to_zero(problem.penalty.project(null)), problem.shift
        problems = together(lambda k: unit.problem(folds.training[k]).recentred(), numbers)
        pieces = folds.held_out or [self.whole]
        pieces = [piece if shift is None else piece.shifted(shift) for piece in pieces]

        def sums_at(x: Vector) -> list[Any]:
            """Those of the other folds are added, since a difference would lose digits."""
            own = together(lambda piece: piece.derivatives_at([x])[0], pieces)
            others = ([*own[:k], *own[k + 1 :]] or own for k in numbers)
            return [tuple(map(sum, zip(*each, strict=True))) for each in others]

        at_null = sums_at(null) if problem.quadratic else None
        goal = sample_goal(problem.size, self.whole.n_rows)

        def fit(alpha: float, last: Any) -> tuple[Vector, list[Found]]:
            anchor = null if last is None else last[0]
            if at_null is None:
                anchor = solve(_scaled(problem, alpha), anchor, unit.solver, goal).x
                anchor = problem.sum_to_zero(anchor)
            jobs = zip(problems, at_null or sums_at(anchor), strict=True)
            return anchor, together(lambda job: self._near(alpha, anchor, *job), jobs)

        by_alpha = [found for _, found in self._in_stretches(fit, alphas)]
        return [list(path) for path in zip(*by_alpha, strict=True)]

    def _near(self, alpha: float, anchor: Vector, unit: LinearProblem, sums: Sums) -> Found:
        problem, goal = _scaled(unit, alpha), self.unit.goal
        x, is_proved = _by_one_hessian(problem, anchor, sums, goal)
        found = Found(problem.to_user(x))
        if not is_proved:
            found = Found.of(solve(problem, x, self.unit.solver, goal), alpha)
        self.advance(1)
        return found


def _scaled(unit: Any, alpha: float) -> LinearProblem:
    return LinearProblem(unit.backend.forked(), unit.penalty.scaled(alpha), unit.shift)


@np.errstate(all="ignore")
def _by_one_hessian(
    problem: LinearProblem, anchor: Vector, sums: Sums, goal: Goal
) -> tuple[Vector, bool]:
    """Newton steps on the anchor's Hessian, while they gain fast. Says if the minimum is proved."""
    penalty, (value, gradient, hessian) = problem.penalty, sums
    matrix = problem.made_definite(hessian + np.diag(penalty.ridge))
    point = Point(anchor, value + penalty.value(anchor), gradient + penalty.ridge * anchor)
    if not np.isfinite(matrix).all():
        return anchor, False
    model, last = penalty.kernel.quadratic_model(problem.threads), np.inf
    if problem.quadratic:  # the Hessian gives the new gradient too, but for its rounding
        x = penalty.project(anchor + model.step(matrix, point.gradient, anchor))
        start = point._replace(value=point.value - penalty.kernel.nonsmooth_value(anchor))
        (end,), (drift,) = carried(matrix, [start], x[None])
        end = end._replace(value=end.value + penalty.kernel.nonsmooth_value(x))
        if kernels.gram_error * drift**2 < CARRIED * goal.tol * end.value:
            evidence, allowed = Curvature(matrix, anchor, drift=drift), goal.allowed(end.value)
            if certify(problem, end, allowed, evidence).gap <= allowed:
                return x, True
    while True:
        step = model.step(matrix, point.gradient, point.x)
        ahead = problem.sum_to_zero(penalty.project(point.x + step))
        decrement = -kernels.dot(point.gradient + np.einsum("ij,j->i", matrix, step) / 2, step)
        decrement += penalty.kernel.nonsmooth_value(point.x) - penalty.kernel.nonsmooth_value(ahead)
        allowed = max(goal.allowed(point.value), problem.resolution())
        if MARGIN * decrement <= allowed and point.x is not anchor:
            certificate = certify(problem, point, allowed, Curvature(matrix, anchor))
            may_run_away = certificate.is_degenerate and not problem.quadratic
            is_held = bool(problem.weights(penalty.ridge + penalty.strength).all())
            return point.x, certificate.gap <= allowed and (is_held or not may_run_away)
        if not LEAST_CUT * decrement < last:
            return point.x, False
        if not (trial := problem.at(ahead)).value <= point.value + allowed:
            return point.x, False
        point, last = trial, decrement
