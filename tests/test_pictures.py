"""Pictures of functions and of classifiers show what their legends say."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint
from sklearn.datasets import load_iris

import fastgd as fg

BOWL = fg.quadratic([[1, 0], [0, 4]], [-1, -4])


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    return next(each.get_xydata() for each in ax.lines if each.get_label() == label)


def test_descent_shows_runs_constraints_and_grid_points():
    limit = LinearConstraint([1, 1], ub=1)
    grid = fg.minimize(BOWL, solver=fg.GridSearch(7), bounds=(-2, 2))
    held = fg.minimize(BOWL, [-1, -1], constraints=limit)
    ax = fg.plot.descent(BOWL, grid, held, bounds=(-2, 2), constraints=limit, labels=["a", "b"])
    assert legend(ax) == [
        "contours of f",
        "edge of a constraint",
        "grid points",
        "a",
        "b",
        "start",
        "end",
    ]
    assert len(line(ax, "grid points")) == 49 and ax.get_aspect() == 1 and ax.texts
    assert_allclose(line(ax, "b"), held.history.x)


def test_arrows_are_the_gradients():
    arrows = fg.plot.gradients(BOWL, (-2, 2)).collections[-1]
    assert_allclose([arrows.U, arrows.V], [arrows.X - 1, 4 * arrows.Y - 4], atol=1e-12)


def test_a_chord_says_on_which_sides_the_function_lies():
    assert legend(fg.plot.chord(BOWL, [0, 0], [1, 2]))[2:] == ["f below the chord"]
    ax = fg.plot.chord(lambda x: x[0] ** 3, -1, 1)
    assert legend(ax)[2:] == ["f below the chord", "f above the chord"]
    assert_allclose(line(ax, "chord from a to b"), [[-1, -1], [1, 1]])


def test_a_boundary_lies_where_the_score_is_zero():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X, y = X.iloc[:, :2], y.map({0: "setosa", 1: "other", 2: "other"})
    model = fg.LogisticRegression().fit(X, y)
    ax = fg.plot.boundary(model, X, y)
    edge = ax.collections[-1].get_paths()[0].vertices
    assert np.abs(edge @ model.coef_[0] + model.intercept_).max() < 0.05
    assert len(line(ax, "class setosa")) == 50 and ax.get_xlabel() == X.columns[0]
    with pytest.raises(ValueError, match="two columns"):
        fg.plot.boundary(model, X.assign(more=1), y)
