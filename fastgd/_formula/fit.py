"""`fit`: from a formula and a table to a `FormulaFit`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _checks
from .._backends.cpu import CpuBackend
from .._data import Data
from .._data.frames import Table
from .._data.series import as_factor
from .._design import Design, Term, language
from .._estimators.base import fit_to, spec_of
from .._fitting.spec import Spec
from .._inference.headings import headings
from .._inference.options import Options
from .._inference.summary import Summary
from .._losses import Squared
from .._problem.base import require_hessian_fits
from .._types import Indices, Mask
from .._warnings import users_frame, warn, warn_of
from . import columns, models, rows
from .aliasing import Aliasing, aliasing_of
from .factors import Source, source_of
from .fitted import FormulaFit
from .parsing import Parsed, Product, parse
from .training_rows import TrainingRows, kept_columns, report_on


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
    weight_kind: str | None = None,
    dispersion: str | None = None,
    reference: Any = None,
    absorb: str | None = None,
    keep_rows: bool = False,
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
    keep_rows : bool
        Whether a pickle of the fit holds its rows, which residuals, margins and `anova` need.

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
    table, frame = rows.table_of(data), users_frame()[0]
    callers = {} if frame is None else {**frame.f_globals, **frame.f_locals}
    parsed, sources = read_formula(formula, table, callers, absorb)
    estimator = models.estimator(model, parsed.has_intercept)
    spec, absorbed = spec_of(estimator), None if absorb is None else len(parsed.terms) - 1
    name = None if absorb is None else sources[parsed.terms[-1].factors[0]].name
    options = Options(cov, groups, level, interval, weight_kind, dispersion, None, name)
    options.check(spec.firth)
    if absorb is not None and spec.alpha > 0:
        raise ValueError("absorb needs a model with no penalty.")

    # The rows.
    given = {"weights": weights, "offset": offset, "exposure": exposure}
    per_row = rows.PerRow(data, table, given | rows.group_columns(groups, table.n_rows))
    table = rows.copy_of(table, dict.fromkeys(n for s in sources.values() for n in s.inputs))
    variables = {source.name: source.variable for source in sources.values()}
    used = per_row.complete(variables, table, _checks.choice("missing", missing, ("drop", "raise")))
    if not used.any():
        raise ValueError(f"No row has a value for all of {[*variables, *per_row.names.values()]}.")
    n_dropped = int(np.count_nonzero(~used))
    notes = [f"formula: {formula}", f"rows dropped for missing values: {n_dropped:,}"]
    target = _Target(sources[parsed.target], table, per_row, estimator, reference)
    inputs, classes = target.read(used)
    if absorb is not None and len(classes or ()) <= 2:
        codes = as_factor(table.read(absorb)).codes[used]
        if not (tell := _informative_rows(spec, inputs, codes)).all():
            notes.append(_left_out(absorb, codes, tell))
            used[used] = tell
            inputs, classes = target.read(used)

    # The columns.
    whole, aliasing = learn_columns(
        parsed, sources, table, used, inputs.sample_weight, spec, absorb
    )
    design = whole.design

    # The fit.
    inputs = inputs._replace(X=kept_columns(whole, aliasing.kept))
    if classes is not None:
        models.for_class_numbers(estimator, classes)
    fitted = fit_to(estimator, inputs, None if classes is None else pd.Index(classes).to_numpy())
    options = options._replace(groups=per_row.groups(used))
    report = report_on(estimator, fitted, inputs, options, classes)
    warn_of(report.findings)
    summary = report.summary()
    summary = replace(summary, _notes=(*notes, *summary._notes))
    needed = {
        key: per_row.names.get(key)
        for key in ("offset", "exposure")
        if key in inputs.sources or key in per_row.names
    }
    index = rows.index_of(data, table.n_rows)
    own = TrainingRows(
        table,
        used,
        index if used.all() else index[used],
        inputs.y,
        inputs.sample_weight,
        inputs.offset,
        options,
    )
    return FormulaFit(
        **vars(with_aliased(summary, design, aliasing, absorbed)),
        formula=formula,
        n_dropped=n_dropped,
        model=estimator,
        _model=on_all_columns(fitted, design, aliasing, needed),
        _kept=aliasing.kept,
        _absorbs=absorb is not None,
        _rows=own,
        _keeps_rows=_checks.flag("keep_rows", keep_rows),
    )


def read_formula(
    formula: str, table: Table, callers: dict[str, Any], absorb: Any
) -> tuple[Parsed, dict[str, Source]]:
    """Its terms, of which an absorbed one is the last, and the source of each factor."""
    parsed = parse(formula, table)
    codes = [parsed.target, *(code for term in parsed.terms for code in term.factors)]
    sources = {code: source_of(code, table, callers) for code in dict.fromkeys(codes)}
    if not (parsed.terms or parsed.has_intercept):
        raise ValueError("The formula needs an intercept or a term.")
    if absorb is None:
        return parsed, sources
    if not isinstance(absorb, str):
        raise ValueError(f"absorb must be the name of one column; got {absorb!r}.")
    table.require([absorb])
    bare = language.as_identifier(absorb)
    uses = [t for t in parsed.terms if any(absorb in sources[code].inputs for code in t.factors)]
    if any(term.factors not in ((bare,), (f"C({bare})",)) for term in uses):
        raise ValueError(f"absorb={absorb!r} cannot be in an interaction or a transform as well.")
    terms = (*(term for term in parsed.terms if term not in uses), Product((f"C({bare})",)))
    return parsed._replace(terms=terms), sources | {
        f"C({bare})": source_of(f"C({bare})", table, {})
    }


def learn_columns(
    parsed: Parsed,
    sources: dict[str, Source],
    table: Table,
    used: Mask,
    weights: Any,
    spec: Spec,
    absorb: str | None,
) -> tuple[Data, Aliasing]:
    """All of the formula's columns in the `used` rows, with their design."""
    some, absorbed = rows.some_of(table, used), None if absorb is None else len(parsed.terms) - 1
    codes = dict.fromkeys(code for term in parsed.terms for code in term.factors)
    factors: dict[str, Any] = {code: sources[code].learn(table, used, some) for code in codes}
    if absorb is not None:  # so that the rows of a level that was left out can be predicted too
        (code,) = parsed.terms[-1].factors
        factors[code] = replace(factors[code], unseen="nan")
    names = dict.fromkeys(name for code in codes for name in sources[code].inputs)
    design = columns.design_of(parsed, factors, list(names))
    design = columns.under_penalty(design, spec) if spec.alpha > 0 else design
    require_hessian_fits(int(design.widths[:absorbed].sum()))
    data = design.encode(some)
    if spec.alpha > 0:
        return data, Aliasing(np.ones(design.width, dtype=bool))
    return data, aliasing_of(least_squares(data, weights, spec), absorbed)


