"""`summary`: checks that inference is valid for a fit, and assembles its table."""

from copy import copy
from typing import Any, TypeAlias

import numpy as np
from scipy import special
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._backends import backend_for
from .._backends.base import Inputs
from .._data.alignment import warn_of_other_order
from .._inference.estimates import Estimates
from .._inference.summary import Summary
from .._kernels import kernels
from .._penalties import Penalty
from .._problem.base import Problem
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.driver import no_minimum
from .._types import Indices, Matrix, Vector
from .._warnings import CollinearityWarning, warn

LinearModel: TypeAlias = Any  # whose module imports this one
FAR = 0.3  # standard errors from the minimum
RESOLUTIONS = 1e4  # of the problem's: a change in F that rounding may explain
INTERVALS = {"wald": "Wald", "profile": "profile-likelihood"}


def summarise(
    model: LinearModel, fit: Inputs, cov: str, groups: Any, level: float, interval: str
) -> Summary:
    check_is_fitted(model, "coef_")
    firth = bool(getattr(model, "firth", False))
    _check_options(cov, groups, level, interval, firth)
    warn_of_other_order(X=fit.X, groups=groups)
    problem, x = _fitted_problem(model, fit)
    objective = FirthProblem(problem) if firth else problem
    gradient = _check_same_data(model, objective, x)
    if not (firth or model.result_.converged) and (why := no_minimum(problem, x, True)):
        raise ValueError(f"summary needs a fit that has a minimum. {why.message}")
    estimates = Estimates(problem, x)
    if estimates.n_obs <= estimates.n_parameters and (problem.quadratic or groups is not None):
        raise ValueError(
            f"summary needs more observations than the {estimates.n_parameters:.0f} coefficients, "
            f"but has {estimates.n_obs:g}. Weights count as repeated rows: do not scale them down."
        )
    _warn_of_bias(estimates, gradient)
    with np.errstate(divide="ignore", invalid="ignore", under="ignore"):  # a perfect fit
        return _table(model, estimates, objective, cov, groups, level, interval)


def _check_options(cov: str, groups: Any, level: float, interval: str, firth: bool) -> None:
    robust = _checks.choice("cov", cov, ("model", "robust")) == "robust"
    _checks.choice("interval", interval, INTERVALS)
    if _checks.number("level", level, 0, 1) in (0, 1):
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; got {level}.")
    if groups is not None and not robust:
        raise ValueError("groups gives clustered errors, which need cov='robust'.")
    if robust and interval == "profile":
        raise ValueError("interval='profile' trusts the model, so it cannot go with cov='robust'.")
    if robust and firth:
        raise ValueError("cov='robust' is not defined for firth=True. Use cov='model'.")


def _fitted_problem(model: LinearModel, fit: Inputs) -> tuple[LinearProblem, Vector]:
    """The model's problem on this data, without its bounds, and the model's x in it."""
    if model._count_parts() > 1:
        raise ValueError(
            "summary needs one likelihood, which 'ovr' and 'ovo' lack. Use 'multinomial'."
        )
    if "result_" not in vars(model):
        raise ValueError("summary needs the minimum that fit finds; partial_fit only nears it.")
    alpha, l1_ratio = model._strength()
    backend = copy(model)._load(fit, alpha > 0)
    if backend.loss.slopes:
        name = backend.loss.name
        raise ValueError(f"summary needs curvature, which loss={name!r} lacks. Use a bootstrap.")
    x = model._coefficients()[:, int(not backend.intercept) :]
    if x.shape != (backend.outputs, backend.width):
        raise _other_data("has other columns or classes")
    fitted = model._problem(backend, alpha, l1_ratio)
    if fitted.penalty.is_sparse:
        raise ValueError(
            "summary is invalid under an L1 penalty, which chose the columns from the same data. "
            "Refit the chosen columns on other rows, with alpha=0."
        )
    if len(held := fitted.columns_of(fitted.penalty.active(x.ravel()))):
        raise ValueError(
            f"summary is invalid where a bound holds a weight, as for "
            f"{backend.schema.listed(held)}. Refit with that part as an offset."
        )
    problem = LinearProblem(backend, Penalty(fitted.penalty.ridge)).recentred()
    return problem, problem.from_user(x.ravel())


def _other_data(how: str) -> ValueError:
    return ValueError(
        f"summary needs the data that the model was fitted on, but this {how}. Pass the same X, y, "
        "sample_weight and offset as to fit, and change no parameter in between."
    )


def _check_same_data(model: LinearModel, objective: Problem, x: Vector) -> Vector:
    """The objective's value is the data's fingerprint. Returns its gradient."""
    (_, value, gradient), fitted = objective.at(x), model.result_.value
    noise = RESOLUTIONS * objective.resolution()
    allowed = kernels.value_noise * abs(fitted) + np.sqrt(noise * abs(fitted)) + noise
    if not abs(value - fitted) <= allowed:
        if not np.isfinite(value):
            objective.check_values()
        raise _other_data(f"gives the objective {value:.12g} in place of {fitted:.12g}")
    return gradient


def _warn_of_bias(estimates: Estimates, gradient: Vector) -> None:
    if estimates.problem.penalty.ridge.any():
        warn(
            "The fit was penalised, so its estimates are shrunk towards zero, and its tests and "
            "intervals are not exact. For inference, fit with alpha=0 or firth=True."
        )
    decrement = kernels.dot(gradient, estimates.inverse.solve(gradient))
    if decrement > FAR**2 * estimates.dispersion + RESOLUTIONS * estimates.problem.resolution():
        warn(
            "The fit stopped well short of its minimum. Refit with a smaller tol or more max_iter."
        )


