"""The fitted model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._data import Data
from .._data.dense import DenseData
from .._design.design import Design, Unseen
from .._storage import stored
from .._types import Matrix, Vector
from .links import Link, Softmax
from .scores import linear_scores


@stored
@dataclass(frozen=True, eq=False)
class Model:
    """A row's scores are ``coef @ columns + intercept + offset``. `link` predicts from them.

    Attributes
    ----------
    coef, intercept
        As an estimator shows them: a row and a value for each score, or a vector and a number.
    sources : dict
        Has "offset" and "exposure" if the fit had them, so that predictions need them too; and
        each argument that named a column of X. The values are those names, or None.
    estimated : dict
        The parameters of the loss that were fitted too, such as theta.
    moments : ndarray or None
        The mean and the standard deviation of each column over the fit's rows. `sparsify` keeps
        only those of the columns that have a weight.
    open_directions : ndarray or None
        Rows [b, w] along which the fit's rows left the coefficients open. A row is not determined
        if its score along one of them exceeds 1 in size.
    """

    design: Design
    link: Any
    coef: Any
    intercept: Any
    sources: dict[str, str | None] = field(default_factory=dict)
    estimated: dict[str, Any] = field(default_factory=dict)
    moments: Matrix | None = None
    open_directions: Matrix | None = None

    @property
    def weights(self) -> Matrix:
        """`coef` as a dense matrix."""
        coef = self.coef
        return np.atleast_2d(coef.toarray() if hasattr(coef, "toarray") else coef)

    @property
    def blocks(self) -> Matrix:
        """[b, w], a row for each score."""
        blocks = np.empty((len(weights := self.weights), weights.shape[1] + 1))
        blocks[:, 0], blocks[:, 1:] = self.intercept, weights
        return blocks

    @property
    def all_moments(self) -> Matrix | None:
        """With zeros for the columns that `sparsify` has left out."""
        if self.moments is None or self.moments.shape[1] == self.design.width:
            return self.moments
        moments = np.zeros((2, self.design.width))
        moments[:, self.weights.any(axis=0)] = self.moments
        return moments

    def check(self) -> None:
        """Raises if its parts do not go together, as in a file that was edited."""
        shape, intercepts = np.shape(self.coef), np.asarray(self.intercept, float)
        fits = shape[-1] == self.design.width and intercepts.size in (1, np.prod(shape[:-1]))
        if not (fits and isinstance(self.link, Link)):
            raise ValueError("The coefficients do not suit the columns.")
        self.of_rows("predict", DenseData(np.zeros((1, shape[-1]))), None, 1)

    def of_rows(
        self,
        output: str,
        data: Data,
        offset: Any,
        threads: int,
        unseen: Unseen = (),
        columns: Any = None,
    ) -> Any:
        """`output` is the name of a method of the link. The data may have only some `columns`."""
        link, coef = self.link, self.coef
        if columns is not None:
            coef = (coef if type(coef) is np.ndarray else self.weights).take(columns, -1)
        if offset is not None:
            offset = link.offsets(offset, data.n_rows, np.size(self.intercept))
        is_plain = not unseen and self.open_directions is None
        if is_plain and output == "probabilities" and type(link) is Softmax:  # in the same pass
            return linear_scores(data, coef, self.intercept, offset, True, threads)
        scores = linear_scores(data, coef, self.intercept, offset, False, threads)
        for j, rows in unseen:
            scores[rows] += self.unseen_effect(j)
        if (open_ := self.open_directions) is not None:
            moves = linear_scores(data, open_[:, 1:], open_[:, 0], None, False, threads)
            scores[np.abs(moves).max(axis=1) > 1] = np.nan
        return getattr(link, output)(scores)

    def unseen_effect(self, j: int) -> Vector | float:
        """On each score, of a level of term j that the fit never saw."""
        kind, span = self.design.categories[j].unseen, self.design.span(j)
        if kind == "average" and self.moments is not None:
            return self.weights[:, span] @ self.moments[0, span]
        return 0.0 if kind in ("zero", "expected") else np.nan

    def without_sets(self) -> Model:
        """Of a conditional logit, in which the sets' effects cancel. Its mean score is zero."""
        assert self.moments is not None
        coef = self.coef.copy()
        coef[self.design.span(self.design.absorbed[0])] = 0
        return replace(self, coef=coef, intercept=-coef @ self.moments[0])

    def importances(self) -> Vector:
        """The standard deviation of each term's share of the scores, over the fit's rows."""
        assert self.moments is not None
        design, weights = self.design, self.weights
        if design.own_terms is None:
            return np.sqrt(((weights * self.moments[1]) ** 2).mean(axis=0))
        variances = [
            term.variances(weights[:, (span := design.span(j))], self.moments[:, span]).sum()
            for j, term in enumerate(design.own_terms)
        ]
        return np.sqrt(np.maximum(variances, 0) / len(weights))
