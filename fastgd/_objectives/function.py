"""Functions of a vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from .. import _checks
from .._kernels import kernels
from .._types import Matrix, Vector
from .problem import Problem


class Function:
    """Any Python function of a vector, with its derivatives."""

    _size: int | None = None

    def __init__(
        self,
        value: Callable[[Vector], float],
        gradient: Callable[[Vector], ArrayLike] | None = None,
        hessian: Callable[[Vector], ArrayLike] | None = None,
    ) -> None:
        self._callables = value, gradient, hessian

    def value(self, x: ArrayLike) -> float:
        """The value at `x`."""
        return self.value_and_gradient(x)[0]

    def gradient(self, x: ArrayLike) -> Vector:
        """The gradient at `x`."""
        return self.value_and_gradient(x)[1]

    def value_and_gradient(self, x: ArrayLike) -> tuple[float, Vector]:
        raise NotImplementedError

    def hessian(self, x: ArrayLike) -> Matrix:
        raise NotImplementedError

    def directional_derivative(self, x: ArrayLike, v: ArrayLike) -> float:
        """The slope at `x` along `v`."""
        return kernels.dot(self.gradient(x), self._vector(v, "v"))

    def _vector(self, x: Any, name: str = "x") -> Vector:
        x = _checks.finite(name, x, "index")
        if x.ndim > 1 or x.size != (self._size or x.size):
            raise ValueError(
                f"{name} must be a vector of {self._size} values; got shape {x.shape}."
            )
        return x.reshape(-1)

    def _problem(self, size: int, bounds: Any, recentre: bool) -> Problem:
        """A fresh `Problem` for one run. `recentre` allows it coordinates of its own."""
        raise NotImplementedError
