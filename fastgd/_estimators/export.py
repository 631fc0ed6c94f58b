"""Pipelines and searches with scikit-learn's own model in place of each of fastgd's."""

import copy
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectFromModel
from sklearn.utils.validation import check_is_fitted

from .base import LinearModel


def to_sklearn(estimator: Any) -> Any:
    """A copy of an estimator or a pipeline, with scikit-learn's own model for each of fastgd's.

    It predicts the same, and needs no fastgd. Use it for SHAP and model servers.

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
