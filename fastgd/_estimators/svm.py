"""The linear support vector machine."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .. import _checks
from .._fitting.classes import ClassTraining
from .._losses import SquaredHinge
from .classifier import ScoringClassifier
from .incremental import IncrementalClassifier


@dataclass(eq=False, repr=False)
class LinearSVC(ScoringClassifier, IncrementalClassifier):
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
    missing, solver, tol, max_iter, warm_start, half_life, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.LinearSVC(alpha=4).fit([[-1], [1]], ["no", "yes"]).coef_.round(6)
    array([[0.5]])
    """

    alpha: float = 1.0
    _: KW_ONLY
    multi_class: str = "ovr"
    fit_intercept: bool = True

    def _task(self) -> dict[str, Any]:
        scheme = _checks.choice("multi_class", self.multi_class, ("ovr", "ovo"))
        own = {"scheme": scheme, "class_weight": self.class_weight, "several": False}
        return {"task": ClassTraining, "loss": SquaredHinge(), **own}

    def _sklearn_template(self) -> Any:
        from sklearn import svm

        alpha, l1_ratio = self._strength()
        penalty = "l1" if l1_ratio == 1 else "l2"
        return svm.LinearSVC(penalty, C=1 / (alpha or 1e-12), fit_intercept=self.fit_intercept)
