import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from scipy import sparse, stats
from support import LAYOUTS, problem

import fastgd as fg

MODELS = {
    "logistic": (lambda **options: fg.LogisticRegression(0, **options), sm.Logit),
    "multinomial": (lambda **options: fg.LogisticRegression(0, **options), sm.MNLogit),
    "squared": (fg.LinearRegression, sm.OLS),
}


def summary_of(model, X, y, sample_weight=None, offset=None, **options):
    return model.fit(X, y, sample_weight, offset).summary(X, y, sample_weight, offset, **options)


def assert_close(ours, theirs, rtol=1e-7):
    np.testing.assert_allclose(ours, theirs, rtol=rtol)


def test_longley_has_its_certified_values():
    # NIST Statistical Reference Datasets.
    data = sm.datasets.longley.load_pandas()
    summary = summary_of(fg.LinearRegression(), data.exog, data.endog)
    coef = [-3482258.63459582, 15.0618722713733, -0.035819179292591, -2.02022980381683]
    coef += [-1.03322686717359, -0.0511041056535807, 1829.15146461355]
    errors = [890420.383607373, 84.9149257747669, 0.0334910077722432, 0.488399681651699]
    errors += [0.214274163161675, 0.22607320006937, 455.478499142212]
    assert_close(summary.coef, coef, 1e-9)
    assert_close(summary.std_err, errors, 1e-9)
    assert summary.names == ["intercept", *data.exog]


def test_party_identification_has_statas_values():
    # Stata 11's mlogit, as printed in statsmodels' results_discrete.py: classes 1 and 6.
    data = sm.datasets.anes96.load_pandas()
    summary = summary_of(fg.LogisticRegression(0), data.exog, data.endog)
    coef = [
        [-0.37340167, -0.01153598, 0.29771435, -0.024945, 0.08249144, 0.00519655],
        [-12.105751, -0.14088069, 2.0700801, -0.00943265, 0.3219257, 0.10889408],
    ]
    errors = [
        [0.62983763, 0.03428237, 0.0936268, 0.00652486, 0.07358658, 0.01763369],
        [1.05995482, 0.04213805, 0.14340891, 0.00813386, 0.09109799, 0.02530089],
    ]
    np.testing.assert_allclose(summary.coef[[0, 5]], coef, rtol=0, atol=5e-7)
    np.testing.assert_allclose(summary.std_err[[0, 5]], errors, rtol=0, atol=5e-7)
    assert round(summary.loglik, 6) == -1461.922747
    assert summary.to_pandas().loc[(6, "selfLR"), "coef"] == summary.coef[5, 2]


def test_challenger_has_its_published_values():
    # Dalal, Fowlkes and Hoadley (1989): launch temperatures with and without O-ring damage.
    damaged = [53, 57, 58, 63, 70, 70, 75]
    sound = [66, 67, 67, 67, 68, 69, 70, 70, 72, 73, 75, 76, 76, 78, 79, 81]
    summary = summary_of(fg.LogisticRegression(0), np.c_[damaged + sound], [1] * 7 + [0] * 16)
    assert summary.coef.round(4).tolist() == [15.0429, -0.2322]
    assert summary.std_err.round(4).tolist() == [7.3786, 0.1082]


@pytest.mark.parametrize("layout", ["rows", "columns", "csr", "csc"])
@pytest.mark.parametrize("kind", ["nonrobust", "HC0", "cluster"])
@pytest.mark.parametrize("loss", MODELS)
def test_summary_agrees_with_statsmodels(loss, kind, layout):
    (X, y), (ours, peer) = problem(loss, spread=1), MODELS[loss]
    X[:, 0] = 300 + X[:, 0] / X[:, 0].std()
    groups = np.arange(len(y)) % 17 if kind == "cluster" else None
    cov = "model" if kind == "nonrobust" else "robust"
    summary = summary_of(ours(), LAYOUTS[layout](X), y, cov=cov, groups=groups, level=0.9)
    options = {"cov_kwds": {"groups": groups}} if kind == "cluster" else {}
    options |= {"use_t": kind != "HC0"} if loss == "squared" else {"disp": False}
    options |= {"use_t": True} if kind == "cluster" else {}
    theirs = peer(y, sm.add_constant(X)).fit(cov_type=kind, **options)
    assert_close(summary.coef, theirs.params.T)
    assert_close(summary.std_err, theirs.bse.T, 1e-6)
    assert_close(summary.statistic, theirs.tvalues.T, 1e-6)
    assert_close(summary.p_value, theirs.pvalues.T, 1e-4)
    assert_close(summary.conf_int, theirs.conf_int(0.1), 1e-4)
    assert_close(summary.cov, theirs.cov_params(), 1e-3)
    assert_close([summary.loglik, summary.aic, summary.bic], [theirs.llf, theirs.aic, theirs.bic])
    if kind == "nonrobust":
        assert_close(
            summary.lr_p_value, theirs.f_pvalue if loss == "squared" else theirs.llr_pvalue, 1e-4
        )


