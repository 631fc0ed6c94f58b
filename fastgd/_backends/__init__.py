"""Where the rows lie, and how sums over them are taken. `backend_for` picks a back end."""

from importlib import import_module
from typing import Any

import numpy as np

from .._data import Data, per_row
from .._data.frames import MatrixTable, as_table
from .._data.labels import ClassList
from .._data.per_row import Inputs
from .._design.gaps import gaps_of
from .._design.matching import read_matrix
from .._tensors import is_on_device
from .base import Backend
from .cpu import CpuBackend
from .partitioned import is_partitioned
from .request import Request


def backend_for(X: Any) -> Any:
    if type(X) is np.ndarray:
        return CpuBackend
    if X.is_tiled if isinstance(X, Data) else is_on_device(X):
        return import_module(".tensor.backend", __name__).TensorBackend
    if is_partitioned(X):
        return import_module(".partitioned.backend", __name__).PartitionedBackend
    return CpuBackend


def load(inputs: Inputs, request: Request) -> tuple[Backend, ClassList | None]:
    """Checks the inputs. Also returns the classes, if y has any."""
    kind, threads = backend_for(X := inputs.X), request.threads
    if kind.is_partitioned:
        backend, classes = import_module(".partitioned.backend", __name__).load(inputs, request)
    else:
        data = _as_data(inputs, request) if kind is CpuBackend else _as_tensor(X, request)
        n_rows = data.n_rows
        *read, outputs, classes = request.targets.read(inputs.y, inputs.sample_weight, n_rows)
        offset = per_row.offsets(inputs.offset, n_rows, outputs)
        backend = kind(data, *read, offset, request.intercept, outputs, threads)
    if backend.loss.slopes:  # the interior-point method keeps a variable for each row
        kind.require_rows(f"loss={backend.loss.name!r}")
    return backend, classes


def _as_data(inputs: Inputs, request: Request) -> Data:
    if type(X := inputs.X) is np.ndarray or (table := as_table(X)) is None:
        if not request.has_terms or isinstance(X, Data):
            return read_matrix(X, request.threads)
        table = MatrixTable(X)

    def gaps() -> Any:
        return gaps_of(table, per_row.sample_weights(inputs.sample_weight, table.n_rows))

    return request.design_of(table, gaps).encode(table)


def _as_tensor(X: Any, request: Request) -> Data:
    from .._data.tensor import TensorData

    if request.has_terms:
        raise ValueError("missing='indicator' is not supported on a device. Impute the values.")
    return TensorData.checked(X)
