import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit
from support import LAYOUTS, problem

import fastgd as fg


def firth(**options):
    return fg.LogisticRegression(firth=True, **options)


def penalised_loss(x, X, y, weights=1.0, offset=0.0):
    rows = np.column_stack([np.ones(len(X)), X])
    z = rows @ x + offset
    information = rows.T * (weights * expit(z) * expit(-z)) @ rows
    return (weights * (np.logaddexp(0, z) - y * z)).sum() - np.linalg.slogdet(information)[1] / 2


@pytest.mark.parametrize("cells", [(3, 1, 1, 3), (5, 0, 0, 4), (40, 2, 0, 1), (10**6, 3, 7, 0)])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1.7e9)])
def test_two_by_two_table_gains_a_half_in_each_cell(cells, scale, shift):
    a, b, c, d = np.add(cells, 0.5)
    model = firth().fit(np.c_[[0, 0, 1, 1]] * scale + shift, [0, 1, 0, 1], cells)
    assert model.coef_[0, 0] * scale == pytest.approx(np.log(a * d / (b * c)), rel=1e-7)
    assert model.result_.converged
    assert not model.result_.is_global


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [12, 40, 300])
def test_fit_minimises_the_penalised_loss(layout, n):
    X, y = problem(n=n, d=4, spread=0)
    weights, offset = 1.0 + np.arange(n) % 3, np.sin(np.arange(n))
    model = firth().fit(LAYOUTS[layout](X), y, weights, offset)
    best = optimize.minimize(
        penalised_loss, np.zeros(5), (X, y, weights, offset), jac="3-point", tol=1e-9
    )
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_[0]], best.x, atol=1e-6)
    assert model.result_.value == pytest.approx(best.fun, abs=1e-10)


def test_separated_data_has_finite_errors_and_profile_limits():
    X, y = np.c_[1.0:7.0], np.array([0, 0, 0, 1, 1, 1])
    model = firth().fit(X, y)
    summary, rows = model.summary(X, y, interval="profile"), np.c_[np.ones(6), X]
    information = rows.T * model.predict_proba(X).prod(axis=1) @ rows
    np.testing.assert_allclose(summary.cov, np.linalg.inv(information))
    for slope in summary.conf_int[1]:
        least = min(penalised_loss([b, slope], X, y) for b in np.linspace(-4.5, -2.5, 2001) * slope)
        assert 2 * (least - model.result_.value) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_dependent_columns_change_no_prediction():
    X, y = problem(n=30, d=3)
    wider = np.c_[X, X[:, 0] - X[:, 1], np.ones(30)]
    with pytest.warns(fg.CollinearityWarning, match="columns 0, 1, 3 and 4"):
        model = firth().fit(wider, y)
    np.testing.assert_allclose(model.predict_proba(wider), firth().fit(X, y).predict_proba(X), 1e-6)


def test_each_class_against_the_rest_gets_its_own_fit():
    X, y = problem("multinomial", n=40, d=2)
    coef = firth(multi_class="ovr").fit(X, y).coef_
    np.testing.assert_allclose(coef[2], firth().fit(X, y == 2).coef_[0])


def test_warm_start_at_the_optimum_takes_at_most_one_iteration():
    X, y = problem()
    assert firth(warm_start=True).fit(X, y).fit(X, y).n_iter_[0] <= 1


@pytest.mark.parametrize("options", [{"alpha": 1}, {"C": 1}, {"bounds": (0, 1)}, {"solver": "gd"}])
def test_what_has_no_meaning_with_firth_is_refused(options):
    with pytest.raises(ValueError, match="firth=True"):
        firth(**options).fit(*problem())


def test_softmax_and_paths_are_refused():
    with pytest.raises(ValueError, match="two classes"):
        firth().fit(*problem("multinomial"))
    with pytest.raises(ValueError, match="path"):
        fg.path(firth(), *problem())
