"""The spread of a minimum: covariances, intervals and likelihoods of what a model reports."""

from functools import partial

import numpy as np

from .._backends.cpu import in_memory
from .._kernels import kernels
from .._problem.base import Problem
from .._problem.inverse import NEGLIGIBLE, Inverse
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import Indices, Mask, Matrix, Vector
from . import sandwich
from .profile import profile_distance

NULL_TOL = 1e-12  # the null model's likelihood is printed to more digits than a usual tol gives


class Estimates:
    """The minimum x of a smooth problem. Results are in the user's coordinates, and with many
    classes are contrasts with the first.
    """

    def __init__(self, problem: LinearProblem, x: Vector) -> None:
        self.problem, self.backend, self.x = problem, problem.backend, x
        free = np.ones(problem.size, dtype=bool)
        if self.backend.outputs > 1:  # only differences between classes count, so hold the first
            problem.blocks(free)[0] = problem.blocks(problem.penalty.ridge)[0] > 0
        self.inverse = Inverse(self.backend, x, problem.penalty.ridge, free, problem.shift)
        self.root = self.inverse.root()
        shrinkage = kernels.dot(problem.penalty.ridge, (self.root**2).sum(axis=0))
        self.n_parameters = float(free.sum() - self.inverse.nullity - shrinkage)
        self.n_obs, self.counts_trials = self.backend.total("counts", sandwich.counts)
        self.loss = self.backend.value_gradient(x)[0]

    def reported(self, rows: Matrix, bound: bool = False) -> Matrix:
        """Each row as it is reported; with `bound`, the sizes of its terms added up instead."""
        blocks = rows.reshape(len(rows), self.backend.outputs, self.backend.width)
        blocks = np.abs(blocks) if bound else blocks.copy()
        if (shift := self.problem.shift) is not None:
            blocks[..., 0] += (blocks[..., 1:] * (np.abs(shift) if bound else -shift)).sum(axis=2)
        if self.backend.outputs > 1:
            blocks = blocks[:, 1:] + (1 if bound else -1) * blocks[:, :1]
        return blocks.reshape(len(rows), blocks.shape[1] * self.backend.width)

    def undetermined(self) -> Mask:
        """What changes along a direction that changes no score."""
        empty = np.flatnonzero(self.inverse.empty)[:, None] == np.arange(len(self.x))
        flat = np.concatenate([self.inverse.null_space(), empty])
        moves = np.abs(self.reported(flat)) > NEGLIGIBLE * self.reported(flat, True)
        return np.asarray(moves.any(axis=0))

    @property
    def dispersion(self) -> float:
        return self.backend.loss.dispersion(self.loss, self.n_obs - self.n_parameters)

    def model_covariance(self) -> Matrix:
        root = self.reported(self.root)
        return self.dispersion * (root.T @ root)

    def robust_covariance(self) -> Matrix:
        products = partial(sandwich.gradient_products, self.x, self.counts_trials > 0)
        root = self.reported(self.root)
        return root.T @ (self.root @ self.backend.total("sandwich", products) @ self.root.T) @ root

    def clustered_covariance(self, groups: Indices) -> Matrix:
        rows = in_memory(self.backend, "groups")
        gradients = sandwich.group_gradients(self.x, groups, int(groups.max()) + 1, rows)
        count = len(np.unique(groups if rows.weights is None else groups[rows.weights > 0]))
        if count < 2:
            raise ValueError("groups has a single group: clustered errors need at least 2.")
        moves = gradients @ (self.root.T @ self.reported(self.root))
        small_sample = count / (count - 1) * (self.n_obs - 1) / (self.n_obs - self.n_parameters)
        return small_sample * (moves.T @ moves)

    def profile_distances(self, objective: Problem, z: float, wanted: Mask) -> Matrix:
        """From each `wanted` estimate to the two ends of its interval."""
        distances = np.full((len(wanted), 2), np.nan)
        contrasts = self.reported(np.eye(len(self.x))).T.copy()
        for j in np.flatnonzero(wanted):
            for side, sign in enumerate((-1, 1)):
                c = sign * contrasts[j]
                distances[j, side] = sign * profile_distance(
                    objective, self.x, self.inverse.solve, c, z
                )
        return distances

    def null_loss(self) -> float:
        """The least loss with no columns."""
        if not self.backend.intercept:
            return self.backend.value_of_intercepts(np.zeros(self.backend.outputs))
        if self.backend.offset_range is None:
            constant = self.backend.loss.start(*self.backend.targets, self.backend.outputs)
            return self.backend.value_of_intercepts(constant)
        bare = self.problem.take_columns(np.empty(0, dtype=np.intp))[0]
        return solve(bare, bare.null_start(), Auto(), Goal(NULL_TOL)).result.value
