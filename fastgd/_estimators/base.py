"""What every estimator shares. It turns parameters into a `Spec`, and shows a `Model`."""

from copy import deepcopy
from dataclasses import dataclass, replace
from inspect import signature
from operator import is_
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._backends import backend_for
from .._config import thread_count
from .._data.per_row import Inputs, named_groups, paired
from .._design import Design
from .._export.methods import Exportable
from .._fitting.fit import Fit, fit, warm_start
from .._fitting.spec import Spec
from .._fitting.training import Training
from .._inference.minimum import minimum_of, reloaded
from .._inference.options import Options
from .._inference.report import Report
from .._inference.summary import Summary
from .._model import Model
from .._model.prediction import contributions, new_inputs, predict
from .._problem.prepare import PerColumn
from .._solvers.base import Goal, Solver
from .._solvers.methods.stream import Stream
from .._solvers.registry import SOLVERS, as_solver, checked_goal
from .._storage import stored
from .._warnings import warn_of
from .published import SHOWN, WATCHED, follow, publish
from .tools import CallbackSupportMixin, as_task, refuse_selector

OF_THE_LAST_FIT = {*SHOWN, "result_", "feature_importances_", "_streams", "_strengths", "_model"}
OF_SCIKIT_LEARN = ("_metadata_request", "_skl_callbacks")  # which only a pickle can hold


