"""Rows that are never all in memory: in Dask's partitions, or in the batches of a lazy table."""

from typing import Any

from ..._data.lazy import Lazy, as_lazy


def is_partitioned(X: Any) -> bool:
    """It imports no engine. Our own `Survey` of some partitions counts too."""
    is_known = type(X).__module__.startswith(("dask.", "dask_expr.", __name__))
    return is_known or isinstance(as_lazy(X), Lazy)
