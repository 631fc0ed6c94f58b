"""What the two logistic estimators add to a classifier: probabilities, and costs."""

from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from .. import _checks
from .._backends.base import Backend
from .._backends.targets import Classes
from .._data.labels import ClassList
from .._solvers.base import Solver
from .._solvers.registry import as_solver
from .._tensors import as_numpy
from .._types import Matrix
from . import multiclass, spellings
from .base import prediction
from .classifier import Classifier, arguments


class LogisticClassifier(Classifier):
    costs: Any
    _has_infinite_df = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    @prediction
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
        if self._scheme == "multinomial" and not self._is_overridden:
            return self._scores(X, offset, probabilities=True)
        if self._scheme == "ovo":
            return multiclass.coupled(as_numpy(self._scores(X, offset)), len(self.classes_))
        with np.errstate(under="ignore"):
            return np.exp(self._log_probabilities(X, offset))

    @prediction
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
        if self._scheme == "ovo":
            return np.log(self.predict_proba(*arguments(X, offset)))
        return self._log_probabilities(X, offset)

    def _log_probabilities(self, X: Any, offset: Any) -> Matrix:
        scores = as_numpy(self.decision_function(*arguments(X, offset)))
        scores = scores.reshape(len(scores), -1)
        with np.errstate(under="ignore"):
            if self._scheme == "labels":
                return log_expit(scores)
            if scores.shape[1] == 1:
                return log_expit(scores * [-1, 1])
            return log_softmax(log_expit(scores) if self._scheme == "ovr" else scores, axis=1)

    @prediction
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
        if self.costs is None:
            return self._highest(X, offset)
        probabilities = as_numpy(self.predict_proba(*arguments(X, offset)))
        expected = probabilities @ _checks.costs(self.costs, len(self.classes_))
        return self.classes_[expected.argmin(axis=1)]

    @property
    def _is_overridden(self) -> bool:
        return type(self).decision_function is not Classifier.decision_function

    def _sklearn_template(self) -> Any:
        from .export import unfitted_logistic

        return unfitted_logistic(self)

    def _solver(self) -> Solver:
        return as_solver(spellings.solver(self.solver))

    def _target_reader(self, known: np.ndarray | None = None) -> Classes:
        self._scheme = spellings.scheme(self.multi_class, self.solver)
        return Classes(
            self.class_weight, self._scheme == "multinomial", known, several=known is None
        )

    def _remember_targets(self, backend: Backend, listed: ClassList | None) -> None:
        if self.costs is not None and listed is not None:
            if self._n_targets > 1:
                raise ValueError("costs cannot go with a y of several labels.")
            _checks.costs(self.costs, len(listed.classes))
        super()._remember_targets(backend, listed)
