"""Fitted models as scikit-learn's own."""

from typing import Any

import numpy as np
from sklearn import linear_model, multiclass
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelBinarizer, OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._types import Matrix
from .base import LinearModel


def regressor(model: LinearModel) -> Any:
    check_is_fitted(model, "coef_")
    x = _encoded_coefficients(model)[0]
    twin = linear_model.LinearRegression(fit_intercept=model.fit_intercept)
    twin.coef_, twin.intercept_ = x[1:], x[0]
    return _with_encoder(_with_columns(twin, model), model)


def classifier(model: Any) -> Any:
    check_is_fitted(model, "coef_")
    x, classes = _encoded_coefficients(model), model.classes_.copy()
    if model._scheme == "multinomial":
        twin = _logistic(model, x, classes)
    else:
        parts = [_logistic(model, row[None], np.array([0, 1])) for row in x]
        if model._scheme == "ovr":
            twin = multiclass.OneVsRestClassifier(_unfitted(model))
            twin.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(classes)
        else:
            twin = multiclass.OneVsOneClassifier(_unfitted(model))
            twin.pairwise_indices_ = None
        twin.estimators_, twin.classes_ = parts, classes
    twin = _with_encoder(_with_columns(twin, model), model)
    return twin if model.costs is None else _with_costs(twin, model)


def _unfitted(model: LinearModel) -> Any:
    alpha, l1_ratio = model._strength()
    twin = linear_model.LogisticRegression(l1_ratio=l1_ratio, fit_intercept=model.fit_intercept)
    if l1_ratio:
        twin.set_params(solver="saga")
    if "alpha" in twin.get_params():  # from scikit-learn 1.10
        return twin.set_params(alpha=alpha)
    return twin.set_params(C=1 / alpha if alpha else np.inf)


def _logistic(model: Any, x: Matrix, classes: np.ndarray) -> Any:
    twin = _unfitted(model)
    twin.coef_, twin.intercept_, twin.classes_ = x[:, 1:].copy(), x[:, 0].copy(), classes
    twin.n_iter_ = model.n_iter_.max(keepdims=True)
    return _with_columns(twin, model)


def _with_columns(twin: Any, model: LinearModel) -> Any:
    twin.n_features_in_ = model._dense_coef().shape[-1]
    if hasattr(model, "feature_names_in_") and not model._levels:
        twin.feature_names_in_ = model.feature_names_in_.copy()
    return twin


def _encoded_coefficients(model: LinearModel) -> Matrix:
    """[b, w] with each category's levels sorted, as `OneHotEncoder` needs them."""
    schema, order = model._schema(), [0]
    for j in range(schema.n_inputs):
        places = np.argsort(schema.fitted_levels(j)) if j in schema.levels else np.zeros(1, int)
        order += list(len(order) + places)
    return model._coefficients()[:, order]


def _with_encoder(twin: Any, model: LinearModel) -> Any:
    """For a table with categories, a pipeline that first builds the one-hot columns."""
    schema = model._schema()
    if not schema.levels:
        return twin
    import pandas as pd

    steps: list[tuple[str, Any, list[int]]] = []
    for j in np.flatnonzero(schema.widths).tolist():
        step = "passthrough"
        if j in schema.levels:
            levels = sorted(schema.fitted_levels(j))
            step = OneHotEncoder(categories=[levels], handle_unknown="ignore")
        steps.append((f"x{j}", step, [j]))
    row = [schema.levels.get(j, [0.0])[0] for j in range(schema.n_inputs)]
    encoder = ColumnTransformer(steps).fit(pd.DataFrame([row], columns=schema.names))
    return make_pipeline(encoder, twin)


def _with_costs(twin: Any, model: Any) -> Any:
    costs = _checks.costs(model.costs, len(model.classes_))
    false_alarm, miss = costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]
    if len(costs) > 2 or min(false_alarm, miss) <= 0:
        raise ValueError(
            "scikit-learn has no model that predicts by these costs. Use set_params(costs=None), "
            "and apply the costs to the exported model's probabilities."
        )
    threshold = float(false_alarm / (false_alarm + miss))
    wrapper = FixedThresholdClassifier(twin, threshold=threshold, response_method="predict_proba")
    wrapper.estimator_ = twin
    return wrapper
