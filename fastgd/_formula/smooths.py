"""A formula with smooths or random intercepts. They follow its other terms."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from .._backends.cpu import CpuBackend
from .._data.per_row import Inputs, sample_weights
from .._design import Design
from .._design.terms.shrunk import Shrunk
from .._estimators.base import spec_of
from .._fitting.ordered import OrderedTraining
from .._fitting.reml.search import Reml
from .._fitting.spec import Spec
from .._inference.aliasing import Aliasing, aliasing_of
from .._inference.estimates import at_means
from .._inference.minimum import minimum_of
from .._inference.options import Options
from .._inference.smooths import Smoothing, SmoothReport, smooth_test, whole_root
from .._inference.weights import Weights
from .._losses import Gamma
from .._model import Model
from .._model.scores import linear_scores
from .._problem.linear import LinearProblem
from .._problem.prepare import own_penalties
from .._types import Vector
from .fixed_effects import index_of


def first_penalised(design: Design) -> int:
    """The number of terms before them."""
    return design.penalties[0][0] if design.penalties else len(design.terms)


def aliasing_among_free(rows: CpuBackend) -> Aliasing:
    """A penalty determines the other columns' weights."""
    free = np.flatnonzero(own_penalties(rows)[0][rows.intercept :] < 0)
    own, kept = aliasing_of(rows.take_columns(free)), np.ones(rows.n_columns, bool)
    kept[free] = own.kept
    places = sparse.eye_array(rows.n_columns + 1, format="csr")[np.append(0, free + 1)]
    return Aliasing(kept, *(each if each is None else each @ places for each in own[1:]))


def with_reml(estimator: Any, inputs: Inputs, options: Options, classes: Any) -> Spec:
    spec, design = spec_of(estimator), inputs.X.design
    refused = {
        "a model without a likelihood": not spec.loss.has_likelihood,
        "more than two classes, or ordered ones": len(classes or ()) > 2
        or spec.task is OrderedTraining,
        "another penalty": spec.alpha > 0 or spec.firth or hasattr(estimator, "cv"),
        "penalty_factor or bounds": not spec.per_column.is_plain,
        "class_weight": spec.class_weight is not None,
        "robust errors or sampling weights": options.is_robust,
        "interval='profile'": options.interval == "profile",
        "a formula that has no intercept and no other term": not (
            spec.intercept or design.edges[first_penalised(design)]
        ),
    }
    for what in filter(refused.get, refused):
        raise ValueError(f"s() and (1 | g) cannot go with {what}.")
    weights = sample_weights(inputs.sample_weight, inputs.X.n_rows)
    rows = CpuBackend(inputs.X, spec.loss, np.asarray(inputs.y, float), weights)
    n_obs = Weights.of(options.weight_kind or "frequency", rows, None).n_residuals
    is_estimated = options.has_dispersion(spec.loss)
    for term in (term for term in design.terms if isinstance(term, Shrunk)):
        if term.width < 2 or (is_estimated and term.width >= n_obs):
            raise ValueError(
                f"(1 | {term.name}) has {term.width:,} levels in {n_obs:,g} observations, so its "
                "variance cannot be told from the intercept or the noise. Leave it out."
            )
    reml = Reml(n_obs, None if is_estimated else 1.0, is_exact=True)
    if isinstance(spec.loss, Gamma):
        is_precision = weights is not None and options.weight_kind == "precision"
        own = weights[weights > 0] if weights is not None and is_precision else np.ones(1)
        reml = reml._replace(excess=partial(_gamma_excess, own, n_obs))
    return spec._replace(reml=reml)


def _gamma_excess(precisions: Vector, n_obs: float, dispersion: float) -> float:
    shapes = np.minimum(precisions / dispersion, 1e6)
    return n_obs * (2 * np.mean(shapes * (np.log(shapes) - special.digamma(shapes))) - 1)


