"""The linear support vector machine."""

from typing import Any

import numpy as np

from .. import _checks
from .._backends.targets import Classes
from .._losses import SquaredHinge
from .classifier import Classifier
from .incremental import IncrementalClassifier


class LinearSVC(Classifier, IncrementalClassifier):
    """A linear support vector machine, with the squared hinge loss ``max(0, 1 − t·z)²``.

    It gives no probabilities. ``alpha`` is ``1 / C`` of scikit-learn's `LinearSVC`, and the
    intercept is not penalised.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    multi_class : {"ovr", "ovo"}
        One model a class, or one model a pair of classes.
    class_weight, l1_ratio, penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LogisticRegression`, whose attributes it has too.
    solver, tol, max_iter, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.LinearSVC(alpha=4).fit([[-1], [1]], ["no", "yes"]).coef_.round(6)
    array([[0.5]])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        multi_class: str = "ovr",
        class_weight: Any = None,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
        fit_intercept: bool = True,
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.multi_class = multi_class
        self.class_weight = class_weight
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _target_reader(self, known: np.ndarray | None = None) -> Classes:
        self._scheme = _checks.choice("multi_class", self.multi_class, ("ovr", "ovo"))
        return Classes(self.class_weight, False, known, SquaredHinge())

    def _sklearn_template(self) -> Any:
        from sklearn import svm

        alpha, l1_ratio = self._strength()
        penalty = "l1" if l1_ratio == 1 else "l2"
        return svm.LinearSVC(penalty, C=1 / (alpha or 1e-12), fit_intercept=self.fit_intercept)
