"""The range of penalties over which a model changes."""

import numpy as np

from .._backends import costs
from .._backends.base import Backend
from .._backends.rows import with_rows
from .._kernels import kernels
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.preconditioners.sampling import spread_rows
from .._solvers.strategies.auto import Auto
from .._types import Matrix, Vector

HEAVY = 100  # times a column's curvature: a ridge penalty that leaves next to nothing of its weight
# Shares of a typical column's scale at which a penalty hardly binds: under L2, under L1, and under
# either where there are more columns than rows.
LIGHT_RIDGE, LIGHT_L1, LIGHT_WIDE = 1e-4, 1e-3, 1e-2
SLACK = 1e-9  # on the alpha that zeroes every weight, so that rounding lets none in
ROWS_PER_ENTRY, LEAST_ROWS = 10, 1000  # of the sample in which weak directions are sought
MOST_PASSES = 60  # that its Hessian and factor may cost
CHANCE = 8  # times the root of their number: how far the gain of directions of noise may stray
EXACT = 1e-3  # of the constant's loss: the least that is taken to be noise
MOST_DECADES = 24


def useful_range(unit: LinearProblem, joint: LinearProblem | None = None) -> tuple[float, float]:
    """From an alpha that leaves next to nothing of the weights, down to one that hardly binds.

    `unit` has the penalty of alpha = 1. With L1, the first is the least that zeroes every weight.
    Ridge regression has one Hessian for all targets, so the range may be that of a `joint` problem
    whose first target is the unit's.
    """
    strength, backend = unit.penalty.strength, unit.backend
    penalised, weights = strength > 0, backend.targets[1]
    if not penalised.any():
        raise ValueError("penalty_factor is zero for every column, so alpha has no effect.")
    rows = max(
        backend.total_weight, backend.n_rows if weights is None else np.count_nonzero(weights)
    )
    tall = rows > backend.width
    curvature = unit.with_penalty(0).scaling()
    curvatures = curvature.curvature[penalised & ~curvature.flat]
    scales = strength[penalised & ~curvature.flat]
    if len(curvatures) == 0:
        return 1.0, LIGHT_L1
    if not unit.penalty.is_sparse:
        ratios = curvatures / scales
        if not unit.differentiable:  # such a loss curves by about 1 / the residuals' size
            ratios *= rows / (unit.at(unit.null_start()).value or rows)
        top = float(HEAVY * ratios.max())
        low = float(np.median(ratios)) * (LIGHT_RIDGE if tall else LIGHT_WIDE)
    else:
        top, spreads = _least_that_zeroes(unit) or 1.0, np.sqrt(curvatures) / scales
        low = top * (LIGHT_L1 * np.median(spreads) / spreads.max() if tall else LIGHT_WIDE)
    return top, _past_weak_directions(unit, joint or unit, low) if tall else low


def _past_weak_directions(unit: LinearProblem, joint: LinearProblem, alpha: float) -> float:
    """Lowers an alpha that still holds back far more than noise would gain.

    A typical column's scale says nothing of the difference of two nearly equal ones, or of one in
    small units. So this asks a quadratic model of the loss, at the best constant.
    """
    every, size, count = joint.backend, unit.size, max(ROWS_PER_ENTRY * unit.size, LEAST_ROWS)
    x, budget = joint.penalty.project(joint.null_start()), MOST_PASSES * unit.backend.pass_cost
    if every.takes_rows and every.n_rows > 2 * count:
        every = with_rows(every, "A sample").take_rows(spread_rows(every.n_rows, count))
    backend, share = (
        every if joint is unit else every.take_target(0),
        every.n_rows / unit.backend.n_rows,
    )
    if LinearProblem(backend, unit.penalty).newton_cost > budget + costs.UNNOTICED:
        return alpha
    every.prefetch([x])
    values, gradient = every.value_gradient(x) if joint is unit else every.values_gradient(x)
    if not np.max(values) > 0:
        return alpha
    x, gradient = x.reshape(-1, size), gradient.reshape(-1, size)
    matrix = unit.made_definite(_curvature(backend, x[0], np.max(values)))

    def lowest(alpha: float, x: Matrix, slopes: Matrix) -> tuple[Vector, Matrix, Matrix]:
        """For each target: how the model's loss changes from x to its penalised minimum, that
        point, and the slopes there.
        """
        penalty = unit.penalty.scaled(alpha * share)
        curved, pulls = matrix + np.diag(penalty.ridge), slopes + penalty.ridge * x
        if joint is unit:
            steps = penalty.kernel.quadratic_model(unit.threads).step(curved, pulls[0], x[0])[None]
        else:
            (factor := kernels.Cholesky(size, unit.threads)).factor(curved, kernels.weak_pivot)
            factor.solve_rows(steps := -pulls)
        bent = kernels.product(matrix, steps.T, unit.threads).T
        return (
            np.einsum("tj,tj->t", slopes + bent / 2, steps),
            x + steps,
            np.add(slopes, bent, order="C"),
        )

    change, *best = lowest(0, x, gradient)
    # What one direction gains by chance.
    noise = np.maximum(values + change, EXACT * values) / max(
        backend.n_rows * backend.outputs - size, 1
    )
    held_back = lowest(alpha, *best)[0] > (size + CHANCE * np.sqrt(size)) * noise
    if not held_back.any():
        return alpha
    lower, noise = alpha / 10.0 ** np.arange(1, MOST_DECADES), noise[held_back]
    best = [each[held_back] for each in best]
    return next((each for each in lower if (lowest(each, *best)[0] < noise).all()), lower[-1])


def _curvature(backend: Backend, x: Vector, value: float) -> Matrix:
    """A loss with a corner curves on average by about 1 / the residuals' size."""
    loss = backend.loss
    if not (slopes := loss.slopes or loss.outer_slopes):
        return backend.hessian(x)
    bend = -slopes[0] * slopes[1] * backend.total_weight / (2 * value)
    bend = bend if loss.slopes else min(bend, 1.0)
    gram = backend.least_squares().hessian(np.zeros(backend.width))
    return np.asarray(np.kron(bend * np.eye(backend.outputs), gram), float)


def _least_that_zeroes(unit: LinearProblem) -> float:
    strength, x = unit.penalty.strength, unit.null_start()
    penalised = strength > 0

    def critical(x: Vector) -> float:
        slopes = unit.backend.value_gradient(x)[1]
        return unit.penalty.critical_factors(slopes)[penalised].max()

    if unit.backend.offset_range is not None or not unit.weights(penalised).all():
        heavy = unit.with_penalty(critical(x) / LIGHT_L1 or 1.0)  # fits the other weights alone
        x = solve(heavy, x, Auto(), Goal(SLACK * LIGHT_L1)).x
    return critical(x) * (1 + SLACK)