def report_on(run: Any, options: Options) -> tuple[SmoothReport, Smoothing]:
    """`run` has what `fit` found: its `model` has the `kept` ones of the formula's columns."""
    spec, model, result, design = run.spec, run.model, run.estimator.result_, run.design
    rows, strengths = spec.load(run.inputs, model.design).backend, model.estimated["strengths"]
    if spec.estimated:
        rows = spec.estimated.at(rows, model.estimated[spec.estimated.name])
    problem, x = spec.with_strengths(strengths).prepare(rows, result.x)
    expected = problem.backend if rows.loss.is_canonical else at_means(x, problem.backend)
    at = spec.reml.posterior(LinearProblem(expected, problem.penalty), x, strengths)
    root, diagonal = whole_root(at, problem.shift)

    first, columns = int(spec.intercept), np.flatnonzero(run.aliasing.kept)
    count = np.searchsorted(columns, design.edges[first_penalised(design)])
    others = np.where(np.arange(len(x)) < first + count, 0, result.x)
    data = rows.data.take_columns(np.arange(count))
    data.design = replace(
        model.design, own_terms=model.design.terms[: first_penalised(model.design)]
    )
    inputs = run.inputs._replace(X=data, offset=rows.scores(others)[:, 0])
    free = replace(model, design=data.design, coef=model.coef[..., :count])
    free = replace(free, estimated={k: v for k, v in model.estimated.items() if k != "strengths"})
    own = replace(result, x=result.x[: first + count], value=rows.values(result.x)[0])
    minimum = minimum_of(spec._replace(reml=None).load(inputs), free, own, options, False)
    minimum = minimum._replace(classes=run.classes) if run.classes else minimum
    report = SmoothReport(minimum, options, rows, float(at.edf.sum()), root[:, : first + count])

    tests, deviations, notes = {}, {}, []
    scale = 2 * result.value / at.criterion.df if report.has_dispersion else 1.0
    for _ in range(9 if spec.reml.excess else 0):
        scale = 2 * result.value / (at.criterion.df + spec.reml.excess(scale))
    for (j, _), strength in zip(design.penalties, strengths, strict=True):
        entries = first + np.arange(*np.searchsorted(columns, design.edges[j : j + 2]))
        term, edf = design.terms[j], float(at.edf[entries].sum())
        if isinstance(term, Shrunk):
            deviations[term.name] = sd = float(np.sqrt(scale / strength))
            notes.append(f"(1 | {term.name}): {term.width:,} levels, edf {edf:.3g}, sd {sd:.4g}")
            continue
        entries = entries[: term.width - term.n_indicators]
        test = smooth_test(at, entries, report.dispersion, report.df)
        tests[term.name] = [edf, test.statistic, test.p_value]
        notes.append(f"{term.name}: edf {edf:.3g}, p = {test.p_value:.3g}")
    report.notes = tuple(notes)
    places = np.append(np.arange(first), columns + 1)
    whole = np.zeros((len(root) + 1, 1 + design.width + len(run.offsets)))
    whole[:, places] = np.vstack([np.sqrt(report.dispersion) * root, report.dispersion * diagonal])
    return report, Smoothing(whole[:-1], whole[-1], report.edf, tests, deviations)


def table_of(smoothing: Smoothing | None) -> pd.DataFrame:
    tests = {} if smoothing is None else smoothing.tests
    index = pd.Index(list(tests), name="term")
    return pd.DataFrame(list(tests.values()), index, ["edf", "statistic", "p_value"], float)


def random_effects(model: Model) -> dict[str, pd.Series]:
    terms = ((j, term) for j, term in model.design.categories.items() if isinstance(term, Shrunk))
    return {
        term.name: pd.Series(
            model.weights[0, model.design.span(j)], index_of(term), name=term.name, copy=True
        )
        for j, term in terms
    }


def new_levels_variances(fit: Any, data: Any) -> Any:
    """What each row's unseen levels add to the variance of a new y."""
    design, weights = fit._model.design, np.zeros(fit._model.design.width)
    for j, term in design.categories.items():
        if isinstance(term, Shrunk):
            weights[design.span(j)] = fit.random_sd[term.name] ** 2
    total = sum(sd**2 for sd in fit.random_sd.values())
    return np.maximum(linear_scores(data, -weights, total, None, False, 1)[:, 0], 0)
