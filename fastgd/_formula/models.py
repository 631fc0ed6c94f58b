"""From the `model` of a formula to an estimator."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .. import _checks
from .._data.labels import cost_matrix
from .._estimators.base import LinearModel
from .._estimators.glm import FAMILIES, GLM
from .._estimators.linear import LinearRegression
from .._estimators.logistic import LogisticRegression
from .._estimators.ordinal import OrdinalRegression
from .._estimators.regressor import LOSSES
from .._estimators.svm import LinearSVC

CONDITIONAL = "conditional_logit"
MODELS: dict[str, Any] = {
    "logistic": partial(LogisticRegression, 0.0),
    "multinomial": partial(LogisticRegression, 0.0),
    "ordinal": OrdinalRegression,
    CONDITIONAL: partial(GLM, "poisson"),
    **{family: partial(GLM, family) for family in FAMILIES},
    **{link: partial(GLM, "binomial", link=link) for link in ("probit", "cloglog")},
    **{loss: partial(LinearRegression, loss=loss) for loss in LOSSES},
}


def estimator(model: Any, has_intercept: bool) -> Any:
    if isinstance(model, LinearSVC):
        raise ValueError("LinearSVC has no likelihood, and so no formula fit. Use 'logistic'.")
    if getattr(model, "_has_own_terms", False):
        raise ValueError("An additive estimator chooses its own terms. In a formula, write s(x).")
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


def for_class_numbers(model: Any, classes: list[Any]) -> None:
    """The estimator is fitted to the classes' numbers, so its settings must go by those."""
    if isinstance(weights := getattr(model, "class_weight", None), dict):
        model.class_weight = {k: weights.get(label, 1.0) for k, label in enumerate(classes)}
    if getattr(model, "costs", None) is not None:
        model.costs = cost_matrix(model.costs, np.array(classes, object))
