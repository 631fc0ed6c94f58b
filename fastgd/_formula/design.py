"""Turns a table's variables into a model's columns, in the same way for new rows as for the fit's.

A categorical term that is in no interaction stays one column of codes. formulaic builds the rest.
"""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import DataMismatchWarning, FormulaicError

from .._inference.terms import Term
from . import language
from .table import Table

INTERCEPT = Formula("1")[0]  # type: ignore[index]


def evaluated(spec: Any, frame: pd.DataFrame, context: dict[str, Any]) -> Any:
    """formulaic's model matrix, for terms or for the `ModelSpec` of an earlier one."""
    spec = spec if isinstance(spec, ModelSpec) else ModelSpec(Formula(spec), na_action="ignore")
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            return spec.get_model_matrix(frame, context=language.opened(context))
    except (FormulaicError, DataMismatchWarning, TypeError) as error:
        raise ValueError(f"The formula cannot be evaluated on this data: {error}") from error


class Design:
    def __init__(self, terms: Any, table: Table, context: dict[str, Any]) -> None:
        self.has_intercept, self.context = INTERCEPT in terms, context
        self.parsed = {str(term): term for term in terms if term != INTERCEPT}
        self.uses = {name: language.variables(term, table) for name, term in self.parsed.items()}
        self.variables = list(dict.fromkeys(name for own in self.uses.values() for name in own))
        self.levels: dict[str, pd.Index] = {}  # of each variable that is used as categories
        self.categorical: list[str] = []  # those of them that are not numbers
        self.coded: dict[str, str] = {}  # the terms that stay codes, and their variables
        self.aliased: set[str] = set()
        self.terms: list[Term] = []
        self.spec: Any = None
        if not self.parsed:
            raise ValueError("The formula needs at least one term beside the intercept.")

    def learn(self, frame: pd.DataFrame, with_codes: bool = True) -> pd.DataFrame:
        """Fixes the levels and the transforms' state. Returns the model's columns."""
        factors = Counter(factor for term in self.parsed.values() for factor in term.factors)
        wrapped = {language.categorised(factor) for factor in factors}
        self.categorical = [name for name in self.variables if frame[name].dtype == "category"]
        for name in self.variables:
            if name in wrapped or name in self.categorical:
                self.levels[name] = pd.Categorical(frame[name]).categories
        plain = {name: self._plain_variable(term) for name, term in self.parsed.items()}
        plain = {name: variable for name, variable in plain.items() if variable is not None}
        alone = [name for name in plain if factors[self.parsed[name].factors[0]] == 1]
        # With no intercept, the first categorical term has all its levels, and stands in for one.
        with_codes &= self.has_intercept or alone[:1] == list(plain)[:1]
        self.coded = {name: str(plain[name]) for name in alone if with_codes}
        rest = [term for name, term in self.parsed.items() if name not in self.coded]
        constant = [INTERCEPT] * bool(self.has_intercept or self.coded)
        matrix = evaluated(constant + rest, frame, self.context)
        self.spec = matrix.model_spec
        self.terms = [self._term(name) for name in self.parsed]
        return self._assembled(frame, matrix, None)

    def _plain_variable(self, term: Any) -> str | None:
        """The variable of a term that is one categorical column, or C(column)."""
        factor = term.factors[0]
        name = factor.expr if language.is_column(factor) else language.categorised(factor)
        is_plain = (
            name in self.categorical if language.is_column(factor) else "," not in factor.expr
        )
        return name if len(term.factors) == 1 and is_plain and name in self.levels else None

    def _term(self, name: str) -> Term:
        term, reference = self.parsed[name], None
        if name in self.coded:
            every = [f"{name}[{level}]" for level in self.levels[self.coded[name]].tolist()]
            first = int(self.has_intercept or name != next(iter(self.coded)))
            return Term(name, every[first:], self.uses[name], every[0] if first else None)
        columns = [_renamed(self.spec.column_names[j]) for j in self.spec.term_indices[term]]
        state = self.spec.encoder_state.get(name, (None, {}))[1]
        left = {f"{name}[{level}]" for level in state.get("categories", ())} - set(columns)
        if len(left) == 1 and "T." in self.spec.column_names[self.spec.term_indices[term][0]]:
            reference = left.pop()
        return Term(name, columns, self.uses[name], reference)

    def checked(self, frame: pd.DataFrame) -> pd.DataFrame:
        """New rows, with the types and levels of the fit."""
        for name in self.variables:
            if name not in self.levels:
                if frame[name].dtype == "category":
                    raise ValueError(
                        f"Column {name!r} holds categories, but held numbers in the fit."
                    )
                continue
            values = pd.Categorical(frame[name])
            if len(unseen := values.categories.difference(self.levels[name], sort=False)):
                raise ValueError(
                    f"Column {name!r} has levels that were unseen in the fit: {list(unseen[:5])}."
                )
            frame[name] = self.at_levels(name, values.set_categories(self.levels[name]).codes)
        return frame

    def at_levels(self, name: str, codes: np.ndarray) -> Any:
        """A variable's column, in the type that it had in the fit."""
        if name in self.categorical:
            return pd.Categorical.from_codes(codes, self.levels[name])
        return self.levels[name].to_numpy()[codes]

    def columns(self, frame: pd.DataFrame, variable: str | None = None) -> pd.DataFrame:
        """The model's columns; or only those that depend on one variable."""
        terms = [name for name in self.parsed if variable is None or variable in self.uses[name]]
        rest = [self.parsed[name] for name in terms if name not in self.coded]
        matrix = evaluated(self.spec.subset(rest), frame, self.context) if rest else None
        return self._assembled(frame, matrix, terms)

    def _assembled(self, frame: pd.DataFrame, matrix: Any, only: list[str] | None) -> pd.DataFrame:
        built = {} if matrix is None else {_renamed(name): matrix[name] for name in matrix.columns}
        columns: dict[str, Any] = {}
        for term in (term for term in self.terms if only is None or term.name in only):
            if term.name in self.coded:
                columns[term.name] = self._codes(frame, term)
                continue
            for name in (name for name in term.coefficients if name not in self.aliased):
                columns[name] = values = np.ascontiguousarray(built[name], float)
                for row in np.flatnonzero(~np.isfinite(values))[:1]:
                    given = frame[term.variables].iloc[[row]].to_dict("records")[0]
                    raise ValueError(f"The term {term.name} is {values[row]} where {given}.")
        return pd.DataFrame(columns, frame.index, copy=False)

    def _codes(self, frame: pd.DataFrame, term: Term) -> pd.Categorical:
        """An aliased level joins the reference, which gives it the coefficient zero."""
        variable = self.coded[term.name]
        levels, values = self.levels[variable], frame[variable].array
        if variable not in self.categorical:
            values = pd.Categorical.from_codes(levels.get_indexer(values), levels)
        if self.aliased.isdisjoint(term.coefficients):
            return values
        kept = np.array([True, *(name not in self.aliased for name in term.coefficients)])
        return pd.Categorical.from_codes(((kept.cumsum() - 1) * kept)[values.codes], levels[kept])


def _renamed(name: str) -> str:
    """formulaic's sex[T.male] is sex[male], as in the names of an estimator's coefficients."""
    return name.replace("[T.", "[")
