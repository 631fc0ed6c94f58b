"""Predictions on a tensor, a tile at a time, so that few scores are held."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._data import per_row
from ..._data.tensor import TensorData
from ..._losses.softmax import Softmax
from ..._losses.terms import Tensor
from ..._tensors import as_numpy, is_tensor
from ..._types import Matrix, Vector


class Span(TensorData):
    """The rows of one tile, which a model takes as it takes any `Data`."""

    is_tiled = False

    def scores(
        self, coef: Matrix, intercepts: Vector, offset: Vector | None, probabilities: bool
    ) -> Tensor:
        xp, put = self.xp, self.put
        z = self.block(slice(None)) @ put(np.atleast_2d(coef)).T + put(intercepts)
        z = z if offset is None else z + put(offset.reshape(self.n_rows, -1))
        if not xp.all(xp.isfinite(z)):
            self.magnitudes()
        if not probabilities:
            return z
        z = xp.concat([xp.zeros_like(z), z], axis=1) if z.shape[1] == 1 else z
        return Softmax(xp, None, z).probabilities


def map_rows(function: Callable[..., Any], X: Any, offset: Any, shape: tuple[int, int]) -> Any:
    """On X's device; but on the host for labels that are no numbers, and for a fold's scorer."""
    data = TensorData.checked(X) if is_tensor(X) else X
    offset = per_row.offsets(offset, data.n_rows, np.shape(offset)[-1] if np.ndim(offset) else 1)
    places, pieces = np.arange(data.n_rows) if data.rows is None else data.rows, []
    with data.at_work():
        for rows in data.spans(shape[0]):
            span = Span(data.X, places[rows], tile_values=data.tile_values)
            piece = function(span, None if offset is None else offset[rows])
            pieces.append(piece if is_tensor(X) else as_numpy(piece))
        if is_tensor(pieces[0]):
            return data.xp.concat(pieces)
        joined = np.concatenate(pieces)
        return data.put(joined) if is_tensor(X) and joined.dtype.kind in "biuf" else joined
