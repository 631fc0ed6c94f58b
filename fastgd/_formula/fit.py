"""`fit`: from a formula and a table to a `FormulaFit`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula

from .. import _checks
from .._data import per_row
from .._data.per_row import Inputs
from .._estimators.inference import report_of
from .._inference.options import Options
from .._inference.summary import Summary
from .._inference.terms import Term
from .._types import Indices
from .._warnings import warn
from . import language, models, rows
from .design import Design
from .fitted import FormulaFit
from .kept import Kept
from .table import Table


def fit(
    formula: str,
    data: Any,
    model: Any = "logistic",
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    missing: str = "drop",
    cov: str = "model",
    groups: Any = None,
    level: float = 0.95,
    interval: str = "wald",
    weight_kind: str = "frequency",
    dispersion: str | None = None,
    reference: Any = None,
    absorb: str | None = None,
) -> FormulaFit:
    """Fit a model that a formula describes, with its standard errors and tests.

    A formula is Python code, and is run. Take it only from those you trust.

    Parameters
    ----------
    formula : str
        In the language of formulaic, such as ``"y ~ group * age + bs(dose, df=4)"``. The first
        level of a categorical column, or of a categorical y, is its reference.
    data : pandas, Polars or Arrow table
    model : str or estimator
        The name of a loss or of a `GLM` family, or "ordinal"; these have no penalty. An estimator
        gives any other setting, and is not changed.
    weights, offset, exposure : str or array_like, optional
        Each is the name of a column, or has a value for each row.
    missing : {"drop", "raise"}
        What to do with a row that lacks a value which the fit uses.
    groups : str or array_like, or a list of two, optional
        Clusters, for ``cov="robust"``.
    absorb : str, optional
        A column whose levels each get a coefficient, which the table leaves out.
    cov, level, interval, weight_kind, dispersion, reference
        As in `LogisticRegression.summary`.

    Returns
    -------
    FormulaFit

    Examples
    --------
    >>> import fastgd as fg, pandas as pd
    >>> data = pd.DataFrame({"claims": [1, 3, 4, 8], "area": ["a", "a", "b", "b"]})
    >>> fit = fg.fit("claims ~ area", data, "poisson")
    >>> fit.names, fit.rate_ratio.round(6)
    (['intercept', 'area[b]'], array([2., 3.]))
    """
    table = Table(data)
    left, right = language.sides(formula, table)
    right, absorbed = _with_absorbed(right, absorb, table)
    design = Design(right, table, language.context([left, *right], table))
    model = models.estimator(model, design.has_intercept)
    options = Options(cov, groups, level, interval, weight_kind, dispersion, None, absorbed)
    options.check(bool(getattr(model, "firth", False)))
    given = {"weights": weights, "offset": offset, "exposure": exposure}
    columns = rows.PerRow(table, given | rows.group_columns(groups, table.n_rows))
    variables = list(dict.fromkeys(language.variables(left, table) + design.variables))
    complete = columns.complete(variables, _checks.choice("missing", missing, ("drop", "raise")))
    if not complete.any():
        raise ValueError(f"No row has a value for all of {[*variables, *columns.names.values()]}.")

    def read(used: Indices | None) -> tuple[pd.DataFrame, rows.Target, Any]:
        frame = table.frame(variables, used)
        y = rows.target(left, frame, design.context)
        weights = per_row.sample_weights(columns.read("weights", used), len(frame))
        return frame, rows.as_target(y, models.kind_of_target(model), reference), weights

    n_dropped = int(np.count_nonzero(~complete))
    used = np.flatnonzero(complete) if n_dropped else None
    frame, (y, classes), weights = read(used)
    notes = [f"formula: {formula}", f"rows dropped for missing values: {n_dropped:,}"]
    if absorb is not None and len(classes or ()) <= 2:
        codes = pd.factorize(frame[absorb])[0]
        if not (kept := models.informative_rows(model, y, weights, codes)).all():
            notes.append(_left_out(absorb, codes, kept))
            frame, (y, classes), weights = read(used := np.flatnonzero(complete)[kept])
    inputs = Inputs(design.learn(frame), y, weights, columns.offset(used))
    inputs = _fitted(model, design, frame, inputs, classes, absorbed)
    options = options._replace(groups=columns.groups(used))
    report = report_of(model, inputs, options, classes)
    summary = replace(report.summary(), _notes=(*notes, *report.notes))
    if summary.df_resid == np.inf:
        summary = replace(summary, df_resid=report.df_resid)
    sources = {k: columns.names.get(k) for k in ("offset", "exposure") if given[k] is not None}
    index = table.index if used is None else table.index[used]
    own = Kept(model, design, frame, index, inputs, options, classes, sources, summary)
    whole = _with_aliased(summary, design, absorbed)
    return FormulaFit(**vars(whole), formula=formula, n_dropped=n_dropped, _kept=own)


def _with_absorbed(terms: Any, absorb: str | None, table: Table) -> tuple[list[Any], str | None]:
    """The terms with one for the absorbed column, and its name."""
    if absorb is None:
        return list(terms), None
    if not isinstance(absorb, str):
        raise ValueError(f"absorb must be the name of one column; got {absorb!r}.")
    table.require([absorb])
    uses = [term for term in terms if absorb in language.variables(term, table)]
    if any(str(term) not in (absorb, f"C({absorb})") for term in uses):
        raise ValueError(f"absorb={absorb!r} cannot be in an interaction or a transform as well.")
    own: Any = Formula(f"C(`{absorb}`)")
    return [term for term in terms if term not in uses] + [own[-1]], str(own[-1])


def _left_out(absorb: str, codes: np.ndarray, kept: np.ndarray) -> str:
    if not kept.any():
        raise ValueError(f"y does not vary within any level of {absorb!r}.")
    note = (
        f"left out: {np.count_nonzero(~kept):,} rows of {len(np.unique(codes[~kept])):,} levels "
        f"of {absorb} whose coefficient is infinite"
    )
    warn(f"These were {note}, since y is always at its limit there.")
    return note


def _fitted(
    model: Any,
    design: Design,
    frame: pd.DataFrame,
    inputs: Inputs,
    classes: list[Any] | None,
    absorbed: str | None,
) -> Inputs:
    """Drops the aliased columns, and fits the model. Returns what it was fitted to."""
    is_free = not models.is_penalised(model)
    if absorbed is not None and not is_free:
        raise ValueError("absorb needs a model with no penalty.")
    if is_free and (aliased := models.dependent_columns(model, inputs, absorbed)):
        if not design.has_intercept:  # where a level may have no reference to join
            design.learn(frame, with_codes=False)
        design.aliased = aliased
        inputs = inputs._replace(X=design.columns(frame))
    if classes is not None and isinstance(weights := getattr(model, "class_weight", None), dict):
        if unknown := [label for label in weights if label not in classes]:
            raise ValueError(f"class_weight has {unknown}, but the classes are {classes}.")
        model.class_weight = {classes.index(label): value for label, value in weights.items()}
    if absorbed is None:
        model.fit(*inputs)
    else:
        models.fit_with_levels(model, inputs, absorbed)
    if classes is not None and hasattr(model, "classes_"):
        model.classes_ = pd.Index(classes).to_numpy()
    return inputs


def _with_aliased(summary: Summary, design: Design, absorbed: str | None) -> Summary:
    """With the formula's terms, and a NaN for each aliased coefficient."""
    terms, fitted = [], {name: j for j, name in enumerate(summary.names)}
    for term in (term for term in design.terms if term.name != absorbed):
        whole = Term(term.name, [str(term.reference), *term.coefficients], term.variables)
        terms.append(whole if term.reference in fitted else term)  # as under a penalty
    if not design.aliased:
        return replace(summary, _terms=terms)
    names = summary.names[: summary.has_intercept] + [n for t in terms for n in t.coefficients]
    names += summary.names[len(names) - len(design.aliased) :]  # an ordinal model's thresholds
    places = np.array([fitted.get(name, -1) for name in names])
    rows = np.arange(summary.coef.size).reshape(-1, len(fitted))
    entries = np.where(places < 0, -1, rows[:, places]).ravel()

    def spread(values: Any, axis: int, at: Indices, fill: float = np.nan) -> np.ndarray:
        return np.insert(values, values.shape[axis], fill, axis).take(at, axis)

    changes: dict[str, Any] = {
        name: spread(getattr(summary, name), summary.coef.ndim - 1, places)
        for name in ("coef", "std_err", "statistic", "p_value", "conf_int")
    }
    cov = spread(spread(summary.cov, 0, entries), 1, entries)
    root = spread(summary._root, 1, entries, 0)
    return replace(summary, names=names, cov=cov, _root=root, _terms=terms, **changes)
