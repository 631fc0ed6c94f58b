"""A few sums of each column, by which a later read is known to have met the same rows.

They are sums and not hashes, since a query may give its rows in any order, and may round an
average differently each time.
"""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._data import labels
from ..._data.series import Factor, as_factor
from ..._kernels import kernels
from ..._types import Matrix, Vector
from .groups import group_columns, keys_of
from .source import Part

ROUNDING = 1e-10  # of the greatest size that a sum could have
GOLDEN = 0.6180339887498949
MISSING = -0.7390851332151607  # stands in for NaN, so it is no usual value


class Fingerprint(NamedTuple):
    """`sums` has Σx², Σx·t and Σx·u for each column. t tells of the row's y, and u of its place.
    The last column is t itself.
    """

    n_rows: int
    names: list[str]
    sums: Matrix

    @classmethod
    def of(cls, part: Part) -> Fingerprint:
        (y, weights), table, count = part.targets, part.table, part.n_rows
        own = y if y.dtype.kind in "biuf" else _of_labels(y.ravel()).reshape(y.shape)
        t = 2 + np.arcsinh(_as_numbers(own))
        u = np.arange(count) * GOLDEN + part.number * GOLDEN**0.5
        u -= np.floor(u) + 0.5
        columns: dict[str, Any] = {"X": part.X}
        if table is not None:
            columns = {f"the column {name!r}": table.read(j) for j, name in enumerate(table.labels)}
        columns |= {"sample_weight": weights, "offset": part.offset, "groups": _of_groups(part)}
        columns = {name: v for name, v in columns.items() if not (v is None or np.isscalar(v))}
        sums = [_sums(values, t, u) for values in (*columns.values(), t)]
        return cls(count, [*columns, "y"], np.array(sums))

    @classmethod
    def unreadable(cls, n_rows: int) -> Fingerprint:
        return cls(n_rows, [], np.empty((0, 3)))

    def without_groups(self) -> Fingerprint:
        kept = [j for j, name in enumerate(self.names) if name != "groups"]
        return Fingerprint(self.n_rows, [self.names[j] for j in kept], self.sums[kept])

    def merged(self, other: Fingerprint) -> Fingerprint:
        if self.names != other.names:
            return Fingerprint.unreadable(self.n_rows + other.n_rows)
        return Fingerprint(self.n_rows + other.n_rows, self.names, self.sums + other.sums)

    def change(self, later: Fingerprint) -> str | None:
        """In words. The order of the rows does not count."""
        if later.n_rows != self.n_rows:
            return f"it had {self.n_rows:,} rows, and now has {later.n_rows:,}"
        if later.names != self.names:
            return "it has other columns now, or values that are not valid"
        differs = self._differences(later)
        for j in (-1, *differs[:, 0].nonzero()[0], *differs[:, 1].nonzero()[0]):
            if differs[j, :2].any():
                return f"{self.names[j]} has other values now"
        return None

    def is_in_order_of(self, later: Fingerprint) -> bool:
        return not self._differences(later)[:, 2].any()

    @np.errstate(all="ignore")
    def _differences(self, later: Fingerprint) -> np.ndarray:
        lengths = np.sqrt(self.sums[:, 0])
        others = np.broadcast_arrays(lengths, lengths[-1], np.sqrt(self.n_rows))
        return np.abs(self.sums - later.sums) > ROUNDING * (lengths * others).T


def _sums(values: Any, t: Vector, u: Vector) -> list[float]:
    x = _as_numbers(values)
    if np.isnan(square := kernels.dot(x, x)):
        x = np.where(np.isnan(x), MISSING, x)
        square = kernels.dot(x, x)
    return [square, kernels.dot(x, t), kernels.dot(x, u)]


def _as_numbers(values: Any) -> Vector:
    """One for each row. A matrix's is a mixture of its columns."""
    if not (isinstance(values, Factor) or sparse.issparse(values)):
        array = np.asarray(values)
        values = as_factor(values) if array.ndim == 1 and array.dtype.kind in "OmM" else array
    if isinstance(values, Factor):
        return np.append(_of_levels(values.levels), np.nan)[values.codes]
    if values.ndim == 1:
        return np.ascontiguousarray(values, np.float64)
    mixture = 1 + np.arange(values.shape[1]) * GOLDEN % 1
    if sparse.issparse(values):
        return values @ mixture
    return np.einsum("ij,j->i", values, mixture, dtype=np.float64, casting="unsafe")


def _of_groups(part: Part) -> Vector | None:
    if part.groups is None:
        return None
    try:
        return sum(keys_of(labels)[places] / 2**64 for labels, places in group_columns(part))  # type: ignore[return-value]
    except ValueError:  # which the read's own work reports
        return np.zeros(part.n_rows)


def _of_labels(y: np.ndarray) -> Vector:
    classes, numbers = labels.encode(y)
    return _of_levels(classes.tolist())[numbers.astype(np.intp)]


def _of_levels(levels: list[Any]) -> Vector:
    return np.array([zlib.crc32(str(level).encode(errors="replace")) for level in levels]) / 2**32
