"""A formula's ``s(x, k=10)``: the P-spline of Eilers and Marx (1996), with mgcv's knots."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import _checks
from ..._data.frames import Table
from ..._data.series import Entries
from ..._data.table import Column
from ..._kernels import kernels
from ..._types import Matrix, Vector
from ..term import Shrinkage, Term
from .numbers import Basis, Number, Numeric

MARGIN = 0.001  # of the range, at each end
MOST_SPLINES, SUMMED_TOGETHER = 500, 3000


@dataclass(frozen=True, eq=False)
class Smooth(Numeric):
    """Column j is the cubic B-spline on even knots that has the coefficients ``mixing[:, j]``. It
    goes on straight beyond its `ends`, and sums to zero over the fit's rows.

    The last column is a free line. The squares of the others' weights add up to those of the
    coefficients' second differences.
    """

    ends: Vector
    mixing: Matrix

    call = "s"

    @classmethod
    def learn(
        cls,
        name: str,
        variable: Any,
        table: Table,
        /,
        *others: Any,
        k: Any = 10,
        bs: Any = "ps",
        **more: Any,
    ) -> Term:
        if others or more or bs == "re":
            raise ValueError(
                f"{name} has the wrong arguments. A smooth is s(x) or s(x, k=10), and a random "
                "intercept is (1 | g). For an interaction, use bs() or ns()."
            )
        _checks.choice(f"bs in {name}", bs, ["ps"])
        _checks.number(f"k in {name}", k := _checks.integer(f"k in {name}", k, 4), 4, MOST_SPLINES)
        x = Number(name, variable).numbers(table)
        ends = np.array([x.min(), x.max()])
        if x.ndim > 1 or ends[0] == ends[1]:
            raise ValueError(f"The variable of {name} must be one column that varies.")
        plain = cls(name, variable, ends + MARGIN * (ends - ends[::-1]), np.eye(k))
        parts = np.split(x, range(SUMMED_TOGETHER, len(x), SUMMED_TOGETHER))
        means = sum(plain.columns_at(part).sum(axis=1) for part in parts) / len(x)
        _, sizes, axes = np.linalg.svd(np.diff(np.eye(k), 2, axis=0), full_matrices=False)
        mixing = np.column_stack([axes.T * np.sign(axes[:, 0]) / sizes, np.linspace(-1, 1, k)])
        return replace(plain, mixing=mixing - means @ mixing)

    @property
    def suffixes(self) -> list[Any]:
        return list(range(1, self.mixing.shape[1] + 1))

    @property
    def penalties(self) -> list[Shrinkage]:
        return [Shrinkage("curve", 0, np.ones(self.width - 1))]

    def columns_at(self, x: Vector) -> Matrix:
        places = (x - self.ends[0]) * ((len(self.mixing) - 3) / np.ptp(self.ends))
        return kernels.spline_columns(places, np.ascontiguousarray(self.mixing))

    def encode(self, table: Table) -> list[Column | Entries]:
        return list(map(Column, self.columns_at(self.numbers(table))))


@dataclass(frozen=True, eq=False)
class Bends(Basis):
    """A smooth's penalised columns, as they are."""

    @property
    def penalties(self) -> list[Shrinkage]:
        return [Shrinkage("curve", 0, np.ones(self.width))]
