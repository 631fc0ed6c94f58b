"""Diagonal approximations of the Hessian."""

import numpy as np

from ..._problem.base import Problem
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector
from .gram_block import GramBlock
from .levels import LevelBlocks


class Diagonal:
    """Centres and scales the columns, by their moments under the curvature at x."""

    has_scale = False  # whether M⁻¹g has the length of a Newton step
    block: GramBlock | None = None  # of the columns whose correlations are known too

    def __init__(self, problem: Problem, x: Vector | None) -> None:
        self.problem, self.scaling = problem, problem.scaling(x)
        self.evidence, self.centring = self.scaling, problem.centring(self.scaling.centre)
        self.inverse = 1 / self.scaling.curvature.reshape(self.scaling.centre.shape)
        groups = problem.level_groups()
        self.levels = LevelBlocks(self.scaling, groups) if groups else None
        if self.levels is not None:
            self.inverse = self.levels.inverse

    def add_block(self, block: GramBlock) -> None:
        self.block, self.levels = block, None
        curvature = self.scaling.curvature.reshape(self.inverse.shape)[:, block.entries]
        self.inverse[:, block.entries], self.roots = 1 / curvature, np.sqrt(curvature)

    def solve(self, gradient: Vector, movable: Mask | None = None) -> Vector:
        step = self.centring.centred(gradient, self.inverse)
        if movable is not None:
            step *= movable.reshape(step.shape)
        if self.block is not None:
            sides = np.multiply(step[:, self.block.entries], self.roots, order="C")
            self.block.factor.solve_rows(sides)
            step[:, self.block.entries] = sides / self.roots
        if self.levels is not None:
            step += self.levels.correction(step, movable)
        self.centring.uncentre(step)
        return step.ravel()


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


def diagonal_for(problem: LinearProblem, x: Vector) -> Diagonal:
    backend = problem.backend
    is_wide = backend.n_columns > backend.n_rows and not backend.level_groups
    return (WideDiagonal if is_wide and problem.penalty.is_smooth else Diagonal)(problem, x)
