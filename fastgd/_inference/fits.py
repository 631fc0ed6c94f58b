"""What `fit_many` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._storage import stored
from .._types import Mask, Matrix, Vector


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """What `fit_many` returns. Each array has a row for each model, which is NaN if it failed.

    Attributes
    ----------
    keys : ndarray of shape (n_models,)
        The groups' labels, the names of the columns of `each`, or else 0, 1, 2, ...
    names : list of str
        Of the columns. The one from `each` is called "each".
    coef, std_err, p_value : ndarray of shape (n_models, n_columns)
        The errors and tests are those of `summary`, and NaN where it has none, as under a penalty.
        A coefficient that a fit's rows do not determine is NaN too.
    intercept : ndarray of shape (n_models,)
    converged : ndarray of shape (n_models,)
    """

    keys: np.ndarray
    names: list[str]
    coef: Matrix
    intercept: Vector
    std_err: Matrix
    p_value: Matrix
    converged: Mask

    def __repr__(self) -> str:
        models, columns = self.coef.shape
        return f"<{models:,} fits of {columns:,} columns, {self.converged.sum():,} converged>"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each model and column, indexed by key and name.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        columns = {name: getattr(self, name).ravel() for name in ("coef", "std_err", "p_value")}
        for name in ("intercept", "converged"):
            columns[name] = getattr(self, name).repeat(len(self.names))
        index = pd.MultiIndex.from_product([self.keys, self.names], names=["key", "name"])
        return pd.DataFrame(columns, index)
