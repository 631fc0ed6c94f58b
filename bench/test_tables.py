"""A table with categorical columns, against one-hot encoding in scikit-learn and against glum."""

from inspect import signature

import numpy as np
import pytest
from floors import at_least
from scipy.optimize import fmin_l_bfgs_b
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from timing import GAP, seconds_to_reach

import fastgd as fg

pd = pytest.importorskip("pandas")

ROWS, NUMERIC, LEVELS = 1_000_000, 10, (10, 50, 200, 1000, 5000)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module", params=["even", "skewed"])
def case(request):
    """The table, its labels, and a function that gives a fit's relative gap."""
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=ROWS) for j in range(NUMERIC)}
    scores = sum(rng.normal() / 3 * column for column in columns.values())
    for size in LEVELS:
        shares = np.ones(size) if request.param == "even" else 1 / np.arange(1, size + 1)
        codes = rng.choice(size, ROWS, p=shares / shares.sum())
        codes[:size] = np.arange(size)
        columns[f"c{size}"] = pd.Categorical.from_codes(codes, range(size))
        scores += rng.normal(size=size)[codes] / 2
    X, y = pd.DataFrame(columns), (rng.random(ROWS) < expit(scores)).astype(int)
    matrix = one_hot(X)

    def value(intercept, coef):
        z = matrix @ np.ravel(coef) + intercept
        return (np.logaddexp(0, z) - y * z).sum() + np.square(coef).sum() / 2

    best = fg.LogisticRegression(tol=1e-11).fit(X, y)
    least = value(best.intercept_, best.coef_)
    return X, y, lambda model: abs(value(model.intercept_, model.coef_) / least - 1)


def one_hot(X):
    numeric, categorical = list(X)[:NUMERIC], list(X)[NUMERIC:]
    steps = ("passthrough", numeric), (OneHotEncoder(), categorical)
    return make_column_transformer(*steps, sparse_threshold=1).fit_transform(X)


def our_fit(X, y, gap):
    model = fg.LogisticRegression(tol=GAP)
    assert gap(model.fit(X, y)) <= GAP
    return lambda: model.fit(X, y)


def test_five_times_faster_than_one_hot_encoding_and_scikit_learn(lead, case):
    X, y, gap = case

    def time_of(solver, tolerances):
        def fit(tol):
            return LogisticRegression(solver=solver, tol=tol, max_iter=5000).fit(one_hot(X), y)

        return seconds_to_reach(gap, fit, tolerances)

    # At this size liblinear, sag, saga and newton-cholesky are slower than both.
    tolerances = (1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 3e-8, 1e-8)
    peer = min(time_of(solver, tolerances) for solver in ("newton-cg", "lbfgs"))
    at_least(lead(our_fit(X, y, gap), peer), 37, 5)


def test_twice_as_fast_as_glum(lead, case):
    glum = pytest.importorskip("glum")
    X, y, gap = case

    def time_of(solver, tolerances):
        def fit(tol):
            options = {"solver": solver, "gradient_tol": tol, "max_iter": 5000}
            model = glum.GeneralizedLinearRegressor(
                family="binomial", alpha=1 / ROWS, l1_ratio=0, **options
            )
            return model.fit(X, y)

        return seconds_to_reach(gap, fit, tolerances)

    tolerances = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
    # glum's L-BFGS passes an argument that SciPy 1.18 removed.
    solvers = ["irls-ls"] + ["lbfgs"] * ("iprint" in signature(fmin_l_bfgs_b).parameters)
    peer = min(time_of(solver, tolerances) for solver in solvers)
    at_least(lead(our_fit(X, y, gap), peer), 4.6, 2)
