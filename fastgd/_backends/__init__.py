"""Where the rows lie, and how sums over them are taken. `backend_for` picks a back end."""

from typing import Any

import numpy as np

from .base import Backend
from .cpu import CpuBackend
from .dask import is_dask


def backend_for(X: Any) -> type[Backend]:
    if type(X) is np.ndarray or not is_dask(X):
        return CpuBackend
    from .dask.backend import DaskBackend

    return DaskBackend
