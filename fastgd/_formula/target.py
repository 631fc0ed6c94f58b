"""Reads a formula's y."""

from typing import Any, NamedTuple

import numpy as np

from .._data.frames import Table
from .._data.labels import require_order
from .._data.per_row import Inputs
from .._data.series import as_factor, in_order
from .._design import Term
from .._design.terms.levels import FEW_CODES, Levels
from .._types import Indices, Mask
from .factors import Source
from .rows import PerRow, some_of


class Target(NamedTuple):
    """`kind` is "classes", "ordered", "binary" or "numbers". `sources` has y, or the successes and
    the failures.
    """

    sources: list[Source]
    kind: str
    reference: Any
    class_weight: Any
    is_default: bool  # the model, which the user may have forgotten to name

    def read(self, table: Table, per_row: PerRow, used: Mask) -> tuple[Inputs, list[Any] | None]:
        """`Inputs` without X, and the classes, of which y then holds the numbers."""
        inputs, some = per_row.inputs(used), some_of(table, used)
        terms = [source.learn(table, used, some) for source in self.sources]
        for term in (term for term in terms if not isinstance(term, Levels) and term.width != 1):
            raise ValueError(
                f"The formula's y, {term.name}, must be one column, but is {term.width}."
            )
        if len(terms) == 2:
            return self._of_trials(inputs, *(np.ravel(term.numbers(some)) for term in terms)), None
        y, classes = self._values(terms[0], some, inputs.sample_weight)
        return inputs._replace(y=y), classes

    def _of_trials(self, inputs: Inputs, successes: np.ndarray, failures: np.ndarray) -> Inputs:
        if self.kind not in ("classes", "binary") or self.reference is not None:
            raise ValueError("cbind(successes, failures) needs a binomial model, and no reference.")
        if (least := min(successes.min(), failures.min())) < 0:
            raise ValueError(f"cbind takes counts of successes and failures, but one is {least:g}.")
        trials, own = successes + failures, inputs.sample_weight
        y = successes / np.where(trials > 0, trials, 1)
        return inputs._replace(y=y, sample_weight=trials if own is None else trials * own)

    def _values(self, term: Term, rows: Table, weights: Any) -> tuple[np.ndarray, list[Any] | None]:
        kind, reference = self.kind, self.reference
        if kind == "numbers" and isinstance(term, Levels):
            raise ValueError(
                "y holds categories, but this model needs numbers. Choose another model."
            )
        if reference is not None and kind in ("numbers", "ordered"):
            raise ValueError("reference names a class, so it needs classes that have no order.")
        if isinstance(term, Levels):
            codes, classes, factor = term.codes(rows)[0], term.levels, rows.factor(term.variable)
            is_sorted = not factor.is_ranked and classes == in_order(classes)
            if kind == "ordered" and is_sorted and not self.sources[0].arguments[1]:
                require_order(classes)
        else:
            values = np.ravel(term.read_numbers(rows))
            numbers = values.astype(np.float64)
            is_share = kind == "binary" and ((numbers >= 0) & (numbers <= 1)).all()
            is_fraction = values.dtype.kind == "f" and kind != "numbers" and (numbers % 1).any()
            if kind == "numbers" or is_fraction or (is_share and reference is None):
                return numbers, None
            codes, classes = (factor := as_factor(values)).codes, factor.levels
            if self.is_default and len(classes) > FEW_CODES:
                raise ValueError(
                    f"y is numbers of {len(classes)} values, but the model is 'logistic'. Name "
                    "another, such as 'squared', 'poisson' or 'multinomial'."
                )
        order = self._order(classes, np.bincount(codes, weights, len(classes)))
        numbers = np.zeros(len(classes), np.intp)
        numbers[order] = np.arange(len(order))
        return numbers[codes], [classes[k] for k in order]

    def _order(self, classes: list[Any], totals: np.ndarray) -> Indices:
        """The reference class comes first. One that has no weight is left out."""
        factors = self.class_weight if isinstance(self.class_weight, dict) else {}
        if unknown := [label for label in factors if label not in classes]:
            raise ValueError(f"class_weight has {unknown}, but the classes are {classes}.")
        order = np.flatnonzero(totals * [factors.get(label, 1) for label in classes])
        if len(order) < 2 or (self.kind == "binary" and len(order) > 2):
            least = "exactly" if self.kind == "binary" else "at least"
            raise ValueError(f"y must have {least} two classes, but has {classes[:10]}.")
        if self.reference is None:
            return order
        if self.reference not in (present := [classes[k] for k in order]):
            raise ValueError(f"reference={self.reference!r} is none of the classes {present}.")
        return np.array(sorted(order, key=lambda k: classes[k] != self.reference))
