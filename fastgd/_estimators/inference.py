"""`summary`: checks that inference is valid for a model and some data."""

import warnings
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._backends import backend_for
from .._backends.base import Backend
from .._data.labels import Labels, class_factors
from .._data.per_row import Inputs, paired
from .._inference.absorb import eliminated
from .._inference.estimates import RESOLUTIONS
from .._inference.limit import at_the_limit
from .._inference.options import Options
from .._inference.report import Fit, Report
from .._inference.summary import Summary
from .._inference.weights import Weights
from .._kernels import kernels
from .._penalties import make_penalty
from .._problem.base import Problem
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.driver import no_minimum
from .._types import Matrix, Vector

LinearModel: TypeAlias = Any  # whose module imports this one


@np.errstate(divide="ignore", invalid="ignore", under="ignore")  # a perfect fit
def report_of(
    model: LinearModel,
    inputs: Inputs,
    options: Options,
    labels: list[Any] | None = None,
    is_quiet: bool = False,
) -> Report:
    """If y holds class numbers, `labels` has their names. A second report `is_quiet`."""
    check_is_fitted(model, "coef_")
    firth = bool(getattr(model, "firth", False))
    options.check(firth)
    if "result_" not in vars(model):
        raise ValueError("summary needs the minimum that fit finds; partial_fit only nears it.")
    twin = copy(model)
    problem, coef = _fitted_problem(model, twin, inputs)
    options.check_model(problem.backend)
    x, objective = problem.from_user(coef.ravel()), FirthProblem(problem) if firth else problem
    _check_same_data(model, objective, x)
    weights, absorbed = _weights(twin, inputs, problem.backend, options.weight_kind), None
    if options.absorb is not None:
        problem, x, absorbed = eliminated(problem, x, options.absorb)
        objective, coef = problem, x[None]
    if not (firth or model.result_.converged) and (why := no_minimum(problem, x, True)):
        if not problem.backend.has_rows or (limit := at_the_limit(problem, x)) is None:
            raise ValueError(f"summary needs a fit that has a minimum. {why.message}")
        objective, x = limit
        coef = problem.blocks(problem.to_user(x))
    classes = _fitted_classes(twin)
    if labels is not None:
        classes = labels if classes is None else [labels[k] for k in classes]
    estimated, is_infinite = not model._has_fixed_loss(), model._has_infinite_df
    fit = Fit(problem, objective, x, coef, weights, classes, estimated, absorbed, is_infinite)
    if not is_quiet:
        return Report(fit, options)
    with warnings.catch_warnings(action="ignore"):
        return Report(fit, options)


def _fitted_problem(
    model: LinearModel, twin: LinearModel, inputs: Inputs
) -> tuple[LinearProblem, Matrix]:
    """The model's problem on this data, without its bounds, and its coefficients.

    `twin` is a copy of the model, which reads the data.
    """
    if isinstance(model.result_, list):
        raise ValueError(
            "summary needs one likelihood, but this is several models. Fit each target alone, or "
            "for classes use multi_class='multinomial'."
        )
    alpha, l1_ratio = model._strength()
    backend = twin._load(inputs, alpha > 0, model._baselines)
    x = model._fitted_x(backend)
    if getattr(model, "_fitted_classes", None) is not None:  # coef_ may have other classes too
        x = model.result_.x.reshape(-1, x.shape[1])
    if x.shape != (backend.outputs, backend.width):
        raise _other_data("has other columns or classes")
    fitted = model._problem(backend, alpha, l1_ratio)
    if backend.loss.slopes and not model.result_.converged:
        raise ValueError(f"summary needs a quantile's exact minimum. {model.result_.message}")
    if fitted.penalty.is_sparse:
        raise ValueError(
            "summary is invalid under an L1 penalty, which chose the columns from the same data. "
            "Refit the chosen columns on other rows, with alpha=0."
        )
    is_fixed = model._per_column().is_held(backend)
    if len(held := fitted.columns_of(fitted.penalty.active(x.ravel()) & ~is_fixed)):
        raise ValueError(
            f"summary is invalid where a bound holds a weight, as for "
            f"{backend.schema.listed(held)}. Refit with that part as an offset."
        )
    room = np.where(is_fixed, 0, np.inf)
    box = (-room, room) if is_fixed.any() else (None, None)
    penalty = make_penalty(fitted.penalty.ridge * ~is_fixed, None, *box)
    return LinearProblem(backend, penalty).recentred(), x


