"""Logistic regression."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .._backends.base import Backend
from .._backends.rows import RowsBackend
from .._estimators import logistic, spellings
from .._estimators.base import Strength
from .._estimators.probabilities import LogisticClassifier
from .._estimators.selection import CrossValidated
from .._selection.trials import Trials
from .._types import Matrix
from ._base import Adapter


class LogisticRegression(Adapter, logistic.LogisticRegression):
    """scikit-learn's `LogisticRegression`."""

    alpha = costs = None
    firth, multi_class, penalty = False, "multinomial", spellings.UNSET


class LogisticRegressionCV(CrossValidated, Adapter, LogisticClassifier):
    """scikit-learn's `LogisticRegressionCV`. `n_iter_` is that of the last fit alone."""

    alphas = costs = None
    multi_class, penalty = "multinomial", spellings.UNSET
    Cs: Any
    refit: bool
    use_legacy_attributes: Any

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """By `scoring`."""
        if self._scoring() == "accuracy":
            return super().score(X, y, sample_weight, offset)
        if offset is not None:
            raise ValueError(f"scoring={self.scoring!r} takes no offset.")
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self.scoring)(self, X, y, **weights)

    def _grid(self) -> np.ndarray:
        given_as_cs = not isinstance(self.Cs, str)
        given = self.Cs if given_as_cs else self.alphas
        if isinstance(given, Integral):
            return np.logspace(4, -4, int(given))
        return 1 / np.asarray(given, float) if given_as_cs else np.asarray(given, float)

    def _choose(self, search: Callable[..., Trials], backend: RowsBackend) -> None:
        is_given = self.l1_ratios is not None and not isinstance(self.l1_ratios, str)
        is_mixed = is_given and self.penalty in (spellings.UNSET, "elasticnet")
        ratios = np.ravel(self.l1_ratios).tolist() if is_mixed else [float(self.penalty == "l1")]
        self.alphas_, paths = self._grid(), list[Matrix]()
        scores = search(ratios, self.alphas_, paths).scores
        points = np.reshape(paths, (*scores.shape, -1, backend.width))
        # As in scikit-learn, the first of equal scores wins: over all folds, or in each.
        flat = scores.reshape(len(scores), -1)
        best = np.unravel_index(
            flat.sum(0).argmax() if self.refit else flat.argmax(1), scores.shape[1:]
        )
        self.C_ = float(np.mean(1 / self.alphas_[best[1]]))
        self.alpha_, self.l1_ratio_ = 1 / self.C_, float(np.mean(np.take(ratios, best[0])))
        self.Cs_, self.l1_ratios_, self.scores_ = 1 / self.alphas_, np.array(ratios), scores
        self.coefs_paths_ = np.roll(points, -int(backend.intercept), axis=-1)
        self._mean_x = None if self.refit else points[np.arange(len(points)), *best].mean(axis=0)

    def _strength(self) -> Strength:
        return self.alpha_, float(np.ravel(self.l1_ratio_)[0])

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        classes = self.classes_.tolist()
        super()._fit(backend, strength, start)
        if (x := self.__dict__.pop("_mean_x")) is not None:
            self._store_x(x.ravel(), backend)
            del self.result_
        if self.use_legacy_attributes in (True, "warn"):
            self._use_legacy_shapes(classes if len(classes) > 2 else classes[1:])

    def _use_legacy_shapes(self, classes: list[Any]) -> None:
        """Those before 1.10 go by class, and have an axis for l1_ratios only if it was given."""
        scores, paths = self.scores_.swapaxes(1, 2), self.coefs_paths_.swapaxes(1, 2)
        if self.l1_ratios is None or isinstance(self.l1_ratios, str):
            scores, paths = scores[:, :, 0], paths[:, :, 0]
        by_class: dict[str, Any] = {
            "C_": np.full(len(classes), self.C_),
            "l1_ratio_": np.full(len(classes), self.l1_ratio_),
            "scores_": dict.fromkeys(classes, scores),
            "coefs_paths_": dict(zip(classes, np.moveaxis(paths, -2, 0), strict=True)),
        }
        self.__dict__.update(by_class)
