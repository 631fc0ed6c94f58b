"""`fit`: from a formula and a table to a `FormulaFit`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import _checks
from .._data.frames import Table
from .._data.per_row import Inputs
from .._design import Design, Term
from .._estimators.base import fit_to, spec_of
from .._inference.aliasing import Aliasing
from .._inference.headings import headings
from .._inference.options import Options
from .._inference.report import Report
from .._inference.summary import Summary
from .._model import Model
from .._model.links import WithinSets
from .._solvers.results import Status
from .._types import Indices, Mask
from .._warnings import CollinearityWarning, Finding, users_frame, warn_of
from . import columns, fixed_effects, models, rows, smooths
from .fitted import FormulaFit
from .reading import Reading, read_formula
from .target import Target
from .training_rows import TrainingRows, kept_columns, report_on, with_offsets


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
    absorb: Any = None,
    keep_rows: bool = False,
) -> FormulaFit:
    """Fit a model that a formula describes, with its standard errors and tests.

    A formula is Python code, and is run. Take it only from those you trust.

    Parameters
    ----------
    formula : str
        In the language of formulaic, such as ``"y ~ group * age + bs(dose, df=4)"``. The first
        level of a categorical column, or of a categorical y, is its reference. Fixed effects
        follow a bar, as in ``"y ~ x | worker + sector:year"``. ``s(x)`` is a smooth curve and
        ``(1 | g)`` a random intercept, whose penalties REML chooses.
    data : pandas, Polars or Arrow table
    model : str or estimator
        The name of a loss or of a `GLM` family, "ordinal" or "conditional_logit"; these have no
        penalty. An estimator gives any other setting, and is not changed.
    weights, offset, exposure : str or array_like, optional
        Each is the name of a column, or has a value for each row.
    missing : {"drop", "raise", "indicator"}
        What to do with a row that lacks a value which the fit uses. With "indicator", a missing
        number gets its column's mean and a weight of its own, and a missing category is one more
        level. A row is then dropped only if it lacks y, an absorbed level or an argument.
    groups : str or array_like, or a list of two, optional
        Clusters, for ``cov="robust"``.
    absorb : str or list of str, optional
        The fixed effects: columns whose levels each get a coefficient, which the table leaves out.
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
    given = {"weights": weights, "offset": offset, "exposure": exposure}
    per_row = rows.PerRow(data, table, given | rows.group_columns(groups, table.n_rows))
    reading = read_formula(formula, table, callers, absorb, per_row.names.values())
    _checks.choice("missing", missing, ("drop", "raise", "indicator"))
    reading = reading._replace(takes_missing=missing == "indicator")
    estimator = models.estimator(model, reading.parsed.has_intercept)
    names, is_conditional = [own.name for own in reading.absorbed], model == models.CONDITIONAL
    options = Options(cov, groups, level, interval, weight_kind, dispersion, None, names or None)
    options = options._replace(
        is_conditional=is_conditional, counts_trials=bool(reading.parsed.failures)
    )
    if options.counts_trials and weights is not None and (options.is_robust or dispersion):
        raise ValueError("With cbind and weights, only model-based errors are defined.")
    options.check(spec_of(estimator).firth)
    if is_conditional and len(names) != 1:
        raise ValueError(
            "A conditional logit needs its sets after the bar, and nothing else, as in "
            "'chosen ~ price + C(brand) | person:occasion'."
        )

    table = rows.copy_of(table, dict.fromkeys(n for s in reading.sources for n in s.inputs))
    variables = [(source.name, source.variable) for source in reading.needed]
    used = per_row.complete(variables, table, missing)
    if not used.any():
        raise ValueError(
            f"No row has a value for all of {[*dict(variables), *per_row.names.values()]}."
        )
    n_dropped = int(np.count_nonzero(~used))
    kind = "binary" if is_conditional else models.kind_of_target(estimator)
    class_weight = getattr(estimator, "class_weight", None)
    target = Target(reading.targets, kind, reference, class_weight, model == "logistic")
    run = _Run(reading, target, table, per_row, estimator, options)
    run.fit_with_absorbed(used) if names else run.fit(used, *target.read(table, per_row, used))

    options = options._replace(groups=per_row.groups(used))
    report: Report
    if run.design.penalties:
        report, smoothing = smooths.report_on(run, options)
    else:
        report, smoothing = (
            report_on(estimator, run.model, run.inputs, options, run.classes, False),
            None,
        )
    warn_of([*run.findings, *report.findings])
    summary, design = report.summary(), run.design
    notes = f"formula: {formula}", f"rows dropped for missing values: {n_dropped:,}", *run.notes
    ways = [per_row.names.get(key) for key in sorted(per_row.values) if key.startswith("groups")]
    clusters = f"by {' and '.join(map(str, ways))}" if ways and all(ways) else ""
    summary = replace(summary, _notes=(*notes, *summary._notes), _clusters=clusters)
    needed = {
        key: per_row.names.get(key)
        for key in ("offset", "exposure")
        if key in run.inputs.sources or key in per_row.names
    }
    whole = on_all_columns(run.model, design, run.aliasing, needed, run.offsets)
    if len(names) > 1 and whole.open_directions is not None:
        has_weight = report.fit.problem.backend.targets[1]
        whole = fixed_effects.normalised(whole, rows.some_of(table, used), has_weight)
    index = rows.index_of(data, table.n_rows)
    index, (_, y, weights, *_) = index if used.all() else index[used], run.inputs
    return FormulaFit(
        **vars(with_aliased(summary, design, run.aliasing)),
        formula=formula,
        n_dropped=n_dropped,
        model=estimator,
        _model=replace(whole, link=WithinSets(whole.link.loss)) if is_conditional else whole,
        _kept=run.aliasing.kept,
        _rows=TrainingRows(table, used, index, y, weights, run.given_offset, options),
        _smoothing=smoothing,
        _keeps_rows=_checks.flag("keep_rows", keep_rows),
    )


