"""The fused pass. A row stays in registers from its score to its share of the gradient."""

import linecache
from functools import cache
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from ..._types import Vector
from .tracing import traced

# Every thread of a row repeats its loss, so a row gets few: one warp for so many values.
WARP_VALUES, WARPS_PER_PROCESSOR, STAGES = 1024, 8, 3


@triton.jit(do_not_specialize=["n_rows"])
def _kernel(  # type: ignore[no-untyped-def]
    X, row_step, rows, shift, y, weights, offset, x, out, n_rows, n_columns,
    terms: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """x is [b, w, the loss's numbers]. Each program writes [Σ loss, Σr, Xᵀr] of its own rows."""
    columns = tl.arange(0, COLUMNS)[None, :]
    inside = columns < n_columns
    w, b = tl.load(x + 1 + columns, inside, 0.0), tl.load(x)
    if shift is not None:
        centre = tl.load(shift + columns, inside, 0.0)
    gradient = tl.zeros((ROWS, COLUMNS), tl.float64)
    values, slopes = tl.zeros((ROWS, 1), tl.float64), tl.zeros((ROWS, 1), tl.float64)
    first, step = tl.program_id(0).to(tl.int64) * ROWS, tl.num_programs(0) * ROWS
    for start in tl.range(first, n_rows, step, num_stages=STAGES):
        wanted = start + tl.arange(0, ROWS)[:, None]
        i = tl.minimum(wanted, n_rows - 1)  # the last row fills a block up, with no weight
        weight = (wanted < n_rows).to(tl.float64)
        if weights is not None:
            weight *= tl.load(weights + i)
        place = i if rows is None else tl.load(rows + i)
        tile = tl.load(X + place * row_step + columns, inside, 0.0).to(tl.float64)
        if shift is not None:
            tile -= centre
        z = tl.sum(tile * w, axis=1, keep_dims=True) + b
        if offset is not None:
            z += tl.load(offset + i)
        value, slope = terms(tl.load(y + i), tl.where(weight == 0, 0.0, z), x + 1 + n_columns)
        values += weight * value
        slopes += weight * slope
        gradient += tile * (weight * slope)
    out += tl.program_id(0) * (n_columns + 2)
    tl.store(out, tl.sum(values))
    tl.store(out + 1, tl.sum(slopes))
    tl.store(out + 2 + columns, tl.sum(gradient, axis=0, keep_dims=True), inside)


@cache
def _compiled(source: str) -> Any:
    name, scope = f"<loss {hash(source)}>", {"tl": tl, "libdevice": libdevice, "__name__": __name__}
    linecache.cache[name] = len(source), None, source.splitlines(True), name  # Triton reads this
    exec(compile(source, name, "exec"), scope)
    return triton.jit(scope["terms"])


def sums(backend: Any, point: Vector) -> Vector:
    """[Σ loss, Σr, Xᵀr] at the point [b, w]."""
    data, (source, numbers) = backend.data, traced(backend.loss)
    X, columns = data.X, triton.next_power_of_2(data.n_columns)
    warps = max(columns // WARP_VALUES, 1)
    processors = torch.cuda.get_device_properties(X.device).multi_processor_count
    programs = processors * max(WARPS_PER_PROCESSOR // warps, 1)
    out = torch.empty((programs, data.n_columns + 2), dtype=torch.float64, device=X.device)
    with torch.cuda.device(X.device):
        _kernel[(programs,)](
            X, X.stride(0), *data.on_device[:2], *backend.per_row[:3],
            data.put(np.append(point, numbers)), out, data.n_rows, data.n_columns,
            _compiled(source), max(WARP_VALUES // columns, 1), columns, STAGES, num_warps=warps,
        )  # fmt: skip
    return out.sum(dim=0).cpu().numpy()
