"""Logistic regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .. import _checks
from .._solvers.base import Solver
from .._solvers.methods.firth import Firth
from .._solvers.strategies.auto import Auto
from . import spellings
from .classifier import LogisticClassifier
from .incremental import IncrementalClassifier


@dataclass(eq=False, repr=False)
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
    missing : {"raise", "indicator"}
        With "indicator", a missing number gets its column's mean and a weight of its own, and a
        missing category is one more level.
    firth : bool
        Firth's bias-reduced fit, which exists even when the classes separate.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by its class's.
    costs : array_like of shape (n_classes, n_classes), optional
        ``costs[i][j]`` is the cost of predicting class j when the truth is i. A DataFrame or a dict
        of dicts goes by label, with the truth in its index or outer keys. Only `predict` uses it.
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
    half_life : float, optional
        `partial_fit` halves a row's weight each time that so many rows have come after it, and so
        follows a change. `fit` ignores it.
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

    alpha: float | None = None
    _: KW_ONLY
    firth: bool = False
    C: float | None = None
    penalty: str | None = spellings.UNSET
    dual: bool = False
    intercept_scaling: float = 1

    def _strength(self) -> tuple[float, float]:
        default = 0.0 if _checks.flag("firth", self.firth) else 1.0
        alpha = spellings.own_alpha(self.alpha, self.C, self.penalty, self.max_iter)
        strength = spellings.strength(alpha, self.C, self.penalty, self.l1_ratio, default)
        if self.firth and (strength[0] > 0 or self.bounds is not None):
            raise ValueError(
                "firth=True is a penalty of its own: it takes no alpha, C, bounds or path."
            )
        return strength

    def _task(self) -> dict[str, Any]:
        return super()._task() | {"firth": bool(self.firth)}

    def _solver(self) -> Solver:
        solver = super()._solver()
        if self.firth and not isinstance(solver, Auto):
            raise ValueError(
                f"firth=True has a method of its own: use solver='auto', not {solver}."
            )
        return Firth() if self.firth else solver
