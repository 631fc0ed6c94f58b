"""Checks of numbers and vectors that users pass. Each error names the argument and the place."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._tensors import as_numpy
from ._types import Matrix, Vector


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """A finite number in [low, high]."""
    if not (isinstance(value, (float, Real)) and low <= float(value) <= high and value != math.inf):
        limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number, {limits}; got {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def integer(name: str, value: Any, low: int = 0) -> int:
    if not isinstance(value, (int, Integral)) or int(value) < low:
        raise ValueError(f"{name} must be an integer, at least {low}; got {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return value


def describe_non_finite(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity"


def unmasked(name: str, values: Any) -> np.ndarray:
    """As an array. NumPy alone would drop a mask, and turn a NaN among strings into "nan"."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        place = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} has a masked value at index {place}. Drop it, or fill it in.")
    array = np.asarray(as_numpy(values))
    if array.dtype.kind in "SU" and (array == array.dtype.type("nan")).any():
        objects = np.asarray(values, dtype=object)
        return objects if (objects != objects).any() else array
    return array


def floats(name: str, values: Any) -> Vector:
    """Contiguous float64 values of any shape, copied only if they are not so already."""
    array = unmasked(name, values)
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    try:
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from error
    return array if array.flags.aligned else array.copy()


def finite(name: str, values: Any, place: str = "row") -> Vector:
    array = floats(name, values)
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        kind = describe_non_finite(np.atleast_1d(array)[tuple(where)])
        raise ValueError(f"{name} has {kind} at {place} {where[0]}.")
    return array


def costs(values: Any, n_classes: int) -> Vector:
    matrix = finite("costs", values)
    if matrix.shape != (n_classes, n_classes):
        raise ValueError(
            f"costs must have a row and a column for each of the {n_classes} classes; got shape "
            f"{matrix.shape}."
        )
    return matrix


def per_entry(name: str, values: Any, size: int, default: float) -> Vector:
    """None, a scalar or `size` values, as a new vector."""
    array = floats(name, default if values is None else values)
    if array.shape not in ((), (size,)):
        raise ValueError(f"{name} must be a scalar or {size} values; got shape {array.shape}.")
    return np.full(size, array)


def generator(random_state: Any) -> np.random.Generator:
    """None is a fixed seed, so that every run repeats."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"random_state must be None, an integer from 0, or a NumPy generator; got "
            f"{random_state!r}."
        ) from error


def dense_matrix(A: Any) -> Matrix:
    """A checked copy."""
    A = finite("A", A.toarray() if hasattr(A, "toarray") else A)
    if A.ndim != 2 or A.size == 0:
        raise ValueError(f"A must be a matrix with at least one entry; got shape {A.shape}.")
    return A.copy()
