"""Independent models of the same X, solved as one problem so that each pass serves them all."""

from dataclasses import replace

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Curvature, Point
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import Goal, Iterate
from ..certificate import certify
from ..certificate.base import UNPROVEN
from ..driver import judge, solve
from ..methods.dual import suits_the_dual
from ..results import Result
from .auto import Auto

WORTH_SHARING = 1e6  # a cheaper pass is in cache, where exact Newton steps are the faster way
SHARED_ITERATIONS = 30  # of unpenalised models, before each goes on alone
HESSIAN_PASSES = 30  # a Hessian that costs no more of the shared passes beats L-BFGS
CARRIED = 0.05  # of the allowed gap: the Hessian's rounding, if it stands in for a second pass
ILL_CONDITIONED = 1e-8  # a least pivot, below which each target gets the care of its own fit


def solve_together(joint: LinearProblem, start: Vector, goal: Goal) -> list[Result]:
    """One result a model; or none, if sharing would not pay. A result that has not converged is a
    start for that model's own fit.
    """
    if not joint.differentiable or joint.normalised()[1] != 1:
        return []
    if joint.quadratic:
        parts = [_part(joint, k) for k in range(joint.backend.outputs)]
        if parts[0].newton_cost < HESSIAN_PASSES * joint.backend.pass_cost:
            return _by_one_hessian(joint, parts, start, goal)
    if suits_the_dual(joint):
        return []
    if joint.penalty.is_smooth and joint.backend.pass_cost > WORTH_SHARING * joint.backend.outputs:
        return _by_their_sum(joint, start, goal)
    return []


def _part(joint: LinearProblem, k: int) -> LinearProblem:
    entries = joint.blocks(np.arange(joint.size))[k]
    return LinearProblem(joint.backend.take_target(k), joint.penalty.take(entries), joint.shift)


def _by_their_sum(joint: LinearProblem, start: Vector, goal: Goal) -> list[Result]:
    """A model has converged if the gap of the sum is within its own tol."""
    is_penalised = bool(joint.weights(joint.penalty.ridge).all())
    intercepts = joint.blocks(start)[:, 0] * joint.backend.intercept
    sizes = joint.backend.without_columns().values(intercepts)
    aim = goal._replace(tol=goal.tol * max(sizes.min() / (sizes.sum() or 1.0), 1e-6) / 4)
    if not is_penalised:  # a model may have no minimum, which each must find for itself
        aim = aim._replace(proof=False, max_iter=SHARED_ITERATIONS)
    result, x, *_ = solve(joint, start, Auto(), aim)
    values = joint.backend.values(x) + joint.blocks(joint.penalty.ridge * x * x).sum(axis=1) / 2
    results = []
    for block, value in zip(joint.blocks(result.x), values.tolist(), strict=True):
        done = is_penalised and result.converged and result.gap <= goal.allowed(value)
        results.append(replace(result, x=block.copy(), value=value, converged=done, is_global=done))
    return results


def _by_one_hessian(
    joint: LinearProblem, parts: list[LinearProblem], start: Vector, goal: Goal
) -> list[Result]:
    """Least squares has the same Hessian for every target, and needs one Newton step."""
    first, rows_before = parts[0], joint.tally.rows
    matrix = first.hessian(np.zeros(first.size))
    factor = kernels.Cholesky(first.size, first.threads)
    before = _points(joint, parts, joint.penalty.project(start))
    if not (np.isfinite(matrix).all() and np.isfinite([point.value for point in before]).all()):
        return []
    factor.factor(matrix, kernels.weak_pivot)
    if first.penalty.is_smooth:
        factor.solve_rows(steps := np.array([-point.gradient for point in before]))
        factor.factor(matrix, kernels.weak_pivot, kernels.gram_error)
    else:
        model = first.penalty.kernel.quadratic_model(first.threads)
        steps = np.array([model.step(matrix, point.gradient, point.x) for point in before])
    x = joint.penalty.project((steps + [point.x for point in before]).ravel())
    is_smooth, results = first.penalty.is_smooth, []
    ends, drifts = carried(matrix, before, joint.blocks(x))
    pairs = zip(ends, drifts, strict=True)
    is_near = all(kernels.gram_error * d**2 < CARRIED * goal.tol * end.value for end, d in pairs)
    if not (is_smooth and is_near):
        ends, drifts = _points(joint, parts, x), [0.0] * len(parts)
    passes = (joint.tally.rows - rows_before) / joint.rows_per_pass
    for part, begin, end, drift in zip(parts, before, ends, drifts, strict=True):
        evidence = Curvature(matrix, end.x, factor if is_smooth else None, drift=drift)
        is_plain = factor.least_pivot > ILL_CONDITIONED or not is_smooth
        proof = certify(part, end, goal.allowed(end.value), evidence) if is_plain else UNPROVEN
        proof = UNPROVEN if proof.is_degenerate else proof  # its own fit will say why
        taken = [Iterate(begin.x, begin.value), Iterate(end.x, end.value, proof)]
        results.append(replace(judge(part, taken, goal, repr(Auto())).result, n_passes=passes))
    return results


def carried(matrix: Matrix, starts: list[Point], ends: Matrix) -> tuple[list[Point], list[float]]:
    """The points of a quadratic with no pass over X, and how far its rounding was carried."""
    steps = ends - [start.x for start in starts]
    points = []
    for start, end, step in zip(starts, ends, steps, strict=True):
        gradient = start.gradient + np.einsum("ij,j->i", matrix, step)
        value = start.value + kernels.dot(start.gradient + gradient, step) / 2
        points.append(Point(end, value, gradient))
    return points, np.sqrt((steps**2 * matrix.diagonal()).sum(axis=1)).tolist()


def _points(joint: LinearProblem, parts: list[LinearProblem], x: Vector) -> list[Point]:
    values, gradient = joint.backend.values_gradient(x)
    slopes = joint.blocks(gradient + joint.penalty.ridge * x)
    return [
        Point(block, value + part.penalty.value(block), slope)
        for part, block, value, slope in zip(parts, joint.blocks(x), values, slopes, strict=True)
    ]
