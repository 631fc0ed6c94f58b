"""Thousands of small fits of one estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import backend_for
from .._config import thread_count
from .._data.per_row import named_groups, names_of_groups, paired
from .._inference.fits import Fits
from .._inference.many import fit_each
from .._inference.options import Options
from .base import LinearModel
from .path import plain_spec


def fit_many(
    estimator: LinearModel,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    weights: Any = None,
    each: Any = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    weight_kind: str | None = None,
) -> Fits:
    """Fit one estimator many times, with standard errors. Give `groups`, `weights` or `each`.

    A fit that fails marks its own row, and one warning counts them.

    Parameters
    ----------
    estimator : estimator
        Any of fastgd's with one row of coefficients and no cross-validation. It is not changed.
    X, y, sample_weight, offset, exposure
        As in `fit`.
    groups : array_like of shape (n_rows,) or (n_rows, n_ways), str or list of str, optional
        One model for each label, in sorted order; or for each combination of several columns'
        labels. Names are those of columns of X, which are then left out of it.
    weights : array_like of shape (n_models, n_rows), optional
        One model for each row of weights, as in a bootstrap.
    each : array_like, sparse matrix or table of shape (n_rows, n_models), optional
        One model for each of these columns, which follows those of X.
    n_jobs : int, optional
        Threads. By default, the estimator's.
    weight_kind : {"frequency", "precision", "sampling"}, optional
        What `sample_weight` means, as in `summary`. Errors that depend on it are NaN without it.

    Returns
    -------
    Fits

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0], [1], [2]] * 2, [0, 2, 1, 1, 3, 7]
    >>> fg.fit_many(fg.LinearRegression(), X, y, groups=list("aaabbb")).coef.round(6)
    array([[0.5],
           [3. ]])
    """
    spec, options = plain_spec("fit_many", estimator), Options(weight_kind=weight_kind)
    options.check(spec.firth)
    if sum(given is not None for given in (groups, weights, each)) != 1:
        raise ValueError("fit_many needs exactly one of groups, weights and each.")
    backend_for(X).require_rows("fit_many")
    ways = names_of_groups(groups)
    X, groups = named_groups(X, groups)
    inputs = paired(X, y, sample_weight, offset, exposure, groups=groups, each=each)
    spec = spec if n_jobs is None else spec._replace(threads=thread_count(n_jobs))
    fits = fit_each(spec.load(inputs), options, groups, weights, each)
    return replace(fits, _ways=ways) if 1 < len(ways) == np.size(fits.keys[0]) else fits
