"""Regression on ordered classes."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend
from .._backends.ordinal import OrdinalRows
from .._backends.targets import Classes
from .._data.labels import ClassList, Labels, declared_order
from .._data.per_row import Inputs, paired
from .._losses import Logistic, Probit, Squared
from .._losses.ordinal import Ordinal, class_probabilities
from .._tensors import as_numpy
from .._types import Mask, Matrix, Vector
from .base import LinearModel, prediction

LINKS = {"logit": Logistic(), "probit": Probit()}
MOST_CLASSES = 2000


class OrdinalRegression(ClassifierMixin, LinearModel):
    """The cumulative link model for ordered classes: ``P(y ≤ k) = F(thresholds_[k] − x·coef_)``.

    The classes are in an ordered categorical's own order, or else sorted. The thresholds are not
    penalised.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    link : {"logit", "probit"}
        F is the logistic function, which gives proportional odds, or the normal distribution's.
    class_weight, costs, l1_ratio, penalty_factor, bounds, standardize, penalty_groups
        As in `LogisticRegression`.
    solver, tol, max_iter, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`, but there is no "sgd".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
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

    fit_intercept = True
    classes_: np.ndarray
    _fitted_classes: Mask | None = None  # if some of `classes_` had no weight

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        link: str = "logit",
        class_weight: Any = None,
        costs: Any = None,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.link = link
        self.class_weight = class_weight
        self.costs = costs
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    @prediction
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
        scores = as_numpy(self._predict(*self._input(X, offset), Squared()))
        return class_probabilities(self._binary(), self.thresholds_ - scores)

    @prediction
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The likeliest class; with `costs`, the one of least expected cost.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        gains = self.predict_proba(X, offset)
        if self.costs is not None:
            gains = -gains @ _checks.costs(self.costs, len(self.classes_))
        return self.classes_[gains.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows that `predict` gets right.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        float
        """
        return backend_for(X).score(accuracy_score, self, paired(X, y, sample_weight, offset))

    @property
    def intercept_(self) -> float:  # type: ignore[override]
        """Zero: the thresholds take its place."""
        self._require_fit()
        return 0.0

    def _binary(self) -> Logistic:
        return LINKS[_checks.choice("link", self.link, LINKS)]

    def _target_reader(self) -> Classes:
        return Classes(self.class_weight, True)

    def _remember_targets(self, backend: Backend, listed: ClassList | None) -> None:
        assert listed is not None
        self.classes_, self._fitted_classes = listed

    def _load(self, inputs: Inputs, penalised: bool, *args: Any, **of_targets: Any) -> Backend:
        backend = super()._load(inputs, penalised, *args)
        (y, weights), classes, fitted = backend.targets, self.classes_, self._fitted_classes
        totals = Labels(classes if fitted is None else classes[fitted], y, weights).totals()
        if (y % 1).any():
            raise ValueError("Unknown label type: continuous. y must hold ordered classes.")
        if not totals.all():
            raise ValueError("y has only one class among the rows that have weight.")
        if len(classes) > MOST_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes, past the limit of {MOST_CLASSES:,}.")
        if backend.offset_range is not None and backend.offset_range.ndim > 1:
            raise ValueError("offset must have one value a row, which moves all thresholds alike.")
        if self.costs is not None:
            _checks.costs(self.costs, len(classes))
        places = declared_order(inputs.y, classes)
        order = np.argsort(places if fitted is None else places[fitted])
        self.classes_ = classes[np.argsort(places)]
        self._fitted_classes = None if fitted is None else fitted[np.argsort(places)]
        loss, ranks = Ordinal.of(self._binary(), totals[order]), np.argsort(order).astype(float)
        changes = {"loss": loss, "outputs": 1, "extras": len(totals) - 2}
        return backend.map(partial(OrdinalRows.of, loss, ranks), **changes)

    def _unpacked(self, x: np.ndarray, backend: Any) -> tuple[np.ndarray, np.ndarray]:
        coef, thresholds = backend.loss.split(x)
        if self._fitted_classes is None:
            return coef, thresholds
        edges = np.pad(thresholds, [(0, 0)] * (x.ndim - 1) + [(1, 1)], constant_values=np.inf)
        edges[..., 0] = -np.inf  # a class of no weight lies between two equal thresholds
        return coef, edges[..., self._fitted_classes.cumsum()[:-1]]

    def _store(self, coef: Matrix, thresholds: Vector) -> None:
        self.coef_, self.thresholds_ = coef, thresholds

    def _fitted_x(self, backend: Any) -> Matrix:
        moves = np.unique(self.thresholds_[np.isfinite(self.thresholds_)])
        if len(moves) != len(backend.loss.origin):
            return np.empty((0, 0))
        moves -= backend.loss.origin
        return np.concatenate([-moves[:1], self._dense_coef().ravel(), moves[1:] - moves[0]])[None]
