"""A tensor on a device, read in float64 a tile of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._tensors import as_numpy, extra, untracked
from .._types import Indices, Vector
from .base import FAR, Data, require_matrix

# A tile has a share of X's values, within limits. A GPU reads the least in about the time that the
# host takes to ask for a tile's operations. A loss makes many tables of scores, so those are fewer.
TILES, LEAST_VALUES, LEAST_SCORES, MOST_VALUES, LEAST_ROWS = 48, 2**24, 2**19, 2**25, 64
LAST_RESORT = 2**18  # values, down to which tiles shrink on a device that is nearly full
PACKED_SHARE = 16  # a copy of working columns may take one part in so many of X
SAMPLED_ROWS = 256
T = TypeVar("T")


@dataclass
class TileSize:
    """The most that a tile has of each. All the parts of one X share it."""

    values: int
    scores: int


class TensorData(Data):
    """``X[rows][:, columns] - shift``, with none of the three applied to X itself."""

    is_tiled = True

    def __init__(
        self,
        X: Any,
        rows: Indices | None = None,
        shift: Vector | None = None,
        columns: Indices | None = None,
        tile: TileSize | None = None,
    ) -> None:
        self.X, self.rows, self.shift, self.columns = X, rows, shift, columns
        self.xp = extra("array_api_compat").array_namespace(X)
        share = min(X.shape[0] * X.shape[1] // TILES, MOST_VALUES)
        self.tile = tile or TileSize(max(share, LEAST_VALUES), max(share, LEAST_SCORES))

    @classmethod
    def checked(cls, X: Any) -> TensorData:
        X = untracked(X)
        require_matrix(tuple(X.shape))
        if "complex" in str(X.dtype):
            raise ValueError("Complex data not supported: X must hold real numbers.")
        data = cls(X)
        if "float64" not in data.xp.__array_namespace_info__().dtypes(device=X.device):
            cause = f"X is on {X.device}, which has no float64 to add up in. Move X to the host"
            if data.xp.__name__.startswith("jax"):
                cause = (
                    "JAX has float64 switched off, and fastgd adds up in it. Call "
                    "jax.config.update('jax_enable_x64', True) first, or pass np.asarray(X)"
                )
            raise ValueError(f"{cause}.")
        return data

    @property
    def n_rows(self) -> int:
        return self.X.shape[0] if self.rows is None else len(self.rows)

    @property
    def n_columns(self) -> int:
        return self.X.shape[1] if self.columns is None else len(self.columns)

    def put(self, values: Any) -> Any:
        if values is None:
            return None
        return self.xp.asarray(np.require(values, requirements=["C", "W"]), device=self.X.device)

    def put_together(self, arrays: list[Any]) -> list[Any]:
        """In one upload, as float64. None stays None."""
        flat = [np.ravel([] if each is None else each) for each in arrays]
        whole, ends = self.put(np.concatenate(flat, dtype=float)), np.cumsum([*map(len, flat)])
        return [
            each if each is None else self.xp.reshape(whole[end - each.size : end], each.shape)
            for each, end in zip(arrays, ends.tolist(), strict=True)
        ]

    @cached_property
    def on_device(self) -> tuple[Any, Any, Any]:
        """`rows`, `shift` and `columns`."""
        return self.put(self.rows), self.put(self.shift), self.put(self.columns)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Surrounds all arithmetic on the device."""
        device = self.X.device  # CuPy's must be entered
        is_current = type(device).__module__.startswith("cupy")
        try:
            with np.errstate(all="ignore"), device if is_current else nullcontext():
                yield
        except Exception as error:
            if "OutOfMemory" not in type(error).__name__:
                raise
            raise MemoryError(
                f"{device} ran out of memory. Beside X, fastgd needs room for several tiles of "
                f"{8e-6 * self.tile.values:,.0f} MB. Free other tensors, or store X in 16 bits."
            ) from error

    def within_memory(self, work: Callable[[], T]) -> T:
        """Does work on `spans`, and again on smaller ones while the device runs out of memory."""
        while True:
            try:
                with self.at_work():
                    return work()
            except MemoryError:
                if self.tile.values <= LAST_RESORT:
                    raise
            self.tile.values //= 4
            self.tile.scores = min(self.tile.scores, self.tile.values)

    def take_rows(self, rows: Indices) -> TensorData:
        return TensorData(self.X, self.stored_rows(rows), self.shift, self.columns, self.tile)

    def take_columns(self, columns: Indices, threads: int = 1) -> TensorData:
        shift = None if self.shift is None else self.shift[columns]
        columns = columns if self.columns is None else self.columns[columns]
        if len(columns) * PACKED_SHARE > self.X.shape[1]:
            return TensorData(self.X, self.rows, shift, columns, self.tile)
        with self.at_work():
            packed = self.xp.take(self.X, self.put(columns), axis=1)
        return TensorData(packed, self.rows, shift, None, self.tile)

    def most_fits(self) -> int:
        return 1

    def spans(self, outputs: int, width: int = 1) -> list[slice]:
        """The rows of each tile, if each of a row's scores needs `width` values to work in."""
        fitting = self.tile.values // max(outputs * width, self.X.shape[1])
        return self._every(min(fitting, self.tile.scores // outputs))

    def _every(self, step: int) -> list[slice]:
        step = max(step, LEAST_ROWS)
        return [slice(i, min(i + step, self.n_rows)) for i in range(0, self.n_rows, step)]

    def block(self, rows: Indices | slice) -> Any:
        xp, (own, shift, columns) = self.xp, self.on_device
        block = self.X[rows, :] if own is None else xp.take(self.X, own[rows], axis=0)
        block = block if columns is None else xp.take(block, columns, axis=1)
        block = xp.astype(block, xp.float64, copy=False)
        return block if shift is None else block - shift

    def row_blocks(self, copies: int = 1) -> Iterator[tuple[int, Any]]:
        """Small ones, since their reader cannot begin again if the memory runs out."""
        step = self.tile.scores // max(copies * self.n_columns, self.X.shape[1])
        return ((rows.start, self.block(rows)) for rows in self._every(step))

    def magnitudes(self) -> Vector:
        xp, largest = self.xp, np.zeros(self.n_columns)
        with self.at_work():
            for start, block in self.row_blocks():
                if not xp.all(is_finite := xp.isfinite(block)):
                    row, column = (int(side[0]) for side in xp.nonzero(~is_finite))
                    self.refuse_value(float(block[row, column]), start + row, column)
                np.maximum(largest, as_numpy(xp.max(xp.abs(block), axis=0)), out=largest)
        return largest

    def far_values(self) -> Vector | None:
        if self.shift is not None:
            return None
        with self.at_work():
            xp, sample = self.xp, self.block(slice(0, None, max(self.n_rows // SAMPLED_ROWS, 1)))
            first = sample[0, :]
            is_far = FAR * xp.max(xp.abs(sample - first), axis=0) < xp.abs(first)
            values = as_numpy(xp.where(is_far, first, 0.0))
        return np.array(values) if values.any() else None

    def shifted(self, shift: Vector) -> TensorData:
        return TensorData(self.X, self.rows, shift, self.columns, self.tile)
