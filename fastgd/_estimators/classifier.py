"""What the estimators share that predict the class of highest score."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._backends import backend_for
from .._backends.base import Backend
from .._backends.rows import RowsBackend, with_rows
from .._data.labels import ClassList, keep_classes, read_labels
from .._data.per_row import paired
from .._losses import Logistic, Multinomial
from .._tensors import as_numpy
from .._types import Mask, Matrix, Vector
from . import multiclass
from .base import LinearModel, Strength, prediction

MOST_CLASSES = 10_000


class Classifier(ClassifierMixin, LinearModel):
    class_weight: Any
    multi_class: str
    classes_: np.ndarray
    # Of the fit. With two classes all are the same model, and "labels" is for a y of several.
    _scheme: str = "multinomial"
    _fitted_classes: Mask | None = None  # if some of `classes_` had no weight
    _all_classes: np.ndarray  # during a fit, in which `classes_` lacks those

    @prediction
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
        scores = self._scores(X, offset)
        if self._scheme == "ovo":
            return multiclass.votes(as_numpy(scores), len(self.classes_))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @prediction
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The class of highest score.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._highest(X, offset)

    def _highest(self, X: Any, offset: Any) -> np.ndarray:
        scores = self.decision_function(*arguments(X, offset))
        if self._scheme == "labels":
            return as_numpy(scores > 0).astype(int)
        if scores.ndim == 1:
            return self.classes_.take(as_numpy(scores > 0))
        best = (
            scores.argmax(axis=1) if isinstance(scores, np.ndarray) else X.xp.argmax(scores, axis=1)
        )
        return self.classes_.take(as_numpy(best))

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
        return backend_for(X).score(accuracy_score, self, paired(X, y, sample_weight, offset))

    def to_sklearn(self) -> Any:
        """An equal, fitted scikit-learn model, for ONNX, SHAP and model servers.

        Returns
        -------
        LogisticRegression or LinearSVC
            Inside a `OneVsRestClassifier` or `OneVsOneClassifier` under those schemes, a
            `Pipeline` with a one-hot encoder for categories (which needs pandas), and a
            `FixedThresholdClassifier` with `costs`.
        """
        from .export import classifier

        return classifier(self)

    def _scores(self, X: Any, offset: Any, probabilities: bool = False) -> Matrix:
        data, offset = self._input(X, offset, self._outputs)
        if offset is not None:
            self._check_offset(offset)
            offset = multiclass.pair_offsets(offset) if self._scheme == "ovo" else offset
        loss = Logistic() if self._outputs == 1 else Multinomial()
        return self._predict(data, offset, loss, probabilities)

    @property
    def _outputs(self) -> int:
        count = len(vars(self).get("classes_", ()))
        return count if count > 2 else self._n_targets

    def _check_offset(self, offset: Vector | None) -> None:
        if (
            offset is not None
            and offset.ndim == 1
            and self._outputs > 1
            and not self._shares_passes()
        ):
            raise ValueError(
                f"offset needs a column for each of the {self._outputs} classes: under "
                f"multi_class={self._scheme!r}, one that is the same for all has no effect."
            )

    def _remember_targets(self, backend: Backend, listed: ClassList | None) -> None:
        assert listed is not None
        classes, self._fitted_classes = listed
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, past the limit of {MOST_CLASSES:,}. To predict "
                "a number, use LinearRegression."
            )
        if self._n_targets > 1:
            self.classes_, self._scheme = classes, "labels"
            return
        if listed.fitted is not None:
            self._all_classes, classes = classes, classes[listed.fitted]
        self.classes_, self._scheme = classes, self._scheme if len(classes) > 2 else "multinomial"
        if self._scheme != "multinomial":
            backend.require_some_rows(f"multi_class={self._scheme!r}")
        if len(classes) > 2:
            self._check_offset(backend.offset_range)

    def _can_resume(self, before: dict[str, Any]) -> bool:
        has_all = self._fitted_classes is None and before.get("_fitted_classes") is None
        return has_all and super()._can_resume(before)

    def _parts(self, backend: Backend) -> Iterable[Backend]:
        if self._scheme in ("multinomial", "labels"):
            return super()._parts(backend)
        split = multiclass.pairs if self._scheme == "ovo" else multiclass.against_the_rest
        return split(with_rows(backend, "multi_class"))

    def _count_parts(self) -> int:
        count = len(self.classes_)
        return {"ovr": count, "ovo": count * (count - 1) // 2}.get(self._scheme, self._n_targets)

    def _shares_passes(self) -> bool:
        return self._scheme in ("ovr", "labels")

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        super()._fit(backend, strength, start)
        self.n_iter_ = np.array(self.n_iter_, np.int32, ndmin=1)
        if self._fitted_classes is not None:
            x = multiclass.with_absent(self._coefficients(), self._fitted_classes, self._scheme)
            self._store(x[:, 1:].copy(), x[:, 0].copy())
            self.classes_ = self.__dict__.pop("_all_classes")

    def _without_absent(self, part: Backend, solutions: np.ndarray) -> tuple[Any, Backend | None]:
        if not part.intercept or part.loss.recession(part.targets[0][:1], part.outputs) is None:
            return slice(None), part
        return multiclass.on_present_classes(with_rows(part, "path"), solutions)

    def _judged(self, rows: RowsBackend, y: Any, sample_weight: Any) -> RowsBackend:
        """Class weights shape the fit and not the score, as in scikit-learn."""
        if self.class_weight is None:
            return rows
        plain = read_labels(np.ravel(y), sample_weight, None, rows.n_rows)
        if (kept := self._fitted_classes) is not None and plain.totals()[~kept].any():
            raise ValueError("class_weight is zero for a class, which then cannot be scored.")
        plain = keep_classes(plain, kept)
        return replace(rows, y=plain.y, weights=plain.weights)


def arguments(X: Any, offset: Any) -> tuple[Any, ...]:
    """A subclass's methods may take X alone, as scikit-learn's do."""
    return (X,) if offset is None else (X, offset)
