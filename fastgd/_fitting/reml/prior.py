"""Draws the strengths of one kind towards each other.

Alone, REML lets in a third of all useless terms, and a wide table has many. So the strengths of a
kind get a gamma prior, whose mean is fitted too. A weight's prior is then Student's t: weak terms
share a scale, and a strong one is shrunk little. A few terms are left nearly alone.
"""

from typing import NamedTuple

import numpy as np

from ..._types import Indices, Matrix, Vector

SHAPE, HALF = 2, 20  # the gamma's shape for many strengths; so many have half of it


class Pull(NamedTuple):
    """Minus the prior's logarithm, and its derivatives in ρ."""

    value: float
    gradient: Vector
    hessian: Matrix


def by_kind(kinds: list[str]) -> list[Indices]:
    return [np.flatnonzero(np.array(kinds) == kind) for kind in dict.fromkeys(kinds)]


def pull_at(rho: Vector, groups: list[Indices]) -> Pull:
    value, gradient, hessian = 0.0, np.zeros(len(rho)), np.zeros((len(rho), len(rho)))
    for own in groups:
        shape = SHAPE * len(own) / (len(own) + HALF)
        logs = rho[own] - rho[own].max()
        ratios = np.exp(logs := logs - np.log(np.exp(logs).mean()))  # to their mean
        value, gradient[own] = value - shape * logs.sum(), shape * (ratios - 1)
        hessian[np.ix_(own, own)] = shape * (np.diag(ratios) - np.outer(ratios, ratios) / len(own))
    return Pull(value, gradient, hessian)
