"""A term of an additive model as a table to look values up in."""

from typing import Any

import numpy as np
import pandas as pd

from .._design.terms.grouped import Grouped
from .._design.terms.line import Line
from .._design.terms.pair import Pair
from .._design.terms.shrunk import Shrunk
from .._fitting.additive.effects import effects
from .._model import Model
from .._types import Matrix

MISSING, UNSEEN = "missing", "unseen"


def term_table(model: Model, j: int, errors: list[Matrix], classes: Any) -> pd.DataFrame:
    term, values = model.design.terms[j], effects(model, j)
    if isinstance(term, Pair):
        index = pd.MultiIndex.from_product([*map(_labels, term.sides)])
        columns = {"effect": values[:, term.cells.ravel()]}
    else:
        index, columns = _labels(term), {"effect": values, "std_err": errors[j]}
    if isinstance(term, Shrunk):  # an unseen level has no weight, and so no error
        assert model.moments is not None
        span = model.design.span(j)
        unseen = -model.weights[:, span] @ model.moments[0, span]
        more = {"effect": unseen, "std_err": np.nan * unseen}
        columns = {name: np.column_stack([own, more[name]]) for name, own in columns.items()}
    tables = [
        pd.DataFrame({name: own[k] for name, own in columns.items()}, index)
        for k in range(len(values))
    ]
    return tables[0] if len(tables) == 1 else pd.concat(tables, axis=1, keys=list(classes))


def _labels(term: Any) -> pd.Index:
    if isinstance(term, (Shrunk, Grouped)):
        labels = [*getattr(term, "listed", term).suffixes, UNSEEN]
    elif isinstance(term, Line):
        labels = [*np.insert(term.ends, 1, term.means).tolist(), *[MISSING] * term.has_indicator]
    elif term.form == "levels":
        labels = [*term.centres.tolist(), MISSING]
    else:
        labels = [*pd.IntervalIndex.from_breaks([-np.inf, *term.edges, np.inf], "left"), MISSING]
    return pd.Index(labels, object, name=term.name, tupleize_cols=False)
