"""Bad input gets an error that names the cause."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from support import LAYOUTS, problem

import fastgd as fg

X, Y = problem()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("shape", [(50, 5), (40_000, 20), (50, 700)])
def test_a_bad_cell_is_named_by_every_entry_point(layout, value, name, shape):
    data, y = problem("logistic", *shape)
    fitted = fg.LogisticRegression(10, l1_ratio=1).fit(data, y)
    data[43, 2] = value
    data, without = LAYOUTS[layout](data), np.arange(len(y)) != 43
    calls = [
        lambda: fg.LogisticRegression(l1_ratio=1).fit(data, y),
        lambda: fg.LogisticRegression().fit(data, y, sample_weight=without),
        lambda: fg.LogisticRegression().partial_fit(data, y, [0, 1]),
        lambda: fg.LinearRegression(1).fit(data, y),
        lambda: fg.LinearRegression(1, loss="absolute").fit(data, y),
        lambda: fg.LogisticRegressionCV(3).fit(data, y),
        lambda: fg.path(fitted, data, y, [3, 2, 1]),
        lambda: fg.Objective(data, y),
        lambda: fitted.predict_proba(data),
        lambda: fitted.predict(data),
    ]
    for solver in ("auto", "gd", "accelerated", "sgd", "lbfgs", "newton"):
        calls.append(lambda solver=solver: fg.LogisticRegression(solver=solver).fit(data, y))
    for call in calls:
        with pytest.raises(ValueError, match=f"X has {name} at row 43, column 2"):
            call()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.ones(200)), "only one class"),
        ((X, Y[:-1]), "X has 200 rows but y has 199"),
        ((X[:, 0], Y), "must be a 2D array"),
        ((X, np.where(np.arange(200) == 7, np.nan, Y)), "y has NaN at row 7"),
        ((X, Y + 0.5), "continuous"),
        ((X, Y, None, np.zeros(3)), "offset has 3"),
    ],
)
def test_bad_arguments_of_fit_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fg.LogisticRegression().fit(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [("alpha", -1), ("alpha", np.nan), ("l1_ratio", 2), ("tol", -1), ("max_iter", 1.5),
     ("solver", "best"), ("n_jobs", 0), ("multi_class", "all"), ("penalty_factor", [1, 2]),
     ("penalty_factor", -1), ("bounds", (1, 0)), ("class_weight", "even"), ("costs", [[1]]),
     ("fit_intercept", "no"), ("C", 0)],
)  # fmt: skip
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        fg.LogisticRegression(**{name: value}).fit(X, Y)


def test_a_fit_that_stops_short_says_why_and_what_to_do():
    with pytest.warns(ConvergenceWarning, match="max_iter=1.*Raise max_iter"):
        assert not fg.LogisticRegression(max_iter=1).fit(X, Y).result_.converged


def test_each_limit_gives_a_quick_error():
    wide = fg.Objective(np.ones((2, 12_001)), [0, 1])
    with pytest.raises(ValueError, match="past the limit of 12,000"):
        wide.hessian(np.zeros(12_002))
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        fg.LogisticRegression().fit(np.ones((10_001, 1)), np.arange(10_001))
    with pytest.raises(ValueError, match="past the limit of 100,000"):
        fg.LogisticRegression(multi_class="ovo").fit(np.ones((500, 1)), np.arange(500))
