"""The spread of a minimum: covariances, intervals and likelihoods of what a model reports."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._kernels import kernels
from .._problem.base import Problem
from .._problem.inverse import NEGLIGIBLE, Inverse
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import Indices, Mask, Matrix, Vector
from . import sandwich
from .profile import profile_reach


class Estimates:
    """The minimum x of a smooth problem. Results are in the user's coordinates, and with many
    classes are contrasts with the first.
    """

    def __init__(self, problem: LinearProblem, x: Vector) -> None:
        self.problem, self.sums, self.x = problem, problem.sums, x
        free = np.ones(problem.size, dtype=bool)
        if self.sums.outputs > 1:  # only differences between classes count, so hold the first
            problem.blocks(free)[0] = problem.blocks(problem.l2)[0] > 0
        self.inverse = Inverse.of(self.sums, x, problem.l2, free, problem.shift)
        self.root = self.inverse.root()
        shrinkage = kernels.dot(problem.l2, (self.root**2).sum(axis=0))
        self.n_parameters = float(free.sum() - self.inverse.nullity - shrinkage)
        self.n_obs, self.n_proportions = self.sums.total("counts", sandwich.counts)
        self.loss = self.sums.value_gradient(x)[0]

    def reported(self, rows: Matrix, bound: bool = False) -> Matrix:
        """Each row as it is reported; with `bound`, the sizes of its terms added up instead."""
        blocks = rows.reshape(len(rows), self.sums.outputs, self.sums.width)
        blocks = np.abs(blocks) if bound else blocks.copy()
        if (shift := self.problem.shift) is not None:
            blocks[..., 0] += (blocks[..., 1:] * (np.abs(shift) if bound else -shift)).sum(axis=2)
        if self.sums.outputs > 1:
            blocks = blocks[:, 1:] + (1 if bound else -1) * blocks[:, :1]
        return blocks.reshape(len(rows), blocks.shape[1] * self.sums.width)

    def undetermined(self) -> Mask:
        """What changes along a direction that changes no score."""
        empty = np.flatnonzero(self.inverse.empty)[:, None] == np.arange(len(self.x))
        flat = np.concatenate([self.inverse.null_space(), empty])
        moves = np.abs(self.reported(flat)) > NEGLIGIBLE * self.reported(flat, True)
        return np.asarray(moves.any(axis=0))

    @property
    def dispersion(self) -> float:
        return 2 * self.loss / (self.n_obs - self.n_parameters) if self.problem.quadratic else 1.0

    def model_covariance(self) -> Matrix:
        root = self.reported(self.root)
        return self.dispersion * (root.T @ root)

    def robust_covariance(self) -> Matrix:
        products = partial(sandwich.gradient_products, self.x, self.n_proportions > 0)
        root = self.reported(self.root)
        return root.T @ (self.root @ self.sums.total("sandwich", products) @ self.root.T) @ root

    def clustered_covariance(self, groups: Indices) -> Matrix:
        gradients = sandwich.group_gradients(self.x, groups, int(groups.max()) + 1, self.sums)
        count = len(
            np.unique(groups if self.sums.weights is None else groups[self.sums.weights > 0])
        )
        if count < 2:
            raise ValueError("groups has a single group: clustered errors need at least 2.")
        moves = gradients @ (self.root.T @ self.reported(self.root))
        small_sample = count / (count - 1) * (self.n_obs - 1) / (self.n_obs - self.n_parameters)
        return small_sample * (moves.T @ moves)

    def profile_reaches(self, objective: Problem, z: float, wanted: Mask) -> Matrix:
        """From each `wanted` estimate to the two ends of its interval."""
        reaches = np.full((len(wanted), 2), np.nan)
        contrasts = self.reported(np.eye(len(self.x))).T.copy()
        for j in np.flatnonzero(wanted):
            for side, sign in enumerate((-1, 1)):
                c = sign * contrasts[j]
                reaches[j, side] = sign * profile_reach(objective, self.x, self.inverse.solve, c, z)
        return reaches

    def null_loss(self) -> float:
        """The least loss with no columns."""
        if not self.sums.intercept:
            return self.sums.value_of_intercepts(np.zeros(self.sums.outputs))
        if self.sums.offset is None:
            return self.sums.value_of_intercepts(self.sums.best_intercepts())
        bare = self.problem.take_columns(np.empty(0, dtype=np.intp))[0]
        return solve(bare, bare.null_start(), Auto(), Goal(1e-12)).value

    def log_likelihood(self, loss: float) -> float:
        if not self.problem.quadratic:
            return -loss
        return float(-self.n_obs / 2 * (np.log(4 * np.pi * loss / self.n_obs) + 1))
