"""REML on the loss's quadratic model, which needs no pass over the rows.

With the dispersion φ, the least penalised loss F, the Hessian H and the diagonal penalty S, the
criterion is F/φ + log|H + S|/2 − log|S|/2. Its variables ρ are the strengths' logarithms. Its
minimum is sought by the average information of Gilmour, Thompson and Cullis (1995).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._kernels import kernels
from ..._types import Indices, Mask, Matrix, Vector
from .blocks import Block, Inverse
from .prior import pull_at

LONGEST_STEP = 4.0
LEAST_LEFT = 1e-4  # of F: a model that promises less is too far from where it was taken
MOST_HALVINGS = 8
FLAT = 1e-9  # a curvature, so that rounding moves no strength on which nothing depends
HELD = 1e30  # times a ridge


class Quadratic(NamedTuple):
    """The loss near x."""

    x: Vector
    value: float
    gradient: Vector
    blocks: list[Block]


class Criterion(NamedTuple):
    owners: Indices  # the strength that holds each entry of x, or −1
    weights: Vector
    limits: Matrix  # of ρ
    scales: Vector  # the ρ at which a prior says about as much as the rows do
    alike: list[Indices]  # strengths that are drawn together
    dispersion: float | None  # None if it is estimated
    df: float  # the observations less the free coefficients
    least: float  # of F: what rounding leaves of an exact fit
    threads: int
    tilt: Vector | float = 0.0  # the slope that comes from the change of H itself

    def ridge(self, rho: Vector) -> Vector:
        return self.weights * np.append(np.exp(rho), 0)[self.owners]

    def by_strength(self, values: Vector) -> Vector:
        return np.bincount(self.owners + 1, values, self.limits.shape[1] + 1)[1:].astype(float)


class Posterior:
    """The quadratic model at some strengths. `x` is its minimum."""

    def __init__(self, criterion: Criterion, model: Quadratic, rho: Vector) -> None:
        self.criterion, self.model, self.rho = criterion, model, rho
        self.ridge = ridge = criterion.ridge(rho)
        self.inverses = [Inverse(block, ridge, criterion.threads) for block in model.blocks]
        slopes = model.gradient + ridge * model.x
        step = self.solve(slopes)
        self.x, self.gain = model.x - step, kernels.dot(slopes, step) / 2
        start = model.value + kernels.dot(ridge * model.x, model.x) / 2
        least = max(start - self.gain, LEAST_LEFT * model.value, criterion.least)
        self.dispersion = criterion.dispersion or 2 * least / criterion.df
        fit = (start - self.gain) / self.dispersion
        if criterion.dispersion is None:
            fit = criterion.df / 2 * np.log(least)
        self.log_determinant = sum(inverse.log_determinant for inverse in self.inverses)
        self.volume = (self.log_determinant - np.log(ridge[ridge > 0]).sum()) / 2
        self.pull = pull_at(rho, criterion.alike)
        self.value = fit + self.volume + self.pull.value + np.sum(criterion.tilt * rho)

    def solve(self, b: Vector) -> Vector:
        result = np.zeros(len(b))
        for inverse in self.inverses:
            inverse.solve(b, result)
        return result

    @cached_property
    def variances(self) -> Vector:
        """Of the entries of x, over the dispersion."""
        result = np.zeros(len(self.x))
        for each in self.inverses:
            result[np.append(each.block.dense, each.block.levels)] = each.variances
        return result

    @cached_property
    def edf(self) -> Vector:
        """Each entry's share of the effective degrees of freedom."""
        return (self.variances > 0) - self.ridge * self.variances

    def edf_within(self, is_held: Mask) -> Vector:
        """The same where bounds hold some entries."""
        if not is_held.any():
            return self.edf
        criterion = self.criterion._replace(weights=self.criterion.weights * HELD**is_held)
        return Posterior(criterion, self.model, self.rho).edf

    def root_of(self, entries: Indices) -> Matrix | None:
        """R, with RᵀR the inverse's part for these entries of a block. None if they are levels."""
        for inverse in self.inverses:
            if np.isin(entries[:1], dense := inverse.block.dense).all():
                return inverse.root[:, np.searchsorted(dense, entries)]
        return None

    @cached_property
    def step(self) -> tuple[Vector, float]:
        """Newton's in ρ, and the fall of the criterion that it promises."""
        if not len(self.rho):
            return self.rho, 0.0
        criterion, slopes = self.criterion, self.ridge * self.x / np.sqrt(self.dispersion)
        sizes = criterion.by_strength(self.ridge * self.x**2) / self.dispersion
        own = (sizes - criterion.by_strength(self.edf)) / 2
        gradient = own + self.pull.gradient + criterion.tilt
        held = np.flatnonzero(criterion.owners >= 0)
        rows = sparse.csc_array(
            (slopes[held], (criterion.owners[held], held)), (len(sizes), len(slopes))
        )
        matrix = np.diag(sizes) - sum(inverse.products(rows) for inverse in self.inverses)
        if criterion.dispersion is None:
            matrix -= np.outer(sizes, sizes) / criterion.df
        # The criterion levels off as a strength grows, where its curvature is its slope's size.
        damping = np.maximum(-own, np.abs(gradient) / LONGEST_STEP) + FLAT
        matrix = matrix / 2 + np.diag(damping) + self.pull.hessian
        free = np.where(
            gradient > 0, self.rho > criterion.limits[0], self.rho < criterion.limits[1]
        )
        factor = kernels.Cholesky(len(sizes), criterion.threads)
        factor.factor(matrix * np.outer(free, free), kernels.weak_pivot)
        step = -factor.solve(gradient)
        return step * min(LONGEST_STEP / (np.abs(step).max() or 1), 1), -kernels.dot(
            step, gradient
        ) / 2

    def improved(self) -> "Posterior":
        """After that step, or a part of it. It is this one if none is lower."""
        for halvings in range(MOST_HALVINGS):
            rho = np.clip(self.rho + self.step[0] / 2**halvings, *self.criterion.limits)
            if (trial := Posterior(self.criterion, self.model, rho)).value < self.value:
                return trial
        return self
