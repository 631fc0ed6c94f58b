"""What the two logistic estimators share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend
from .._backends.cpu import in_memory
from .._backends.targets import Classes
from .._data.labels import ClassList
from .._data.per_row import paired
from .._losses import Logistic, Multinomial
from .._solvers.base import Solver
from .._solvers.minimize import as_solver
from .._solvers.result import Result
from .._solvers.strategies.auto import Auto
from .._types import Mask, Matrix, Vector
from . import multiclass, spellings
from .base import LinearModel, Strength, prediction
from .workers import count_workers, for_worker, in_order

MOST_CLASSES = 10_000
USUAL_PASSES = 20  # of a fit, with its Hessians


class Classifier(ClassifierMixin, LinearModel):
    class_weight: Any
    costs: Any
    multi_class: str
    classes_: np.ndarray
    _scheme: str = "multinomial"  # of the fit; with two classes all are the same model
    _fitted_classes: Mask | None = None  # if some of `classes_` had no weight
    _all_classes: np.ndarray  # during a fit, in which `classes_` lacks those

    @prediction
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The scores: log-odds of the second class if there are two, else a column a class.

        Under ``"ovo"`` a class's score is its votes, plus a fraction that breaks ties.
        """
        scores = self._scores(X, offset)
        if self._scheme == "ovo":
            return multiclass.votes(scores, len(self.classes_))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @prediction
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        if self._scheme == "multinomial" and not self._is_overridden:
            return self._scores(X, offset, probabilities=True)
        if self._scheme == "ovo":
            return multiclass.coupled(self._scores(X, offset), len(self.classes_))
        with np.errstate(under="ignore"):
            return np.exp(self._log_probabilities(X, offset))

    @prediction
    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logarithm of `predict_proba`. It is finite even where that rounds to zero."""
        if self._scheme == "ovo":
            return np.log(self.predict_proba(*_arguments(X, offset)))
        return self._log_probabilities(X, offset)

    def _log_probabilities(self, X: Any, offset: Any) -> Matrix:
        scores = self.decision_function(*_arguments(X, offset))
        scores = scores.reshape(len(scores), -1)
        with np.errstate(under="ignore"):
            if scores.shape[1] == 1:
                return log_expit(scores * [-1, 1])
            return log_softmax(log_expit(scores) if self._scheme == "ovr" else scores, axis=1)

    @prediction
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The class of least expected cost; with no `costs`, the one of highest score."""
        if self.costs is not None:
            probabilities = self.predict_proba(*_arguments(X, offset))
            expected = probabilities @ _checks.costs(self.costs, len(self.classes_))
            return self.classes_[expected.argmin(axis=1)]
        scores = self.decision_function(*_arguments(X, offset))
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        return backend_for(X).score(accuracy_score, self, paired(X, y, sample_weight, offset))

    def to_sklearn(self) -> Any:
        """An equal, fitted scikit-learn model, for ONNX, SHAP and model servers.

        Returns
        -------
        LogisticRegression
            Inside a `OneVsRestClassifier` or `OneVsOneClassifier` under those schemes, a
            `Pipeline` with a one-hot encoder for categories (which needs pandas), and a
            `FixedThresholdClassifier` with `costs`.
        """
        from .export import classifier

        return classifier(self)

    def _sklearn_template(self) -> Any:
        from .export import unfitted_logistic

        return unfitted_logistic(self)

    def _scores(self, X: Any, offset: Any, probabilities: bool = False) -> Matrix:
        data, offset = self._input(X, offset, self._outputs)
        if offset is not None:
            self._check_offset(offset)
            offset = multiclass.pair_offsets(offset) if self._scheme == "ovo" else offset
        loss = Logistic() if self._outputs == 1 else Multinomial()
        return self._predict(data, offset, loss, probabilities)

    @property
    def _is_overridden(self) -> bool:
        return type(self).decision_function is not Classifier.decision_function

    @property
    def _outputs(self) -> int:
        count = len(vars(self).get("classes_", ()))
        return count if count > 2 else 1

    def _check_offset(self, offset: Vector | None) -> None:
        if offset is not None and offset.ndim == 1 and self._outputs > 1 and self._scheme != "ovr":
            raise ValueError(
                f"offset needs a column for each of the {self._outputs} classes: under "
                f"multi_class={self._scheme!r}, one that is the same for all has no effect."
            )

    def _solver(self) -> Solver:
        return as_solver(spellings.solver(self.solver))

    def _target_reader(self, known: np.ndarray | None = None) -> Classes:
        self._scheme = spellings.scheme(self.multi_class, self.solver)
        return Classes(self.class_weight, self._scheme == "multinomial", known)

    def _remember_targets(self, backend: Backend, listed: ClassList | None) -> None:
        assert listed is not None
        classes, self._fitted_classes = listed
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, past the limit of {MOST_CLASSES:,}. To predict "
                "a number, use LinearRegression."
            )
        if self.costs is not None:
            _checks.costs(self.costs, len(classes))
        if listed.fitted is not None:
            self._all_classes, classes = classes, classes[listed.fitted]
        self.classes_, self._scheme = classes, self._scheme if len(classes) > 2 else "multinomial"
        if self._scheme != "multinomial":
            backend.require_rows(f"multi_class={self._scheme!r}")
        if len(classes) > 2:
            self._check_offset(backend.offset_range)

    def _can_resume(self, before: dict[str, Any]) -> bool:
        has_all = self._fitted_classes is None and before.get("_fitted_classes") is None
        return has_all and super()._can_resume(before)

    def _parts(self, backend: Backend) -> Iterable[Backend]:
        if self._scheme == "multinomial":
            return [backend]
        split = multiclass.pairs if self._scheme == "ovo" else multiclass.against_the_rest
        return split(in_memory(backend, "multi_class"))

    def _count_parts(self) -> int:
        count = len(self.classes_)
        return {"multinomial": 1, "ovr": count, "ovo": count * (count - 1) // 2}[self._scheme]

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        if self._scheme == "multinomial":
            super()._fit(backend, strength, start)
            self.n_iter_ = np.empty(1, np.int32)
            self.n_iter_[0] = self.result_.n_iter
        else:
            self._fit_parts(backend, strength, start)
        if self._fitted_classes is not None:
            x = multiclass.with_absent(self._coefficients(), self._fitted_classes, self._scheme)
            self._store(x[:, 1:].copy(), x[:, 0].copy())
            self.classes_ = self.__dict__.pop("_all_classes")

    def _fit_parts(self, backend: Backend, strength: Strength, start: Matrix | None) -> None:
        shared = self._solve_together(backend, strength, start)
        rows = in_memory(backend, "multi_class")
        count, cost = self._count_parts(), backend.pass_cost / backend.outputs
        workers = 1 if self.verbose else count_workers(rows, count, cost, USUAL_PASSES)

        def run(job: tuple[int, Backend]) -> Callable[[], Result]:
            k, part = job
            if shared and shared[k].converged:
                return lambda: shared[k]
            x = shared[k].x if shared else None if start is None else start[k]
            part = for_worker(in_memory(part, "multi_class"), workers)
            return self._run(self._problem(part, *strength), x)

        self.result_ = [
            review() for review in in_order(run, enumerate(self._parts(backend)), workers)
        ]
        self._store_x(np.concatenate([result.x for result in self.result_]), backend)
        self.n_iter_ = np.array([result.n_iter for result in self.result_], dtype=np.int32)

    def _solve_together(
        self, backend: Backend, strength: Strength, start: Matrix | None
    ) -> list[Result]:
        if self._scheme != "ovr" or not isinstance(self._solver(), Auto):
            return []
        goal, joint = self._goal(), self._problem(backend, *strength)
        if goal.tol == 0 or goal.max_iter is not None or not multiclass.shares_passes(joint):
            return []
        return multiclass.solve_together(*self._prepare(joint, start)[:2], goal)


def _arguments(X: Any, offset: Any) -> tuple[Any, ...]:
    """A subclass's methods may take X alone, as scikit-learn's do."""
    return (X,) if offset is None else (X, offset)
