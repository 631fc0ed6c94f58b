"""A formula's ``ns(x, df)``: a cubic spline that is straight beyond the data, with R's basis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _checks
from ..._data.frames import Table
from ..._data.series import Entries
from ..._data.table import Column
from ..._types import Matrix, Vector
from ..term import Term
from .numbers import Number, Numeric


@dataclass(frozen=True, eq=False)
class NaturalSpline(Numeric):
    """Column j is the cubic B-spline with these `knots` and the coefficients ``mixing[:, j]``."""

    knots: Vector
    mixing: Matrix

    call = "ns"

    @classmethod
    def learn(
        cls, name: str, variable: Any, table: Table, /, df: Any = None, knots: Any = None
    ) -> Term:
        x = Number(name, variable).numbers(table)
        if knots is None:
            count = _checks.integer(f"df in {name}", 1 if df is None else df, 1)
            knots = np.quantile(x, np.arange(1, min(count, len(x) + 2)) / count)
        ends, knots = [x.min(), x.max()], np.sort(np.ravel(_checks.finite("knots", knots)))
        if not (np.diff([ends[0], *knots, ends[1]]) > 0).all():
            raise ValueError(
                f"The knots of {name} must differ and lie inside its range, {ends[0]:g} to "
                f"{ends[1]:g}, but are {knots}. Lower df, or give the knots."
            )
        knots = np.sort(np.append(np.repeat(ends, 4), knots))
        bends = _spline(knots, np.eye(len(knots) - 4))(ends, 2)[:, 1:]  # which must be zero
        mixing = np.linalg.qr(bends.T, "complete")[0][:, 2:]
        return cls(name, variable, knots, np.pad(mixing, [(1, 0), (0, 0)]))

    @property
    def suffixes(self) -> list[Any]:
        return list(range(1, self.mixing.shape[1] + 1))

    def encode(self, table: Table) -> list[Column | Entries]:
        x, spline = self.numbers(table), _spline(self.knots, self.mixing)
        inside = x.clip(self.knots[0], self.knots[-1])
        columns = spline(inside).T + spline(inside, 1).T * (x - inside)
        return [Column(np.ascontiguousarray(column)) for column in columns]


def _spline(knots: Vector, coefficients: Matrix) -> Any:
    from scipy.interpolate import BSpline

    return BSpline(knots, coefficients, 3)
