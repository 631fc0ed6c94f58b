"""Where a classifier changes its mind."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_of_names
from .._tensors import as_numpy
from ._surface import mesh

MARGIN = 0.08  # of the data's range, on each side


def boundary(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the rows of two columns by class, over the regions where a model predicts each class.

    Parameters
    ----------
    model : classifier or Pipeline
        Fitted on two numeric columns. A pipeline may make more columns of them.
    X : array_like or table of shape (n_rows, 2)
    y : array_like of shape (n_rows,)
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
    from sklearn.utils.validation import check_is_fitted, check_X_y

    check_is_fitted(model)
    rows, y = check_X_y(as_numpy(X), as_numpy(y))
    if rows.shape[1] != 2 or not hasattr(model, "classes_"):
        raise ValueError(
            f"boundary needs a classifier and two columns; got {type(model).__name__} and "
            f"{rows.shape[1]} columns."
        )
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