@dataclass
class _Run:
    """Fits the estimator to the formula's columns, and keeps what that has found."""

    reading: Reading
    target: Target
    table: Table
    per_row: rows.PerRow
    estimator: Any
    options: Options

    def fit(self, used: Mask, inputs: Inputs, classes: list[Any] | None) -> None:
        spec, self.classes = spec_of(self.estimator), classes
        whole, self.aliasing = self.reading.learn(self.table, used, inputs, spec)
        self.design, self.offsets = whole.design, self.reading.learn_offsets(self.table, used)
        self.given_offset, self.notes, self.findings = inputs.offset, list[str](), list[Finding]()
        offset = with_offsets(inputs.offset, self.offsets, rows.some_of(self.table, used))
        self.inputs = inputs._replace(X=kept_columns(whole, self.aliasing.kept), offset=offset)
        if classes is not None and not hasattr(self, "model"):
            models.for_class_numbers(self.estimator, classes)
        labels = None if classes is None else pd.Index(classes).to_numpy()
        self.spec = None
        if self.design.penalties:
            self.spec = smooths.with_reml(self.estimator, self.inputs, self.options, classes)
        self.model = fit_to(self.estimator, self.inputs, labels, self.findings, self.spec)

    def fit_with_absorbed(self, used: Mask) -> None:
        """Takes from the `used` rows those that tell nothing of the coefficients."""
        spec, read = spec_of(self.estimator), partial(self.target.read, self.table, self.per_row)
        inputs, classes = read(used)
        if spec.alpha > 0 or not spec.loss.has_likelihood or len(classes or ()) > 2:
            raise ValueError("absorb needs a likelihood with one score a row, and no penalty.")
        left_out = fixed_effects.LeftOut(self.reading.absorbed, self.table, used, inputs)
        if self.options.is_conditional:
            left_out.require_choices()
        while True:
            left_out.drop(used, spec, self.options)
            self.fit(used, *(read(used) if left_out.reasons.any() else (inputs, classes)))
            if (result := self.estimator.result_).status is not Status.NO_MINIMUM:
                break
            if not left_out.drop_separated(used, spec, self.inputs, self.model, result.x):
                break
        if left_out.reasons.any():  # so that the table which it was given can be predicted
            self.design = columns.with_unknown_levels(self.design)
        self.notes, findings = left_out.notes(self.options.is_conditional)
        self.findings = findings + [f for f in self.findings if f.category != CollinearityWarning]


def on_all_columns(
    model: Model, design: Design, aliasing: Aliasing, sources: Any, offsets: list[Term]
) -> Model:
    """The estimator's model on the formula's design. An aliased column has the weight zero, and an
    offset the weight 1.
    """
    coef = np.ones((*model.coef.shape[:-1], design.width + len(offsets)))
    coef[..., : design.width] = 0
    coef[..., np.flatnonzero(aliasing.kept)], open_ = model.coef, aliasing.open_directions
    if offsets:
        design = replace(design, own_terms=design.terms + offsets)
        open_ = open_ if open_ is None else np.pad(open_, [(0, 0), (0, len(offsets))])
    if (moments := model.moments) is not None:
        moments = np.zeros((2, design.width))
        moments[:, np.flatnonzero(aliasing.kept)] = model.moments
    changes = {"open_directions": open_, "sources": sources, "moments": moments}
    return replace(model, design=design, coef=coef, **changes)


def with_aliased(summary: Summary, design: Design, aliasing: Aliasing) -> Summary:
    """With the formula's terms, and a NaN for each aliased coefficient."""
    count, first = (
        smooths.first_penalised(design) - len(design.absorbed),
        int(summary.has_intercept),
    )
    terms = headings(design, first)[:count]
    if aliasing.null_space is None:
        return replace(summary, _terms=terms)
    shown = design.edges[count]
    kept = np.concatenate([[True] * first, aliasing.kept[:shown]]).astype(bool)
    thresholds = summary.names[np.count_nonzero(kept) :]
    kept = np.append(kept, np.ones(len(thresholds), dtype=bool))
    names = (
        summary.names[:first]
        + replace(design, own_terms=design.terms[:count]).column_names
        + thresholds
    )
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
    if summary._undetermined is not None:
        changes["_undetermined"] = spread(summary._undetermined, 0, entries, False)
    changes |= {"_root": spread(summary._root, 1, entries, 0), "_null_space": null, "_terms": terms}
    return replace(
        summary, names=names, cov=spread(spread(summary.cov, 0, entries), 1, entries), **changes
    )
