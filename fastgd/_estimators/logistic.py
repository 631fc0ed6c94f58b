"""Logistic regression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend
from .._data.per_row import Inputs
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.base import Solver
from .._solvers.driver import solve
from .._solvers.methods.firth import Firth
from .._solvers.results import Result
from .._solvers.strategies.auto import Auto
from . import spellings
from .incremental import IncrementalClassifier
from .probabilities import LogisticClassifier
from .verdict import review


class LogisticRegression(LogisticClassifier, IncrementalClassifier):
    """Logistic regression, for two classes or many.

    It minimises the weighted sum of the losses, plus
    ``alpha·Σⱼ pⱼ·(l1_ratio·|wⱼ| + (1 − l1_ratio)/2·wⱼ²)``.
    Columns need no scaling to converge, though the penalty depends on their units.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty: 1.0 by default, or 0 with `firth`.
    l1_ratio : float
        0 for L2, 1 for L1, between them for the elastic net.
    penalty_factor : float, array_like or dict, optional
        `p`: a scalar, one value a column, or a dict by column name. 0 leaves a column free,
        and infinity holds its weight at zero.
    bounds : (lower, upper), optional
        Limits on the weights, each side given as `penalty_factor` is.
    standardize : bool
        Penalise each numeric column as if it had unit variance. `coef_` stays in X's units.
    penalty_groups : array_like, dict or "columns", optional
        A label for each column. The L1 term then becomes a group lasso, which keeps or drops each
        group whole. "columns" makes a group of each column, with all of its levels and classes.
    firth : bool
        Firth's bias-reduced fit, which exists even when the classes separate.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by its class's.
    costs : array_like of shape (n_classes, n_classes), optional
        ``costs[i][j]`` is the cost of predicting class j when the truth is i. Only `predict`
        depends on it.
    multi_class : {"multinomial", "ovr", "ovo"}
        One softmax model, one model a class, or one model a pair of classes.
    solver : str or solver object
        ``"auto"``, ``"newton"``, ``"lbfgs"``, ``"gd"``, ``"accelerated"`` or ``"sgd"``.
    tol : float
        A converged fit has ``F − F* ≤ tol·|F*|``. 0 runs exactly `max_iter` iterations.
    max_iter : int, optional
        By default, the solver's own bound.
    warm_start : bool
        Start from the last fit.
    random_state : int or generator, optional
        Only ``"sgd"`` and `partial_fit` use it.
    n_jobs : int, optional
        Threads. By default, as many as the process may use.
    verbose : int
        1 shows a progress bar.
    C, penalty, dual, intercept_scaling
        scikit-learn's spellings: ``C`` is ``1 / alpha``. The last two have no effect.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_columns) or (n_classes, n_columns)
        Under ``"ovo"``, a row for each pair i < j, whose score favours j.
    intercept_ : ndarray
        One value a row of `coef_`.
    n_iter_ : ndarray
        One value a solved problem.
    result_ : Result or list of Result
        The solver's account: a list under ``"ovr"`` and ``"ovo"``.
    n_features_in_ : int
    feature_names_in_ : ndarray
        If X was a table with string column names.

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0]] * 4 + [[1]] * 4, ["yes", "no", "no", "no", "yes", "yes", "yes", "no"]
    >>> model = fg.LogisticRegression(alpha=0).fit(X, y)
    >>> model.predict_proba([[1]]).round(6)
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
        firth: bool = False,
        fit_intercept: bool = True,
        class_weight: Any = None,
        costs: Any = None,
        multi_class: str = "multinomial",
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        C: float | None = None,
        penalty: str | None = spellings.UNSET,
        dual: bool = False,
        intercept_scaling: float = 1,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.firth = firth
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.costs = costs
        self.multi_class = multi_class
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.C = C
        self.penalty = penalty
        self.dual = dual
        self.intercept_scaling = intercept_scaling

    def _strength(self) -> tuple[float, float]:
        default = 0.0 if _checks.flag("firth", self.firth) else 1.0
        alpha = spellings.own_alpha(self.alpha, self.C, self.penalty, self.max_iter)
        return spellings.strength(alpha, self.C, self.penalty, self.l1_ratio, default)

    def _load(self, inputs: Inputs, penalised: bool, *args: Any, **of_targets: Any) -> Backend:
        if not self.firth:
            return super()._load(inputs, penalised, *args, **of_targets)
        backend_for(inputs.X).require_rows("firth=True")
        if penalised or self.bounds is not None:
            raise ValueError(
                "firth=True is a penalty of its own: it takes no alpha, C, bounds or path."
            )
        backend = super()._load(inputs, penalised, *args)
        if backend.is_coupled:
            raise ValueError(
                f"firth=True is for two classes, but y has {backend.outputs}. Use "
                "multi_class='ovr' or 'ovo'."
            )
        return backend

    def _solver(self) -> Solver:
        solver = super()._solver()
        if self.firth and not isinstance(solver, Auto):
            raise ValueError(
                f"firth=True has a method of its own: use solver='auto', not {solver}."
            )
        return Firth() if self.firth else solver

    def _run(self, problem: LinearProblem, start: np.ndarray | None) -> Callable[[], Result]:
        if not self.firth:
            return super()._run(problem, start)
        if not problem.penalty.is_smooth:
            raise ValueError("firth=True takes no infinite penalty_factor. Drop the column.")
        problem, x, solver = self._prepare(problem, start)
        run = solve(
            FirthProblem(problem), x, solver, self._goal(), self._callback(problem), self.verbose
        )
        return partial(review, problem, run, may_separate=False)
