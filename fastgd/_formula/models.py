"""From the `model` of a formula to a fitted estimator."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .. import _checks
from .._data.per_row import Inputs
from .._estimators.base import LinearModel
from .._estimators.families import FAMILIES
from .._estimators.glm import GLM
from .._estimators.linear import LinearRegression
from .._estimators.logistic import LogisticRegression
from .._estimators.ordinal import OrdinalRegression
from .._estimators.regressor import LOSSES
from .._estimators.svm import LinearSVC
from .._inference.absorb import Levels
from .._problem.inverse import Inverse
from .._types import Mask

MODELS: dict[str, Any] = {
    "logistic": partial(LogisticRegression, 0.0),
    "multinomial": partial(LogisticRegression, 0.0),
    "ordinal": OrdinalRegression,
    **{family: partial(GLM, family) for family in FAMILIES},
    **{link: partial(GLM, "binomial", link=link) for link in ("probit", "cloglog")},
    **{loss: partial(LinearRegression, loss=loss) for loss in LOSSES},
}


def estimator(model: Any, has_intercept: bool) -> Any:
    if isinstance(model, LinearSVC):
        raise ValueError("LinearSVC has no likelihood, and so no formula fit. Use 'logistic'.")
    if isinstance(model, LinearModel):
        model = clone(model)
    else:
        model = MODELS[_checks.choice("model, unless it is an estimator,", model, MODELS)]()
    if isinstance(model, OrdinalRegression) and not has_intercept:
        raise ValueError("An ordinal model's thresholds are its intercept. Leave out '0' or '- 1'.")
    if has_intercept and not model.fit_intercept:
        raise ValueError("The formula has an intercept, but fit_intercept=False. Add '- 1' to it.")
    return model if has_intercept else model.set_params(fit_intercept=False)


def kind_of_target(model: Any) -> str:
    if is_classifier(model):
        return "ordered" if isinstance(model, OrdinalRegression) else "classes"
    return "binary" if getattr(model, "family", None) == "binomial" else "numbers"


def is_penalised(model: Any) -> bool:
    return hasattr(model, "cv") or model._strength()[0] > 0


def dependent_columns(model: Any, inputs: Inputs, absorbed: str | None) -> set[str]:
    """The names of those that depend on earlier ones, or on the absorbed levels."""
    reader: Any = LinearRegression(fit_intercept=model.fit_intercept, n_jobs=model.n_jobs)
    rows = reader._load(Inputs(inputs.X, np.zeros(len(inputs.y)), inputs.sample_weight), False)
    problem = reader._problem(rows, 0, 0).recentred()
    rows, shift = problem.backend, problem.shift
    if absorbed is not None:
        rows, shift = Levels(rows, absorbed).rest(rows.weights)[0], None
    inverse = Inverse(rows, zero := np.zeros(rows.width), zero, None, shift)
    places = [*np.flatnonzero(inverse.empty), *inverse.unmeasured]
    places += [j for direction in inverse.null for j in direction.pivots]
    return {rows.schema.model_names[j - rows.intercept] for j in places}


def informative_rows(model: Any, y: np.ndarray, weights: Any, codes: np.ndarray) -> Mask:
    """Not those of a level whose coefficient is infinite, which tell nothing of the others."""
    loss = copy(model)._target_reader().read(y, weights, len(y)).loss
    kept, counts = np.ones(len(y), dtype=bool), np.ones(len(y)) if weights is None else weights
    for falls in loss.recession(y, 1) or ():
        kept &= np.bincount(codes, counts * ~falls[:, 0])[codes] > 0
    return kept


def fit_with_levels(model: Any, inputs: Inputs, absorbed: str) -> None:
    """Starts the estimator from the solution with the levels eliminated."""
    rows = model._load(inputs, False)
    is_plain = rows.has_rows and rows.outputs == 1 and rows.loss.has_likelihood
    start = Levels(rows, absorbed).start()[None] if is_plain else None
    model._fit(rows, model._strength(), start)
