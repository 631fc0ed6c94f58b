"""Regression on ordered classes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._fitting.ordered import OrderedTraining
from .._losses import Logistic, Probit
from .._model.links import Cumulative
from .classifier import Classifier
from .incremental import SingleFit

LINKS = {"logit": Logistic(), "probit": Probit()}


@dataclass(eq=False, repr=False)
class OrdinalRegression(Classifier, SingleFit):
    """The cumulative link model for ordered classes: ``P(y ≤ k) = F(thresholds_[k] − x·coef_)``.

    y holds numbers, or is a categorical whose categories are in order. The thresholds are not
    penalised.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    link : {"logit", "probit"}
        F is the logistic function, which gives proportional odds, or the normal distribution's.
    class_weight, costs, l1_ratio, penalty_factor, bounds, standardize, penalty_groups
        As in `LogisticRegression`.
    missing, solver, tol, max_iter, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`, but there is no "sgd".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted, as scikit-learn's scorers need them. The probabilities' columns follow it.
    ordered_classes_ : ndarray of shape (n_classes,)
        From the lowest to the highest. The thresholds follow it, as do `costs` with no labels.
    coef_ : ndarray of shape (n_columns,)
        A positive weight favours the higher classes.
    thresholds_ : ndarray of shape (n_classes − 1,)
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0]] * 6 + [[1]] * 6, [1, 1, 1, 2, 2, 3, 1, 2, 2, 3, 3, 3]
    >>> fg.OrdinalRegression().fit(X, y).predict_proba([[1]]).round(6)
    array([[0.166667, 0.333333, 0.5     ]])
    """

    alpha: float = 0.0
    _: KW_ONLY
    link: str = "logit"
    costs: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predict("probabilities", X, offset)

    def _task(self) -> dict[str, Any]:
        loss = LINKS[_checks.choice("link", self.link, LINKS)]
        own = {"class_weight": self.class_weight, "costs": self.costs}
        return {"task": OrderedTraining, "loss": loss, **own}

    def _unfitted_link(self) -> Any:
        ranks, binary = np.arange(len(self.classes_)), self._task()["loss"]
        return Cumulative(ranks, binary=binary, thresholds=np.empty(0), ranks=ranks)
