"""Keys for the labels of groups, which are the same in every partition and every process."""

from hashlib import blake2b
from typing import Any

import numpy as np

from ... import _checks
from ..._data import per_row
from ..._types import Indices
from .source import Part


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


def mixed(numbers: Any) -> np.ndarray:
    """The last step of SplitMix64, which gives each 64-bit number another."""
    bits = np.asarray(numbers).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
