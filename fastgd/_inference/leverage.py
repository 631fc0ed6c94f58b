"""How far each row can move its own fitted score."""

import numpy as np

from .._backends.cpu import CpuBackend
from .._types import Matrix, Vector
from .estimates import at_means


def leverages(x: Vector, root: Matrix, rows: CpuBackend) -> Vector:
    """hᵢ·aᵢᵀH⁻¹aᵢ, for row i's columns aᵢ and its expected curvature hᵢ. H⁻¹ is rootᵀ·root."""
    curvature = (rows if rows.loss.is_canonical else at_means(x, rows)).pooled_curvature(x)[0]
    first, sizes = int(rows.intercept), []
    for _, block in rows.data.row_blocks(2):
        sizes.append(((block @ root[:, first:].T + first * root[:, 0]) ** 2).sum(axis=1))
    return curvature * np.concatenate(sizes)


def gradient_sizes(x: Vector, root: Matrix, rows: CpuBackend) -> Vector:
    """gᵢᵀH⁻¹gᵢ, for row i's weighted gradient gᵢ."""
    return np.concatenate([((g @ root.T) ** 2).sum(axis=1) for _, g in rows.row_gradients(x)])