def _group_numbers(groups: Any, n_rows: int) -> Indices:
    labels = _checks.one_per_row("groups", _checks.unmasked("groups", groups), n_rows)
    try:
        if (missing := labels != labels).any():
            raise ValueError(f"groups has a missing value at row {missing.argmax()}.")
        return np.unique(labels, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"groups must hold labels of one kind, none missing: {error}") from error


def _covariance(estimates: Estimates, cov: str, groups: Any) -> tuple[Matrix, str]:
    if groups is not None:
        numbers = _group_numbers(groups, estimates.backend.n_rows)
        return estimates.clustered_covariance(numbers), "clustered"
    if cov == "robust":
        return estimates.robust_covariance(), "robust"
    return estimates.model_covariance(), "model-based"


def _table(
    model: LinearModel,
    estimates: Estimates,
    objective: Problem,
    cov: str,
    groups: Any,
    level: float,
    interval: str,
) -> Summary:
    backend, quadratic = estimates.backend, estimates.problem.quadratic
    names = ["intercept"] * backend.intercept + model._column_names()
    shape = (backend.outputs - 1, backend.width) if backend.outputs > 1 else (backend.width,)
    covariance, errors = _covariance(estimates, cov, groups)
    if (unknown := estimates.undetermined()).any():
        covariance[unknown] = covariance[:, unknown] = np.nan
        columns = np.flatnonzero(unknown.reshape(-1, backend.width)[:, backend.intercept :].any(0))
        warn(
            f"The data does not determine the coefficients of {backend.schema.listed(columns)}, so "
            "their errors are NaN. Drop constant and linearly dependent columns.",
            CollinearityWarning,
        )
    blocks = model._coefficients()[:, int(not backend.intercept) :]
    coef = (blocks[1:] - blocks[0] if backend.outputs > 1 else blocks).ravel()
    std_err = np.sqrt(np.maximum(covariance.diagonal(), 0))

    n, k = estimates.n_obs, estimates.n_parameters
    df = n - k if quadratic and cov == "model" else np.inf
    critical = -float(
        special.ndtri((1 - level) / 2) if df == np.inf else special.stdtrit(df, (1 - level) / 2)
    )
    if interval == "profile" and not quadratic:  # for least squares the two kinds are the same
        distances = estimates.profile_distances(objective, critical, ~unknown)
    else:
        distances = np.outer(std_err, [-critical, critical])
    lower_tail = -np.abs(coef / std_err)
    p_value = 2 * (special.ndtr(lower_tail) if df == np.inf else special.stdtr(df, lower_tail))

    null_loss, tested = estimates.null_loss(), k - backend.intercept * max(backend.outputs - 1, 1)
    gain = np.float64(2 * max(null_loss - estimates.loss, 0))
    if quadratic:
        lr_p_value = special.fdtrc(tested, n - k, gain / tested / estimates.dispersion)
    else:
        lr_p_value = special.chdtrc(tested, gain)
    loglik = backend.loss.log_likelihood(estimates.loss, n)
    classes = None if quadratic else vars(model)["classes_"].tolist()
    return Summary(
        names=names,
        coef=coef.reshape(shape),
        std_err=std_err.reshape(shape),
        statistic=(coef / std_err).reshape(shape),
        p_value=p_value.reshape(shape),
        conf_int=(coef[:, None] + distances).reshape(*shape, 2),
        cov=covariance,
        level=level,
        loglik=loglik,
        null_loglik=backend.loss.log_likelihood(null_loss, n),
        lr_p_value=float(lr_p_value),
        aic=2 * k - 2 * loglik,
        bic=float(np.log(n) * k - 2 * loglik),
        n_obs=n,
        df_resid=df,
        classes=classes,
        method=f"{_title(objective, classes)}; {errors} errors; {INTERVALS[interval]} intervals",
        has_intercept=backend.intercept,
    )


def _title(objective: Problem, classes: list[Any] | None) -> str:
    if classes is None:
        return "Least squares"
    kind = "Firth's logistic" if isinstance(objective, FirthProblem) else "Logistic"
    second = repr(classes[1]) if len(classes) == 2 else "each class"
    return f"{kind} regression of {second} against {classes[0]!r}"


class SummaryMixin:
    def summary(
        self: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        cov: str = "model",
        groups: Any = None,
        level: float = 0.95,
        interval: str = "wald",
    ) -> Summary:
        """Standard errors, tests and confidence intervals.

        A penalised fit warns that its estimates are shrunk. L1, bounds that hold a weight and
        separated classes are refused: the numbers would be invalid.

        Parameters
        ----------
        X, y, sample_weight, offset
            What `fit` was given; a model keeps none of it. Weights count as repeated rows.
        cov : {"model", "robust"}
            The inverse information, or the sandwich (HC0), which holds if the model is wrong.
        groups : array_like of shape (n_rows,), optional
            Clusters for robust errors: rows of one group may depend on each other.
        level : float
            The confidence of the intervals.
        interval : {"wald", "profile"}
            Profile-likelihood intervals take longer, and are better with few rows.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import fastgd as fg
        >>> X, y = [[0]] * 4 + [[1]] * 4, [1, 0, 0, 0, 1, 1, 1, 0]
        >>> fg.LogisticRegression(alpha=0).fit(X, y).summary(X, y).std_err.round(4)
        array([1.1547, 1.633 ])
        """
        if groups is not None:
            backend_for(X).require_rows("groups")
        return summarise(self, Inputs(X, y, sample_weight, offset), cov, groups, level, interval)
