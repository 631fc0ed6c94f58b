"""``s(x)`` and ``(1 | g)``. The expected values are those of R's mgcv 1.9 and lme4 2.0."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from mgcv_cases import CASES, FILE, table
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import fastgd as fg

EXPECTED, PUPILS = json.loads(FILE.read_text()), table("pupils")


@pytest.mark.parametrize("name", CASES)
def test_fits_are_those_of_r(name):
    (data, formula, model, options, _), expected = CASES[name], EXPECTED[name]
    fit = fg.fit(formula, table(data), model, **options)
    limits = fit.predict(table(data)[:5], "confidence")
    assert_allclose(limits["mean"], expected["fitted"], 1e-3)
    assert_allclose(fit.coef, expected["coef"], 1e-3)
    assert_allclose(fit.std_err, expected["std_err"], 1e-2)
    assert_allclose(fit.smooths.edf, expected["edf"], 1e-2)
    assert_allclose(fit.smooths.p_value, expected["p_value"], 1e-2, 1e-5)
    assert_allclose(sorted(fit.random_sd.values()), sorted(expected["sd"]), 1e-2)
    if model == "logistic":
        errors = np.log(limits.upper / (1 - limits.upper) / limits.lower * (1 - limits.lower))
        assert_allclose(errors / 2 / 1.959964, expected["score_error"], 1e-2)


def test_random_effects_are_lmers_and_a_new_level_has_none():
    sleep = table("lme4/sleepstudy")
    fit = fg.fit("Reaction ~ . + (1 | Subject)", sleep.drop(columns="rownames"), "squared")
    assert_allclose(fit.random_effects["Subject"][[308, 309]], [40.78371, -77.84955], 1e-5)
    assert fit.dispersion**0.5 == pytest.approx(30.99123) and fit.smooths.empty
    assert fit.r_squared == pytest.approx(1 - fit.residuals().var() / sleep.Reaction.var())
    limits = fit.predict(pd.DataFrame({"Days": [0], "Subject": [1]}), "prediction").iloc[0]
    assert limits["mean"] == pytest.approx(fit.coef[0])
    spread = np.linalg.norm([9.746716, 37.12383, 30.99123])
    assert limits.upper - limits["mean"] == pytest.approx(1.9747 * spread, 1e-3)  # t on 162 df


def test_a_smooth_is_a_cubic_b_spline_that_goes_on_straight():
    fit = fg.fit("y ~ s(u, k=7)", PUPILS, "squared")
    low, high = (
        np.array([PUPILS.u.min(), PUPILS.u.max()]) + np.ptp(PUPILS.u) * np.array([-1, 1]) / 1e3
    )
    knots = low + (high - low) / 4 * np.arange(-3, 8)
    weights = np.linalg.lstsq(BSpline.design_matrix(PUPILS.u, knots, 3).toarray(), fit.predict())[0]
    spline, u = BSpline(knots, weights, 3), np.linspace(-2, 3, 50)
    inside = u.clip(low, high)
    expected = spline(inside) + spline(inside, 1) * (u - inside)
    assert_allclose(fit.predict(pd.DataFrame({"u": u})), expected, atol=1e-9)
    assert fit.margins().effect[0] == pytest.approx(spline(PUPILS.u, 1).mean(), 1e-4)


def test_margins_leverage_and_pictures_take_all_terms_into_account():
    fit = fg.fit("y ~ s(u) + x + factor(teacher) + (1 | room)", PUPILS, "squared")
    margins = fit.margins().to_pandas()
    assert "u" in margins.index and not any(name.startswith("room") for name in margins.index)
    assert_allclose(margins.loc["x", ["effect", "std_err"]], [fit.coef[1], fit.std_err[1]], 1e-6)
    assert fit.leverage.sum() == pytest.approx(len(PUPILS) - fit.df_resid)
    assert fit.anova().statistic["x"] == pytest.approx(fit.statistic[1] ** 2)
    assert np.isfinite(fit.cooks_distance).all() and "(1 | room): 150 levels" in repr(fit)
    u, curve = fg.plot.effect(fit, "u").lines[0].get_data()
    assert np.std(curve - np.sin(7 * u)) < 0.1
    pyplot.close("all")
    fg.save(fit, file := io.BytesIO())
    opened = fg.load(io.BytesIO(file.getvalue()))
    assert opened.predict(PUPILS, "prediction").equals(fit.predict(PUPILS, "prediction"))
    assert opened.smooths.equals(fit.smooths) and opened.random_sd == fit.random_sd


def test_order_units_and_a_repeated_line_mean_nothing():
    expected = fg.fit("b ~ x + s(u) + (1 | room)", PUPILS)
    other = PUPILS.assign(
        u=1e9 - 1e3 * PUPILS.u, x=PUPILS.x + 1e6, room=PUPILS.room.map("r{}".format)
    )
    for formula in ("b ~ (1 | room) + s(u) + x", "b ~ u + x + s(u) + (1 | room)"):
        fit = fg.fit(formula, other[::-1])
        assert_allclose(
            fit.predict(other, "confidence"), expected.predict(PUPILS, "confidence"), 1e-3
        )


def test_frequency_weights_are_repeated_rows():
    counts = np.arange(len(PUPILS)) % 3
    formula, repeated = "y ~ s(u) + x + (1 | room)", PUPILS.loc[PUPILS.index.repeat(counts)]
    weighted = fg.fit(formula, PUPILS, "squared", weights=counts, weight_kind="frequency")
    limits = fg.fit(formula, repeated, "squared").predict(repeated, "confidence")
    assert_allclose(weighted.predict(repeated, "confidence"), limits, atol=1e-4)


def test_bands_cover_and_tests_hold_their_level():
    rng, covered, p_values = np.random.default_rng(0), [], []
    for _ in range(80):
        data = pd.DataFrame(rng.random((200, 2)), columns=["u", "v"])
        truth = np.sin(6 * data.u)
        fit = fg.fit("y ~ s(u) + s(v)", data.assign(y=truth + rng.normal(size=200)), "squared")
        limits = fit.predict(interval="confidence")
        covered.append(truth.between(limits.lower, limits.upper).mean())
        p_values.append(fit.smooths.p_value["s(v)"])
    assert 0.92 < np.mean(covered) < 0.98 and np.mean(np.less(p_values, 0.05)) < 0.125


def test_edge_cases_have_sound_fits():
    few = fg.fit("y ~ s(I(room % 3)) + s(b)", PUPILS, "squared")
    assert few.smooths.edf.iloc[0] <= 2 and few.smooths.edf.iloc[1] == pytest.approx(1)
    none = fg.fit(
        "x ~ (1 | half)", PUPILS.assign(x=np.arange(1200) // 2, half=np.arange(1200) % 2), "squared"
    )
    assert none.random_sd["half"] < 0.1 and none.std_err[0] == pytest.approx(5, 1e-2)
    with pytest.warns(UserWarning, match="fits y exactly"):
        assert_allclose(fg.fit("I(2 * u) ~ s(u)", PUPILS, "squared").predict(), 2 * PUPILS.u, 1e-9)
    with pytest.warns(fg.SeparationWarning):
        fit = fg.fit("b ~ s(u) + x + I((b > 0) & (x > 2))", PUPILS)
    assert np.isnan(fit.std_err[2]) and fit.std_err[1] < 0.1


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ (x | room)", {}, "random slopes"),
        ("y ~ (1 + x | room)", {}, "random slopes"),
        ("y ~ x + (0 + x || room)", {}, "random slopes"),
        ("y ~ x * (1 | room)", {}, "term of its own"),
        ("y ~ x:s(u)", {}, "term of its own"),
        ("y ~ s(u) | room", {}, "absorbed"),
        ("y ~ s(u, x)", {}, "wrong arguments"),
        ("y ~ s(room, bs='re')", {}, "a random intercept is"),
        ("y ~ s(u, k=3)", {}, "at least 4"),
        ("y ~ s(u, bs='tp')", {}, "'ps'"),
        ("y ~ s(0 * u)", {}, "varies"),
        ("y ~ (1 | u)", {}, "1,200 levels in 1,200"),
        ("y ~ (1 | nothing)", {}, "no column"),
        ("y ~ 0 + s(u)", {}, "no intercept"),
        ("y ~ s(u)", {"cov": "robust"}, "robust errors"),
        ("y ~ s(u)", {"model": "huber"}, "without a likelihood"),
        ("y ~ s(u)", {"model": fg.LinearRegression(1)}, "another penalty"),
        ("y ~ u", {"model": fg.AdditiveRegressor()}, "own terms"),
        ("teacher ~ s(u)", {"model": "multinomial"}, "two classes"),
        ("b ~ s(u)", {"model": "ordinal"}, "ordered"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(formula, options, message):
    with pytest.raises(ValueError, match=message):
        fg.fit(formula, PUPILS, **{"model": "squared"} | options)


GAPPY = PUPILS.assign(
    x=PUPILS.x.mask(PUPILS.index % 7 == 0),
    u=PUPILS.u.mask(PUPILS.index % 5 == 0),
    teacher=PUPILS.teacher.astype(str).mask(PUPILS.teacher == 3).radd("t"),
    y=PUPILS.y.mask(PUPILS.index == 1),
)


def test_missing_values_get_a_mean_and_a_mark_in_a_formula_too():
    fit, used = (
        fg.fit("y ~ x + log(u) + teacher", GAPPY, "squared", missing="indicator"),
        GAPPY.drop(1),
    )
    logs = np.log(used.u)
    filled = used.assign(x=used.x.fillna(used.x.mean()), a=used.x.isna(), b=logs.isna())
    filled = filled.assign(u=logs.fillna(logs.mean()), teacher=used.teacher.fillna("z"))
    expected = fg.fit("y ~ x + a + u + b + teacher", filled, "squared")
    assert (
        fit.n_dropped == 1 and fit.names[2] == "x[missing]" and fit.names[-1] == "teacher[missing]"
    )
    assert_allclose([fit.coef, fit.std_err], [expected.coef, expected.std_err], 1e-9)
    assert_allclose(
        fit.predict(used[:20], "confidence"), expected.predict(filled[:20], "confidence")
    )
    assert fit.predict(used[:1]) == pytest.approx(fit.predict().iloc[0])
    assert fit.margins().effect[0] == pytest.approx(fit.coef[1]) and fit.anova().df["x"] == 2


@pytest.mark.parametrize(
    "terms",
    [
        "s(u) + (1 | teacher)",
        "bs(u, df=4) + C(teacher, Sum)",
        "x * teacher",
        "ns(x, 3):u",
        "0 + teacher:x",
    ],
)
def test_every_kind_of_term_takes_missing_values(terms):
    fit = fg.fit(f"y ~ {terms}", GAPPY, "squared", missing="indicator")
    assert fit.n_dropped == 1 and np.isfinite(fit.margins().effect).all()
    assert_allclose(fit.predict(GAPPY.drop(1)), fit.predict(), equal_nan=False)
    if terms != "ns(x, 3):u" and "0" not in terms:  # the rows that lack a value have their own mean
        lacks = GAPPY["u" if "u" in terms else "x"].isna().drop(1)
        assert fit.residuals()[lacks].mean() == pytest.approx(0, abs=1e-6)
    fg.plot.effect(fit, "u" if "u" in terms else "x")
    pyplot.close("all")
