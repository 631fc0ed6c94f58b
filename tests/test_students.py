"""What a student writes works, or names what does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fastgd as fg

IRIS, SPECIES = load_iris(return_X_y=True)
X, Y = IRIS[50:, 2:], SPECIES[50:] - 1
TABLE = pd.DataFrame({"length": X[:, 0], "width": X[:, 1], "kind": np.array(["u", "v"])[Y]})
U, V = fg.affine([1, 2], 1), fg.quadratic([[2, 1], [1, 3]], c=1)


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    ("formula", "curvature"),
    [
        (lambda u, v: u * u, "convex"),
        (lambda u, v: u * v, "unknown"),
        (lambda u, v: u / v, "unknown"),
        (lambda u, v: np.exp(u) * np.exp(v), "convex"),
        (lambda u, v: np.float64(2) * np.sqrt(u) - np.square(u), "concave"),
        (lambda u, v: np.float64(1) - 0.5**u, "concave"),
        (lambda u, v: np.log1p(np.exp(v)), "convex"),
        (lambda u, v: fg.sigmoid(u), "unknown"),
        (lambda u, v: np.log(fg.sigmoid(u) * fg.sigmoid(-v)), "concave"),
    ],
)
def test_a_formula_of_functions_is_that_formula_of_their_values(formula, curvature):
    f, x = formula(U, V), np.array([0.3, 0.2])
    assert f(x) == pytest.approx(formula(U(x), V(x))) and f.curvature == curvature
    assert_allclose(f.gradient(x), optimize.approx_fprime(x, f), rtol=1e-5)
    assert_allclose(f.hessian(x), optimize.approx_fprime(x, f.gradient), rtol=1e-5, atol=1e-6)
    assert pickle.loads(pickle.dumps(f))(x) == f(x)


def test_other_uses_of_numpy_name_what_works():
    with pytest.raises(TypeError, match=r"sin does not.*\.of\(f\)"):
        np.sin(U)
    with pytest.raises(TypeError, match=r"fg\.affine"):
        np.ones(2) * U


def test_dict_constraints_give_scipys_answer():
    constraints = [
        {"type": "ineq", "fun": lambda x, least: x[0] - least, "args": (0.8,)},
        {"type": "eq", "fun": lambda x: x.sum() - 1, "jac": lambda x: np.ones(2)},
    ]
    expected = optimize.minimize(V, [1, 1], constraints=constraints).x
    assert_allclose(fg.minimize(V, constraints=constraints).x, expected, atol=1e-6)
    with pytest.raises(ValueError, match="'eq' or 'ineq'"):
        fg.minimize(V, constraints={"type": "less", "fun": U})


@pytest.mark.parametrize("solver", ["auto", fg.GradientDescent(0.1)])
def test_the_wrong_direction_names_the_other(solver):
    with pytest.warns(ConvergenceWarning, match=r"concave.*use fg\.maximize"):
        fg.minimize(-V, [1, 1], solver=solver)
    with pytest.warns(ConvergenceWarning, match=r"convex.*use fg\.minimize"):
        fg.maximize(V, [1, 1], solver=solver)


@pytest.mark.parametrize(("X", "y"), [(X, Y), (IRIS[:, :2], SPECIES)])
def test_a_support_vector_machine_is_ranked_by_its_scores(X, y):
    model = fg.LinearSVC().fit(X, y)
    report, scores = fg.evaluate(model, X, y), model.decision_function(X)
    truth = y if scores.ndim == 1 else np.eye(3)[y]
    assert report.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert report.accuracy == model.score(X, y) and np.isnan([report.log_loss, report.brier]).all()
    report.plot()
    assert fg.plot.boundary(model, X, y).collections


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("X", "y"), [(X, Y), (IRIS[:, :2], SPECIES)])
def test_weights_are_judged_as_the_estimator_that_has_them(X, y, intercept):
    loss = "logistic" if y.max() == 1 else "multinomial"
    result = fg.minimize(fg.Objective(X, y, loss, alpha=1, fit_intercept=intercept))
    model = fg.LogisticRegression(fit_intercept=intercept).fit(X, y)
    expected = metrics.log_loss(y, model.predict_proba(X))
    for weights in result, result.x:
        assert fg.evaluate(weights, X, y).log_loss == pytest.approx(expected, 1e-5)
    assert fg.plot.boundary(result, X, y).collections
    with pytest.raises(ValueError, match="There are 7 weights"):
        fg.evaluate(np.ones(7), X, y)


@pytest.mark.parametrize("model", ["logistic", "probit", "ordinal"])
def test_a_formulas_log_loss_is_its_mean_log_likelihood(model):
    table = TABLE.assign(kind=pd.Categorical(TABLE.kind, ["v", "u"], ordered=True), other="z")
    table.loc[3, "width"] = table.loc[60, "kind"] = np.nan
    fit = fg.fit("kind ~ length + log(width)", table, model)
    for report in fg.evaluate(fit, table), fg.evaluate(fit, table, table.kind):
        assert report.log_loss == pytest.approx(-fit.loglik / 98) and report.support.sum() == 98
    assert fg.plot.boundary(fit, table).get_ylabel() == "width"


@pytest.mark.parametrize("model", ["logistic", "probit"])
def test_a_formula_of_zeros_and_ones_is_judged_too(model):
    fit = fg.fit("y ~ length", table := TABLE.assign(y=Y), model)
    assert fg.evaluate(fit, table).log_loss == pytest.approx(-fit.loglik / 100)
    with pytest.raises(ValueError, match="For a regression"):
        fg.evaluate(fg.fit("width ~ length", table, "squared"), table)


@pytest.mark.parametrize("call", [fg.evaluate, fg.plot.boundary])
def test_an_unfitted_model_is_refused(call):
    with pytest.raises(NotFittedError):
        call(fg.LogisticRegression(), X, Y)


def test_a_picture_has_the_given_symbols_and_its_legend_below():
    for ax in (
        fg.plot.descent(V, fg.minimize(V, [1, 1]), names=("w", "ℓ")),
        fg.plot.gradients(V, (-1, 1), names=("w", "ℓ")),
    ):
        ax.figure.draw_without_rendering()
        legend = ax.get_legend().get_window_extent()
        assert ax.get_xlabel() == "w[0]" and 0 <= legend.y0 < legend.y1 < ax.bbox.y0
    assert fg.plot.chord(V, [0, 0], [1, 1], names=("w", "ℓ")).get_ylabel() == "ℓ(w)"
