"""What the estimators share that predict a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._fitting.classes import ClassTraining
from .._model.links import OneVsOne, Softmax
from .._model.scores import LOGISTIC
from .._solvers.base import Solver
from .._solvers.registry import as_solver
from .._tensors import as_numpy
from . import scoring, spellings
from .base import LinearModel
from .scoring import arguments


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, LinearModel):
    class_weight: Any = None

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The class of least expected cost; with no `costs`, the one of highest score.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._predict("predict", X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows that `predict` gets right.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        float
        """
        return scoring.of_predictions(self, X, y, sample_weight, offset)

    def _unfitted_link(self) -> Any:
        return Softmax(np.empty(0))


class ScoringClassifier(Classifier):
    """It has a score for each class. As in scikit-learn, a subclass may have its own."""

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The scores: one in favour of the second class if there are two, else a column a class.

        Under ``"ovo"`` a class's score is its votes, plus a fraction that breaks ties.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        return super()._predict("decision", X, offset)

    def _predict(self, output: str, X: Any, offset: Any, exposure: Any = None) -> Any:
        if type(self).decision_function is ScoringClassifier.decision_function:
            return LinearModel._predict(self, output, X, offset)
        link = self._current().link
        if isinstance(link, OneVsOne) and (output != "predict" or link.costs is not None):
            return super()._predict(output, X, offset)
        decision = np.asarray(as_numpy(self.decision_function(*arguments(X, offset))))
        if output == "predict" and link.costs is None:
            return link.highest(decision)
        return getattr(link, output)(decision.reshape(len(decision), -1))

    def _as_n_iter(self, counts: Any) -> Any:
        return np.array(counts, np.int32, ndmin=1)


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticClassifier(ScoringClassifier):
    fit_intercept: bool = True
    costs: Any = None
    multi_class: str = "multinomial"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`, or of each label.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predict("probabilities", X, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logarithm of `predict_proba`. It is finite even where that rounds to zero.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predict("log_probabilities", X, offset)

    def _task(self) -> dict[str, Any]:
        scheme = spellings.scheme(self.multi_class, self.solver)
        own = {"scheme": scheme, "class_weight": self.class_weight, "costs": self.costs}
        return {"task": ClassTraining, "loss": LOGISTIC, **own}

    def _solver(self) -> Solver:
        return as_solver(spellings.solver(self.solver))

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        alpha, l1_ratio = self._strength()
        twin = LogisticRegression(l1_ratio=l1_ratio, fit_intercept=self.fit_intercept)
        if twin.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
            twin.set_params(penalty="elasticnet" if l1_ratio else "l2", l1_ratio=l1_ratio or None)
        if l1_ratio:
            twin.set_params(solver="saga")
        if "alpha" in twin.get_params():  # from scikit-learn 1.10
            return twin.set_params(alpha=alpha)
        return twin.set_params(C=1 / alpha if alpha else np.inf)
