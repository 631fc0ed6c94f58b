"""Where a classifier changes its mind."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_of_names
from .._data.per_row import paired
from .._tensors import as_numpy
from ._surface import mesh

MARGIN = 0.08  # of the data's range, on each side


def boundary(model: Any, X: Any, y: Any = None, *, ax: Any = None) -> Any:
    """Draw the rows of two columns by class, over the regions where a model predicts each class.

    Parameters
    ----------
    model : classifier, Pipeline, FormulaFit, Result or array_like
        Fitted on two numeric columns, of which a pipeline or a formula may make more. A `Result`,
        or its `x`, is read as the weights of a logistic or multinomial `Objective`.
    X : array_like or table of shape (n_rows, 2)
        For a formula's fit it may have other columns too.
    y : array_like of shape (n_rows,)
        For a formula's fit, by default its own column of X.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0, 0], [1, 0], [0, 1], [2, 2]], ["no", "no", "yes", "yes"]
    >>> fg.plot.boundary(fg.LogisticRegression().fit(X, y), X, y).get_xlabel()
    'x[0]'
    """
    import pandas as pd
    from sklearn.utils.validation import check_X_y

    from .._inference.classifiers import OfFormula, as_classifier

    model, y = as_classifier(model, X, y, "boundary")
    X, y, *_ = paired(X, y)
    if isinstance(model, OfFormula):
        X = pd.DataFrame({name: np.asarray(X[name]) for name in model.fit._model.design.names})
        known = X.notna().all(axis=1).to_numpy() & ~pd.isna(y := np.asarray(y))
        X, y = X[known], y[known]
    if np.shape(X)[1:] != (2,):
        raise ValueError(f"boundary needs two columns; got the shape {np.shape(X)}.")
    rows, y = check_X_y(as_numpy(X), as_numpy(y))
    room = MARGIN * np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    xs, ys, points = mesh(rows.min(axis=0) - room, rows.max(axis=0) + room, 400)
    names, ax = getattr(X, "columns", None), axes_or_new(ax)
    predicted = np.asarray(
        model.predict(points if names is None else pd.DataFrame(points, columns=names))
    )
    for k, label in enumerate(model.classes_):
        if (region := (predicted == label).reshape(xs.shape)).any():
            ax.contourf(xs, ys, region, [0.5, 1.5], colors=f"C{k}", alpha=0.15)
        if region.any() and not region.all():
            ax.contour(xs, ys, region, [0.5], colors="0.3", linewidths=0.8)
        ax.plot(*rows[y == label].T, ".", color=f"C{k}", markersize=5, label=f"class {label}")
    ax.plot([], [], color="0.3", linewidth=0.8, label="the model's boundary")
    legend_of_names(ax)
    across, up = ("x[0]", "x[1]") if names is None else names
    ax.set_xlabel(str(across), parse_math=False)
    ax.set_ylabel(str(up), parse_math=False)
    return ax
