"""From a minimum to its `Summary`."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._backends.rows import RowsBackend
from .._design.terms.numbers import Number
from .._fitting.outer import solve_one
from .._losses import Logistic, NegativeBinomial
from .._losses.ordinal import Ordinal
from .._problem.prepare import PerColumn
from .._solvers.base import Goal
from .._solvers.strategies.auto import Auto
from .._types import Mask, Matrix, Vector
from .._warnings import CollinearityWarning, Finding, SeparationWarning
from . import estimates as sums
from .errors import clustered, model_based, robust
from .estimates import NULL_TOL, Estimates
from .headings import headings
from .hypotheses import Test, critical_value, two_sided, wald
from .minimum import Minimum
from .options import INTERVALS, Options
from .profile import Profile, descend
from .summary import Summary

LEAST_INSIDE, FAR_OUTSIDE, MOST_FAR = 0.5, 1000, 0.2  # shares of the rows, and times Huber's delta
FEW_ROWS = 30  # of a level; a binary model's bias is about 1 over their number


class Report:
    """What a minimum says of its coefficients. `findings` has what its user should be told."""

    @np.errstate(divide="ignore", invalid="ignore", under="ignore")  # a perfect fit
    def __init__(self, fit: Minimum, options: Options) -> None:
        self.fit, self.options, self.backend = fit, options, fit.problem.backend
        self.is_firth, self.n_obs, loss = fit.spec.firth, fit.weights.n_obs, self.backend.loss
        self.is_separated = not self.is_firth and fit.objective is not fit.problem
        self.has_dispersion = options.has_dispersion(loss)
        is_weighted = fit.weights.class_factors is not None
        self.is_sandwich = options.is_robust or is_weighted or not loss.has_likelihood

        self.classes, order = _with_reference_first(fit, options.reference)
        smooth: Any = fit.objective if self.is_separated else fit.problem
        self.estimates = Estimates(smooth, fit.x, self.n_obs, order)
        self.df_resid = fit.weights.n_residuals - self.n_parameters
        self._check()

        self.dispersion = self.estimates.dispersion(self.df_resid, self.has_dispersion)
        if self.is_short:
            raise ValueError(
                "The fit stopped well short of its minimum, so its tests would be wrong. Refit "
                "with a smaller tol or more max_iter."
            )
        self.errors, self.df, self.spread, self.notes = self._errors()
        self.undetermined = self.estimates.undetermined()
        self.unknown = self.undetermined | self.spread.unmeasured  # coefficients with no error

    @cached_property
    def n_parameters(self) -> float:
        """An infinite coefficient counts too, as does an absorbed level."""
        fit = self.fit
        own = Estimates(fit.problem, 0 * fit.x) if self.is_separated else self.estimates
        return own.n_parameters + (fit.absorbed.n_parameters if fit.absorbed else 0)

    @property
    def n_null_parameters(self) -> int:
        has_constant = self.constant is not None or self.fit.absorbed is not None
        return max(self.backend.outputs - 1, 1) * has_constant + self.backend.extras

    @cached_property
    def coef(self) -> Vector:
        coef = self.estimates.contrasts(self.fit.coef).ravel()
        if not isinstance(self.backend.loss, Ordinal):
            return coef
        return coef + np.bincount(self._thresholds, self.backend.loss.origin, len(coef))

    @property
    def _thresholds(self) -> list[int]:
        """Their entries, in an ordinal model."""
        return [0, *range(self.backend.width - self.backend.extras, self.backend.width)]

    def _check(self) -> None:
        options, is_quantile = self.options, bool(self.backend.loss.slopes)
        corrects = options.cov == "HC1" or options.weight_kind == "sampling" or is_quantile
        is_moved = self.has_dispersion or self.is_sandwich
        if options.weight_kind is None and self.fit.weights.is_ambiguous and is_moved:
            raise ValueError(
                "These errors depend on what the weights mean. Pass weight_kind='precision' for "
                "inverse variances or exposures, 'frequency' for repeated rows, or 'sampling' for "
                "a survey's weights."
            )
        count = self.fit.weights.n_residuals if self.has_dispersion or corrects else self.n_obs
        needs_residuals = self.has_dispersion or corrects or options.groups is not None
        if needs_residuals and count <= self.n_parameters:
            terms = (self.fit.absorbed.whole if self.fit.absorbed else self.backend).design.terms
            widest = max(terms, key=lambda term: term.width, default=Number("", 0))
            raise ValueError(
                f"summary needs more observations than the {self.n_parameters:.0f} coefficients, "
                f"but has {count:g}."
                + " Weights count as repeated rows: do not scale them down, or give their "
                "weight_kind."
                * (self.fit.weights.is_given and self.fit.weights.kind == "frequency")
                + f" The largest term is {widest.name}." * (widest.width > 1)
            )
        asked = {"interval='profile'": options.interval == "profile"}
        asked["cov='posterior'"] = options.cov == "posterior"
        for what in filter(asked.get, asked) if self.is_sandwich else ():
            raise ValueError(
                f"{what} needs a likelihood, which a fit with class_weight or sampling weights, or "
                "with the quantile, Huber or hinge loss, lacks. Use interval='wald' and alpha=0."
            )
        if (slopes := self.backend.loss.outer_slopes) is not None:
            shares = partial(_beyond, self.fit.x, slopes[1] * np.array([1, FAR_OUTSIDE]))
            outside, far = self.backend.total("residuals", shares) / self.backend.total_weight
            if outside > 1 - LEAST_INSIDE or far > MOST_FAR:
                raise ValueError(
                    f"delta={slopes[1]:g} is far below the usual residual, so Huber's errors would "
                    "be wrong. Use delta=None or a larger one, or else loss='absolute'."
                )

    @cached_property
    def is_short(self) -> bool:
        """Of its minimum, by a good share of an error."""
        estimates = self.estimates
        gradient = (self.fit.objective.at(self.fit.x) if self.is_firth else estimates).gradient
        scale = self.dispersion * (1 if self.has_dispersion else self.fit.weights.scale)
        scale = scale if self.backend.loss.has_likelihood else 2 * estimates.loss / self.n_obs
        return not estimates.is_exact and estimates.is_short(gradient, scale)

    def _errors(self) -> Any:
        estimates, options, fit = self.estimates, self.options, self.fit
        if not self.is_sandwich or estimates.is_exact or not estimates.n_parameters:
            df = self.df_resid if self.has_dispersion else np.inf
            return model_based(estimates, options, self.dispersion, df)
        x = estimates.x if self.is_firth else estimates.polished
        if options.groups is not None:
            return clustered(estimates, x, options, fit.weights, fit.absorbed)
        return robust(estimates, x, options, fit.weights, self.df_resid, fit.absorbed)

    def _listed(self, entries: Mask) -> str:
        weights = entries.reshape(-1, self.backend.width)[:, self.backend.intercept :]
        columns = np.flatnonzero(weights.any(axis=0))
        return self.backend.design.listed(columns) if len(columns) else "the intercept"

    @property
    def findings(self) -> Iterator[Finding]:
        if self.estimates.is_exact:
            yield Finding(
                "The model fits y exactly, so its errors are only those of rounding, and its tests "
                "are NaN. Check that y is not constant, and that X does not give it away."
            )
        yield from self.spread.findings
        if (unknown := self.undetermined).any() and self.is_separated:
            yield Finding(
                f"The coefficients of {self._listed(unknown)} are infinite or not determined, so "
                "their errors are NaN. The others are right. To make all finite, merge rare levels "
                "or, for classes, use LogisticRegression(firth=True).",
                SeparationWarning,
            )
        elif unknown.any():
            yield Finding(
                f"The data does not determine the coefficients of {self._listed(unknown)}, so "
                "their errors are NaN. Drop constant and linearly dependent columns.",
                CollinearityWarning,
            )
        if (unmeasured := self.unknown & ~unknown).any():
            yield Finding(
                f"The coefficients of {self._listed(unmeasured)} rest on a single row or group, "
                f"which shows no spread, so their {self.errors} errors are NaN. Merge rare levels, "
                "or use cov='model'."
            )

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
        return None if self.fit.absorbed else sums.constant_weights(self.fit.problem)

    @property
    def null_rows(self) -> Any:
        """With the user's own offset."""
        return self.fit.absorbed.whole if self.fit.absorbed else self.backend

    @cached_property
    def null_loss(self) -> float:
        return sums.null_loss(self.null_rows, bool(self.fit.absorbed) or self.constant is not None)

    @cached_property
    def null_loglik(self) -> float:
        """The null model has its own estimate of theta."""
        spec, backend = self.fit.spec, self.null_rows
        if spec.estimated is None or not backend.loss.has_likelihood:
            return self._log_likelihood(self.backend, self.null_loss)
        plain = spec._replace(per_column=PerColumn(), solver=Auto(), goal=Goal(NULL_TOL), verbose=0)
        problem, run, _ = solve_one(plain.at(0, 0), backend.without_columns())
        return self._log_likelihood(problem.backend, run.result.value)

    def _overall_test(self) -> Test:
        """That the scores are the same in every row."""
        df = self.n_parameters - self.n_null_parameters
        if self.estimates.is_exact:
            return Test.of(np.nan, df, self.df)
        if self.is_sandwich:
            return self._overall_wald_test()
        gain = self._firths_gain() if self.is_firth else self.null_loss - self.estimates.loss
        if self.fit.spec.estimated is not None and not self.has_dispersion:
            gain = self.loglik - self.null_loglik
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
            return backend.design.column_names + cuts, order
        names = ["intercept"] * backend.intercept + backend.design.column_names
        return names, entries.reshape(-1, backend.width) if backend.outputs > 1 else entries

    def _log_likelihood(self, backend: Any, value: float) -> float:
        """At this summed loss."""
        weights, loss = self.fit.weights, backend.loss
        if weights.kind == "sampling" or (self.has_dispersion and not loss.has_dispersion):
            return np.nan
        if weights.kind == "precision" and loss.has_dispersion:
            return sums.log_normalisers(backend, 2 * value / weights.n_rows) - weights.n_rows / 2
        density = self.density if backend is self.backend else sums.log_density(backend)
        return density + loss.log_likelihood(value, weights.total)

    @cached_property
    def density(self) -> float:
        return sums.log_density(self.backend)

    @cached_property
    def loglik(self) -> float:
        return self._log_likelihood(self.backend, self.estimates.loss)

    def _absorbed_notes(self) -> Iterator[str]:
        if not (absorbed := self.fit.absorbed):
            return
        counts = dict(zip(absorbed.names, absorbed.counts, strict=True))
        yield "absorbed: " + ", ".join(
            f"{counts[n]:,} levels of {n}" for n in self.options.absorbed
        )
        if count := np.count_nonzero(absorbed.singletons):
            yield f"left out: {count:,} rows that are alone in a level"
        if self.fit.problem.quadratic:
            explained = self.fit.x @ self.estimates.inverse.matrix @ self.fit.x
            yield f"R² within the levels: {explained / (explained + 2 * self.estimates.loss):.4g}"
        each = self.n_obs / absorbed.n_parameters
        if isinstance(self.backend.loss, Logistic) and each < FEW_ROWS:
            yield (
                f"with only {each:.3g} observations a level, the coefficients are biased away from "
                "zero; see the conditional logit, 'conditional_logit'"
            )

    @np.errstate(divide="ignore", invalid="ignore", under="ignore")
    def summary(self) -> Summary:
        backend, loss, coef, n = self.backend, self.backend.loss, self.coef, self.n_obs
        covariance = self.spread.root.T @ self.spread.root
        covariance[self.unknown] = covariance[:, self.unknown] = np.nan
        std_err, (names, order) = np.sqrt(covariance.diagonal()), self._layout()
        p_value, distances = self._tests(std_err)
        least, loglik = sums.least_loss(backend), self.loglik
        scale, has_intercept = self.fit.weights.scale, backend.intercept and not loss.has_thresholds
        # A dispersion counts, as in R. That of least squares does not, as in statsmodels.
        k = self.n_parameters + (self.fit.spec.estimated is not None)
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
            null_loglik=self.null_loglik,
            lr_p_value=self._overall_test().p_value,
            aic=2 * k - 2 * loglik,
            bic=float(np.log(n) * k - 2 * loglik),
            n_obs=n,
            df_resid=self.df_resid if self.df == np.inf else self.df,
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
            _undetermined=self.undetermined[order].ravel() if self.undetermined.any() else None,
            _absorbed=self.options.absorbed,
            _terms=headings(backend.design, has_intercept),
            _notes=(*self._absorbed_notes(), *self.notes),
        )


def _beyond(x: Vector, limits: Vector, part: RowsBackend) -> Vector:
    """The weight of the rows whose residual is larger than each limit."""
    return (np.abs(part.targets[0] - part.scores(x)[:, 0]) > limits[:, None]) @ part.row_weights


def _with_reference_first(
    fit: Minimum, reference: Any
) -> tuple[list[Any] | None, list[int] | None]:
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
