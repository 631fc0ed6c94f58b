"""From a minimum to its `Summary`."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .. import _checks
from .._data import per_row
from .._losses import Logistic, NegativeBinomial
from .._losses.ordinal import Ordinal
from .._problem.base import Problem
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._types import Mask, Matrix, Vector
from .._warnings import CollinearityWarning, SeparationWarning, warn
from . import sandwich
from .estimates import Estimates, constant_weights, least_loss, log_density, null_loss
from .hypotheses import Test, wald
from .profile import Profile, descend
from .summary import Summary
from .weights import Weights

INTERVALS = {"wald": "Wald intervals", "profile": "profile-likelihood intervals and tests"}
FEW_GROUPS = 10


class Options(NamedTuple):
    cov: str
    groups: Any
    level: float
    interval: str

    def check(self, firth: bool) -> None:
        robust = _checks.choice("cov", self.cov, ("model", "robust")) == "robust"
        _checks.choice("interval", self.interval, INTERVALS)
        if _checks.number("level", self.level, 0, 1) in (0, 1):
            raise ValueError(
                f"level must lie strictly between 0 and 1, such as 0.95; got {self.level}."
            )
        if self.groups is not None and not robust:
            raise ValueError("groups gives clustered errors, which need cov='robust'.")
        if robust and self.interval == "profile":
            raise ValueError(
                "interval='profile' trusts the model, so it cannot go with cov='robust'."
            )
        if robust and firth:
            raise ValueError("cov='robust' is not defined for firth=True. Use cov='model'.")


class Fit(NamedTuple):
    problem: LinearProblem
    objective: Problem  # that was minimised: `problem`, Firth's form of it, or its limit
    x: Vector
    coef: Matrix  # x in the user's coordinates, a row for each output
    weights: Weights
    names: list[str]  # of the columns
    classes: list[Any] | None
    more_parameters: int  # of the loss, which were estimated too


class Report:
    def __init__(self, fit: Fit, options: Options) -> None:
        self.fit, self.options, self.backend = fit, options, fit.problem.backend
        self.is_firth = isinstance(fit.objective, FirthProblem)
        smooth = fit.objective if isinstance(fit.objective, LinearProblem) else fit.problem
        self.estimates, self.is_separated = Estimates(smooth, fit.x), smooth is not fit.problem
        self.n_obs, self.n_parameters = fit.weights.n_obs, self.estimates.n_parameters
        if self.is_separated:  # an infinite coefficient counts too
            self.n_parameters = Estimates(fit.problem, 0 * fit.x).n_parameters
        self.coef = self.backend.loss.reported(fit.coef).ravel()
        if isinstance(self.backend.loss, Ordinal):
            self.coef = self.coef + np.bincount(
                self._thresholds, self.backend.loss.origin, len(self.coef)
            )
        self.is_sandwich = options.cov != "model" or fit.weights.class_factors is not None
        self.is_sandwich |= not self.backend.loss.has_likelihood
        self._check()
        self.dispersion = self.estimates.dispersion(self.n_obs - self.n_parameters)
        self._warn_of_bias()
        self.errors, self.df, self.spread = self._spread()
        self.unknown = self._unknown()

    @property
    def _thresholds(self) -> list[int]:
        """Their entries, in an ordinal model."""
        return [0, *range(self.backend.width - self.backend.extras, self.backend.width)]

    def _check(self) -> None:
        needs_residuals = self.backend.loss.has_dispersion or self.options.groups is not None
        if needs_residuals and self.n_obs <= self.n_parameters:
            raise ValueError(
                f"summary needs more observations than the {self.n_parameters:.0f} coefficients, "
                f"but has {self.n_obs:g}. Weights count as repeated rows: do not scale them down."
            )
        if self.is_sandwich and self.options.interval == "profile":
            raise ValueError(
                "interval='profile' needs a likelihood, which a fit with class_weight, Huber's "
                "loss or the hinge loss lacks. Use interval='wald'."
            )

    def _warn_of_bias(self) -> None:
        if self.fit.problem.penalty.ridge.any():
            warn(
                "The fit was penalised, so its estimates are shrunk towards zero, and its tests "
                "and intervals are not exact. For inference, fit with alpha=0 or firth=True."
            )
        estimates = self.estimates
        gradient = (
            self.fit.objective.at(self.fit.x).gradient if self.is_firth else estimates.gradient
        )
        scale = (
            self.dispersion if self.backend.loss.has_likelihood else 2 * estimates.loss / self.n_obs
        )
        self.is_short = not estimates.is_exact and estimates.is_short(gradient, scale)
        if self.is_short:
            warn(
                "The fit stopped well short of its minimum. Refit with a smaller tol or more "
                "max_iter."
            )
        if estimates.is_exact:
            warn(
                "The model fits y exactly, so its errors are only those of rounding, and its tests "
                "are NaN. Check that y is not constant, and that X does not give it away."
            )

    def _spread(self) -> tuple[str, float, sandwich.Spread]:
        """The kind of errors, the degrees of freedom of their tests, and the covariance."""
        estimates, weights, is_quadratic = (
            self.estimates,
            self.fit.weights,
            self.fit.problem.quadratic,
        )
        if not self.is_sandwich or estimates.is_exact:
            root = np.sqrt(self.dispersion) * estimates.reported(estimates.root)
            df = self.n_obs - self.n_parameters if self.backend.loss.has_dispersion else np.inf
            return "model-based", df, sandwich.Spread(root, np.zeros(root.shape[1], bool))
        x = estimates.x if self.is_short or self.is_firth else estimates.polished
        if self.options.groups is None:
            return "robust", np.inf, sandwich.robust(estimates, x, weights)
        groups = per_row.groups(self.options.groups, self.backend.n_rows)[1]
        count = int(np.count_nonzero(np.bincount(groups, self.backend.targets[1])))
        if count < 2:
            raise ValueError("groups has a single group: clustered errors need at least 2.")
        if count < FEW_GROUPS and not is_quadratic:
            warn(
                f"With only {count} groups, clustered errors tend to be too small. Use finer "
                "groups, or a bootstrap over the groups."
            )
        df = count - 1.0 if is_quadratic else np.inf
        return "clustered", df, sandwich.clustered(estimates, x, weights, groups, count)

    def _listed(self, entries: Mask) -> str:
        weights = entries.reshape(-1, self.backend.width)[:, self.backend.intercept :]
        columns = np.flatnonzero(weights.any(axis=0))
        return self.backend.schema.listed(columns) if len(columns) else "the intercept"

    def _unknown(self) -> Mask:
        """The coefficients that have no error."""
        unknown = self.estimates.undetermined()
        if unknown.any() and self.is_separated:
            warn(
                f"The coefficients of {self._listed(unknown)} are infinite or not determined, so "
                "their errors are NaN. The others are right. To make all finite, use firth=True.",
                SeparationWarning,
            )
        elif unknown.any():
            warn(
                f"The data does not determine the coefficients of {self._listed(unknown)}, so "
                "their errors are NaN. Drop constant and linearly dependent columns.",
                CollinearityWarning,
            )
        if (unmeasured := self.spread.unmeasured & ~unknown).any():
            warn(
                f"The coefficients of {self._listed(unmeasured)} rest on a single row or group, "
                f"which shows no spread, so their {self.errors} errors are NaN. Merge rare levels, "
                "or use cov='model'."
            )
        return unknown | unmeasured

    def _tests(self, std_err: Vector) -> tuple[Vector, Matrix]:
        """Each coefficient's p-value, and the distances to the ends of its interval."""
        df, tail, statistic = self.df, (1 - self.options.level) / 2, np.abs(self.coef / std_err)
        critical = -float(special.ndtri(tail) if df == np.inf else special.stdtrit(df, tail))
        distances, estimates = np.outer(std_err, [-critical, critical]), self.estimates
        # For least squares the two kinds are the same.
        if self.options.interval == "profile" and not self.fit.problem.quadratic:
            contrasts = estimates.reported(np.eye(len(estimates.x))).T.copy()
            scale = np.sqrt(self.dispersion)
            for j in np.flatnonzero(~self.unknown & (std_err > 0)):
                profile = Profile(
                    self.fit.objective, estimates.x, estimates.inverse.solve, contrasts[j]
                )
                distances[j] = (
                    profile.distance(-critical * scale),
                    profile.distance(critical * scale),
                )
                statistic[j] = profile.statistic(-self.coef[j]) / scale
        p_value = 2 * (special.ndtr(-statistic) if df == np.inf else special.stdtr(df, -statistic))
        return p_value * (np.nan if estimates.is_exact else 1), distances

    @cached_property
    def constant(self) -> Vector | None:
        return constant_weights(self.fit.problem)

    @cached_property
    def null_loss(self) -> float:
        return null_loss(self.backend, self.constant is not None)

    def _overall_test(self) -> Test:
        """That the scores are the same in every row."""
        contrasts = max(self.backend.outputs - 1, 1)
        df = self.n_parameters - contrasts * (self.constant is not None) - self.backend.extras
        if self.estimates.is_exact:
            return Test.of(np.nan, df, self.df)
        if self.is_sandwich:
            return self._overall_wald_test()
        gain = self._firths_gain() if self.is_firth else self.null_loss - self.estimates.loss
        return Test.of(2 * max(gain, 0) / self.dispersion, df, self.df)

    def _overall_wald_test(self) -> Test:
        rows = np.vstack([self.coef, self.spread.root])
        rows, tested = rows.reshape(len(rows), -1, self.backend.width), ~self.unknown
        tested &= self.spread.root.any(axis=0)
        tested[self._thresholds[1:]] = False
        if (constant := self.constant) is not None:  # take away the part that is a constant
            pivot = np.abs(constant).argmax()
            rows = rows - rows[..., [pivot]] * constant / constant[pivot]
            tested[pivot :: self.backend.width] = False
        rows = rows.reshape(len(rows), -1)[:, tested]
        return wald(rows[0], rows[1:], self.df)

    def _firths_gain(self) -> float:
        """The null model keeps the whole model's penalty, as in Heinze and Schemper (2002)."""
        objective, constant = self.fit.objective, self.constant
        start = 0 * self.fit.x
        if constant is not None:
            curvature = constant @ objective.hessian(start) @ constant
            start = descend(objective, start, lambda g: constant * (constant @ g) / curvature).x
        return objective.value(start) - objective.value(self.fit.x)

    def _title(self) -> str:
        loss, classes = self.backend.loss, self.fit.classes
        if isinstance(loss, NegativeBinomial):
            return f"{loss.title} with theta {loss.theta:.7g}"
        if classes is None or isinstance(loss, Ordinal):
            return loss.title
        kind = "Logistic regression" if isinstance(loss, Logistic) else loss.title
        second = repr(classes[1]) if len(classes) == 2 else "each class"
        kind = "Firth's logistic regression" if self.is_firth else kind
        return f"{kind} of {second} against {classes[0]!r}"

    def _layout(self) -> tuple[list[str], np.ndarray]:
        """The names of a class's coefficients, and the entries in the order of the table."""
        backend, entries = self.backend, np.arange(len(self.coef))
        if isinstance(backend.loss, Ordinal):
            cuts = [f"{below}|{above}" for below, above in pairwise(self.fit.classes or [])]
            return self.fit.names + cuts, np.append(
                np.delete(entries, self._thresholds), self._thresholds
            )
        names = ["intercept"] * backend.intercept + self.fit.names
        return names, entries.reshape(-1, backend.width) if backend.outputs > 1 else entries

    def summary(self) -> Summary:
        backend, loss, coef, n = self.backend, self.backend.loss, self.coef, self.n_obs
        covariance = self.spread.root.T @ self.spread.root
        covariance[self.unknown] = covariance[:, self.unknown] = np.nan
        std_err, (names, order) = np.sqrt(covariance.diagonal()), self._layout()
        p_value, distances = self._tests(std_err)
        least, density = least_loss(backend), log_density(backend)
        loglik = density + loss.log_likelihood(self.estimates.loss, n)
        # A dispersion counts, as in R. That of least squares does not, as in statsmodels.
        k = self.n_parameters + self.fit.more_parameters
        k += loss.has_dispersion and not loss.is_quadratic
        parts = self._title(), f"{self.errors} errors", INTERVALS[self.options.interval]
        return Summary(
            names=names,
            coef=coef[order],
            std_err=std_err[order],
            statistic=np.where(np.isnan(p_value), np.nan, coef / std_err)[order],
            p_value=p_value[order],
            conf_int=(coef[:, None] + distances)[order],
            cov=covariance[np.ix_(order.ravel(), order.ravel())],
            level=self.options.level,
            loglik=loglik,
            null_loglik=density + loss.log_likelihood(self.null_loss, n),
            lr_p_value=self._overall_test().p_value,
            aic=2 * k - 2 * loglik,
            bic=float(np.log(n) * k - 2 * loglik),
            n_obs=n,
            df_resid=self.df,
            classes=self.fit.classes,
            method="; ".join(parts) + str(self.fit.weights),
            has_intercept=backend.intercept and not isinstance(loss, Ordinal),
            deviance=2 * (self.estimates.loss - least),
            null_deviance=2 * (self.null_loss - least),
            dispersion=self.dispersion,
            _ratio=loss.ratio or "",
        )
