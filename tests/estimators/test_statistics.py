"""Tests and intervals keep their level, and a number that would mislead is not shown."""

import levels
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import problem

import fastgd as fg

KINDS = {
    "squared": fg.LinearRegression,
    "logistic": levels.logistic,
    "multinomial": levels.logistic,
}
summary = levels.summary


@pytest.mark.parametrize("design", levels.DESIGNS)
def test_five_per_cent_tests_reject_noise_in_about_five_per_cent_of_runs(design):
    shares = levels.rejections(design, 1500)
    assert shares.min() >= levels.LEAST and shares.max() <= levels.MOST


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_class_weights_give_the_sandwich_of_sampling_weights(cov):
    (X, y), repeats = problem(d=2, spread=0), 1 + np.arange(200) % 3
    model = levels.logistic(class_weight={0: 1, 1: 7})
    table = summary(model, X, y, repeats, cov=cov, weight_kind="frequency")
    A, factors = sm.add_constant(X), np.where(y, 7, 1)
    p = fg.sigmoid(A @ table.coef)
    bread = np.linalg.inv(A.T * (repeats * factors * p * (1 - p)) @ A)
    assert_allclose(table.cov, bread @ (A.T * repeats * (factors * (y - p)) ** 2 @ A) @ bread)
    assert table.n_obs == repeats.sum() and "class weights are sampling weights" in table.method
    with pytest.raises(ValueError, match="needs a likelihood"):
        summary(levels.logistic(class_weight="balanced"), X, y, interval="profile")


@pytest.mark.parametrize("groups", [None, np.arange(200) % 20])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_with_one_column_the_overall_test_is_that_columns(loss, groups):
    table = summary(KINDS[loss](), *problem(loss, d=1), cov="robust", groups=groups)
    assert table.lr_p_value == pytest.approx(table.p_value[1])


def test_few_clusters_give_t_tests_or_a_warning():
    (X, y), groups = problem("squared", d=2), np.arange(200) % 4
    table = summary(fg.LinearRegression(), X, y, cov="robust", groups=groups)
    assert_allclose(table.p_value, 2 * stats.t.sf(np.abs(table.statistic), 3))
    with pytest.warns(UserWarning, match="only 4 groups"):
        summary(levels.logistic(), *problem(d=2), cov="robust", groups=groups)


@pytest.mark.parametrize("groups", [None, np.arange(1000) % 50])
def test_robust_errors_of_powers_of_a_year_are_those_of_the_centred_year(groups):
    rng = np.random.default_rng(0)
    t, y = rng.integers(2000, 2024, (1000, 1)) * 1.0, rng.normal(size=1000)
    raw, centred = (
        summary(fg.LinearRegression(), x ** np.arange(1, 5), y, cov="robust", groups=groups)
        for x in (t, t - 2012)
    )
    assert_allclose(
        [raw.std_err[-1], raw.lr_p_value], [centred.std_err[-1], centred.lr_p_value], 1e-3
    )


def test_the_table_says_what_the_weights_mean():
    (X, y), weights = problem(), np.arange(200) % 5 + 1
    assert "weights are repeated rows" in str(summary(levels.logistic(), X, y, weights))
    table = summary(levels.logistic(), X, np.maximum(y, 1e-9), weights)
    assert "numbers of trials" in " ".join(str(table).split())


def test_profile_intervals_come_with_likelihood_ratio_tests():
    X, y = problem(n=50, d=3, spread=0)
    table, A = summary(levels.logistic(), X, y, interval="profile"), sm.add_constant(X)
    without = [sm.Logit(y, np.delete(A, j, 1)).fit(disp=False).llf for j in range(4)]
    assert_allclose(table.p_value, stats.chi2.sf(2 * (table.loglik - np.array(without)), 1), 1e-6)


@pytest.mark.parametrize("cov", ["model", "robust"])
@pytest.mark.parametrize("slope", [0, 1 / 3])
def test_an_exact_fit_has_no_tests(slope, cov):
    X = problem(d=2)[0]
    with pytest.warns(UserWarning, match="fits y exactly"):
        table = summary(fg.LinearRegression(), X, 0.7 + slope * X[:, 0], cov=cov)
    assert np.isnan([*table.p_value, table.lr_p_value]).all()


@pytest.mark.parametrize("cov", ["model", "robust"])
@pytest.mark.parametrize("own", [np.full((200, 1), 3.0), np.eye(3)[np.arange(200) % 3]])
@pytest.mark.parametrize("loss", KINDS)
def test_a_constant_among_the_columns_counts_as_an_intercept(loss, own, cov):
    X, y = problem(loss, d=2, spread=0)
    offset = None if loss == "multinomial" else np.sin(np.arange(200))
    tables = [
        KINDS[loss](fit_intercept=first)
        .fit(A, y, None, offset)
        .summary(A, y, None, offset, cov=cov)
        for first, A in [(False, np.c_[X, own]), (True, np.c_[X, own[:, 1:]])]
    ]
    assert_allclose(*([t.lr_p_value, t.null_loglik] for t in tables), 1e-6)


@pytest.mark.parametrize(
    ("rare", "groups"),
    [(1, None), (1, np.arange(200) // 5), (5, np.arange(200) // 5), (5, np.arange(200) // 70)],
)
def test_a_level_in_one_row_or_group_has_no_robust_error(rare, groups):
    X, y = problem("squared", d=1)
    table = pd.DataFrame({"x": X[:, 0], "g": ["b"] * rare + ["a"] * (200 - rare)})
    with pytest.warns(UserWarning, match=r"'g\[b\]' rest on a single row or group"):
        p_value = summary(fg.LinearRegression(), table, y, cov="robust", groups=groups).p_value
    assert np.isnan(p_value).tolist() == [False, False, True]


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_separated_row_leaves_the_other_coefficients_their_errors(loss):
    X, y = problem(loss, 1000, 2, spread=0)
    with pytest.warns(fg.SeparationWarning):
        table = summary(levels.logistic(), np.c_[X, np.arange(1000) == 0], y)
    rest = sm.MNLogit(y[1:], sm.add_constant(X[1:])).fit(disp=False)
    assert np.isnan(table.std_err[..., 3]).all() and table.n_obs == 1000
    assert_allclose(table.coef[..., :3], rest.params.T.squeeze(), 1e-6)
    assert_allclose(table.std_err[..., :3], rest.bse.T.squeeze(), 1e-6)


def test_a_class_that_a_level_never_has_leaves_the_other_classes_their_errors():
    X, y = problem("multinomial", 600, 1, spread=0)
    X = np.c_[X, (np.arange(600) < 90) & (y != 2)]
    with pytest.warns(fg.SeparationWarning):
        table = summary(levels.logistic(), X, y)
    nearly = summary(fg.LogisticRegression(1e-7), X, y, cov="posterior")
    assert np.isnan(table.std_err).ravel().tolist() == [False] * 5 + [True]
    assert_allclose(table.std_err.ravel()[:5], nearly.std_err.ravel()[:5], 1e-4)


@pytest.mark.parametrize("model", [fg.LogisticRegression(), fg.LinearRegressionCV(3)])
def test_a_model_that_was_fitted_with_an_offset_needs_one(model):
    (X, y), offset = problem(), np.sin(np.arange(200))
    model.fit(X, y, offset=offset)
    for call in (lambda: model.predict(X), lambda: model.score(X, y)):
        with pytest.raises(ValueError, match="fitted with an offset"):
            call()
    assert model.score(X, y, offset=offset) > model.score(X, y, offset=offset + 9)
    assert_allclose(model.predict(X, 0), model.predict(X, 0 * offset))
