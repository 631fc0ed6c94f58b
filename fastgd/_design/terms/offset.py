"""A formula's ``offset(x)``: a column whose weight is 1."""

from dataclasses import dataclass

from .numbers import Number


@dataclass(frozen=True, eq=False)
class Offset(Number):
    call = "offset"
