"""The logistic function, of arrays and of functions."""

from typing import Any

import numpy as np

from ._kernels import kernels


def sigmoid(z: Any, out: np.ndarray | None = None) -> Any:
    """Compute ``1 / (1 + exp(-z))`` to within 4 ulp, with no overflow.

    Parameters
    ----------
    z : array_like or Function
        Real numbers, in any shape. A function gives the function ``σ(z(x))``.
    out : ndarray, optional
        A float array of the same shape to write to. It may be `z` itself.

    Returns
    -------
    ndarray, float or Function
        `out` if it was given. Otherwise float32 for float32 input, and float64 for all else.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.sigmoid([-1000, 0, 1000]).tolist()
    [0.0, 0.5, 1.0]
    """
    if callable(z) and out is None:
        from ._toolbox.functions.function import UFUNCS, as_function

        return UFUNCS["expit"](as_function(z))
    z = np.asarray(z)
    if z.dtype.kind not in "biuf":
        raise ValueError(f"z must hold real numbers, not {z.dtype}.")
    if out is None:
        return sigmoid(z, np.empty_like(z, np.float32 if z.dtype == np.float32 else float))[()]
    if not isinstance(out, np.ndarray) or out.shape != z.shape or out.dtype.kind != "f":
        raise ValueError(f"out must be a float array of shape {z.shape}.")
    with np.nditer(  # type: ignore[call-overload]  # NumPy's stubs lack one flag
        [z, out],
        flags=["external_loop", "buffered", "grow_inner", "zerosize_ok", "copy_if_overlap"],
        op_flags=[
            ["readonly", "contig", "aligned", "overlap_assume_elementwise"],
            ["writeonly", "contig", "aligned", "overlap_assume_elementwise"],
        ],
        op_dtypes=[np.float64, np.float64],
        casting="same_kind",
    ) as pieces:
        for source, target in pieces:
            kernels.sigmoid(source, target)
    return out