def _fitted_classes(twin: LinearModel) -> list[Any] | None:
    classes, kept = getattr(twin, "classes_", None), getattr(twin, "_fitted_classes", None)
    if classes is None:
        return None
    return (classes[kept] if kept is not None and len(kept) == len(classes) else classes).tolist()


def _weights(twin: LinearModel, inputs: Inputs, backend: Backend, kind: str) -> Weights:
    if (class_weight := getattr(twin, "class_weight", None)) is None:
        return Weights.of(kind, backend, None)
    plain = copy(twin).set_params(class_weight=None)
    rows = plain._load(inputs, twin._strength()[0] > 0, twin._baselines)
    classes = np.array(_fitted_classes(plain))
    totals = rows.total("classes", lambda part: Labels(classes, *part.targets).totals())
    factors = class_factors(class_weight, classes, totals)
    return Weights.of(kind, rows, factors[factors > 0])


def _other_data(how: str) -> ValueError:
    return ValueError(
        f"summary needs the data that the model was fitted on, but this {how}. Pass the same X, y, "
        "sample_weight and offset as to fit, and change no parameter in between."
    )


def _check_same_data(model: LinearModel, objective: Problem, x: Vector) -> None:
    """The objective's value is the data's fingerprint."""
    value, fitted = objective.at(x).value, model.result_.value
    noise = RESOLUTIONS * objective.resolution()
    allowed = kernels.value_noise * abs(fitted) + np.sqrt(noise * abs(fitted)) + noise
    if not abs(value - fitted) <= allowed:
        if not np.isfinite(value):
            objective.check_values()
        raise _other_data(f"gives the objective {value:.12g} in place of {fitted:.12g}")


class SummaryMixin:
    _has_infinite_df = False  # under z tests, as a summary's `df_resid`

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
        weight_kind: str = "frequency",
        dispersion: str | None = None,
        reference: Any = None,
        absorb: str | None = None,
    ) -> Summary:
        """Standard errors, tests and confidence intervals.

        A penalised fit warns that its estimates are shrunk. L1 and bounds that hold a weight are
        refused, since the numbers would be invalid. An infinite coefficient gets NaN for its error.

        Parameters
        ----------
        X, y, sample_weight, offset
            What `fit` was given; a model keeps none of it.
        cov : {"model", "robust", "HC1", "HC3"}
            The inverse information, or a sandwich, which holds if the model is wrong. "robust" is
            HC0, and the other two correct it for few rows.
        groups : array_like of shape (n_rows,) or (n_rows, 2), optional
            Clusters for robust errors: rows of one group may depend on each other.
        level : float
            The confidence of the intervals.
        interval : {"wald", "profile"}
            Profile-likelihood intervals and tests take longer, and are better with few rows.
        weight_kind : {"frequency", "precision", "sampling"}
            The weights are repeated rows, inverse variances, or a survey's weights.
        dispersion : {None, "pearson"}
            The family's own, or Pearson's estimate for quasi-Poisson and quasi-binomial errors.
        reference : label, optional
            The class that the others are compared with. By default, the first.
        absorb : str, optional
            A categorical column of X, whose levels are left out of the table and of the Hessian.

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
        inputs = paired(X, y, sample_weight, offset, groups=groups)
        options = Options(cov, groups, level, interval, weight_kind, dispersion, reference, absorb)
        return report_of(self, inputs, options).summary()