@stored
@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(Exportable, CallbackSupportMixin, BaseEstimator):
    """The fields are the parameters that every estimator has."""

    penalty_factor: Any = None
    bounds: Any = None
    standardize: bool = False
    penalty_groups: Any = None
    missing: str = "raise"
    solver: Any = "auto"
    tol: float = 1e-8
    max_iter: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    fit_intercept, warm_start = True, False
    _usual_offset = None  # of a fold's model, since scorers pass no offset

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. X is neither copied nor changed.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
            A Dask collection, a Polars `LazyFrame`, a DuckDB relation or an Arrow dataset is read
            a partition at a time.
        y : array_like of shape (n_rows,), or str
            The targets. A classifier takes labels of any type, or proportions of successes. A
            matrix fits a model to each of its columns, which for a classifier hold 0 and 1.
        sample_weight : array_like of shape (n_rows,), optional
            Weights count as repeated rows. With proportions, the numbers of trials.
        offset : array_like of shape (n_rows,) or (n_rows, n_classes), optional
            A known part of each score. Like y and the weights, it may be the name of a column of
            X, which is then left out of X here and in later calls.

        Returns
        -------
        self
        """
        return self._fit(paired(X, y, sample_weight, offset))

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        exposure: Any = None,
        cov: str = "model",
        groups: Any = None,
        level: float = 0.95,
        interval: str = "wald",
        weight_kind: str | None = None,
        dispersion: str | None = None,
        reference: Any = None,
        absorb: Any = None,
    ) -> Summary:
        """Standard errors, tests and confidence intervals.

        A penalised fit is refused unless ``cov="posterior"``, as are L1 and bounds that hold a
        weight: the numbers would be invalid. An infinite coefficient gets NaN for its error.

        Parameters
        ----------
        X, y, sample_weight, offset, exposure
            What `fit` was given; a model keeps none of it.
        cov : {"model", "robust", "HC1", "HC2", "HC3", "posterior"}
            The inverse information, or a sandwich, which holds if the model is wrong. "robust" is
            HC0, and the next three correct it for few rows. "posterior" reads an L2 penalty as a
            prior.
        groups : array_like of shape (n_rows,) or (n_rows, 2), str or list of str, optional
            Clusters for robust errors: rows of one group may depend on each other. A name is that
            of a column of X, which the model need not use.
        level : float
            The confidence of the intervals.
        interval : {"wald", "profile"}
            Profile-likelihood intervals and tests take longer, and are better with few rows.
        weight_kind : {"frequency", "precision", "sampling"}, optional
            The weights are repeated rows, inverse variances, or a survey's weights. It must be
            given wherever the errors depend on it.
        dispersion : {None, "pearson"}
            The family's own, or Pearson's estimate for quasi-Poisson and quasi-binomial errors.
        reference : label, optional
            The class that the others are compared with. By default, the first.
        absorb : str or list of str, optional
            Categorical columns of X, whose levels are left out of the table and of the Hessian.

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
        model = self._current()
        if groups is not None:
            X, groups = named_groups(X, groups, model.design.names or ())
            if not (kind := backend_for(X)).is_partitioned:
                kind.require_rows("groups")
        inputs = new_inputs(model, X, y, sample_weight, offset, exposure, groups=groups)
        options = Options(cov, groups, level, interval, weight_kind, dispersion, reference, absorb)
        training = reloaded(self._spec(), model, inputs, type(self).__name__, groups)
        report = Report(minimum_of(training, model, self.__dict__.get("result_"), options), options)
        warn_of(report.findings)
        return report.summary()

    def contributions(self, X: Any, offset: Any = None, exposure: Any = None) -> Any:
        """Why each row got its score: what each term adds, beside an average training row.

        Parameters
        ----------
        X : array_like, sparse matrix, table, dict or list of dicts
        offset, exposure : str, float or array_like, optional
            As in `predict`. Their share is the column "offset".

        Returns
        -------
        DataFrame
            A column for each term, and "baseline"; a row sums to its score. With several scores
            the columns have two levels, of which the first picks a class or a target.

        Examples
        --------
        >>> import fastgd as fg
        >>> fg.LinearRegression().fit([[0], [2]], [1, 5]).contributions([[4]]).round(6)
            x0  baseline
        0  6.0       3.0
        """
        model = self._with_moments()
        X, _, _, offset, _ = new_inputs(model, X, None, None, offset, exposure)
        return contributions(model, X, offset, thread_count(self.n_jobs), type(self).__name__)

    def to_sklearn(self) -> Any:
        """An equal, fitted scikit-learn model, for SHAP and model servers.

        Returns
        -------
        sklearn.base.BaseEstimator
            Inside a `OneVsRestClassifier` or `OneVsOneClassifier` under those schemes, a
            `Pipeline` with a one-hot encoder for categories, and a `FixedThresholdClassifier`
            with `costs`.
        """
        from .._export.scikit_learn import exported

        return exported(self._current(), self._sklearn_template(), self.__dict__.get("n_iter_", 0))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, as scikit-learn's method of this name does.

        Returns
        -------
        self
        """
        check_is_fitted(self, "coef_")
        self.coef_: Any = sparse.csr_array(self.coef_)
        if (model := self._current()).moments is not None and model.design.own_terms is None:
            moments = model.moments[:, model.weights.any(axis=0)]
            publish(replace(model, moments=moments), self.__dict__)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`.

        Returns
        -------
        self
        """
        self.coef_ = self._current().weights.reshape(np.shape(self.coef_))
        return self

    @property
    def coef_names_(self) -> np.ndarray:
        """A name for each column of `coef_`: ``column``, or ``column[level]`` for a category."""
        return np.array(self._current().design.column_names, dtype=object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The standard deviation of each column's contribution, over the training rows."""
        if (model := self._with_moments()).moments is not None:
            return model.importances()
        if "feature_importances_" not in self.__dict__:  # where an earlier release kept its own
            raise AttributeError("feature_importances_ needs the moments of the training rows.")
        return self.__dict__["feature_importances_"]

    @property
    def solver_(self) -> str:
        """The name of the method that the fit was asked to use."""
        check_is_fitted(self, "coef_")
        solver = self._solver()
        return next((name for name in SOLVERS if SOLVERS[name] == solver), repr(solver))

    @property
    def penalty(self) -> Any:
        """By this, `SelectFromModel` knows to keep every weight of a lasso that is not zero."""
        if not self.__dict__.get("_is_lasso"):
            raise AttributeError("Only a lasso has the attribute penalty.")
        return "l1"

    # From parameters to a `Spec`.

    _averages: ClassVar[bool] = False
    _has_own_terms: ClassVar[bool] = False  # so that a `Spec` does not describe its fit

    def _spec(self) -> Spec:
        per_column = PerColumn(
            self.penalty_factor, self.bounds, self.standardize, self.penalty_groups
        )
        intercept = _checks.flag("fit_intercept", self.fit_intercept)
        threads, verbose = thread_count(self.n_jobs), _checks.integer("verbose", self.verbose)
        (alpha, l1_ratio), solver, goal = self._strength(), self._solver(), self._goal()
        shared = alpha, l1_ratio, per_column, intercept, solver, goal, threads, verbose
        takes_missing = _checks.choice("missing", self.missing, ("raise", "indicator")) != "raise"
        return Spec(*shared, self._averages, **self._task(), takes_missing=takes_missing)

    def _task(self) -> dict[str, Any]:
        """The fields of the `Spec` that tell of y and of the loss."""
        raise NotImplementedError

    def _strength(self) -> tuple[float, float]:
        return _checks.number("alpha", self.alpha), _checks.number("l1_ratio", self.l1_ratio, 0, 1)

    def _solver(self) -> Solver:
        return as_solver(self.solver)

    def _goal(self) -> Goal:
        return checked_goal(self.tol, 0.0, self.max_iter, self.random_state)

    def _sklearn_template(self) -> Any:
        """An unfitted estimator of the class that `to_sklearn` returns."""
        raise ValueError(f"scikit-learn has no model that predicts as {self!r} does.")

    # From a fit to attributes. They are assigned last, so a failure changes nothing.

    def _fit(self, inputs: Inputs, groups: Any = None, tell: Any = warn_of) -> Self:
        with as_task(self, inputs) as callback_for:
            self._keep(*self._fitted(inputs, groups, callback_for), tell)
        return self

    def _keep(self, training: Training, fitted: Fit, more: dict[str, Any], tell: Any) -> None:
        refuse_selector(fitted.model.design)
        tell(fitted.findings)
        more["_is_lasso"] = more.get("l1_ratio_", training.spec.l1_ratio) == 1
        model, result = self._adapted(training, fitted, more)
        n_iter = [r.n_iter for r in result] if type(result) is list else fitted.result.n_iter
        self._show(model, n_iter, _rows_fitted=training.backend.n_rows, **more)
        self.__dict__.update({} if result is None else {"result_": result})

    def _fitted(self, inputs: Inputs, groups: Any, callback_for: Any) -> tuple[Training, Fit, Any]:
        """The last is the fitted attributes that the model and the result do not give."""
        training, start = self._spec().load(inputs), None
        if _checks.flag("warm_start", self.warm_start) and "coef_" in self.__dict__:
            start = warm_start(training, self._current(), self.__dict__.get("result_"))
        return training, fit(training, None, start, callback_for(training)), {}

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        """The model and the result to show. It may add to `more`."""
        return fitted.model, fitted.result

    def _show(self, model: Model, n_iter: Any, **more: Any) -> None:
        own = self.__dict__
        for name in OF_THE_LAST_FIT.intersection(own):
            del own[name]
        own.update(n_iter_=self._as_n_iter(n_iter), **more)
        publish(model, own)

    def _as_n_iter(self, counts: Any) -> Any:
        return np.array(counts, np.int32) if type(counts) is list else counts

    def _current(self) -> Model:
        """The fitted model, or the one whose coefficients the user has assigned."""
        own = self.__dict__
        model, seen = own.get("_model", (None, None))
        if seen and all(map(is_, map(own.get, WATCHED), seen)):
            return model
        check_is_fitted(self, "coef_")
        return follow(model or Model(Design(0), self._unfitted_link(), None, None), own)

    def _with_moments(self) -> Model:
        model, streams = self._current(), self.__dict__.get("_streams")
        if streams:  # a batch of wide data cannot afford them, so they wait until now
            return replace(model, moments=Stream(**streams[0]).moments)
        return replace(model, moments=model.all_moments)

    def _outputs(self, offset: Any, exposure: Any) -> Any:
        from .._export.outputs import outputs_of

        return outputs_of(self._with_moments(), offset, exposure, hasattr(self, "predict_proba"))

    def _unfitted_link(self) -> Any:
        raise NotImplementedError

    def _predict(self, output: str, X: Any, offset: Any, exposure: Any = None) -> Any:
        model = self._current()
        if model.sources or offset is not None or exposure is not None:
            X, _, _, offset, _ = new_inputs(model, X, None, None, offset, exposure)
        offset = self._usual_offset if offset is None else offset
        return predict(model, output, X, offset, thread_count(self.n_jobs), type(self).__name__)

    def __state__(self) -> dict[str, Any]:
        own, model = dict(self.__dict__), None
        if {"coef_", "intercept_"} <= own.keys() and ("classes_" in own or not is_classifier(self)):
            model = self._current()
            own = {name: value for name, value in own.items() if name not in (*SHOWN, "_model")}
        pickled = {name: own.pop(name) for name in OF_SCIKIT_LEARN if name in own}
        return {"model": model, "attributes": own, "pickled": pickled}

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> Self:
        own = (estimator := cls.__new__(cls)).__dict__
        own.update(with_defaults(cls, state["attributes"] | state.get("pickled", {})))
        if (model := state["model"]) is not None:
            publish(model, own)
        if "_streams" in own:  # they change in place, so a copy of the model must have its own
            own["_streams"] = deepcopy(own["_streams"])
        return estimator


def with_defaults(cls: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Today's, for a parameter that is newer than the stored estimator, or that it left at "warn".

    That is scikit-learn's mark for a default about to change, and its later versions refuse it.
    """
    parameters = signature(cls).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    marked = {k for k in defaults if isinstance(stored.get(k), str) and stored[k] == "warn"}
    return defaults | {name: value for name, value in stored.items() if name not in marked}


def spec_of(estimator: LinearModel) -> Spec:
    return estimator._spec()


def model_of(estimator: LinearModel) -> Model:
    return estimator._current()


def fit_to(
    estimator: LinearModel,
    inputs: Inputs,
    labels: Any,
    findings: list[Any],
    spec: Spec | None = None,
) -> Model:
    """Fits checked inputs, and adds to the `findings`. If y holds class numbers, the estimator then
    shows their `labels`. A `spec` takes the place of the estimator's own.
    """
    if spec is None:
        estimator._fit(inputs, None, findings.extend)
    else:
        estimator._keep(training := spec.load(inputs), fit(training), {}, findings.extend)
    model = estimator._current()
    if labels is None or not hasattr(model.link, "classes"):
        return model
    model = shown = replace(model, link=replace(model.link, classes=labels))
    if hasattr(model.link, "ranks"):
        shown = replace(model, link=model.link.sorted())
    publish(shown, estimator.__dict__)
    return model
