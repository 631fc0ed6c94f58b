"""A few rows of a tensor back end, in float64 on the device."""

from typing import Any

from ..._losses.terms import Tensor


class Tile:
    """A point has a row [b, w] or w for each output here, and scores have a column for each."""

    def __init__(self, backend: Any, rows: slice) -> None:
        self.xp, self.loss, self.intercept = backend.data.xp, backend.loss, backend.intercept
        self.X = backend.data.block(rows)
        self.y, self.weights, self.offset, self.inflation = (
            None if column is None else column[rows, :] for column in backend.per_row
        )

    @property
    def ones(self) -> Tensor:
        return self.xp.ones((self.X.shape[0], 1), dtype=self.X.dtype, device=self.X.device)

    @property
    def design(self) -> Tensor:
        """[1 X], or X without an intercept."""
        return self.xp.concat([self.ones, self.X], axis=1) if self.intercept else self.X

    def changes(self, v: Tensor) -> Tensor:
        return self.X @ v[:, 1:].T + v[:, 0] if self.intercept else self.X @ v.T

    def scores(self, x: Tensor) -> Tensor:
        return self.changes(x) if self.offset is None else self.changes(x) + self.offset

    def at(self, x: Tensor) -> Any:
        """The loss at x. A row of weight 0 may have any score, and must not overflow."""
        return self.loss.at(self.xp, self.y, self.counted(self.scores(x)))

    def counted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else self.xp.where(self.weights == 0, 0.0, values)

    def weighted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else values * self.weights

    def total(self, values: Tensor) -> Tensor:
        """The weighted sum of each column."""
        return self.xp.sum(self.weighted(values), axis=0)

    def products(self, r: Tensor, X: Tensor = None) -> Tensor:
        """[Σr, Xᵀr] for each column of r, weighted."""
        xp, r = self.xp, self.weighted(r)
        products = r.T @ (self.X if X is None else X)
        if not self.intercept:
            return products
        return xp.concat([xp.sum(r, axis=0)[:, None], products], axis=1)

    def grams(self, at: Any, columns: Tensor) -> Tensor:
        """Each output's own block of the Hessian, on these columns."""
        return columns.T @ (self.weighted(at.curvatures).T[:, :, None] * columns)

    def coupling(self, at: Any, columns: Tensor) -> Tensor:
        """Minus the softmax's Hessian, outside the outputs' own blocks."""
        xp, p = self.xp, at.probabilities
        p = p if self.weights is None else p * xp.sqrt(self.weights)
        spread = xp.reshape(p[:, :, None] * columns[:, None, :], (p.shape[0], -1))
        return spread.T @ spread
