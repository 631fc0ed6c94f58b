"""How far each row can move its own fitted score."""

import numpy as np

from .._backends.rows import RowsBackend
from .._tensors import as_numpy
from .._types import Matrix, Vector
from .estimates import expected_curvatures


def leverages(x: Vector, root: Matrix, rows: RowsBackend) -> Vector:
    """hᵢ·aᵢᵀH⁻¹aᵢ, for row i's columns aᵢ and its expected curvature hᵢ. H⁻¹ is rootᵀ·root."""
    curvature = expected_curvatures(x, rows)
    first, sizes, data = int(rows.intercept), [], rows.data
    weights, intercepts = data.put(root[:, first:].T), data.put(first * root[:, 0])
    for _, block in data.row_blocks(2):
        sizes.append(as_numpy(data.xp.sum((block @ weights + intercepts) ** 2, axis=1)))
    return curvature * np.concatenate(sizes)


def gradient_sizes(x: Vector, root: Matrix, rows: RowsBackend) -> Vector:
    """gᵢᵀH⁻¹gᵢ, for row i's weighted gradient gᵢ."""
    return np.concatenate([((g @ root.T) ** 2).sum(axis=1) for _, g in rows.row_gradients(x)])
