"""Logistic regression."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from ..._fitting.fit import Fit
from ..._fitting.search import Search
from ..._fitting.training import Training
from ..._model import Model
from .. import logistic, spellings
from ..classifier import LogisticClassifier
from ..selection import CrossValidated
from .base import Adapter


class LogisticRegression(Adapter, logistic.LogisticRegression):
    """scikit-learn's `LogisticRegression`."""

    alpha = None


class LogisticRegressionCV(CrossValidated, Adapter, LogisticClassifier):
    """scikit-learn's `LogisticRegressionCV`. `n_iter_` is that of the last fit alone."""

    alphas, penalty, use_legacy_attributes = None, spellings.UNSET, True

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

    def _choose(self, search: Search) -> dict[str, Any]:
        if self.multi_class == "ovr":  # scikit-learn 1.6 and 1.7 then choose a C for each class
            raise ValueError("fastgd cannot honour multi_class='ovr' here. Leave it out.")
        is_given = self.l1_ratios is not None and not isinstance(self.l1_ratios, str)
        is_mixed = is_given and self.penalty in (spellings.UNSET, "elasticnet")
        ratios = np.ravel(self.l1_ratios).tolist() if is_mixed else [float(self.penalty == "l1")]
        alphas, backend, search.paths = self._grid(), search.backend, []
        scores = search.trials(ratios, alphas).scores
        points = np.reshape(search.paths, (*scores.shape, -1, backend.width))
        # As in scikit-learn, the first of equal scores wins: over all folds, or in each.
        flat = scores.reshape(len(scores), -1)
        first = flat.sum(0).argmax() if self.refit else flat.argmax(1)
        best = np.unravel_index(first, scores.shape[1:])
        C, l1_ratio = float(np.mean(1 / alphas[best[1]])), float(np.mean(np.take(ratios, best[0])))
        return {
            "C_": C, "alpha_": 1 / C, "l1_ratio_": l1_ratio, "alphas_": alphas, "Cs_": 1 / alphas,
            "l1_ratios_": np.array(ratios), "scores_": scores,
            "coefs_paths_": np.roll(points, -int(backend.intercept), axis=-1),
            "mean": None if self.refit else points[np.arange(len(points)), *best].mean(axis=0),
        }  # fmt: skip

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        if self.use_legacy_attributes in (True, "warn"):
            more |= self._in_legacy_shapes(more, np.asarray(training.classes).tolist())
        if (x := more.pop("mean")) is None:
            return fitted.model, fitted.result
        return training.completed(training.model(x.ravel(), moments=fitted.model.moments)), None

    def _in_legacy_shapes(self, more: dict[str, Any], classes: list[Any]) -> dict[str, Any]:
        """Those before 1.10 go by class, and have an axis for l1_ratios only if it was given."""
        classes = classes if len(classes) > 2 else classes[1:]
        scores, paths = more["scores_"].swapaxes(1, 2), more["coefs_paths_"].swapaxes(1, 2)
        if self.l1_ratios is None or isinstance(self.l1_ratios, str):
            scores, paths = scores[:, :, 0], paths[:, :, 0]
        return {
            "C_": np.full(len(classes), more["C_"]),
            "l1_ratio_": np.full(len(classes), more["l1_ratio_"]),
            "scores_": dict.fromkeys(classes, scores),
            "coefs_paths_": dict(zip(classes, np.moveaxis(paths, -2, 0), strict=True)),
        }