@pytest.mark.parametrize("layout", ["rows", "csr"])
@pytest.mark.parametrize("cov", ["nonrobust", "HC0"])
def test_proportions_with_offsets_agree_with_a_binomial_glm(cov, layout):
    rng = np.random.default_rng(0)
    X, offset, trials = rng.normal(size=(60, 2)), rng.normal(size=60), rng.integers(1, 9, 60)
    wins = rng.binomial(trials, fg.sigmoid(X[:, 0] + offset))
    counts, family = np.c_[wins, trials - wins], sm.families.Binomial()
    theirs, null = (
        sm.GLM(counts, columns, family, offset).fit(cov_type=cov, tol=1e-13)
        for columns in (sm.add_constant(X), np.ones(60))
    )
    summary = summary_of(
        fg.LogisticRegression(0), LAYOUTS[layout](X), wins / trials, trials, offset,
        cov="model" if cov == "nonrobust" else "robust",
    )  # fmt: skip
    assert_close(summary.std_err, theirs.bse)
    assert_close(summary.odds_ratio, np.exp(theirs.params))
    assert_close(summary.loglik - summary.null_loglik, theirs.llf - null.llf)


@pytest.mark.filterwarnings("ignore:With only 9 groups")
@pytest.mark.parametrize("kind", ["model", "robust", "clustered"])
@pytest.mark.parametrize("loss", MODELS)
def test_weights_count_as_repeated_rows(loss, kind):
    X, y = problem(loss)
    weights, groups = np.arange(len(y)) % 4, np.arange(len(y)) % 12
    rows = np.repeat(np.arange(len(y)), weights)
    cov, clustered = "model" if kind == "model" else "robust", kind == "clustered"
    model = MODELS[loss][0]()
    options = {"cov": cov, "groups": groups if clustered else None, "weight_kind": "frequency"}
    weighted = summary_of(model, X, y, weights, **options)
    repeated = summary_of(
        model, X[rows], y[rows], cov=cov, groups=groups[rows] if clustered else None
    )
    for name in ("conf_int", "bic", "null_loglik"):
        assert_close(getattr(weighted, name), getattr(repeated, name))


def test_model_without_an_intercept_agrees_with_statsmodels():
    X, y = problem("squared")
    summary, theirs = summary_of(fg.LinearRegression(fit_intercept=False), X, y), sm.OLS(y, X).fit()
    assert_close(summary.std_err, theirs.bse)
    assert_close(summary.lr_p_value, theirs.f_pvalue)
    assert summary.names[0] == "x0"


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_profile_limits_lower_the_likelihood_by_the_chi_squared_quantile(loss):
    X, y = problem(loss, n=60, d=2, spread=0)
    X[:, 1] = 100 + X[:, 1] / 3
    summary = summary_of(fg.LogisticRegression(0), X, y, interval="profile", level=0.99)
    peer, best = sm.MNLogit(y, sm.add_constant(X)), summary.coef.ravel()
    for j, limits in enumerate(summary.conf_int.reshape(-1, 2)):
        assert limits[0] < best[j] < limits[1]
        others = np.arange(len(best)) != j
        for limit in limits:
            x = best + summary.cov[j] / summary.cov[j, j] * (limit - best[j])
            for _ in range(12):
                x[others] -= np.linalg.solve(
                    peer.hessian(x)[others][:, others], peer.score(x)[others]
                )
            assert_close(2 * (summary.loglik - peer.loglike(x)), stats.chi2.ppf(0.99, 1), 1e-6)


@pytest.mark.parametrize("loss", MODELS)
def test_dependent_columns_get_no_errors_and_the_others_keep_theirs(loss):
    X, y = problem(loss, d=3)
    X[:, 1] += 1e4
    plain = summary_of(MODELS[loss][0](), X, y)
    with pytest.warns(fg.CollinearityWarning, match="columns 1, 3 and 4"):
        summary = summary_of(MODELS[loss][0](), np.c_[X, 3 * X[:, 1], 0 * y], y)
    assert np.isnan(summary.conf_int[..., [2, 4, 5], :]).all()
    assert_close(summary.std_err[..., [0, 1, 3]], plain.std_err[..., [0, 1, 3]], 1e-6)
    assert_close(summary.aic, plain.aic)


def test_nearly_dependent_columns_get_their_true_errors():
    X, y = problem("squared", d=2, spread=0)
    near = summary_of(fg.LinearRegression(), np.c_[X[:, 0], X[:, 0] + 1e-7 * X[:, 1]], y)
    assert_close(near.std_err[2], 1e7 * sm.OLS(y, sm.add_constant(X)).fit().bse[2], 1e-6)


