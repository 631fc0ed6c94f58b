"""From a minimum to its `Summary`."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._losses import NegativeBinomial
from .._losses.ordinal import Ordinal
from .._problem.base import Problem
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._types import Mask, Matrix, Vector
from .._warnings import CollinearityWarning, SeparationWarning, warn
from .absorb import Absorbed
from .errors import Errors, clustered, model_based, robust
from .estimates import Estimates, constant_weights, least_loss, log_density, null_loss
from .hypotheses import Test, critical_value, two_sided, wald
from .options import INTERVALS, Options
from .profile import Profile, descend
from .summary import Summary
from .terms import terms_of
from .weights import Weights


class Fit(NamedTuple):
    problem: LinearProblem
    objective: Problem  # that was minimised: `problem`, Firth's form of it, or its limit
    x: Vector
    coef: Matrix  # x in the user's coordinates, a row for each output
    weights: Weights
    classes: list[Any] | None
    more_parameters: int  # of the loss, which were estimated too
    absorbed: Absorbed | None
    has_infinite_df: bool  # as `df_resid`, under z tests


class Report:
    def __init__(self, fit: Fit, options: Options) -> None:
        self.fit, self.options, self.backend = fit, options, fit.problem.backend
        self.is_firth = isinstance(fit.objective, FirthProblem)
        smooth = fit.objective if isinstance(fit.objective, LinearProblem) else fit.problem
        self.classes, order = _with_reference_first(fit, options.reference)
        self.estimates = Estimates(smooth, fit.x, fit.weights.n_obs, order)
        self.n_obs, self.n_parameters = fit.weights.n_obs, self.estimates.n_parameters
        self.is_separated = smooth is not fit.problem
        if self.is_separated:  # an infinite coefficient counts too
            self.n_parameters = Estimates(fit.problem, 0 * fit.x).n_parameters
        self.n_parameters += fit.absorbed.n_levels if fit.absorbed else 0
        self.df_resid = fit.weights.n_residuals - self.n_parameters
        self.has_dispersion = options.has_dispersion(self.backend.loss)
        self.coef = self.estimates.contrasts(fit.coef).ravel()
        if isinstance(self.backend.loss, Ordinal):
            origin = np.bincount(self._thresholds, self.backend.loss.origin, len(self.coef))
            self.coef = self.coef + origin
        self.is_sandwich = options.is_robust or fit.weights.class_factors is not None
        self.is_sandwich |= not self.backend.loss.has_likelihood
        self.notes = []  # for the header
        if fit.absorbed:
            self.notes.append(f"absorbed: {fit.absorbed.n_levels:,} levels of {fit.absorbed.name}")
        self._check()
        self.dispersion = self.estimates.dispersion(self.df_resid, self.has_dispersion)
        self._warn_of_bias()
        self.errors, self.df, self.spread, notes = self._errors()
        self.notes += notes
        self.unknown = self._unknown()

    @property
    def _thresholds(self) -> list[int]:
        """Their entries, in an ordinal model."""
        return [0, *range(self.backend.width - self.backend.extras, self.backend.width)]

    def _check(self) -> None:
        options, is_quantile = self.options, bool(self.backend.loss.slopes)
        corrects = options.cov == "HC1" or options.weight_kind == "sampling" or is_quantile
        count = self.fit.weights.n_residuals if self.has_dispersion or corrects else self.n_obs
        needs_residuals = self.has_dispersion or corrects or options.groups is not None
        if needs_residuals and count <= self.n_parameters:
            raise ValueError(
                f"summary needs more observations than the {self.n_parameters:.0f} coefficients, "
                f"but has {count:g}. Weights count as repeated rows: do not scale them down, or "
                "give their weight_kind."
            )
        if self.is_sandwich and self.options.interval == "profile":
            raise ValueError(
                "interval='profile' needs a likelihood, which a fit with class_weight, or with "
                "the quantile, Huber or hinge loss, lacks. Use interval='wald'."
            )

    def _warn_of_bias(self) -> None:
        if self.fit.problem.penalty.ridge.any():
            warn(
                "The fit was penalised, so its estimates are shrunk towards zero, and its tests "
                "and intervals are not exact. For inference, fit with alpha=0 or firth=True."
            )
        estimates = self.estimates
        gradient = (self.fit.objective.at(self.fit.x) if self.is_firth else estimates).gradient
        scale = self.dispersion * (1 if self.has_dispersion else self.fit.weights.scale)
        scale = scale if self.backend.loss.has_likelihood else 2 * estimates.loss / self.n_obs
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

    def _errors(self) -> Errors:
        estimates, options, fit = self.estimates, self.options, self.fit
        if not self.is_sandwich or estimates.is_exact:
            df = self.df_resid if self.has_dispersion else np.inf
            return model_based(estimates, options, self.dispersion, df)
        x = estimates.x if self.is_short or self.is_firth else estimates.polished
        if options.groups is not None:
            return clustered(estimates, x, options, fit.weights, self.n_parameters)
        return robust(estimates, x, options, fit.weights, self.df_resid, fit.absorbed)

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
        critical, statistic = critical_value(self.options.level, self.df), self.coef / std_err
        distances, estimates = np.outer(std_err, [-critical, critical]), self.estimates
        # For least squares the two kinds are the same.
        if self.options.interval == "profile" and not self.fit.problem.quadratic:
            contrasts = estimates.reported(np.eye(len(estimates.x))).T.copy()
            scale, solve = np.sqrt(self.dispersion), estimates.inverse.solve
            for j in np.flatnonzero(~self.unknown & (std_err > 0)):
                profile = Profile(self.fit.objective, estimates.x, solve, contrasts[j])
                distances[j] = [profile.distance(side * critical * scale) for side in (-1, 1)]
                statistic[j] = profile.statistic(-self.coef[j]) / scale
        return two_sided(statistic, self.df) * (np.nan if estimates.is_exact else 1), distances

    @cached_property
    def constant(self) -> Vector | None:
        return None if self.fit.absorbed else constant_weights(self.fit.problem)

    @cached_property
    def null_loss(self) -> float:
        if self.fit.absorbed:
            return null_loss(self.fit.absorbed.whole)
        return null_loss(self.backend, self.constant is not None)

    def _overall_test(self) -> Test:
        """That the scores are the same in every row."""
        contrasts = max(self.backend.outputs - 1, 1)
        has_constant = self.constant is not None or self.fit.absorbed is not None
        df = self.n_parameters - contrasts * has_constant - self.backend.extras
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
        loss, classes = self.backend.loss, self.classes
        if isinstance(loss, NegativeBinomial):
            return f"{loss.title} with theta {loss.theta:.7g}"
        if classes is None or loss.has_thresholds:
            return loss.title
        second = repr(classes[1]) if len(classes) == 2 else "each class"
        kind = "Firth's logistic regression" if self.is_firth else loss.title
        return f"{kind} of {second} against {classes[0]!r}"

    def _layout(self) -> tuple[list[str], np.ndarray]:
        """The names of a class's coefficients, and the entries in the order of the table."""
        backend, entries = self.backend, np.arange(len(self.coef))
        if backend.loss.has_thresholds:
            cuts = [f"{below}|{above}" for below, above in pairwise(self.classes or [])]
            order = np.append(np.delete(entries, self._thresholds), self._thresholds)
            return backend.schema.model_names + cuts, order
        names = ["intercept"] * backend.intercept + backend.schema.model_names
        return names, entries.reshape(-1, backend.width) if backend.outputs > 1 else entries

    def _log_likelihood(self, value: float) -> float:
        """At this summed loss."""
        weights, loss = self.fit.weights, self.backend.loss
        if weights.kind == "sampling" or (self.has_dispersion and not loss.has_dispersion):
            return np.nan
        if weights.kind == "precision" and loss.is_quadratic:
            return loss.log_likelihood(value, weights.n_rows) + weights.log_sum / 2
        return self.density + loss.log_likelihood(value, weights.total)

    @cached_property
    def density(self) -> float:
        return log_density(self.backend)

    @np.errstate(divide="ignore", invalid="ignore", under="ignore")
    def summary(self) -> Summary:
        backend, loss, coef, n = self.backend, self.backend.loss, self.coef, self.n_obs
        covariance = self.spread.root.T @ self.spread.root
        covariance[self.unknown] = covariance[:, self.unknown] = np.nan
        std_err, (names, order) = np.sqrt(covariance.diagonal()), self._layout()
        p_value, distances = self._tests(std_err)
        least, loglik = least_loss(backend), self._log_likelihood(self.estimates.loss)
        scale, has_intercept = self.fit.weights.scale, backend.intercept and not loss.has_thresholds
        is_z = self.df == np.inf and not self.fit.has_infinite_df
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
            null_loglik=self._log_likelihood(self.null_loss),
            lr_p_value=self._overall_test().p_value,
            aic=2 * k - 2 * loglik,
            bic=float(np.log(n) * k - 2 * loglik),
            n_obs=n,
            df_resid=self.df_resid if is_z else self.df,
            classes=self.classes,
            method="; ".join(parts) + str(self.fit.weights),
            has_intercept=has_intercept,
            deviance=2 * (self.estimates.loss - least) / scale,
            null_deviance=2 * (self.null_loss - least) / scale,
            dispersion=self.dispersion / (scale if self.has_dispersion else 1),
            n_rows=self.fit.weights.n_rows,
            _ratio=loss.ratio or "",
            _df=self.df,
            _root=self.spread.root[:, order.ravel()],
            _terms=terms_of(backend.schema),
            _notes=tuple(self.notes),
        )


def _with_reference_first(fit: Fit, reference: Any) -> tuple[list[Any] | None, list[int] | None]:
    """The classes, and their places among the fit's if that order has changed."""
    classes = fit.classes
    if reference is None:
        return classes, None
    if classes is None or fit.problem.backend.loss.has_thresholds:
        raise ValueError("reference names a class, so it needs classes that have no order.")
    if reference not in classes:
        raise ValueError(f"reference={reference!r} is none of the classes {classes}.")
    order = sorted(range(len(classes)), key=lambda k: classes[k] != reference)
    return [classes[k] for k in order], order if order[0] else None
