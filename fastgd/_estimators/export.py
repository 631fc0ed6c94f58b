"""Fitted models as scikit-learn's own."""

import copy
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn import linear_model, multiclass
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._types import Matrix
from .._warnings import warn
from .base import LinearModel


def to_sklearn(estimator: Any) -> Any:
    """A copy of an estimator or a pipeline, with scikit-learn's own model for each of fastgd's.

    It predicts the same, and needs no fastgd. Use it for ONNX, SHAP and model servers.

    Parameters
    ----------
    estimator : fitted estimator
        One of fastgd's, or one of scikit-learn's that holds them at any depth: a `Pipeline`, a
        search, an ensemble, a calibrated model or a feature selector. It is not changed.

    Returns
    -------
    estimator

    Examples
    --------
    >>> import fastgd as fg
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(fg.LinearRegression()).fit([[0], [1]], [1, 3])
    >>> type(fg.to_sklearn(pipeline)[-1]).__module__
    'sklearn.linear_model._base'
    """
    check_is_fitted(estimator)
    return _swapped(estimator, {})


def _swapped(value: Any, done: dict[int, Any]) -> Any:
    """`done` has the copy of each estimator so far, by its original's id."""
    if type(value) in (list, tuple):
        return type(value)(_swapped(each, done) for each in value)
    if isinstance(value, dict):
        twin = copy.copy(value)
        twin.update({key: _swapped(each, done) for key, each in value.items()})
        return twin
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.frompyfunc(lambda each: _swapped(each, done), 1, 1)(value)
    if isinstance(value, LinearModel):
        return value.to_sklearn() if "coef_" in vars(value) else value._sklearn_template()
    if isinstance(value, type) or (not hasattr(value, "__sklearn_tags__") and not _is_part(value)):
        return copy.deepcopy(value)
    if id(value) not in done:
        done[id(value)] = twin = copy.copy(value)
        vars(twin).update(_swapped(vars(value), done))
        if isinstance(value, SelectFromModel) and hasattr(value, "estimator_"):
            twin.threshold = value.threshold_  # its default depends on the model's class
    return done[id(value)]


def _is_part(value: Any) -> bool:
    """Whether it is one of scikit-learn's helpers that hold an estimator, as a scorer may."""
    holds_one = hasattr(value, "estimator") or hasattr(value, "_estimator")
    return holds_one and type(value).__module__.startswith("sklearn.")


def regressor(model: LinearModel, twin: Any) -> Any:
    x = _encoded_coefficients(model)
    x = x[0] if len(x) == 1 else x
    twin.coef_, twin.intercept_ = x[..., 1:], x.T[0]
    return _with_encoder(_with_columns(twin, model), model)


def classifier(model: Any) -> Any:
    x, classes = _encoded_coefficients(model), model.classes_.copy()
    if model._scheme == "multinomial":
        twin = _with_coefficients(model, x, classes)
    else:
        parts = [_with_coefficients(model, row[None], np.array([0, 1])) for row in x]
        if model._scheme != "ovo":
            twin = multiclass.OneVsRestClassifier(model._sklearn_template())
            twin.label_binarizer_ = LabelBinarizer(sparse_output=True)
            twin.label_binarizer_.fit(
                classes if model._scheme == "ovr" else np.eye(len(x), dtype=int)
            )
        else:
            twin = multiclass.OneVsOneClassifier(model._sklearn_template())
            twin.pairwise_indices_ = None
        twin.estimators_, twin.classes_ = parts, classes
    twin = _with_encoder(_with_columns(twin, model), model)
    return twin if getattr(model, "costs", None) is None else _with_costs(twin, model)


def unfitted_logistic(model: Any) -> Any:
    is_unchosen = hasattr(model, "alphas") and not hasattr(model, "alpha_")
    alpha, l1_ratio = (1.0, 0.0) if is_unchosen else model._strength()
    twin = linear_model.LogisticRegression(l1_ratio=l1_ratio, fit_intercept=model.fit_intercept)
    if l1_ratio:
        twin.set_params(solver="saga")
    if "alpha" in twin.get_params():  # from scikit-learn 1.10
        return twin.set_params(alpha=alpha)
    return twin.set_params(C=1 / alpha if alpha else np.inf)


def _with_coefficients(model: Any, x: Matrix, classes: np.ndarray) -> Any:
    twin = model._sklearn_template()
    twin.coef_, twin.intercept_, twin.classes_ = x[:, 1:].copy(), x[:, 0].copy(), classes
    twin.n_iter_ = vars(model).get("n_iter_", np.zeros(1, int)).max(keepdims=True)
    return _with_columns(twin, model)


def _with_columns(twin: Any, model: LinearModel) -> Any:
    twin.n_features_in_ = model._dense_coef().shape[-1]
    if hasattr(model, "feature_names_in_") and not model._levels:
        twin.feature_names_in_ = model.feature_names_in_.copy()
    return twin


def _encoded_coefficients(model: LinearModel) -> Matrix:
    """[b, w] with each category's levels sorted, as `OneHotEncoder` needs them."""
    check_is_fitted(model, "coef_")
    if model._needs_offset:
        warn("The model was fitted with an offset, which scikit-learn's models cannot take.")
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
        if j in model._textual:  # intervals and dates go by their text
            step = make_pipeline(FunctionTransformer(methodcaller("map", str)), step)
        steps.append((f"x{j}", step, [j]))
    row = [schema.levels.get(j, [0.0])[0] for j in range(schema.n_inputs)]
    encoder = ColumnTransformer(steps).fit(
        pd.DataFrame([row], columns=schema.labels or schema.names)
    )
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
