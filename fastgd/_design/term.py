"""What every kind of term offers. CONTRIBUTING.md says how to add one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._data.frames import Table
from .._data.series import Factor, is_blank
from .._storage import stored
from .._types import Matrix, Vector

CALLS: dict[str, type[Term]] = {}  # the terms that a formula can call by name


@stored
class Shrinkage(NamedTuple):
    """The penalty ``strength · Σ weights·w²/2`` on a term's columns from `start` on.

    REML chooses the strength. The strengths of one `form` are taken to be alike.
    """

    form: str
    start: int
    weights: Vector


@stored
@dataclass(frozen=True, eq=False)
class Term(ABC):
    """Turns a variable into some of the model's columns. Its fields are plain data.

    Attributes
    ----------
    name : str
        A column's name, or the term's text in a formula.
    variable : int, str or Expression
        What it reads from a table: a column's position, a column's name, or some arithmetic.
    """

    name: str
    variable: Any

    call: ClassVar[str | None] = None  # a formula's ``call(variable, ...)`` makes this term
    takes_levels: ClassVar[bool] = False  # so that whole numbers must keep all their digits
    is_absorbed: ClassVar[bool] = False  # its columns are kept out of the Hessian and the table
    takes_missing = False  # it has columns for a row whose variable is missing

    def __init_subclass__(cls) -> None:
        if name := vars(cls).get("call"):
            CALLS[name] = cls

    @classmethod
    def learn(cls, name: str, variable: Any, table: Table, /, *more: Any, **named: Any) -> Term:
        """From the rows of a fit, and the call's other arguments, which by default are fields."""
        if any(np.shape(own)[:1] >= (table.n_rows,) for own in (*more, *named.values())):
            raise ValueError(f"Only the first argument of {name} may be a column.")
        return cls(name, variable, *more, **named)

    @property
    @abstractmethod
    def suffixes(self) -> list[Any] | None:
        """Its columns are named ``name[suffix]``. None is one column that has the term's name."""

    @abstractmethod
    def encode(self, table: Table) -> list[Any]:
        """Its columns for these rows: each a `Column`, `Entries` or a `CodedColumn`.

        Each row's values depend on that row alone.
        """

    @property
    def column_names(self) -> list[str]:
        suffixes = self.suffixes
        return [self.name] if suffixes is None else [f"{self.name}[{each}]" for each in suffixes]

    @property
    def width(self) -> int:
        return 1 if self.suffixes is None else len(self.suffixes)

    @property
    def factors(self) -> tuple[Term, ...]:
        """The terms that it is the product of."""
        return (self,)

    @property
    def inputs(self) -> list[str]:
        """The names of the table's columns that it reads."""
        own = [self.variable if isinstance(self.variable, str) else self.name]
        return getattr(self.variable, "inputs", own)

    @property
    def spans_constant(self) -> bool:
        """Whether its columns add up to 1, so that beside an intercept it must be `reduced`."""
        return False

    def reduced(self) -> Term:
        return self

    @property
    def reference(self) -> str | None:
        """The name that the level with no coefficient would have."""
        return None

    @property
    def penalties(self) -> list[Shrinkage]:
        """Its own, which hold different columns."""
        return []

    @property
    def signs(self) -> list[int]:
        """Bounds on its first weights: 1 keeps one at or above zero, and −1 at or below."""
        return []

    @property
    def n_indicators(self) -> int:
        """So many of its last columns mark missing values, and take none of the user's bounds."""
        return 0

    def variances(self, weights: Matrix, moments: Matrix) -> Vector:
        """Of its share of each score, given its columns' means and standard deviations. By default
        the columns are uncorrelated.
        """
        return ((weights * moments[1]) ** 2).sum(axis=1)

    def taking_missing(self, means: Any, has_missing: bool) -> Term:
        """For ``missing="indicator"``. `means` are those of its columns, if it reads numbers."""
        raise ValueError(f"The term {self.name} cannot take missing='indicator'.")

    def extended(self, table: Table) -> Term:
        """With what a stream's later rows teach it. Any new columns come last."""
        return self

    def numbers(self, table: Table) -> np.ndarray:
        """The variable's values, as float64."""
        return np.asarray(self.read_numbers(table), np.float64)

    def read_numbers(self, table: Table) -> Any:
        """The same as they are stored."""
        values = table.read(self.variable)
        if isinstance(values, Factor):
            if is_blank(values):
                return np.full(len(values), np.nan)
            example = "".join(f", such as {level!r}" for level in values.levels[:1])
            raise ValueError(
                f"The column {self.name!r} holds categories or text{example}, but the model needs "
                "numbers there. Convert it."
            )
        if hasattr(values, "isna") and values.dtype.kind in "iu":
            return values.to_numpy(np.float64, na_value=np.nan)
        if hasattr(values, "isna"):
            from pandas.api.types import infer_dtype

            kind = f"object ({infer_dtype(values)})" if values.dtype == object else values.dtype
            raise ValueError(
                f"The column {self.name!r} has the type {kind}, which has no meaning in a linear "
                "model. Convert it to numbers or to categories, or drop it."
            )
        return values
