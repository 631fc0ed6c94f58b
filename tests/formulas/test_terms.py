"""What a formula's terms mean, on the fit's rows and on new ones. NumPy gives the answers."""

import pickle
from math import exp  # noqa: F401 (for scalars, so a formula must not take it)

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastgd as fg

ROW = np.arange(150)
RNG = np.random.default_rng(5)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 150),
        "z": RNG.normal(size=150),
        "k": RNG.integers(1, 6, 150),
        "g": RNG.choice(list("abc"), 150),
        "h": RNG.choice(list("uv"), 150),
        "w": RNG.uniform(0.5, 3, 150),
    },
    index=1000 - 3 * ROW,
)
DATA["y"] = DATA.x / 2 + DATA.z + (DATA.g == "b") + RNG.normal(size=150)
GAPS = DATA.assign(x=DATA.x.where(ROW % 6 > 0), y=DATA.y.where(ROW % 11 > 0))
C, scale = 1.0, 2.0  # the caller's, but no functions


def fitted_values(data, *columns):
    table = pd.concat([data.y, *columns], axis=1).dropna().astype(float)
    X = np.column_stack([np.ones(len(table)), table.iloc[:, 1:] / table.iloc[:, 1:].abs().max()])
    return pd.Series(X @ np.linalg.lstsq(X, table.y)[0], table.index)


def cube(values):
    return values**3


def filled(values):
    return values.fillna(-1)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I((k + 1) * x^2)", lambda d: (d.k + 1) * d.x**2),
        ("I((k * x)^2)", lambda d: (d.k * d.x) ** 2),
        ("cube(k * 10**7)", lambda d: (d.k * 1e7) ** 3),
        ("np.power(k.astype('int32') * 1000, 4)", lambda d: (d.k * 1e3) ** 4),
        ("I((z > 0) + (k > 2))", lambda d: 1.0 * (d.z > 0) + (d.k > 2)),
        ("I(x > 5)", lambda d: (d.x > 5).where(d.x.notna())),
        ("np.where(x > 5, z, 0)", lambda d: d.z.where(d.x > 5, 0).where(d.x.notna())),
        ("np.where(x.isna(), z, x)", lambda d: d.x.fillna(d.z)),
        ("filled(x)", lambda d: d.x.fillna(-1)),
        ("x.astype(int)", lambda d: np.floor(d.x)),
        ("I(k.astype(str) == '2')", lambda d: d.k == 2),
        ("lag(x, 2)", lambda d: d.x.shift(2)),
        ("I(lag(z) > 0)", lambda d: (d.z.shift() > 0).where(d.z.shift().notna())),
        ("z.diff()", lambda d: d.z.diff()),
        ("scale(lag(z))", lambda d: d.z.shift()),
        ("z.sort_values()", lambda d: d.z),
        ("I(exp(z) * scale + C)", lambda d: np.exp(d.z)),
        ("I((z - DATA.z.mean())**2)", lambda d: (d.z - d.z.mean()) ** 2),
        ("Q('z')", lambda d: d.z),
        ("2:z", lambda d: d.z),
    ],
)
def test_a_term_is_what_it_says_in_the_rows_that_have_it(term, column):
    fit, expected = fg.fit(f"y ~ {term}", GAPS, "squared"), fitted_values(GAPS, column(GAPS))
    pd.testing.assert_series_equal(fit.predict(), expected)
    again = pd.Series(pickle.loads(pickle.dumps(fit)).predict(GAPS), GAPS.index)
    assert_allclose(again[expected.index], expected)
    assert len(pickle.dumps(fit)) < 6000  # nor does it hold the caller's table


@pytest.mark.parametrize(
    "term",
    ["I(z > z.median())", "z.clip(upper=z.quantile(0.99))", "I(z.groupby(g).transform('mean'))",
     "C(pd.cut(z, 3))", "z.fillna(z.mean())", "stats.zscore(z)", "I(pd.factorize(g)[0])"],
)  # fmt: skip
def test_a_term_that_depends_on_other_rows_predicts_only_the_fits_own(term):
    fit = fg.fit(f"y ~ x + {term}", DATA, "squared")
    assert_allclose(fit.predict(DATA), fit.predict())
    with pytest.raises(ValueError, match=r"depends on the other rows.*center"):
        fit.predict(DATA[:40])


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("x + x**2", r"I\(x\*\*2\)"),
        ("log(x)^2", r"I\(log\(x\)\*\*2\)"),
        ("x * x", "power"),
        ("I((z > 0) ^ (k > 2))", "!="),
        ("I(x - DATA.z)", "must be a column"),
        ("np.arange(150)", "uses no column"),
        ("when", "'when' has the type datetime"),
        ("price", "'price' holds numbers as text, beside '\\?'"),
        ("g.map({'a': 1})", "is nan where {'g': '[bc]'}"),
        ("C(k, lvls=2)", "wrong arguments"),
        ("C(wide):C(wide + 1)", "12,000"),
    ],
)
def test_a_term_that_would_mislead_is_refused(terms, cause):
    price = DATA.x.round(2).astype(str).where(ROW != 4, "?")
    data = DATA.assign(when=pd.to_datetime(ROW, unit="D"), price=price, wide=ROW)
    with pytest.raises(ValueError, match=cause):
        fg.fit(f"y ~ {terms}", data, "squared")


