"""One model at many strengths of the penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends import backend_for
from .._backends.rows import with_rows
from .._data.per_row import paired
from .._design import Design
from .._fitting.partitioned.path import trace_together
from .._fitting.path import alpha_grid, progress, trace, warn_of_failures
from .._fitting.spec import Spec
from .._storage import stored
from .._types import Vector
from .base import LinearModel


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """What `path` returns.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
    coefs, intercepts : ndarray
        The estimator's `coef_` and `intercept_` at each alpha, along the first axis. For ordered
        classes, `intercepts` has the thresholds.
    names : list of str
        One for each weight of a class.
    """

    alphas: Vector
    coefs: np.ndarray
    intercepts: np.ndarray
    _design: Design

    def __repr__(self) -> str:
        ends = f"from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return f"<Path of {len(self.alphas):,} alphas {ends}, for {self.coefs[0].size:,} weights>"

    @property
    def names(self) -> list[str]:
        return self._design.column_names


def path(
    estimator: LinearModel,
    X: Any,
    y: Any,
    alphas: Any = 100,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Path:
    """Fit a model at many alphas, each from the one before and each to the estimator's `tol`.

    Parameters
    ----------
    estimator : estimator
        Any of fastgd's that has an `alpha`. It gives every setting but `alpha`. It is not changed.
    X, y, sample_weight, offset, exposure
        As in `fit`.
    alphas : int or array_like
        The values, in any order; or how many to spread evenly on a log scale, falling from where
        the weights vanish to where the penalty hardly binds.

    Returns
    -------
    Path

    Examples
    --------
    >>> import fastgd as fg
    >>> lasso = fg.LinearRegression(l1_ratio=1)
    >>> fg.path(lasso, [[-1], [1]], [-3, 3], alphas=[6, 4, 2]).coefs.round(6)
    array([[0.],
           [1.],
           [2.]])
    """
    if (spec := plain_spec("path", estimator)).firth:
        raise ValueError("firth=True has no alpha, and so no path.")
    if not (is_partitioned := backend_for(X).is_partitioned):
        with_rows(backend_for(X), "path")
    training = spec._replace(alpha=1.0).load(paired(X, y, sample_weight, offset, exposure))
    grid = alpha_grid(training, alphas, [spec.l1_ratio])
    with progress(len(grid), spec.verbose) as advance:
        if is_partitioned:
            ((solutions,),), failures = trace_together(
                training, None, grid, [spec.l1_ratio], advance
            )
        else:
            solutions, failures = trace(training, training.backend, grid, spec.l1_ratio, advance)
    warn_of_failures(failures)
    coefs, intercepts = training.unpacked(solutions)
    return Path(grid, coefs, intercepts, training.backend.design)


def plain_spec(who: str, estimator: Any) -> Spec:
    if (
        not isinstance(estimator, LinearModel)
        or hasattr(estimator, "cv")
        or estimator._has_own_terms
    ):
        raise ValueError(
            f"{who} takes fastgd's LogisticRegression or LinearRegression, GLM, LinearSVC or "
            f"OrdinalRegression; got {estimator!r}."
        )
    return estimator._spec()
