"""Where the rows lie, and how sums over them are taken. `backend_for` picks a back end."""

from typing import Any

import numpy as np

from .._data import Data
from .._tensors import is_on_device
from .base import Backend
from .cpu import CpuBackend
from .dask import is_dask


def backend_for(X: Any) -> type[Backend]:
    if type(X) is np.ndarray:
        return CpuBackend
    if X.is_tiled if isinstance(X, Data) else is_on_device(X):
        from .tensor.backend import TensorBackend

        return TensorBackend
    if is_dask(X):
        from .dask.backend import DaskBackend

        return DaskBackend
    return CpuBackend