@pytest.mark.parametrize("model", ["squared", "poisson", "logistic", "ordinal"])
def test_an_intercept_alone_is_the_mean(model):
    data = DATA.assign(y=1 * (DATA.y > 3))
    fit = fg.fit("y ~ 1", pa.record_batch(data), model)
    assert_allclose(np.reshape(fit.predict(data), (150, -1))[:, -1], data.y.mean())
    assert fit.anova().empty and fit.margins().names == []


def test_a_spline_goes_on_as_its_last_cubic():
    fit, at = fg.fit("y ~ bs(x, df=5)", DATA, "squared"), np.array([8.0, 8.2, 8.4, 8.6, 9.5])
    found = fit.predict(pd.DataFrame({"x": at}))
    assert found[-1] == pytest.approx(np.polyval(np.polyfit(at[:4], found[:4], 3), at[-1]))


def test_a_number_within_many_levels_has_a_slope_for_each():
    data = DATA.assign(firm=ROW % 25)
    slopes = data.groupby("firm")[["x", "y"]].apply(lambda d: np.polyfit(d.x, d.y, 1)[0])
    assert_allclose(fg.fit("y ~ C(firm) + C(firm):x", data, "squared").coef[25:], slopes)


def test_hashed_levels_are_formulaics():
    import formulaic

    expected = formulaic.model_matrix("0 + hashed(g, 7)", DATA)
    fit = fg.fit("y ~ 0 + hashed(g, 7)", DATA, "squared")
    assert fit.names == list(expected) and (np.isnan(fit.coef) == ~expected.any()).all()


def test_margins_of_a_dummy_and_at_zero():
    income = np.where(ROW % 5, 1e4 * DATA.x, 0)
    fit = fg.fit("y ~ np.log1p(income) + own", DATA.assign(income=income, own=ROW % 2), "squared")
    expected = [fit.coef[1] * np.mean(1 / (1 + income)), fit.coef[2]]
    assert_allclose(fit.margins().effect, expected, 1e-6)
    with pytest.warns(UserWarning, match="no slope"):
        fit = fg.fit("y ~ sqrt(income)", DATA.assign(income=income), "squared")
        assert np.isnan(fit.margins().effect[0])


@pytest.mark.parametrize("model", ["squared", "poisson"])
def test_a_nested_factor_is_tested_by_what_it_adds(model):
    data = DATA.assign(s=np.where(DATA.g == "a", "p", "q"), y=DATA.k + (DATA.g == "b"))
    whole, without = (fg.fit(f"y ~ {terms}", data, model) for terms in ("g + s + x", "s + x"))
    assert whole.anova().df.tolist() == [1, 0, 1]
    assert_allclose(whole.anova().loc["g"], fg.anova(without, whole))


def test_levels_inside_clusters_count_as_one_coefficient():
    data = DATA.assign(firm=ROW // 3, state=ROW // 15)
    data.loc[data.index[:3], "firm"] = [-1, -2, -3]  # these tell nothing
    fit = fg.fit("y ~ x", data, "squared", absorb="firm", cov="robust", groups="state")
    x, y = ((c - c.groupby(data.firm).transform("mean"))[3:] for c in (data.x, data.y))
    sums = (x * (y - fit.coef[0] * x)).groupby(data.state[3:]).sum()
    assert fit.std_err[0] ** 2 == pytest.approx((sums**2).sum() / (x @ x) ** 2 * 10 / 9 * 146 / 145)
    assert (fit.n_rows, fit.df_resid) == (147, 9)


def test_a_precision_weight_divides_a_gamma_rows_dispersion():
    data = DATA.assign(y=np.exp(DATA.y / 3))
    fit = fg.fit("y ~ x", data, "gamma", weights="w", weight_kind="precision")
    shape = data.w / (fit.deviance / 150)
    assert fit.loglik == pytest.approx(
        stats.gamma.logpdf(data.y, shape, 0, fit.predict() / shape).sum()
    )


def test_the_null_negative_binomial_is_the_fit_of_an_intercept():
    data = DATA.assign(y=np.floor(np.exp(DATA.y / 2)))
    fit, null = (fg.fit(f"y ~ {terms}", data, "negative_binomial") for terms in ("z", "1"))
    theta = null.model.theta_
    expected = stats.nbinom.logpmf(data.y, theta, theta / (theta + data.y.mean())).sum()
    assert_allclose([fit.null_loglik, null.loglik], expected)
    assert fit.lr_p_value == pytest.approx(fg.anova(null, fit).p_value)


def test_a_penalised_formula_is_the_estimators_fit_and_needs_a_prior():
    model = fg.LinearRegression(3)
    with pytest.raises(ValueError, match="posterior"):
        fg.fit("y ~ x + g", DATA, model)
    fit = fg.fit("y ~ x + g", DATA, model, cov="posterior")
    assert_allclose(fit.coef[1:], model.fit(DATA[["x", "g"]], DATA.y).coef_)
    assert_allclose(fit.model.predict(DATA[["x", "g"]]), fit.predict())


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y - z ~ x", r"write I\(y - z\)"),
        ("log(x) - 1 ~ z", "one term"),
        ("y ~ . - X", "no column 'X'"),
        ("y ~ x * z - z:X", "no column 'X'"),
        ("y ~ log(x, 2)", "has 2 arguments, but takes 1"),
        ("y ~ np.maximum(x, z, k)", "has 3 arguments"),
        ("y ~ I(2 * ns(x, 3))", "whole term"),
        ("y ~ hashed(g, k)", "first argument"),
    ],
)
def test_no_part_of_a_formula_is_ignored(formula, cause):
    with pytest.raises(ValueError, match=cause):
        fg.fit(formula, DATA, "squared")


