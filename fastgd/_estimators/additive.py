"""Additive models, for tables as they come."""

from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _checks
from .._data.per_row import Inputs, paired
from .._fitting.additive.effects import edf_and_errors
from .._fitting.additive.fit import Structure, fit_additive
from .._fitting.fit import Fit
from .._fitting.path import progress
from .._fitting.spec import Spec
from .._fitting.training import Training
from .base import LinearModel
from .classifier import LogisticClassifier
from .glm import Generalised


@dataclass(eq=False, repr=False, kw_only=True)
class Additive(LinearModel):
    """The linear models' parameters that do not apply are left out of the constructor."""

    monotonic_cst: Any = None
    interactions: Any = "auto"
    weight_kind: str | None = None
    missing: str = "indicator"
    penalty_factor: Any = field(default=None, init=False)
    bounds: Any = field(default=None, init=False)
    standardize: bool = field(default=False, init=False)
    penalty_groups: Any = field(default=None, init=False)
    fit_intercept: bool = field(default=True, init=False)

    _has_own_terms = True
    if TYPE_CHECKING:
        _errors: list[np.ndarray] = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def summary(self) -> Any:  # type: ignore[override]
        """A row for each term.

        Returns
        -------
        pandas.DataFrame
            Its `kind`, its effective degrees of freedom `edf`, and its `importance`: the standard
            deviation of its share of the score, over the fit's rows.
        """
        import pandas as pd

        model = self._current()
        kinds = [term.form for term in model.design.terms]  # type: ignore[attr-defined]
        columns = {"kind": kinds, "edf": self.edf_, "importance": model.importances()}
        return pd.DataFrame(columns, pd.Index(self.term_names_, name="term"))

    def effects(self, name: str) -> Any:
        """What one term adds to the score, as a table. For "bins" that is a part of a scorecard.

        Parameters
        ----------
        name : str
            One of `term_names_`.

        Returns
        -------
        pandas.DataFrame
            The `effect`, as in `contributions`, and for a single column its `std_err`. There is a
            row for each level or each bin, which is a ``pandas.Interval``, and one for "unseen"
            levels or "missing" numbers. A "linear" term is given at its column's least, mean and
            greatest value. With more than two classes, each class has these columns.
        """
        from .._inference.term_table import term_table

        classes = getattr(self, "classes_", None)
        return term_table(self._current(), self._place(name), self._errors, classes)

    def _place(self, name: str) -> int:
        if name not in (known := self.term_names_):
            raise ValueError(f"The model has no term {name!r}. It has {known[:20]}.")
        return known.index(name)

    @property
    def term_names_(self) -> list[str]:
        """Each column's name, and then ``"a:b"`` for each pair."""
        return [term.name for term in self._current().design.terms]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The standard deviation of each column's contribution, with half of its pairs'."""
        design, variances = (model := self._current()).design, model.importances() ** 2
        for j in range(design.n_inputs, len(design.terms)):
            variances[design.terms[j].variable] += variances[j] / 2
        return np.sqrt(variances[: design.n_inputs])

    def _strength(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _spec(self) -> Spec:
        _checks.choice("An additive model's missing", self.missing, ["indicator"])
        return super()._spec()._replace(several=False, takes_missing=False)

    def _fitted(self, inputs: Inputs, groups: Any, callback_for: Any) -> tuple[Training, Fit, Any]:
        spec = self._spec()
        structure = Structure(self.terms, self.monotonic_cst, self.interactions, self.weight_kind)
        with progress(None, spec.verbose, "step") as advance:
            own = spec._replace(verbose=0)
            training, fitted = fit_additive(own, inputs, structure, partial(advance, 1))
        edf, errors = edf_and_errors(training, fitted)
        return training, fitted, {"edf_": edf, "_errors": errors}

    def _sklearn_template(self) -> Any:
        return LinearModel._sklearn_template(self)


@dataclass(eq=False, repr=False)
class AdditiveClassifier(Additive, LogisticClassifier):
    """Logistic regression with a term for each column and for some pairs, and nothing to tune.

    Each term has its own penalty, whose strength REML chooses. Missing values, rare levels and
    unseen levels need no setting. Beyond the fit's values a curve stays level.

    Parameters
    ----------
    terms : dict, optional
        For some columns, their kind of term. "smooth", the default for numbers, is a curve that is
        drawn towards a straight line, and that towards zero. "levels", the default for categories
        and for up to five values, is an effect for each. "linear" is one weight. "bins", or a list
        of edges, gives steps whose neighbours are drawn together.
    monotonic_cst : dict or array_like, optional
        1 for a column in which the score never falls, and −1 for one in which it never rises.
        Such a column is in no pair. It needs two classes.
    interactions : "auto", None or list of pairs
        "auto" adds the pairs that earn their place.
    weight_kind : {"frequency", "precision", "sampling"}, optional
        Frequencies count repeated rows, which is evidence for more detail. The other kinds only say
        which rows matter more. By default, whole weights are frequencies if they are small, up to
        about 5, or if the table is a tally with one row for each combination of X and y.
    class_weight, costs, solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LogisticRegression`.
    missing : {"indicator"}
        A missing value always has an effect of its own.

    Attributes
    ----------
    term_names_ : list of str
    edf_ : ndarray
        Each term's effective degrees of freedom.
    feature_importances_ : ndarray
        The standard deviation of each column's share of the score, with half of its pairs'.
    result_ : Result
        The certified fit at the chosen `strengths_`.
    classes_, coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in `LogisticRegression`. `coef_` has the weights of the terms' bases.

    Examples
    --------
    >>> import fastgd as fg, numpy as np
    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> fg.AdditiveClassifier().fit(x, abs(x[:, 0]) < 1).predict([[-2], [0], [2]])
    array([False,  True, False])
    """

    terms: Any = None
    _: KW_ONLY
    multi_class: str = field(default="multinomial", init=False)


@dataclass(eq=False, repr=False)
class AdditiveRegressor(Additive, Generalised):  # type: ignore[misc]
    """A generalised linear model with the terms of `AdditiveClassifier`.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma", "tweedie", "negative_binomial", "binomial"}
    terms, monotonic_cst, interactions, weight_kind, missing
        As in `AdditiveClassifier`, whose attributes it has too.
    link, power, theta, solver, tol, max_iter, random_state, n_jobs, verbose
        As in `GLM`.

    Examples
    --------
    >>> import fastgd as fg, numpy as np
    >>> x = np.linspace(-3, 3, 121)[:, None]
    >>> fg.AdditiveRegressor().fit(x, x[:, 0] ** 2).predict([[-2], [1]]).round(1)
    array([4., 1.])
    """

    family: str = "gaussian"
    terms: Any = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the model. X is not changed.

        Parameters
        ----------
        X : array_like or table of shape (n_rows, n_columns)
        y, sample_weight, offset, exposure
            As in `GLM.fit`.

        Returns
        -------
        self
        """
        return self._fit(paired(X, y, sample_weight, offset, exposure))
