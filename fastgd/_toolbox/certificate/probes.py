"""Looks around a point of a `Function`, of which derivatives tell only part of the story."""

from collections.abc import Iterator

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._solvers.certificate.estimates import newton_step
from ..._types import EPSILON, Matrix, Vector
from ..functions.problem import FunctionProblem

AXES = 3  # of least curvature, and as many at random
KRYLOV = 30  # vectors among which a large Hessian's least curvature is sought
SCOUTED = 60  # Newton steps, or fourfold lengthenings of a probe
SHAKES = 8  # random changes to x's last digits
FIRST_MOVE, FARTHEST = 1e-7, 1e6  # of a probe, as multiples of x's size
FLAT = 1e-6  # relative curvature; a convex function's other axes need no probe
VALUE_ERROR = 1e-14  # of |F|: a smaller fall may be rounding
BOTTOMLESS, ESCAPED = -1e200, 1e100  # an F, and a size of x, that are as good as infinite
HUGE = 1e9  # a size of x at which rounding can stop a run that has no minimum
SETTLED, STALLED = 1e-9, 1e-6  # of x's size or of a full step: steps that count as none
LONG_FLAT, BISECTIONS = 0.1, 20  # of x's size: a probe that stays level so far crosses a plateau
# A move of four times the length bends a smooth F 16 times as much, and a kinked one 4 times.
KINK_GROWTH, KINK_STEPS, KINK_RISE = 6, 6, 1e-11
STEADY = 0.98  # a step that keeps this share of the last one's length is not shrinking


def noise(problem: FunctionProblem, point: Point) -> float:
    """How much F changes when x changes in its last few digits."""
    shakes = np.random.default_rng(0).normal(size=(SHAKES, problem.size)) * 10 * EPSILON
    changes = [value_or_nan(problem, point.x * (1 + shake)) - point.value for shake in shakes]
    return max((abs(change) for change in changes if np.isfinite(change)), default=0.0)


def lower_point(problem: FunctionProblem, point: Point, margin: float) -> Vector | None:
    """A point that is lower by over `margin`, with no rise on the way to it.

    It exposes a saddle, an inflection, a wrong gradient, and a valley too flat for the Hessian.
    """
    margin = max(margin, VALUE_ERROR * abs(point.value))
    sizes = np.maximum(np.abs(point.x), 1)
    for move in _first_moves(problem, point, margin):
        lowest, best = point.value, point.x
        for _ in range(SCOUTED):
            if not (move.any() and (np.abs(move) < FARTHEST * sizes).all()):
                break
            value = value_or_nan(problem, point.x + move)
            if not -np.inf < value <= lowest + margin:
                break
            if value < lowest:
                lowest, best = value, problem.penalty.project(point.x + move)
            move = 4 * move
        if lowest < point.value - margin:
            return best
        is_long = np.abs(move / sizes).max() > LONG_FLAT
        if is_long and (found := _at_the_edge(problem, point, move, margin)) is not None:
            return found
    return None


def _at_the_edge(problem: Problem, point: Point, move: Vector, margin: float) -> Vector | None:
    """Bisects to where a plateau ends, since a long probe may have jumped over a hollow there."""
    flat, risen = move / 4, move
    for _ in range(BISECTIONS):
        value = value_or_nan(problem, point.x + (middle := (flat + risen) / 2))
        if -np.inf < value < point.value - margin:
            return problem.penalty.project(point.x + middle)
        flat, risen = (middle, risen) if value <= point.value + margin else (flat, middle)
    return None


def has_kink(problem: FunctionProblem, point: Point) -> bool:
    """Whether F rises in proportion to a small move, and not to its square.

    Derivatives then say nothing of the minimum, which may lie far along a crease.
    """
    sizes, rng = np.maximum(np.abs(point.x), 1), np.random.default_rng(0)
    least = KINK_RISE * max(abs(point.value), noise(problem, point) / VALUE_ERROR)

    def bend(move: Vector) -> float:
        ends = point.x + move, point.x - move
        if any((problem.penalty.project(x) != x).any() for x in ends):
            return np.nan
        nonsmooth = problem.penalty.kernel.nonsmooth_value
        values = [value_or_nan(problem, x) - nonsmooth(x) for x in ends]
        return sum(values) - 2 * (point.value - nonsmooth(point.x))

    move = FIRST_MOVE * sizes * rng.normal(size=problem.size) * ~problem.penalty.active(point.x)
    bends = [bend(move)]
    for k in range(1, KINK_STEPS):
        bends.append(bend(move * 4**k))
        if least < bends[-2] and bends[-1] < KINK_GROWTH * bends[-2]:
            return True
    return False