def least_squares(data: Data, weights: Any, spec: Spec) -> CpuBackend:
    y = np.zeros(data.n_rows)
    return CpuBackend(data, Squared(), y, weights, None, spec.intercept, 1, spec.threads)


class _Target:
    def __init__(
        self, source: Source, table: Table, per_row: rows.PerRow, estimator: Any, reference: Any
    ) -> None:
        self.source, self.table, self.per_row, self.reference = source, table, per_row, reference
        self.kind, factors = models.kind_of_target(estimator), getattr(estimator, "class_weight", 0)
        self.factors = factors if isinstance(factors, dict) else {}

    def read(self, used: Mask) -> tuple[Any, list[Any] | None]:
        """`Inputs` without X, and the classes."""
        inputs, some = self.per_row.inputs(used), rows.some_of(self.table, used)

        def counts(codes: Indices, classes: list[Any]) -> Any:
            if unknown := [label for label in self.factors if label not in classes]:
                raise ValueError(f"class_weight has {unknown}, but the classes are {classes}.")
            totals = np.bincount(codes, inputs.sample_weight, len(classes))
            return totals * [self.factors.get(label, 1) for label in classes]

        term: Term = self.source.learn(self.table, used, some)
        y, classes = rows.read_target(term, some, self.kind, self.reference, counts)
        return inputs._replace(y=y), classes


def _informative_rows(spec: Spec, inputs: Any, codes: np.ndarray) -> Mask:
    """Not those of a level whose coefficient is infinite, which tell nothing of the others."""
    kept, weights = np.ones(len(codes), dtype=bool), inputs.sample_weight
    for falls in spec.loss.recession(inputs.y * 1.0, 1) or ():
        kept &= np.bincount(codes, ~falls[:, 0] * (1 if weights is None else weights))[codes] > 0
    return kept


def _left_out(absorb: str, codes: np.ndarray, kept: np.ndarray) -> str:
    if not kept.any():
        raise ValueError(f"y does not vary within any level of {absorb!r}.")
    note = (
        f"left out: {np.count_nonzero(~kept):,} rows of {len(np.unique(codes[~kept])):,} levels "
        f"of {absorb} whose coefficient is infinite"
    )
    warn(f"These were {note}, since y is always at its limit there.")
    return note


def on_all_columns(model: Any, design: Design, aliasing: Aliasing, sources: dict[str, Any]) -> Any:
    """The estimator's model on the formula's design. An aliased column has the weight zero."""
    coef = np.zeros((*model.coef.shape[:-1], design.width))
    coef[..., aliasing.kept] = model.coef
    changes = {"open_directions": aliasing.open_directions, "sources": sources, "moments": None}
    return replace(model, design=design, coef=coef, **changes)


def with_aliased(
    summary: Summary, design: Design, aliasing: Aliasing, absorbed: int | None
) -> Summary:
    """With the formula's terms, and a NaN for each aliased coefficient."""
    first, terms = int(summary.has_intercept), headings(design, summary.has_intercept)[:absorbed]
    if aliasing.null_space is None:
        return replace(summary, _terms=terms)
    shown = design.width if absorbed is None else design.edges[absorbed]
    kept = np.concatenate([[True] * first, aliasing.kept[:shown]]).astype(bool)
    thresholds = summary.names[np.count_nonzero(kept) :]
    kept = np.append(kept, np.ones(len(thresholds), dtype=bool))
    names = summary.names[:first] + design.column_names[:shown] + thresholds
    places = np.where(kept, kept.cumsum() - 1, -1)
    by_class = np.arange(summary.coef.size).reshape(-1, len(summary.names))
    entries = np.where(kept, by_class[:, places], -1).ravel()

    def spread(values: Any, axis: int, at: Indices, fill: float = np.nan) -> np.ndarray:
        return np.insert(values, values.shape[axis], fill, axis).take(at, axis)

    changes: dict[str, Any] = {
        name: spread(getattr(summary, name), summary.coef.ndim - 1, places)
        for name in ("coef", "std_err", "statistic", "p_value", "conf_int")
    }
    null = aliasing.null_space[:, 1 - first : 1 + shown]
    null.resize(null.shape[0], len(names))
    changes |= {"_root": spread(summary._root, 1, entries, 0), "_null_space": null, "_terms": terms}
    return replace(
        summary, names=names, cov=spread(spread(summary.cov, 0, entries), 1, entries), **changes
    )