def test_names_with_dots_need_no_backticks():
    data = DATA.rename(columns={"y": "Sepal.Length", "z": "x.size", "k": "x.2"})
    fit = fg.fit("Sepal.Length ~ I(x / x.size) + np.log(x.2) + x.size.abs()", data, "squared")
    assert_allclose(fit.coef, fg.fit("y ~ I(x / z) + log(k) + abs(z)", DATA, "squared").coef)


def test_a_dot_leaves_out_what_an_argument_names():
    fit = fg.fit("k ~ .", DATA[["k", "x", "w"]], "poisson", exposure="w")
    assert fit.names == ["intercept", "x"]
    for model in ("squared", "logistic"):
        with pytest.raises(ValueError, match="multiplies a rate"):
            fg.fit("I(z > 0) ~ x", DATA, model, exposure="w")


def test_an_offset_in_the_formula_is_the_argument():
    data = DATA.assign(log_w=np.log(DATA.w))
    fit, small = (fg.fit(f"k ~ {t} + offset(log(w))", data, "poisson") for t in ("x + g", "x"))
    same, less = (fg.fit(f"k ~ {t}", data, "poisson", offset="log_w") for t in ("x + g", "x"))
    for own in (
        lambda f: f.predict(data[:9], "confidence"), lambda f: f.anova(), lambda f: f.leverage,
        lambda f: f.margins().to_pandas(), lambda f: [f.coef, f.std_err], lambda f: f.null_deviance,
    ):  # fmt: skip
        assert_allclose(own(fit), own(same), rtol=1e-6)
    assert_allclose(fg.anova(small, fit), fg.anova(less, same))


def test_a_dates_unit_changes_no_prediction():
    data = DATA.assign(day=pd.to_datetime(ROW * 40, unit="D").as_unit("us"))
    fit = fg.fit("y ~ poly(pd.to_numeric(day), 2)", data, "squared")
    for unit in ("s", "ns"):
        assert_allclose(fit.predict(data.assign(day=data.day.dt.as_unit(unit))), fit.predict())


def test_margins_of_lags_roots_and_errors_that_are_unknown():
    fit = fg.fit("y ~ lag(x)", DATA, "squared")
    assert_allclose(fit.margins().effect, fit.coef[1:], rtol=1e-6)
    with pytest.warns(UserWarning, match="no slope"):
        assert np.isnan(fg.fit("y ~ sqrt(k - 1)", DATA, "squared").margins().effect).all()
    with pytest.warns(UserWarning, match="single row"):
        data = DATA.assign(g=DATA.g.where(ROW > 0, "d"))
        fit = fg.fit("y ~ x + g", data, "squared", cov="robust")
    assert_allclose(fit.margins().std_err, fit.std_err[1:], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:With only")
@pytest.mark.parametrize(("y", "model"), [("y", "squared"), ("k", "poisson"), ("h", "logistic")])
def test_clusters_whose_means_are_fitted_give_no_errors(y, model):
    with pytest.warns(UserWarning, match="single row or group"):
        fit = fg.fit(f"{y} ~ g", DATA, model, cov="robust", groups="g")
    assert np.isnan(fit.p_value).all()


def test_an_order_by_the_alphabet_must_be_declared():
    y = DATA.g.astype("category")
    for fit in (
        lambda y: fg.fit("g ~ x", DATA.assign(g=y), "ordinal").classes,
        lambda y: fg.OrdinalRegression().fit(DATA[["x"]], y).ordered_classes_,
    ):
        assert list(fit(y.cat.as_ordered())) == list("abc")
        with pytest.raises(ValueError, match="ordered=True"):
            fit(y)


def test_slips_after_which_the_numbers_would_mislead_are_refused():
    with pytest.raises(ValueError, match="Name another"):
        fg.fit("I(x * 10 // 1) ~ z", DATA)
    small = fg.fit("y ~ x", DATA, "squared", cov="robust", groups="k")
    with pytest.raises(ValueError, match="larger fit's errors"):
        fg.anova(small, fg.fit("y ~ x + z", DATA, "squared"))
    X, y = GAPS[["x"]].dropna()[:100], GAPS.y.dropna()[:100]
    with pytest.raises(ValueError, match="in other rows"):
        fg.LinearRegression().fit(X, y)
    fg.LinearRegression().fit(DATA[["x"]][:-1], DATA.y[1:])  # a forecast
