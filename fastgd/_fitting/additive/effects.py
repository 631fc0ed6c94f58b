"""What each term of an additive model adds to the scores, and how well that is known.

An effect is taken from its mean over the fit's rows and, with several classes, over those.
"""

from typing import Any

import numpy as np

from ..._design.terms.coded import Coded
from ..._design.terms.line import Line
from ..._model import Model
from ..._types import Matrix, Vector
from ..fit import Fit
from ..reml.criterion import Posterior
from ..reml.search import with_faint_bends
from ..training import Training


def rows_of(term: Coded | Line) -> Matrix:
    """Its columns at each point that is shown: for a line its ends, its mean and a gap."""
    if isinstance(term, Coded):
        return term.basis
    rows = np.column_stack([[*term.ends - term.means, 0, 0], [0, 0, 0, 1]])[[0, 2, 1, 3]]
    return rows[: 3 + term.has_indicator, : term.width]


def effects(model: Model, j: int) -> Matrix:
    """A row for each score, and a column for each of the term's codes, levels or points."""
    term, weights = model.design.terms[j], model.weights[:, (span := model.design.span(j))]
    if isinstance(term, (Coded, Line)):
        return weights @ rows_of(term).T
    assert model.moments is not None
    return weights - (weights @ model.moments[0, span])[:, None]


def edf_and_errors(training: Training, fitted: Fit) -> tuple[Vector, list[Matrix]]:
    """The first is for each term, and the second for each column."""
    spec, backend, model = training.spec, training.backend, fitted.model
    if spec.estimated:
        backend = spec.estimated.at(backend, model.estimated[spec.estimated.name])
    problem, x = spec.prepare(backend, fitted.result.x)
    at = spec.reml.posterior(problem, x, spec.per_column.strengths)
    shares = problem.weights(at.edf_within(problem.penalty.active(x)))
    edf = [max(shares[:, model.design.span(j)].sum(), 0) for j in range(len(model.design.terms))]
    errors = _errors(model, with_faint_bends(problem.backend, at))
    if backend.outputs < len(model.weights):  # a class has no weight, and so no known effect
        errors = [np.full((len(model.weights), own.shape[1]), np.nan) for own in errors]
    return np.array(edf, float), errors


def _errors(model: Model, at: Posterior) -> list[Matrix]:
    """The posterior's standard deviations of each column's `effects`."""
    design, outputs, found = model.design, len(at.x) // (1 + model.design.width), []
    entries = np.arange(len(at.x)).reshape(outputs, -1)[:, 1:]
    assert model.moments is not None
    for j, term in enumerate(design.terms[: design.n_inputs]):
        own = entries[:, (span := design.span(j))]
        roots: Any = [at.root_of(each) for each in own]
        if roots[0] is None:
            variances = [_of_many_levels(at, each, model.moments[0, span]) for each in own]
        else:
            if outputs > 1 and len(at.inverses) == 1:
                roots = roots - np.mean(roots, axis=0)
            if isinstance(term, (Coded, Line)):
                covariances, rows = np.einsum("kia,kib->kab", roots, roots), rows_of(term)
                variances = np.einsum("kcb,cb->kc", rows @ covariances, rows)
            else:
                means = np.einsum("kia,a->ki", roots, model.moments[0, span])
                variances = ((roots - means[..., None]) ** 2).sum(axis=1)
        found.append(np.sqrt(at.dispersion * np.maximum(variances, 0)))
    return found


def _of_many_levels(at: Posterior, entries: Any, shares: Vector) -> Vector:
    mean = np.zeros(len(at.x))
    mean[entries] = shares
    with_mean = at.solve(mean)[entries]
    return at.variances[entries] - 2 * with_mean + (shares * with_mean).sum()
