"""A term that is a small table: each row has a code, and each code a row of a basis."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ..._data.coded import MOST_CODES, CodedColumn
from ..._data.frames import Table
from ..._types import Matrix, Vector
from ..term import Shrinkage, Term


@dataclass(frozen=True, eq=False)
class Coded(Term):
    """Its effect on a row is ``basis[code] @ w``. With no `basis` it only gives codes.

    Attributes
    ----------
    shares : ndarray
        Each code's share of the fit's rows. Over those, every column of the basis has the mean 0.
    form : str
        What a summary calls it.
    """

    shares: Vector
    _: KW_ONLY
    form: str = ""
    basis: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    shrinkage: list[Shrinkage] = field(default_factory=list)
    bounds: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        """The kernels trust the codes, so a file that was edited must not reach them."""
        rows = len(self.basis) if self.width else self.n_codes
        if not self.n_codes == len(self.shares) == rows <= MOST_CODES:
            raise ValueError(f"The codes of the term {self.name!r} do not suit its basis.")

    @property
    @abstractmethod
    def n_codes(self) -> int: ...

    @abstractmethod
    def codes(self, table: Table) -> np.ndarray:
        """As uint8."""

    @property
    def n_ordered(self) -> int:
        """So many of the first codes are in order."""
        return 0

    @property
    def suffixes(self) -> list[Any]:
        return list(range(self.width))

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    @property
    def penalties(self) -> list[Shrinkage]:
        return self.shrinkage

    @property
    def signs(self) -> list[int]:
        return self.bounds

    def variances(self, weights: Matrix, moments: Matrix) -> Vector:
        return self.shares @ (self.basis @ weights.T) ** 2 if self.width else np.zeros(len(weights))

    def encode(self, table: Table) -> list[Any]:
        return [CodedColumn(self.codes(table), self.basis)]
