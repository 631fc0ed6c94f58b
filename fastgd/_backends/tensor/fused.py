"""A value and gradient of one output that read X once, for PyTorch on an NVIDIA GPU."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..._types import Vector
from ..._warnings import warn

LEAST_VALUES = 2**24  # a smaller X does not repay the seconds that Triton takes to compile
MOST_COLUMNS = 8192  # a row and its sums must fit in the registers of one block of threads
_has_failed = False


def suits(backend: Any) -> bool:
    data, X = backend.data, backend.data.X
    if _has_failed or backend.outputs > 1 or not getattr(X, "is_cuda", False):
        return False
    is_plain = X.stride(1) == 1 and X.is_floating_point() and data.columns is None
    is_sized = X.numel() >= LEAST_VALUES and X.shape[1] <= MOST_COLUMNS
    return is_plain and is_sized and bool(sys.modules["torch"].version.cuda and find_spec("triton"))


def one_pass(backend: Any, x: Vector) -> list[Vector] | None:
    """None if Triton cannot compile here, as where there is no C compiler."""
    global _has_failed
    if _has_failed:
        return None
    point = x if backend.intercept else np.append(0.0, x)
    try:
        with backend.data.at_work():
            sums = import_module(".triton_pass", __package__).sums(backend, point)
    except MemoryError:
        raise
    except Exception as error:
        _has_failed = True
        warn(f"Passes over X will be slower, because Triton failed: {error!r}")
        return None
    backend.tally.rows += backend.n_rows
    return [sums[:1], sums[2 - backend.intercept :]]
