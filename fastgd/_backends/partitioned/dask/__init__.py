"""Dask's collections as a source. Importing this package does not import Dask."""

from typing import Any


def is_dask(value: Any) -> bool:
    return type(value).__module__.startswith(("dask.", "dask_expr."))
