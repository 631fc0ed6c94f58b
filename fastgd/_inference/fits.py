"""What `fit_many` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends import backend_for
from .._data import per_row
from .._design.matching import read_new
from .._model import Model
from .._model.prediction import new_inputs
from .._storage import stored
from .._types import Mask, Matrix, Vector
from .._warnings import warn


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """What `fit_many` returns. Each array has a row for each model, which is NaN if it failed.

    Attributes
    ----------
    keys : ndarray of shape (n_models,)
        The groups' labels or tuples of them, the names of the columns of `each`, or else 0, 1, ...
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
    _shared: Model | None = None  # the design and the link of all
    _own: dict[int, Model] | None = None  # those that a row of `coef` cannot hold
    _ways: list[Any] | None = None  # the names of the columns of `groups`, if they had any

    def __repr__(self) -> str:
        models, columns = self.coef.shape
        return f"<{models:,} fits of {columns:,} columns, {self.converged.sum():,} converged>"

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of X that the models read, if X was a table."""
        if self._shared is None or self._shared.design.names is None:
            raise AttributeError("These fits have no feature_names_in_.")
        return np.array(self._shared.design.names, object)

    def predict(self, X: Any, groups: Any, offset: Any = None, exposure: Any = None) -> np.ndarray:
        """What the estimator's `predict` gives for each row, with the model of the row's group.

        A row gets NaN if its group has no model, or if that group's rows leave its score open,
        as they do for a level that they lack in a column with no penalty.

        Parameters
        ----------
        X : array_like, sparse matrix, table, dict or list of dicts
        groups : array_like, str or list of str
            As in `fit_many`. After `weights`, the number of each row's model.
        offset, exposure : str, float or array_like, optional
            As in the estimator's `predict`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._by_group("predict", X, groups, offset, exposure)

    def predict_proba(self, X: Any, groups: Any, offset: Any = None) -> np.ndarray:
        """The same for the probability of each class, in sorted order.

        Parameters
        ----------
        X, groups, offset
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._by_group("probabilities", X, groups, offset, None)

    def _by_group(self, output: str, X: Any, groups: Any, offset: Any, exposure: Any) -> Any:
        if (shared := self._shared) is None:
            raise ValueError("Fits of each column, and those of earlier releases, cannot predict.")
        if not hasattr(link := shared.link, output):
            raise ValueError("These models have no classes. Use predict.")
        backend_for(X).require_rows("fit_many")
        X, groups = per_row.named_groups(X, self._in_order(groups))
        X, _, _, offset, _ = new_inputs(shared, X, None, None, offset, exposure, groups=groups)
        data, unseen = read_new(shared.design, X, "fit_many")
        scores = shared.of_rows("scores", data, offset, 1, unseen)  # at weights of zero
        models = self._numbers(groups, data.n_rows)
        for start, block in data.row_blocks(2):
            own = models[part := slice(start, start + len(block))]
            scores[part, 0] += np.einsum("ij,ij->i", block, self.coef[own]) + self.intercept[own]
        scores[models < 0] = np.nan
        is_open, found = np.isnan(scores[:, 0]), getattr(link, output)(np.nan_to_num(scores))
        for k in (own_models := self._own or {}).keys() & set(models.tolist()):
            model, rows = own_models[k], np.flatnonzero(models == k)
            moves = link.offsets(offset, data.n_rows, 1)
            own = model.of_rows(
                "scores", data.take_rows(rows), None if moves is None else moves[rows], 1,
                [(j, mask[rows]) for j, mask in unseen],
            )  # fmt: skip
            is_open[rows], own = (
                np.isnan(own[:, 0]),
                getattr(model.link, output)(np.nan_to_num(own)),
            )
            if own.ndim == 2:  # an ordered class may be absent from the group
                own = own @ (model.link.classes[:, None] == link.classes)
            found[rows] = own
        for j, mask in unseen:
            if (term := shared.design.categories[j]).unseen == "nan":
                warn(f"The column {term.name!r} has levels that no fit saw. Their rows get NaN.")
                is_open |= mask
        if is_open.any():
            found = found.astype(float if found.dtype.kind in "iuf" else object)
            found[is_open] = np.nan
        return found

    def _in_order(self, groups: Any) -> Any:
        """Columns that have the fit's names go by those."""
        names = per_row.names_of_groups(groups)
        if not self._ways or names == self._ways or {*names} != {*self._ways}:
            return groups
        return self._ways if isinstance(groups, list) else [groups[name] for name in self._ways]

    def _numbers(self, groups: Any, n_rows: int) -> np.ndarray:
        """Of each row's model, or −1."""
        keys, places = per_row.crossed_groups(groups, n_rows)
        known = {key: k for k, key in enumerate(self.keys.tolist())}
        if unseen := [key for key in keys.tolist() if key not in known]:
            warn(
                f"{len(unseen):,} of the groups have no model, such as {unseen[0]!r}. They get NaN."
            )
        return np.array([known.get(key, -1) for key in keys.tolist()])[places]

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