def value_or_nan(problem: Problem, x: Vector) -> float:
    try:
        return problem.value(problem.penalty.project(x))
    except (ArithmeticError, ValueError):  # a probe may leave the function's domain
        return np.nan


def _first_moves(problem: FunctionProblem, point: Point, margin: float) -> Iterator[Vector]:
    yield newton_step(problem, point)
    rng = np.random.default_rng(0)
    curvatures, axes = _flattest_axes(problem, point, rng)
    if problem.convex:
        axes = axes[curvatures < FLAT]
    moves = list(axes * np.sqrt(margin or EPSILON**2))
    if not problem.convex:
        sizes = np.maximum(np.abs(point.x), 1)
        moves += list(FIRST_MOVE * sizes * rng.normal(size=(AXES, problem.size)))
        if problem.size <= KRYLOV:  # a variable that has ceased to matter
            moves += list(np.diag(LONG_FLAT / 4 * sizes))
    for move in moves:
        yield _inwards(problem, point.x, move)
        yield _inwards(problem, point.x, -move)


def _inwards(problem: FunctionProblem, x: Vector, move: Vector) -> Vector:
    lower, upper = problem.penalty.box
    if lower is None or upper is None:
        return move
    return np.where(x <= lower, abs(move), np.where(x >= upper, -abs(move), move))


def _flattest_axes(
    problem: FunctionProblem, point: Point, rng: np.random.Generator
) -> tuple[Vector, Matrix]:
    """The least curvatures, relative to the variables' own, and a row for each one's axis."""
    if problem.prefers_factor(0):
        matrix, scale = problem.balanced_hessian(point)
        curvatures, axes = np.linalg.eigh(matrix)
        return curvatures[:AXES], axes.T[:AXES] / scale
    free = ~problem.penalty.active(point.x) | (point.gradient == 0)
    basis, products = np.empty((0, problem.size)), np.empty((0, problem.size))
    v = rng.normal(size=problem.size) * free
    for _ in range(KRYLOV):  # Lanczos's method
        length = np.linalg.norm(v)
        for _ in range(2):
            v = v - (basis @ v) @ basis
        if not np.sqrt(EPSILON) * length < np.linalg.norm(v) < np.inf:
            break
        basis = np.vstack([basis, v / np.linalg.norm(v)])
        v = np.nan_to_num(problem.hessian_product(point.x, basis[-1]), posinf=0, neginf=0) * free
        products = np.vstack([products, v])
    curvatures, rotation = np.linalg.eigh(basis @ products.T)
    largest = np.abs(curvatures).max(initial=0) or 1.0
    return curvatures[:AXES] / largest, rotation.T[:AXES] @ basis / np.sqrt(largest)


def runs_away(problem: FunctionProblem, x: Vector, near: bool) -> bool:
    """Whether F falls for ever from x. `near` says that x passes for a minimum.

    Newton steps shrink on the way to a minimum. Where there is none, they keep their length or
    grow, until rounding stops them far away.
    """
    moves: list[float] = []
    try:
        stepper = kernels.Stepper(problem.oracle(), x, problem.penalty.kernel)
        start_value = stepper.value
        for _ in range(SCOUTED):
            point = Point.of(stepper)
            size = np.abs(point.x).max()
            if point.value < BOTTOMLESS or (size > ESCAPED and point.value < start_value):
                return True
            step = newton_step(problem, point)
            if np.abs(step).max() <= SETTLED * size:
                return False
            if not stepper.search(step, 1.0, np.inf if near else kernels.wolfe):
                return bool(size > HUGE and np.abs(step).max() > STALLED * size and not near)
            moves.append(np.abs(stepper.x - point.x).max())
            if stepper.length < STALLED or (near and moves[-1] < STEADY * moves[-2:][0]):
                return False
    except (ArithmeticError, ValueError):
        return False
    earlier, latest = moves[SCOUTED // 2 : -SCOUTED // 6], moves[-SCOUTED // 6 :]
    steady = min(latest) >= STEADY * min(earlier) and moves[-1] > np.sqrt(STALLED) * sum(moves)
    return bool(steady and stepper.value <= start_value)
