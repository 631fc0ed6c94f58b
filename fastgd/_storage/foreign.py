"""The states of other libraries' values that a model may hold, such as a Series of bounds."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np


def state_of_pandas(value: Any) -> dict[str, Any] | None:
    if not type(value).__module__.startswith("pandas") or not hasattr(value, "to_numpy"):
        return None
    import pandas as pd

    if isinstance(value, pd.Index):
        return {"kind": "Index", "data": value.tolist(), "names": list(value.names)}
    if isinstance(value, pd.Series):
        own = {"data": value.tolist(), "index": value.index, "name": value.name}
        return {"kind": "Series", **own, "dtype": str(value.dtype) * (value.dtype.kind in "mM")}
    if isinstance(value, pd.DataFrame):
        own = {"data": value.to_numpy().tolist(), "index": value.index, "columns": value.columns}
        return {"kind": "DataFrame", **own}
    return None


def state_of(value: Any) -> dict[str, Any] | None:
    home, name = type(value).__module__, type(value).__name__
    if type(value) in (tuple, set, frozenset, range):
        return {"kind": "tuple" if name == "range" else name, "items": list(value)}
    if isinstance(value, dict):
        return {"kind": "dict", "keys": list(value), "values": list(value.values())}
    if isinstance(value, float):  # JSON has no infinity and no NaN
        return {"kind": "float", "text": repr(float(value))}
    if isinstance(value, np.ndarray):
        return {"kind": "objects", "items": value.ravel().tolist(), "shape": list(value.shape)}
    if home.startswith("scipy.sparse"):
        csr = value.tocsr()
        arrays = {"data": csr.data, "indices": csr.indices, "indptr": csr.indptr}
        return {"kind": "csr", **arrays, "shape": list(csr.shape)}
    if home.startswith("scipy.optimize") and name == "Bounds":
        return {"kind": "Bounds", "lb": value.lb, "ub": value.ub}
    if home == "sklearn.model_selection._split" and not name.startswith("Repeated"):
        return {"kind": "splitter", "name": name, "attributes": vars(value)}
    return state_of_pandas(value)


def _index(data: list[Any], names: list[Any]) -> Any:
    return import_module("pandas").Index(data).set_names(names)


def _csr(data: Any, indices: Any, indptr: Any, shape: list[int]) -> Any:
    matrix = import_module("scipy.sparse").csr_array((data, indices, indptr), tuple(shape))
    matrix.check_format()
    return matrix


def _splitter(name: str, attributes: dict[str, Any]) -> Any:
    cls = getattr(import_module("sklearn.model_selection"), name)
    if not hasattr(cls, "get_n_splits"):
        raise ValueError(f"{name!r} is no splitter.")
    vars(splitter := object.__new__(cls)).update(attributes)
    return splitter


BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda items: tuple(items),
    "set": lambda items: set(items),
    "frozenset": lambda items: frozenset(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "float": lambda text: float(text),
    "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
    "csr": _csr,
    "Bounds": lambda lb, ub: import_module("scipy.optimize").Bounds(lb, ub),
    "splitter": _splitter,
    "Index": _index,
    "Series": lambda dtype, **own: import_module("pandas").Series(**own, dtype=dtype or None),
    "DataFrame": lambda **own: import_module("pandas").DataFrame(**own),
}
