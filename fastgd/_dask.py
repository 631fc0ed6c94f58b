"""Recognises and refuses Dask input, without importing Dask."""

from __future__ import annotations

from typing import Any


def is_dask(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in ("dask", "dask_expr")


def unsupported(what: str, remedy: str = "") -> ValueError:
    remedy = remedy or "If the data fits in memory, pass X.compute()"
    return ValueError(f"{what} is not supported on Dask input. {remedy}.")


def refuse_dask(X: Any, what: str) -> None:
    if is_dask(X):
        raise unsupported(what)
