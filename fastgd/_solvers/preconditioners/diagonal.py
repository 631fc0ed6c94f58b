"""Diagonal approximations of the Hessian."""

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Problem
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector
from .levels import LevelBlocks


class Diagonal:
    """Centres and scales the columns, by their moments under the curvature at x."""

    has_scale = False  # whether M⁻¹g has the length of a Newton step

    def __init__(self, problem: Problem, x: Vector | None) -> None:
        self.problem, self.scaling = problem, problem.scaling(x)
        self.evidence = self.scaling
        self.inverse = 1 / self.scaling.curvature.reshape(self.scaling.centre.shape)
        self.levels = LevelBlocks.of(problem, self.scaling)
        if self.levels is not None:
            self.inverse = self.levels.inverse

    def solve(self, gradient: Vector, movable: Mask | None = None) -> Vector:
        centre = self.scaling.centre
        step = self.problem.sum_to_zero(gradient).reshape(centre.shape)
        step = (step - step[:, :1] * centre) * self.inverse
        if movable is not None:
            step *= movable.reshape(centre.shape)
        if self.levels is not None:
            step += self.levels.correction(step, movable)
        step[:, 0] -= [kernels.dot(c, s) for c, s in zip(centre, step, strict=True)]
        return self.problem.sum_to_zero(step.ravel())


class WideDiagonal(Diagonal):
    """For more columns than rows, under L2 alone. The minimum lies in the span of the rows, and
    scaling each column by itself would lead out of it, to where only the penalty curves F. So the
    bulk of the columns, which the rows cannot tell apart, share one scale.
    """

    def __init__(self, problem: LinearProblem, x: Vector) -> None:
        super().__init__(problem, x)
        ridge, inverse = problem.weights(problem.penalty.ridge), problem.weights(self.inverse)
        stiffness = np.divide(1, ridge * inverse, out=np.ones_like(ridge), where=ridge > 0) - 1
        # Half of the rows go to the stiffest columns, and the others' curvature to the rest.
        half = problem.backend.n_rows // 2 + 1
        bulk = np.partition(stiffness, -half)[:, :-half].sum(axis=1, keepdims=True) / half
        np.divide(1, ridge * (1 + bulk), out=inverse, where=(ridge > 0) & (stiffness < bulk))


def diagonal_for(problem: Problem, x: Vector) -> Diagonal:
    if isinstance(problem, LinearProblem) and problem.penalty.is_smooth:
        backend = problem.backend
        if backend.n_columns > backend.n_rows and not backend.level_groups:
            return WideDiagonal(problem, x)
    return Diagonal(problem, x)