def test_penalised_fit_is_refused_unless_its_penalty_is_a_prior():
    X, y = problem(d=3)
    with pytest.raises(ValueError, match="alpha=0"):
        summary_of(fg.LogisticRegression(5), X, y)
    summary = summary_of(fg.LogisticRegression(5), X, y, cov="posterior")
    assert "prior" in repr(summary)
    rows = sm.add_constant(X)
    information = -sm.Logit(y, rows).hessian(summary.coef)
    assert_close(summary.cov, np.linalg.inv(information + np.diag([0, 5, 5, 5])))
    assert_close(summary.aic, 2 * np.trace(summary.cov @ information) - 2 * summary.loglik)


def test_bounds_that_hold_nothing_change_nothing():
    X, y = problem(spread=0)
    bounded = summary_of(fg.LogisticRegression(0, bounds=(-9, 9)), X, y)
    assert_close(bounded.std_err, summary_of(fg.LogisticRegression(0), X, y).std_err)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (fg.LogisticRegression(l1_ratio=0.5), {}, "L1 penalty"),
        (fg.LogisticRegression(0, bounds=({1: 5}, None)), {}, "bound holds a weight.*column 1"),
        (fg.LogisticRegression(0, multi_class="ovr"), {}, "one likelihood"),
        (fg.LinearRegression(), {"sample_weight": 1 / 200}, "repeated rows"),
        (fg.LinearRegression(), {"groups": np.arange(200)}, "need cov='robust'"),
        (fg.LinearRegression(), {"cov": "robust", "groups": np.ones(200)}, "single group"),
        (fg.LinearRegression(), {"cov": "robust", "groups": [np.nan] * 200}, "missing"),
        (fg.LinearRegression(), {"cov": "robust", "groups": [1, 2]}, "groups has 2"),
        (fg.LinearRegression(), {"cov": "robust", "interval": "profile"}, "cannot go with"),
        (fg.LinearRegression(), {"level": 95}, "level"),
    ],
)
def test_invalid_inference_is_refused(model, options, words):
    with pytest.raises(ValueError, match=words):
        summary_of(model, *problem("multinomial", spread=0), **options)


def test_separated_fit_is_refused():
    X, y = np.c_[1:7], [0, 0, 0, 1, 1, 1]
    with pytest.warns(fg.SeparationWarning):
        model = fg.LogisticRegression(0).fit(X, y)
    with pytest.raises(ValueError, match="firth=True"):
        model.summary(X, y)


def test_fit_that_stopped_short_is_refused():
    with pytest.raises(ValueError, match="short of its minimum"):
        summary_of(fg.LogisticRegression(0, solver="gd", tol=0, max_iter=1), *problem())


@pytest.mark.parametrize("loss", MODELS)
def test_other_data_is_refused_but_another_order_of_rows_is_not(loss):
    X, y = problem(loss)
    model, weights = MODELS[loss][0]().fit(X, y), np.r_[2, np.ones(len(y) - 1)]
    for other in [(X[1:], y[1:]), (X, y[::-1]), (X[:, ::-1], y), (X[:, 1:], y), (X, y, weights)]:
        with pytest.raises(ValueError, match="data that the model was fitted on"):
            model.summary(*other)
    assert_close(model.summary(X[::-1], y[::-1]).cov, model.summary(sparse.csr_array(X), y).cov)


def test_table_names_categories_and_escapes_html():
    X, y = problem(d=1)
    frame = pd.DataFrame({"<b>$x": X[:, 0], "site": pd.Categorical(["a", "b"] * 100)})
    summary = summary_of(fg.LogisticRegression(0), frame, np.array(["<no>", "yes"])[y])
    assert summary.names == ["intercept", "<b>$x", "site[b]"]
    heading, reference, level = map(str.split, str(summary).splitlines()[4:7])
    assert heading == ["site"] and reference == ["site[a]", "reference"]
    assert level[0] == "site[b]" and level[2] == f"{summary.std_err[2]:.5g}"
    assert "&lt;b&gt;$x" in summary._repr_html_()
    assert "<no>" not in summary._repr_html_()


@pytest.mark.parametrize("loss", MODELS)
def test_picture_shows_each_column_with_its_interval(loss):
    summary = summary_of(MODELS[loss][0](), *problem(loss))
    ax = fg.plot.coefficients(summary)
    assert [label.get_text() for label in ax.get_yticklabels()] == summary.names[1:]
    drawn = np.array([lines.get_segments() for lines in ax.collections])[..., 0]
    assert_close(drawn.squeeze(), summary.conf_int[..., 1:, :])
    pyplot.close(ax.figure)
