"""Keys for rows and for groups, which are the same in every partition and every process."""

from hashlib import blake2b
from typing import Any

import numpy as np

from ... import _checks
from ..._data import per_row
from ..._data.frames import columns_of
from ..._data.series import Factor, as_factor
from ..._types import Indices
from .source import Part

SAMPLED_ROWS = 2**16
ODD = np.uint64(0x9E3779B97F4A7C15)


def group_columns(part: Part) -> list[tuple[np.ndarray, Indices]]:
    """`per_row.groups` of each."""
    arrays = (_checks.unmasked("groups", values) for values in part.groups)
    columns = [column for own in arrays for column in (own.T if own.ndim == 2 else [own])]
    return [per_row.groups(column, part.n_rows) for column in columns]


def keys_of(labels: np.ndarray) -> np.ndarray:
    """As uint64, spread evenly. A whole number has one key, whatever its type."""
    if labels.dtype.kind == "O" and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "biumM":
        return mixed(labels.astype(np.int64))
    if labels.dtype.kind == "f":
        whole = (values := labels.astype(np.float64)).astype(np.int64)
        return mixed(np.where(whole == values, whole, values.view(np.int64)))
    texts = (str(label).encode(errors="surrogatepass") for label in labels.tolist())
    return np.frombuffer(b"".join(blake2b(t, digest_size=8).digest() for t in texts), "<u8")


def row_keys(part: Part, more: Any = (), dtype: type = np.float64) -> np.ndarray:
    """Of each row's X and `more` columns. Numbers are first rounded to the `dtype`."""
    table, keys = part.table or columns_of(part.X), np.zeros(part.n_rows, np.uint64)
    for values in (*map(table.read, range(len(table.labels))), *more):
        if isinstance(values := as_factor(values) if hasattr(values, "isna") else values, Factor):
            keys += np.append(keys_of(np.array(values.levels or [0])), ODD)[values.codes]
        else:
            numbers: Any = np.asarray(values, dtype) + 0  # which makes −0 a 0
            keys += numbers.view(f"u{numbers.itemsize}")
        keys ^= keys >> np.uint64(32)
        keys *= ODD
    return mixed(keys)


def first_keys(*samples: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The least keys, each with its value: a sample that keeps the rows of one key together."""
    keys, values = map(np.concatenate, zip(*samples, strict=True))
    first = np.lexsort([values, keys])[:SAMPLED_ROWS]
    return keys[first], values[first]


def mixed(numbers: Any) -> np.ndarray:
    """The last step of SplitMix64, which gives each 64-bit number another."""
    bits = np.asarray(numbers).astype(np.uint64) + ODD
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
