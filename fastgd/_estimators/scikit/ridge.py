"""Ridge regression that chooses its own alpha, and ridge regression as a classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from ... import _checks
from ..._backends import backend_for
from ..._backends.rows import with_rows
from ..._backends.targets import shape_of
from ..._data.per_row import Inputs
from ..._fitting.fit import Fit, fit
from ..._fitting.leave_one_out import left_out_errors
from ..._fitting.search import Search
from ..._fitting.signs import SignTraining
from ..._fitting.training import Training
from ..._losses import Squared
from ..._model import Model
from ..._solvers.base import Goal
from ..._types import Vector
from ..classifier import ScoringClassifier
from ..held_out import Classifying, Predicting, judge
from ..selection import CrossValidated
from .base import Adapter
from .squares import OneAlpha, Squares


class _Signs(Adapter, ScoringClassifier):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _task(self) -> dict[str, Any]:
        return {"task": SignTraining, "loss": Squared(), "class_weight": self.class_weight}

    def _fit(self, inputs: Inputs, *more: Any) -> Any:  # type: ignore[override]
        with_rows(backend_for(inputs.X), type(self).__name__)
        return super()._fit(inputs, *more)

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        return _with_intercepts(fitted.model), fitted.result

    def summary(self, *arguments: Any, **options: Any) -> Any:
        """Refused, since least squares is no model of how labels arise."""
        raise ValueError(f"{type(self).__name__} has no standard errors. Use LogisticRegression.")

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import RidgeClassifier

        return RidgeClassifier(self._strength()[0], fit_intercept=self.fit_intercept)


class RidgeClassifier(OneAlpha, _Signs):
    """scikit-learn's `RidgeClassifier`, with one alpha for all classes."""


class _Chosen(CrossValidated):
    """With no `cv`, each row is left out in turn."""

    alpha_per_target = False
    _usual_scoring: str

    @property
    def max_iter(self) -> Any:  # type: ignore[override]
        raise AttributeError("max_iter")  # scikit-learn's tools take it for a parameter

    def _goal(self) -> Goal:
        return Goal()

    def _scoring(self) -> Any:
        return self._usual_scoring if self.scoring is None else self.scoring

    def _strength(self) -> tuple[float, float]:
        return float(np.max(vars(self).get("alpha_", 1.0))), 0.0

    def _fitted(self, inputs: Inputs, groups: Any, callback_for: Any) -> tuple[Training, Fit, Any]:
        alphas = self._checked_alphas()
        if self.cv is not None:
            return super()._fitted(inputs, groups, callback_for)
        if groups is not None:
            raise ValueError("groups need a cv, since cv=None leaves out single rows.")
        backend_for(inputs.X).require_rows("cv=None, which leaves one row out,")
        training = self._spec().at(1.0, 0.0).load(inputs)
        scores, more = self._left_out(training, alphas)
        more |= _best(alphas, scores)
        return training, _fit_each(training, more["alpha_"]), more

    def _choose(self, search: Search) -> dict[str, Any]:
        scores = search.trials([0.0], alphas := self._checked_alphas()).scores
        return _best(alphas, scores.mean(axis=(0, 1))) | {"l1_ratio_": 0.0}

    def _checked_alphas(self) -> Vector:
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible. Leave one out.")
        alphas = np.atleast_1d(_checks.finite("alphas", self.alphas, "index"))
        if alphas.ndim != 1 or len(alphas) == 0 or alphas.min() < 0:
            raise ValueError(f"alphas must be a list of numbers from 0 up; got {self.alphas!r}.")
        if self.cv is None and alphas.min() == 0:
            raise ValueError("alphas must be above 0 to leave one row out. Drop the 0, or give cv.")
        return alphas

    def _left_out(self, training: Training, alphas: Vector) -> tuple[np.ndarray, Any]:
        """The score of each alpha, which may have one for each target; and `cv_results_`."""
        y, weights = training.backend.targets[0].T, with_rows(training.backend, "cv").row_weights
        scorer = self.scoring and _scorer(training, self.scoring)
        by_target, scores, kept = self.alpha_per_target and training.n_parts > 1, [], []
        is_flat = not is_classifier(self) and len(shape_of(training.inputs.y)) == 1
        for errors in left_out_errors(training, alphas):
            if self.scoring is None:
                shown = errors**2 * weights
                scores.append(-shown.mean(axis=1 if by_target else None))
            else:
                shown = y - errors
                scores.append(
                    [*map(scorer, shown[:, :, None], y)] if by_target else scorer(shown.T)
                )
            if self.store_cv_results:
                kept.append(shown[0] if is_flat else shown)
        return np.array(scores), {"cv_results_": np.array(kept).T} if kept else {}


class RidgeCV(_Chosen, Squares):
    """scikit-learn's `RidgeCV`."""

    _usual_scoring = "r2"

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        is_flat = len(shape_of(training.inputs.y)) == 1
        return fitted.model if is_flat else _with_intercepts(fitted.model), fitted.result


class RidgeClassifierCV(_Chosen, _Signs):
    """scikit-learn's `RidgeClassifierCV`."""

    _usual_scoring = "accuracy"

    def _search(self, training: Any, groups: Any) -> Search:
        folds = self._folds(training.inputs.X, rows := training.labelled(), groups)
        return Search(training, folds, lambda _, test: judge(self, training, rows, test))


def _with_intercepts(model: Model) -> Model:
    """scikit-learn flattens the weights of a single column of y, but not its intercept."""
    return replace(model, intercept=np.atleast_1d(model.intercept))


def _best(alphas: Vector, scores: np.ndarray) -> dict[str, Any]:
    """As in scikit-learn, the first of equal scores wins."""
    best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)
    chosen = alphas[best] if best.ndim else float(alphas[best])
    return {"alpha_": chosen, "best_score_": np.fmax.reduce(scores, axis=0)}


def _scorer(training: Any, scoring: Any) -> Any:
    """A function of the rows' scores, and of a y if that is not the training's."""
    link, (own, weights) = training.link(), training.backend.targets
    model, extra = Predicting(link), {} if weights is None else {"sample_weight": weights}
    if training.classes is not None:
        model = Classifying(replace(link, classes=np.arange(len(link.classes))))
        own = training.labelled().y.astype(int)
    return lambda scores, y=own: get_scorer(scoring)(model, scores, y, **extra)


def _fit_each(training: Training, alphas: Any) -> Fit:
    """With one alpha, or one for each target."""
    fits = {alpha: fit(training, training.spec.at(alpha, 0.0)) for alpha in set(np.ravel(alphas))}
    if len(fits) == 1:
        return fits.popitem()[1]
    results = [fits[alpha].result[k] for k, alpha in enumerate(alphas)]
    x, moments = np.concatenate([each.x for each in results]), fits[alphas[0]].model.moments
    findings = [finding for each in fits.values() for finding in each.findings]
    return Fit(training.model(x, moments=moments), results, findings)
